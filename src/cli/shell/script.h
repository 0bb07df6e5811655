/* Splits text into statements and backslash commands, by PostgreSQL's own scanner. */
#pragma once

#include "freshet/base/arena.h"
#include "freshet/base/error.h"

typedef struct Piece {
    size_t offset;
    const char
        *text; /* a statement without its semicolon, or a line that begins with a backslash */
} Piece;

typedef struct Script {
    Piece *pieces;
    size_t count;
    /* The trailing text that has no semicolon yet. Its `text` is NULL if it is only comments. */
    Piece rest;
    Error fault;     /* why the scanner stopped within the rest; the caller clears it */
    bool open_ended; /* the error is an open quote or comment, which more text may close */
} Script;

Script script_split(Arena *arena, Bytes text);
