/*
 * Tracks the latest time for which a topic is known to have been read completely.
 *
 * A busy topic is never read to its present end. So this remembers where the topic ended at one
 * moment, waits until the read has passed that point, and only then takes a newer end to wait for.
 */
#pragma once

#include "freshet/kafka/topic_watch.h"

/* A connector's writes to different partitions can reach Kafka out of order by up to this long. */
enum { IN_FLIGHT_MS = 400 };

/* It starts zeroed. Times are by the steady clock. */
typedef struct ReadToEnd {
    Offsets end; /* where the topic ended at `asked_ms` */
    int64_t asked_ms;
    int64_t reached_ms; /* all that Kafka held at this time has been read */
} ReadToEnd;

/*
 * Call read_to_end_note_topic with each answer from Kafka about the topic, and
 * read_to_end_note_offsets when the read has moved on. `offsets` is how far the topic has been
 * read.
 */
void read_to_end_note_topic(ReadToEnd *read_to_end, const TopicStatus *topic_status,
                            const Offsets *offsets);
void read_to_end_note_offsets(ReadToEnd *read_to_end, const Offsets *offsets);

/* Frees the offsets, and leaves the struct zeroed. */
void read_to_end_clear(ReadToEnd *read_to_end);
