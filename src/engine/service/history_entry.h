/* Finds the entries of the schema history. */
#pragma once

#include <jansson.h>

#include "freshet/catalog/definition.h"

#define HISTORY_SOURCE "source"
#define HISTORY_TYPE "type"

const char *history_key(Arena *arena, const char *kind, Name name);

/* Returns the member for a source or a type, which is added if need be. It is borrowed. */
json_t *history_entry(json_t *history, const char *kind, Name name);

/* Returns the object's member, which is first set to `empty` if it is absent. Takes over `empty`.
 */
json_t *history_member(json_t *object, const char *key, json_t *empty);
