/*
 * The temporary tables of `freshet replay`, all in one transaction. Only the tables that are copied
 * into a schema of the user's choosing outlast it. Calls block.
 */
#pragma once

#include "freshet/sink/spool.h"
#include "freshet/sql/project.h"

typedef struct ReplayTables ReplayTables;

/*
 * `schema` is where tables are kept, or NULL. Freshet's own schemas, and one that holds live
 * dynamic tables, are refused.
 */
ReplayTables *replay_tables_open(const char *conninfo, const char *schema, Error *err);
void replay_tables_close(ReplayTables *tables);

/* Calls `visit` for each value that the mapping has in the target, with its id. */
typedef void IdVisitor(void *context, Bytes value, int64_t id);
bool replay_tables_read_ids(ReplayTables *tables, const IdMapping *mapping, IdVisitor *visit,
                            void *context, Error *err);

/*
 * These make a temporary table, from spooled rows or from a full-mode query. `name` must need no
 * quotes. The first gives it the primary key of `source`, unless that is NULL.
 */
bool replay_tables_stage(ReplayTables *tables, const char *name, const Schema *schema,
                         const SourceDef *source, const Spool *rows, Error *err);
bool replay_tables_compute(ReplayTables *tables, const char *name, const ProjectTable *table,
                           const char *sql, Error *err);

/*
 * These read a temporary table. The first gives its columns, and calls one text if Freshet lacks
 * its type. The second gives its rows as text, with a NULL cell for SQL's NULL.
 */
bool replay_tables_describe(ReplayTables *tables, const char *name, Arena *arena, Schema *out,
                            Error *err);
typedef bool CellsVisitor(void *context, const char *const *cells, Error *err);
bool replay_tables_read(ReplayTables *tables, const char *name, CellsVisitor *visit, void *context,
                        Error *err);

/*
 * Copies a temporary table into the schema. It replaces only a table that an earlier replay wrote.
 */
bool replay_tables_keep(ReplayTables *tables, const char *name, Name as, Error *err);
bool replay_tables_commit(ReplayTables *tables, Error *err);
