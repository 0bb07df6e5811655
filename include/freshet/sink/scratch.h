/*
 * A replay's use of PostgreSQL: one transaction, over temporary tables. All that outlasts it is
 * what is kept in a schema of the user's choosing. Calls block.
 */
#pragma once

#include "freshet/sink/spool.h"
#include "freshet/sql/project.h"

typedef struct Scratch Scratch;

/* `schema` may be NULL. It refuses one that holds live dynamic tables, or is Freshet's own. */
Scratch *scratch_open(const char *conninfo, const char *schema, Error *err);
void scratch_close(Scratch *scratch);

/* Gives each value of the live mapping with its id.  */
typedef void IdVisitor(void *context, Bytes value, int64_t id);
bool scratch_read_ids(Scratch *scratch, const IdMapping *mapping, IdVisitor *visit, void *context,
                      Error *err);

/* These make a temporary table, whose name needs no quotes. `keyed` may be NULL. */
bool scratch_stage(Scratch *scratch, const char *name, const Schema *schema, const SourceDef *keyed,
                   const Spool *rows, Error *err);
bool scratch_compute(Scratch *scratch, const char *name, const ProjectTable *table, const char *sql,
                     Error *err);

/* Its columns, of which those of a type that Freshet lacks are text; and its rows, NULL for NULL.
 */
bool scratch_describe(Scratch *scratch, const char *name, Arena *arena, Schema *out, Error *err);
typedef bool CellsVisitor(void *context, const char *const *cells, Error *err);
bool scratch_read(Scratch *scratch, const char *name, CellsVisitor *visit, void *context,
                  Error *err);

/* Copies it into the schema. Only what an earlier replay put there is replaced. */
bool scratch_keep(Scratch *scratch, const char *name, Name as, Error *err);
bool scratch_commit(Scratch *scratch, Error *err);
