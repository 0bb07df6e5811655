/*
 * Implements the functions and operators of regular expressions. Each takes the text and then the
 * pattern. A constant pattern is compiled once, with the plan. Other patterns are compiled as rows
 * need them, and the most recent are cached for later rows.
 */
#include <wctype.h>

#include "expr/regex/regex.h"
#include "freshet/types/array.h"
#include "freshet/types/collation.h"
#include "text_internal.h"

/*
 * The low three bits of the variant are the index of the flags argument, which a call may omit. The
 * other bits are these options.
 */
enum { FLAGS_AT = 7, NEGATED = 8, ANY_CASE = 16, SIMILAR = 32, TAKES_GLOBAL = 64 };

/*
 * A compiled pattern and the arguments that it came from. For SIMILAR TO, `flags` holds the escape.
 */
typedef struct CompiledPattern {
    Bytes text;
    Bytes flags;
    const Regex *regex;
    bool global;
} CompiledPattern;

typedef struct PatternCache {
    RegexMatcher *matcher;
    CompiledPattern recent[32]; /* in the call's cache; all are dropped when there is no room */
    size_t count;
} PatternCache;

/* The matches in one text, from left to right. */
typedef struct RegexSearch {
    FunctionCall *call;
    Bytes text;
    const CompiledPattern *pattern;
    RegexMatcher *matcher;
    size_t next; /* where the next match may start */
    RegexSpan match;
    bool failed;
} RegexSearch;

/* Returns the index of the call's flags argument, or 0 if it has none. */
static size_t flags_index(const Expr *call)
{
    size_t index = (size_t)call->function->variant & FLAGS_AT;
    return index < call->arg_count ? index : 0;
}

static bool read_flags(const Function *function, CompiledPattern *pattern, unsigned *options,
                       Error *err)
{
    for (Bytes rest = pattern->flags; rest.len;) {
        Bytes flag = text_take_character(&rest);
        if (flag.data[0] == 'g')
            pattern->global = true;
        else if (!regex_option(flag.data[0], options))
            return error_set(err, SQLSTATE_INVALID_PARAMETER,
                             "invalid regular expression option: \"%.*s\"", BYTES_ARGS(flag));
    }
    return !pattern->global || (function->variant & TAKES_GLOBAL) ||
           error_set(err, SQLSTATE_INVALID_PARAMETER, "%s() does not support the \"global\" option",
                     function->name);
}

/*
 * Under the default collation, PostgreSQL treats "i" and "I" as a pair in every locale, even a
 * Turkish one.
 */
static unsigned case_options(const Expr *call)
{
    CaseRules rules = collation_case_rules(call->collation);
    bool is_default = !call->args[0]->type.collation && !call->args[1]->type.collation;
    if (rules == CASE_LIBC && !is_default && towupper_l('i', call->collation->libc_locale) != 'I')
        return REGEX_TURKISH;
    return rules == CASE_ICU ? REGEX_ICU : rules == CASE_ASCII ? REGEX_ASCII : 0;
}

static bool compile(const Expr *call, CompiledPattern *pattern, Arena *arena, Error *err)
{
    const Function *function = call->function;
    unsigned options = (function->variant & ANY_CASE ? REGEX_ANY_CASE : 0) | case_options(call);
    Buf translated = { 0 };
    if (!(function->variant & SIMILAR)) {
        if (read_flags(function, pattern, &options, err))
            pattern->regex = regex_compile(pattern->text, options, arena, err);
    } else if (regex_from_similar(pattern->text, pattern->flags, &translated, err)) {
        pattern->regex = regex_compile(buf_bytes(&translated), options, arena, err);
    }
    buf_free(&translated);
    return pattern->regex != NULL;
}

static const void *prepare(const Expr *call, Arena *arena)
{
    size_t index = flags_index(call);
    const Value *text = constant_arg(call, 1);
    const Value *flags = index ? constant_arg(call, index) : &(Value){ 0 };
    if (!text || !flags)
        return NULL;
    CompiledPattern *pattern = ARENA_NEW(arena, CompiledPattern, 1);
    *pattern = (CompiledPattern){ .text = value_bytes(*text), .flags = value_bytes(*flags) };
    Error ignored = { 0 };
    bool compiled = compile(call, pattern, arena, &ignored);
    error_clear(&ignored);
    return compiled ? pattern : NULL;
}

