/*
 * Finds a match, and then divides it among the nodes of the tree, from the root down. Each node
 * takes its preferred length among those that let the rest match. For (a|ab)(c|bcd)? on "abcd", the
 * whole match is "abcd". The first group prefers to end after "ab", but the rest does not match
 * "cd", so the group takes "a".
 *
 * Only a back reference can make a division fail, and the search then tries the next best one. Work
 * is counted in PCRE2 callouts, never in time, so the same text always passes or always fails.
 */
#include <unicode/uchar.h>

#include "expr/functions/text/text_internal.h"
#include "regex_internal.h"

enum {
    WORKSPACE_INTS = 12000, /* room for 2,000 states of the DFA */
    SHORT_TEXT_BYTES = 256, /* on text this short, trying each start in turn cannot take long */
    STEPS_PER_RUN = 4
};

/* A stretch of the text that a node could match. */
typedef struct Option {
    uint32_t from;
    uint32_t to;
    uint32_t round; /* the iteration of a repetition, from 1 */
} Option;

struct Matcher {
    Arena *arena;
    pcre2_match_data *data;
    pcre2_match_context *context;
    int *workspace;

    const Regex *regex;
    Bytes text;
    int64_t steps_left;
    bool gave_up;

    Option collecting; /* the start, the limit and the iteration for the ends being collected */
    Option *options;   /* a stack, with the best on top */
    size_t option_count;
    size_t option_capacity;
    Extent groups[REGEX_MAX_GROUPS + 1];
};

static bool divide(Matcher *m, const Node *node, size_t from, size_t to);

static bool spend(Matcher *m, size_t steps)
{
    m->steps_left -= (int64_t)steps;
    m->gave_up |= m->steps_left < 0;
    return !m->gave_up;
}

static void push_option(Matcher *m, size_t to)
{
    if (m->option_count == m->option_capacity) {
        m->options = arena_grow(m->arena, m->options, m->option_count, sizeof(Option));
        m->option_capacity = MAX(2 * m->option_count, 1);
    }
    m->options[m->option_count++] =
        (Option){ m->collecting.from, (uint32_t)to, m->collecting.round };
}

static int on_callout(pcre2_callout_block *callout, void *matcher)
{
    enum { GO_ON, END_THIS_PATH };

    Matcher *m = matcher;
    if (!spend(m, 1))
        return PCRE2_ERROR_CALLOUT;
    if (callout->callout_number == CALLOUT_STEP_LOOKING_AROUND)
        return GO_ON;
    if (callout->current_position > m->collecting.to)
        return END_THIS_PATH;
    if (callout->callout_number == CALLOUT_STEP)
        return GO_ON;
    push_option(m, callout->current_position);
    return END_THIS_PATH;
}

Matcher *regex_matcher_new(Arena *arena)
{
    pcre2_general_context *allocator = regex_allocator(arena);
    Matcher *m = ARENA_NEW(arena, Matcher, 1);
    m->arena = arena;
    m->data = pcre2_match_data_create(1, allocator);
    m->context = pcre2_match_context_create(allocator);
    m->workspace = arena_alloc(arena, WORKSPACE_INTS * sizeof(int));
    pcre2_set_callout(m->context, on_callout, m);
    pcre2_set_match_limit(m->context, UINT32_MAX);
    /* Only deeply nested lookarounds would allocate, and the arena would never get it back. */
    pcre2_set_heap_limit(m->context, 0);
    return m;
}

void matcher_start(Matcher *m, const Regex *regex, Bytes text)
{
    m->regex = regex;
    m->text = text.len ? text : bytes_str("");
    m->steps_left = REGEX_BASE_STEPS + REGEX_STEPS_PER_BYTE * (int64_t)text.len;
    m->gave_up = false;
    m->option_count = 0;
}

/*
 * Runs PCRE2's DFA matcher. Anchors and lookarounds see the whole text, wherever the match must
 * start and end.
 */
