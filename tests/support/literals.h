/* Valid text for a value of each type without a modifier. Not for TYPE_UNKNOWN. */
#pragma once

#include "freshet/base/arena.h"
#include "freshet/types/type.h"
#include "support/random.h"

/* The extremes, the special values and equal values in several spellings. Ends with NULL. */
const char *const *literal_boundaries(TypeId type);

const char *literal_random(TypeId type, Random *random, Arena *arena);

/* A boundary one time in four, and otherwise random. */
const char *literal_any(TypeId type, Random *random, Arena *arena);

/* Arrays of several shapes, made from two or more `elements`. Both lists end with NULL. */
const char *const *literal_arrays(const char *const *elements, Arena *arena);
