/*
 * Usually all the events of a primary key are in one Kafka partition, in order. These are the cases
 * in which they are not:
 *
 *   - a row moves between the partitions or shards of a table, as a delete and an insert;
 *   - two tables, or two topics, each have a row with that key;
 *   - the Kafka key has other columns, and an update changes one of them.
 *
 * The mirror keeps the row of the newest event, by the position in the database's log. The other
 * rows that have not been deleted are recorded as a clash (key_clashes.h). So the result does not
 * depend on the order in which the partitions are read.
 */
#pragma once

#include "keyed_entry.h"

typedef enum Precedence {
    PRECEDENCE_USUAL, /* none of those cases applies */
    PRECEDENCE_EVENT,
    PRECEDENCE_STORED,
    PRECEDENCE_UNKNOWN /* nothing orders the two, and the error says so */
} Precedence;

Precedence keyed_weigh_unusual(Mirror *mirror, const IncomingEvent *incoming, KeyedEntry *stored,
                               Error *err);

/* Decides whether the event replaces the stored entry, which it may look up again. */
static inline Precedence keyed_weigh(Mirror *mirror, const IncomingEvent *incoming,
                                     KeyedEntry *stored, Error *err)
{
    const Event *event = incoming->event;
    if (event->kafka_key == KAFKA_KEY_PRIMARY &&
        (!stored->found || stored->partition == event->partition))
        return PRECEDENCE_USUAL;
    return keyed_weigh_unusual(mirror, incoming, stored, err);
}

/* Whether the entry is a row of a bootstrap or a repair, which says nothing by its partition. */
bool keyed_is_from_upstream(const Mirror *mirror, const Event *event, const KeyedEntry *stored);

/* Whether the event is a tombstone that only repeats the delete before it. */
static inline bool tombstone_follows_delete(const IncomingEvent *incoming)
{
    const Event *event = incoming->event;
    const MirrorPartition *partition = incoming->partition;
    return event_is_tombstone(event) && (partition->deleted == incoming->key->hash ||
                                         (event->key_is_unsure && partition->deleted &&
                                          event->offset == partition->next_offset));
}

/* A tombstone right after its delete is ignored, whether that was applied or dropped. */
static inline bool keyed_ignores(const Mirror *mirror, const IncomingEvent *incoming)
{
    return tombstone_follows_delete(incoming) || mirror_truncated_after(mirror, incoming);
}

/* keyed_tables.c. Whether the event is a snapshot's copy of the stored row, from another table. */
bool keyed_is_same_row(const Mirror *mirror, const IncomingEvent *incoming,
                       const KeyedEntry *stored);

/* topic_doubts.c. Explains DOUBT_OMITTED and returns true, if the key's topic has been deleted. */
bool keyed_explain_deleted_topic(Mirror *mirror, Bytes key_bytes, Error *err);
