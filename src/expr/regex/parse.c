/*
 * Parses a pattern to a tree. The tree's shape decides what the groups capture, so it follows
 * PostgreSQL's rules:
 *
 * - A run of atoms without groups, whose quantifiers are all greedy or all not, is one plain node.
 * - A branch prefers the length that its first quantified atom does; a choice prefers the longest.
 * - x{m,n} with m > 0 is x{m-1,n-1} and then x, and only that last x captures.
 */
#include <ctype.h>

#include "expr/functions/text/text_internal.h"
#include "regex_internal.h"

enum { MAX_REPEATS = 255, MAX_DEPTH = 2 * REGEX_MAX_GROUPS + 1 };

#define BAD_QUANTIFIER "quantifier operand invalid"
#define BAD_COUNT "invalid repetition count(s)"
#define UNBALANCED "parentheses () not balanced"

typedef struct Quantifier {
    int min;
    int max;
    unsigned preference; /* 0 for {n}, which keeps the preference of the atom */
} Quantifier;

static RegexNode *parse_choice(RegexParser *p);

/* Returns the traits of `first` followed by `second`. */
static unsigned combine(unsigned first, unsigned second)
{
    unsigned all = first | second;
    if ((all & PREFERENCE) == PREFERENCE)
        all |= HAS_BOTH_PREFERENCES;
    return (all & ~PREFERENCE) | (first & PREFERENCE ? first & PREFERENCE : second & PREFERENCE);
}

static RegexNode *node_of(RegexParser *p, RegexNode node)
{
    RegexNode *copy = ARENA_NEW(p->arena, RegexNode, 1);
    *copy = node;
    return copy;
}

static RegexNode plain(const char *source, unsigned traits)
{
    return (RegexNode){ .kind = NODE_PLAIN, .source = source, .traits = traits };
}

static RegexNode sequence(RegexParser *p, RegexNode first, RegexNode second)
{
    first.next = node_of(p, second);
    return (RegexNode){ .kind = NODE_SEQUENCE,
                        .traits = combine(first.traits, second.traits),
                        .child = node_of(p, first),
                        .source = parser_printf(p, "%s%s", first.source, second.source) };
}

static int step_callout(const RegexParser *p)
{
    return p->in_lookaround ? CALLOUT_STEP_IN_LOOKAROUND : CALLOUT_STEP;
}

static void skip_ignored(RegexParser *p)
{
    for (parser_skip_spaces(p); parser_take(p, "(?#"); parser_skip_spaces(p)) {
        while (p->rest.len && take_byte(&p->rest) != ')')
            continue;
    }
}

/* A brace is an ordinary character unless a digit follows. */
static bool take_opening_brace(RegexParser *p)
{
    Bytes before = p->rest;
    if (!parser_take(p, "{"))
        return false;
    parser_skip_spaces(p);
    if (isdigit(parser_peek(p, 0)))
        return true;
    p->rest = before;
    return false;
}

static int take_count(RegexParser *p)
{
    int count = 0;
    for (; isdigit(parser_peek(p, 0)) && count <= MAX_REPEATS; parser_skip_spaces(p))
        count = count * 10 + take_byte(&p->rest) - '0';
    if (p->rest.len == 0)
        parser_fail(p, "braces {} not balanced");
    if (count > MAX_REPEATS)
        parser_fail(p, BAD_COUNT);
    return count;
}

static Quantifier take_bounds(RegexParser *p)
{
    Quantifier bounds = { .min = take_count(p) };
    bounds.max = bounds.min;
    if (parser_take(p, ",")) {
        parser_skip_spaces(p);
        bounds.max = parser_peek(p, 0) == '}' ? UNBOUNDED : take_count(p);
        bounds.preference = PREFERS_LONG;
    }
    if (bounds.min > bounds.max || !parser_take(p, "}"))
        parser_fail(p, BAD_COUNT);
    return bounds;
}

static Quantifier take_quantifier(RegexParser *p)
{
    skip_ignored(p);
    Quantifier quantifier;
    if (parser_take(p, "*"))
        quantifier = (Quantifier){ 0, UNBOUNDED, PREFERS_LONG };
    else if (parser_take(p, "+"))
        quantifier = (Quantifier){ 1, UNBOUNDED, PREFERS_LONG };
    else if (parser_take(p, "?"))
        quantifier = (Quantifier){ 0, 1, PREFERS_LONG };
    else if (take_opening_brace(p))
        quantifier = take_bounds(p);
    else
        return (Quantifier){ 1, 1, 0 };
    if (parser_take(p, "?") && quantifier.preference)
        quantifier.preference = PREFERS_SHORT;
    return quantifier;
}

/*
 * Returns the source of a repetition. A bounded run of single characters counts as one step, which
 * keeps its source small.
 */
