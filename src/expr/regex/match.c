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
    STEPS_PER_RUN = 4,
    WORK_PER_STEP = 16 /* in the units of function_count_work */
};

/* A stretch of the text that a node could match. */
typedef struct NodeSpan {
    uint32_t from;
    uint32_t to;
    uint32_t iteration; /* the iteration of a repetition, from 1 */
} NodeSpan;

struct RegexMatcher {
    FunctionCall *call;
    pcre2_match_data *data;
    pcre2_match_context *context;
    int *workspace;

    const Regex *regex;
    Bytes text;
    int64_t steps_left;
    bool over_limit;

    NodeSpan collecting;  /* the start, the limit and the iteration for the ends being collected */
    NodeSpan *candidates; /* a stack, with the best on top */
    size_t candidate_count;
    size_t candidate_capacity;
    RegexSpan groups[REGEX_MAX_GROUPS + 1];
};

static bool divide(RegexMatcher *m, const RegexNode *node, size_t from, size_t to);

static bool count_steps(RegexMatcher *m, size_t steps)
{
    m->steps_left -= (int64_t)steps;
    m->over_limit =
        m->over_limit || m->steps_left < 0 || !function_count_work(m->call, steps * WORK_PER_STEP);
    return !m->over_limit;
}

static void push_candidate(RegexMatcher *m, size_t to)
{
    if (m->candidate_count == m->candidate_capacity) {
        m->candidates =
            arena_grow(m->call->arena, m->candidates, m->candidate_count, sizeof(NodeSpan));
        m->candidate_capacity = MAX(2 * m->candidate_count, 1);
    }
    m->candidates[m->candidate_count++] =
        (NodeSpan){ m->collecting.from, (uint32_t)to, m->collecting.iteration };
}

static int on_callout(pcre2_callout_block *callout, void *matcher)
{
    enum { GO_ON, END_THIS_PATH };

    RegexMatcher *m = matcher;
    if (!count_steps(m, 1))
        return PCRE2_ERROR_CALLOUT;
    if (callout->callout_number == CALLOUT_STEP_IN_LOOKAROUND)
        return GO_ON;
    if (callout->current_position > m->collecting.to)
        return END_THIS_PATH;
    if (callout->callout_number == CALLOUT_STEP)
        return GO_ON;
    push_candidate(m, callout->current_position);
    return END_THIS_PATH;
}

RegexMatcher *regex_matcher_new(FunctionCall *call)
{
    Arena *arena = call->arena;
    pcre2_general_context *allocator = regex_allocator(arena);
    RegexMatcher *m = ARENA_NEW(arena, RegexMatcher, 1);
    m->call = call;
    m->data = pcre2_match_data_create(1, allocator);
    m->context = pcre2_match_context_create(allocator);
    m->workspace = arena_alloc(arena, WORKSPACE_INTS * sizeof(int));
    pcre2_set_callout(m->context, on_callout, m);
    pcre2_set_match_limit(m->context, UINT32_MAX);
    /* Only deeply nested lookarounds would allocate, and the arena would never get it back. */
    pcre2_set_heap_limit(m->context, 0);
    return m;
}

void matcher_start(RegexMatcher *m, const Regex *regex, Bytes text)
{
    m->regex = regex;
    m->text = text.len ? text : bytes_str("");
    m->steps_left = REGEX_BASE_STEPS + REGEX_STEPS_PER_BYTE * (int64_t)text.len;
    m->over_limit = false;
    m->candidate_count = 0;
}

/*
 * Runs PCRE2's DFA matcher. Anchors and lookarounds see the whole text, wherever the match must
 * start and end.
 */
static bool run(RegexMatcher *m, const pcre2_code *code, NodeSpan within, uint32_t how)
{
    if (!count_steps(m, STEPS_PER_RUN))
        return false;
    m->collecting = within;
    int outcome =
        pcre2_dfa_match(code, m->text.data, m->text.len, within.from, how | PCRE2_NO_UTF_CHECK,
                        m->data, m->context, m->workspace, WORKSPACE_INTS);
    m->over_limit |= outcome < PCRE2_ERROR_NOMATCH;
    return outcome >= 0;
}

