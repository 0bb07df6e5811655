/* Judges gaps in a source's offsets, and checks its keys against the topic when that is needed. */
#include "compaction.h"

#include "engine/state/state_directory.h"
#include "freshet/base/clock.h"
#include "freshet/base/log.h"
#include "freshet/cdc/mirror_topics.h"

enum {
    DEFAULT_DELETE_RETENTION_MS = 24 * 60 * 60 * 1000, /* Kafka's, for a topic that does not say */
    BEHIND_MS = 10000, /* a source that was at the end more recently is ahead of the cleaner */
};

static const char *keys_name(const Compaction *compaction, Arena *arena)
{
    return arena_printf(arena, STATE_NOT_BACKED_UP "%skeys", compaction->source.node->prefix);
}

static void drop_keys(Compaction *compaction)
{
    Arena arena = { 0 };
    store_drop(compaction->source.node->store, keys_name(compaction, &arena));
    compaction->keys = NULL;
    arena_free(&arena);
}

void compaction_open(Compaction *compaction, CompactionContext source, Bytes *record)
{
    *compaction = (Compaction){ .source = source };
    bool is_format_1 = record->len == 0;
    compaction->current_ms = is_format_1 ? source.position->kafka_time_ms : take_signed(record);
    compaction->has_markers = take_byte(record);
    compaction->was_current = is_format_1 ? source.position->offsets.count > 0 : take_byte(record);
    compaction->check = take_byte(record) ? KEY_CHECK_NEEDED : KEY_CHECK_NONE;
    if (compaction->check)
        drop_keys(compaction);
}

void compaction_save(const Compaction *compaction, Buf *record)
{
    buf_put_signed(record, compaction->current_ms);
    buf_put_byte(record, compaction->has_markers);
    buf_put_byte(record, compaction->was_current);
    buf_put_byte(record, compaction->check != KEY_CHECK_NONE);
}

void compaction_close(Compaction *compaction)
{
    offsets_free(&compaction->next);
}

void compaction_note_topic(Compaction *compaction)
{
    if (!compaction->current_ms)
        compaction->current_ms = clock_wall_ms();
}

void compaction_note_seek(Compaction *compaction)
{
    compaction->current_ms = 0;
}

static bool has_beginning(const Compaction *compaction)
{
    return offsets_are_at_start(&compaction->source.topic->low);
}

/*
 * Returns whether the cleaner may have removed events here that a running source would have read.
 * A topic that is not compacted now may have been so when the gap was made.
 */
static bool note_gap(Compaction *compaction, int64_t length)
{
    const CleanupPolicy *cleanup = &compaction->source.topic->cleanup;
    int64_t behind_ms = clock_wall_ms() - compaction->current_ms;
    bool may_compact = cleanup->compacts || !cleanup->known;
    if (compaction->has_markers && (!may_compact || (length == 1 && behind_ms < BEHIND_MS)))
        return false;
    compaction->gap_ms = clock_steady_ms();
    if (compaction->source.node->def->key_count && (may_compact || has_beginning(compaction)) &&
        behind_ms > (cleanup->known ? cleanup->delete_retention_ms : DEFAULT_DELETE_RETENTION_MS))
        compaction->check = MAX(compaction->check, KEY_CHECK_NEEDED);
    return cleanup->compacts && compaction->was_current &&
           !(compaction->has_markers && (length == 1 || behind_ms < BEHIND_MS));
}

static void note_keys(Compaction *compaction, const Event *events, size_t count)
{
    for (const Event *event = events; event < events + count; event++) {
        compaction->lacks_keys |= event->kafka_key == KAFKA_KEY_OTHER;
        MapKey key = map_key(compaction->keys, event->key);
        map_put(compaction->keys, &key, (Bytes){ 0 });
    }
}

/* Whether the offsets before the event had events that only the cleaner can have removed. */
static bool follows_cleaning(const Compaction *compaction, const Event *event, int64_t next)
{
    int64_t length = event->offset - MAX(next, 0);
    return compaction->source.topic->cleanup.compacts && next != OFFSET_BEGINNING &&
           length > compaction->has_markers;
}

void compaction_note_events(Compaction *compaction, Event *events, size_t count)
{
    offsets_copy(&compaction->next, &compaction->source.position->offsets);
    for (Event *event = events; event < events + count; event++) {
        int64_t *next = &compaction->next.next[event->partition];
        if (event->offset > *next && *next != OFFSET_BEGINNING)
            event->follows_gap = note_gap(compaction, event->offset - *next);
        compaction->was_cleaned |= follows_cleaning(compaction, event, *next);
        if (compaction->was_cleaned && event->kafka_key == KAFKA_KEY_OTHER) {
            mirror_doubt_compacted_keys(compaction->source.node->mirror);
            compaction->was_cleaned = false;
        }
        *next = event->offset + 1;
    }
    if (compaction->keys)
        note_keys(compaction, events, count);
}

