/*
 * Changes the case of text character by character, ignoring the context of each. The mappings are
 * those of a locale of the C library or, if the locale is NULL, Unicode's simple case mappings.
 */
#pragma once

#include <locale.h>

#include "freshet/base/arena.h"

/* These take valid UTF-8. The result is either allocated in `arena` or is `text` itself. */
Bytes case_lower(Bytes text, locale_t locale, Arena *arena);
Bytes case_upper(Bytes text, locale_t locale, Arena *arena);

/*
 * Puts the first character of each run of letters and digits in upper case, and the rest in lower
 * case.
 */
Bytes case_title(Bytes text, locale_t locale, bool only_ascii, Arena *arena);
