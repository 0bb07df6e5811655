/*
 * Splits a template into patterns and literals, and writes the output that time and number
 * templates share.
 */
#include "template.h"

#include <ctype.h>
#include <unicode/utf8.h>

#include "freshet/types/utf8.h"

static char in_case(char letter, size_t index, LetterCase letter_case)
{
    bool upper = letter_case == CASE_UPPER || (letter_case == CASE_CAPITALIZED && index == 0);
    return (char)(upper ? toupper((unsigned char)letter) : tolower((unsigned char)letter));
}

static bool take_in_case(Bytes *in, const char *word, LetterCase letter_case)
{
    size_t len = 0;
    for (; word[len]; len++) {
        if (len == in->len || in->data[len] != (uint8_t)in_case(word[len], len, letter_case))
            return false;
    }
    take_bytes(in, len);
    return true;
}

static bool take_word(Bytes *in, const char *word, LetterCase last_case, LetterCase *found)
{
    for (LetterCase letter_case = CASE_UPPER; letter_case <= last_case; letter_case++) {
        if (take_in_case(in, word, letter_case)) {
            *found = letter_case;
            return true;
        }
    }
    return false;
}

/* A modifier that no pattern follows is dropped. */
static bool take_pattern(const TemplateSyntax *syntax, Bytes *in, TemplatePiece *piece)
{
    LetterCase ignored;
    if (syntax->has_modifiers) {
        piece->unpadded = take_word(in, "FM", CASE_LOWER, &ignored);
        piece->translated = !piece->unpadded && take_word(in, "TM", CASE_LOWER, &ignored);
    }
    const uint8_t *start = in->data;
    for (size_t i = 0; i < syntax->count && !piece->pattern; i++) {
        const TemplatePattern *pattern = &syntax->patterns[i];
        LetterCase last = pattern->flags & PATTERN_CAPITALIZES ? CASE_CAPITALIZED : CASE_LOWER;
        if (take_word(in, pattern->name, last, &piece->letter_case))
            piece->pattern = pattern;
    }
    if (!piece->pattern)
        return false;
    piece->text = bytes_of(start, (size_t)(in->data - start));
    if (syntax->has_modifiers) {
        piece->ordinal = take_word(in, "TH", CASE_LOWER, &piece->ordinal_case);
        if (!piece->ordinal)
            take_in_case(in, "SP", CASE_UPPER); /* PostgreSQL accepts it, to no effect */
    }
    return true;
}

/* A backslash escapes anything between quotes, and elsewhere only a quote. */
static TemplatePiece take_literal(Bytes *in, bool quoted)
{
    if (in->len > 1 && in->data[0] == '\\' && (quoted || in->data[1] == '"'))
        take_byte(in);
    return (TemplatePiece){ .text = take_bytes(in, utf8_prefix(*in, 1).len), .quoted = quoted };
}

static const Template *split(const TemplateSyntax *syntax, Bytes in, Arena *arena)
{
    Template *template = ARENA_NEW(arena, Template, 1);
    bool quoted = false;
    while (in.len) {
        TemplatePiece piece = { 0 };
        if (quoted || !take_pattern(syntax, &in, &piece)) {
            if (in.len == 0 || take_in_case(&in, "\"", CASE_UPPER)) {
                quoted = !quoted;
                continue;
            }
            piece = take_literal(&in, quoted);
        }
        *ARENA_PUSH(arena, template->pieces, template->count) = piece;
    }
    return template;
}

const void *template_prepare(const TemplateSyntax *syntax, const Expr *call, Arena *arena)
{
    const Value *text = constant_arg(call, 1);
    return text ? split(syntax, value_bytes(*text), arena) : NULL;
}

const Template *template_of_call(const TemplateSyntax *syntax, FunctionCall *call, Value text)
{
    return call->expr->prepared ? call->expr->prepared
                                : split(syntax, value_bytes(text), call->arena);
}

void put_in_case(Buf *out, const char *text, LetterCase letter_case)
{
    for (size_t i = 0; text[i]; i++)
        buf_put_byte(out, (uint8_t)in_case(text[i], i, letter_case));
}

void put_ordinal(Buf *out, Bytes digits, LetterCase letter_case)
{
    static const char *const endings[] = { "th", "st", "nd", "rd" };
    int last = digits.data[digits.len - 1] - '0';
    bool is_teen = digits.len > 1 && digits.data[digits.len - 2] == '1';
    put_in_case(out, endings[is_teen || last > 3 ? 0 : last], letter_case);
}

void put_roman(Buf *out, int number, LetterCase letter_case)
{
    static const struct {
        int value;
        char letters[4];
    } numerals[] = { { 1000, "M" }, { 900, "CM" }, { 500, "D" }, { 400, "CD" }, { 100, "C" },
                     { 90, "XC" },  { 50, "L" },   { 40, "XL" }, { 10, "X" },   { 9, "IX" },
                     { 5, "V" },    { 4, "IV" },   { 1, "I" } };
    for (size_t i = 0; i < COUNT_OF(numerals); i++) {
        for (; number >= numerals[i].value; number -= numerals[i].value)
            put_in_case(out, numerals[i].letters, letter_case);
    }
}

const char *next_character(const char *at)
{
    bool is_multibyte = (uint8_t)*at >= 0xc0;
    at += *at != '\0';
    while (is_multibyte && U8_IS_TRAIL(*at))
        at++;
    return at;
}