static bool run(Matcher *m, const pcre2_code *code, Option within, uint32_t how)
{
    if (!spend(m, STEPS_PER_RUN))
        return false;
    m->collecting = within;
    int outcome =
        pcre2_dfa_match(code, m->text.data, m->text.len, within.from, how | PCRE2_NO_UTF_CHECK,
                        m->data, m->context, m->workspace, WORKSPACE_INTS);
    m->gave_up |= outcome < PCRE2_ERROR_NOMATCH;
    return outcome >= 0;
}

/*
 * Pushes each position up to `to` at which the node can end. Returns the stack's height before
 * that.
 */
static size_t collect(Matcher *m, const Node *node, size_t from, size_t to, uint32_t round)
{
    size_t base = m->option_count;
    run(m, node->ends, (Option){ (uint32_t)from, (uint32_t)to, round }, 0);
    for (size_t i = base, j = m->option_count; (node->traits & PREFERS_SHORT) && i + 1 < j;) {
        Option shorter = m->options[i];
        m->options[i++] = m->options[--j];
        m->options[j] = shorter;
    }
    return base;
}

static bool pop_option(Matcher *m, size_t base, Option *option)
{
    if (m->option_count == base || m->gave_up)
        return false;
    *option = m->options[--m->option_count];
    return true;
}

static bool spans(Matcher *m, const Node *node, size_t from, size_t to)
{
    size_t base = collect(m, node, from, to, 0);
    bool reaches = m->option_count > base &&
                   (m->options[base].to == to || m->options[m->option_count - 1].to == to);
    m->option_count = base;
    return reaches;
}

static void forget_groups(Matcher *m, const Node *node)
{
    if (node->kind == NODE_GROUP)
        m->groups[node->group].set = false;
    for (const Node *child = node->child; child && (node->traits & HAS_GROUPS); child = child->next)
        forget_groups(m, child);
}

static bool divide_sequence(Matcher *m, const Node *node, size_t from, size_t to)
{
    const Node *first = node->child;
    size_t base = collect(m, first, from, to, 0);
    for (Option cut; pop_option(m, base, &cut);) {
        if (!spans(m, first->next, cut.to, to))
            continue;
        if (divide(m, first, from, cut.to) && divide(m, first->next, cut.to, to))
            return true;
        forget_groups(m, node);
    }
    return false;
}

static bool divide_choice(Matcher *m, const Node *node, size_t from, size_t to)
{
    for (const Node *branch = node->child; branch; branch = branch->next) {
        if (spans(m, branch, from, to) && divide(m, branch, from, to))
            return true;
    }
    return false;
}

/*
 * An iteration may be empty only if too few characters are left for the iterations still required.
 */
static bool is_possible_round(const Matcher *m, const Node *node, Option option, size_t to)
{
    int owed = node->min - (int)option.round;
    if (option.to == to)
        return owed <= 0;
    if ((int)option.round >= node->max)
        return false;
    Bytes left = text_slice(m->text, option.to, to);
    return option.to > option.from || (owed > 0 && utf8_prefix(left, (size_t)owed).len == left.len);
}

/*
 * Each iteration in turn takes the length that it prefers. The groups keep what the last iteration
 * captured.
 */
static bool divide_repeat(Matcher *m, const Node *node, size_t from, size_t to)
{
    const Node *body = node->child;
    bool may_skip = node->min == 0 && from == to;
    if (may_skip && (body->traits & PREFERS_SHORT))
        return true;
    size_t base = collect(m, body, from, to, 1);
    for (Option option; pop_option(m, base, &option);) {
        if (!is_possible_round(m, node, option, to))
            continue;
        forget_groups(m, body);
        bool last = option.to == to;
        if ((last || (body->traits & HAS_BACKREFS)) && !divide(m, body, option.from, option.to))
            continue;
        if (last)
            return true;
        collect(m, body, option.to, to, option.round + 1);
    }
    forget_groups(m, body);
    return may_skip;
}

