/* ${env:NAME} and ${file:PATH:KEY}, which keep secrets out of the worker file. */
#pragma once

#include "freshet/base/arena.h"
#include "freshet/base/error.h"

/* `path` as seen from the folder that holds the file `neighbour`. */
const char *path_beside(Arena *arena, const char *neighbour, const char *path);

/*
 * Replaces the placeholders in a string of `worker_file`; what they yield is not searched again.
 * An error has the placeholder's `position`, and quotes no value.
 */
const char *placeholders_expand(Arena *arena, const char *worker_file, const char *text,
                                Error *err);
