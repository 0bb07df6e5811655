/* Takes a run through its steps, and gives up trying while runs are mostly wasted. */
#include "parallel_mirror.h"

#include "cdc/columns/added_columns.h"
#include "cdc/mirror/keyed_origins.h"
#include "freshet/base/memory.h"
#include "freshet/base/prefetch.h"
#include "key_range.h"

enum {
    MAX_RUN = 16384,
    HASHED_PER_PART = 1024,
    RANGES_PER_THREAD = 2,

    /* A shorter run saves less than it costs to wake the threads, which is about WAKING_COST. */
    MIN_RUN = 512,
    WAKING_COST = 256,
    /* A mirror's first events are tried in shorter runs too, so small inputs take the same path. */
    TRIAL_EVENTS = 4096,
    MIN_TRIAL_RUN = 4,

    /*
     * Each event earns one credit, and wasting the work of one event costs WASTE_PRICE. No run is
     * tried without credit, so about 3% of the work at most is wasted, whatever the events are.
     */
    WASTE_PRICE = 32,
    STATE_BYTES_PER_EVENT = 256, /* copying so much of the state costs as much as an event */
    MAX_CREDIT = MAX_RUN * WASTE_PRICE,
};

struct ParallelMirror {
    Mirror *mirror;
    KeyRange *ranges[MAP_RANGES_MAX];
    size_t range_count;
    int64_t credit;
    uint64_t event_count;     /* all since the mirror was opened */
    uint64_t run_event_count; /* those of them that were applied in runs */

    EventRun run;
    Arena arena;     /* for one run */
    Buf state;       /* the mirror's state before the run */
    Horizon horizon; /* likewise */
};

static size_t divide_rows(const Mirror *mirror)
{
    return map_divide(mirror->rows, RANGES_PER_THREAD * thread_pool_size(mirror->options.pool));
}

ParallelMirror *parallel_mirror_new(Mirror *mirror)
{
    ParallelMirror *parallel = MEM_NEW(ParallelMirror, 1);
    parallel->mirror = mirror;
    parallel->credit = MAX_CREDIT;
    divide_rows(mirror); /* this costs least while no entry is in memory */
    return parallel;
}

static void allocate_buffers(ParallelMirror *parallel)
{
    EventRun *run = &parallel->run;
    if (!run->keys) {
        run->keys = mem_alloc(MAX_RUN * sizeof(MapKey));
        run->deferred = mem_alloc(MAX_RUN * sizeof(DeferredChange *));
    }
    for (size_t count = divide_rows(parallel->mirror); parallel->range_count < count;)
        parallel->ranges[parallel->range_count++] = key_range_new(run);
    arena_reset(&parallel->arena);
}

/* They take a few megabytes, so a mirror keeps them only from one long run to the next. */
static void free_buffers(ParallelMirror *parallel)
{
    EventRun *run = &parallel->run;
    while (parallel->range_count)
        key_range_free(parallel->ranges[--parallel->range_count]);
    free(run->keys);
    free(run->deferred);
    run->keys = NULL;
    run->deferred = NULL;
    arena_free(&parallel->arena);
}

void parallel_mirror_free(ParallelMirror *parallel)
{
    free_buffers(parallel);
    buf_free(&parallel->state);
    horizon_free(&parallel->horizon);
    free(parallel);
}

/* With rows in doubt, any event may have to change the maps that list them. */
bool parallel_mirror_is_worthwhile(const ParallelMirror *parallel, size_t count)
{
    const Mirror *mirror = parallel->mirror;
    return count >= (parallel->event_count < TRIAL_EVENTS ? MIN_TRIAL_RUN : MIN_RUN) &&
           parallel->credit > 0 && !map_count(mirror->omitted) && !map_count(mirror->clashes);
}

void parallel_mirror_note_events(ParallelMirror *parallel, size_t count)
{
    parallel->event_count += count;
    parallel->credit = MIN(parallel->credit + (int64_t)count, MAX_CREDIT);
    if (count < MIN_RUN)
        free_buffers(parallel);
}

uint64_t parallel_mirror_event_count(const ParallelMirror *parallel)
{
    return parallel->run_event_count;
}

static void charge(ParallelMirror *parallel, size_t wasted_events)
{
    parallel->credit -= WASTE_PRICE * (int64_t)wasted_events;
}

static bool may_be_ordinary(const Event *event)
{
    return event->op == EVENT_NONE ||
           (event->op != EVENT_TRUNCATE && event->kafka_key == KAFKA_KEY_PRIMARY &&
            !event->before.len && !event->absent && !event->ambiguous);
}

static void hash_part(void *context, size_t part)
{
    ParallelMirror *parallel = context;
    EventRun *run = &parallel->run;
    size_t first = part * HASHED_PER_PART, end = MIN(first + HASHED_PER_PART, run->count);
    for (size_t i = first; i < end; i++) {
        prefetch_to_read(&run->events[i], 24 * sizeof(Event), sizeof(Event));
        prefetch_to_read(run->events[MIN(i + 12, end - 1)].key.data, 0, 1);
        prefetch_to_write(&run->keys[i], 32 * sizeof(MapKey), 1);
        if (!may_be_ordinary(&run->events[i])) {
            event_run_end_at(run, i);
            return;
        }
        run->keys[i] = map_key(parallel->mirror->rows, run->events[i].key);
        run->deferred[i] = NULL;
    }
}

