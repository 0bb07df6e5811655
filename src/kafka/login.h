/*
 * Manages a client's login to Kafka: keeps an OAuth token fresh, and remembers why a login failed.
 */
#pragma once

#include <librdkafka/rdkafka.h>

#include "freshet/catalog/config.h"

typedef struct Login Login;

/* Takes over the opaque and the error callback of `conf`. `owner` is kept for other callbacks. */
Login *login_new(const KafkaConfig *config, rd_kafka_conf_t *conf, void *owner, Error *err);

/* Call these in order: once the client exists, before it is destroyed, and after that. */
bool login_start(Login *login, rd_kafka_t *client, Error *err);
void login_stop(Login *login);
void login_free(Login *login);

/* The owner, from the opaque that librdkafka passes to a callback. */
void *login_owner(void *opaque);

/*
 * Call it on the client's own thread, with the outcome of a request. For a failure it fills `err`
 * with "cannot reach topic", and names the login if that is at fault. `topic` may be NULL.
 */
bool login_check(rd_kafka_t *client, rd_kafka_resp_err_t code, const char *topic, Error *err);

/* Fills `err` for a topic that Kafka's ACLs hide, or do not let the client read. */
bool login_explain_denial(const char *topic, const char *right, Error *err);
