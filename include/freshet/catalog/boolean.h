/* Parses the Boolean values of options and settings. */
#pragma once

#include "freshet/base/error.h"

/* Accepts true, t, on, yes and 1, and their opposites, in any case. `name` is for the error. */
bool boolean_parse(const char *name, const char *text, bool *value, Error *err);
