/*
 * Lists the functions that ignore case when they are given a citext. Freshet does not compute them.
 * Without these rows their arguments would be converted to text, which does not ignore case.
 */
#include "expr/functions/family.h"

#define C TYPE_CITEXT
#define ROW(name_, ...)                                                                            \
    {                                                                                              \
        .name = (name_), .args = { __VA_ARGS__ }, .result = TYPE_TEXT, .flags = FN_UNSUPPORTED     \
    }
#define WITH_FLAGS(name, ...) ROW(name, __VA_ARGS__), ROW(name, __VA_ARGS__, TYPE_TEXT)

static const Function rows[] = {
    WITH_FLAGS("regexp_match", C, C),          WITH_FLAGS("regexp_replace", C, C, TYPE_TEXT),
    WITH_FLAGS("regexp_split_to_array", C, C), ROW("replace", C, C, C),
    ROW("split_part", C, C, TYPE_INT4),        ROW("strpos", C, C),
    ROW("translate", C, C, TYPE_TEXT),
};

const FunctionFamily citext_family = { rows, COUNT_OF(rows) };