/*
 * Pushes each position up to `to` at which the node can end. Returns the stack's height before
 * that.
 */
static size_t collect(RegexMatcher *m, const RegexNode *node, size_t from, size_t to,
                      uint32_t iteration)
{
    size_t base = m->candidate_count;
    run(m, node->ends, (NodeSpan){ (uint32_t)from, (uint32_t)to, iteration }, 0);
    for (size_t i = base, j = m->candidate_count; (node->traits & PREFERS_SHORT) && i + 1 < j;) {
        NodeSpan shorter = m->candidates[i];
        m->candidates[i++] = m->candidates[--j];
        m->candidates[j] = shorter;
    }
    return base;
}

static bool pop_candidate(RegexMatcher *m, size_t base, NodeSpan *candidate)
{
    if (m->candidate_count == base || m->over_limit)
        return false;
    *candidate = m->candidates[--m->candidate_count];
    return true;
}

static bool spans(RegexMatcher *m, const RegexNode *node, size_t from, size_t to)
{
    size_t base = collect(m, node, from, to, 0);
    bool reaches = m->candidate_count > base &&
                   (m->candidates[base].to == to || m->candidates[m->candidate_count - 1].to == to);
    m->candidate_count = base;
    return reaches;
}

static void clear_groups(RegexMatcher *m, const RegexNode *node)
{
    if (node->kind == NODE_GROUP)
        m->groups[node->group].set = false;
    for (const RegexNode *child = node->child; child && (node->traits & HAS_GROUPS);
         child = child->next)
        clear_groups(m, child);
}

static bool divide_sequence(RegexMatcher *m, const RegexNode *node, size_t from, size_t to)
{
    const RegexNode *first = node->child;
    size_t base = collect(m, first, from, to, 0);
    for (NodeSpan cut; pop_candidate(m, base, &cut);) {
        if (!spans(m, first->next, cut.to, to))
            continue;
        if (divide(m, first, from, cut.to) && divide(m, first->next, cut.to, to))
            return true;
        clear_groups(m, node);
    }
    return false;
}

static bool divide_choice(RegexMatcher *m, const RegexNode *node, size_t from, size_t to)
{
    for (const RegexNode *branch = node->child; branch; branch = branch->next) {
        if (spans(m, branch, from, to) && divide(m, branch, from, to))
            return true;
    }
    return false;
}

/*
 * An iteration may be empty only if too few characters are left for the iterations still required.
 */
static bool is_possible_iteration(const RegexMatcher *m, const RegexNode *node, NodeSpan candidate,
                                  size_t to)
{
    int still_required = node->min - (int)candidate.iteration;
    if (candidate.to == to)
        return still_required <= 0;
    if ((int)candidate.iteration >= node->max)
        return false;
    Bytes left = text_slice(m->text, candidate.to, to);
    return candidate.to > candidate.from ||
           (still_required > 0 && utf8_prefix(left, (size_t)still_required).len == left.len);
}

/*
 * Each iteration in turn takes the length that it prefers. The groups keep what the last iteration
 * captured.
 */
static bool divide_repeat(RegexMatcher *m, const RegexNode *node, size_t from, size_t to)
{
    const RegexNode *body = node->child;
    bool may_skip = node->min == 0 && from == to;
    if (may_skip && (body->traits & PREFERS_SHORT))
        return true;
    size_t base = collect(m, body, from, to, 1);
    for (NodeSpan candidate; pop_candidate(m, base, &candidate);) {
        if (!is_possible_iteration(m, node, candidate, to))
            continue;
        clear_groups(m, body);
        bool last = candidate.to == to;
        if ((last || (body->traits & HAS_BACKREFS)) &&
            !divide(m, body, candidate.from, candidate.to))
            continue;
        if (last)
            return true;
        collect(m, body, candidate.to, to, candidate.iteration + 1);
    }
    clear_groups(m, body);
    return may_skip;
}

