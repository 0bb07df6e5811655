/* Measures a table: how far behind it is, and what it costs. */
#include "executor_internal.h"
#include "freshet/base/clock.h"

static void set_mark(Executor *executor)
{
    executor->mark.added_count = executor->added_count;
    executor->mark.finished_rows = executor->finished_rows;
    for (size_t i = 0; i < executor->options.shard_count; i++)
        executor->shards[i].marked_run_ns = pool_task_run_ns(&executor->shards[i].task);
}

/* Time spent waiting for a core does not count, since that is not the table's doing. */
static int64_t run_ms_since_mark(const Executor *executor)
{
    int64_t longest_ns = 0;
    for (size_t i = 0; i < executor->options.shard_count; i++) {
        const Shard *shard = &executor->shards[i];
        longest_ns = MAX(longest_ns, pool_task_run_ns(&shard->task) - shard->marked_run_ns);
    }
    return longest_ns / NS_PER_MS;
}

/* The first mark after a pause has no earlier delay to go by. */
static int64_t measure_delay_ms(Executor *executor)
{
    LoadMark *mark = &executor->mark;
    if (mark->added_count == 0) {
        mark->previous_delay_ms = 0;
        mark->previous_rows = 0;
        set_mark(executor);
    } else if (executor->finished_count >= mark->added_count) {
        mark->previous_delay_ms = run_ms_since_mark(executor);
        mark->previous_rows = executor->finished_rows - mark->finished_rows;
        set_mark(executor);
    }
    return MAX(mark->previous_delay_ms, run_ms_since_mark(executor));
}

static int64_t estimate_remaining_ms(const Executor *executor)
{
    const LoadMark *mark = &executor->mark;
    double spent_ms = (double)(mark->previous_delay_ms + run_ms_since_mark(executor));
    uint64_t rows = mark->previous_rows + executor->finished_rows - mark->finished_rows;
    return (int64_t)(spent_ms * (double)executor->queued_rows / (double)(rows + 1));
}

ExecutorLoad executor_measure(Executor *executor, int64_t now_ms)
{
    LoadMark *mark = &executor->mark;
    size_t limit = executor_queue_limit(executor);
    /* Rows that could not be read back from a file will never be finished. */
    bool has_queue = executor->finished_count < executor->added_count && !executor->is_stopped &&
                     !error_is_set(&executor->failure);
    if (!has_queue || mark->added_count == 0 || mark->finished_count != executor->finished_count)
        mark->progress_ms = now_ms;
    mark->finished_count = executor->finished_count;
    if (!has_queue)
        mark->added_count = 0;

    int64_t delay_ms = has_queue ? measure_delay_ms(executor) : 0;
    bool is_awake = false;
    for (size_t i = 0; i < executor->options.shard_count; i++)
        is_awake |= executor->shards[i].is_awake;
    return (ExecutorLoad){
        .is_idle = executor->is_stopped || (!has_queue && !is_awake),
        .is_full = executor->queued_bytes >= limit || executor->spilled_rows,
        .is_half_full = executor->queued_bytes >= limit / 2 || executor->spilled_rows,
        .has_spilled = executor->spilled_rows > 0,
        .barrier_count = executor->barrier_count,
        .rows = executor->queued_rows,
        .delay_ms = delay_ms,
        .remaining_ms = has_queue ? estimate_remaining_ms(executor) : 0,
        .blocked_ms = executor->blocked_since_ms ? now_ms - executor->blocked_since_ms : 0,
        .stalled_ms = now_ms - mark->progress_ms,
        .failure = error_is_set(&executor->failure) ? &executor->failure : NULL,
    };
}

uint64_t executor_mirror_rows(const Executor *executor)
{
    return executor->mirror_rows;
}

int64_t executor_cpu_ns(const Executor *executor)
{
    int64_t cpu_ns = 0;
    for (size_t i = 0; i < executor->options.shard_count; i++)
        cpu_ns += pool_task_cpu_ns(&executor->shards[i].task);
    return cpu_ns;
}

static void add_usage(StoreUsage *total, StoreUsage part)
{
    total->entries += part.entries;
    total->bytes += part.bytes;
}

StoreUsage executor_usage(const Executor *executor)
{
    StoreUsage usage = store_usage(executor->failing_rows.part, "");
    for (size_t i = 0; i < executor->options.shard_count; i++)
        add_usage(&usage, store_usage(executor->shards[i].work.store, ""));
    if (executor->options.mirror)
        add_usage(&usage, store_usage(executor->options.mirror_store, ""));
    return usage;
}

static StoreUsage usage_of_operator(const Executor *executor, size_t op, Arena *arena)
{
    StoreUsage usage = { 0 };
    for (size_t i = 0; i < executor->options.shard_count; i++) {
        const Shard *shard = &executor->shards[i];
        add_usage(&usage,
                  store_usage(shard->work.store, arena_printf(arena, "%s%zu/", shard->prefix, op)));
    }
    return usage;
}

/* Reading a thread's CPU time is slow, so the table's is divided by the operators' running time. */
TableProfile executor_profile(const Executor *executor, Arena *arena)
{
    const Placement *placement = executor->options.placement;
    TableProfile profile = {
        .shard_count = executor->options.shard_count,
        .nodes = placement->nodes,
        .ops = ARENA_NEW(arena, OpProfile, placement->nodes.count),
        .rest = { .state = executor_usage(executor), .cpu_ns = executor_cpu_ns(executor) },
    };
    double run_ns = 1;
    for (size_t i = 0; i < profile.shard_count; i++)
        run_ns += (double)pool_task_run_ns(&executor->shards[i].task);
    double cpu_share = (double)profile.rest.cpu_ns / run_ns;

    OpProfile *rest = &profile.rest;
    for (size_t i = 0; i < placement->nodes.count; i++) {
        OpProfile *op = &profile.ops[i];
        *op = (OpProfile){ .rows_out = executor->counters[i].rows_out,
                           .state = usage_of_operator(executor, i, arena),
                           .cpu_ns = (int64_t)(cpu_share * (double)executor->counters[i].run_ns),
                           .is_on_first = placement->ops[i].is_on_first };
        rest->cpu_ns -= MIN(op->cpu_ns, rest->cpu_ns);
        rest->state.entries -= MIN(op->state.entries, rest->state.entries);
        rest->state.bytes -= MIN(op->state.bytes, rest->state.bytes);
    }
    rest->rows_out = profile.ops[0].rows_out;
    for (size_t i = 0; i < placement->exchange_count; i++) {
        const Exchange *exchange = &placement->exchanges[i];
        if (!exchange->source)
            (exchange->op == RESULT_OP ? rest : &profile.ops[exchange->op])->has_exchange = true;
    }
    return profile;
}
