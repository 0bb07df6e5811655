/*
 * Builds the operators of a plan, and provides what they share: sending deltas to their parents,
 * naming their state, and the set of failing rows.
 *
 * That set is a map from (message, row as text) to a count. Retracting a row makes the same
 * expression fail in the same way, which subtracts the row again. So a table recovers by itself
 * when the row is corrected.
 */
#include "freshet/base/memory.h"
#include "freshet/ops/bag.h"
#include "freshet/types/row.h"
#include "freshet/types/utf8.h"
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

/* Creates one operator for each plan node, even if the node has several parents. */
static void add_ops(Pipeline *pipeline, const PlanNode *root)
{
    Arena *arena = &pipeline->arena;
    PlanList nodes = plan_list(arena, root);
    for (size_t id = 0; id < nodes.count; id++) {
        const OpClass *class = registry[nodes.items[id]->kind];
        Op *op = arena_zalloc(arena, class->size);
        *op = (Op){ .class = class, .plan = nodes.items[id], .pipeline = pipeline, .id = id };
        *ARENA_PUSH(arena, pipeline->ops, pipeline->op_count) = op;
        if (class->open)
            class->open(op);
    }
    for (size_t id = 0; id < nodes.count; id++) {
        for (size_t i = 0; i < nodes.items[id]->input_count; i++) {
            Op *input = pipeline->ops[plan_list_find(nodes, nodes.items[id]->inputs[i])];
            *ARENA_PUSH(arena, input->links, input->link_count) = (OpLink){ pipeline->ops[id], i };
        }
    }
}

Pipeline *pipeline_new(const PipelineOptions *options)
{
    Pipeline *pipeline = MEM_NEW(Pipeline, 1);
    Arena *arena = &pipeline->arena;
    pipeline->options = *options;
    pipeline->options.prefix = arena_strdup(arena, options->prefix);
    pipeline->failures =
        store_map(options->store, arena_printf(arena, "%sfailures", options->prefix));
    ids_open(pipeline);
    add_ops(pipeline, options->plan);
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

bool pipeline_has_bounded_fanout(const Pipeline *pipeline)
{
    for (size_t i = 0; i < pipeline->op_count; i++) {
        const PlanNode *plan = pipeline->ops[i]->plan;
        if (!(plan->kind == PLAN_SCAN || plan->kind == PLAN_FILTER || plan->kind == PLAN_PROJECT ||
              plan->kind == PLAN_UNION || plan->kind == PLAN_AGGREGATE ||
              (plan->kind == PLAN_TOP && plan->top.ranking == WINDOW_ROW_NUMBER)))
            return false;
    }
    return true;
}

void op_push(Op *op, size_t input, const Delta *delta)
{
    if (delta->count == 0)
        return;
    op->class->push(op, input, delta);
    arena_reset(&op->scratch);
}

void pipeline_push(Pipeline *pipeline, const SourceDef *source, const Delta *delta)
{
    for (size_t i = 0; i < pipeline->op_count; i++) {
        Op *op = pipeline->ops[i];
        if (op->plan->kind == PLAN_SCAN && op->plan->source == source)
            op_push(op, 0, delta);
    }
}

void pipeline_move_clock(Pipeline *pipeline, int64_t from_us, int64_t to_us)
{
    Value times[] = { value_int(from_us), value_int(to_us) };
    int64_t weights[] = { -1, 1 };
    size_t first = from_us == NO_CLOCK;
    Delta change = { 2 - first, 1, weights + first, (Value *[]){ times + first } };
    pipeline_push(pipeline, &clock_source, &change);
}

void pipeline_flush(Pipeline *pipeline)
{
    for (size_t i = pipeline->op_count; i-- > 0;) {
        Op *op = pipeline->ops[i];
        if (op->class->flush) {
            op->class->flush(op);
            arena_reset(&op->scratch);
        }
    }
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
    const PipelineOptions *options = &op->pipeline->options;
    op->rows_out += delta->count;
    for (size_t i = 0; i < op->link_count; i++)
        op_push(op->links[i].parent, op->links[i].input, delta);
    if (op->link_count == 0 && delta->count)
        options->emit(options->context, delta);
}

void op_emit_borrowing(Op *op, const Delta *delta)
{
    store_pin(op->pipeline->options.store);
    op_emit(op, delta);
    store_unpin(op->pipeline->options.store);
}

void op_allow_eviction(Op *op)
{
    if (++op->pipeline->eviction_calls % DELTA_ROWS == 0)
        store_maintain(op->pipeline->options.store, false);
}

Eval op_eval(Op *op, const Delta *input)
{
    return (Eval){ .arena = &op->scratch,
                   .zone = op->pipeline->options.zone,
                   .input = input,
                   .ids = &op->pipeline->ids.lookup };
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
    Pipeline *pipeline = op->pipeline;
    Buf text = { 0 }, scratch = { 0 };
    buf_put_sized(&text, bytes_str(message));
    row_format(schema, row, pipeline->options.zone, &text);
    MapKey key = map_key(pipeline->failures, buf_bytes(&text));
    count_add_stored(pipeline->failures, &key, weight, &scratch);
    buf_free(&text);
    buf_free(&scratch);
}

uint64_t pipeline_failure_count(const Pipeline *pipeline)
{
    return map_count(pipeline->failures);
}

size_t pipeline_failures(Pipeline *pipeline, size_t limit, Arena *arena, FailingRow **rows)
{
    size_t count = 0;
    *rows = NULL;
    for (MapCursor cursor = { 0 }; !cursor.done && count < limit;) {
        MapEntry *entries;
        size_t found = map_scan(pipeline->failures, &cursor, limit - count, arena, &entries);
        for (size_t i = 0; i < found && count < limit; i++) {
            FailingRow *row = ARENA_PUSH(arena, *rows, count);
            row->message = arena_string(arena, take_sized(&entries[i].key));
            row->row = arena_string(arena, entries[i].key);
            row->count = take_signed(&entries[i].value);
        }
    }
    return count;
}

bool pipeline_check_failing_rows(Pipeline *pipeline, Error *err)
{
    enum { SHOWN_CHARACTERS = 200 };
    Arena arena = { 0 };
    FailingRow *rows;
    bool ok = pipeline_failures(pipeline, 1, &arena, &rows) == 0;
    if (!ok) {
        Bytes row = bytes_str(rows[0].row);
        Bytes shown = utf8_prefix(row, SHOWN_CHARACTERS);
        unsigned long long count = pipeline_failure_count(pipeline);
        error_fill(err, SQLSTATE_DATA_EXCEPTION, "%s", rows[0].message);
        error_detail(err, "The query fails on %llu %s %.*s%s.", count,
                     count == 1 ? "row:" : "rows, such as", BYTES_ARGS(shown),
                     shown.len < row.len ? "..." : "");
    }
    arena_free(&arena);
    return ok;
}
