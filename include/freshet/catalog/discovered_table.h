/*
 * A DiscoveredTable describes an upstream table that `freshet init` has found, either in the source
 * database or in its events.
 */
#pragma once

#include "freshet/catalog/definition.h"

typedef struct DiscoveredColumn {
    const char *name;
    const char *type;        /* as it is to be declared; NULL if it is to be left out */
    const char *upstream;    /* its upstream type, if that has another name */
    const char *collation;   /* or NULL */
    const char *encoding;    /* for column_encodings, or NULL */
    const char *default_sql; /* or NULL */
    size_t key_ordinal;      /* its position in the primary key, from 1; or 0 */
    bool not_null;

    /* Properties that can make a connector lose the column's values. */
    bool has_default;
    bool null_if_toasted;   /* an update that does not change a TOASTed value sends null */
    bool is_toasted_binary; /* the same, but only when binary values are sent as base64 */
    bool is_decimal;        /* a decimal that can be NaN */
    bool has_microseconds;
    bool is_lossy_interval; /* an interval that loses precision unless sent as a string */
} DiscoveredColumn;

typedef struct DiscoveredTable {
    Name name;
    const char *topic; /* NULL for the default */
    DiscoveredColumn *columns;
    size_t column_count;
    bool is_flat;
    bool is_skipped; /* a warning says why */
    const char **warnings;
    size_t warning_count;
} DiscoveredTable;

typedef struct DiscoveredTables {
    DiscoveredTable *items;
    size_t count;
} DiscoveredTables;

void discovered_table_warn(Arena *arena, DiscoveredTable *discovered, const char *format, ...)
    PRINTF_LIKE(3, 4);

size_t discovered_table_key_count(const DiscoveredTable *discovered);
