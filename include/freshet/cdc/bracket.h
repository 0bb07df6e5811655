/* A record of Debezium's transaction topic: the BEGIN or the END of a source transaction. */
#pragma once

#include "freshet/catalog/definition.h"
#include "freshet/cdc/avro_frame.h"

/* How many events a transaction has for one source. */
typedef struct Share {
    size_t source;
    uint64_t count;
} Share;

typedef struct Bracket {
    int32_t partition;
    int64_t offset;
    uint64_t identity; /* as in Event.transaction; 0 for a record that is neither */
    const char *id;
    bool is_end;
    int64_t time_ms; /* Kafka's */
    Share *shares;   /* an END's, for those of the sources that it names */
    size_t share_count;
} Bracket;

/* What it points to lives in `arena`. See registry_is_awaited for errors. */
bool bracket_read(AvroFramer *framer, const Message *message, const SourceDef *sources,
                  size_t source_count, Arena *arena, Bracket *out, Error *err);
