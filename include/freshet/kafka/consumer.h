/*
 * Reads topics from given offsets. There is no consumer group: Freshet stores offsets with its
 * results. A consumer and its fetches belong to one thread, which no call here blocks for long.
 */
#pragma once

#include "freshet/base/queue.h"
#include "freshet/catalog/config.h"
#include "freshet/kafka/message.h"
#include "freshet/kafka/partition_map.h"
#include "freshet/kafka/topic_fingerprint.h"

enum { FETCH_BATCH = 1024 };

typedef struct Consumer Consumer;

/* One range of one source's topics, being read. */
typedef struct Fetch Fetch;

/* `config` must outlive the consumer. `wakeup` is signalled when a fetch has something new. */
Consumer *consumer_new(const KafkaConfig *config, Wakeup *wakeup, Error *err);
void consumer_free(Consumer *consumer);

/*
 * Reads the partitions that `from` has, up to `until` if that is not NULL. All are numbered by the
 * map, which is copied, and so are the messages. The fetch fails if a
 * record of the fingerprint, from before `from`, has changed. A record that Kafka no longer has
 * proves nothing. Unless the fingerprint is NULL, the fetch also keeps watching for a replacement
 * of the topic. A consumer can have only one fetch of a topic at a time.
 */
Fetch *fetch_start(Consumer *consumer, const PartitionMap *partitions, const Offsets *from,
                   const Offsets *until, const TopicFingerprint *topic_fingerprint);
void fetch_stop(Fetch *fetch);

const PartitionMap *fetch_partitions(const Fetch *fetch);

typedef struct Fetched {
    const Message *messages;
    size_t count;
    int64_t time_ms;        /* Kafka's timestamp of the first message, or 0 */
    const Offsets *reached; /* also moves over transaction markers and aborted records */
    const TopicFingerprint *topic_fingerprint;
    /*
     * The caller clears the error. No messages can follow it, except after
     * SQLSTATE_INSUFFICIENT_PRIVILEGE. The fetch then keeps trying, and its next result without
     * that error shows that it may read again.
     */
    Error error;
} Fetched;

/* Adds a detail and a hint to an error which says that a topic is not the one that was read. */
void consumer_explain_other_topic(Error *err);

/* Gives what has arrived, which is valid until the next call. Returns false if nothing has. */
bool fetch_next(Fetch *fetch, Fetched *out);

/*
 * Makes the messages that fetch_next has just given outlast the fetch, though not its consumer, and
 * appends them to an array of Message. Returns the size of their keys and values.
 */
size_t fetch_keep(Fetch *fetch, const Fetched *fetched, Buf *messages);

/* For any thread: frees the messages that were kept in the array, and empties it. */
void fetch_release(Buf *messages);
