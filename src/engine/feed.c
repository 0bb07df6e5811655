/* Reading one topic into its mirror, and making sure that none of its history is missing. */
#include "feed.h"

#include "flow.h"
#include "freshet/base/log.h"
#include "freshet/base/memory.h"
#include "ledger.h"

void feed_open(Feed *feed, Arena *arena)
{
    feed->prefix = ledger_source_prefix(arena, feed->source);
    Bytes in;
    if (ledger_get(feed->store, feed->prefix, &in)) {
        offsets_decode(&feed->offsets, &in);
        feed->source_time_ms = take_signed(&in);
        feed->kafka_time_ms = take_signed(&in);
        feed->partial = take_byte(&in);
        witnesses_decode(&feed->witnesses, &in);
    }
    feed->incomplete = feed->partial && !feed->source->partial_history;
    feed->mirror = mirror_new(&(MirrorOptions){ .source = feed->source,
                                                .store = feed->store,
                                                .prefix = feed->prefix,
                                                .emit = readers_push,
                                                .context = &feed->readers });
}

void feed_save(Feed *feed)
{
    mirror_save(feed->mirror);
    Buf out = { 0 };
    offsets_encode(&feed->offsets, &out);
    buf_put_signed(&out, feed->source_time_ms);
    buf_put_signed(&out, feed->kafka_time_ms);
    buf_put_byte(&out, feed->partial);
    witnesses_encode(&feed->witnesses, &out);
    ledger_put(feed->store, feed->prefix, buf_bytes(&out));
    buf_free(&out);
}

void feed_close(Feed *feed)
{
    free(feed->drift);
    mirror_free(feed->mirror);
    arena_free(&feed->readers.scratch);
    offsets_free(&feed->offsets);
    witnesses_free(&feed->witnesses);
    offsets_free(&feed->end);
    offsets_free(&feed->goal);
    error_clear(&feed->outage);
    error_clear(&feed->holdup);
    error_clear(&feed->failure);
}

void feed_pause(Feed *feed)
{
    if (feed->reading)
        reader_read(feed->reader, feed->index, ++feed->epoch, NULL, NULL, NULL);
    feed->reading = false;
}

static bool has_goal(const Feed *feed, const Offsets *goal)
{
    if (!goal || !feed->has_goal)
        return !goal && !feed->has_goal;
    return offsets_reach(&feed->goal, goal) && offsets_reach(goal, &feed->goal);
}

void feed_read(Feed *feed, const Offsets *goal)
{
    if (feed->partitions == 0 || feed_is_stuck(feed) ||
        (goal && offsets_reach(&feed->offsets, goal))) {
        feed_pause(feed);
    } else if (!feed->reading || !has_goal(feed, goal)) {
        feed->reading = true;
        feed->has_goal = goal != NULL;
        if (goal)
            offsets_copy(&feed->goal, goal);
        reader_read(feed->reader, feed->index, ++feed->epoch, &feed->offsets, goal,
                    &feed->witnesses);
    }
}

bool feed_is_stuck(const Feed *feed)
{
    return error_is_set(&feed->failure) || feed->topic_state == TOPIC_MISSING;
}

bool feed_is_settled(const Feed *feed)
{
    return feed->caught_up || feed_is_stuck(feed);
}

/* There is nothing more to wait for, so what has been read is published now. */
static void hurry_dependants(Feed *feed)
{
    for (size_t i = 0; i < feed->dependant_count; i++) {
        if (feed->flow->stop_at_end || feed->dependants[i]->spec->def.freshness_ms)
            table_hurry(feed->dependants[i]);
    }
}

static void note_caught_up(Feed *feed)
{
    if (feed->caught_up || !offsets_reach(&feed->offsets, &feed->end))
        return;
    feed->caught_up = true;
    ledger_keep_source(feed->store, feed->prefix);
    hurry_dependants(feed);
}

static bool fail_incomplete(Feed *feed)
{
    feed->incomplete = true;
    error_fill(&feed->failure, SQLSTATE_WRONG_STATE,
               "the history of topic \"%s\" is incomplete: its beginning is gone from Kafka",
               feed->source->topic);
    error_detail(&feed->failure, "Rows that last changed before the oldest remaining event would "
                                 "be missing, so the tables that read it are left as they are.");
    error_hint(&feed->failure,
               "Restore the state folder; or have Debezium take a new snapshot, and set history = "
               "\"partial\" on the source to accept what the topic then holds.");
    return false;
}

static bool check_within(Feed *feed, const Offsets *offsets, const Survey *survey,
                         const char *whose)
{
    for (size_t i = 0; i < offsets->count; i++) {
        if (offsets->next[i] <= offsets_get(&survey->high, i))
            continue;
        error_fill(&feed->failure, SQLSTATE_WRONG_STATE,
                   "topic \"%s\" partition %zu ends at offset %lld, but %s has reached offset %lld",
                   feed->source->topic, i, (long long)offsets_get(&survey->high, i), whose,
                   (long long)offsets->next[i]);
        consumer_explain_other_topic(&feed->failure);
        return false;
    }
    return true;
}