static const char *repeated_source(RegexParser *p, const char *atom, int min, int max)
{
    if (max == 0)
        return "";
    if (max == UNBOUNDED)
        return parser_printf(p, "(?:%s(?C%d)){%d,}", atom, step_callout(p), min);
    if (min == max)
        return min == 1 ? atom : parser_printf(p, "%s{%d}", atom, min);
    return parser_printf(p, atom[0] == '(' ? "(?:(?C%d)%s){%d,%d}" : "(?C%d)%s{%d,%d}",
                         step_callout(p), atom, min, max);
}

static RegexNode quantify(RegexParser *p, RegexNode atom, Quantifier q)
{
    if (q.max == 0)
        return plain("", 0);
    unsigned own = atom.traits & (PREFERENCE | HAS_BOTH_PREFERENCES);
    if (q.min == 1 && q.max == 1 && (!q.preference || !own || q.preference == own)) {
        atom.traits = combine(q.preference, atom.traits);
        return atom;
    }
    RegexNode node =
        plain(repeated_source(p, atom.source, q.min, q.max), combine(q.preference, atom.traits));
    if (!(node.traits & HAS_PARTS))
        return node;
    if (q.min > 0 && !(node.traits & HAS_BACKREFS)) {
        int max = q.max == UNBOUNDED ? UNBOUNDED : q.max - 1;
        const char *earlier = repeated_source(p, atom.source, q.min - 1, max);
        node.child = node_of(p, plain(earlier, node.traits & PREFERENCE));
        node.child->next = node_of(p, atom);
        node.kind = NODE_SEQUENCE;
        return node;
    }
    node.kind =
        atom.kind == NODE_BACKREF && atom.min == 1 && atom.max == 1 ? NODE_BACKREF : NODE_REPEAT;
    node.child = node.kind == NODE_REPEAT ? node_of(p, atom) : NULL;
    node.group = atom.group;
    node.min = q.min;
    node.max = q.max;
    return node;
}

/* Parses up to and including the closing parenthesis. */
static RegexNode *parse_enclosed(RegexParser *p)
{
    RegexNode *inner = parse_choice(p);
    if (!parser_take(p, ")"))
        parser_fail(p, UNBALANCED);
    return inner;
}

static RegexNode parse_group(RegexParser *p)
{
    bool captures = !parser_take(p, "?:") && !p->in_lookaround;
    if (captures && p->regex->group_count == REGEX_MAX_GROUPS) {
        parser_fail(p, TOO_COMPLEX);
        return plain("", 0);
    }
    size_t number = captures ? ++p->regex->group_count : 0;
    RegexNode *inner = parse_enclosed(p);
    RegexNode node = *inner;
    if (captures) {
        node = (RegexNode){ .kind = NODE_GROUP,
                            .traits = inner->traits | HAS_GROUPS,
                            .child = inner,
                            .group = number };
        p->groups[number] = inner;
    }
    node.source = parser_printf(p, "(?:%s)", inner->source);
    return node;
}

/*
 * A back reference is translated as its group's source. If the group has constraints, any text is
 * accepted instead, because they need not hold where the text is repeated.
 */
static RegexNode backref(RegexParser *p, size_t number)
{
    const RegexNode *group = number <= p->regex->group_count ? p->groups[number] : NULL;
    if (!group || p->in_lookaround) {
        parser_fail(p, "invalid backreference number");
        return plain("", 0);
    }
    const char *approximation =
        group->traits & HAS_CONSTRAINTS ? repeated_source(p, ".", 0, UNBOUNDED) : group->source;
    return (RegexNode){ .kind = NODE_BACKREF,
                        .traits = HAS_BACKREFS,
                        .min = 1,
                        .max = 1,
                        .group = number,
                        .source = parser_printf(p, "(?:%s)", approximation) };
}

static const char *parse_lookaround(RegexParser *p, const char *opener)
{
    bool outer = p->in_lookaround;
    p->in_lookaround = true;
    const char *inner = parse_enclosed(p)->source;
    p->in_lookaround = outer;
    return parser_printf(p, "%s%s)", opener, inner);
}

static const char *word_edge(RegexParser *p, const char *spelling)
{
    const char *word = set_of_escape(p, 'w');
    const char *start = parser_printf(p, "(?<!%s)(?=%s)", word, word);
    const char *end = parser_printf(p, "(?<=%s)(?!%s)", word, word);
    if (strpbrk(spelling, "m<"))
        return start;
    if (strpbrk(spelling, "M>"))
        return end;
    return parser_printf(p, spelling[1] == 'y' ? "(?:%s|%s)" : "(?!%s|%s)", start, end);
}

/*
 * Parses a constraint (an anchor, a word boundary or a lookaround) and returns its source, or NULL
 * if none is next.
 */
