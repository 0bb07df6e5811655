/* The relations that a query names. It needs only the grammar, so it serves any valid SELECT. */
#pragma once

#include "freshet/catalog/definition.h"

typedef struct Reference {
    Name name;
    size_t position; /* 1 + the byte offset of the name, or of its schema */
    bool qualified;
    bool aliased;
} Reference;

/* Every mention in FROM, at any depth, that is not of a WITH query. */
bool query_references(Arena *arena, const char *text, Reference **references, size_t *count,
                      Error *err);
