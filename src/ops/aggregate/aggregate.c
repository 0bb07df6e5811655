/*
 * This operator implements GROUP BY and DISTINCT.
 *
 * A group is stored under its key, as its row count, the representations of the key, and its
 * accumulators. Decoding that and emitting a result for every input row would cost more than the
 * aggregation itself. So a group is decoded at its first change in a step, and then stays "open" in
 * memory. At the flush, each open group is stored and emits one retraction and one insertion,
 * however many rows it received.
 *
 * Where equal keys can be represented differently (1.0 and 1.00), the group counts each
 * representation and outputs the least, so that the result does not depend on which row came first.
 *
 * With grouping sets, a delta is grouped once for each set. The key's columns that a set does not
 * take from the input are constants.
 */
#include "calls.h"
#include "freshet/base/memory.h"
#include "freshet/ops/bag.h"
#include "freshet/types/row.h"
#include <assert.h>

/*
 * When a shard's open groups use more memory than its share of OPEN_BYTES_LIMIT they are flushed
 * early, which costs only speed. If a single delta needs about that much, as a long string_agg can,
 * the limit is OPEN_DELTAS times that delta's memory instead.
 */
enum { OPEN_BYTES_LIMIT = 24 << 20, OPEN_DELTAS = 4, FIRST_TABLE_SIZE = 256 };

/* An open group. Its accumulators follow, and then its key. */
typedef struct OpenGroup {
    int64_t rows;
    uint32_t key_len;
    bool is_stored;
    bool is_grand_total; /* it groups by nothing, and so has a result even without rows */
    Bytes stored;        /* the state when it was opened */
    /*
     * The bag of the key's representations. Without `has_multiple_representations`, it is just the
     * key's encoded values.
     */
    Bytes representations;
    _Alignas(16) uint8_t slots[];
} OpenGroup;

typedef struct GroupBucket {
    uint64_t hash;
    OpenGroup *group;
} GroupBucket;

typedef struct AggregateOp {
    Op op;
    Map *groups;
    AggregateCalls *calls;
    size_t slots_size;
    Schema key_schema;
    bool has_multiple_representations;
    Arena open;         /* the open groups */
    GroupBucket *table; /* a hash table of them, with linear probing; at most half full */
    size_t table_size;
    size_t open_count;
    size_t open_limit; /* in bytes; 0 until a delta has opened groups */
    Buf encoded, bag;
} AggregateOp;

static void aggregate_open(Op *op)
{
    AggregateOp *self = (AggregateOp *)op;
    self->groups = op_map(op, "groups");
    self->calls = calls_new(op);
    self->slots_size = calls_slots_size(self->calls);
    self->key_schema = (Schema){ op->plan->schema.columns, op->plan->aggregate.group_count };
    for (size_t i = 0; i < self->key_schema.count; i++)
        self->has_multiple_representations |=
            type_has_multiple_representations(self->key_schema.columns[i].type);
}

static void aggregate_close(Op *op)
{
    AggregateOp *self = (AggregateOp *)op;
    calls_free(self->calls);
    arena_free(&self->open);
    free(self->table);
    buf_free(&self->encoded);
    buf_free(&self->bag);
}

static GroupSlots group_slots(const AggregateOp *self, OpenGroup *group)
{
    return (GroupSlots){ bytes_of(group->slots + self->slots_size, group->key_len), group->slots };
}

static OpenGroup *group_new(const AggregateOp *self, Bytes key, Arena *arena)
{
    OpenGroup *group = arena_zalloc(arena, sizeof *group + self->slots_size + key.len);
    group->key_len = (uint32_t)key.len;
    if (key.len)
        memcpy(group->slots + self->slots_size, key.data, key.len);
    return group;
}

/* The group borrows from `state`. */
static void group_load(const AggregateOp *self, OpenGroup *group, Bytes state, Arena *arena)
{
    assert(group);
    group->is_stored = true;
    group->stored = state;
    group->rows = take_signed(&state);
    group->representations = take_sized(&state);
    calls_load(self->calls, group->slots, &state, arena);
}

