/* The templates of to_char and its inverses, as a list of patterns and literal characters. */
#pragma once

#include "expr/functions/family.h"

/* A pattern is also recognised in lower case. */
typedef struct Pattern {
    const char *name;
    int id;
    int digits; /* how many it is padded to, if it stands for a number */
    unsigned flags;
} Pattern;

typedef enum LetterCase { CASE_UPPER, CASE_LOWER, CASE_CAPITALIZED } LetterCase;

typedef struct Piece {
    const Pattern *pattern; /* NULL for a literal character */
    Bytes text;             /* as written, without modifiers or quoting */
    LetterCase letter_case;
    bool quoted;
    bool unpadded;   /* FM */
    bool translated; /* TM */
    bool ordinal;    /* TH */
    LetterCase ordinal_case;
} Piece;

typedef struct Template {
    Piece *pieces;
    size_t count;
} Template;

enum {
    PATTERN_CAPITALIZES = 1 << 0, /* it has a third spelling: Month */
    PATTERN_DATED = 1 << 1,       /* an interval has no such thing */
    PATTERN_GREGORIAN = 1 << 2,
    PATTERN_ISO = 1 << 3
};

typedef struct TemplateSyntax {
    const Pattern *patterns; /* each before any that is a prefix of it */
    size_t count;
    bool has_modifiers;
} TemplateSyntax;

/* For a call whose second argument is the template. One that is constant is split only once. */
const void *template_prepare(const TemplateSyntax *syntax, const Expr *call, Arena *arena);
const Template *template_of_call(const TemplateSyntax *syntax, Call *call, Value text);

/* Appends ASCII text, which is given capitalized. */
void put_in_case(Buf *out, const char *text, LetterCase letter_case);

/* Appends the "st", "nd", "rd" or "th" that suits a number ending in these digits. */
void put_ordinal(Buf *out, Bytes digits, LetterCase letter_case);

/* Appends a number from 1 to 3999. */
void put_roman(Buf *out, int number, LetterCase letter_case);

/* Where the next character starts; at the end of the text, `at` itself. */
const char *next_character(const char *at);