static const CompiledPattern *pattern_of_row(FunctionCall *call, const Value *args,
                                             PatternCache *memo)
{
    size_t index = flags_index(call->expr);
    Bytes text = value_bytes(args[1]);
    Bytes flags = index ? value_bytes(args[index]) : bytes_str("");
    for (const CompiledPattern *known = memo->recent; known < memo->recent + memo->count; known++) {
        if (known->regex && bytes_equal(known->text, text) && bytes_equal(known->flags, flags))
            return known;
    }
    if (memo->count == COUNT_OF(memo->recent)) {
        arena_reset(&call->cache);
        memo->count = 0;
    }
    CompiledPattern *pattern = &memo->recent[memo->count++];
    *pattern = (CompiledPattern){ .text = arena_copy(&call->cache, text),
                                  .flags = arena_copy(&call->cache, flags) };
    return compile(call->expr, pattern, &call->cache, call->err) ? pattern : NULL;
}

/* `start` counts characters from 1. */
static bool search_open(RegexSearch *search, FunctionCall *call, const Value *args, int64_t start)
{
    PatternCache *memo = call->memo;
    if (!memo) {
        memo = call->memo = ARENA_NEW(call->arena, PatternCache, 1);
        memo->matcher = regex_matcher_new(call);
    }
    const CompiledPattern *pattern = call->expr->prepared;
    if (!pattern && !(pattern = pattern_of_row(call, args, memo)))
        return false;
    Bytes text = value_bytes(args[0]);
    *search =
        (RegexSearch){ .call = call, .text = text, .pattern = pattern, .matcher = memo->matcher };
    if (start > 1)
        search->next = text_after_character(text, utf8_prefix(text, (size_t)start - 2).len);
    matcher_start(search->matcher, pattern->regex, text);
    return true;
}

/* Finds the next match. Returns false if there is none, and also if the search has failed. */
static bool search_next(RegexSearch *search, MatchDetail wanted)
{
    bool found;
    search->failed = !matcher_find(search->matcher, search->next, wanted, &found);
    if (search->failed || !found)
        return false;
    RegexSpan match = search->match = matcher_group(search->matcher, 0);
    search->next = match.to > match.from ? match.to : text_after_character(search->text, match.to);
    return true;
}

/*
 * Finds a group of the `nth` match. In a pattern without groups, the whole match counts as group 1.
 */
static RegexSpan search_group(RegexSearch *search, int64_t nth, size_t group)
{
    if (group == 1 && regex_group_count(search->pattern->regex) == 0)
        group = 0;
    for (; nth > 0; nth--) {
        if (!search_next(search, nth == 1 && group ? WANT_GROUPS : WANT_SPAN))
            return (RegexSpan){ 0 };
    }
    return matcher_group(search->matcher, group);
}

static Value span_value(const RegexSearch *search, RegexSpan span)
{
    return span.set ? value_of_bytes(text_slice(search->text, span.from, span.to)) : VALUE_NULL;
}

/* An integer argument that a call may leave out, in which case it has its least value. */
typedef struct IntegerParameter {
    const char *name;
    int64_t min;
    int64_t max;
} IntegerParameter;

static const IntegerParameter start_parameter = { "start", 1, INT32_MAX };
static const IntegerParameter nth_parameter = { "n", 1, INT32_MAX };
static const IntegerParameter nth_or_all_parameter = { "n", 0, INT32_MAX };
static const IntegerParameter end_parameter = { "endoption", 0, 1 };
static const IntegerParameter group_parameter = { "subexpr", 0, INT32_MAX };

static bool has_integer_at(const FunctionCall *call, size_t index)
{
    return index < call->expr->arg_count && call_arg_type(call, index) == TYPE_INT4;
}

static bool read_parameter(FunctionCall *call, const Value *args, size_t index,
                           IntegerParameter parameter, int64_t *value)
{
    *value = has_integer_at(call, index) ? args[index].i : parameter.min;
    return (*value >= parameter.min && *value <= parameter.max) ||
           error_set(call->err, SQLSTATE_INVALID_PARAMETER,
                     "invalid value for parameter \"%s\": %d", parameter.name, (int)*value);
}

static bool matches(FunctionCall *call, const Value *args, Value *out)
{
    RegexSearch search;
    if (!search_open(&search, call, args, 1))
        return false;
    *out = value_int(search_next(&search, WANT_EXISTENCE) != !!(call->variant & NEGATED));
    return !search.failed;
}

static bool count(FunctionCall *call, const Value *args, Value *out)
{
    int64_t start;
    RegexSearch search;
    if (!read_parameter(call, args, 2, start_parameter, &start) ||
        !search_open(&search, call, args, start))
        return false;
    *out = value_int(0);
    while (search_next(&search, WANT_SPAN))
        out->i++;
    return !search.failed;
}

