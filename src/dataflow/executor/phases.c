/*
 * Takes a table through a barrier. Each phase hands out jobs to the shards, and the next begins
 * when those are done and no row is left in an exchange:
 *
 *   input ─▶ flushing, stage by stage ─┬▶ awaiting the other members ─▶ sealing ─┬▶ input
 *                                      ├▶ saving ────────────────────────────────┤
 *                                      └─────────────────────────────────────────┘
 *
 * A table flushes only after the tables that it reads have flushed for the same barrier. All tables
 * meet barriers in the order of their numbers, so none can wait for another in a circle.
 */
#include "executor_internal.h"
#include "freshet/base/clock.h"
#include "freshet/base/memory.h"

void barrier_announce(const Barrier *barrier)
{
    for (size_t i = 0; i < barrier->participant_count; i++) {
        Executor *executor = barrier->participants[i].executor;
        if (executor && executor->blocked_since_ms)
            executor_wake(executor);
    }
}

void barrier_release(Barrier *barrier)
{
    if (barrier->unpassed_count || !barrier->is_ended)
        return;
    pthread_mutex_destroy(&barrier->output_mutex);
    free(barrier->participants);
    free(barrier);
}

static void note_flushed(Executor *executor, Participant *participant)
{
    Barrier *barrier = participant->barrier;
    participant->has_flushed = true;
    executor->options.progress->flushed = barrier->number;
    barrier->is_abandoned |= barrier->kind == BARRIER_SEALS &&
                             (executor->is_stopped || error_is_set(&executor->failure));
    if (--barrier->unflushed_count == 0 || executor->options.mirror || barrier->is_abandoned)
        barrier_announce(barrier);
}

/* The last table to pass the barrier of a checkpoint starts the writing. */
static void pass_barrier(Executor *executor)
{
    Participant *participant = executor->first_step->participant;
    Barrier *barrier = participant->barrier;
    if (!participant->has_flushed)
        note_flushed(executor, participant);
    participant->has_passed = true;
    if (participant != executor->sealing)
        participant->executor = NULL;
    queue_remove_step(executor);
    executor->barrier_count--;
    executor->finished_count++;
    executor->phase = PHASE_INPUT;
    if (--barrier->unpassed_count == 0 && barrier->is_checkpoint && !barrier->is_ended)
        store_checkpoint_write(barrier->runtime->store);
    if (barrier->unpassed_count == 0 || barrier->is_abandoned)
        wakeup_signal(barrier->runtime->wakeup);
    barrier_release(barrier);
}

void executor_leave_barriers(Executor *executor)
{
    Participant *sealing = executor->sealing;
    executor->sealing = NULL;
    if (sealing) {
        sealing->executor = NULL;
        sealing->barrier->is_abandoned = true;
        barrier_announce(sealing->barrier);
    }
    while (executor->first_step->participant)
        pass_barrier(executor);
}

static bool inputs_have_flushed(const Executor *executor, const Barrier *barrier)
{
    for (size_t i = 0; i < executor->options.input_count; i++) {
        const BarrierProgress *progress = executor->options.inputs[i].progress;
        if (progress && progress->flushed < barrier->number)
            return false;
    }
    return true;
}

/* A table's state is of no use without that of the tables which it reads. */
static bool can_save(const Executor *executor, const Barrier *barrier)
{
    for (size_t i = 0; i < executor->options.input_count; i++) {
        const BarrierProgress *progress = executor->options.inputs[i].progress;
        if (progress && progress->saved != barrier->number)
            return false;
    }
    return !barrier->is_ended && !error_is_set(&executor->failure);
}

/* Replaces the row of clock_source, which holds now(). */
static void move_clock(Executor *executor, const Participant *participant)
{
    Value times[] = { value_int(participant->old_clock_us), value_int(participant->clock_us) };
    int64_t weights[] = { -1, 1 };
    size_t first = participant->old_clock_us == NO_CLOCK;
    Delta change = { 2 - first, 1, weights + first, (Value *[]){ times + first } };
    SharedDelta *rows = shared_delta_new(&change, &executor->options.runtime->queued_bytes);
    const Placement *placement = executor->options.placement;
    ParcelList parcels = { 0 };
    for (size_t i = 0; i < placement->exchange_count; i++) {
        if (placement->exchanges[i].source == &clock_source)
            parcels_route(&executor->shards[0], i, rows, NULL, &parcels);
    }
    parcels_deliver(executor, &parcels);
    shared_delta_release(rows);
}

static bool block(Executor *executor)
{
    if (!executor->blocked_since_ms)
        executor->blocked_since_ms = clock_steady_ms();
    return false;
}

static bool end_input(Executor *executor, const Participant *participant)
{
    Runtime *runtime = executor->options.runtime;
    if (step_has_deltas(executor->first_step))
        return false;
    if (!participant) {
        executor->failure_count = executor->failing_rows.count;
        if (runtime->awaits_idle)
            wakeup_signal(runtime->wakeup);
        return false;
    }
    if (!inputs_have_flushed(executor, participant->barrier))
        return block(executor);
    executor->blocked_since_ms = 0;
    executor->phase = PHASE_FLUSHING;
    executor->stage = 0;
    if (participant->clock_us != participant->old_clock_us)
        move_clock(executor, participant);
    return true;
}

