/* The thread that takes messages from Kafka and decodes them, a batch at a time, for all sources.
 */
#pragma once

#include "freshet/catalog/definition.h"
#include "freshet/cdc/bracket.h"
#include "freshet/cdc/event.h"
#include "freshet/kafka/consumer.h"

/* A message that a source which tolerates errors could not read. Its event is an EVENT_NONE. */
typedef struct Unread {
    size_t index;
    const char *cause;
} Unread;

typedef struct Batch {
    QueueItem item;
    size_t source;  /* its place in the list given to reader_new; past the last, the transaction
                       topic */
    uint64_t epoch; /* of the reader_read that it answers */
    int64_t received_ms;
    int64_t kafka_time_ms;
    Offsets reached;       /* after this batch; not valid with an error */
    Witnesses witnesses;   /* likewise */
    Error error;           /* what stopped the source after these events */
    bool is_held;          /* not for good: a schema, or the right to read, is awaited */
    int32_t bad_partition; /* of the message that the error is about... */
    int64_t bad_offset;    /* ...or -1 */
    const char *drift;     /* see decoder_drift */
    Unread *unread;
    size_t unread_count;
    Bracket *brackets; /* of the transaction topic, in place of events */
    Arena arena;
    size_t count;
    Event events[FETCH_BATCH];
} Batch;

typedef struct Reader Reader;

/* `wakeup` rings when there is a batch to take. */
Reader *reader_new(const KafkaConfig *config, const SourceDef *sources, size_t count,
                   Wakeup *wakeup, Error *err);
void reader_free(Reader *reader);

/*
 * Reads the source from `from` up to `until`, or on and on if that is NULL, in place of what it
 * read before. With a NULL `from` it only stops. Batches of earlier epochs may still arrive.
 */
void reader_read(Reader *reader, size_t source, uint64_t epoch, const Offsets *from,
                 const Offsets *until, const Witnesses *witnesses);

/* The oldest batch, or NULL. There are only a few, so reading waits until they are given back. */
Batch *reader_take(Reader *reader);
void reader_give_back(Reader *reader, Batch *batch);

/* Adds to an error where the event came from. */
void reader_blame(Error *err, const SourceDef *source, int32_t partition, int64_t offset);
