/*
 * Declares the templates of to_char, to_number, to_date and to_timestamp, as lists of patterns and
 * literal characters.
 */
#pragma once

#include "expr/functions/family.h"

/* One pattern of the template language, such as YYYY. It is also recognised in lower case. */
typedef struct TemplatePattern {
    const char *name;
    int id;
    int digits; /* for a number, the digits that it is padded to */
    unsigned flags;
} TemplatePattern;

typedef enum LetterCase { CASE_UPPER, CASE_LOWER, CASE_CAPITALIZED } LetterCase;

typedef struct TemplatePiece {
    const TemplatePattern *pattern; /* NULL for a literal character */
    Bytes text;                     /* as written, without modifiers or quoting */
    LetterCase letter_case;
    bool quoted;
    bool unpadded;   /* FM */
    bool translated; /* TM */
    bool ordinal;    /* TH */
    LetterCase ordinal_case;
} TemplatePiece;

typedef struct Template {
    TemplatePiece *pieces;
    size_t count;
} Template;

enum {
    PATTERN_CAPITALIZES = 1 << 0, /* it can also be written capitalized: Month */
    PATTERN_NEEDS_DATE = 1 << 1,  /* it is an error for an interval */
    PATTERN_GREGORIAN = 1 << 2,
    PATTERN_ISO = 1 << 3
};

typedef struct TemplateSyntax {
    const TemplatePattern *patterns; /* a pattern comes before any that is a prefix of it */
    size_t count;
    bool has_modifiers;
} TemplateSyntax;

/*
 * These are for a call whose second argument is the template. A constant template is split only
 * once.
 */
const void *template_prepare(const TemplateSyntax *syntax, const Expr *call, Arena *arena);
const Template *template_of_call(const TemplateSyntax *syntax, FunctionCall *call, Value text);

/* Appends ASCII text in the given letter case. */
void put_in_case(Buf *out, const char *text, LetterCase letter_case);

/* Appends the "st", "nd", "rd" or "th" that suits a number ending in these digits. */
void put_ordinal(Buf *out, Bytes digits, LetterCase letter_case);

/* Appends a number from 1 to 3999 in Roman numerals. */
void put_roman(Buf *out, int number, LetterCase letter_case);

/* Returns where the next character starts, or `at` itself at the end of the text. */
const char *next_character(const char *at);
