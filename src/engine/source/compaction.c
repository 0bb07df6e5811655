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

static const char *place_of(Arena *arena, const Source *source)
{
    return arena_printf(arena, STATE_NOT_BACKED_UP "%skeys", source->prefix);
}

static void drop_keys(Source *source)
{
    Arena arena = { 0 };
    store_drop(source->store, place_of(&arena, source));
    source->compaction.keys = NULL;
    arena_free(&arena);
}

void compaction_open(Source *source, Bytes *record)
{
    Compaction *compaction = &source->compaction;
    bool is_format_1 = record->len == 0;
    compaction->current_ms = is_format_1 ? source->kafka_time_ms : take_signed(record);
    compaction->has_markers = take_byte(record);
    compaction->was_current = is_format_1 ? source->offsets.count > 0 : take_byte(record);
    compaction->check = take_byte(record) ? KEYS_DOUBTED : KEYS_TRUSTED;
    if (compaction->check)
        drop_keys(source);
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

void compaction_take_survey(Source *source, const Survey *survey)
{
    Compaction *compaction = &source->compaction;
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
static bool note_gap(Source *source, int64_t length)
{
    Compaction *compaction = &source->compaction;
    const Cleanup *cleanup = &compaction->cleanup;
    int64_t behind_ms = clock_wall_ms() - compaction->current_ms;
    bool may_compact = cleanup->compacts || !cleanup->known;
    if (compaction->has_markers && (!may_compact || (length == 1 && behind_ms < BEHIND_MS)))
        return false;
    compaction->gap_ms = clock_steady_ms();
    if (source->def->key_count && (may_compact || has_beginning(compaction)) &&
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

void compaction_note_events(Source *source, Event *events, size_t count)
{
    Compaction *compaction = &source->compaction;
    offsets_copy(&compaction->next, &source->offsets);
    for (Event *event = events; event < events + count; event++) {
        int64_t *next = &compaction->next.next[event->partition];
        if (event->offset > *next && *next != OFFSET_BEGINNING)
            event->follows_gap = note_gap(source, event->offset - *next);
        *next = event->offset + 1;
    }
    if (compaction->keys)
        note_keys(compaction, events, count);
}

void compaction_note_arrival(Source *source, const Offsets *reached)
{
    bool is_end = !source->has_goal || offsets_equal(&source->goal, &source->end);
    for (size_t i = 0; i < reached->count; i++) {
        int64_t next = offsets_get(&source->offsets, i);
        if (reached->next[i] <= next || next == OFFSET_BEGINNING)
            continue;
        source->compaction.has_markers |= is_end;
        note_gap(source, reached->next[i] - next);
    }
}

static void start_reading(Source *source)
{
    Compaction *compaction = &source->compaction;
    log_write(LOG_INFO,
              "source \"%s\": reading the keys of its topic again, since compaction may have "
              "removed deletes",
              source->def->name.display);
    Arena arena = { 0 };
    compaction->keys = store_map(source->store, place_of(&arena, source));
    arena_free(&arena);
    compaction->lacks_keys = false;
    compaction->check = KEYS_READING;
    for (size_t i = 0; i < source->offsets.count; i++)
        offsets_set(&compaction->next, i, source->offsets.next[i] > 0 ? OFFSET_BEGINNING : 0);
    source_pause(source);
}

void compaction_take_batch(Source *source, Batch *batch)
{
    Compaction *compaction = &source->compaction;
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
    source_pause(source);
    if (batch->bad_offset < 0) {
        error_move(&source->failure, &batch->error);
        return;
    }
    compaction->lacks_keys = true;
    compaction->next.next[batch->bad_partition] = batch->bad_offset + 1;
}

static void finish_check(Source *source)
{
    Compaction *compaction = &source->compaction;
    bool has_all =
        has_beginning(compaction) && !compaction->lacks_keys && !source->mend.is_bootstrapped;
    uint64_t removed = mirror_keep_keys(source->mirror, compaction->keys, has_all);
    drop_keys(source);
    compaction->check = KEYS_TRUSTED;
    if (removed == 0)
        return;
    log_write(LOG_WARNING, "source \"%s\": removed %llu rows whose deletes compaction had removed",
              source->def->name.display, (unsigned long long)removed);
    source_note_repair(source);
}

void compaction_steer(Source *source)
{
    Compaction *compaction = &source->compaction;
    if (compaction->check == KEYS_READING && offsets_reach(&compaction->next, &source->offsets)) {
        compaction->check = KEYS_FOLLOWING;
        compaction->gap_ms = clock_steady_ms();
        source_pause(source);
    }
    if (compaction->check == KEYS_READING || !source_has_read_since(source, compaction->gap_ms))
        return;
    if (compaction->gap_ms)
        mirror_end_gaps(source->mirror);
    compaction->gap_ms = 0;
    compaction->was_current = true;
    if (compaction->noted_ms != source->read_to_end.reached_ms) {
        compaction->noted_ms = source->read_to_end.reached_ms;
        compaction->current_ms = clock_wall_ms() - (clock_steady_ms() - compaction->noted_ms);
    }
    if (compaction->check == KEYS_DOUBTED)
        start_reading(source);
    else if (compaction->check == KEYS_FOLLOWING)
        finish_check(source);
}

bool compaction_explain(const Source *source, Error *reason)
{
    if (source->compaction.check == KEYS_TRUSTED)
        return false;
    error_fill(reason, SQLSTATE_WRONG_STATE,
               "topic \"%s\" was not read for longer than its delete.retention.ms, so compaction "
               "may have removed deletes",
               source->def->topic);
    error_hint(reason, "Its keys are being read again, and then its tables go on.");
    return true;
}
