/* Declares the producer's state, which producer.c and create_topic.c share. */
#pragma once

#include "client.h"
#include "freshet/kafka/producer.h"

typedef enum ProducerPhase {
    PRODUCER_UNREGISTERED, /* it has not claimed its transactional id yet */
    PRODUCER_IDLE,
    PRODUCER_OPEN,
    PRODUCER_COMMITTING /* the commit was asked for, and can only be finished */
} ProducerPhase;

struct Producer {
    ProducerOptions options; /* owns the transactional id */
    rd_kafka_t *client;
    ProducerPhase phase;
    Error undelivered; /* why Kafka did not take a record, for the first such since the begin */
};

/* Fails if the producer's owner is stopping. */
bool producer_may_wait(const Producer *producer, Error *err);

/* Fills `err` with "cannot DOING \"NAME\": CAUSE", under the SQLSTATE that suits the code. */
bool producer_fail(rd_kafka_resp_err_t code, const char *cause, const char *doing, const char *name,
                   Error *err);
