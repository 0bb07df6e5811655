/*
 * A table's row in freshet.publications: which worker may write the table, where its rows are, and
 * what was published last.
 */
#pragma once

#include "freshet/pg/pg.h"
#include "freshet/sink/target.h"

typedef struct Destination Destination; /* destination.h */

typedef struct PublicationRecord {
    const char *id; /* NULL if there is no row */
    Name name;
    const char *instance;
    int64_t token;
    const Destination *destination; /* NULL before the first publication */
    const char *layout;             /* as the destination gave it, or NULL */
    const char *storage_name;       /* in freshet_data; about 40 bytes at most */
    const char *storage;            /* the same name, quoted and qualified */
    uint32_t row_type;              /* the OID of the storage table's row type */
    const char *view_query;         /* the view's definition; NULL if there is no view */
    uint64_t indexes_grants_hash;   /* of those last applied; stored in the column "furnished" */
    StoredTableState published;     /* without offsets */
} PublicationRecord;

bool publication_record_read(Pg *pg, Name name, PublicationRecord *record, Error *err);

/* Fills `out` with the record's state, and the offsets up to which each source is published. */
bool publication_record_read_state(Pg *pg, const PublicationRecord *record,
                                   const TargetTable *table, StoredTableState *out, Error *err);

/* Reads the row, and locks it until the transaction ends. */
bool publication_record_lock(Pg *pg, Name name, PublicationRecord *record, Error *err);

/*
 * Locks the row and makes this worker its owner. The new fencing token is above the stored one, and
 * not below the table's.
 */
bool publication_record_claim(Pg *pg, const TargetTable *table, PublicationRecord *record,
                              Error *err);

/* Reads the rows of all `tables` with one query, without locks. */
bool publication_record_read_all(Pg *pg, const TableReport *tables, size_t count,
                                 PublicationRecord *records, Error *err);

/* Gives the table a destination, a layout, and a storage name that it has never had before. */
bool publication_record_assign_storage(Pg *pg, PublicationRecord *record,
                                       const Destination *destination, const char *layout,
                                       Error *err);

/*
 * Fails with SQLSTATE_FENCED if a later worker has the table, and with SQLSTATE_DIVERGED if the
 * target has forgotten our claim, as it does when it is restored from a backup.
 */
bool publication_record_check_owner(const Pg *pg, const TargetTable *table,
                                    const PublicationRecord *record, Error *err);

/*
 * Terminates the session in which the table's worker has locked its record, if there is one and the
 * role may. Call it outside a transaction.
 */
void publication_record_end_refresh(Pg *pg, Name name);