/* Whether the topic, seen for the first time, carries on from the state and from the target. */
static bool check_history(Feed *feed, const Survey *survey)
{
    Offsets *offsets = &feed->offsets;
    const Offsets start = { 0 };
    if (offsets_reach(&start, offsets) && !offsets_reach(&start, &survey->low)) {
        if (!feed->source->partial_history)
            return fail_incomplete(feed);
        feed->partial = true;
        for (size_t i = 0; i < survey->low.count; i++)
            offsets_set(offsets, i, OFFSET_BEGINNING);
    }
    if (feed->incomplete)
        return fail_incomplete(feed);

    bool ok = check_within(feed, offsets, survey, "the state folder");
    for (size_t i = 0; ok && i < feed->dependant_count; i++) {
        const Table *table = feed->dependants[i];
        const char *whose =
            arena_printf(&feed->readers.scratch, "table \"%s\"", table->spec->def.name.display);
        ok = check_within(feed, table_floor(table, feed), survey, whose);
    }
    return ok;
}

void feed_take_survey(Feed *feed, Survey *survey)
{
    /* What comes back under the name may be another topic, which only a new read finds out. */
    if (survey->state != feed->topic_state && survey->state != TOPIC_UNREACHABLE)
        feed_pause(feed);
    feed->topic_state = survey->state;
    error_move(&feed->outage, &survey->error);
    if (survey->state != TOPIC_PRESENT || survey->high.count <= feed->partitions ||
        error_is_set(&feed->failure))
        return;
    if (feed->partitions == 0) {
        if (!check_history(feed, survey))
            return;
        offsets_copy(&feed->end, &survey->high);
    }
    /* Offsets that Kafka no longer has are found by the read, which then fails. */
    Offsets *offsets = &feed->offsets;
    feed->partitions = survey->high.count;
    offsets_set(offsets, feed->partitions - 1, offsets_get(offsets, feed->partitions - 1));
    offsets->count = feed->partitions;
    feed_pause(feed);
    note_caught_up(feed);
}

/* Reads the other partitions again, as the mirror asks. */
static void rewind_others(Feed *feed, int32_t partition)
{
    Offsets *offsets = &feed->offsets;
    log_write(LOG_INFO, "source \"%s\": reading again the rows that followed a TRUNCATE",
              feed->source->name.display);
    for (size_t i = 0; i < offsets->count; i++) {
        offsets_set(&feed->end, i, MAX(offsets_get(&feed->end, i), offsets->next[i]));
        if (i != (size_t)partition)
            offsets->next[i] = OFFSET_BEGINNING;
    }
    feed->caught_up = false;
    feed_pause(feed);
}

static void advance(Feed *feed, const Batch *batch, size_t applied, bool whole_batch)
{
    bool moved = applied > 0;
    for (const Event *event = batch->events; event < batch->events + applied; event++) {
        feed->offsets.next[event->partition] = event->offset + 1;
        feed->source_time_ms = MAX(feed->source_time_ms, event->time_ms);
    }
    if (whole_batch) {
        moved |= !offsets_reach(&feed->offsets, &batch->reached);
        offsets_copy(&feed->offsets, &batch->reached);
        witnesses_copy(&feed->witnesses, &batch->witnesses);
    }
    feed->kafka_time_ms = MAX(feed->kafka_time_ms, batch->kafka_time_ms);
    for (size_t i = 0; moved && i < feed->dependant_count; i++)
        table_note_input(feed->dependants[i], batch->received_ms);
}

static void note_drift(Feed *feed, const char *drift)
{
    if (!drift || (feed->drift && strcmp(drift, feed->drift) == 0))
        return;
    free(feed->drift);
    feed->drift = mem_strdup(drift);
    log_write(LOG_WARNING, "source \"%s\" has schema drift: %s", feed->source->name.display, drift);
}

void feed_take_batch(Feed *feed, Batch *batch)
{
    if (batch->epoch != feed->epoch)
        return;
    note_drift(feed, batch->drift);
    error_clear(&feed->holdup);
    if (batch->is_held && error_is(&batch->error, SQLSTATE_CONNECTION_FAILURE))
        error_copy(&feed->holdup, &batch->error);
    size_t applied;
    mirror_set_partitions(feed->mirror, feed->partitions);
    MirrorOutcome outcome =
        mirror_apply(feed->mirror, batch->events, batch->count, &applied, &feed->failure);
    advance(feed, batch, applied, applied == batch->count && !error_is_set(&batch->error));

    if (outcome == MIRROR_REWIND) {
        rewind_others(feed, batch->events[applied - 1].partition);
    } else if (outcome == MIRROR_FAILED) {
        const Event *event = &batch->events[applied];
        reader_blame(&feed->failure, feed->source, event->partition, event->offset);
    } else if (!batch->is_held) {
        error_move(&feed->failure, &batch->error);
    }
    if (error_is_set(&feed->failure)) {
        feed_pause(feed);
        hurry_dependants(feed);
    }
    note_caught_up(feed);
}