static bool position(FunctionCall *call, const Value *args, Value *out)
{
    int64_t start, nth, after, group;
    RegexSearch search;
    if (!read_parameter(call, args, 2, start_parameter, &start) ||
        !read_parameter(call, args, 3, nth_parameter, &nth) ||
        !read_parameter(call, args, 4, end_parameter, &after) ||
        !read_parameter(call, args, 6, group_parameter, &group) ||
        !search_open(&search, call, args, start))
        return false;
    RegexSpan found = search_group(&search, nth, (size_t)group);
    Bytes before = text_slice(search.text, 0, after ? found.to : found.from);
    *out = value_int(found.set ? (int64_t)utf8_length(before) + 1 : 0);
    return !search.failed;
}

static bool extract(FunctionCall *call, const Value *args, Value *out)
{
    int64_t start, nth, group;
    RegexSearch search;
    if (!read_parameter(call, args, 2, start_parameter, &start) ||
        !read_parameter(call, args, 3, nth_parameter, &nth) ||
        !read_parameter(call, args, 5, group_parameter, &group) ||
        !search_open(&search, call, args, start))
        return false;
    *out = span_value(&search, search_group(&search, nth, (size_t)group));
    return !search.failed;
}

static bool first_group(FunctionCall *call, const Value *args, Value *out)
{
    RegexSearch search;
    if (!search_open(&search, call, args, 1))
        return false;
    *out = span_value(&search, search_group(&search, 1, 1));
    return !search.failed;
}

static bool all_groups(FunctionCall *call, const Value *args, Value *out)
{
    RegexSearch search;
    if (!search_open(&search, call, args, 1))
        return false;
    *out = VALUE_NULL;
    if (!search_next(&search, WANT_GROUPS))
        return !search.failed;
    ArrayBuilder groups = array_builder(call->expr->type, &call->scratch);
    size_t last = regex_group_count(search.pattern->regex);
    for (size_t group = MIN(last, 1); group <= last; group++) {
        array_add(&groups, span_value(&search, matcher_group(search.matcher, group)));
        if (!text_fits(call, call->scratch.len))
            return false;
    }
    return array_finish(&groups, call->arena, out, call->err);
}

/* An empty match does not split at either end of the text, nor right after another match. */
static bool split(FunctionCall *call, const Value *args, Value *out)
{
    RegexSearch search;
    if (!search_open(&search, call, args, 1))
        return false;
    ArrayBuilder parts = array_builder(call->expr->type, &call->scratch);
    size_t done = 0;
    while (search_next(&search, WANT_SPAN)) {
        if (search.match.from == search.text.len || search.match.to == done)
            continue;
        array_add(&parts, value_of_bytes(text_slice(search.text, done, search.match.from)));
        done = search.match.to;
    }
    array_add(&parts, value_of_bytes(text_slice(search.text, done, search.text.len)));
    return !search.failed && array_finish(&parts, call->arena, out, call->err);
}

/*
 * Takes \1 to \9, or \& for group 0, and returns the group. Otherwise it takes one literal byte and
 * returns -1.
 */
static int take_reference(Bytes *replacement, Bytes *literal)
{
    *literal = take_bytes(replacement, 1);
    if (literal->data[0] != '\\' || replacement->len == 0 || text_take_prefix(replacement, "\\"))
        return -1;
    if (text_take_prefix(replacement, "&"))
        return 0;
    uint8_t digit = replacement->data[0];
    return digit >= '1' && digit <= '9' ? take_byte(replacement) - '0' : -1;
}

static MatchDetail wanted_by(Bytes replacement)
{
    for (Bytes literal; replacement.len;) {
        if (take_reference(&replacement, &literal) > 0)
            return WANT_GROUPS;
    }
    return WANT_SPAN;
}

static bool append_replacement(const RegexSearch *search, Bytes replacement)
{
    if (!function_count_work(search->call, replacement.len))
        return false;
    while (replacement.len) {
        Bytes piece;
        int group = take_reference(&replacement, &piece);
        if (group >= 0)
            piece = value_bytes(span_value(search, matcher_group(search->matcher, (size_t)group)));
        if (!text_append(search->call, piece))
            return false;
    }
    return true;
}

static bool replace(FunctionCall *call, const Value *args, Value *out)
{
    int64_t start, nth;
    RegexSearch search;
    if (!read_parameter(call, args, 3, start_parameter, &start) ||
        !read_parameter(call, args, 4, nth_or_all_parameter, &nth) ||
        !search_open(&search, call, args, start))
        return false;
    if (!has_integer_at(call, 4))
        nth = search.pattern->global ? 0 : 1;
    MatchDetail wanted = wanted_by(value_bytes(args[2]));
    size_t done = 0;
    text_begin(call);
    for (int64_t seen = 1; (nth == 0 || seen <= nth) && search_next(&search, wanted); seen++) {
        if (seen < nth)
            continue;
        if (!text_append(call, text_slice(search.text, done, search.match.from)) ||
            !append_replacement(&search, value_bytes(args[2])))
            return false;
        done = search.match.to;
    }
    return !search.failed && text_append(call, text_slice(search.text, done, search.text.len)) &&
           text_finish(call, out);
}

