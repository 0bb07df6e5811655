/* Applies the events of one hash range, and keeps what is needed to emit or to undo them. */
#include "key_range.h"

#include "cdc/mirror/keyed_origins.h"
#include "freshet/base/memory.h"
#include "freshet/base/prefetch.h"

enum { PREFETCHED_KEYS = 128 };

/* What one event has done to its entry. Bytes whose `data` is NULL stand for nothing. */
typedef struct RowChange {
    const MapKey *key; /* an element of EventRun.keys */
    Bytes old_entry;
    Bytes retracted;
    Bytes inserted;
} RowChange;

/* The arguments of entry_account. */
struct DeferredChange {
    KeyedEntry stored;
    KeyedEntry next;
    bool has_next;
};

struct KeyRange {
    EventRun *run;
    IncomingEvent *queue;
    size_t queue_count, capacity;
    RowChange *changes; /* at most one for each event of the queue */
    size_t change_count;
    Arena arena; /* holds the bytes of the changes */
    Mirror mirror;
};

void event_run_end_at(EventRun *run, size_t index)
{
    size_t count = run->count;
    while (index < count && !atomic_compare_exchange_weak(&run->count, &count, index))
        continue;
}

void event_run_finish_deferred(const EventRun *run, Mirror *mirror)
{
    for (size_t i = 0, count = run->count; i < count; i++) {
        const DeferredChange *change = run->deferred[i];
        if (!change)
            continue;
        if (toast_may_move(&run->events[i], &change->stored))
            toast_pass_to_new_key(mirror, &run->events[i], &change->stored);
        entry_account(mirror, &run->keys[i], &change->stored,
                      change->has_next ? &change->next : NULL);
    }
}

KeyRange *key_range_new(EventRun *run)
{
    KeyRange *range = MEM_NEW(KeyRange, 1);
    range->run = run;
    range->mirror.range = range;
    return range;
}

void key_range_free(KeyRange *range)
{
    buf_free(&range->mirror.suspects.marks);
    mirror_free_buffers(&range->mirror);
    arena_free(&range->arena);
    free(range->queue);
    free(range->changes);
    free(range);
}

void key_range_clear(KeyRange *range)
{
    range->queue_count = 0;
}

IncomingEvent *key_range_push(KeyRange *range)
{
    if (range->queue_count == range->capacity) {
        range->capacity = 2 * range->capacity + 1;
        range->queue = mem_realloc(range->queue, range->capacity * sizeof *range->queue);
        range->changes = mem_realloc(range->changes, range->capacity * sizeof *range->changes);
    }
    IncomingEvent *queued = &range->queue[range->queue_count++];
    prefetch_to_write(queued, 16 * sizeof *queued, sizeof *queued);
    return queued;
}

size_t key_range_event_count(const KeyRange *range)
{
    return range->queue_count;
}

/* The copy lacks the maps that no ordinary event uses, so a mistake here cannot go unnoticed. */
static void copy_mirror(Mirror *copy, const Mirror *mirror)
{
    Buf marks = copy->suspects.marks;
    memcpy(copy, mirror, offsetof(Mirror, range));
    copy->suspects.marks = marks;
    copy->suspects.is_copy = true;
    copy->recent = copy->waiting = copy->saved = copy->lookups.list = NULL;
}

static bool is_ordinary(const Mirror *mirror, const IncomingEvent *incoming,
                        const KeyedEntry *stored)
{
    const Event *event = incoming->event;
    return toast_is_within_key(event, stored) && keyed_has_no_rival(mirror, incoming, stored) &&
           (!stored->found || stored->partition == event->partition ||
            keyed_is_from_upstream(mirror, event, stored));
}

static size_t index_of(const KeyRange *range, const MapKey *key)
{
    return (size_t)(key - range->run->keys);
}

/* Returns false if the event is not ordinary. The plan has assumed that it is no repeat. */
static bool apply_event(KeyRange *range, const IncomingEvent *incoming, Error *err)
{
    Mirror *mirror = &range->mirror;
    RowChange *change = &range->changes[range->change_count];
    prefetch_to_write(change, 8 * sizeof *change, sizeof *change);
    prefetch_to_write(range->arena.next, 8 * CACHE_LINE, CACHE_LINE);
    *change = (RowChange){ .key = incoming->key };
    KeyedEntry stored = { 0 };
    Bytes value;
    if (map_get(mirror->rows, incoming->key, &value)) {
        change->old_entry = arena_copy(&range->arena, value);
        stored = entry_decode(change->old_entry);
    }
    return is_ordinary(mirror, incoming, &stored) &&
           keyed_apply_to(mirror, incoming, &stored, err) == MIRROR_APPLIED &&
           !mirror->suspects.lacks_batch;
}

void key_range_record(KeyRange *range, const KeyedEntry *stored, const KeyedEntry *next,
                      bool retracts, bool inserts)
{
    Arena *arena = &range->arena;
    RowChange *change = &range->changes[range->change_count++];
    size_t index = index_of(range, change->key);
    if (retracts)
        change->retracted = stored->row;
    if (inserts) {
        bool is_as_sent = next->row.data == range->run->events[index].row.data;
        change->inserted = is_as_sent ? next->row : arena_copy(arena, next->row);
    }
    if (!entry_needs_accounting(&range->mirror, stored, next))
        return;
    DeferredChange *deferred = range->run->deferred[index] = ARENA_NEW(arena, DeferredChange, 1);
    deferred->stored = *stored;
    deferred->has_next = next != NULL;
    if (next)
        deferred->next =
            (KeyedEntry){ .flags = next->flags, .marks = arena_copy(arena, next->marks) };
}

/* Other threads have written the events, so they too are far from this one's cache. */
static void prefetch(KeyRange *range, const IncomingEvent *queued, size_t count)
{
    MapKey keys[PREFETCHED_KEYS];
    for (size_t i = 0; i < count; i++) {
        keys[i] = *queued[i].key;
        __builtin_prefetch(keys[i].bytes.data);
        prefetch_to_read(queued[i].event, 0, sizeof(Event));
    }
    map_prefetch(range->mirror.rows, keys, count);
}

void key_range_apply(KeyRange *range, const Mirror *mirror)
{
    copy_mirror(&range->mirror, mirror);
    arena_reset(&range->arena);
    range->change_count = 0;
    Error err = { 0 };
    for (size_t i = 0; i < range->queue_count; i++) {
        const IncomingEvent *incoming = &range->queue[i];
        size_t index = index_of(range, incoming->key);
        if (index >= range->run->count)
            break;
        if (i % PREFETCHED_KEYS == 0)
            prefetch(range, incoming, MIN(range->queue_count - i, PREFETCHED_KEYS));
        if (!apply_event(range, incoming, &err))
            event_run_end_at(range->run, index);
    }
    error_clear(&err);
}

void key_range_undo(KeyRange *range)
{
    for (; range->change_count; range->change_count--) {
        const RowChange *change = &range->changes[range->change_count - 1];
        if (index_of(range, change->key) < range->run->count)
            return;
        if (change->old_entry.data)
            map_put(range->mirror.rows, change->key, change->old_entry);
        else
            map_delete(range->mirror.rows, change->key);
    }
}

void key_range_emit(KeyRange *range)
{
    for (size_t i = 0; i < range->change_count; i++) {
        const RowChange *change = &range->changes[i];
        if (change->retracted.data)
            mirror_emit_borrowed(&range->mirror, change->key, change->retracted, -1);
        if (change->inserted.data)
            mirror_emit_borrowed(&range->mirror, change->key, change->inserted, 1);
    }
    mirror_flush(&range->mirror);
}
