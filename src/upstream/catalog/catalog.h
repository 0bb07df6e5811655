/* What a database's catalog says about its tables, in terms that suit every kind of database. */
#pragma once

#include "fingerprint.h"
#include "freshet/catalog/definition.h"

typedef struct CatalogColumn {
    const char *name;
    /*
     * Freshet's nearest type, with no domain and no NamedType. It is TYPE_CARRIED if there is none.
     * The modifier is the upstream column's.
     */
    Type type;
    const char *type_name; /* the database's name for that type, or for an array's elements */
    const char *type_text; /* the whole type as it is written, for messages */
    const char *version;   /* changes when the column is replaced or retyped */
    const char *collation; /* or NULL */
    const char *charset;   /* MySQL: of text; or NULL */
    const char *zero_date; /* MySQL: what the connector sends for a zero date; NULL for NULL */
    bool has_domain_elements;
    const char **labels; /* of an enum, in its order */
    size_t label_count;
    Facts facts;
} CatalogColumn;

typedef struct UniqueIndex {
    const char **columns;
    size_t count;
    bool is_primary;
} UniqueIndex;

typedef enum TableKind {
    TABLE_PLAIN,
    TABLE_PARTITIONED, /* its rows are in its `partitions`, which have names of their own */
    TABLE_VIEW         /* or anything else that can be read but sends no events */
} TableKind;

typedef struct CatalogTable CatalogTable;
struct CatalogTable {
    uint64_t id;
    Name name;
    TableKind kind;
    CatalogTable *parent; /* of a partition */
    CatalogTable **partitions;
    size_t partition_count;

    const char *topic_suffix; /* ".schema.table", as a topic's name spells it */
    bool is_wanted;           /* the members below are filled only if this is set */

    CatalogColumn *columns; /* a partition has none: see table_root */
    size_t column_count;
    UniqueIndex *indexes;
    size_t index_count;
    Facts facts;
    bool is_divided; /* into partitions, whether or not they have names of their own */
    bool has_many_rows;
    bool lacks_snapshots;          /* its storage engine has no transactions */
    const char *unreadable;        /* why the user cannot see all its rows, as a clause; or NULL */
    const char *unreported_writes; /* likewise, why its changes may send no event */

    /* PostgreSQL's publications. Unless the connector's is known, these speak of all of them. */
    const CatalogTable *published_as; /* the table that its events name; NULL if unpublished */
    bool may_be_filtered;
    bool is_filtered;
    const char **published_columns; /* NULL for all */
    size_t published_column_count;
};

typedef struct Catalog {
    Arena *arena;
    CatalogTable *tables; /* by ascending id */
    size_t table_count;
    const char *default_schema; /* for a name that has none; may be NULL */
    bool is_standby;
} Catalog;

static inline const CatalogTable *table_root(const CatalogTable *table)
{
    while (table->parent)
        table = table->parent;
    return table;
}

/* Returns "schema.table". */
static inline const char *table_label(Arena *arena, const CatalogTable *table)
{
    return arena_printf(arena, "%s.%s", table->name.schema, table->name.name);
}
