/* Parses a setting or option whose value must be one of a fixed list of words. */
#pragma once

#include "freshet/catalog/boolean.h"

typedef struct EnumValues {
    const char *words[8]; /* in the order of their enum */

} EnumValues;

/* Finds `text` among the words, ignoring case. `name` is the setting's name, for the error. */
bool enum_value_parse(const EnumValues *choices, const char *name, const char *text, int *index,
                      Error *err);
