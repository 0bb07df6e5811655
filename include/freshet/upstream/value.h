/* A value of an upstream table, as a source's mirror has it from the table's events. */
#pragma once

#include <libpq-fe.h>

#include "freshet/catalog/definition.h"

/*
 * Reads a field in text format, which is not NULL, as `type`. The result's fields are the columns
 * of `source`. With a NULL `source`, the text is only parsed.
 */
bool upstream_value_parse(const SourceDef *source, const PGresult *result, int row, int field,
                          Type type, Arena *arena, Value *out, Error *err);
