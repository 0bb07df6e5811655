/* Writes rows into tables that have `freshet_key` first, and then a result's columns. */
#pragma once

#include "sink/destination/destination.h"

/*
 * These write to a storage table or a partition. They fail with SQLSTATE_DIVERGED unless every
 * spooled row is written.
 */
bool rows_copy(Pg *pg, const char *relation, const Schema *schema, const Spool *rows, Error *err);
bool rows_update(Pg *pg, const char *relation, const PublicationRecord *record,
                 const Schema *schema, const Spool *rows, Error *err);
bool rows_delete(Pg *pg, const char *relation, const Spool *rows, Error *err);

/*
 * The same for any statement whose $1 is an array of the rows or, if `schema` is NULL, of their
 * keys.
 */
bool rows_run(Pg *pg, const char *sql, uint32_t element_type, const Schema *schema,
              const Spool *rows, Error *err);

/*
 * These write frozen rows, which are visible even to snapshots older than the table. The table must
 * not be partitioned, and must have been created since the last savepoint. The second takes a
 * query's rows, and counts them as inserted.
 */
bool rows_copy_frozen(Pg *pg, const char *relation, const Schema *schema, const Spool *rows,
                      Error *err);
bool rows_select_frozen(DestinationWrite *write, const char *relation, const char *query,
                        Error *err);

/* Makes pg_temp.built, with the publication's added rows. */
bool rows_stage_built(DestinationWrite *write, Error *err);

/*
 * For a target_table or a sink topic. Fills two temporary tables, and gives their names. `new_rows`
 * gets the added rows and the new versions of changed ones, and `old_rows` gets the deleted rows
 * and the old versions. The commit empties the two tables or, behind a pooler, drops them.
 */
bool rows_stage_changes(DestinationWrite *write, const char **new_rows, const char **old_rows,
                        Error *err);

/* Makes `relation` equal to the table `wanted`, writing and counting only the rows that differ. */
bool rows_merge(DestinationWrite *write, const char *relation, const char *wanted, Error *err);
