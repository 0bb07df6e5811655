/* Reads the records of Debezium's transaction topic: the BEGIN and the END of transactions. */
#pragma once

#include "freshet/catalog/definition.h"
#include "freshet/cdc/avro_frame.h"

#define NO_SOURCE SIZE_MAX

/* How many events a transaction has for one table, which is listed once for each of its sources. */
typedef struct DataCollection {
    /* the source's index, found by its topic or by transaction_collection; or NO_SOURCE */
    size_t source;
    uint64_t collection; /* collection_hash of the table's name */
    uint64_t count;
} DataCollection;

typedef struct TransactionBoundary {
    int32_t partition;
    int64_t offset;
    uint64_t identity; /* as in Event.transaction; 0 unless it is a BEGIN or an END */
    const char *id;
    bool is_end;
    bool ends_late;  /* its connector may send the END only when the next transaction begins */
    int64_t time_ms; /* Kafka's timestamp */
    DataCollection *data_collections; /* only an END has these */
    size_t data_collection_count;
} TransactionBoundary;

/* What `out` points to is allocated in `arena`. See registry_is_awaited for errors. */
bool transaction_boundary_read(AvroFramer *framer, const char *topic, const Message *message,
                               const SourceDef *sources, size_t source_count, Arena *arena,
                               TransactionBoundary *out, Error *err);

/* Whether the topic has the name that Debezium gives to the table's topic. */
bool topic_is_named_after(const char *topic, const char *table);
