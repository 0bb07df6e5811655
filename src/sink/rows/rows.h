/* Writing rows into tables that have `freshet_key` first, and then a result's columns. */
#pragma once

#include "sink/destination/destination.h"

/* To the storage table or a partition. These fail with SQLSTATE_DIVERGED unless every row is
 * written. */
bool rows_copy(Pg *pg, const char *relation, const Schema *schema, const Spool *rows, Error *err);
bool rows_update(Pg *pg, const char *relation, const PublicationRecord *record,
                 const Schema *schema, const Spool *rows, Error *err);
bool rows_delete(Pg *pg, const char *relation, const Spool *rows, Error *err);

/* The same for any statement whose $1 is an array of the rows; or, without a schema, of keys. */
bool rows_run(Pg *pg, const char *sql, uint32_t element_type, const Schema *schema,
              const Spool *rows, Error *err);

/*
 * Frozen rows are visible even to snapshots older than the table. It must not be partitioned, and
 * must have been created since the last savepoint. The second form takes a query's rows, and
 * counts them as inserted.
 */
bool rows_copy_frozen(Pg *pg, const char *relation, const Schema *schema, const Spool *rows,
                      Error *err);
bool rows_select_frozen(DestinationWrite *write, const char *relation, const char *query,
                        Error *err);

/* Makes pg_temp.built, with the publication's added rows. */
bool rows_stage_built(DestinationWrite *write, Error *err);

/*
 * For an exported table. Puts the rows that come, new or changed, and those that go, deleted or
 * changed, into two temporary tables, which the commit empties, or behind a pooler drops.
 */
bool rows_stage_changes(DestinationWrite *write, const char **new_rows, const char **old_rows,
                        Error *err);

/* Writes, and counts, only what makes `relation` equal to the table `wanted`. */
bool rows_merge(DestinationWrite *write, const char *relation, const char *wanted, Error *err);

/* The columns' quoted names with commas between, after the hidden key's if `with_key`. */
const char *columns_names(Pg *pg, const Schema *schema, bool with_key);
