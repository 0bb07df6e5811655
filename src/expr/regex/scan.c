/*
 * Scans the small parts of a pattern (options, white space and escapes), and records the parser's
 * errors.
 */
#include <ctype.h>
#include <unicode/uchar.h>

#include "expr/functions/text/text_internal.h"
#include "freshet/base/hex.h"
#include "regex_internal.h"

enum { MAX_COST = 4 << 20, MAX_CHARACTER = 0x7ffffffe };

static bool is_first_failure(RegexParser *p)
{
    bool first = !p->failed;
    p->failed = true;
    p->rest.len = 0;
    return first;
}

void parser_fail(RegexParser *p, const char *problem)
{
    if (is_first_failure(p))
        error_fill(p->err, SQLSTATE_INVALID_REGEX, "invalid regular expression: %s", problem);
}

void parser_refuse(RegexParser *p, const char *feature)
{
    if (is_first_failure(p))
        error_fill(p->err, SQLSTATE_FEATURE_NOT_SUPPORTED,
                   "%s is not supported in a regular expression", feature);
}

void parser_add_cost(RegexParser *p, size_t cost)
{
    p->cost += cost;
    if (p->cost > MAX_COST)
        parser_fail(p, TOO_COMPLEX);
}

const char *parser_printf(RegexParser *p, const char *format, ...)
{
    Buf text = { 0 };
    va_list args;
    va_start(args, format);
    buf_vprintf(&text, format, args);
    va_end(args);
    parser_add_cost(p, text.len);
    const char *source = p->failed ? "" : arena_string(p->scratch, buf_bytes(&text));
    buf_free(&text);
    return source;
}

bool parser_take(RegexParser *p, const char *prefix)
{
    return text_take_prefix(&p->rest, prefix);
}

int parser_peek(const RegexParser *p, size_t ahead)
{
    return ahead < p->rest.len ? p->rest.data[ahead] : 0;
}

bool regex_option(int letter, unsigned *options)
{
    enum { LINES = REGEX_DOT_STOPS | REGEX_LINE_ANCHORS };
    static const struct {
        char letter;
        unsigned clears;
        unsigned sets;
    } meanings[] = {
        { 'b', REGEX_LITERAL, REGEX_OLD_SYNTAX },
        { 'c', REGEX_ANY_CASE, 0 },
        { 'e', REGEX_LITERAL, REGEX_OLD_SYNTAX },
        { 'i', 0, REGEX_ANY_CASE },
        { 'm', 0, LINES },
        { 'n', 0, LINES },
        { 'p', LINES, REGEX_DOT_STOPS },
        { 'q', REGEX_OLD_SYNTAX, REGEX_LITERAL },
        { 's', LINES, 0 },
        { 't', REGEX_EXPANDED, 0 },
        { 'w', LINES, REGEX_LINE_ANCHORS },
        { 'x', 0, REGEX_EXPANDED },
    };

    for (size_t i = 0; i < COUNT_OF(meanings); i++) {
        if (meanings[i].letter == letter) {
            *options = (*options & ~meanings[i].clears) | meanings[i].sets;
            return true;
        }
    }
    return false;
}

/* Takes the prefixes that may begin a pattern: ***= or ***:, and then (?letters). */
void parser_take_options(RegexParser *p)
{
    unsigned *options = &p->regex->options;
    if (*options & REGEX_LITERAL) {
        if (*options & (REGEX_EXPANDED | REGEX_DOT_STOPS | REGEX_LINE_ANCHORS))
            parser_fail(p, "invalid argument to regex function");
        return;
    }
    if (parser_take(p, "***=")) {
        regex_option('q', options);
        return;
    }
    if (parser_take(p, "***?"))
        parser_fail(p, "invalid regexp (reg version 0.8)");
    parser_take(p, "***:");
    if (isalpha(parser_peek(p, 2)) && parser_take(p, "(?")) {
        while (regex_option(parser_peek(p, 0), options))
            take_byte(&p->rest);
        if (!parser_take(p, ")"))
            parser_fail(p, "invalid embedded option");
    }
    if (*options & REGEX_OLD_SYNTAX)
        parser_refuse(p, "the option b or e");
}

static bool is_space(uint32_t character)
{
    return u_isWhitespace((UChar32)character) && (character < 0x1c || character > 0x1f);
}

void parser_skip_spaces(RegexParser *p)
{
    bool in_comment = false;
    for (Bytes after = p->rest; after.len && (p->regex->options & REGEX_EXPANDED);) {
        uint32_t character = utf8_take(&after);
        in_comment = character == '#' || (in_comment && character != '\n');
        if (!in_comment && !is_space(character))
            break;
        p->rest = after;
    }
}

/* A number too long for 32 bits wraps, as it does in PostgreSQL. */
static uint32_t take_digits(RegexParser *p, uint32_t base, size_t min, size_t max)
{
    uint32_t number = 0;
    size_t count = 0;
    for (; count < max; count++) {
        int digit = hex_digit(parser_peek(p, 0));
        if (digit < 0 || (uint32_t)digit >= base)
            break;
        number = number * base + (uint32_t)digit;
        take_byte(&p->rest);
    }
    if (count < min || (base == 16 && number > MAX_CHARACTER))
        parser_fail(p, BAD_ESCAPE);
    return number;
}

/* Several digits are a back reference if that many groups have opened, and otherwise octal. */
static RegexEscape take_numbered(RegexParser *p)
{
    Bytes start = p->rest;
    if (parser_peek(p, 0) != '0') {
        uint32_t group = take_digits(p, 10, 1, UINT8_MAX);
        if (start.len - p->rest.len == 1 || (group && group <= p->regex->group_count))
            return (RegexEscape){ ESCAPE_BACKREF, group };
        p->rest = start;
    }
    return (RegexEscape){ ESCAPE_CHARACTER,
                          take_digits(p, 8, 1, parser_peek(p, 0) <= '3' ? 3 : 2) };
}

static uint32_t take_escaped_character(RegexParser *p, int letter)
{
    static const char letters[] = "abBefnrtv";
    static const char meanings[] = "\a\b\\\033\f\n\r\t\v";

    const char *known = strchr(letters, letter);
    if (known)
        return (uint32_t)meanings[known - letters];
    if (letter == 'c' && p->rest.len)
        return utf8_take(&p->rest) & 0x1f;
    if (letter == 'x')
        return take_digits(p, 16, 1, UINT8_MAX);
    if (letter == 'u')
        return take_digits(p, 16, 4, 4);
    if (letter == 'U')
        return take_digits(p, 16, 8, 8);
    parser_fail(p, BAD_ESCAPE);
    return 0;
}

RegexEscape parser_take_escape(RegexParser *p)
{
    int letter = parser_peek(p, 0);
    if (letter == 0)
        parser_fail(p, BAD_ESCAPE);
    if (isdigit(letter))
        return take_numbered(p);
    uint32_t character = utf8_take(&p->rest);
    if (!isalpha(letter))
        return (RegexEscape){ ESCAPE_CHARACTER, character };
    if (strchr("dswDSW", letter))
        return (RegexEscape){ ESCAPE_CLASS, character };
    if (strchr("AZmMyY", letter))
        return (RegexEscape){ ESCAPE_CONSTRAINT, character };
    return (RegexEscape){ ESCAPE_CHARACTER, take_escaped_character(p, letter) };
}
