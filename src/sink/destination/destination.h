/*
 * A kind of place for a table's rows. Each is one file, and one row in destination.c. What they
 * share is done for them: the record and offsets, history, the view, comments, indexes and grants.
 *
 * Every function runs inside the refresh's transaction, with the table's record locked.
 */
#pragma once

#include "sink/catalog/publication_record.h"

/* A table's columns, as SQL. */
typedef struct SqlColumns {
    const char *definitions; /* as columns_definitions gives them, with `freshet_key` first */
    const char *names;       /* quoted, without the key; empty for a query without columns */
} SqlColumns;

typedef struct RowCounts {
    uint64_t inserted;
    uint64_t updated;
    uint64_t deleted;
} RowCounts;

/* One publication on its way into a destination. */
typedef struct DestinationWrite {
    Pg *pg;
    const Publication *publication;
    const TargetTable *table;
    PublicationRecord *record;
    struct TopicProducers *topic_producers;
    SqlColumns columns; /* not for `apply` */
    /*
     * `record->storage` names nothing yet: create it, and whatever else is needed under names that
     * begin with `record->storage_name`. Readers are still on the former storage, which is dropped
     * afterwards. Fill it with the frozen forms of rows.h, or older snapshots will find it empty.
     */
    bool new_storage;
    RowCounts counts; /* result, for the history; `apply` finds the spools' counts here */
} DestinationWrite;

struct Destination {
    const char *kind; /* as freshet.publications has it */
    /* The rows are in `record->storage`, under a view that has the table's name. */
    bool has_storage;

    /* Optional. All that, besides the columns, can change only by starting afresh. */
    const char *(*layout)(Pg *pg, const TableDef *def);
    /* Optional. Refuses, changing nothing, a table that it could not take. `columns` may be
     * unknown, and zeroed; `record` is zeroed for a new table. */
    bool (*check)(Pg *pg, const TargetTable *table, const PublicationRecord *record,
                  SqlColumns columns, Error *err);

    /* Makes the rows equal to `publication->added`. */
    bool (*replace)(DestinationWrite *write, Error *err);
    /* Makes them equal to pg_temp.built, a full query's result with `freshet_key` first. */
    bool (*replace_from_built)(DestinationWrite *write, Error *err);
    /* Writes `gone`, `changed` and `added`. SQLSTATE_DIVERGED if the rows are not as expected. */
    bool (*apply)(DestinationWrite *write, Error *err);

    /* Optional. The view's FROM item, if that is more than `record->storage`. */
    const char *(*from_item)(const DestinationWrite *write);
    /*
     * Optional. Clears `*intact` if rows were lost in a way that `record->storage` itself
     * does not show. Asked with every refresh and heartbeat, the latter without any lock.
     */
    bool (*is_intact)(Pg *pg, const PublicationRecord *record, bool *intact, Error *err);
    /* Optional. Removes what it made, also in the catalog. The view no longer reads it. */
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
