/* Lists the number patterns of to_char and to_number, and checks how a template combines them. */
#include "number_template.h"

#define PATTERN(name_, id_)                                                                        \
    {                                                                                              \
        .name = (name_), .id = (id_)                                                               \
    }

static const TemplatePattern patterns[] = {
    PATTERN("9", NUMBER_NINE),      PATTERN("0", NUMBER_ZERO),        PATTERN(".", NUMBER_POINT),
    PATTERN("D", NUMBER_POINT),     PATTERN(",", NUMBER_COMMA),       PATTERN("G", NUMBER_COMMA),
    PATTERN("L", NUMBER_CURRENCY),  PATTERN("MI", NUMBER_MINUS),      PATTERN("PL", NUMBER_PLUS),
    PATTERN("SG", NUMBER_ANY_SIGN), PATTERN("SP", NUMBER_IGNORED),    PATTERN("S", NUMBER_SIGN),
    PATTERN("PR", NUMBER_BRACKETS), PATTERN("RN", NUMBER_ROMAN),      PATTERN("TH", NUMBER_ORDINAL),
    PATTERN("V", NUMBER_SHIFT),     PATTERN("FM", NUMBER_UNPADDED),   PATTERN("B", NUMBER_BLANK),
    PATTERN("C", NUMBER_IGNORED),   PATTERN("EEEE", NUMBER_EXPONENT),
};

static const TemplateSyntax syntax = { patterns, COUNT_OF(patterns), .has_modifiers = false };

#define ONE(id) (1U << (id))
#define LOOSE_SIGNS (ONE(NUMBER_MINUS) | ONE(NUMBER_PLUS))

/* Each `pattern` is an error after any of the patterns in the set `earlier`. */
static const struct {
    NumberPattern pattern;
    unsigned earlier;
    const char *message;
} conflicts[] = {
    { NUMBER_NINE, ONE(NUMBER_BRACKETS), "\"9\" must be ahead of \"PR\"" },
    { NUMBER_ZERO, ONE(NUMBER_BRACKETS), "\"0\" must be ahead of \"PR\"" },
    { NUMBER_POINT, ONE(NUMBER_POINT), "multiple decimal points" },
    { NUMBER_POINT, ONE(NUMBER_SHIFT), "cannot use \"V\" and decimal point together" },
    { NUMBER_SHIFT, ONE(NUMBER_POINT), "cannot use \"V\" and decimal point together" },
    { NUMBER_SIGN, ONE(NUMBER_SIGN), "cannot use \"S\" twice" },
    { NUMBER_SIGN, LOOSE_SIGNS | ONE(NUMBER_BRACKETS),
      "cannot use \"S\" and \"PL\"/\"MI\"/\"SG\"/\"PR\" together" },
    { NUMBER_MINUS, ONE(NUMBER_SIGN), "cannot use \"S\" and \"MI\" together" },
    { NUMBER_PLUS, ONE(NUMBER_SIGN), "cannot use \"S\" and \"PL\" together" },
    { NUMBER_ANY_SIGN, ONE(NUMBER_SIGN), "cannot use \"S\" and \"SG\" together" },
    { NUMBER_BRACKETS, LOOSE_SIGNS | ONE(NUMBER_SIGN),
      "cannot use \"PR\" and \"S\"/\"PL\"/\"MI\"/\"SG\" together" },
    { NUMBER_EXPONENT, ONE(NUMBER_EXPONENT), "cannot use \"EEEE\" twice" },
    { NUMBER_EXPONENT,
      LOOSE_SIGNS | ONE(NUMBER_SIGN) | ONE(NUMBER_BRACKETS) | ONE(NUMBER_BLANK) |
          ONE(NUMBER_UNPADDED) | ONE(NUMBER_ROMAN) | ONE(NUMBER_SHIFT),
      "\"EEEE\" is incompatible with other formats" },
};

static const char *conflict_of(NumberPattern id, unsigned seen)
{
    if ((seen & ONE(NUMBER_EXPONENT)) && id != NUMBER_EXPONENT)
        return "\"EEEE\" must be the last pattern used";
    for (size_t i = 0; i < COUNT_OF(conflicts); i++) {
        if (conflicts[i].pattern == id && (conflicts[i].earlier & seen))
            return conflicts[i].message;
    }
    return NULL;
}

/* Adds a pattern to the shape. Returns the bits to add to the set of patterns `seen`. */
static unsigned add_pattern(NumberShape *shape, NumberPattern id, unsigned seen)
{
    bool after_point = seen & ONE(NUMBER_POINT);
    int *digits = after_point ? &shape->fraction_digits : &shape->whole_digits;
    switch (id) {
    case NUMBER_NINE:
        ++*(seen & ONE(NUMBER_SHIFT) ? &shape->shift_digits : digits);
        break;
    case NUMBER_ZERO:
        if (!after_point && !(seen & ONE(NUMBER_ZERO)))
            shape->first_zero = shape->whole_digits;
        ++*digits;
        shape->zeros_end = shape->whole_digits + shape->fraction_digits;
        return after_point ? 0 : ONE(id);
    case NUMBER_SIGN:
        shape->digits_before_sign = after_point ? -1 : shape->whole_digits;
        break;
    case NUMBER_ANY_SIGN:
        return LOOSE_SIGNS;
    case NUMBER_BLANK:
        return shape->whole_digits + shape->fraction_digits ? 0 : ONE(id);
    default:
        break;
    }
    return ONE(id);
}

static bool shape_of(const Template *template, NumberShape *out, Error *err)
{
    *out = (NumberShape){ .template = template };
    unsigned seen = 0;
    for (size_t i = 0; i < template->count; i++) {
        const TemplatePattern *pattern = template->pieces[i].pattern;
        if (!pattern)
            continue;
        const char *conflict = conflict_of((NumberPattern)pattern->id, seen);
        if (conflict)
            return error_set(err, SQLSTATE_SYNTAX_ERROR, "%s", conflict);
        seen |= add_pattern(out, (NumberPattern)pattern->id, seen);
    }
    for (int id = 0; id < NUMBER_PATTERN_COUNT; id++)
        out->has[id] = seen & ONE(id);
    return true;
}

const void *number_template_prepare(const Expr *call, Arena *arena)
{
    return template_prepare(&syntax, call, arena);
}

bool number_shape_of_call(FunctionCall *call, Value text, NumberShape *out)
{
    return shape_of(template_of_call(&syntax, call, text), out, call->err);
}
