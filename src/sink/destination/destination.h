/*
 * A destination is a kind of place for a table's rows: a plain, partitioned or distributed storage
 * table, a table of the user's, or a Kafka topic. Each has its own file, and one row in
 * destination.c. The caller does what they all need: the publication record, the offsets, the
 * history, the view, and the comments, indexes and grants.
 *
 * A function that writes runs inside the refresh's transaction, with the table's record locked.
 */
#pragma once

#include "sink/catalog/publication_record.h"

/* A table's columns, as SQL. */
typedef struct SqlColumns {
    const char *definitions; /* as columns_definitions gives them, with `freshet_key` first */
    const char *names;       /* quoted, without the key; empty for a query without columns */
} SqlColumns;

typedef struct WriteCounts {
    uint64_t inserted;
    uint64_t updated;
    uint64_t deleted;
} WriteCounts;

/* The state of writing one publication to its destination. */
typedef struct DestinationWrite {
    Pg *pg;
    const Publication *publication;
    const TargetTable *table;
    PublicationRecord *record;
    struct TopicProducers *topic_producers;
    SqlColumns columns; /* not set for `apply` */
    /*
     * `record->storage` does not exist yet. Create it, and give any other relation a name that
     * begins with `record->storage_name`. Readers still use the old storage, which is dropped
     * afterwards. Fill it with the functions of rows.h that freeze rows, or older snapshots will
     * find it empty.
     */
    bool new_storage;
    WriteCounts counts; /* result, for the history; preset to the spools' counts for `apply` */
} DestinationWrite;

struct Destination {
    const char *kind; /* as stored in freshet.publications */
    /* The rows are in `record->storage`, under a view that has the table's name. */
    bool has_storage;

    /*
     * Optional. A text that describes how the rows are laid out. If it changes, the table gets new
     * storage, as it does when its columns change.
     */
    const char *(*layout)(Pg *pg, const TableDef *def);
    /*
     * Optional. Fails, without changing anything, if it could not take the table. `columns` is
     * zeroed if they are not known yet, and `record` is zeroed for a new table.
     */
    bool (*check)(Pg *pg, const TargetTable *table, const PublicationRecord *record,
                  SqlColumns columns, Error *err);

    /* Makes the rows equal to `publication->added`. */
    bool (*replace)(DestinationWrite *write, Error *err);
    /* Makes the rows equal to pg_temp.built, a whole result with `freshet_key` first. */
    bool (*replace_from_built)(DestinationWrite *write, Error *err);
    /*
     * Writes `gone`, `changed` and `added`. Fails with SQLSTATE_DIVERGED if the stored rows are not
     * as expected.
     */
    bool (*apply)(DestinationWrite *write, Error *err);

    /* Optional. The view's FROM item, if that is more than `record->storage`. */
    const char *(*from_item)(const DestinationWrite *write);
    /*
     * Optional. Clears `*intact` if rows were lost in a way that `record->storage` itself does not
     * show. It is called with every refresh, and also with every status report, which holds no
     * lock.
     */
    bool (*is_intact)(Pg *pg, const PublicationRecord *record, bool *intact, Error *err);
    /* Optional. Drops its relations and catalog rows, after the view has stopped reading them. */
    bool (*drop)(Pg *pg, const PublicationRecord *record, Error *err);
};

extern const Destination plain_destination;
extern const Destination partitioned_destination;
extern const Destination distributed_destination;
extern const Destination user_table_destination;
extern const Destination topic_destination;

const Destination *destination_for(const TableDef *def);

/* NULL if `kind` is NULL or unknown. */
const Destination *destination_named(const char *kind);
