/*
 * What SQL statements and commands do in the target: store definitions, drop and rename tables, and
 * run users' queries. Calls block, and only one thread at a time may use an Admin.
 */
#pragma once

#include "freshet/base/result_text.h"
#include "freshet/sink/probe.h"
#include "freshet/sink/target.h"

typedef struct Admin Admin;

/* Nothing connects before the first call. */
Admin *admin_new(const Config *config, Error *err);
void admin_free(Admin *admin);

/* Makes the present call and all later ones fail soon. Any thread may call it. */
void admin_interrupt(Admin *admin);

/* The definition of a source or table that a statement made, as freshet.definitions holds it. */
typedef struct StoredDefinition {
    Name name;
    const char *text;    /* in a CatalogChange, NULL removes the definition */
    const char *problem; /* NULL, or why it is left out of the project */
} StoredDefinition;

/* Reads the definitions that are stored under this worker's name. Creates nothing in the target. */
bool admin_read_definitions(Admin *admin, Arena *arena, StoredDefinition **definitions,
                            size_t *count, Error *err);

/* The same as probe_locale and probe_queries. The second connects only if a table is chosen. */
bool admin_read_locale(Admin *admin, Arena *arena, const DatabaseLocale **out, Error *err);
bool admin_prepare_queries(Admin *admin, const QueryPreparation *preparation, Error *err);

/* What one statement does to the target, in one transaction. */
typedef struct CatalogChange {
    StoredDefinition *definitions;
    size_t definition_count;
    Name *dropped; /* tables to drop, with their rows */
    size_t dropped_count;
    bool cascade; /* also drop the users' views that depend on them */
    Name renamed; /* the table to rename; zeroed if there is none */
    Name new_name;
} CatalogChange;

bool admin_commit(Admin *admin, const CatalogChange *change, Error *err);

/* Fails if the target would refuse the table's first publication. */
bool admin_check_table(Admin *admin, const ProjectTable *table, Error *err);

/* Gives the table, if it has been published, the comments, indexes and grants that it declares. */
bool admin_apply_indexes_grants(Admin *admin, const TableDef *table, Error *err);

/* Whether the target holds a table of that name which a worker of this name has published. */
bool admin_find_table(Admin *admin, Name table, bool *found, Error *err);

bool admin_set_hold(Admin *admin, Name name, Hold hold, Error *err);

/* Has PostgreSQL gather statistics on the table's rows. */
bool admin_analyze(Admin *admin, const ProjectTable *table, Error *err);

/* Rows to load into a temporary table, for a query to read. */
typedef struct StagedTable {
    const char *name; /* of the temporary table; it must need no quotes */
    const Schema *schema;
    const size_t *key; /* the primary key's columns */
    size_t key_count;
    Spool rows;
    const char *collation; /* for text columns that have none; NULL for the target's default */
    bool is_trial;         /* the transaction will be rolled back, so types may be created in it */
} StagedTable;

typedef struct UserQuery {
    const char *sql; /* one statement */
    const char *timezone;
    int64_t timeout_ms;   /* 0 for none */
    IdMappings mappings;  /* those it allocates ids in; without any, the query is read-only */
    const TypeSet *types; /* the declared enums and domains, or NULL */
    StagedTable *staged;
    size_t staged_count;
} UserQuery;

/*
 * Runs the query, and gives the sink each row as it arrives. The head is {"columns": [{"name",
 * "type"}]}. An error may have a `position` in the SQL.
 */
bool admin_run_query(Admin *admin, const UserQuery *user_query, RowSink *sink, Error *err);