static bool take_copy(RegexMatcher *m, Bytes *text, Bytes original)
{
    while (original.len && count_steps(m, 1)) {
        UChar32 wanted = (UChar32)utf8_take(&original);
        UChar32 found = (UChar32)utf8_take(text);
        bool any_case = regex_ignores_case(m->regex, (uint32_t)MAX(wanted, found));
        if (wanted != found && !(any_case && regex_lower(m->regex, (uint32_t)wanted) ==
                                                 regex_lower(m->regex, (uint32_t)found)))
            return false;
    }
    return !m->over_limit;
}

static bool repeats_group(RegexMatcher *m, const RegexNode *node, size_t from, size_t to)
{
    RegexSpan group = m->groups[node->group];
    if (!group.set || group.from == group.to)
        return group.set && from == to;
    int copies = 0;
    for (Bytes text = text_slice(m->text, from, to); text.len; copies++) {
        if (copies == node->max || !take_copy(m, &text, text_slice(m->text, group.from, group.to)))
            return false;
    }
    return copies >= node->min;
}

static bool divide_group(RegexMatcher *m, const RegexNode *node, size_t from, size_t to)
{
    m->groups[node->group] = (RegexSpan){ from, to, divide(m, node->child, from, to) };
    return m->groups[node->group].set;
}

/*
 * Divides the text from `from` to `to` among the node's children. The node's `source` is known to
 * match it.
 */
static bool divide(RegexMatcher *m, const RegexNode *node, size_t from, size_t to)
{
    static bool (*const ways[])(RegexMatcher *, const RegexNode *, size_t, size_t) = {
        [NODE_SEQUENCE] = divide_sequence, [NODE_CHOICE] = divide_choice,
        [NODE_REPEAT] = divide_repeat,     [NODE_GROUP] = divide_group,
        [NODE_BACKREF] = repeats_group,
    };

    if (!(node->traits & HAS_PARTS))
        return true;
    size_t base = m->candidate_count;
    bool divided = ways[node->kind](m, node, from, to);
    m->candidate_count = base;
    return divided;
}

/* Finds the extent of the leftmost match of the pattern's source. */
static bool search(RegexMatcher *m, size_t from, MatchDetail wanted)
{
    NodeSpan rest = { .from = (uint32_t)from, .to = (uint32_t)m->text.len };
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
    m->groups[0] = (RegexSpan){ ends[0], ends[1], true };
    return true;
}

/*
 * With back references, the PCRE2 source matches more than the pattern does, so each of its matches
 * must be checked.
 */
static bool search_with_backrefs(RegexMatcher *m, size_t from)
{
    const RegexNode *root = m->regex->root;
    while (search(m, from, WANT_SPAN)) {
        from = m->groups[0].from;
        size_t base = collect(m, root, from, m->text.len, 0);
        for (NodeSpan candidate; pop_candidate(m, base, &candidate);) {
            m->groups[0].to = candidate.to;
            if (divide(m, root, from, candidate.to)) {
                m->candidate_count = base;
                return true;
            }
        }
        from = text_after_character(m->text, from);
    }
    return false;
}

bool matcher_find(RegexMatcher *m, size_t from, MatchDetail wanted, bool *found)
{
    const RegexNode *root = m->regex->root;
    memset(m->groups, 0, (m->regex->group_count + 1) * sizeof(RegexSpan));
    if (root->traits & HAS_BACKREFS)
        *found = search_with_backrefs(m, from);
    else
        *found = search(m, from, wanted) &&
                 (wanted != WANT_GROUPS || divide(m, root, m->groups[0].from, m->groups[0].to));
    return !m->over_limit || error_set(m->call->err, SQLSTATE_LIMIT_EXCEEDED,
                                       "regular expression needs too much work on this text");
}

RegexSpan matcher_group(const RegexMatcher *m, size_t group)
{
    return group <= m->regex->group_count ? m->groups[group] : (RegexSpan){ 0 };
}
