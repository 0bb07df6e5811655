/* See compaction.h. */
#include "compaction.h"

#include "engine/state/state_directory.h"
#include "freshet/base/clock.h"
#include "freshet/base/log.h"
#include "source.h"

enum {
    DEFAULT_DELETE_RETENTION_MS = 24 * 60 * 60 * 1000, /* Kafka's, for a topic that does not say */
    BEHIND_MS = 10000, /* a feed that was at the end since then is ahead of the cleaner */
};

static const char *place_of(Arena *arena, const Feed *feed)
{
    return arena_printf(arena, LEDGER_ASIDE "%skeys", feed->prefix);
}

static void drop_keys(Feed *feed)
{
    Arena arena = { 0 };
    store_drop(feed->store, place_of(&arena, feed));
    feed->compaction.keys = NULL;
    arena_free(&arena);
}

void compaction_open(Feed *feed, Bytes *record)
{
    Compaction *compaction = &feed->compaction;
    bool is_format_1 = record->len == 0;
    compaction->current_ms = is_format_1 ? feed->kafka_time_ms : take_signed(record);
    compaction->has_markers = take_byte(record);
    compaction->was_current = is_format_1 ? feed->offsets.count > 0 : take_byte(record);
    compaction->check = take_byte(record) ? KEYS_DOUBTED : KEYS_TRUSTED;
    if (compaction->check)
        drop_keys(feed);
}

void compaction_save(const Compaction *compaction, Buf *record)
{
    buf_put_signed(record, compaction->current_ms);
    buf_put_byte(record, compaction->has_markers);
    buf_put_byte(record, compaction->was_current);
    buf_put_byte(record, compaction->check != KEYS_TRUSTED);
}

void compaction_close(Compaction *compaction)
{
    offsets_free(&compaction->low);
    offsets_free(&compaction->next);
}

void compaction_take_survey(Feed *feed, const Survey *survey)
{
    Compaction *compaction = &feed->compaction;
    compaction->cleanup = survey->cleanup;
    offsets_copy(&compaction->low, &survey->low);
    if (!compaction->current_ms)
        compaction->current_ms = clock_wall_ms();
}

static bool has_beginning(const Compaction *compaction)
{
    return offsets_reach(&(Offsets){ 0 }, &compaction->low);
}

/* Returns whether the cleaner may have made it. The topic's policy may have been another then. */
static bool note_gap(Feed *feed, int64_t length)
{
    Compaction *compaction = &feed->compaction;
    const Cleanup *cleanup = &compaction->cleanup;
    int64_t behind_ms = clock_wall_ms() - compaction->current_ms;
    bool may_compact = cleanup->compacts || !cleanup->known;
    if (compaction->has_markers && (!may_compact || (length == 1 && behind_ms < BEHIND_MS)))
        return false;
    compaction->gap_ms = clock_steady_ms();
    if (feed->source->key_count && (may_compact || has_beginning(compaction)) &&
        behind_ms > (cleanup->known ? cleanup->delete_retention_ms : DEFAULT_DELETE_RETENTION_MS))
        compaction->check = MAX(compaction->check, KEYS_DOUBTED);
    return cleanup->compacts && compaction->was_current &&
           !(compaction->has_markers && (length == 1 || behind_ms < BEHIND_MS));
}

static void note_keys(Compaction *compaction, const Event *events, size_t count)
{
    for (const Event *event = events; event < events + count; event++) {
        MapKey key = map_key(compaction->keys, event->key);
        map_put(compaction->keys, &key, (Bytes){ 0 });
    }
}

void compaction_note_events(Feed *feed, Event *events, size_t count)
{
    Compaction *compaction = &feed->compaction;
    offsets_copy(&compaction->next, &feed->offsets);
    for (Event *event = events; event < events + count; event++) {
        int64_t *next = &compaction->next.next[event->partition];
        if (event->offset > *next && *next != OFFSET_BEGINNING)
            event->follows_gap = note_gap(feed, event->offset - *next);
        *next = event->offset + 1;
    }
    if (compaction->keys)
        note_keys(compaction, events, count);
}

