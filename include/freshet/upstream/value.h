/* Converts a value that was read from an upstream table into what its change events would give. */
#pragma once

#include <libpq-fe.h>

#include "freshet/catalog/definition.h"

/*
 * Reads one field of a text-format result as `type`. The field must not be NULL. The result's
 * fields are the columns of `source`; if `source` is NULL, the text is only parsed.
 */
bool upstream_value_parse(const SourceDef *source, const PGresult *result, int row, int field,
                          Type type, Arena *arena, Value *out, Error *err);
