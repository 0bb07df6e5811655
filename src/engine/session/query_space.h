/* Keeps an ad-hoc query's state and rows from filling the disk that the tables need. */
#pragma once

#include "freshet/base/error.h"

/*
 * Fails if a query that has `used_bytes` is above `limit_bytes`, or has more than is still free on
 * the disk of `dir`. By the second rule, no number of queries can take the last of the space.
 */
bool query_space_check(uint64_t used_bytes, uint64_t limit_bytes, const char *dir, Error *err);