static const char *parse_constraint(RegexParser *p)
{
    static const char *const lookarounds[] = { "(?=", "(?!", "(?<=", "(?<!" };
    static const char *const edges[] = { "\\m", "\\M", "[[:<:]]", "[[:>:]]", "\\y", "\\Y" };

    bool by_line = p->regex->options & REGEX_LINE_ANCHORS;
    if (parser_take(p, "^"))
        return by_line ? "(?<![^\\n])" : "\\A";
    if (parser_take(p, "$"))
        return by_line ? "(?![^\\n])" : "\\z";
    if (parser_take(p, "\\A"))
        return "\\A";
    if (parser_take(p, "\\Z"))
        return "\\z";
    for (size_t i = 0; i < COUNT_OF(edges); i++) {
        if (parser_take(p, edges[i]))
            return word_edge(p, edges[i]);
    }
    for (size_t i = 0; i < COUNT_OF(lookarounds); i++) {
        if (parser_take(p, lookarounds[i]))
            return parse_lookaround(p, lookarounds[i]);
    }
    return NULL;
}

static RegexNode parse_atom(RegexParser *p)
{
    if (parser_take(p, "*") || parser_take(p, "+") || parser_take(p, "?") || take_opening_brace(p))
        parser_fail(p, BAD_QUANTIFIER);
    if (parser_take(p, "("))
        return parse_group(p);
    if (parser_take(p, "["))
        return plain(set_of_brackets(p), 0);
    if (parser_take(p, "."))
        return plain(p->regex->options & REGEX_DOT_STOPS ? "[^\\n]" : ".", 0);
    if (!parser_take(p, "\\"))
        return plain(set_of_character(p, utf8_take(&p->rest)), 0);
    RegexEscape escape = parser_take_escape(p);
    if (escape.kind == ESCAPE_BACKREF)
        return backref(p, escape.value);
    if (escape.kind == ESCAPE_CLASS)
        return plain(set_of_escape(p, (int)escape.value), 0);
    return plain(set_of_character(p, escape.value), 0);
}

static RegexNode parse_piece(RegexParser *p)
{
    if (p->regex->options & REGEX_LITERAL)
        return plain(set_of_character(p, utf8_take(&p->rest)), 0);
    const char *constraint = parse_constraint(p);
    if (constraint)
        return plain(constraint, HAS_CONSTRAINTS);
    RegexNode atom = parse_atom(p);
    return quantify(p, atom, take_quantifier(p));
}

static bool at_branch_end(RegexParser *p)
{
    if (p->regex->options & REGEX_LITERAL)
        return p->rest.len == 0;
    skip_ignored(p);
    return p->rest.len == 0 || parser_peek(p, 0) == '|' || parser_peek(p, 0) == ')';
}

/*
 * Takes a run of plain pieces. Returns true if it has also taken a piece that ends the run, into
 * `other`.
 */
static bool parse_run(RegexParser *p, RegexNode *run, RegexNode *other)
{
    Buf source = { 0 };
    unsigned traits = 0;
    bool interrupted = false;
    while (!interrupted && !at_branch_end(p)) {
        *other = parse_piece(p);
        interrupted = combine(traits, other->traits) & (HAS_PARTS | HAS_BOTH_PREFERENCES);
        if (!interrupted) {
            traits = combine(traits, other->traits);
            buf_put_str(&source, other->source);
        }
    }
    *run = plain(parser_printf(p, "%s", buf_str(&source)), traits);
    buf_free(&source);
    return interrupted;
}

static RegexNode parse_branch(RegexParser *p)
{
    if (++p->depth > MAX_DEPTH)
        parser_fail(p, TOO_COMPLEX);
    RegexNode run;
    RegexNode branch;
    if (parse_run(p, &run, &branch)) {
        if (!at_branch_end(p))
            branch = sequence(p, branch, parse_branch(p));
        if (run.source[0])
            branch = sequence(p, run, branch);
    } else {
        branch = run;
    }
    p->depth--;
    return branch;
}

static RegexNode *parse_choice(RegexParser *p)
{
    RegexNode *first = node_of(p, parse_branch(p));
    if (parser_peek(p, 0) != '|')
        return first;
    for (RegexNode *last = first; parser_take(p, "|"); last = last->next)
        last->next = node_of(p, parse_branch(p));

    RegexNode choice = { .kind = NODE_CHOICE, .traits = PREFERS_LONG, .child = first };
    Buf source = { 0 };
    for (const RegexNode *branch = first; branch; branch = branch->next) {
        choice.traits = combine(choice.traits, branch->traits);
        buf_printf(&source, "|(?C%d)%s", step_callout(p), branch->source);
    }
    choice.source = parser_printf(p, "%s", buf_str(&source) + 1);
    buf_free(&source);
    return node_of(p, choice);
}

void regex_parse(RegexParser *p)
{
    parser_take_options(p);
    p->regex->root = parse_choice(p);
    if (p->rest.len)
        parser_fail(p, UNBALANCED);
}
