/* ${env:NAME} and ${file:PATH:KEY}, which keep secrets out of the worker file. */
#pragma once

#include "freshet/catalog/config.h"
#include "freshet/catalog/document.h"

/* `path` as seen from the folder that holds the file `neighbour`. */
const char *path_beside(Arena *arena, const char *neighbour, const char *path);

/*
 * Replaces the placeholders in a string; what they yield is not searched again. Unless the string
 * is `trusted`, each must be in the allow-list. An error has the placeholder's `position`, and
 * quotes no value.
 */
const char *placeholders_expand(Arena *arena, const Config *config, bool trusted, const char *text,
                                Error *err);

/* Rewords an error about the expanded value of that setting or option, so that it quotes nothing.
 */
void placeholders_conceal(const char *name, Error *err);
