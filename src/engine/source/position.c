/* Moves a source's offsets, and notes when it has caught up. */
#include "position.h"

void position_open(ReadPosition *position, Bytes *record, bool stops_at_end)
{
    *position = (ReadPosition){ .stops_at_end = stops_at_end };
    if (record->len == 0)
        return;
    offsets_decode(&position->offsets, record);
    position->source_time_ms = take_signed(record);
    position->kafka_time_ms = take_signed(record);
    position->is_partial = take_byte(record);
    topic_fingerprint_decode(&position->fingerprint, record);
    position->has_skipped_offsets = take_byte(record);
}

void position_save(const ReadPosition *position, bool has_open_gap, Buf *record)
{
    offsets_encode(&position->offsets, record);
    buf_put_signed(record, position->source_time_ms);
    buf_put_signed(record, position->kafka_time_ms);
    buf_put_byte(record, position->is_partial);
    topic_fingerprint_encode(&position->fingerprint, record);
    buf_put_byte(record, position->has_skipped_offsets || has_open_gap);
}

void position_close(ReadPosition *position)
{
    offsets_free(&position->offsets);
    topic_fingerprint_free(&position->fingerprint);
    offsets_free(&position->first_end);
    read_to_end_clear(&position->read_to_end);
}

void position_start_partial(ReadPosition *position, size_t partition_count)
{
    position->is_partial = true;
    for (size_t i = 0; i < partition_count; i++)
        offsets_set(&position->offsets, i, OFFSET_BEGINNING);
}

void position_set_partitions(ReadPosition *position, const Offsets *end)
{
    Offsets *offsets = &position->offsets;
    if (position->partition_count == 0)
        offsets_copy(&position->first_end, end);
    position->partition_count = end->count;
    offsets_set(offsets, end->count - 1, offsets_get(offsets, end->count - 1));
    offsets->count = end->count;
}

void position_note_topic(ReadPosition *position, const TopicStatus *topic_status)
{
    position_poll(position);
    read_to_end_note_topic(&position->read_to_end, topic_status, &position->offsets);
}

void position_note_kafka_time(ReadPosition *position, int64_t time_ms)
{
    position->kafka_time_ms = MAX(position->kafka_time_ms, time_ms);
}

void position_poll(ReadPosition *position)
{
    read_to_end_note_offsets(&position->read_to_end, &position->offsets);
}

void position_pass_events(ReadPosition *position, const Event *events, size_t count,
                          int64_t received_ms)
{
    for (const Event *event = events; event < events + count; event++) {
        int64_t *next = &position->offsets.next[event->partition];
        position->has_skipped_offsets |= !position->caught_up && event->offset > *next;
        *next = event->offset + 1;
        position->source_time_ms = MAX(position->source_time_ms, event->time_ms);
    }
    position->received_ms = received_ms;
}

bool position_pass_batch(ReadPosition *position, const Offsets *reached,
                         const TopicFingerprint *fingerprint)
{
    bool moved = !offsets_reach(&position->offsets, reached);
    position->has_skipped_offsets |= moved && !position->caught_up;
    offsets_copy(&position->offsets, reached);
    topic_fingerprint_copy(&position->fingerprint, fingerprint);
    return moved;
}

bool position_check_caught_up(ReadPosition *position)
{
    if (position->caught_up || !offsets_reach(&position->offsets, &position->first_end))
        return false;
    position->caught_up = true;
    position->has_skipped_offsets = false;
    return true;
}

void position_rewind_others(ReadPosition *position, int32_t partition)
{
    Offsets *offsets = &position->offsets, *end = &position->first_end;
    for (size_t i = 0; i < offsets->count; i++) {
        offsets_set(end, i, MAX(offsets_get(end, i), offsets->next[i]));
        if (i != (size_t)partition)
            offsets->next[i] = OFFSET_BEGINNING;
    }
    position->caught_up = false;
}

void position_skip_to(ReadPosition *position, size_t partition, int64_t next)
{
    offsets_set(&position->offsets, partition, next);
}

void position_rewind_all(ReadPosition *position)
{
    for (size_t i = 0; i < position->offsets.count; i++)
        position->offsets.next[i] = 0;
}

void position_seek(ReadPosition *position, const Offsets *to)
{
    offsets_copy(&position->offsets, to);
    topic_fingerprint_free(&position->fingerprint);
    position->is_partial = false;
    position->caught_up = false;
}

/* With --until-caught-up, the read never goes past `first_end`, so catching up is enough. */
bool position_has_read_since(const ReadPosition *position, int64_t since_ms)
{
    return position->caught_up &&
           (position->stops_at_end || position->read_to_end.reached_ms > since_ms);
}

int position_first_gap(const ReadPosition *position, const Offsets *low)
{
    for (size_t i = 0; i < low->count; i++) {
        int64_t next = offsets_get(&position->offsets, i);
        if (next != OFFSET_BEGINNING && next < low->next[i])
            return (int)i;
    }
    return -1;
}
