/*
 * Debezium creates a topic with its table's first row, so an empty table has none. But a mistyped
 * name has none either. A missing topic is therefore taken for an empty one only if:
 *
 *   - the user or the upstream database has confirmed it, or the mirror has been repaired; or
 *   - the connector's other topics show that its snapshot has ended, or a table has been published
 *     with the source empty before; and no topic that nobody reads has a similar name.
 *
 * To the rest of the engine, such a topic is present and has no events. Reading begins when it
 * appears.
 */
#pragma once

#include "source_history.h"

/* Changes an answer that the topic is missing into one that it is empty, if that is sound. */
void missing_topic_interpret(Source *source, TopicStatus *topic_status,
                             const PublishedOffsets *tables, size_t table_count);

/* What the connector's other sources show about its snapshot. */
typedef enum SnapshotEvidence {
    SNAPSHOT_NOT_ENDED,
    SNAPSHOT_BEING_READ, /* they have yet to reach the ends of their topics */
    SNAPSHOT_HAS_ENDED
} SnapshotEvidence;

/* Call it every turn while source_lacks_topic. */
void missing_topic_note_evidence(Source *source, SnapshotEvidence evidence);

/* Whether the source has read nothing, and waits because its topic is missing. */
bool source_lacks_topic(const Source *source);

/* The upstream database will be asked about the source's table, so nothing is inferred. */
void source_expect_upstream(Source *source);

/*
 * The mirror equals the upstream table, although there is no topic. It takes effect with Kafka's
 * next answer.
 */
void source_confirm_empty(Source *source);

/*
 * The user says so, which counts as a repair and so is backed up. Call it until it returns true:
 * that is when it has taken effect.
 */
bool source_accept_missing_topic(Source *source);
