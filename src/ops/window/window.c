/*
 * This operator computes the window functions that share one PARTITION BY and ORDER BY.
 *
 * Results are computed for units. A unit is one row, or one group of peers if no function can tell
 * peers apart. Each unit has a stored record with its outcome (the results, or an error message)
 * and each function's state. The rows that have been emitted are always exactly those whose unit
 * has a record, and they carry that record's outcome.
 *
 * A push only stores its changes. The flush then goes through each changed partition once, from
 * front to back, in runs. A run starts at the first unit whose frame contains the next change, and
 * continues from the record of the preceding unit. It ends at a unit whose record turns out
 * unchanged and which no further change can affect. So with lag, one change recomputes three rows;
 * with a running total, it recomputes the rows after it; and a million changes recompute each row
 * once.
 */
#include "freshet/base/memory.h"
#include "freshet/state/map.h"
#include "function.h"
#include "ops/output_buffer.h"

enum { OUTCOME_RESULTS, OUTCOME_FAILURE };

/* A unit that a run has reached, with each function's frame and state there. */
typedef struct UnitContext {
    Arena arena;
    bool exists;
    WindowUnit unit;
    FunctionState *calls;
} UnitContext;

typedef struct WindowOp {
    Op op;
    const WindowPlan *plan;
    WindowPartition partition;
    Map *records; /* maps (partition, unit) to its outcome and states, each with a length */
    DirtyPartitions dirty;
    OutputBuffer output;
    WindowEvaluator *evaluators;
    UnitContext contexts[2];
    UnitContext *previous, *current;
    Arena run;
    Buf done; /* the position that the flush has reached */
    Buf key, encoded, outcome, states, state;
} WindowOp;

static void window_open(Op *op)
{
    WindowOp *self = (WindowOp *)op;
    self->plan = &op->plan->window;
    self->partition = (WindowPartition){ .op = op,
                                         .rows = op_index(op, "rows"),
                                         .changes = op_index(op, "changes") };
    self->records = op_map(op, "records");
    self->dirty.index = op_index(op, "agenda");
    self->output.op = op;
    self->previous = &self->contexts[0];
    self->current = &self->contexts[1];
    self->evaluators = MEM_NEW(WindowEvaluator, self->plan->call_count);
    for (size_t i = 0; i < self->plan->call_count; i++) {
        self->evaluators[i] =
            (WindowEvaluator){ .plan = &self->plan->calls[i], .partition = &self->partition };
        evaluator_open(&self->evaluators[i], i);
    }
}

static void window_close(Op *op)
{
    WindowOp *self = (WindowOp *)op;
    for (size_t i = 0; i < self->plan->call_count; i++)
        evaluator_close(&self->evaluators[i]);
    free(self->evaluators);
    partition_free(&self->partition);
    dirty_partitions_free(&self->dirty);
    output_buffer_free(&self->output);
    arena_free(&self->contexts[0].arena);
    arena_free(&self->contexts[1].arena);
    arena_free(&self->run);
    Buf *bufs[] = { &self->done,    &self->key,    &self->encoded,
                    &self->outcome, &self->states, &self->state };
    for (size_t i = 0; i < COUNT_OF(bufs); i++)
        buf_free(bufs[i]);
}

static Bytes unit_key(const WindowOp *self, const WindowEntry *entry)
{
    return self->plan->by_peers ? entry->peers : entry->key;
}

/* The key is valid until the next call. */
static MapKey record_key(WindowOp *self, const WindowEntry *entry)
{
    self->key.len = 0;
    buf_put_bytes(&self->key, self->partition.key);
    buf_put_bytes(&self->key, unit_key(self, entry));
    return map_key(self->records, buf_bytes(&self->key));
}

static void emit_row(WindowOp *self, const WindowEntry *entry, Bytes outcome, int64_t weight)
{
    if (take_byte(&outcome) == OUTCOME_RESULTS) {
        output_buffer_put(&self->output, entry->row, outcome, weight);
        return;
    }
    Arena arena = { 0 };
    op_fail(&self->op, &self->op.plan->inputs[0]->schema,
            entry_values(&self->partition, entry, &arena), weight, arena_string(&arena, outcome));
    arena_free(&arena);
}