/* Later events will change the partition before the range reads it, so it gets a copy. */
static MirrorOutcome enqueue(Mirror *mirror, const IncomingEvent *incoming, Error *err)
{
    (void)err;
    ParallelMirror *parallel = mirror->parallel;
    if (added_columns_must_note(mirror, incoming))
        return MIRROR_FAILED;
    if (keyed_ignores(mirror, incoming))
        return MIRROR_APPLIED;
    IncomingEvent *queued =
        key_range_push(parallel->ranges[map_range_of(mirror->rows, incoming->key->hash)]);
    *queued = *incoming;
    queued->partition =
        event_is_tombstone(incoming->event) || incoming->event->unchanged
            ? arena_memdup(&parallel->arena, incoming->partition, sizeof *incoming->partition)
            : NULL;
    return MIRROR_APPLIED;
}

static MirrorOutcome leave_rows_alone(Mirror *mirror, const IncomingEvent *incoming, Error *err)
{
    (void)mirror, (void)incoming, (void)err;
    return MIRROR_APPLIED;
}

/* The ranges see the tables and the suspect values as they are after the whole run. */
static uint64_t version_of(const Mirror *mirror)
{
    return mirror->tables.version + mirror->suspects.version;
}

/* Takes the run's events. Returns false if it has ended the run at one, which it has half taken. */
static bool take_events(ParallelMirror *parallel, EventApplier *apply)
{
    Mirror *mirror = parallel->mirror;
    EventRun *run = &parallel->run;
    uint64_t version = version_of(mirror);
    MirrorPartition *partition = NULL;
    for (size_t i = 0, count = run->count; i < count; i++) {
        prefetch_to_read(&run->events[i], 16 * sizeof(Event), sizeof(Event));
        prefetch_to_read(&run->keys[i], 32 * sizeof(MapKey), 1);
        MirrorOutcome outcome =
            mirror_take_event(mirror, &partition, &run->events[i], &run->keys[i], apply, NULL);
        if (outcome != MIRROR_APPLIED || version_of(mirror) != version) {
            event_run_end_at(run, i);
            return false;
        }
    }
    mirror_leave_partition(mirror, partition);
    return true;
}

static void restore_state(ParallelMirror *parallel)
{
    mirror_restore_state(parallel->mirror, buf_bytes(&parallel->state));
    horizon_copy(&parallel->mirror->horizon, &parallel->horizon);
}

static void plan(ParallelMirror *parallel)
{
    parallel->state.len = 0;
    mirror_encode_state(parallel->mirror, &parallel->state);
    charge(parallel, parallel->state.len / STATE_BYTES_PER_EVENT);
    horizon_copy(&parallel->horizon, &parallel->mirror->horizon);
    for (;; restore_state(parallel)) {
        for (size_t i = 0; i < parallel->range_count; i++)
            key_range_clear(parallel->ranges[i]);
        if (take_events(parallel, enqueue))
            return;
        charge(parallel, parallel->run.count / 8);
    }
}

/* Whether one range has most of the events, as it does if they are those of one hot key. */
static bool is_lopsided(const ParallelMirror *parallel)
{
    size_t total = 0, most = 0;
    for (size_t i = 0; i < parallel->range_count; i++) {
        total += key_range_event_count(parallel->ranges[i]);
        most = MAX(most, key_range_event_count(parallel->ranges[i]));
    }
    return 4 * most >= 3 * total;
}

static void apply_part(void *context, size_t part)
{
    ParallelMirror *parallel = context;
    key_range_apply(parallel->ranges[part], parallel->mirror);
}

static void apply(ParallelMirror *parallel)
{
    EventRun *run = &parallel->run;
    size_t planned = run->count;
    thread_pool_run(parallel->mirror->options.pool, parallel->range_count, apply_part, parallel);
    if (run->count == planned)
        return;
    charge(parallel, planned - run->count + run->count / 8);
    for (size_t i = 0; i < parallel->range_count; i++)
        key_range_undo(parallel->ranges[i]);
    restore_state(parallel);
    take_events(parallel, leave_rows_alone);
}

/* Only part 0 uses the store. It may emit too, but only rows that the run has not touched. */
static void publish_part(void *context, size_t part)
{
    ParallelMirror *parallel = context;
    if (part == 0)
        event_run_finish_deferred(&parallel->run, parallel->mirror);
    else
        key_range_emit(parallel->ranges[part - 1]);
}

size_t parallel_mirror_apply(ParallelMirror *parallel, const Event *events, size_t count)
{
    ThreadPool *pool = parallel->mirror->options.pool;
    EventRun *run = &parallel->run;
    mirror_flush(parallel->mirror);
    allocate_buffers(parallel);
    run->events = events;
    run->count = count = MIN(count, MAX_RUN);

    thread_pool_run(pool, (count + HASHED_PER_PART - 1) / HASHED_PER_PART, hash_part, parallel);
    if (run->count)
        plan(parallel);
    if (run->count)
        apply(parallel);
    if (run->count)
        thread_pool_run(pool, 1 + parallel->range_count, publish_part, parallel);

    if (run->count < MIN_RUN)
        charge(parallel, WAKING_COST);
    else if (is_lopsided(parallel))
        charge(parallel, run->count);
    parallel_mirror_note_events(parallel, run->count);
    parallel->run_event_count += run->count;
    return run->count;
}
