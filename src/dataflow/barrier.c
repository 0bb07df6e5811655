/* Starts and ends barriers. executor/phases.c takes each table through them. */
#include "freshet/dataflow/barrier.h"

#include <assert.h>

#include "dataflow/executor/executor_internal.h"
#include "freshet/base/clock.h"
#include "freshet/base/memory.h"

/* Returns with the runtime's mutex locked. */
static Barrier *begin(Runtime *runtime, BarrierKind kind)
{
    Barrier *barrier = MEM_NEW(Barrier, 1);
    pthread_mutex_init(&barrier->output_mutex, NULL);
    pthread_mutex_lock(&runtime->mutex);
    barrier->runtime = runtime;
    barrier->kind = kind;
    barrier->number = ++runtime->barrier_count;
    return barrier;
}

/* The result is valid until the next call. It is NULL if the table has been added already. */
static Participant *add_table(Barrier *barrier, TableNode *table, int64_t clock_us)
{
    if (table->last_barrier == barrier->number)
        return NULL;
    table->last_barrier = barrier->number;
    Participant *participant = MEM_PUSH(barrier->participants, barrier->participant_count);
    *participant = (Participant){ .barrier = barrier,
                                  .executor = table->executor,
                                  .stops_at_failing_rows = barrier->stops_at_failing_rows &&
                                                           table->on_error == ON_ERROR_FAIL,
                                  .old_clock_us = table->clock_us };
    if (table->reads_clock)
        table->clock_us = MAX(table->clock_us, clock_us);
    participant->clock_us = table->clock_us;
    return participant;
}

static void add_lineage(Barrier *barrier, const TableNode *table, int64_t clock_us)
{
    for (size_t i = 0; i < table->lineage_count; i++)
        add_table(barrier, table->lineage[i], clock_us);
}

static Barrier *start_and_unlock(Barrier *barrier)
{
    barrier->unflushed_count = barrier->unpassed_count = barrier->participant_count;
    for (size_t i = 0; i < barrier->participant_count; i++) {
        Participant *participant = &barrier->participants[i];
        Executor *executor = participant->executor;
        assert(!executor->is_stopped);
        executor->is_saved = false;
        if (participant->result)
            executor->sealing = participant;
        queue_add_barrier(executor, participant);
    }
    pthread_mutex_unlock(&barrier->runtime->mutex);
    return barrier;
}

Barrier *barrier_seal(const SealOptions *options)
{
    Barrier *barrier = begin(options->tables[0]->runtime, BARRIER_SEALS);
    barrier->stops_at_failing_rows = options->stops_at_failing_rows;
    for (size_t i = 0; i < options->count; i++) {
        TableNode *table = options->tables[i];
        assert(!table->result.is_sealed);
        table->result.is_sealed = true;
        Participant *member = add_table(barrier, table, options->clock_us);
        member->result = &table->result;
        if (options->outputs)
            member->output = options->outputs[i];
    }
    for (size_t i = 0; i < options->count; i++)
        add_lineage(barrier, options->tables[i], options->clock_us);
    return start_and_unlock(barrier);
}

void barrier_flush(TableNode *table)
{
    Barrier *barrier = begin(table->runtime, BARRIER_FLUSHES);
    add_lineage(barrier, table, NO_CLOCK);
    table->backlog.barrier_count++;
    barrier_end(start_and_unlock(barrier));
}

static bool has_inputs_in(const TableNode *table, const Barrier *barrier)
{
    for (size_t i = 0; i < table->input_count; i++) {
        const TableNode *input = table->inputs[i].from.table;
        if (input && input->last_barrier != barrier->number)
            return false;
    }
    return true;
}

Barrier *barrier_save(Dataflow *dataflow, bool (*is_wanted)(const TableNode *table),
                      bool is_checkpoint)
{
    Barrier *barrier = begin(&dataflow->runtime, BARRIER_SAVES);
    barrier->is_checkpoint = is_checkpoint;
    for (size_t i = 0; i < dataflow->table_count; i++) {
        TableNode *table = dataflow->tables[i];
        if (!table->executor || !is_wanted(table))
            continue;
        barrier->unsaved_count++;
        if (!table->executor->is_stopped && !table_node_is_far_behind(table) &&
            has_inputs_in(table, barrier))
            add_table(barrier, table, NO_CLOCK);
    }
    if (is_checkpoint && barrier->participant_count == 0)
        store_checkpoint_write(dataflow->store);
    return start_and_unlock(barrier);
}

