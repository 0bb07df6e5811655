/* librdkafka handles with Freshet's settings and the user's. */
#pragma once

#include <librdkafka/rdkafka.h>

#include "freshet/catalog/config.h"

/* A fetch stops while this much waits in its queue. */
enum { QUEUE_MESSAGES = 20000, QUEUE_BYTES = 16 << 20 };

/* `speaks`: it logs what goes wrong with connections. One client that does is enough. */
rd_kafka_t *client_new(const KafkaConfig *config, bool speaks, Error *err);

typedef void DeliveryReport(rd_kafka_t *client, const rd_kafka_message_t *message, void *context);

/* `transactional_id` may be NULL. */
rd_kafka_t *client_new_producer(const KafkaConfig *config, const char *transactional_id,
                                DeliveryReport *report, void *context, Error *err);
