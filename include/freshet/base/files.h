/* Reads files, and lists, creates and removes folders. Every error names the path. */
#pragma once

#include "freshet/base/arena.h"
#include "freshet/base/error.h"

/* Reads a whole file, and fails if it is larger than `max_size`. A NUL follows the contents. */
bool file_read(Arena *arena, const char *path, size_t max_size, Bytes *contents, Error *err);

/* Lists the names in a folder in sorted order, leaving out those that begin with a dot. */
bool dir_list(Arena *arena, const char *path, char ***names, size_t *count, Error *err);

/* Like `mkdir -p`. New folders are private to the user. */
bool dir_create(const char *path, Error *err);

/* Like `rm -rf`. */
bool dir_remove(const char *path, Error *err);

/* Makes the folder's entries durable. */
bool dir_sync(const char *path, Error *err);
