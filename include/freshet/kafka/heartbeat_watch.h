/* Watches a connector's heartbeat topic from a background thread. It never reads the values. */
#pragma once

#include "freshet/catalog/config.h"

typedef struct HeartbeatWatch HeartbeatWatch;

/* `config` must have a heartbeat topic, and must outlive the watch. */
HeartbeatWatch *heartbeat_watch_new(const KafkaConfig *config, Error *err);
void heartbeat_watch_free(HeartbeatWatch *watch);

typedef struct HeartbeatStatus {
    /*
     * For how long Kafka's answers have shown no heartbeat. It does not grow while Kafka does not
     * answer, since the connector may still be running then.
     */
    int64_t silence_ms;
    int64_t since_ms;   /* the time of the last heartbeat, by the wall clock */
    bool has_heartbeat; /* if false, `since_ms` is when the watch began */
} HeartbeatStatus;

HeartbeatStatus heartbeat_watch_status(HeartbeatWatch *watch);
