/*
 * Translates sets of characters for PCRE2: brackets, classes and single characters. To ignore case,
 * it lists the upper and the lower case of each letter, because PCRE2's own option would match more
 * variants than PostgreSQL does.
 */
#include <ctype.h>
#include <unicode/uchar.h>

#include "expr/functions/text/text_internal.h"
#include "regex_internal.h"

#define UNBALANCED "brackets [] not balanced"
#define BAD_RANGE "invalid character range"

#define ALNUM_MEMBERS "\\p{Alphabetic}\\p{Nd}"
#define SPACE_MEMBERS                                                                              \
    "\\t-\\r \\x{1680}\\x{2000}-\\x{2006}\\x{2008}-\\x{200a}\\x{2028}\\x{2029}\\x{205f}\\x{3000}"
#define UNPRINTABLE_MEMBERS "\\p{Cc}\\p{Cn}\\p{Zl}\\p{Zp}"

enum { LAST_WITH_CASE = 0x1e943, CAPITAL_DOTTED_I = 0x130, SMALL_DOTLESS_I = 0x131 };

/*
 * The members of each class, under each kind of collation. An entry is what goes between PCRE2's
 * brackets or, if it starts with ( or [, a whole pattern. If only `ascii` is given, it applies
 * under every collation.
 */
static const struct {
    const char *name;
    const char *ascii;
    const char *libc;
    const char *icu;
} classes[] = {
    { "alnum", "0-9A-Za-z", ALNUM_MEMBERS, "\\p{L}\\p{Nd}" },
    { "alpha", "A-Za-z", "(?![0-9])[" ALNUM_MEMBERS "]", "\\p{L}" },
    { "ascii", .ascii = "\\x00-\\x7f" },
    { "blank", .ascii = " \\t" },
    { "cntrl", .ascii = "\\p{Cc}" },
    { "digit", "0-9", "0-9", "\\p{Nd}" },
    { "graph", "!-~", "[^" UNPRINTABLE_MEMBERS SPACE_MEMBERS "]",
      "[^\\p{Cc}\\p{Cf}\\p{Cn}\\p{Z}]" },
    { "lower", "a-z", "\\p{Lowercase}\\x{1c5}\\x{1c8}\\x{1cb}\\x{1f2}", "\\p{Ll}" },
    { "print", " -~", "[^" UNPRINTABLE_MEMBERS "]", "\\P{C}" },
    { "punct", "!-/:-@\\[-`{-~", "[^" UNPRINTABLE_MEMBERS SPACE_MEMBERS ALNUM_MEMBERS "]",
      "\\p{P}" },
    { "space", "\\t-\\r ", SPACE_MEMBERS, "\\t-\\r\\x1c-\\x1f\\x85\\p{Z}" },
    { "upper", "A-Z", "\\p{Uppercase}\\p{Lt}", "\\p{Lu}" },
    { "word", "0-9A-Za-z_", ALNUM_MEMBERS "_", "\\p{L}\\p{Nd}_" },
    { "xdigit", .ascii = "0-9A-Fa-f" },
};

typedef struct CharSet {
    Buf members;
    Buf patterns; /* alternatives, each preceded by | */
} CharSet;

bool regex_ignores_case(const Regex *regex, uint32_t character)
{
    return (regex->options & REGEX_ANY_CASE) &&
           character <= (regex->options & REGEX_ASCII ? 'z' : LAST_WITH_CASE);
}

uint32_t regex_lower(const Regex *regex, uint32_t character)
{
    return (regex->options & REGEX_TURKISH) && character == 'I'
               ? SMALL_DOTLESS_I
               : (uint32_t)u_tolower((UChar32)character);
}

static uint32_t regex_upper(const Regex *regex, uint32_t character)
{
    return (regex->options & REGEX_TURKISH) && character == 'i'
               ? CAPITAL_DOTTED_I
               : (uint32_t)u_toupper((UChar32)character);
}

/* A pattern may name code points that no text holds, and that PCRE2 would refuse. */
static void add_exactly(CharSet *set, uint32_t first, uint32_t last)
{
    first = U_IS_SURROGATE(first) ? 0xe000 : first;
    last = U_IS_SURROGATE(last) ? 0xd7ff : MIN(last, UCHAR_MAX_VALUE);
    if (first <= last)
        buf_printf(&set->members, "\\x{%x}", first);
    if (first < last)
        buf_printf(&set->members, "-\\x{%x}", last);
}

static void add_character(const RegexParser *p, CharSet *set, uint32_t character)
{
    bool any_case = regex_ignores_case(p->regex, character);
    uint32_t lower = any_case ? regex_lower(p->regex, character) : character;
    uint32_t upper = any_case ? regex_upper(p->regex, character) : character;
    add_exactly(set, lower, lower);
    if (upper != lower)
        add_exactly(set, upper, upper);
}

static void add_range(RegexParser *p, CharSet *set, uint32_t first, uint32_t last)
{
    add_exactly(set, first, last);
    for (uint32_t at = first; at <= last && regex_ignores_case(p->regex, at); at++) {
        uint32_t cases[] = { regex_lower(p->regex, at), regex_upper(p->regex, at) };
        for (size_t i = 0; i < COUNT_OF(cases); i++) {
            if (cases[i] < first || cases[i] > last)
                add_exactly(set, cases[i], cases[i]);
        }
        parser_add_cost(p, 1);
    }
}

