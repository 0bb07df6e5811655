/*
 * Declares what the files of the executor share.
 *
 * The table's queue is a list of *steps*. A step has the deltas before one barrier, and the last
 * step has no barrier yet. A shard with room to spare *dispatches* deltas from the first step: it
 * routes their rows, and puts a *parcel* in the inbox of each shard that gets any. Once a step's
 * rows are all through, the table goes through the phases of its barrier (phases.c), and then on to
 * the next step.
 *
 * The runtime's mutex guards every field that is not marked otherwise, and is locked for every
 * function here that does not say otherwise.
 */
#pragma once

#include <sys/types.h>

#include "executor.h"
#include "freshet/dataflow/output.h"
#include "pending.h"

typedef struct Barrier Barrier;

typedef enum BarrierKind { BARRIER_FLUSHES, BARRIER_SEALS, BARRIER_SAVES } BarrierKind;

/* One table's part in a barrier. */
typedef struct Participant {
    Barrier *barrier;
    Executor *executor;             /* NULL once the barrier has no more to do with it */
    int64_t old_clock_us, clock_us; /* they differ if its clock is to move */
    bool stops_at_failing_rows;
    bool has_flushed;
    bool has_passed;

    /* A *member* is sealed. The others are only flushed, because members read them. */
    Result *result; /* the driver's, for a member; otherwise NULL */
    Output output;
    bool has_sealed;
    Checksum sealed;
} Participant;

struct Barrier {
    Runtime *runtime;
    BarrierKind kind;
    uint64_t number;
    bool stops_at_failing_rows;
    bool is_checkpoint;
    Participant *participants;
    size_t participant_count;

    size_t unflushed_count;
    size_t unpassed_count;
    size_t unsaved_count; /* also counts the tables that were left out from the start */
    bool wants_ids;
    bool has_failing_rows;
    bool is_abandoned;
    bool is_ended; /* the driver has let go of it; see `end` in barrier.c */
    pthread_mutex_t output_mutex;
};

typedef struct QueuedDelta {
    struct QueuedDelta *next;
    size_t input;
    SharedDelta *rows;
    size_t parcel_count; /* of it that are not through yet */
} QueuedDelta;

/* Its deltas in memory come before those in the file. */
typedef struct Step {
    struct Step *next;
    Participant *participant; /* NULL in the last step */
    QueuedDelta *first, *last;
    int fd; /* -1 without a file */
    off_t read_offset, end_offset;
} Step;

/* The rows of a delta that go to one shard. */
typedef struct Parcel {
    struct Parcel *next;
    SharedDelta *rows;
    QueuedDelta *origin; /* NULL unless it is from the queue */
    size_t shard, exchange;
    size_t size; /* its share of the delta's bytes */
    size_t count;
    uint32_t *indexes; /* they follow the struct, unless it has all the rows */
} Parcel;

typedef struct ParcelList {
    Parcel *first, *last;
    size_t size;
} ParcelList;

/* A shard does its jobs in this order, and before its parcels. */
typedef enum ShardJob {
    JOB_CLEAR_MIRROR = 1,
    JOB_CONFIRM = 2,
    JOB_UNSEAL = 4,
    JOB_SUPPLY_IDS = 8,
    JOB_LIST_IDS = 16,
    JOB_FLUSH = 32,
    JOB_SEAL = 64,
    JOB_SAVE = 128
} ShardJob;

typedef struct Shard {
    PoolTask task;
    Executor *executor;
    size_t index;
    const char *prefix;

    /* Only its task uses these, without the mutex. They are made when it first has work. */
    LongWork work;
    Pipeline *pipeline;
    Pending *pending;

    ParcelList *inboxes; /* by exchange */
    unsigned jobs;
    bool is_awake; /* its task will look for work again */
    bool needs_flush;
    bool has_pending;
    bool has_sealed;
    int64_t marked_run_ns; /* see LoadMark */
} Shard;

typedef enum Phase {
    PHASE_CLEARING, /* the mirror */
    PHASE_INPUT,
    PHASE_FLUSHING,
    PHASE_AWAITING_MEMBERS,
    PHASE_SEALING,
    PHASE_SAVING
} Phase;

typedef enum IdStage { IDS_NONE, IDS_LISTING, IDS_LISTED, IDS_SUPPLIED, IDS_APPLYING } IdStage;

/* The values whose ids are being fetched. The stage says who may use the entries. */
typedef struct IdBatch {
    IdStage stage;
    Arena arena;
    IdEntry *entries;
    size_t count;
} IdBatch;

