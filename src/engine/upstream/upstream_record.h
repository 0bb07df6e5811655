/* Stores the part of a source's upstream status that checkpoints hold. */
#pragma once

#include "freshet/cdc/mirror_repair.h"

typedef struct LastRepair {
    int64_t at_ms; /* 0 if there has been none */
    RowRepairs rows;
    char *cause;
} LastRepair;

/* It is backed up, and replaced, together with the mirror. Its times are by wall clocks. */
typedef struct UpstreamRecord {
    Buf fingerprint;        /* of the catalog, when it was last read */
    Buf excluded_tables;    /* see TableFacts; each name is a sized string */
    uint64_t columns_hash;  /* of the declared columns */
    char *change;           /* why the mirror is known to differ, which holds its tables; or NULL */
    int64_t compared_at_ms; /* when the last reconciliation that ended began; 0 if one is owed */
    int64_t proven_at_ms;   /* likewise for the last one that left no row open; or 0 */
    /* A repair assumed that all events up to this time, by the database's clock, had been read. */
    int64_t read_through_at_ms;
    size_t checked_table_count; /* of the tables that events have named: see check_tables */
    bool has_bare_events; /* some had no schema, so they were read by the declared types alone */
    uint64_t accepted_mismatch; /* the hash of the message that the user has accepted; or 0 */
    uint64_t repaired_rows;     /* in all */
    uint64_t corrected_values;  /* rows in which a lookup has changed a value, in all */
    LastRepair last_repair;
} UpstreamRecord;

/* Leaves the record zeroed if the source has never had an upstream database. */
void upstream_record_load(UpstreamRecord *record, Store *store, const char *prefix);
void upstream_record_save(const UpstreamRecord *record, Store *store, const char *prefix);
void upstream_record_free(UpstreamRecord *record);
