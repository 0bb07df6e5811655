/*
 * Notices a topic that is deleted, created again and refilled under a running fetch. librdkafka
 * knows topics only by name, and simply carries on at the same offsets.
 */
#pragma once

#include "client.h"
#include "freshet/base/queue.h"
#include "freshet/kafka/offsets.h"
#include "freshet/kafka/witness.h"

typedef struct Recheck Recheck;

/* `client` is not the fetch's own. `wakeup` rings when an answer has come. */
Recheck *recheck_new(rd_kafka_t *client, const char *topic, Wakeup *wakeup);
void recheck_free(Recheck *recheck);

/* Messages taken from a fetch's queue, and not yet used. */
typedef struct Arrival {
    rd_kafka_message_t *const *messages;
    size_t count;
    size_t queued;              /* behind them */
    const Witnesses *witnesses; /* from before them */
} Arrival;

/* Tell it of every arrival. If it then waits, hold the messages until recheck_poll says no more. */
void recheck_note(Recheck *recheck, const Arrival *arrival);
bool recheck_is_waiting(const Recheck *recheck);

/* Returns false while there is no answer. With `err` set, the topic is another one. */
bool recheck_poll(Recheck *recheck, Error *err);

/* consumer.c */
Message message_of(const rd_kafka_message_t *message);
bool witness_confirm(Witness witness, const rd_kafka_message_t *found, Error *err);