static void window_push(Op *op, size_t input, const Delta *delta)
{
    (void)input;
    WindowOp *self = (WindowOp *)op;
    WindowPartition *partition = &self->partition;
    const Bytes *keys = ordering_partitions(op, &self->plan->ordering, delta, &self->key);
    index_prepare(partition->rows, keys, delta->count, &op->scratch);
    index_prepare(partition->changes, keys, delta->count, &op->scratch);
    for (size_t row = 0; row < delta->count; row++) {
        partition->key = keys[row];
        if (!index_seek(partition->changes, partition->key, INDEX_FIRST, &(IndexRow){ 0 }))
            dirty_partitions_add(&self->dirty, partition->key);
        IndexRow change = partition_encode(op, delta, row, &self->encoded);
        index_add(partition->rows, partition->key, &change);
        index_add(partition->changes, partition->key, &change);

        WindowEntry entry = entry_of(&change);
        MapKey key = record_key(self, &entry);
        for (size_t i = 0; i < self->plan->call_count; i++)
            evaluator_record_change(&self->evaluators[i], key.bytes, &entry);
        Bytes record;
        if (map_get(self->records, &key, &record))
            emit_row(self, &entry, take_sized(&record), entry.weight);
    }
}

/* Makes the current context the previous one, and starts an empty one. */
static UnitContext *next_context(WindowOp *self)
{
    UnitContext *context = self->previous;
    self->previous = self->current;
    self->current = context;
    arena_reset(&context->arena);
    context->calls = ARENA_NEW(&context->arena, FunctionState, self->plan->call_count);
    return context;
}

/*
 * Fills in the unit whose entry was just found. Returns its record, which is empty for a new unit.
 */
static Bytes open_unit(WindowOp *self, UnitContext *context)
{
    WindowUnit *unit = &context->unit;
    Bytes key = unit_key(self, &unit->entry);
    unit->span = (RowSpan){ key, position_past(&context->arena, key) };
    unit->row = entry_values(&self->partition, &unit->entry, &context->arena);
    MapKey stored = record_key(self, &unit->entry);
    Bytes record;
    return map_get(self->records, &stored, &record) ? arena_copy(&context->arena, record)
                                                    : (Bytes){ 0 };
}

/* Loads the stored state of the unit before `position`, if any, for a run to continue from. */
static void resume(WindowOp *self, Bytes position)
{
    UnitContext *context = next_context(self);
    context->exists =
        partition_previous(&self->partition, position, &context->arena, &context->unit.entry);
    Bytes record = context->exists ? open_unit(self, context) : (Bytes){ 0 };
    take_sized(&record);
    for (size_t i = 0; i < self->plan->call_count; i++) {
        FunctionState *function_state = &context->calls[i];
        function_state->is_unchanged = true;
        function_state->state = take_sized(&record);
        if (context->exists)
            function_state->extent = frame_extent(&self->partition, &self->plan->calls[i],
                                                  &context->unit, NULL, NULL, &context->arena);
    }
}

/* Computes a call for the current unit, and adds to `outcome` and `states`. */
static void compute_call(WindowOp *self, size_t call, const Bytes *stored)
{
    UnitContext *context = self->current;
    const UnitContext *previous = self->previous;
    const WindowCall *plan = &self->plan->calls[call];
    FunctionState *function_state = &context->calls[call];
    function_state->extent = frame_extent(&self->partition, plan, &context->unit,
                                          previous->exists ? &previous->unit : NULL,
                                          &previous->calls[call].extent, &context->arena);
    EvaluatorInput in = { .unit = &context->unit,
                          .extent = &function_state->extent,
                          .previous = &previous->calls[call],
                          .stored = stored,
                          .arena = &context->arena,
                          .state = &self->state };
    self->state.len = 0;
    Value result;
    Error err = { 0 };
    bool ok = evaluator_compute(&self->evaluators[call], &in, &result, &err);
    function_state->state = arena_copy(&context->arena, buf_bytes(&self->state));
    function_state->is_unchanged = stored && bytes_equal(*stored, function_state->state);
    buf_put_sized(&self->states, function_state->state);

    if (self->outcome.data[0] == OUTCOME_RESULTS && ok) {
        value_encode(plan->type, result, &self->outcome);
    } else if (self->outcome.data[0] == OUTCOME_RESULTS) {
        self->outcome.len = 0;
        buf_put_byte(&self->outcome, OUTCOME_FAILURE);
        buf_put_str(&self->outcome, err.message);
    }
    if (!ok)
        error_clear(&err);
}

static void replace_row(WindowOp *self, const WindowEntry *entry, Bytes old_outcome)
{
    if (old_outcome.len)
        emit_row(self, entry, old_outcome, -1);
    emit_row(self, entry, buf_bytes(&self->outcome), 1);
}

static void replace_unit_rows(WindowOp *self, const WindowUnit *unit, Bytes old_outcome)
{
    if (!self->plan->by_peers) {
        replace_row(self, &unit->entry, old_outcome);
        return;
    }
    PartitionScan scan = { .partition = &self->partition,
                           .index = self->partition.rows,
                           .span = unit->span };
    for (WindowEntry entry; partition_scan_next(&scan, &entry);)
        replace_row(self, &entry, old_outcome);
}