bool barrier_has_left_out(const Barrier *barrier)
{
    pthread_mutex_lock(&barrier->runtime->mutex);
    bool has_left_out = barrier->unsaved_count > 0;
    pthread_mutex_unlock(&barrier->runtime->mutex);
    return has_left_out;
}

static BarrierOutcome outcome_of(const Barrier *barrier)
{
    return barrier->is_abandoned       ? BARRIER_ABANDONED
           : barrier->unpassed_count   ? BARRIER_RUNNING
           : barrier->wants_ids        ? BARRIER_WANTS_IDS
           : barrier->has_failing_rows ? BARRIER_FAILING
                                       : BARRIER_PASSED;
}

BarrierOutcome barrier_outcome(const Barrier *barrier)
{
    pthread_mutex_lock(&barrier->runtime->mutex);
    BarrierOutcome outcome = outcome_of(barrier);
    pthread_mutex_unlock(&barrier->runtime->mutex);
    return outcome;
}

void barrier_wait(const Barrier *barrier)
{
    while (barrier_outcome(barrier) == BARRIER_RUNNING)
        thread_pool_wait(barrier->runtime->pool, barrier->runtime->wakeup, NEVER_MS);
}

/* A member that is still being sealed unseals itself afterwards. */
static void release_member(Participant *member, bool has_passed)
{
    Executor *executor = member->executor;
    member->result->is_sealed = has_passed;
    member->result->sealed = member->sealed;
    if (member->has_sealed && !has_passed) {
        executor->settlement = JOB_UNSEAL;
        executor->is_saved = false;
    }
    executor->sealing = NULL;
    if (member->has_passed)
        member->executor = NULL;
    if (!has_passed)
        executor_wake(executor);
}

/* Jobs read `is_ended` under a mutex of their own, so that none is still using it afterwards. */
static BarrierOutcome end(Barrier *barrier, bool cancels)
{
    Runtime *runtime = barrier->runtime;
    pthread_mutex_t *user_mutex =
        barrier->is_checkpoint ? &runtime->checkpoint_mutex : &barrier->output_mutex;
    pthread_mutex_lock(user_mutex);
    pthread_mutex_lock(&runtime->mutex);
    barrier->is_abandoned |= barrier->kind == BARRIER_SEALS && (cancels || barrier->unpassed_count);
    barrier->is_ended = true;
    pthread_mutex_unlock(user_mutex);
    BarrierOutcome outcome = outcome_of(barrier);
    for (size_t i = 0; i < barrier->participant_count; i++) {
        Participant *participant = &barrier->participants[i];
        if (participant->result && participant->executor)
            release_member(participant, outcome == BARRIER_PASSED);
    }
    barrier_release(barrier);
    pthread_mutex_unlock(&runtime->mutex);
    return outcome;
}

BarrierOutcome barrier_end(Barrier *barrier)
{
    return end(barrier, false);
}

void barrier_cancel(Barrier *barrier)
{
    end(barrier, true);
}

/* Stopping a table also frees the tables that wait for it at an earlier barrier. */
void barrier_finish_before_close(Dataflow *dataflow, Barrier *barrier)
{
    enum { POLL_INTERVAL_MS = 20 };
    while (barrier_outcome(barrier) == BARRIER_RUNNING) {
        int64_t now_ms = clock_steady_ms();
        dataflow_poll(dataflow, now_ms);
        for (size_t i = dataflow->table_count; i-- > 0;) {
            const TableNode *table = dataflow->tables[i];
            if (table->executor && table_node_is_far_behind(table))
                executor_stop(table->executor);
        }
        thread_pool_wait(dataflow->pool, dataflow->runtime.wakeup, now_ms + POLL_INTERVAL_MS);
    }
    barrier_end(barrier);
}
