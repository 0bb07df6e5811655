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
#include "ops/output_buffer.h"
#include "function.h"

enum { OUTCOME_RESULTS, OUTCOME_FAILURE };

/* A unit that a run has reached, with each function's frame and state there. */
typedef struct Visit {
    Arena arena;
    bool exists;
    Unit unit;
    Progress *calls;
} Visit;

typedef struct WindowOp {
    Op op;
    const WindowPlan *plan;
    Partition partition;
    Map *records; /* maps (partition, unit) to its outcome and states, each with a length */
    Agenda agenda;
    Outbox outbox;
    Caller *callers;
    Visit visits[2];
    Visit *previous, *current;
    Arena run;
    Buf done; /* the position that the flush has reached */
    Buf key, encoded, outcome, states, state;
} WindowOp;

static void window_open(Op *op)
{
    WindowOp *self = (WindowOp *)op;
    self->plan = &op->plan->window;
    self->partition =
        (Partition){ .op = op, .rows = op_index(op, "rows"), .changes = op_index(op, "changes") };
    self->records = op_map(op, "records");
    self->agenda.index = op_index(op, "agenda");
    self->outbox.op = op;
    self->previous = &self->visits[0];
    self->current = &self->visits[1];
    self->callers = MEM_NEW(Caller, self->plan->call_count);
    for (size_t i = 0; i < self->plan->call_count; i++) {
        self->callers[i] = (Caller){ .plan = &self->plan->calls[i], .partition = &self->partition };
        caller_open(&self->callers[i], i);
    }
}

static void window_close(Op *op)
{
    WindowOp *self = (WindowOp *)op;
    for (size_t i = 0; i < self->plan->call_count; i++)
        caller_close(&self->callers[i]);
    free(self->callers);
    partition_free(&self->partition);
    agenda_free(&self->agenda);
    outbox_free(&self->outbox);
    arena_free(&self->visits[0].arena);
    arena_free(&self->visits[1].arena);
    arena_free(&self->run);
    Buf *bufs[] = { &self->done,    &self->key,    &self->encoded,
                    &self->outcome, &self->states, &self->state };
    for (size_t i = 0; i < COUNT_OF(bufs); i++)
        buf_free(bufs[i]);
}

static Bytes unit_key(const WindowOp *self, const Entry *entry)
{
    return self->plan->by_peers ? entry->peers : entry->key;
}

/* The key is valid until the next call. */
static MapKey record_key(WindowOp *self, const Entry *entry)
{
    self->key.len = 0;
    buf_put_bytes(&self->key, self->partition.key);
    buf_put_bytes(&self->key, unit_key(self, entry));
    return map_key(self->records, buf_bytes(&self->key));
}