/* To measure its delay, load.c notes what is in the queue, and waits until that is through. */
typedef struct LoadMark {
    uint64_t added_count;
    uint64_t finished_rows;
    int64_t previous_delay_ms; /* these two are of the time from the mark before until this one */
    uint64_t previous_rows;
    uint64_t finished_count;
    int64_t progress_ms; /* when that last changed */
} LoadMark;

struct Executor {
    ExecutorOptions options; /* constant */
    Arena arena;
    Shard *shards;
    OpCounters *counters;
    FailingRows failing_rows;
    pthread_mutex_t input_mutex; /* held for all of executor_enqueue; taken before the runtime's */

    Step *first_step, *last_step;
    bool is_dispatching;
    size_t queued_bytes;     /* of deltas in memory that are not through yet */
    size_t dispatched_bytes; /* the part of those that has been dispatched */
    uint64_t queued_rows;    /* in memory or in files */
    uint64_t spilled_rows;
    uint64_t finished_rows;
    size_t barrier_count;
    uint64_t added_count, finished_count; /* of deltas and barriers */
    Error failure;                        /* constant once it is set */

    size_t parcel_count, job_count; /* that are not done */
    bool has_unflushed_rows;        /* which the operators may be holding back */
    pthread_cond_t inbox_changed;   /* for shards that wait for room in another's inbox */
    size_t waiting_count;

    Phase phase;
    size_t stage;         /* the next to flush */
    Participant *sealing; /* in the last barrier that seals it, until the driver ends that */
    unsigned settlement;  /* JOB_CONFIRM or JOB_UNSEAL, if that is still to be handed out */
    Result result;
    bool is_saved; /* nothing has happened since */
    bool is_stopped;

    IdBatch ids;
    Arena highest_arena;
    IdEntry *highest_ids; /* by mapping, as of the last seal */

    /* The driver reads these without the mutex. */
    _Atomic uint64_t failure_count;
    _Atomic uint64_t missing_id_count;
    atomic_bool awaits_ids;
    _Atomic uint64_t mirror_rows;

    LoadMark mark;
    int64_t blocked_since_ms; /* 0 unless it waits for other tables */
};

static inline void executor_lock(const Executor *executor)
{
    pthread_mutex_lock(&executor->options.runtime->mutex);
}

static inline void executor_unlock(const Executor *executor)
{
    pthread_mutex_unlock(&executor->options.runtime->mutex);
}

/* inbox.c */

void shard_wake(Shard *shard);
void shard_add_job(Shard *shard, ShardJob job);

/* Sees to it that some shard looks for work. */
void executor_wake(Executor *executor);

/* Adds to `parcels` the rows that go through that exchange. The mutex need not be locked. */
void parcels_route(Shard *sender, size_t exchange, SharedDelta *rows, QueuedDelta *origin,
                   ParcelList *parcels);
void parcels_deliver(Executor *executor, ParcelList *parcels);

/* Takes about DELTA_ROWS rows from the shard's first inbox that has any, up to that exchange. */
Parcel *parcels_take(Shard *shard, size_t last_exchange);

/* Returns the rows of those parcels as one delta. The mutex need not be locked. */
Delta parcels_gather(const Parcel *parcels, Arena *arena);

/* Frees parcels that are through. */
void parcels_finish(Executor *executor, Parcel *parcels);

/* How many bytes of deltas make the table's queue full. */
size_t executor_queue_limit(const Executor *executor);

/* queue.c */

void queue_open(Executor *executor);
void queue_add_barrier(Executor *executor, Participant *participant);
bool step_has_deltas(const Step *step);

/* Removes the first step, with any deltas that it still has. */
void queue_remove_step(Executor *executor);

/* Dispatches some deltas, if it is time to, and returns whether it did. It unlocks meanwhile. */
bool queue_dispatch(Shard *shard);

/* phases.c */

/* Hands out the jobs that come next, if any can. Returns whether anything has changed. */
bool executor_advance(Executor *executor);

/* For an executor that has been stopped: takes it out of all its barriers. */
void executor_leave_barriers(Executor *executor);

/* Wakes the tables that may be waiting for something about the barrier. */
void barrier_announce(const Barrier *barrier);

/* Frees the barrier if nobody has any more use for it. */
void barrier_release(Barrier *barrier);

/* jobs.c. The shard's part of the store is locked, and the mutex is not. */

void shard_do_job(Shard *shard, ShardJob job);

/* Takes a delta of the result. This is a pipeline's `emit`, with a Shard as its context. */
void shard_take_result(void *context, const Delta *delta);

/* shard.c */

/* Takes over the shard's state from the store's root. The mutex is not locked for these two. */
void shard_open(Shard *shard, Executor *executor, size_t index);
void shard_close(Shard *shard, bool keeps_state);

/* The name of the map in which JOB_SAVE stores `result`. It is part of the stored format. */
#define SAVED_RESULT "saved"
