/* Watches a connector's heartbeat topic, from a thread of its own. It never looks at the values. */
#pragma once

#include "freshet/catalog/config.h"

typedef struct Pulse Pulse;

/* `config` has a heartbeat topic, and must outlive it. */
Pulse *pulse_new(const KafkaConfig *config, Error *err);
void pulse_free(Pulse *watch);

typedef struct Heard {
    /*
     * For how long Kafka's answers have shown no heartbeat. It does not grow while Kafka gives
     * none, since the connector may then be well.
     */
    int64_t silence_ms;
    int64_t since_ms; /* by the wall clock */
    bool ever;        /* otherwise that is when the watch began */
} Heard;

Heard pulse_heard(Pulse *watch);
