/*
 * Places a plan's operators, from the scans to the result.
 *
 * An operator with state needs the rows of one key on one shard. Rows that are divided by only some
 * of the key's columns will do. If they are not, and they come straight from a scan, the scan's own
 * exchange is given that key, which costs nothing more. Only otherwise is an exchange added.
 */
#include "freshet/ops/placement.h"

#include <stdlib.h>

#include "freshet/base/hash.h"

typedef struct Columns {
    size_t *items;
    size_t count;
} Columns;

typedef enum SpreadKind {
    SPREAD_UNKNOWN, /* by nothing that the rows show */
    SPREAD_FIRST,   /* all are on the first shard */
    SPREAD_BY_COLUMNS
} SpreadKind;

/* How the rows that an operator emits are spread over the shards. */
typedef struct Spread {
    SpreadKind kind;
    Columns columns;
} Spread;

typedef struct Placer {
    Arena *arena;
    Placement *placement;
    Spread *spreads; /* by operator, except for those that only pass rows on */
} Placer;

static const Spread on_first = { .kind = SPREAD_FIRST };

static size_t id_of(const Placer *placer, const PlanNode *node)
{
    return plan_list_find(placer->placement->nodes, node);
}

static bool passes_rows_on(const PlanNode *node)
{
    return node->kind == PLAN_FILTER || node->kind == PLAN_PROJECT || node->kind == PLAN_EXPAND;
}

static void add_column(const Placer *placer, Columns *columns, size_t column)
{
    *ARENA_PUSH(placer->arena, columns->items, columns->count) = column;
}

static Columns all_columns(const Placer *placer, const PlanNode *node)
{
    Columns columns = { 0 };
    while (columns.count < node->schema.count)
        add_column(placer, &columns, columns.count);
    return columns;
}

static size_t position_of(Columns columns, size_t column)
{
    for (size_t i = 0; i < columns.count; i++) {
        if (columns.items[i] == column)
            return i;
    }
    return NO_COLUMN;
}

/* Turns each of `columns` that is in `from` into the column at the same place in `to`. */
static Spread translate(const Placer *placer, Spread spread, Columns from, Columns to)
{
    Spread translated = { .kind = spread.kind };
    for (size_t i = 0; i < spread.columns.count; i++) {
        size_t position = position_of(from, spread.columns.items[i]);
        if (position >= to.count || to.items[position] == NO_COLUMN)
            return (Spread){ .kind = SPREAD_UNKNOWN };
        add_column(placer, &translated.columns, to.items[position]);
    }
    return translated;
}

/* The column of `input` that the expression is; or NO_COLUMN. */
static size_t plain_column(const Expr *expr, const PlanNode *input)
{
    return expr->kind == EXPR_COLUMN && expr->type.id == input->schema.columns[expr->column].type.id
               ? expr->column
               : NO_COLUMN;
}

/* For each column of a node that passes rows on: the input's column that it is, or NO_COLUMN. */
static Columns origins_of(const Placer *placer, const PlanNode *node)
{
    const PlanNode *input = node->inputs[0];
    Columns origins = { 0 };
    for (size_t i = 0; i < node->schema.count; i++)
        add_column(placer, &origins,
                   node->kind == PLAN_PROJECT ? plain_column(node->exprs[i], input)
                   : i < input->schema.count  ? i
                                              : NO_COLUMN);
    return origins;
}

static Spread spread_of(const Placer *placer, const PlanNode *node)
{
    if (!passes_rows_on(node))
        return placer->spreads[id_of(placer, node)];
    return translate(placer, spread_of(placer, node->inputs[0]), origins_of(placer, node),
                     all_columns(placer, node));
}

/* If the node's rows come from a scan that has no spread yet, gives the scan this one. */
static bool spread_at_scan(const Placer *placer, const PlanNode *node, Spread spread)
{
    for (; passes_rows_on(node); node = node->inputs[0])
        spread = translate(placer, spread, all_columns(placer, node), origins_of(placer, node));
    Spread *scan = &placer->spreads[id_of(placer, node)];
    if (node->kind != PLAN_SCAN || scan->kind != SPREAD_UNKNOWN)
        return false;
    *scan = spread;
    return spread.kind != SPREAD_UNKNOWN;
}

