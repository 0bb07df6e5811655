/* Unicode's simple case mappings: one character for one, whatever the language and the context. */
#pragma once

#include "freshet/base/arena.h"

/* These take valid text. The result is in `arena`, or is `text` itself. */
Bytes case_lower(Bytes text, Arena *arena);
Bytes case_upper(Bytes text, Arena *arena);

/* Upper case for the first of each run of letters and digits, and lower case for the rest. */
Bytes case_title(Bytes text, bool only_ascii, Arena *arena);
