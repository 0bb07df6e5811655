/* Compares the offsets that have been read with one remembered end of the topic at a time. */
#include "read_to_end.h"

void read_to_end_note_offsets(ReadToEnd *read_to_end, const Offsets *offsets)
{
    if (read_to_end->reached_ms < read_to_end->asked_ms &&
        offsets_reach(offsets, &read_to_end->end))
        read_to_end->reached_ms = read_to_end->asked_ms;
}

void read_to_end_note_topic(ReadToEnd *read_to_end, const TopicStatus *topic_status,
                            const Offsets *offsets)
{
    if (topic_status->state == TOPIC_UNREACHABLE || read_to_end->reached_ms < read_to_end->asked_ms)
        return;
    offsets_copy(&read_to_end->end, &topic_status->high);
    read_to_end->asked_ms = topic_status->asked_ms;
    read_to_end_note_offsets(read_to_end, offsets);
}

void read_to_end_clear(ReadToEnd *read_to_end)
{
    offsets_free(&read_to_end->end);
    *read_to_end = (ReadToEnd){ 0 };
}
