/* Waits for one end of a topic at a time. */
#include "read_to_end.h"

void read_to_end_note_offsets(ReadToEnd *progress, const Offsets *read)
{
    if (progress->reached_ms < progress->asked_ms && offsets_reach(read, &progress->end))
        progress->reached_ms = progress->asked_ms;
}

void read_to_end_note_topic(ReadToEnd *progress, const TopicStatus *status, const Offsets *read)
{
    if (status->state == TOPIC_UNREACHABLE || progress->reached_ms < progress->asked_ms)
        return;
    offsets_copy(&progress->end, &status->high);
    progress->asked_ms = status->asked_ms;
    read_to_end_note_offsets(progress, read);
}

void read_to_end_clear(ReadToEnd *progress)
{
    offsets_free(&progress->end);
    *progress = (ReadToEnd){ 0 };
}
