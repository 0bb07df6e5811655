/* The work of each kind of job, and what those files share. */
#pragma once

#include "sink/rows/rows.h"

/* The reason that the catalog gives for a table whose file is gone. */
#define REASON_REMOVED "its definition was removed"

bool claim_run(Pg *pg, Claim *claim, Error *err);
bool refresh_run(Pg *pg, Refresh *refresh, Error *err);
bool id_allocation_run(Pg *pg, Allocation *allocation, Error *err);
bool status_report_run(Pg *pg, Report *report, Error *err);

/* Makes sure that the table's mappings exist, and still hold the ids that its rows use. */
bool id_mappings_check(Pg *pg, const Publication *publication, Error *err);

/* A SELECT of a mapping's values and ids; NULL if it does not exist. */
bool id_mapping_query(Pg *pg, const IdMapping *mapping, const char **query, Error *err);

/* Fails on a newer format than this program's, and on a database that cannot be a target. */
bool catalog_is_installed(Pg *pg, bool *installed, Error *err);

/* In a transaction that will be rolled back, on a target that has no `freshet` schema. */
bool catalog_install_uncommitted(Pg *pg, Error *err);

/* Creates or upgrades the `freshet` schemas. Not inside a transaction. */
bool catalog_install(Pg *pg, Error *err);

/* Creates the schemas that a table needs. Not inside a transaction. */
bool catalog_add_schemas(Pg *pg, const TableDef *table, Error *err);

/* Begins a transaction that no other such transaction overlaps, whichever worker it is of. */
bool catalog_begin(Pg *pg, Error *err);

/* Notes that this instance is alive, or is stopping. `reason` is why it is unwell, or NULL. */
bool catalog_heartbeat(Pg *pg, const char *reason, bool is_last, Error *err);

/*
 * SQL for whether the worker of the row `w` of freshet.workers is still there. A killed worker's
 * sessions end at once. One behind a pooler has no session of its own, so it writes for how long it
 * is to count as there. Version 1 of the schema, which commands can still read, lacks that column.
 */
#define WORKER_IS_CONNECTED                                                                        \
    "((to_jsonb(w) ->> 'alive_until')::timestamptz > clock_timestamp() OR EXISTS ("                \
    "  SELECT FROM pg_stat_activity WHERE application_name = left(w.instance, 63)))"

/* Whether that instance is connected; or, with NULL, any worker of this connection's name. */
bool catalog_find_worker(Pg *pg, const char *instance, bool *found, Error *err);

/*
 * For DDL, inside the caller's transaction, and by name: the definition may be gone. Both do
 * nothing for a table that the target does not know. They fail with a lock timeout, which is
 * transient, rather than wait for a long reader.
 *
 * Dropping removes the view, the storage, a full table's copies and every catalog row. A user's
 * target_table and a Kafka topic stay. Without `cascade` it refuses if users' objects depend on the
 * view, and names them. Renaming keeps the rows, the record, the history and the grants.
 */
bool storage_drop(Pg *pg, Name name, bool cascade, Error *err);
bool storage_rename(Pg *pg, Name from, Name to, Error *err);

/* Fails as the table's first publication would. Inside a transaction; changes nothing. */
bool storage_check_change(Pg *pg, const TargetTable *table, Error *err);

/* Makes the table exist, in the right shape, holding the publication's rows or its query's. */
bool storage_replace(DestinationWrite *write, Error *err);

/* Runs a full table's query into pg_temp.built; for its columns alone, unless `with_data`. */
bool full_query_build(Pg *pg, const TargetTable *table, bool with_data, Error *err);

/* The names that the definition gives its columns, as "(a, b)"; empty if it gives none. */
const char *full_query_column_list(Pg *pg, const FullQuery *full);

/* Sets the time zone and the search path of a full table's query, for this transaction. */
bool full_use_settings(Pg *pg, const Zone *zone, Error *err);

/* Drops the copies that were made for a table, except those that `instance`, if set, has. */
bool full_query_drop_copies(Pg *pg, Name table, const char *instance, Error *err);

/* `"name" type, ...`, with the key first; or NULL. Text with no collation gets `plain`, if set. */
const char *columns_definitions(Pg *pg, const Schema *schema, const char *plain, Error *err);

/* The target's name for a collation; NULL if it has none. */
bool columns_find_collation(Pg *pg, const Collation *collation, const char **name, Error *err);

/* furnishing.c. Whether the table has a view that lacks what is declared for it. */
bool indexes_grants_are_outdated(const TableDef *def, const PublicationRecord *record);
bool indexes_grants_apply(Pg *pg, const TableDef *def, const PublicationRecord *record, Error *err);

/* Fails on a role or a column that does not exist. */
bool indexes_grants_check(Pg *pg, const TargetTable *table, Error *err);

/* history.c. Inside the refresh's transaction. */
bool refresh_history_add_success(const DestinationWrite *write, Error *err);

/* Only the latest failure of each refresh is kept. `publication` is NULL if it never got so far. */
bool refresh_history_add_failure(Pg *pg, const TargetTable *table, const Publication *publication,
                                 const char *cause, Error *err);
