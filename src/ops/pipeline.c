/*
 * Builds the operators of a plan, and provides what they share: sending deltas to their parents,
 * counting their rows and their time, naming their state, and dealing with rows that fail.
 */
#include "freshet/base/memory.h"
#include "freshet/types/row.h"
#include "pipeline_internal.h"

static const OpClass *const registry[PLAN_KIND_COUNT] = {
    [PLAN_SCAN] = &op_scan,
    [PLAN_ONE_ROW] = &op_values,
    [PLAN_VALUES] = &op_values,
    [PLAN_UNION] = &op_union,
    [PLAN_INTERSECT_EXCEPT] = &op_intersect_except,
    [PLAN_EXPAND] = &op_expand,
    [PLAN_THRESHOLD] = &op_threshold,
    [PLAN_FILTER] = &op_filter,
    [PLAN_PROJECT] = &op_project,
    [PLAN_AGGREGATE] = &op_aggregate,
    [PLAN_TOP] = &op_top,
    [PLAN_WINDOW] = &op_window,
    [PLAN_COPIES] = &op_copies,
    [PLAN_JOIN] = &op_join,
};

static void add_link(Pipeline *pipeline, Op *op, size_t parent, size_t input)
{
    *ARENA_PUSH(&pipeline->arena, op->links, op->link_count) =
        (OpLink){ parent == RESULT_OP ? NULL : pipeline->ops[parent], input,
                  placement_find_exchange(pipeline->options.placement, parent, input) };
}

/* Creates one operator for each plan node, even if the node has several parents. */
static void add_ops(Pipeline *pipeline)
{
    Arena *arena = &pipeline->arena;
    PlanList nodes = pipeline->options.placement->nodes;
    for (size_t id = 0; id < nodes.count; id++) {
        const OpClass *class = registry[nodes.items[id]->kind];
        Op *op = arena_zalloc(arena, class->size);
        *op = (Op){ .class = class, .plan = nodes.items[id], .pipeline = pipeline, .id = id };
        *ARENA_PUSH(arena, pipeline->ops, pipeline->op_count) = op;
        if (class->open)
            class->open(op);
    }
    add_link(pipeline, pipeline->ops[0], RESULT_OP, 0);
    for (size_t id = 0; id < nodes.count; id++) {
        for (size_t i = 0; i < nodes.items[id]->input_count; i++)
            add_link(pipeline, pipeline->ops[plan_list_find(nodes, nodes.items[id]->inputs[i])], id,
                     i);
    }
}

/* Adds the time since the last call to the running operator's, and returns that operator. */
static const Op *switch_to(Pipeline *pipeline, const Op *next)
{
    const Op *previous = pipeline->running;
    int64_t run_ns = pipeline->work.task ? pool_task_run_ns(pipeline->work.task) : 0;
    if (previous)
        pipeline->options.counters[previous->id].run_ns += run_ns - pipeline->counted_ns;
    pipeline->counted_ns = run_ns;
    pipeline->running = next;
    return previous;
}

Pipeline *pipeline_new(const PipelineOptions *options)
{
    Pipeline *pipeline = MEM_NEW(Pipeline, 1);
    pipeline->options = *options;
    pipeline->options.prefix = arena_strdup(&pipeline->arena, options->prefix);
    pipeline->work = long_work_of(options->store, options->task);
    ids_open(pipeline);
    add_ops(pipeline);
    return pipeline;
}

void pipeline_free(Pipeline *pipeline)
{
    for (size_t i = 0; i < pipeline->op_count; i++) {
        Op *op = pipeline->ops[i];
        if (op->class->close)
            op->class->close(op);
        arena_free(&op->scratch);
    }
    ids_close(pipeline);
    arena_free(&pipeline->arena);
    free(pipeline);
}

void op_push(Op *op, size_t input, const Delta *delta)
{
    if (delta->count == 0)
        return;
    const Op *caller = switch_to(op->pipeline, op);
    op->class->push(op, input, delta);
    arena_reset(&op->scratch);
    switch_to(op->pipeline, caller);
}

/* The time that this takes is no operator's. */
static void pass_out(Pipeline *pipeline, size_t exchange, const Delta *delta)
{
    const PipelineOptions *options = &pipeline->options;
    const Op *caller = switch_to(pipeline, NULL);
    if (exchange == NO_EXCHANGE)
        options->emit(options->context, delta);
    else
        options->send(options->context, exchange, delta);
    switch_to(pipeline, caller);
}

void pipeline_push(Pipeline *pipeline, size_t exchange, const Delta *delta)
{
    const Exchange *from = &pipeline->options.placement->exchanges[exchange];
    if (from->op == RESULT_OP)
        pass_out(pipeline, NO_EXCHANGE, delta);
    else
        op_push(pipeline->ops[from->op], from->input, delta);
}

