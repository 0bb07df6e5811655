/*
 * Follows the topics of a list or a pattern as they come and go. To the rest of the engine they are
 * one topic that gains partitions.
 *
 * A topic that is deleted is no longer waited for. Debezium sends nothing when a partition of a
 * table is dropped, and a topic may be deleted for other reasons. So the rows that the mirror still
 * has from that topic are put in doubt.
 */
#pragma once

#include "source_history.h"

/*
 * Changes Kafka's answer about a list or a pattern to the source's own numbers, and gives new
 * partitions theirs. One that Kafka no longer has begins where the source is, and ends at the
 * furthest offset that is known.
 */
void several_topics_interpret(Source *source, TopicStatus *topic_status,
                              const PublishedOffsets *tables, size_t table_count);

/* Takes all the source's topics for deleted. */
void several_topics_forget_all(Source *source);

/* Whether the source has read up to those offsets, which any thread may have got from Kafka. */
bool source_has_read(const Source *source, const NamedOffsets *ends);
