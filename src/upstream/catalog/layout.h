/*
 * A Layout says where a source's rows are upstream: in which tables of which databases, and in
 * which of their columns. It is a picture of the catalogs at one moment.
 */
#pragma once

#include "upstream/connections.h"

/* What the rows are read for. Each purpose refuses less than the one before it. */
typedef enum Purpose {
    PURPOSE_REPAIR,    /* the worker changes the mirror by itself, so nothing may be guessed */
    PURPOSE_BOOTSTRAP, /* a user has asked for it */
    PURPOSE_VERIFY     /* nothing is changed */
} Purpose;

/* A table that holds rows: a plain one, or a partition that has no partitions. */
typedef struct Leaf {
    const CatalogTable *table;
    const char *topic;
    const char *source_table; /* as its events name it */
} Leaf;

/* What one SELECT reads: a table, with all its partitions. */
typedef struct Relation {
    Connection *connection;
    const CatalogTable *table;
    const char *label; /* for messages */
    Leaf *leaves;
    size_t leaf_count;
    BoundColumn *columns;   /* one for each of the source's */
    const UniqueIndex *key; /* the primary key that every leaf has; or NULL */
} Relation;

/* A source's share of one database. */
typedef struct Share {
    Connection *connection; /* NULL if none of the source's topics can come from the database */
    const Catalog *catalog;
    const char *prefix;  /* NULL if it is not known */
    const char **topics; /* for each of the catalog's tables, its topic if the source reads it */
} Share;

typedef struct Layout {
    const SourceDef *source;
    Purpose purpose;
    Arena *arena;
    Share *shares; /* one for each database */
    size_t share_count;
    Relation *relations; /* those of one database are together */
    size_t relation_count;
    const char **excluded; /* as in TableFacts */
    size_t excluded_count;
    bool is_found_by_name;
    const char *unreported_writes;
    Error obstacle; /* if it is set, the members from `relations` on are incomplete */
} Layout;

typedef struct LayoutRequest {
    Purpose purpose;
    const SourceDef *const *sources;
    size_t count;
    const char *table; /* as a user wrote it, in place of what the topics say; or NULL */
} LayoutRequest;

/*
 * Fills a layout for each source, in `arena`, which also clears their obstacles when it is reset.
 * It fails only if a database cannot be asked.
 */
bool layouts_read(Databases *databases, const LayoutRequest *request, Arena *arena, Layout *layouts,
                  Error *err);

/* The same for one source, but an obstacle is a failure too. Returns NULL if it fails. */
Layout *layout_read(Databases *databases, const SourceDef *source, Purpose purpose,
                    const char *table, Arena *arena, Error *err);

/* See comparison_check_topic. */
bool layout_check_topic(const Layout *layout, const UpstreamConfigs *configs, const char *topic,
                        Error *err);

/* Returns the tables of the relations from `first` on that share its connection. */
size_t layout_tables_from(const Layout *layout, size_t first, Arena *arena,
                          const CatalogTable ***tables);

/* Prefers the exact name to one in another case, as events are read. Returns NULL for none. */
const CatalogColumn *table_find_column(const CatalogTable *table, const char *name);