/* Recomputes the current unit. Returns false if its record was already up to date. */
static bool recompute_unit(WindowOp *self)
{
    UnitContext *context = self->current;
    Bytes old_record = open_unit(self, context);
    Bytes old_states = old_record;
    Bytes old_outcome = take_sized(&old_states);
    self->outcome.len = self->states.len = self->encoded.len = 0;
    buf_put_byte(&self->outcome, OUTCOME_RESULTS);
    for (size_t i = 0; i < self->plan->call_count; i++) {
        Bytes stored = take_sized(&old_states);
        compute_call(self, i, old_record.len ? &stored : NULL);
    }
    buf_put_sized(&self->encoded, buf_bytes(&self->outcome));
    buf_put_bytes(&self->encoded, buf_bytes(&self->states));
    if (bytes_equal(buf_bytes(&self->encoded), old_record))
        return false;

    MapKey key = record_key(self, &context->unit.entry);
    map_put(self->records, &key, buf_bytes(&self->encoded));
    if (!bytes_equal(buf_bytes(&self->outcome), old_outcome))
        replace_unit_rows(self, &context->unit, old_outcome);
    return true;
}

static RowSpan influence_of(const WindowOp *self, const UnitContext *context)
{
    RowSpan all = context->calls[0].extent.influence;
    for (size_t i = 1; i < self->plan->call_count; i++) {
        RowSpan span = context->calls[i].extent.influence;
        all = (RowSpan){ position_min(all.from, span.from), position_max(all.to, span.to) };
    }
    return all;
}

static Bytes run_start(WindowOp *self, const WindowEntry *change)
{
    Bytes done = buf_bytes(&self->done);
    Bytes start = change->key;
    for (size_t i = 0; i < self->plan->call_count; i++) {
        const WindowFrame *frame = &self->plan->calls[i].frame;
        start = position_min(
            start, frame_first_affected(&self->partition, frame, change, done, &self->run));
    }
    return position_max(start, done);
}

/*
 * Recomputes the run of units that `change` affects. Returns true if other changes remain, which
 * are at or after the position `*rest`.
 */
static bool run(WindowOp *self, const WindowEntry *change, Bytes *rest)
{
    WindowPartition *partition = &self->partition;
    Bytes position = run_start(self, change);
    resume(self, position);
    for (;;) {
        UnitContext *context = next_context(self);
        context->exists = partition_next(partition, partition->rows, position, &context->arena,
                                         &context->unit.entry);
        if (!context->exists)
            return false;
        bool changed = recompute_unit(self);
        position = context->unit.span.to;
        op_allow_eviction(&self->op);

        RowSpan influence = influence_of(self, context);
        if (changed || !position_before(change->key, influence.from))
            continue;
        WindowEntry next;
        if (!partition_next(partition, partition->changes, influence.from, &context->arena, &next))
            return false;
        if (!position_before(next.key, influence.to)) {
            self->done.len = 0;
            buf_put_bytes(&self->done, position);
            *rest = next.key;
            return true;
        }
    }
}

/* Forgets the partition's changes, and the records of the units that they emptied. */
static void clear_changes(WindowOp *self)
{
    WindowPartition *partition = &self->partition;
    for (IndexRow row = { 0 }; index_seek(partition->changes, partition->key, INDEX_LAST, &row);) {
        index_row_copy(&row, &self->encoded);
        WindowEntry change = entry_of(&row);
        IndexRow first = { .order = unit_key(self, &change) };
        if (row.weight < 0 &&
            !(index_seek(partition->rows, partition->key, INDEX_AT_OR_AFTER, &first) &&
              bytes_starts_with(first.order, unit_key(self, &change)))) {
            MapKey key = record_key(self, &change);
            map_delete(self->records, &key);
        }
        row.weight = -row.weight;
        index_add(partition->changes, partition->key, &row);
        op_allow_eviction(&self->op);
    }
}

static void flush_partition(WindowOp *self)
{
    WindowPartition *partition = &self->partition;
    self->done.len = 0;
    Bytes rest = POSITION_FIRST;
    WindowEntry change;
    for (bool more = true; more;) {
        arena_reset(&self->run);
        more = partition_next(partition, partition->changes, rest, &self->run, &change) &&
               run(self, &change, &rest);
    }
    clear_changes(self);
}

static void window_flush(Op *op)
{
    WindowOp *self = (WindowOp *)op;
    while (dirty_partitions_take(&self->dirty, &self->partition.key))
        flush_partition(self);
    output_buffer_emit(&self->output);
}

const OpClass op_window = {
    .size = sizeof(WindowOp),
    .open = window_open,
    .push = window_push,
    .flush = window_flush,
    .close = window_close,
};
