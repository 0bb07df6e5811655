/*
 * Decides when a source waits for its tables.
 *
 * A source can be read faster than its tables can take the rows, so it waits while one of their
 * queues is full. But it does not wait for a *slow* table, which needs long to get through its
 * queue, as long as any other table could take more. The slow table's queue then goes to a file,
 * and that table falls behind alone. If all its tables are slow, the source waits while any of them
 * makes progress, since the backlog is better left in Kafka.
 */
#include <sys/statvfs.h>

#include "dataflow/executor/executor.h"
#include "freshet/base/clock.h"
#include "freshet/dataflow/dataflow.h"

enum {
    SLOW_MS = 50,
    STALLED_MS = 10000,
    LAGGING_MS = 1000,
    WORTH_WAITING_MS = 3000,
    POLL_INTERVAL_MS = 10,
    DISK_INTERVAL_MS = 1000,
    /* A backlog may have this many rows, plus twice as many as a build would have to scan. */
    TOLERATED_ROWS = 1000000,
};

static uint64_t rows_to_build(const TableNode *node)
{
    uint64_t count = 0;
    for (size_t i = 0; i < node->input_count; i++) {
        NodeInput from = node->inputs[i].from;
        count += from.source ? mirror_row_count(from.source->mirror)
                             : executor_mirror_rows(from.table->executor);
    }
    return count;
}

/* Updates the table's backlog. The runtime's mutex is locked. */
static ExecutorLoad measure(TableNode *node, int64_t now_ms)
{
    if (!node->executor)
        return (ExecutorLoad){ .is_idle = true };
    ExecutorLoad load = executor_measure(node->executor, now_ms);
    const DiskShortage *shortage = &node->disk_shortage;
    const Error *failure =
        shortage->needed_bytes && !shortage->has_dropped_state ? &shortage->error : load.failure;
    node->backlog = (Backlog){
        .rows = load.rows,
        .is_lagging = load.delay_ms > LAGGING_MS,
        .is_far_behind = load.delay_ms > LAGGING_MS &&
                         (load.stalled_ms > LAGGING_MS || load.remaining_ms > WORTH_WAITING_MS),
        .barrier_count = load.barrier_count,
        .has_room = !load.is_half_full && !shortage->needed_bytes,
        .is_overflowing = failure || (load.rows > TOLERATED_ROWS &&
                                      load.rows - TOLERATED_ROWS > 2 * rows_to_build(node)),
        .failure = failure,
    };
    return load;
}

static SourceDemand demand_of(const ExecutorLoad *load)
{
    if (!load->is_full)
        return DEMAND_ROWS;
    if (!load->has_spilled && MAX(load->delay_ms, load->blocked_ms) <= SLOW_MS)
        return DEMAND_PAUSE;
    return load->stalled_ms < STALLED_MS ? DEMAND_PAUSE_IF_ALL : DEMAND_NONE;
}

static void poll_disk(Dataflow *dataflow, int64_t now_ms)
{
    if (!dataflow->runtime.spill_dir || now_ms < dataflow->disk_checked_ms + DISK_INTERVAL_MS)
        return;
    dataflow->disk_checked_ms = now_ms;
    struct statvfs disk;
    if (statvfs(dataflow->runtime.spill_dir, &disk) == 0 && disk.f_blocks)
        dataflow_check_disk(dataflow, (uint64_t)disk.f_bavail * disk.f_frsize);
}

int64_t dataflow_poll(Dataflow *dataflow, int64_t now_ms)
{
    poll_disk(dataflow, now_ms);
    for (size_t i = 0; i < dataflow->source_count; i++)
        dataflow->sources[i]->demand = DEMAND_NONE;
    bool must_watch = false;
    pthread_mutex_lock(&dataflow->runtime.mutex);
    for (size_t i = 0; i < dataflow->table_count; i++) {
        TableNode *node = dataflow->tables[i];
        ExecutorLoad load = measure(node, now_ms);
        for (size_t n = 0; n < node->source_count; n++)
            node->sources[n]->demand = MAX(node->sources[n]->demand, demand_of(&load));
        /* A build that has room may be waiting for another table's mirror. */
        must_watch |= node->backlog.has_room && table_node_is_scanning(node);
    }
    pthread_mutex_unlock(&dataflow->runtime.mutex);

    for (size_t i = 0; i < dataflow->source_count; i++) {
        SourceNode *source = dataflow->sources[i];
        source->is_full = source->demand == DEMAND_PAUSE || source->demand == DEMAND_PAUSE_IF_ALL;
        must_watch |= source->is_full;
    }
    return must_watch ? now_ms + POLL_INTERVAL_MS : NEVER_MS;
}

static bool has_table_that_is(Dataflow *dataflow, bool (*test)(const ExecutorLoad *load))
{
    bool found = false;
    int64_t now_ms = clock_steady_ms();
    for (size_t i = 0; i < dataflow->table_count; i++) {
        ExecutorLoad load = measure(dataflow->tables[i], now_ms);
        found |= test(&load);
    }
    return found;
}

static void wait_while_any_is(Dataflow *dataflow, bool (*test)(const ExecutorLoad *load))
{
    Runtime *runtime = &dataflow->runtime;
    pthread_mutex_lock(&runtime->mutex);
    while ((runtime->awaits_idle = has_table_that_is(dataflow, test))) {
        pthread_mutex_unlock(&runtime->mutex);
        thread_pool_wait(runtime->pool, runtime->wakeup, NEVER_MS);
        pthread_mutex_lock(&runtime->mutex);
    }
    pthread_mutex_unlock(&runtime->mutex);
}

static bool is_working(const ExecutorLoad *load)
{
    return !load->is_idle;
}

static bool is_full(const ExecutorLoad *load)
{
    return load->is_full && !load->is_idle;
}

void dataflow_wait_until_idle(Dataflow *dataflow)
{
    wait_while_any_is(dataflow, is_working);
}

void dataflow_wait_for_room(Dataflow *dataflow)
{
    wait_while_any_is(dataflow, is_full);
}
