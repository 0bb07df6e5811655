/* Splits text into statements and backslash commands, by PostgreSQL's own scanner. */
#pragma once

#include "freshet/base/arena.h"
#include "freshet/base/error.h"

typedef struct ScriptItem {
    size_t offset;
    const char
        *text; /* a statement without its semicolon, or a line that begins with a backslash */
} ScriptItem;

typedef struct Script {
    ScriptItem *items;
    size_t count;
    /* The trailing text that has no semicolon yet. Its `text` is NULL if it is only comments. */
    ScriptItem rest;
    Error scan_error;     /* why the scanner stopped within the rest; the caller clears it */
    bool is_unterminated; /* the error is an open quote or comment, which more text may close */
} Script;

Script script_split(Arena *arena, Bytes text);
