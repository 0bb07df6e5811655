/* How far a source's topic has been applied to its mirror. */
#pragma once

#include "engine/read/read_to_end.h"
#include "freshet/cdc/event.h"
#include "freshet/kafka/topic_fingerprint.h"

typedef struct ReadPosition {
    /* A checkpoint holds these. */
    Offsets offsets; /* the next offset to apply in each partition */
    TopicFingerprint fingerprint;
    int64_t source_time_ms; /* of the newest event, by the upstream database's clock */
    int64_t kafka_time_ms;  /* likewise, by Kafka's */
    bool is_partial;        /* the mirror began in the middle of the topic */
    /*
     * Some offsets had no event while the source was catching up. Compaction may have removed those
     * events in favour of later ones, so the mirror can be trusted only at the topic's end.
     */
    bool has_skipped_offsets;

    size_t partition_count; /* 0 until Kafka has described the topic, and it fits the state */
    Offsets first_end;      /* where the topic ended then */
    bool caught_up;         /* `offsets` has reached `first_end` */
    bool stops_at_end;      /* the worker runs --until-caught-up */
    ReadToEnd read_to_end;
    int64_t received_ms; /* when the last event came, by the steady clock */
} ReadPosition;

/* `record` is advanced past what position_save wrote. An empty record gives the topic's start. */
void position_open(ReadPosition *position, Bytes *record, bool stops_at_end);

/* `has_open_gap`: a gap in the offsets has been met since catching up, and still matters. */
void position_save(const ReadPosition *position, bool has_open_gap, Buf *record);
void position_close(ReadPosition *position);

/* For history = "partial": starts each partition at the first offset that Kafka still has. */
void position_start_partial(ReadPosition *position, size_t partition_count);

/* The topic has been seen for the first time, or has gained partitions. `end` is its end. */
void position_set_partitions(ReadPosition *position, const Offsets *end);

void position_note_topic(ReadPosition *position, const TopicStatus *topic_status);
void position_note_kafka_time(ReadPosition *position, int64_t time_ms);

/* Call it every turn. */
void position_poll(ReadPosition *position);

/* Moves past events that have been applied. */
void position_pass_events(ReadPosition *position, const Event *events, size_t count,
                          int64_t received_ms);

/* Moves to the end of a batch, past offsets without events. Returns whether there were any. */
bool position_pass_batch(ReadPosition *position, const Offsets *reached,
                         const TopicFingerprint *fingerprint);

/* Returns true if the source has caught up since the last call. */
bool position_check_caught_up(ReadPosition *position);

/* Goes back to the beginning of every partition except `partition`. */
void position_rewind_others(ReadPosition *position, int32_t partition);

/* Goes on at that offset in one partition, which need not have been read before. */
void position_skip_to(ReadPosition *position, size_t partition, int64_t next);

/* Goes back to offset 0 of every partition. */
void position_rewind_all(ReadPosition *position);

/* After a repair: goes on at those offsets, as if all before them had been read. */
void position_seek(ReadPosition *position, const Offsets *to);

/* Whether all that the topic held at some time after `since_ms` has been read. */
bool position_has_read_since(const ReadPosition *position, int64_t since_ms);

/* The first partition whose unread events Kafka has deleted, given the topic's start; or -1. */
int position_first_gap(const ReadPosition *position, const Offsets *low);
