/*
 * Notices a topic that is deleted, created again and refilled under a running fetch. librdkafka
 * knows topics only by name, and simply carries on at the same offsets.
 */
#pragma once

#include "client.h"
#include "freshet/base/queue.h"
#include "freshet/kafka/offsets.h"
#include "freshet/kafka/topic_fingerprint.h"

typedef struct ReplacementCheck ReplacementCheck;

/*
 * `client` must not be the fetch's own, and `partitions` must outlive the check. `wakeup` is
 * signalled when an answer has come.
 */
ReplacementCheck *replacement_check_new(rd_kafka_t *client, const PartitionMap *partitions,
                                        Wakeup *wakeup);
void replacement_check_free(ReplacementCheck *check);

/* Messages taken from a fetch's queue, and not yet used. */
typedef struct ArrivedMessages {
    rd_kafka_message_t *const *messages;
    const size_t *numbers; /* of their partitions; or NO_PARTITION */
    size_t count;
    size_t queued;                             /* how many more wait in the queue */
    const TopicFingerprint *topic_fingerprint; /* as it was before these messages */
} ArrivedMessages;

/*
 * Call this for all messages that arrive. If the check is then waiting, do not use them until
 * replacement_check_poll returns true.
 */
void replacement_check_note(ReplacementCheck *check, const ArrivedMessages *arrived);
bool replacement_check_is_waiting(const ReplacementCheck *check);

/* Returns false while there is no answer. Sets `err` if the topic has been replaced. */
bool replacement_check_poll(ReplacementCheck *check, Error *err);

/* consumer.c */
Message message_of(const rd_kafka_message_t *message);
bool record_fingerprint_check(RecordFingerprint remembered, const rd_kafka_message_t *found,
                              Error *err);