static ShardRoute route_of(const Placer *placer, const PlanNode *node, Spread spread)
{
    ShardRoute route = { .kind = spread.kind == SPREAD_FIRST ? ROUTE_TO_FIRST : ROUTE_BY_KEY };
    for (size_t i = 0; i < spread.columns.count; i++) {
        Expr *key = ARENA_NEW(placer->arena, Expr, 1);
        size_t column = spread.columns.items[i];
        *key = (Expr){ .kind = EXPR_COLUMN,
                       .type = node->schema.columns[column].type,
                       .nullable = true,
                       .column = column };
        *ARENA_PUSH(placer->arena, route.keys, route.key_count) = key;
    }
    return route;
}

static void add_exchange(const Placer *placer, Exchange exchange)
{
    Placement *placement = placer->placement;
    *ARENA_PUSH(placer->arena, placement->exchanges, placement->exchange_count) = exchange;
}

static bool spreads_equal(Spread a, Spread b)
{
    return a.kind == b.kind && a.columns.count == b.columns.count &&
           (a.columns.count == 0 ||
            memcmp(a.columns.items, b.columns.items, a.columns.count * sizeof(size_t)) == 0);
}

static const PlanNode *input_of(const Placer *placer, size_t op, size_t input)
{
    const PlanNode **nodes = placer->placement->nodes.items;
    return op == RESULT_OP ? nodes[0] : nodes[op]->inputs[input];
}

/* Sees to it that an operator's input has exactly that spread. */
static void require(const Placer *placer, size_t op, size_t input, Spread spread)
{
    const PlanNode *node = input_of(placer, op, input);
    if (!spreads_equal(spread_of(placer, node), spread) && !spread_at_scan(placer, node, spread))
        add_exchange(placer, (Exchange){ op, input, NULL, route_of(placer, node, spread) });
}

static Spread spread_by(Columns columns)
{
    return columns.count ? (Spread){ SPREAD_BY_COLUMNS, columns } : on_first;
}

/* Call it with each spread by which state is stored. */
static void note_stored_spread(const Placer *placer, Spread spread)
{
    Bytes columns = bytes_of(spread.columns.items, spread.columns.count * sizeof(size_t));
    placer->placement->hash = hash_bytes(columns, placer->placement->hash + spread.kind);
}

/* Brings together the rows of the first input that are equal on `key`, and returns their spread. */
static Spread require_key(const Placer *placer, size_t op, Columns key)
{
    Spread spread = translate(placer, spread_of(placer, input_of(placer, op, 0)), key, key);
    if (spread.kind == SPREAD_UNKNOWN)
        require(placer, op, 0, spread = spread_by(key));
    note_stored_spread(placer, spread);
    return spread;
}

static bool is_in_every_set(const PlanNode *node, size_t column)
{
    for (size_t set = 0; set < node->aggregate.sets.count; set++) {
        if (node->aggregate.sets.cells[set][column] != SET_GROUPED)
            return false;
    }
    return true;
}

static Spread place_aggregate(const Placer *placer, size_t op, const PlanNode *node)
{
    Columns inputs = { 0 }, outputs = { 0 };
    for (size_t i = 0; i < node->aggregate.group_count; i++) {
        if (!is_in_every_set(node, i))
            continue;
        add_column(placer, &inputs, node->aggregate.group[i]);
        add_column(placer, &outputs, i);
    }
    return translate(placer, require_key(placer, op, inputs), inputs, outputs);
}

static Spread place_ordered(const Placer *placer, size_t op, const Ordering *ordering)
{
    return require_key(placer, op, (Columns){ ordering->partition, ordering->partition_count });
}

/*
 * Brings together the rows of two inputs that are equal on `keys`, which pairs their columns. If
 * one input is divided by some of those already, the other follows it. Returns the first's spread.
 */
