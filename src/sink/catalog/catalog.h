/* Installs and upgrades the `freshet` schema, and keeps its list of running workers. */
#pragma once

#include "freshet/catalog/definition.h"
#include "freshet/pg/pg.h"

/* The reason that the catalog gives for a table whose definition file is gone. */
#define REASON_REMOVED "its definition was removed"

/* Fails if the schema's format is newer than this program's, or the database is not in UTF-8. */
bool catalog_is_installed(Pg *pg, bool *installed, Error *err);

/* Creates or upgrades the `freshet` schema. Do not call it inside a transaction. */
bool catalog_install(Pg *pg, Error *err);

/* Installs the schema in a target that lacks it, inside a transaction that will be rolled back. */
bool catalog_install_uncommitted(Pg *pg, Error *err);

/* Creates the schemas that a table needs. Do not call it inside a transaction. */
bool catalog_add_schemas(Pg *pg, const TableDef *table, Error *err);

/* Begins a transaction and takes the catalog's advisory lock, which all workers share. */
bool catalog_begin(Pg *pg, Error *err);

/*
 * Records that this worker instance is alive, or with `is_last` that it is stopping. `reason` is
 * why the worker is unhealthy, or NULL.
 */
bool catalog_heartbeat(Pg *pg, const char *reason, bool is_last, Error *err);

/*
 * An SQL condition: the worker in the row `w` of freshet.workers is still running. A killed
 * worker's sessions end at once, so pg_stat_activity tells. A worker behind a pooler has no session
 * of its own, so it writes `alive_until` instead. That column is read through JSON because commands
 * can still read version 1 of the schema, which lacks it.
 */
#define WORKER_IS_CONNECTED                                                                        \
    "((to_jsonb(w) ->> 'alive_until')::timestamptz > clock_timestamp() OR EXISTS ("                \
    "  SELECT FROM pg_stat_activity WHERE application_name = left(w.instance, 63)))"

/* Finds whether `instance` is connected; if that is NULL, whether any worker named `pg->worker` is.
 */
bool catalog_find_worker(Pg *pg, const char *instance, bool *found, Error *err);
