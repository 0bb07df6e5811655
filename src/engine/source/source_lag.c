/*
 * Only Kafka's answer about a topic's end proves that nothing is unread, and only as of the time
 * when it was asked. Between two answers, the timestamps of the events that are being read give a
 * more exact lag. They come from another machine's clock, so they count only between those times.
 */
#include "source_lag.h"

#include "freshet/base/clock.h"

/* Kafka is asked several times within this. */
enum { ANSWER_VALID_MS = 15000 };

int64_t lag_since_ms(int64_t start_ms)
{
    int64_t now_ms = clock_steady_ms();
    return now_ms - MIN(start_ms, now_ms);
}

void source_lag_start(SourceLag *lag, int64_t lag_ms)
{
    int64_t recorded_ms = clock_steady_ms() - MAX(lag_ms, 0);
    if (!lag->is_started)
        *lag = (SourceLag){ .is_started = true, .current_ms = recorded_ms, .is_new = lag_ms < 0 };
    else if (lag_ms >= 0)
        lag->current_ms = MAX(lag->current_ms, recorded_ms);
}

void source_lag_inherit(SourceLag *lag, const SourceLag *previous)
{
    *lag = *previous;
    lag->awaited_end = (Offsets){ 0 }; /* it was freed with the source */
}

void source_lag_free(SourceLag *lag)
{
    offsets_free(&lag->awaited_end);
}

void source_lag_note_topic(SourceLag *lag, const TopicStatus *topic_status)
{
    lag->has_answer = true;
    lag->asked_ms = topic_status->asked_ms;
}

/* The mirror has reached where the topic ended at that time. */
static void note_end_reached(SourceLag *lag, int64_t asked_ms, bool is_following)
{
    if (is_following) {
        lag->current_ms = MAX(lag->current_ms, asked_ms);
        lag->is_new = false;
    }
    lag->has_backlog = false;
}

static void compare_with_end(SourceLag *lag, const Offsets *read, const Offsets *end,
                             bool is_following)
{
    if (offsets_reach(read, end)) {
        note_end_reached(lag, lag->asked_ms, is_following);
        return;
    }
    if (lag->has_backlog && lag->awaited_end.count == 0) /* after source_lag_inherit */
        offsets_copy(&lag->awaited_end, end);
    if (lag->has_backlog && offsets_reach(read, &lag->awaited_end))
        note_end_reached(lag, lag->awaited_ms, is_following);
    if (!lag->has_backlog) {
        lag->has_backlog = true;
        lag->awaited_ms = lag->asked_ms;
        offsets_copy(&lag->awaited_end, end);
    }
}

void source_lag_update(SourceLag *lag, const ReadPosition *position, const SourceTopic *topic,
                       bool is_following, int64_t now_ms)
{
    if (topic->high.count > 0)
        compare_with_end(lag, &position->offsets, &topic->high, is_following);
    lag->is_end_known = lag->has_answer && now_ms < lag->asked_ms + ANSWER_VALID_MS && is_following;
    lag->is_current = lag->is_end_known && !lag->has_backlog;
}

int64_t source_lag_start_ms(const SourceLag *lag, const ReadPosition *position)
{
    if (lag->is_current)
        return NEVER_MS;
    if (!lag->has_backlog || !position->kafka_time_ms)
        return lag->current_ms;
    int64_t age_ms = clock_wall_ms() - position->kafka_time_ms;
    int64_t read_ms = MIN(clock_steady_ms() - age_ms, lag->awaited_ms);
    return lag->is_new ? read_ms : MAX(read_ms, lag->current_ms);
}
