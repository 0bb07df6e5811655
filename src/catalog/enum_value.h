/* Values that are one of a few words, in the worker file and in definitions. */
#pragma once

#include "freshet/catalog/boolean.h"

typedef struct Choices {
    const char *words[8]; /* in the order of their enum */

} Choices;

/* Finds `text` among the words, in any case. `name` is that of the setting, for errors. */
bool choice_parse(const Choices *choices, const char *name, const char *text, int *index,
                  Error *err);