static void show(WindowOp *self, const Entry *entry, Bytes outcome, int64_t weight)
{
    if (take_byte(&outcome) == OUTCOME_RESULTS) {
        outbox_put(&self->outbox, entry->row, outcome, weight);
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
    Partition *partition = &self->partition;
    const Bytes *keys = ordering_partitions(op, &self->plan->ordering, delta, &self->key);
    index_prepare(partition->rows, keys, delta->count, &op->scratch);
    index_prepare(partition->changes, keys, delta->count, &op->scratch);
    for (size_t row = 0; row < delta->count; row++) {
        partition->key = keys[row];
        if (!index_seek(partition->changes, partition->key, INDEX_FIRST, &(IndexRow){ 0 }))
            agenda_add(&self->agenda, partition->key);
        IndexRow change = partition_encode(op, delta, row, &self->encoded);
        index_add(partition->rows, partition->key, &change);
        index_add(partition->changes, partition->key, &change);

        Entry entry = entry_of(&change);
        MapKey key = record_key(self, &entry);
        for (size_t i = 0; i < self->plan->call_count; i++)
            caller_note(&self->callers[i], key.bytes, &entry);
        Bytes record;
        if (map_get(self->records, &key, &record))
            show(self, &entry, take_sized(&record), entry.weight);
    }
}

/* Makes the current context the previous one, and starts an empty one. */
static Visit *next_visit(WindowOp *self)
{
    Visit *visit = self->previous;
    self->previous = self->current;
    self->current = visit;
    arena_reset(&visit->arena);
    visit->calls = ARENA_NEW(&visit->arena, Progress, self->plan->call_count);
    return visit;
}

/*
 * Fills in the unit whose entry was just found. Returns its record, which is empty for a new unit.
 */
static Bytes open_unit(WindowOp *self, Visit *visit)
{
    Unit *unit = &visit->unit;
    Bytes key = unit_key(self, &unit->entry);
    unit->span = (Span){ key, place_past(&visit->arena, key) };
    unit->row = entry_values(&self->partition, &unit->entry, &visit->arena);
    MapKey stored = record_key(self, &unit->entry);
    Bytes record;
    return map_get(self->records, &stored, &record) ? arena_copy(&visit->arena, record)
                                                    : (Bytes){ 0 };
}

/* Loads the stored state of the unit before `position`, if any, for a run to continue from. */
static void resume(WindowOp *self, Bytes place)
{
    Visit *visit = next_visit(self);
    visit->exists = partition_previous(&self->partition, place, &visit->arena, &visit->unit.entry);
    Bytes record = visit->exists ? open_unit(self, visit) : (Bytes){ 0 };
    take_sized(&record);
    for (size_t i = 0; i < self->plan->call_count; i++) {
        Progress *progress = &visit->calls[i];
        progress->steady = true;
        progress->state = take_sized(&record);
        if (visit->exists)
            progress->extent = frame_extent(&self->partition, &self->plan->calls[i], &visit->unit,
                                            NULL, NULL, &visit->arena);
    }
}

/* Computes a call for the current unit, and adds to `outcome` and `states`. */
static void compute_call(WindowOp *self, size_t call, const Bytes *stored)
{
    Visit *visit = self->current;
    const Visit *previous = self->previous;
    const WindowCall *plan = &self->plan->calls[call];
    Progress *progress = &visit->calls[call];
    progress->extent = frame_extent(&self->partition, plan, &visit->unit,
                                    previous->exists ? &previous->unit : NULL,
                                    &previous->calls[call].extent, &visit->arena);
    Turn turn = { .unit = &visit->unit,
                  .extent = &progress->extent,
                  .previous = &previous->calls[call],
                  .stored = stored,
                  .arena = &visit->arena,
                  .state = &self->state };
    self->state.len = 0;
    Value result;
    Error err = { 0 };
    bool ok = caller_compute(&self->callers[call], &turn, &result, &err);
    progress->state = arena_copy(&visit->arena, buf_bytes(&self->state));
    progress->steady = stored && bytes_equal(*stored, progress->state);
    buf_put_sized(&self->states, progress->state);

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

static void show_anew(WindowOp *self, const Entry *entry, Bytes old_outcome)
{
    if (old_outcome.len)
        show(self, entry, old_outcome, -1);
    show(self, entry, buf_bytes(&self->outcome), 1);
}

static void show_unit(WindowOp *self, const Unit *unit, Bytes old_outcome)
{
    if (!self->plan->by_peers) {
        show_anew(self, &unit->entry, old_outcome);
        return;
    }
    Scan scan = { .partition = &self->partition,
                  .index = self->partition.rows,
                  .span = unit->span };
    for (Entry entry; scan_next(&scan, &entry);)
        show_anew(self, &entry, old_outcome);
}

/* Recomputes the current unit. Returns false if its record was already up to date. */
static bool revise_unit(WindowOp *self)
{
    Visit *visit = self->current;
    Bytes old_record = open_unit(self, visit);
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

    MapKey key = record_key(self, &visit->unit.entry);
    map_put(self->records, &key, buf_bytes(&self->encoded));
    if (!bytes_equal(buf_bytes(&self->outcome), old_outcome))
        show_unit(self, &visit->unit, old_outcome);
    return true;
}

static Span influence_of(const WindowOp *self, const Visit *visit)
{
    Span all = visit->calls[0].extent.influence;
    for (size_t i = 1; i < self->plan->call_count; i++) {
        Span span = visit->calls[i].extent.influence;
        all = (Span){ place_min(all.from, span.from), place_max(all.to, span.to) };
    }
    return all;
}

static Bytes run_start(WindowOp *self, const Entry *change)
{
    Bytes done = buf_bytes(&self->done);
    Bytes start = change->key;
    for (size_t i = 0; i < self->plan->call_count; i++) {
        const Frame *frame = &self->plan->calls[i].frame;
        start = place_min(start, frame_reach(&self->partition, frame, change, done, &self->run));
    }
    return place_max(start, done);
}

/*
 * Recomputes the run of units that `change` affects. Returns true if other changes remain, which
 * are at or after the position `*rest`.
 */
static bool run(WindowOp *self, const Entry *change, Bytes *rest)
{
    Partition *partition = &self->partition;
    Bytes place = run_start(self, change);
    resume(self, place);
    for (;;) {
        Visit *visit = next_visit(self);
        visit->exists =
            partition_next(partition, partition->rows, place, &visit->arena, &visit->unit.entry);
        if (!visit->exists)
            return false;
        bool revised = revise_unit(self);
        place = visit->unit.span.to;
        op_breathe(&self->op);

        Span influence = influence_of(self, visit);
        if (revised || !place_before(change->key, influence.from))
            continue;
        Entry next;
        if (!partition_next(partition, partition->changes, influence.from, &visit->arena, &next))
            return false;
        if (!place_before(next.key, influence.to)) {
            self->done.len = 0;
            buf_put_bytes(&self->done, place);
            *rest = next.key;
            return true;
        }
    }
}

/* Forgets the partition's changes, and the records of the units that they emptied. */
static void clear_changes(WindowOp *self)
{
    Partition *partition = &self->partition;
    for (IndexRow row = { 0 }; index_seek(partition->changes, partition->key, INDEX_LAST, &row);) {
        index_row_hold(&row, &self->encoded);
        Entry change = entry_of(&row);
        IndexRow first = { .order = unit_key(self, &change) };
        if (row.weight < 0 &&
            !(index_seek(partition->rows, partition->key, INDEX_AT_OR_AFTER, &first) &&
              bytes_starts_with(first.order, unit_key(self, &change)))) {
            MapKey key = record_key(self, &change);
            map_delete(self->records, &key);
        }
        row.weight = -row.weight;
        index_add(partition->changes, partition->key, &row);
        op_breathe(&self->op);
    }
}

static void flush_partition(WindowOp *self)
{
    Partition *partition = &self->partition;
    self->done.len = 0;
    Bytes rest = PLACE_FIRST;
    Entry change;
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
    while (agenda_take(&self->agenda, &self->partition.key))
        flush_partition(self);
    outbox_send(&self->outbox);
}

const OpClass op_window = {
    .size = sizeof(WindowOp),
    .open = window_open,
    .push = window_push,
    .flush = window_flush,
    .close = window_close,
};
