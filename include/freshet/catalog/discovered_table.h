/*
 * A DiscoveredTable describes an upstream table that `freshet init` has found, either in the source
 * database or in its events.
 */
#pragma once

#include "freshet/catalog/definition.h"

typedef struct DiscoveredType DiscoveredType;

/* The type of a column, or the base type of a domain. With both pointers NULL there is none. */
typedef struct TypeUse {
    const char *builtin;     /* as SQL, with its modifier */
    DiscoveredType *defined; /* an enum or a domain, which all its uses share */
    bool is_array;
} TypeUse;

struct DiscoveredType {
    Name name;
    const char *labels;  /* of an enum, as a list of SQL literals; NULL for a domain */
    TypeUse base;        /* of a domain */
    const char *clauses; /* of a domain: what follows the base type in CREATE DOMAIN */
};

/* The connector's setting that decides how a column's values are sent. */
typedef enum HandlingMode { MODE_NONE, MODE_DECIMAL, MODE_TIME, MODE_INTERVAL } HandlingMode;

typedef struct DiscoveredColumn {
    const char *name;
    TypeUse type;            /* none if the column is to be left out */
    const char *upstream;    /* its upstream type, if that has another name */
    const char *collation;   /* or NULL */
    const char *encoding;    /* for column_encodings, or NULL */
    const char *default_sql; /* or NULL */
    const char *generated;   /* the expression of a generated column that events lack, or NULL */
    size_t key_ordinal;      /* its position in the primary key, from 1; or 0 */
    bool not_null;
    bool has_default_collation; /* it holds text, which sorts by its database's default */

    /* Properties that can make a connector lose the column's values. */
    HandlingMode mode;
    bool has_default;
    bool null_if_toasted;   /* an update that does not change a TOASTed value sends null */
    bool is_toasted_binary; /* the same, but only when binary values are sent as base64 */
    bool is_unknown;        /* to Debezium, which by default leaves it out */
    bool may_be_nan;
    bool has_microseconds;
} DiscoveredColumn;

/* A partition that holds rows, and so has a topic. */
typedef struct DiscoveredPartition {
    Name name;
    bool is_listed; /* it holds a list of values, so its name is likely to contain a word */
} DiscoveredPartition;

typedef struct DiscoveredTable {
    Name upstream;     /* for MySQL, the schema is the database */
    Name name;         /* of its source */
    const char *topic; /* the source's option; NULL until it is worked out */
    DiscoveredColumn *columns;
    size_t column_count;
    DiscoveredPartition *partitions;
    size_t partition_count;
    bool sends_by_partition; /* it is partitioned, and not published under its own name */
    bool is_flat;
    const char *alteration; /* how the connector makes its rows differ on purpose; or NULL */
    bool is_skipped;        /* a warning says why */
    const char **warnings;
    size_t warning_count;
} DiscoveredTable;

typedef struct DiscoveredTables {
    DiscoveredTable *items;
    size_t count;
} DiscoveredTables;

static inline bool discovered_has_type(const DiscoveredColumn *column)
{
    return column->type.builtin || column->type.defined;
}

void discovered_table_warn(Arena *arena, DiscoveredTable *discovered, const char *format, ...)
    PRINTF_LIKE(3, 4);

/* Takes the column's type away, with a warning that gives the reason. */
void discovered_table_leave_out(Arena *arena, DiscoveredTable *discovered, DiscoveredColumn *column,
                                const char *reason);

size_t discovered_table_key_count(const DiscoveredTable *discovered);

/* Adds a text column, such as __source_table, to the table and to its primary key if it has one. */
void discovered_table_extend_key(Arena *arena, DiscoveredTable *discovered, const char *name);

/* Appends a label to a list of SQL literals. */
void discovered_labels_add(Buf *labels, Bytes label);

/* Makes an enum for a column whose type has no name of its own. It is named after the column. */
DiscoveredType *discovered_enum_new(Arena *arena, Name table, const char *column, Bytes labels);