static bool similar_to_escape(FunctionCall *call, const Value *args, Value *out)
{
    Bytes escape = call->expr->arg_count == 2 ? value_bytes(args[1]) : bytes_str("\\");
    return regex_from_similar(value_bytes(args[0]), escape, text_begin(call), call->err) &&
           text_finish(call, out);
}

#define T TYPE_TEXT
#define I TYPE_INT4
#define TEXTS ARRAY_OF(TYPE_TEXT)

/* The types of the arguments come last. */
#define ROW(name_, result_, eval_, variant_, nulls_, ...)                                          \
    {                                                                                              \
        .name = (name_), .args = { __VA_ARGS__ }, .result = (result_), .eval = (eval_),            \
        .variant = (variant_), .flags = FN_COMPARES | FN_CASE, .nulls = (nulls_),                  \
        .prepare = prepare                                                                         \
    }

#define OPERATORS(name, variant)                                                                   \
    ROW(name, TYPE_BOOL, matches, variant, NULLS_STRICT, T, T),                                    \
        ROW(name, TYPE_BOOL, matches, variant, NULLS_STRICT, TYPE_BPCHAR, T),                      \
        ROW(name, TYPE_BOOL, matches, (variant) | ANY_CASE, NULLS_STRICT, TYPE_CITEXT,             \
            TYPE_CITEXT),                                                                          \
        ROW(name, TYPE_BOOL, matches, (variant) | ANY_CASE, NULLS_STRICT, TYPE_CITEXT, T)
#define LIKE(...) ROW("regexp_like", TYPE_BOOL, matches, 2, NULLS_STRICT, __VA_ARGS__)
#define COUNT(...) ROW("regexp_count", I, count, 3, NULLS_STRICT, __VA_ARGS__)
#define INSTR(...) ROW("regexp_instr", I, position, 5, NULLS_STRICT, __VA_ARGS__)
#define SUBSTR(...) ROW("regexp_substr", T, extract, 4, NULLS_STRICT_OR_MORE, __VA_ARGS__)
#define MATCH(...) ROW("regexp_match", TEXTS, all_groups, 2, NULLS_STRICT_OR_MORE, __VA_ARGS__)
#define SPLIT(...) ROW("regexp_split_to_array", TEXTS, split, 2, NULLS_STRICT, __VA_ARGS__)
#define REPLACE(flags_at, ...)                                                                     \
    ROW("regexp_replace", T, replace, (flags_at) | TAKES_GLOBAL, NULLS_STRICT, __VA_ARGS__)

static const Function rows[] = {
    OPERATORS("~", 0),
    OPERATORS("~*", ANY_CASE),
    OPERATORS("!~", NEGATED),
    OPERATORS("!~*", NEGATED | ANY_CASE),
    LIKE(T, T),
    LIKE(T, T, T),
    COUNT(T, T),
    COUNT(T, T, I),
    COUNT(T, T, I, T),
    INSTR(T, T),
    INSTR(T, T, I),
    INSTR(T, T, I, I),
    INSTR(T, T, I, I, I),
    INSTR(T, T, I, I, I, T),
    INSTR(T, T, I, I, I, T, I),
    SUBSTR(T, T),
    SUBSTR(T, T, I),
    SUBSTR(T, T, I, I),
    SUBSTR(T, T, I, I, T),
    SUBSTR(T, T, I, I, T, I),
    MATCH(T, T),
    MATCH(T, T, T),
    SPLIT(T, T),
    SPLIT(T, T, T),
    REPLACE(3, T, T, T),
    REPLACE(3, T, T, T, T),
    REPLACE(5, T, T, T, I),
    REPLACE(5, T, T, T, I, I),
    REPLACE(5, T, T, T, I, I, T),
    ROW("substring", T, first_group, 0, NULLS_STRICT_OR_MORE, T, T),
    ROW("substring", T, first_group, 2 | SIMILAR, NULLS_STRICT_OR_MORE, T, T, T),
    UNARY("similar_to_escape", T, T, similar_to_escape),
    BINARY("similar_to_escape", T, T, T, similar_to_escape),
};

const FunctionFamily regex_family = { rows, COUNT_OF(rows) };
