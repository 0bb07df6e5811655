/*
 * Compiles a parsed pattern with PCRE2: the whole of it, and each node whose possible ends match.c
 * needs.
 */
#include "regex_internal.h"

static void *allocate(size_t size, void *arena)
{
    return arena_alloc(arena, size);
}

static void free_nothing(void *memory, void *arena)
{
    (void)memory, (void)arena;
}

pcre2_general_context *regex_allocator(Arena *arena)
{
    return pcre2_general_context_create(allocate, free_nothing, arena);
}

/*
 * PCRE2 must not make repetitions possessive, because they would then report only their longest
 * match.
 */
static const pcre2_code *compile(RegexParser *p, pcre2_compile_context *context, const char *source,
                                 uint32_t anchoring)
{
    uint32_t options = PCRE2_UTF | PCRE2_DOTALL | PCRE2_NO_AUTO_POSSESS | anchoring;
    /* PCRE2 10.42 draws wrong conclusions from a lookahead about where a match can start. */
    if (strstr(source, "(?="))
        options |= PCRE2_NO_START_OPTIMIZE;
    int error_code;
    size_t offset;
    pcre2_code *code =
        pcre2_compile((PCRE2_SPTR)source, strlen(source), options, &error_code, &offset, context);
    size_t size;
    if (code && pcre2_pattern_info(code, PCRE2_INFO_SIZE, &size) == 0)
        parser_add_cost(p, size);
    else if (error_code == PCRE2_ERROR_LOOKBEHIND_NOT_FIXED_LENGTH)
        parser_refuse(p, "a lookbehind of varying length");
    else
        parser_fail(p, TOO_COMPLEX);
    return code;
}

static void compile_ends(RegexParser *p, pcre2_compile_context *context, RegexNode *node)
{
    const char *source = parser_printf(p, "(?:%s)(?C%d)", node->source, CALLOUT_END);
    node->ends = compile(p, context, source, PCRE2_ANCHORED);
}

static void compile_parts(RegexParser *p, pcre2_compile_context *context, const RegexNode *node)
{
    if (!(node->traits & HAS_PARTS))
        return;
    for (RegexNode *child = node->child; child && !p->failed; child = child->next) {
        if (node->kind != NODE_GROUP)
            compile_ends(p, context, child);
        compile_parts(p, context, child);
    }
}

static void compile_tree(RegexParser *p)
{
    Regex *regex = p->regex;
    pcre2_compile_context *context = pcre2_compile_context_create(regex_allocator(p->arena));
    const char *whole = regex->root->source;
    regex->search = compile(p, context, parser_printf(p, "(?C%d)(?:%s)", CALLOUT_STEP, whole), 0);
    regex->scan = compile(p, context, parser_printf(p, ".*(?:%s)", whole), PCRE2_ANCHORED);
    if (regex->root->traits & HAS_BACKREFS)
        compile_ends(p, context, regex->root);
    compile_parts(p, context, regex->root);
}

const Regex *regex_compile(Bytes pattern, unsigned options, Arena *arena, Error *err)
{
    if (pattern.len > REGEX_MAX_BYTES) {
        error_fill(err, SQLSTATE_LIMIT_EXCEEDED,
                   "regular expression is longer than the limit of %d bytes", REGEX_MAX_BYTES);
        return NULL;
    }
    Regex *regex = ARENA_NEW(arena, Regex, 1);
    regex->options = options;
    Arena scratch = { 0 };
    RegexParser p = {
        .rest = pattern, .regex = regex, .arena = arena, .scratch = &scratch, .err = err
    };
    regex_parse(&p);
    if (!p.failed)
        compile_tree(&p);
    arena_free(&scratch);
    return p.failed ? NULL : regex;
}

size_t regex_group_count(const Regex *regex)
{
    return regex->group_count;
}
