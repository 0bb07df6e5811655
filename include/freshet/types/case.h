/*
 * Case mappings of one character for one, whatever the context: those of a locale of the C library
 * or, with a NULL locale, Unicode's simple ones.
 */
#pragma once

#include <locale.h>

#include "freshet/base/arena.h"

/* These take valid text. The result is in `arena`, or is `text` itself. */
Bytes case_lower(Bytes text, locale_t locale, Arena *arena);
Bytes case_upper(Bytes text, locale_t locale, Arena *arena);

/* Upper case for the first of each run of letters and digits, and lower case for the rest. */
Bytes case_title(Bytes text, locale_t locale, bool only_ascii, Arena *arena);
