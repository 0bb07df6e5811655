/* Gives tests valid literals of each standard type without a modifier, except TYPE_UNKNOWN. */
#pragma once

#include "freshet/base/arena.h"
#include "freshet/types/type.h"
#include "support/random.h"

/* The types before these are those that every database has, with the same oids. */
#define STANDARD_TYPE_COUNT TYPE_CITEXT

/*
 * Returns the extremes, the special values, and equal values written in several ways. The list ends
 * with NULL.
 */
const char *const *literal_boundaries(TypeId type);

const char *literal_random(TypeId type, Random *random, Arena *arena);

/* Returns a boundary value one time in four, and otherwise a random one. */
const char *literal_any(TypeId type, Random *random, Arena *arena);

/* Returns arrays of several shapes, made from two or more `elements`. Both lists end with NULL. */
const char *const *literal_arrays(const char *const *elements, Arena *arena);
