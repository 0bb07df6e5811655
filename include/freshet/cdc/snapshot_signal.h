/* Asks a Debezium connector for a snapshot over Kafka, and waits for its end. Calls block. */
#pragma once

#include <stdatomic.h>

#include "freshet/catalog/config.h"
#include "freshet/kafka/offsets.h"

typedef struct SnapshotSignal {
    const KafkaConfig *kafka;
    const atomic_bool *stop;
    const char *topic;
    const char *notification_topic; /* or NULL */
    const char *connector;          /* the connector's topic.prefix */
    const char *table;              /* as the connector names it */
    bool incremental;

    /* Set when the signal is sent. */
    char id[32];
    Offsets notification_offsets;
} SnapshotSignal;

bool snapshot_signal_send(SnapshotSignal *signal, Error *err);

/* Returns when the connector says that the snapshot has ended; fails if it was broken off. */
bool snapshot_signal_await_end(SnapshotSignal *signal, Error *err);

void snapshot_signal_free(SnapshotSignal *signal);
