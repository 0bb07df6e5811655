/*
 * Reads topics from given offsets. There is no consumer group: Freshet stores offsets with its
 * results. A consumer and its fetches belong to one thread, which no call here blocks for long.
 */
#pragma once

#include "freshet/base/queue.h"
#include "freshet/catalog/config.h"
#include "freshet/kafka/message.h"
#include "freshet/kafka/offsets.h"
#include "freshet/kafka/witness.h"

enum { FETCH_BATCH = 1024 };

typedef struct Consumer Consumer;

/* One range of one topic, being read. */
typedef struct Fetch Fetch;

/* `config` must outlive it. `wakeup` rings when a fetch has something new. */
Consumer *consumer_new(const KafkaConfig *config, Wakeup *wakeup, Error *err);
void consumer_free(Consumer *consumer);

/*
 * Reads the partitions that `from` has, up to `until` if that is not NULL. It fails if a record
 * that is a witness from before `from` has changed; one that Kafka no longer has proves nothing.
 * It goes on watching for a replacement of the topic, unless `witnesses` is NULL.
 * A consumer can have only one fetch of a topic at a time.
 */
Fetch *fetch_start(Consumer *consumer, const char *topic, const Offsets *from, const Offsets *until,
                   const Witnesses *witnesses);
void fetch_stop(Fetch *fetch);

typedef struct Fetched {
    const Message *messages;
    size_t count;
    int64_t time_ms;        /* Kafka's timestamp of the first message, or 0 */
    const Offsets *reached; /* also moves over transaction markers and aborted records */
    const Witnesses *witnesses;
    /*
     * The caller clears it. Nothing can follow, except after SQLSTATE_INSUFFICIENT_PRIVILEGE: the
     * fetch then keeps trying, and what it brings next without that error shows that it may read.
     */
    Error error;
} Fetched;

/* Gives detail and hint to an error which shows that a topic is not the one that was read. */
void consumer_explain_other_topic(Error *err);

/* What has arrived, valid until the next call; false if nothing has. */
bool fetch_next(Fetch *fetch, Fetched *out);
