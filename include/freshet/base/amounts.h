/* Writes sizes and durations for people to read, rounded to a few digits. */
#pragma once

#include "freshet/base/arena.h"

/* Such as "512 B" or "1.5 MB". A kB is 1,024 bytes, as in PostgreSQL. */
const char *size_text(Arena *arena, double bytes);

/* Such as "40 ms", "2.5 s" or "1 h 5 min". */
const char *duration_text(Arena *arena, double ms);
