/*
 * Gets tokens for SASL OAUTHBEARER, from an OAuth 2 endpoint by the client credentials grant, or
 * from a file. The settings have librdkafka's names, but Freshet implements them itself, because
 * Debian builds librdkafka without its OIDC client.
 */
#pragma once

#include <librdkafka/rdkafka.h>
#include <stdatomic.h>

#include "freshet/catalog/config.h"

/* Whether the property is one that Freshet implements, so that librdkafka must not be given it. */
bool oauth_handles_property(const KafkaConfig *config, const char *property);

/* Checks the settings. `*is_used` says whether clients need oauth_refresh to be called. */
bool oauth_check(const KafkaConfig *config, bool *is_used, Error *err);

/* Gives the client a token. It blocks, unless `stop` turns true. The error holds no secret. */
bool oauth_refresh(rd_kafka_t *client, const KafkaConfig *config, const atomic_bool *stop,
                   Error *err);