static bool take_copy(Matcher *m, Bytes *text, Bytes original)
{
    while (original.len && spend(m, 1)) {
        UChar32 wanted = (UChar32)utf8_take(&original);
        UChar32 found = (UChar32)utf8_take(text);
        bool any_case = regex_ignores_case(m->regex, (uint32_t)MAX(wanted, found));
        if (wanted != found && !(any_case && regex_lower(m->regex, (uint32_t)wanted) ==
                                                 regex_lower(m->regex, (uint32_t)found)))
            return false;
    }
    return !m->gave_up;
}

static bool repeats_group(Matcher *m, const Node *node, size_t from, size_t to)
{
    Extent group = m->groups[node->group];
    if (!group.set || group.from == group.to)
        return group.set && from == to;
    int copies = 0;
    for (Bytes text = text_slice(m->text, from, to); text.len; copies++) {
        if (copies == node->max || !take_copy(m, &text, text_slice(m->text, group.from, group.to)))
            return false;
    }
    return copies >= node->min;
}

static bool divide_group(Matcher *m, const Node *node, size_t from, size_t to)
{
    m->groups[node->group] = (Extent){ from, to, divide(m, node->child, from, to) };
    return m->groups[node->group].set;
}

/*
 * Divides the text from `from` to `to` among the node's children. The node's `source` is known to
 * match it.
 */
static bool divide(Matcher *m, const Node *node, size_t from, size_t to)
{
    static bool (*const ways[])(Matcher *, const Node *, size_t, size_t) = {
        [NODE_SEQUENCE] = divide_sequence, [NODE_CHOICE] = divide_choice,
        [NODE_REPEAT] = divide_repeat,     [NODE_GROUP] = divide_group,
        [NODE_BACKREF] = repeats_group,
    };

    if (!(node->traits & HAS_PARTS))
        return true;
    size_t base = m->option_count;
    bool divided = ways[node->kind](m, node, from, to);
    m->option_count = base;
    return divided;
}

/* Finds the extent of the leftmost match of the pattern's source. */
static bool search(Matcher *m, size_t from, Wanted wanted)
{
    Option rest = { .from = (uint32_t)from, .to = (uint32_t)m->text.len };
    if (from > m->text.len)
        return false;
    if (m->text.len - from > SHORT_TEXT_BYTES) {
        bool exists = run(m, m->regex->scan, rest, PCRE2_DFA_SHORTEST);
        if (!exists || wanted == WANT_EXISTENCE)
            return exists;
    }
    bool shortest = wanted == WANT_EXISTENCE || (m->regex->root->traits & PREFERS_SHORT);
    if (!run(m, m->regex->search, rest, shortest ? PCRE2_DFA_SHORTEST : 0))
        return false;
    const size_t *ends = pcre2_get_ovector_pointer(m->data);
    m->groups[0] = (Extent){ ends[0], ends[1], true };
    return true;
}

/*
 * With back references, the PCRE2 source matches more than the pattern does, so each of its matches
 * must be checked.
 */
static bool search_with_backrefs(Matcher *m, size_t from)
{
    const Node *root = m->regex->root;
    while (search(m, from, WANT_EXTENT)) {
        from = m->groups[0].from;
        size_t base = collect(m, root, from, m->text.len, 0);
        for (Option option; pop_option(m, base, &option);) {
            m->groups[0].to = option.to;
            if (divide(m, root, from, option.to)) {
                m->option_count = base;
                return true;
            }
        }
        from = text_after_character(m->text, from);
    }
    return false;
}

bool matcher_find(Matcher *m, size_t from, Wanted wanted, bool *found, Error *err)
{
    const Node *root = m->regex->root;
    memset(m->groups, 0, (m->regex->group_count + 1) * sizeof(Extent));
    if (root->traits & HAS_BACKREFS)
        *found = search_with_backrefs(m, from);
    else
        *found = search(m, from, wanted) &&
                 (wanted != WANT_GROUPS || divide(m, root, m->groups[0].from, m->groups[0].to));
    return !m->gave_up || error_set(err, SQLSTATE_LIMIT_EXCEEDED,
                                    "regular expression needs too much work on this text");
}

Extent matcher_group(const Matcher *m, size_t group)
{
    return group <= m->regex->group_count ? m->groups[group] : (Extent){ 0 };
}
