/* The signs of whether an upstream database's connector is at work. */
#pragma once

#include "engine/graph/graph.h"
#include "freshet/upstream/databases.h"

/* Whether no connector reads a slot, or Kafka Connect says so. It may wait for the network. */
bool connector_seems_stopped(const UpstreamConfig *config, const LogProgress *progress,
                             const atomic_bool *stop);

/* For the engine's thread. The time is by the database's clock, and 0 if no event has had one. */
int64_t connector_newest_event_at_ms(const Graph *graph, const UpstreamConfig *config);