static Spread require_paired_keys(const Placer *placer, size_t op, const Columns *keys)
{
    Spread left = spread_of(placer, input_of(placer, op, 0));
    Spread right = spread_of(placer, input_of(placer, op, 1));
    if (left.kind == SPREAD_FIRST && right.kind == SPREAD_FIRST)
        return on_first;
    Spread chosen = translate(placer, left, keys[0], keys[0]);
    if (chosen.kind != SPREAD_BY_COLUMNS)
        chosen = translate(placer, right, keys[1], keys[0]);
    if (chosen.kind != SPREAD_BY_COLUMNS)
        chosen = spread_by(keys[0]);
    require(placer, op, 0, chosen);
    require(placer, op, 1, translate(placer, chosen, keys[0], keys[1]));
    note_stored_spread(placer, chosen);
    return chosen;
}

/* For a join of which no key is a column on both sides. Each key is evaluated twice. */
static Spread place_join_by_expressions(const Placer *placer, size_t op, const Join *join)
{
    for (size_t input = 0; input < JOIN_INPUTS; input++) {
        ShardRoute route = { .kind = ROUTE_BY_KEY };
        for (size_t i = 0; i < join->key_count; i++)
            *ARENA_PUSH(placer->arena, route.keys, route.key_count) = join->keys[i].sides[input];
        add_exchange(placer, (Exchange){ op, input, NULL, route });
    }
    return (Spread){ .kind = SPREAD_UNKNOWN };
}

static Spread place_join(const Placer *placer, size_t op, const PlanNode *node)
{
    const Join *join = node->join;
    Columns keys[JOIN_INPUTS] = { 0 }, outputs = { 0 };
    for (const JoinKey *key = join->keys; key < join->keys + join->key_count; key++) {
        size_t left = plain_column(key->sides[0], node->inputs[0]);
        size_t right = plain_column(key->sides[1], node->inputs[1]);
        if (left == NO_COLUMN || right == NO_COLUMN)
            continue;
        add_column(placer, &keys[0], left);
        add_column(placer, &keys[1], right);
        /* An outer join pads a side with NULLs, and a column that is not stored is NULL too. */
        right += node->inputs[0]->schema.count;
        add_column(placer, &outputs,
                   join->stored[left] && join->kind != JOIN_FULL     ? left
                   : join->stored[right] && join->kind == JOIN_INNER ? right
                                                                     : NO_COLUMN);
    }
    if (join->key_count && keys[0].count == 0)
        return place_join_by_expressions(placer, op, join);
    return translate(placer, require_paired_keys(placer, op, keys), keys[0], outputs);
}

/* Its rows may be anywhere, as long as that is known, and every shard needs the bound. */
static Spread place_threshold(const Placer *placer, size_t op, const PlanNode *node)
{
    Spread spread = spread_of(placer, node->inputs[0]);
    if (spread.kind == SPREAD_UNKNOWN) {
        Columns key = { 0 };
        add_column(placer, &key, node->threshold.column);
        require(placer, op, 0, spread = spread_by(key));
    }
    note_stored_spread(placer, spread);
    if (spread.kind == SPREAD_FIRST)
        require(placer, op, 1, on_first);
    else
        add_exchange(placer, (Exchange){ op, 1, NULL, { .kind = ROUTE_TO_ALL } });
    return spread;
}

static Spread place_union(const Placer *placer, const PlanNode *node)
{
    for (size_t i = 0; i < node->input_count; i++) {
        if (spread_of(placer, node->inputs[i]).kind != SPREAD_FIRST)
            return (Spread){ .kind = SPREAD_UNKNOWN };
    }
    return on_first;
}

