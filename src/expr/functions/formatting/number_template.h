/*
 * Declares the templates of numbers. They follow the C locale: D is a point, G a comma and L a
 * space.
 */
#pragma once

#include "template.h"

typedef enum NumberPattern {
    NUMBER_NINE,
    NUMBER_ZERO,
    NUMBER_POINT,
    NUMBER_COMMA,
    NUMBER_CURRENCY,
    NUMBER_SIGN,     /* S, which is written next to the digits */
    NUMBER_MINUS,    /* MI */
    NUMBER_PLUS,     /* PL */
    NUMBER_ANY_SIGN, /* SG */
    NUMBER_BRACKETS, /* PR */
    NUMBER_ROMAN,
    NUMBER_ORDINAL,
    NUMBER_SHIFT, /* V */
    NUMBER_EXPONENT,
    NUMBER_UNPADDED, /* FM */
    NUMBER_BLANK,    /* B, which has no effect */
    NUMBER_IGNORED,
    NUMBER_PATTERN_COUNT
} NumberPattern;

/* A summary of all the patterns in a template. */
typedef struct NumberShape {
    const Template *template;
    bool has[NUMBER_PATTERN_COUNT]; /* SG counts as MI and PL; a 0 counts only before the point */
    int whole_digits;
    int fraction_digits;
    int shift_digits;       /* the nines after V */
    int first_zero;         /* the digits before the first 0 */
    int zeros_end;          /* the digits up to and including the last 0 */
    int digits_before_sign; /* -1 if S follows the point */
} NumberShape;

const void *number_template_prepare(const Expr *call, Arena *arena);
bool number_shape_of_call(FunctionCall *call, Value text, NumberShape *out);
