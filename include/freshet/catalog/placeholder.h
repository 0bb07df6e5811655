/*
 * Expands the placeholders ${env:NAME} and ${file:PATH:KEY}, which keep secrets out of the worker
 * file.
 */
#pragma once

#include "freshet/catalog/config.h"
#include "freshet/catalog/document.h"

/* Resolves a relative `path` against the folder that holds the file `base_file`. */
const char *path_beside(Arena *arena, const char *base_file, const char *path);

/*
 * Replaces the placeholders in `text`. Their values are not expanded again. Unless the text is
 * `trusted`, each placeholder must be in http.allowed_placeholders. An error has the placeholder's
 * `position`, and never quotes a value.
 */
const char *placeholders_expand(Arena *arena, const Config *config, bool trusted, const char *text,
                                Error *err);

/*
 * Replaces an error about the expanded value of setting or option `name` with one that does not
 * quote the value.
 */
void placeholders_redact_error(const char *name, Error *err);
