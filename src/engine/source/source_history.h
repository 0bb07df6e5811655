/*
 * Takes what Kafka says about a source's topic, and makes sure that no event is missing between the
 * source's state and the topic. If one is, the source stops and waits for a snapshot.
 */
#pragma once

#include "source.h"

/* How far into the source's topic one of its tables has published. */
typedef struct PublishedOffsets {
    const char *table;
    const Offsets *offsets;
} PublishedOffsets;

/* Whether the source's history may be checked against this answer. */
bool source_checks_history(const Source *source, const TopicStatus *topic_status);

/*
 * The answer must have been through missing_topic_interpret and several_topics_interpret. `tables`
 * has an entry for each table that depends on the source. Afterwards the source may need
 * source_read again.
 */
void source_take_topic_status(Source *source, TopicStatus *topic_status,
                              const PublishedOffsets *tables, size_t table_count);
