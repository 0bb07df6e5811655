/* What the two halves of a producer share: producer.c sends records, topics.c manages topics. */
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
    Error undelivered; /* the first record since the begin that Kafka did not take */
};

/* Fails if the producer's owner is stopping. */
bool producer_may_wait(const Producer *producer, Error *err);

/* Fills `err` with "cannot DOING \"NAME\": CAUSE", under the SQLSTATE that suits the code. */
bool producer_fail(rd_kafka_resp_err_t code, const char *cause, const char *doing, const char *name,
                   Error *err);
