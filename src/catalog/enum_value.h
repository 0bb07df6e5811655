/* Parses a setting or option whose value must be one of a fixed list of words. */
#pragma once

#include "freshet/catalog/boolean.h"

typedef struct Choices {
    const char *words[8]; /* in the order of their enum */

} Choices;

/* Finds `text` among the words, ignoring case. `name` is the setting's name, for the error. */
bool choice_parse(const Choices *choices, const char *name, const char *text, int *index,
                  Error *err);