static void reserve_buckets(AggregateOp *self, size_t more)
{
    size_t size = MAX(self->table_size, FIRST_TABLE_SIZE);
    while (size < 2 * (self->open_count + more))
        size *= 2;
    if (size == self->table_size)
        return;
    GroupBucket *table = memset(mem_alloc_huge(size * sizeof *table), 0, size * sizeof *table);
    for (size_t i = 0; i < self->table_size; i++) {
        if (!self->table[i].group)
            continue;
        size_t at = self->table[i].hash & (size - 1);
        while (table[at].group)
            at = (at + 1) & (size - 1);
        table[at] = self->table[i];
    }
    free(self->table);
    self->table = table;
    self->table_size = size;
}

/* The key's bucket, which is empty if the group is not open. */
static GroupBucket *find_bucket(const AggregateOp *self, const MapKey *key)
{
    for (size_t at = key->hash;; at++) {
        GroupBucket *bucket = &self->table[at & (self->table_size - 1)];
        if (!bucket->group || (bucket->hash == key->hash &&
                               bytes_equal(group_slots(self, bucket->group).key, key->bytes)))
            return bucket;
    }
}

/* Finds or opens the group of each key, in passes, so that the cache misses overlap. */
static void open_groups(AggregateOp *self, const MapKey *keys, size_t count, OpenGroup **groups)
{
    reserve_buckets(self, count);
    size_t mask = self->table_size - 1;
    for (size_t i = 0; i < count; i++)
        __builtin_prefetch(&self->table[keys[i].hash & mask]);
    for (size_t i = 0; i < count; i++) {
        const OpenGroup *likely = self->table[keys[i].hash & mask].group;
        if (likely) {
            __builtin_prefetch(likely);
            __builtin_prefetch(likely->slots + 16);
            __builtin_prefetch(likely->slots + self->slots_size);
        }
    }

    MapKey *new_keys = arena_alloc(&self->op.scratch, count * sizeof *new_keys);
    OpenGroup **new_groups = arena_alloc(&self->op.scratch, count * sizeof *new_groups);
    size_t new_count = 0;
    for (size_t i = 0; i < count; i++) {
        GroupBucket *bucket = find_bucket(self, &keys[i]);
        if (!bucket->group) {
            *bucket = (GroupBucket){ keys[i].hash, group_new(self, keys[i].bytes, &self->open) };
            new_keys[new_count] = keys[i];
            new_groups[new_count++] = bucket->group;
        }
        groups[i] = bucket->group;
    }
    self->open_count += new_count;

    map_prepare(self->groups, new_keys, new_count);
    for (size_t i = 0; i < new_count; i++) {
        Bytes state;
        if (map_get(self->groups, &new_keys[i], &state))
            group_load(self, new_groups[i], arena_copy(&self->open, state), &self->open);
    }
}

static void count_representation(AggregateOp *self, OpenGroup *group, const Delta *keys, size_t row,
                                 int64_t weight)
{
    self->encoded.len = 0;
    for (size_t i = 0; i < self->key_schema.count; i++)
        value_encode(self->key_schema.columns[i].type, keys->columns[i][row], &self->encoded);
    Bytes representations = buf_bytes(&self->encoded);
    if (self->has_multiple_representations) {
        bag_add(group->representations, (BagItem){ representations, weight }, &self->bag);
        representations = buf_bytes(&self->bag);
    }
    group->representations = arena_copy(&self->open, representations);
}

/* Computes the group's result row. If that fails, records the failure with `weight` instead. */
static bool group_result(AggregateOp *self, const OpenGroup *group, int64_t weight, Value *row)
{
    BagItem least = { .bytes = group->representations };
    if (self->has_multiple_representations)
        bag_take(&(Bytes){ group->representations.data, group->representations.len }, &least);
    row_decode(&self->key_schema, least.bytes, row);

    Error err = { 0 };
    Value *results = row + self->key_schema.count;
    if (calls_finish(self->calls, group->slots, &self->op.scratch, results, &err))
        return true;
    op_fail(&self->op, &self->key_schema, row, weight, err.message);
    error_clear(&err);
    return false;
}