/* A table that is saved counts as flushed only afterwards, so that its readers know the outcome. */
static void end_flush(Executor *executor, Participant *participant)
{
    Barrier *barrier = participant->barrier;
    for (size_t i = 0; i < executor->options.shard_count; i++)
        executor->shards[i].needs_flush = false;
    executor->has_unflushed_rows = false;
    executor->failure_count = executor->failing_rows.count;
    if (barrier->kind == BARRIER_SAVES && can_save(executor, barrier)) {
        executor->phase = PHASE_SAVING;
        shard_add_job(&executor->shards[0], JOB_SAVE);
        return;
    }
    if (barrier->kind == BARRIER_SEALS) {
        executor->awaits_ids = executor->missing_id_count > 0;
        barrier->wants_ids |= executor->awaits_ids;
        barrier->has_failing_rows |= participant->stops_at_failing_rows && executor->failure_count;
    }
    note_flushed(executor, participant);
    if (participant->result)
        executor->phase = PHASE_AWAITING_MEMBERS;
    else
        pass_barrier(executor);
}

static void flush_next_stage(Executor *executor, Participant *participant)
{
    const Placement *placement = executor->options.placement;
    if (executor->stage == placement->stage_count) {
        end_flush(executor, participant);
        return;
    }
    if (!pipeline_stage_holds_rows(placement, executor->stage++))
        return;
    for (size_t i = 0; i < executor->options.shard_count; i++) {
        if (executor->shards[i].needs_flush)
            shard_add_job(&executor->shards[i], JOB_FLUSH);
    }
}

/* Either all the members of a barrier are sealed, or none is. */
static bool begin_seal(Executor *executor, Participant *participant)
{
    const Barrier *barrier = participant->barrier;
    bool is_off = barrier->is_abandoned || barrier->wants_ids || barrier->has_failing_rows;
    if (!is_off && barrier->unflushed_count)
        return block(executor);
    executor->blocked_since_ms = 0;
    if (is_off) {
        pass_barrier(executor);
        return true;
    }
    executor->phase = PHASE_SEALING;
    participant->sealed = executor->result.published;
    for (size_t i = 0; i < executor->options.shard_count; i++) {
        Shard *shard = &executor->shards[i];
        shard->has_sealed = shard->has_pending || executor->options.spec->def.mappings.count;
        if (shard->has_sealed)
            shard_add_job(shard, JOB_SEAL);
    }
    return true;
}

static void end_seal(Executor *executor, Participant *participant)
{
    participant->has_sealed = executor->result.is_sealed = true;
    executor->result.sealed = participant->sealed;
    if (participant->barrier->is_ended)
        executor->settlement = JOB_UNSEAL;
    pass_barrier(executor);
}

static void settle(Executor *executor)
{
    if (executor->settlement == JOB_CONFIRM)
        result_note_confirmed(&executor->result);
    executor->result.is_sealed = false;
    for (size_t i = 0; i < executor->options.shard_count; i++) {
        Shard *shard = &executor->shards[i];
        if (shard->has_sealed)
            shard_add_job(shard, executor->settlement);
        shard->has_pending |= shard->has_sealed && executor->settlement == JOB_UNSEAL;
        shard->has_sealed = false;
    }
    executor->settlement = 0;
}

/* Ids are fetched when a barrier has waited for them, or when there are enough for a batch. */
static bool advance_ids(Executor *executor)
{
    IdBatch *ids = &executor->ids;
    uint64_t count = executor->missing_id_count;
    if (ids->stage == IDS_SUPPLIED) {
        ids->stage = IDS_APPLYING;
        executor->shards[0].needs_flush = true;
        shard_add_job(&executor->shards[0], JOB_SUPPLY_IDS);
        return true;
    }
    bool wants_any = executor->awaits_ids || executor->options.runtime->has_ids_at_hand;
    if (ids->stage != IDS_NONE || count < (wants_any ? 1 : IDS_PER_BATCH))
        return false;
    ids->stage = IDS_LISTING;
    shard_add_job(&executor->shards[0], JOB_LIST_IDS);
    return true;
}

/* Settlements and ids need not wait for the deltas before them, since the order changes nothing. */
bool executor_advance(Executor *executor)
{
    if (executor->settlement && executor->phase != PHASE_SAVING) {
        settle(executor);
        return true;
    }
    if (executor->phase == PHASE_INPUT && advance_ids(executor))
        return true;
    if (executor->parcel_count || executor->job_count || executor->is_dispatching)
        return false;

    Participant *participant = executor->first_step->participant;
    switch (executor->phase) {
    case PHASE_CLEARING:
        executor->phase = PHASE_INPUT;
        break;
    case PHASE_INPUT:
        return end_input(executor, participant);
    case PHASE_FLUSHING:
        flush_next_stage(executor, participant);
        break;
    case PHASE_AWAITING_MEMBERS:
        return begin_seal(executor, participant);
    case PHASE_SEALING:
        end_seal(executor, participant);
        break;
    case PHASE_SAVING:
        pass_barrier(executor);
        break;
    }
    return true;
}
