/*
 * Tracks the latest time for which a topic is known to have been read completely.
 *
 * A busy topic is never read to its present end. So this remembers where the topic ended at one
 * moment, waits until the read has passed that point, and only then takes a newer end to wait for.
 */
#pragma once

#include "freshet/kafka/topic_watch.h"

/* By how much a connector's writes to two partitions can overtake each other. */
enum { IN_FLIGHT_MS = 400 };

/* It starts zeroed. Times are by the steady clock. */
typedef struct ReadToEnd {
    Offsets end; /* where the topic ended at `asked_ms` */
    int64_t asked_ms;
    int64_t reached_ms; /* all that Kafka held at this time has been read */
} ReadToEnd;

/* In both, `read` is how far the topic has been read. */
void read_to_end_note_topic(ReadToEnd *progress, const TopicStatus *status, const Offsets *read);
void read_to_end_note_offsets(ReadToEnd *progress, const Offsets *read);

/* Frees it, and leaves it zeroed. */
void read_to_end_clear(ReadToEnd *progress);