static Spread place(const Placer *placer, size_t op, const PlanNode *node)
{
    switch (node->kind) {
    case PLAN_AGGREGATE:
        return place_aggregate(placer, op, node);
    case PLAN_TOP:
        return place_ordered(placer, op, &node->top.ordering);
    case PLAN_WINDOW:
        return place_ordered(placer, op, &node->window.ordering);
    case PLAN_COPIES:
        return place_ordered(placer, op, &node->copies);
    case PLAN_JOIN:
        return place_join(placer, op, node);
    case PLAN_INTERSECT_EXCEPT: {
        Columns all = all_columns(placer, node);
        return require_paired_keys(placer, op, (Columns[]){ all, all });
    }
    case PLAN_THRESHOLD:
        return place_threshold(placer, op, node);
    case PLAN_UNION:
        return place_union(placer, node);
    case PLAN_ONE_ROW:
    case PLAN_VALUES:
        return on_first;
    case PLAN_SCAN:
        return node->source == &clock_source ? on_first : (Spread){ .kind = SPREAD_UNKNOWN };
    case PLAN_FILTER:
    case PLAN_PROJECT:
    case PLAN_EXPAND:
    case PLAN_SHARED:
    case PLAN_KIND_COUNT:
        break;
    }
    return (Spread){ .kind = SPREAD_UNKNOWN };
}

/* A scan that no operator has given a spread needs one only to share the work out. */
static void add_scan_exchange(const Placer *placer, size_t op, const PlanNode *scan)
{
    Spread spread = placer->spreads[op];
    if (spread.kind == SPREAD_UNKNOWN)
        spread = spread_by(scan->source->key_count
                               ? (Columns){ scan->source->key, scan->source->key_count }
                               : all_columns(placer, scan));
    add_exchange(placer, (Exchange){ op, 0, scan->source, route_of(placer, scan, spread) });
}

/* The result is stored by its key, or by the whole row if it has none. */
static void place_all(const Placer *placer)
{
    Placement *placement = placer->placement;
    const PlanNode **nodes = placement->nodes.items, *root = nodes[0];
    for (size_t op = placement->nodes.count; op-- > 0;)
        placer->spreads[op] = place(placer, op, nodes[op]);
    Columns key = root->key_count ? (Columns){ root->keys[0].columns, root->keys[0].count }
                                  : all_columns(placer, root);
    require_key(placer, RESULT_OP, key);
}

/* The result's exchange comes first, since RESULT_OP + 1 is 0. */
static int compare_exchanges(const void *first, const void *second)
{
    const Exchange *a = first, *b = second;
    if (a->op != b->op)
        return a->op + 1 < b->op + 1 ? -1 : 1;
    return (a->input > b->input) - (a->input < b->input);
}

static void number_stages(const Placer *placer)
{
    Placement *placement = placer->placement;
    for (size_t op = placement->nodes.count; op-- > 0;) {
        const PlanNode *node = placement->nodes.items[op];
        PlacedOp *placed = &placement->ops[op];
        for (size_t i = 0; i < node->input_count; i++) {
            bool has_exchange = placement_find_exchange(placement, op, i) != NO_EXCHANGE;
            size_t stage = placement->ops[id_of(placer, node->inputs[i])].stage + has_exchange;
            placed->stage = MAX(placed->stage, stage);
        }
        placed->is_on_first = spread_of(placer, node).kind == SPREAD_FIRST;
        placement->uses_shards |= !placed->is_on_first;
        placement->stage_count = MAX(placement->stage_count, placed->stage + 1);
    }
}

const Placement *placement_new(Arena *arena, const PlanNode *plan, bool is_divided)
{
    Placement *placement = ARENA_NEW(arena, Placement, 1);
    PlanList nodes = placement->nodes = plan_list(arena, plan);
    placement->ops = ARENA_NEW(arena, PlacedOp, nodes.count);
    Placer placer = { arena, placement, ARENA_NEW(arena, Spread, nodes.count) };
    if (is_divided)
        place_all(&placer);
    for (size_t op = 0; op < nodes.count; op++) {
        if (!is_divided)
            placer.spreads[op] = on_first;
        if (nodes.items[op]->kind == PLAN_SCAN)
            add_scan_exchange(&placer, op, nodes.items[op]);
    }
    if (placement->exchanges)
        qsort(placement->exchanges, placement->exchange_count, sizeof(Exchange), compare_exchanges);
    number_stages(&placer);
    return placement;
}

size_t placement_find_exchange(const Placement *placement, size_t op, size_t input)
{
    for (size_t i = 0; i < placement->exchange_count; i++) {
        if (placement->exchanges[i].op == op && placement->exchanges[i].input == input)
            return i;
    }
    return NO_EXCHANGE;
}
