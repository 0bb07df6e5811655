/* The work of each kind of job, and what those files share. */
#pragma once

#include "freshet/sink/target.h"
#include "pg.h"

bool claim_run(Pg *pg, Claim *claim, Error *err);
bool refresh_run(Pg *pg, Refresh *refresh, Error *err);
bool allocation_run(Pg *pg, Allocation *allocation, Error *err);
bool report_run(Pg *pg, Report *report, Error *err);

/* Makes sure that the table's mappings exist, and still hold the ids that its rows use. */
bool ids_check(Pg *pg, const Publication *publication, Error *err);

/* Creates or upgrades the `freshet` schemas. Not inside a transaction. */
bool catalog_install(Pg *pg, Error *err);

/* Creates the schemas that a table needs. Not inside a transaction. */
bool catalog_add_schemas(Pg *pg, const TableDef *table, Error *err);

/* Begins a transaction that no other such transaction overlaps, whichever worker it is of. */
bool catalog_begin(Pg *pg, Error *err);

/* Notes that this instance is alive. */
bool catalog_heartbeat(Pg *pg, Error *err);

/* A table's row in freshet.publications. */
typedef struct Record {
    const char *id; /* NULL if there is no row */
    const char *instance;
    int64_t token;
    const char *storage; /* the storage table's name, quoted and qualified */
    uint32_t row_type;
    Published published; /* without offsets */
} Record;

bool record_read(Pg *pg, const TargetTable *table, Record *record, Error *err);

/* How far the table has published a source. */
bool record_read_offsets(Pg *pg, const Record *record, const SourceDef *source, Offsets *offsets,
                         Error *err);

/* Reads the row, and holds it to the end of the transaction. */
bool record_lock(Pg *pg, const TargetTable *table, Record *record, Error *err);

/* The same, after making it ours: with a token above the stored one, and not below the table's. */
bool record_take(Pg *pg, const TargetTable *table, Record *record, Error *err);

/* Reads the rows of all tables at once, without locks, in the order given. */
bool record_read_all(Pg *pg, const TableReport *tables, size_t count, Record *records, Error *err);

/*
 * Fails with SQLSTATE_FENCED if a later worker has the table, and with SQLSTATE_DIVERGED if the
 * target has forgotten our claim, as it does when it is restored from a backup.
 */
bool record_check_owner(const Pg *pg, const TargetTable *table, const Record *record, Error *err);

/* Makes the storage table and the view exist, in the right shape, holding exactly `rows`. */
bool storage_replace(Pg *pg, const TargetTable *table, const Record *record, const Spool *rows,
                     Error *err);

/* The same with the rows and the shape of pg_temp.built, which it drops. */
bool storage_adopt_built(Pg *pg, const TargetTable *table, const Record *record, Error *err);

/* Runs a full table's query, and makes the table equal to the result. */
bool full_refresh(Pg *pg, const TargetTable *table, const Record *record, Error *err);

/* Drops the copies that were made for the table, and that this instance has not claimed. */
bool full_drop_old_copies(Pg *pg, const TargetTable *table, Error *err);

/* `"name" type, ...`, with the key first; or NULL. Text with no collation gets `plain`, if set. */
const char *storage_columns(Pg *pg, const Schema *schema, const char *plain, Error *err);

/* Sets the view's comment, if the table has a description. */
bool storage_describe(Pg *pg, const TargetTable *table, Error *err);

/* These fail with SQLSTATE_DIVERGED unless every row is written. */
bool rows_copy(Pg *pg, const char *relation, const Schema *schema, const Spool *rows, Error *err);
bool rows_update(Pg *pg, const Record *record, const Schema *schema, const Spool *rows, Error *err);
bool rows_delete(Pg *pg, const Record *record, const Spool *rows, Error *err);

/* The columns' quoted names with commas between, after the hidden key's if `with_key`. */
const char *rows_columns(Pg *pg, const Schema *schema, bool with_key);