static void add_class(RegexParser *p, CharSet *set, const char *name)
{
    unsigned options = p->regex->options;
    if ((options & REGEX_ANY_CASE) && (strcmp(name, "lower") == 0 || strcmp(name, "upper") == 0))
        name = "alpha";
    for (size_t i = 0; i < COUNT_OF(classes); i++) {
        if (strcmp(classes[i].name, name) != 0)
            continue;
        const char *source = (options & REGEX_ASCII) || !classes[i].libc ? classes[i].ascii
                             : options & REGEX_ICU                       ? classes[i].icu
                                                                         : classes[i].libc;
        if (source[0] == '(' || source[0] == '[')
            buf_printf(&set->patterns, "|%s", source);
        else
            buf_put_str(&set->members, source);
        return;
    }
    parser_fail(p, "invalid character class");
}

/* Returns the set's source, and frees the set. */
static const char *finish(RegexParser *p, CharSet *set, bool negated)
{
    const char *source;
    if (set->patterns.len) {
        if (set->members.len)
            buf_printf(&set->patterns, "|[%s]", buf_str(&set->members));
        source = parser_printf(p, negated ? "(?:(?!%s).)" : "(?:%s)", buf_str(&set->patterns) + 1);
    } else if (set->members.len) {
        source = parser_printf(p, "[%s%s]", negated ? "^" : "", buf_str(&set->members));
    } else {
        source = negated ? "." : "\\x00"; /* text has no NUL */
    }
    buf_free(&set->members);
    buf_free(&set->patterns);
    return source;
}

const char *set_of_character(RegexParser *p, uint32_t character)
{
    CharSet set = { 0 };
    add_character(p, &set, character);
    return finish(p, &set, false);
}

static void add_escaped_class(RegexParser *p, CharSet *set, int letter)
{
    add_class(p, set, tolower(letter) == 'd' ? "digit" : tolower(letter) == 's' ? "space" : "word");
}

const char *set_of_escape(RegexParser *p, int letter)
{
    CharSet set = { 0 };
    add_escaped_class(p, &set, letter);
    return finish(p, &set, isupper(letter));
}

/* Takes the rest of [:name:], [.name.] or [=name=], and returns the name. */
static Bytes take_name(RegexParser *p, const char *closer)
{
    Bytes name = p->rest;
    size_t len = 0;
    for (; p->rest.len && !parser_take(p, closer); len++)
        take_byte(&p->rest);
    if (p->rest.len == 0)
        parser_fail(p, UNBALANCED);
    return take_bytes(&name, len);
}

static uint32_t take_collating_element(RegexParser *p, const char *closer)
{
    Bytes name = take_name(p, closer);
    if (name.len == 0)
        parser_fail(p, "invalid collating element");
    uint32_t character = utf8_take(&name);
    if (name.len)
        parser_refuse(p, "a named collating element");
    return character;
}

/*
 * Takes a character that could start or end a range, and returns true. Otherwise it takes a class,
 * adds that to the set, and returns false.
 */
static bool take_member(RegexParser *p, CharSet *set, uint32_t *character)
{
    if (parser_take(p, "[:")) {
        add_class(p, set, arena_string(p->scratch, take_name(p, ":]")));
        return false;
    }
    if (parser_take(p, "[=")) {
        add_character(p, set, take_collating_element(p, "=]"));
        return false;
    }
    if (!parser_take(p, "\\")) {
        *character = parser_take(p, "[.") ? take_collating_element(p, ".]") : utf8_take(&p->rest);
        return true;
    }
    RegexEscape escape = parser_take_escape(p);
    *character = escape.value;
    if (escape.kind == ESCAPE_CLASS && islower((int)escape.value))
        add_escaped_class(p, set, (int)escape.value);
    else if (escape.kind == ESCAPE_CLASS)
        buf_printf(&set->patterns, "|%s", set_of_escape(p, (int)escape.value));
    else if (escape.kind != ESCAPE_CHARACTER)
        parser_fail(p, BAD_ESCAPE);
    return escape.kind == ESCAPE_CHARACTER;
}

static bool at_range_dash(const RegexParser *p)
{
    return parser_peek(p, 0) == '-' && parser_peek(p, 1) != ']';
}

static void take_item(RegexParser *p, CharSet *set)
{
    uint32_t first;
    uint32_t last;
    if (!take_member(p, set, &first))
        return;
    if (!at_range_dash(p)) {
        add_character(p, set, first);
        return;
    }
    take_byte(&p->rest);
    if (parser_peek(p, 0) == '[' && (parser_peek(p, 1) == ':' || parser_peek(p, 1) == '='))
        parser_fail(p, BAD_RANGE);
    if (!take_member(p, set, &last) || (p->rest.len && last < first))
        parser_fail(p, BAD_RANGE);
    else
        add_range(p, set, first, last);
}

const char *set_of_brackets(RegexParser *p)
{
    CharSet set = { 0 };
    bool negated = parser_take(p, "^");
    take_item(p, &set); /* here ] and - are ordinary */
    while (p->rest.len && parser_peek(p, 0) != ']') {
        if (at_range_dash(p))
            parser_fail(p, BAD_RANGE);
        take_item(p, &set);
    }
    if (!parser_take(p, "]"))
        parser_fail(p, UNBALANCED);
    if (negated && (p->regex->options & REGEX_DOT_STOPS))
        add_exactly(&set, '\n', '\n');
    return finish(p, &set, negated);
}
