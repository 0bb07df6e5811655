/* Booleans, as options and settings spell them. */
#pragma once

#include "freshet/base/error.h"

/* Takes true, on, yes and 1, and their opposites. */
bool boolean_parse(const char *name, const char *text, bool *value, Error *err);