static bool values_identical(const Value *a, const Value *b, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        if (!value_identical(a[i], b[i]))
            return false;
    }
    return true;
}

/* Stores the group, and adds the change in its result to `out`. `rows` has room for two rows. */
static void close_group(AggregateOp *self, OpenGroup *group, const MapKey *key, Value *rows,
                        Delta *out)
{
    Arena *scratch = &self->op.scratch;
    bool exists = group->rows > 0 || group->is_grand_total;
    if (exists) {
        self->encoded.len = 0;
        buf_put_signed(&self->encoded, group->rows);
        buf_put_sized(&self->encoded, group->representations);
        calls_save(self->calls, group_slots(self, group), &self->encoded);
        if (group->is_stored && bytes_equal(buf_bytes(&self->encoded), group->stored))
            return;
        map_put(self->groups, key, buf_bytes(&self->encoded));
    } else {
        map_delete(self->groups, key);
    }

    Value *old_row = rows, *new_row = rows + out->width;
    bool had = false;
    if (group->is_stored) {
        OpenGroup *old = group_new(self, (Bytes){ 0 }, scratch);
        group_load(self, old, group->stored, scratch);
        had = group_result(self, old, -1, old_row);
    }
    bool has = exists && group_result(self, group, 1, new_row);
    if (had && has && values_identical(old_row, new_row, out->width))
        return;
    if (had)
        delta_append(out, old_row, -1);
    if (has)
        delta_append(out, new_row, 1);
}

/* Closes the first groups, as many as have results that fit one slice, and returns how many. */
static size_t close_some_groups(AggregateOp *self, OpenGroup **groups, size_t count)
{
    Op *op = &self->op;
    size_t width = op->plan->schema.count;
    MapKey *keys = arena_alloc(&op->scratch, count * sizeof *keys);
    for (size_t i = 0; i < count; i++)
        keys[i].bytes = group_slots(self, groups[i]).key;
    map_prepare(self->groups, keys, count);

    Delta out = delta_new(&op->scratch, width, 2 * count);
    Value *rows = ARENA_NEW(&op->scratch, Value, 2 * width);
    size_t closed = 0;
    for (size_t bytes = 0; closed < count && bytes < EVAL_SLICE_BYTES; closed++) {
        close_group(self, groups[closed], &keys[closed], rows, &out);
        bytes += self->encoded.len + groups[closed]->stored.len;
    }
    op_emit(op, &out);
    arena_reset(&op->scratch);
    return closed;
}

static void close_groups(AggregateOp *self, OpenGroup **groups, size_t count)
{
    for (size_t closed = 0; closed < count && !op_is_cancelled(&self->op);)
        closed += close_some_groups(self, groups + closed, count - closed);
}

static void close_all(AggregateOp *self)
{
    OpenGroup *batch[DELTA_ROWS / 2];
    size_t count = 0;
    for (size_t i = 0; i < self->table_size; i++) {
        if (!self->table[i].group)
            continue;
        batch[count] = self->table[i].group;
        __builtin_prefetch(batch[count]);
        if (++count == COUNT_OF(batch)) {
            close_groups(self, batch, count);
            count = 0;
        }
    }
    if (count)
        close_groups(self, batch, count);
    free(self->table);
    self->table = NULL;
    self->table_size = self->open_count = self->open_limit = 0;
    arena_free(&self->open);
}

/* Returns the key columns for one grouping set. Without grouping sets, `set` is 0. */
static Delta keys_in_set(AggregateOp *self, size_t set, const Delta *delta)
{
    const PlanNode *plan = self->op.plan;
    Delta keys = { .count = delta->count, .width = self->key_schema.count };
    keys.columns = ARENA_NEW(&self->op.scratch, Value *, keys.width);
    for (size_t i = 0; i < keys.width; i++) {
        int32_t cell =
            plan->aggregate.sets.count ? plan->aggregate.sets.cells[set][i] : SET_GROUPED;
        if (cell == SET_GROUPED) {
            keys.columns[i] = delta->columns[plan->aggregate.group[i]];
            continue;
        }
        keys.columns[i] = arena_alloc(&self->op.scratch, keys.count * sizeof(Value));
        for (size_t row = 0; row < keys.count; row++)
            keys.columns[i][row] = cell == SET_OMITTED ? VALUE_NULL : value_int(cell);
    }
    return keys;
}

