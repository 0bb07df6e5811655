/* Finds the types that a query's casts name, so that the target can be given them. */
#pragma once

#include "freshet/types/named.h"

/*
 * Returns the enums and domains of `declared` that the query names, and citext and hstore. Any
 * other name is the target's business. A query that does not parse names none.
 */
const TypeSet *query_cast_types(Arena *arena, const TypeSet *declared, const char *text);
