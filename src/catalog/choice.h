/* Values that are one of a few words, in the worker file and in definitions. */
#pragma once

#include "freshet/base/error.h"

typedef struct Choices {
    const char *words[8];   /* in the order of their enum */
    const char *refused[2]; /* valid words that this version does not implement */
} Choices;

/* Finds `text` among the words, in any case. `name` is that of the setting, for errors. */
bool choice_parse(const Choices *choices, const char *name, const char *text, int *index,
                  Error *err);

/* Takes true, on, yes and 1, and their opposites. */
bool boolean_parse(const char *name, const char *text, bool *value, Error *err);