static OpenGroup **groups_of(AggregateOp *self, const Delta *columns)
{
    Arena *scratch = &self->op.scratch;
    MapKey *keys = arena_alloc(scratch, columns->count * sizeof *keys);
    for (size_t row = 0; row < columns->count; row++) {
        self->encoded.len = 0;
        for (size_t i = 0; i < columns->width; i++)
            key_encode(self->key_schema.columns[i].type, columns->columns[i][row], &self->encoded);
        keys[row] = map_key(self->groups, arena_copy(scratch, buf_bytes(&self->encoded)));
    }
    OpenGroup **groups = arena_alloc(scratch, columns->count * sizeof *groups);
    open_groups(self, keys, columns->count, groups);
    return groups;
}

static size_t set_count(const AggregateOp *self)
{
    return MAX(self->op.plan->aggregate.sets.count, 1);
}

/* Opens the one group of a set that groups by nothing. */
static OpenGroup *open_grand_total(AggregateOp *self, size_t set)
{
    Delta one_row = delta_new(&self->op.scratch, 0, 1);
    one_row.count = 1;
    Delta keys = keys_in_set(self, set, &one_row);
    OpenGroup *group = groups_of(self, &keys)[0];
    group->is_grand_total = true;
    if (group->representations.len == 0)
        count_representation(self, group, &keys, 0, 1);
    return group;
}

static void assign_grand_total(AggregateOp *self, size_t set, const Delta *delta, GroupSlots *slots)
{
    OpenGroup *group = open_grand_total(self, set);
    for (size_t row = 0; row < delta->count; row++) {
        group->rows += delta->weights[row];
        slots[row] = group_slots(self, group);
    }
}

static void assign_groups(AggregateOp *self, size_t set, const Delta *delta, GroupSlots *slots)
{
    Delta keys = keys_in_set(self, set, delta);
    OpenGroup **groups = groups_of(self, &keys);
    for (size_t row = 0; row < delta->count; row++) {
        OpenGroup *group = groups[row];
        if (self->has_multiple_representations || group->rows == 0)
            count_representation(self, group, &keys, row, delta->weights[row]);
        group->rows += delta->weights[row];
        slots[row] = group_slots(self, group);
    }
}

static void aggregate_push(Op *op, size_t input, const Delta *delta)
{
    (void)input;
    AggregateOp *self = (AggregateOp *)op;
    for (size_t set = 0; set < set_count(self); set++) {
        arena_reset(&op->scratch);
        GroupSlots *slots = arena_alloc(&op->scratch, delta->count * sizeof *slots);
        if (plan_set_is_empty(op->plan, set))
            assign_grand_total(self, set, delta, slots);
        else
            assign_groups(self, set, delta, slots);
        calls_add(self->calls, delta, slots, &self->open);
        if (self->open_limit == 0)
            self->open_limit =
                MAX(OPEN_BYTES_LIMIT / op_shard_count(op), OPEN_DELTAS * self->open.size);
        if (self->open.size > self->open_limit)
            close_all(self);
    }
}

static void aggregate_flush(Op *op)
{
    AggregateOp *self = (AggregateOp *)op;
    /* A set that groups by nothing has a result row even if there has been no input. */
    for (size_t set = 0; set < set_count(self) && map_count(self->groups) == 0; set++) {
        if (plan_set_is_empty(op->plan, set))
            open_grand_total(self, set);
    }
    close_all(self);
}

const OpClass op_aggregate = {
    .size = sizeof(AggregateOp),
    .open = aggregate_open,
    .push = aggregate_push,
    .flush = aggregate_flush,
    .close = aggregate_close,
};