void compaction_note_batch_end(Compaction *compaction, const Offsets *reached)
{
    const ReadPosition *position = compaction->source.position;
    const TopicRead *read = compaction->source.read;
    bool is_topic_end = !read->has_goal || offsets_equal(&read->goal, &position->first_end);
    for (size_t i = 0; i < reached->count; i++) {
        int64_t next = offsets_get(&position->offsets, i);
        if (reached->next[i] <= next || next == OFFSET_BEGINNING)
            continue;
        compaction->has_markers |= is_topic_end;
        note_gap(compaction, reached->next[i] - next);
    }
}

static void start_check(Compaction *compaction)
{
    const SourceNode *node = compaction->source.node;
    const Offsets *offsets = &compaction->source.position->offsets;
    log_write(LOG_INFO,
              "source \"%s\": reading the keys of its topic again, since compaction may have "
              "removed deletes",
              node->def->name.display);
    Arena arena = { 0 };
    compaction->keys = store_map(node->store, keys_name(compaction, &arena));
    arena_free(&arena);
    compaction->lacks_keys = false;
    compaction->check = KEY_CHECK_READING;
    for (size_t i = 0; i < offsets->count; i++)
        offsets_set(&compaction->next, i, offsets->next[i] > 0 ? OFFSET_BEGINNING : 0);
    topic_read_stop(compaction->source.read);
}

bool compaction_take_keys(Compaction *compaction, Batch *batch, Error *err)
{
    note_keys(compaction, batch->events, batch->count);
    for (const Event *event = batch->events; event < batch->events + batch->count; event++)
        compaction->next.next[event->partition] = event->offset + 1;
    compaction->lacks_keys |= batch->undecoded_count > 0;
    if (batch->will_retry)
        return true;
    if (!error_is_set(&batch->error)) {
        offsets_copy(&compaction->next, &batch->reached);
        return true;
    }

    topic_read_stop(compaction->source.read);
    if (batch->bad_offset < 0) {
        error_move(err, &batch->error);
        return false;
    }
    compaction->lacks_keys = true;
    compaction->next.next[batch->bad_partition] = batch->bad_offset + 1;
    return true;
}

static void start_removing(Compaction *compaction, bool is_bootstrapped)
{
    compaction->check = KEY_CHECK_REMOVING;
    compaction->has_all_keys =
        has_beginning(compaction) && !compaction->lacks_keys && !is_bootstrapped;
    compaction->has_removed = false;
    mirror_keep_keys(compaction->source.node->mirror, compaction->keys, compaction->has_all_keys,
                     &compaction->unlisted_count);
}

/* Returns true when the first rows have been removed, and again when all have been. */
static bool poll_removing(Compaction *compaction)
{
    const SourceNode *node = compaction->source.node;
    bool had_removed = compaction->has_removed;
    compaction->has_removed = compaction->has_all_keys && compaction->unlisted_count;
    if (mirror_is_busy(node->mirror))
        return compaction->has_removed && !had_removed;
    drop_keys(compaction);
    compaction->check = KEY_CHECK_NONE;
    if (compaction->has_removed)
        log_write(LOG_WARNING,
                  "source \"%s\": removed %llu rows whose deletes compaction had removed",
                  node->def->name.display, (unsigned long long)compaction->unlisted_count);
    return compaction->has_removed;
}

bool compaction_poll(Compaction *compaction, bool is_bootstrapped)
{
    const ReadPosition *position = compaction->source.position;
    if (compaction->check == KEY_CHECK_REMOVING)
        return poll_removing(compaction);
    if (compaction->check == KEY_CHECK_READING &&
        offsets_reach(&compaction->next, &position->offsets)) {
        compaction->check = KEY_CHECK_FINISHING;
        compaction->gap_ms = clock_steady_ms();
        topic_read_stop(compaction->source.read);
    }
    if (compaction->check == KEY_CHECK_READING ||
        !position_has_read_since(position, compaction->gap_ms))
        return false;

    if (compaction->gap_ms)
        mirror_end_gaps(compaction->source.node->mirror);
    compaction->gap_ms = 0;
    compaction->was_current = true;
    if (compaction->noted_ms != position->read_to_end.reached_ms) {
        compaction->noted_ms = position->read_to_end.reached_ms;
        compaction->current_ms = clock_wall_ms() - (clock_steady_ms() - compaction->noted_ms);
    }
    if (compaction->check == KEY_CHECK_NEEDED)
        start_check(compaction);
    if (compaction->check != KEY_CHECK_FINISHING || mirror_is_busy(compaction->source.node->mirror))
        return false;
    start_removing(compaction, is_bootstrapped);
    return poll_removing(compaction);
}

bool compaction_explain(const Compaction *compaction, Error *reason)
{
    if (compaction->check == KEY_CHECK_NONE)
        return false;
    error_fill(reason, SQLSTATE_WRONG_STATE,
               "topic \"%s\" was not read for longer than its delete.retention.ms, so compaction "
               "may have removed deletes",
               compaction->source.node->def->topic);
    error_hint(reason, "Its keys are being read again, and then its tables go on.");
    return true;
}
