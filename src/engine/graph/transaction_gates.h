/*
 * Keeps a refresh from showing half a source transaction. When a group is due, this closes the
 * gates of its flow's sources, and lets through only the events that complete the transactions of
 * which any source has applied something. transaction/gate.h buffers the other events meanwhile.
 */
#pragma once

#include "graph.h"

/* For what Kafka says about the transaction topic. */
void transaction_gates_take_topic_status(Graph *graph, TopicStatus *topic_status);

/*
 * Call it every turn, after the batches and before anything is published. With `closes_all`, all
 * the graph's sources are brought to the same boundary, whether or not a group is due. `wake_ms` is
 * lowered to the time at which it should be called again.
 */
void transaction_gates_poll(Graph *graph, bool closes_all, int64_t now_ms, int64_t *wake_ms);