void compaction_note_arrival(Feed *feed, const Offsets *reached)
{
    bool is_end = !feed->has_goal || offsets_equal(&feed->goal, &feed->end);
    for (size_t i = 0; i < reached->count; i++) {
        int64_t next = offsets_get(&feed->offsets, i);
        if (reached->next[i] <= next || next == OFFSET_BEGINNING)
            continue;
        feed->compaction.has_markers |= is_end;
        note_gap(feed, reached->next[i] - next);
    }
}

static void start_reading(Feed *feed)
{
    Compaction *compaction = &feed->compaction;
    log_write(LOG_INFO,
              "source \"%s\": reading the keys of its topic again, since compaction may have "
              "removed deletes",
              feed->source->name.display);
    Arena arena = { 0 };
    compaction->keys = store_map(feed->store, place_of(&arena, feed));
    arena_free(&arena);
    compaction->lacks_keys = false;
    compaction->check = KEYS_READING;
    for (size_t i = 0; i < feed->offsets.count; i++)
        offsets_set(&compaction->next, i, feed->offsets.next[i] > 0 ? OFFSET_BEGINNING : 0);
    feed_pause(feed);
}

void compaction_take_batch(Feed *feed, Batch *batch)
{
    Compaction *compaction = &feed->compaction;
    note_keys(compaction, batch->events, batch->count);
    for (const Event *event = batch->events; event < batch->events + batch->count; event++)
        compaction->next.next[event->partition] = event->offset + 1;
    compaction->lacks_keys |= batch->unread_count > 0;
    if (batch->is_held)
        return;
    if (!error_is_set(&batch->error)) {
        offsets_copy(&compaction->next, &batch->reached);
        return;
    }
    feed_pause(feed);
    if (batch->bad_offset < 0) {
        error_move(&feed->failure, &batch->error);
        return;
    }
    compaction->lacks_keys = true;
    compaction->next.next[batch->bad_partition] = batch->bad_offset + 1;
}

static void finish_check(Feed *feed)
{
    Compaction *compaction = &feed->compaction;
    bool has_all =
        has_beginning(compaction) && !compaction->lacks_keys && !feed->mend.is_bootstrapped;
    uint64_t removed = mirror_keep_keys(feed->mirror, compaction->keys, has_all);
    drop_keys(feed);
    compaction->check = KEYS_TRUSTED;
    if (removed == 0)
        return;
    log_write(LOG_WARNING, "source \"%s\": removed %llu rows whose deletes compaction had removed",
              feed->source->name.display, (unsigned long long)removed);
    feed_note_repair(feed);
}

void compaction_steer(Feed *feed)
{
    Compaction *compaction = &feed->compaction;
    if (compaction->check == KEYS_READING && offsets_reach(&compaction->next, &feed->offsets)) {
        compaction->check = KEYS_FOLLOWING;
        compaction->gap_ms = clock_steady_ms();
        feed_pause(feed);
    }
    if (compaction->check == KEYS_READING || !feed_has_read_since(feed, compaction->gap_ms))
        return;
    if (compaction->gap_ms)
        mirror_end_gaps(feed->mirror);
    compaction->gap_ms = 0;
    compaction->was_current = true;
    if (compaction->noted_ms != feed->settling.settled_ms) {
        compaction->noted_ms = feed->settling.settled_ms;
        compaction->current_ms = clock_wall_ms() - (clock_steady_ms() - compaction->noted_ms);
    }
    if (compaction->check == KEYS_DOUBTED)
        start_reading(feed);
    else if (compaction->check == KEYS_FOLLOWING)
        finish_check(feed);
}

bool compaction_explain(const Feed *feed, Error *reason)
{
    if (feed->compaction.check == KEYS_TRUSTED)
        return false;
    error_fill(reason, SQLSTATE_WRONG_STATE,
               "topic \"%s\" was not read for longer than its delete.retention.ms, so compaction "
               "may have removed deletes",
               feed->source->topic);
    error_hint(reason, "Its keys are being read again, and then its tables go on.");
    return true;
}