void pipeline_flush(Pipeline *pipeline, size_t stage)
{
    for (size_t i = pipeline->op_count; i-- > 0;) {
        Op *op = pipeline->ops[i];
        const PlacedOp *placed = &pipeline->options.placement->ops[i];
        if (!op->class->flush || placed->stage != stage ||
            (placed->is_on_first && pipeline->options.shard > 0))
            continue;
        switch_to(pipeline, op);
        op->class->flush(op);
        arena_reset(&op->scratch);
    }
    switch_to(pipeline, NULL);
}

bool pipeline_stage_holds_rows(const Placement *placement, size_t stage)
{
    for (size_t i = 0; i < placement->nodes.count; i++) {
        if (placement->ops[i].stage == stage && registry[placement->nodes.items[i]->kind]->flush)
            return true;
    }
    return false;
}

static const char *state_name(Op *op, const char *name)
{
    Pipeline *pipeline = op->pipeline;
    return arena_printf(&pipeline->arena, "%s%zu/%s", pipeline->options.prefix, op->id, name);
}

Map *op_map(Op *op, const char *name)
{
    return store_map(op->pipeline->options.store, state_name(op, name));
}

Index *op_index(Op *op, const char *name)
{
    return store_index(op->pipeline->options.store, state_name(op, name));
}

void op_emit(Op *op, const Delta *delta)
{
    Pipeline *pipeline = op->pipeline;
    if (delta->count == 0 || !long_work_yield(&pipeline->work))
        return;
    pipeline->options.counters[op->id].rows_out += delta->count;
    for (const OpLink *link = op->links; link < op->links + op->link_count; link++) {
        if (link->parent && link->exchange == NO_EXCHANGE)
            op_push(link->parent, link->input, delta);
        else
            pass_out(pipeline, link->exchange, delta);
    }
}

void op_emit_borrowing(Op *op, const Delta *delta)
{
    store_pin(op->pipeline->options.store);
    op_emit(op, delta);
    store_unpin(op->pipeline->options.store);
}

/* An operator can work for long without emitting, and its time must show meanwhile. */
bool op_allow_eviction(Op *op)
{
    enum { STEPS_PER_COUNT = 4096 };
    Pipeline *pipeline = op->pipeline;
    if (pipeline->work.step_count % STEPS_PER_COUNT == 0)
        switch_to(pipeline, pipeline->running);
    return long_work_step(&pipeline->work);
}

size_t op_shard_count(const Op *op)
{
    const PipelineOptions *options = &op->pipeline->options;
    return options->placement->ops[op->id].is_on_first ? 1 : options->shard_count;
}

bool op_is_cancelled(const Op *op)
{
    return store_is_cancelled(op->pipeline->options.store);
}

Eval op_eval(Op *op, const Delta *input)
{
    return (Eval){ .arena = &op->scratch,
                   .zone = op->pipeline->options.zone,
                   .input = input,
                   .ids = &op->pipeline->ids.lookup,
                   .watch = &op->pipeline->work.watch };
}

bool op_handle_failed_row(Op *op, const Eval *eval, size_t row)
{
    const char *failure = eval->failures ? eval->failures[row] : NULL;
    if (failure && failure_is_missing_id(failure)) {
        ids_park(op, eval->input, row, bytes_str(failure));
    } else if (failure) {
        Value *values = ARENA_NEW(&op->scratch, Value, eval->input->width);
        delta_get(eval->input, row, values);
        op_fail(op, &op->plan->inputs[0]->schema, values, eval->input->weights[row], failure);
    }
    return failure != NULL;
}

void op_emit_evaluated(Op *op, const Eval *eval, const Value *condition, const Delta *output)
{
    if (!eval->failures && !condition) {
        op_emit(op, output);
        return;
    }
    uint32_t *kept = arena_alloc(&op->scratch, output->count * sizeof *kept);
    size_t count = 0;
    for (size_t i = 0; i < output->count; i++) {
        if (!op_handle_failed_row(op, eval, i) &&
            (!condition || (!condition[i].null && condition[i].i)))
            kept[count++] = (uint32_t)i;
    }
    Delta selected =
        count == output->count ? *output : delta_select(&op->scratch, output, kept, count);
    op_emit(op, &selected);
}

void op_fail(Op *op, const Schema *schema, const Value *row, int64_t weight, const char *message)
{
    if (op_is_cancelled(op))
        return;
    const PipelineOptions *options = &op->pipeline->options;
    Buf text = { 0 };
    row_format(schema, row, options->zone, &text);
    failing_rows_add(options->failing_rows, message, buf_bytes(&text), weight);
    buf_free(&text);
}
