/* Hands what comes from Kafka to the part of the graph that it is for. */
#pragma once

#include "graph.h"

/* Whether the topic's next batch should be taken now. If not, ask again in the next turn. */
bool graph_wants_batch(const Graph *graph, size_t topic);

/* Applies a batch of events, or of the transaction topic's records. */
void graph_take_batch(Graph *graph, Batch *batch);

/* Takes Kafka's answer about a topic. Returns whether it is the first about a source's topic. */
bool graph_take_topic_status(Graph *graph, TopicStatus *topic_status);

/*
 * Call it every turn, before anything is published. It does a slice of each pass over a mirror, and
 * ends the snapshots and key checks that the sources have read far enough for. Returns whether any
 * source is waiting to learn where its topic ends now.
 */
bool graph_poll_sources(Graph *graph);

/* Whether the next turn should follow at once, because a pass over a mirror can go on. */
bool graph_sources_have_work(const Graph *graph);
