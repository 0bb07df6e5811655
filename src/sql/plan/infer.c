/*
 * Infers which of a node's columns are unique, and which are never NULL. The target stores rows by
 * their first key, so every rule here must hold for all data. Missing a fact only costs speed.
 */
#include <stdlib.h>

#include "freshet/expr/function.h"
#include "sql/planner.h"

static bool is_call(const Expr *expr, const char *name)
{
    return expr->kind == EXPR_CALL && strcmp(expr->function->name, name) == 0;
}

static bool is_cast(const Expr *expr)
{
    return expr->kind == EXPR_CALL && (expr->function->flags & FN_CAST);
}

static bool is_integer(TypeId id)
{
    return id == TYPE_INT2 || id == TYPE_INT4 || id == TYPE_INT8;
}

static bool is_varying_text(TypeId id)
{
    return id == TYPE_TEXT || id == TYPE_VARCHAR;
}

/*
 * Whether a cast never fails, and its results are equal exactly when its inputs are. Casts that do
 * not qualify include bigint to double precision, which rounds; text to char(n), which ignores
 * trailing spaces; and timestamp to timestamptz, which merges two local times when clocks go
 * forward.
 */
static bool keeps_equality(TypeId from, Type to)
{
    if (to.mod != -1)
        return false;
    if (is_integer(from))
        return to.id == TYPE_NUMERIC || (is_integer(to.id) && to.id >= from);
    if (is_varying_text(from))
        return is_varying_text(to.id);
    return from == to.id || (from == TYPE_FLOAT4 && to.id == TYPE_FLOAT8);
}

size_t infer_underlying_column(const Expr *expr)
{
    while (is_cast(expr) && keeps_equality(expr->args[0]->type.id, expr->type))
        expr = expr->args[0];
    return expr->kind == EXPR_COLUMN ? expr->column : NO_COLUMN;
}

static bool is_test(const Expr *expr)
{
    static const char *const names[] = { "=",  "<>", "<",   "<=",      ">",
                                         ">=", "IN", "NOT", "IS NULL", "IS DISTINCT FROM" };
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        if (is_call(expr, names[i]))
            return true;
    }
    return false;
}

bool infer_only_compares(const Expr *condition)
{
    if (condition->kind == EXPR_CONST || infer_underlying_column(condition) != NO_COLUMN)
        return true;
    if (condition->kind != EXPR_AND && condition->kind != EXPR_OR && !is_test(condition))
        return false;
    for (size_t i = 0; i < condition->arg_count; i++) {
        if (!infer_only_compares(condition->args[i]))
            return false;
    }
    return true;
}

/* Marks the columns that cannot be NULL if `expr` is not. */
static void mark_needed(const Expr *expr, bool *not_null)
{
    if (expr->kind == EXPR_COLUMN)
        not_null[expr->column] = true;
    if (expr->kind != EXPR_CALL || !function_is_strict(expr->function))
        return;
    for (size_t i = 0; i < expr->arg_count; i++)
        mark_needed(expr->args[i], not_null);
}

/* For an OR, marks only the columns that every alternative implies are not NULL. */
static void mark_common(Arena *arena, const Expr *any, bool *not_null, size_t count)
{
    bool *common = ARENA_NEW(arena, bool, count);
    bool *implied = ARENA_NEW(arena, bool, count);
    infer_implied_not_null(arena, any->args[0], common, count);
    for (size_t arg = 1; arg < any->arg_count; arg++) {
        memset(implied, false, count * sizeof *implied);
        infer_implied_not_null(arena, any->args[arg], implied, count);
        for (size_t i = 0; i < count; i++)
            common[i] &= implied[i];
    }
    for (size_t i = 0; i < count; i++)
        not_null[i] |= common[i];
}

void infer_implied_not_null(Arena *arena, const Expr *condition, bool *not_null, size_t count)
{
    ExprList parts = { 0 };
    rewrite_split(arena, condition, &parts);
    for (size_t i = 0; i < parts.count; i++) {
        const Expr *part = parts.items[i];
        if (part->kind == EXPR_OR)
            mark_common(arena, part, not_null, count);
        else if (is_call(part, "NOT") && is_call(part->args[0], "IS NULL"))
            mark_needed(part->args[0]->args[0], not_null);
        else
            mark_needed(part, not_null);
    }
}

void infer_not_null(Arena *arena, PlanNode *filter)
{
    bool *not_null = ARENA_NEW(arena, bool, filter->schema.count);
    infer_implied_not_null(arena, filter->condition, not_null, filter->schema.count);
    for (size_t i = 0; i < filter->schema.count; i++)
        filter->schema.columns[i].nullable &= !not_null[i];
}

bool infer_call_is_nullable(const PlanNode *aggregate, const AggregateCall *call)
{
    const Aggregate *function = call->aggregate;
    if (function->never_null)
        return false;
    if (function->may_be_null || call->filter != NO_COLUMN || plan_has_grand_total(aggregate))
        return true;
    /*
     * A group has at least one row. A list aggregate is not made NULL by the NULLs that it
     * includes.
     */
    for (size_t i = 0; i < function->arg_count; i++) {
        bool matters = function->kind != AGGREGATE_LIST || (function->skips >> i & 1);
        if (matters && aggregate->inputs[0]->schema.columns[call->args[i]].nullable)
            return true;
    }
    return false;
}

/* Keeps the shortest keys first, and among equals the first that was added. */
static void add_key(Arena *arena, PlanNode *node, UniqueKey key)
{
    if (node->key_count > 0 && node->keys[0].count == 0)
        return;
    UniqueKey *slot = ARENA_PUSH(arena, node->keys, node->key_count);
    for (; slot > node->keys && slot[-1].count > key.count; slot--)
        slot[0] = slot[-1];
    *slot = key;
}

/* A map from the input's columns to the node's, with every entry set to NO_COLUMN. */
static size_t *column_map_new(Arena *arena, size_t count)
{
    size_t *column_map = ARENA_NEW(arena, size_t, count);
    for (size_t i = 0; i < count; i++)
        column_map[i] = NO_COLUMN;
    return column_map;
}

static bool move_key(Arena *arena, const UniqueKey *key, const size_t *column_map, UniqueKey *out)
{
    *out = (UniqueKey){ ARENA_NEW(arena, size_t, key->count), key->count };
    for (size_t i = 0; i < key->count; i++) {
        out->columns[i] = column_map[key->columns[i]];
        if (out->columns[i] == NO_COLUMN)
            return false;
    }
    return true;
}

/* Adds each key of the input whose columns are all in `column_map`. */
static void inherit_keys(Arena *arena, PlanNode *node, const size_t *column_map)
{
    const PlanNode *input = node->inputs[0];
    for (size_t i = 0; i < input->key_count; i++) {
        UniqueKey key;
        if (move_key(arena, &input->keys[i], column_map, &key))
            add_key(arena, node, key);
    }
}

static size_t *column_map_of(Arena *arena, const PlanNode *input, const size_t *columns,
                             size_t count)
{
    size_t *column_map = column_map_new(arena, input->schema.count);
    for (size_t i = 0; i < count; i++)
        column_map[columns[i]] = i;
    return column_map;
}

bool infer_unique_on(Arena *arena, const PlanNode *plan, const size_t *columns, size_t count)
{
    const size_t *column_map = column_map_of(arena, plan, columns, count);
    for (size_t i = 0; i < plan->key_count; i++) {
        UniqueKey moved;
        if (move_key(arena, &plan->keys[i], column_map, &moved))
            return true;
    }
    return false;
}

/* The column that has one value in all the rows that meet `condition`, or else NO_COLUMN. */
static size_t fixed_column(const Expr *condition)
{
    if (is_call(condition, "IS NULL"))
        return infer_underlying_column(condition->args[0]);
    if (!is_call(condition, "="))
        return NO_COLUMN;
    bool constant_first = condition->args[0]->kind == EXPR_CONST;
    const Expr *constant = condition->args[!constant_first];
    const Expr *other = condition->args[constant_first];
    /* An operator between two types may cast internally, which could merge distinct values. */
    TypeId id = other->type.id;
    bool exact = keeps_equality(id, type_of(constant->type.id)) ||
                 keeps_equality(constant->type.id, type_of(id));
    return constant->kind == EXPR_CONST && exact ? infer_underlying_column(other) : NO_COLUMN;
}

static void infer_filter_keys(Arena *arena, PlanNode *node)
{
    bool *fixed = ARENA_NEW(arena, bool, node->schema.count);
    ExprList parts = { 0 };
    rewrite_split(arena, node->condition, &parts);
    for (size_t i = 0; i < parts.count; i++) {
        size_t column = fixed_column(parts.items[i]);
        if (column != NO_COLUMN)
            fixed[column] = true;
    }
    const PlanNode *input = node->inputs[0];
    for (size_t k = 0; k < input->key_count; k++) {
        const UniqueKey *whole = &input->keys[k];
        UniqueKey key = { .columns = ARENA_NEW(arena, size_t, whole->count) };
        for (size_t i = 0; i < whole->count; i++) {
            if (!fixed[whole->columns[i]])
                key.columns[key.count++] = whole->columns[i];
        }
        add_key(arena, node, key);
    }
}

static void infer_project_keys(Arena *arena, PlanNode *node)
{
    size_t *column_map = column_map_new(arena, node->inputs[0]->schema.count);
    for (size_t i = 0; i < node->schema.count; i++) {
        size_t column = infer_underlying_column(node->exprs[i]);
        if (column != NO_COLUMN && column_map[column] == NO_COLUMN)
            column_map[column] = i;
    }
    inherit_keys(arena, node, column_map);
}

typedef struct SetComparison {
    const PlanNode *node;
    size_t column_count;
} SetComparison;

/*
 * Orders grouping sets by the columns that always tell sets apart: labels, and columns that are not
 * nullable.
 */
static int compare_sets(const void *a, const void *b, void *context)
{
    const SetComparison *comparison = context;
    const int32_t *left = *(const int32_t *const *)a, *right = *(const int32_t *const *)b;
    for (size_t i = 0; i < comparison->column_count; i++) {
        size_t from = comparison->node->aggregate.group[i];
        if (left[i] != right[i] &&
            (from == NO_COLUMN || !comparison->node->inputs[0]->schema.columns[from].nullable))
            return left[i] < right[i] ? -1 : 1;
    }
    return 0;
}

/* Whether rows of different grouping sets always differ in the first `column_count` columns. */
static bool sets_are_told_apart(Arena *arena, const PlanNode *node, size_t column_count)
{
    const GroupingSets *sets = &node->aggregate.sets;
    SetComparison comparison = { node, column_count };
    const int32_t **sorted = ARENA_NEW(arena, const int32_t *, sets->count);
    memcpy(sorted, sets->cells, sets->count * sizeof *sorted);
    qsort_r(sorted, sets->count, sizeof *sorted, compare_sets, &comparison);
    for (size_t i = 1; i < sets->count; i++) {
        if (compare_sets(&sorted[i - 1], &sorted[i], &comparison) == 0)
            return false;
    }
    return true;
}

/* The key of grouping sets is the grouped columns, and as few of the labels as it takes. */
static size_t sets_key_length(Arena *arena, const PlanNode *node)
{
    size_t low = 0, high = node->aggregate.group_count;
    while (node->aggregate.group[low] != NO_COLUMN)
        low++;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (sets_are_told_apart(arena, node, middle))
            high = middle;
        else
            low = middle + 1;
    }
    return low;
}

static void infer_aggregate_keys(Arena *arena, PlanNode *node)
{
    size_t count = node->aggregate.group_count;
    if (node->aggregate.sets.count)
        count = sets_key_length(arena, node);
    else
        inherit_keys(arena, node,
                     column_map_of(arena, node->inputs[0], node->aggregate.group, count));
    if (node->key_count > 0)
        return; /* part of the group is unique, which is a better key than all of it */
    UniqueKey key = { ARENA_NEW(arena, size_t, count), count };
    for (size_t i = 0; i < count; i++)
        key.columns[i] = i;
    add_key(arena, node, key);
}

/* Adds a key of the partition's columns, plus `column` unless that is NO_COLUMN. */
static void add_partition_key(Arena *arena, PlanNode *node, size_t column)
{
    const Ordering *ordering = plan_ordering(node);
    UniqueKey key = { 0 };
    for (size_t i = 0; i < ordering->partition_count; i++)
        *ARENA_PUSH(arena, key.columns, key.count) = ordering->partition[i];
    if (column != NO_COLUMN)
        *ARENA_PUSH(arena, key.columns, key.count) = column;
    add_key(arena, node, key);
}

static void infer_ordered_keys(Arena *arena, PlanNode *node)
{
    const PlanNode *input = node->inputs[0];
    /* This key goes first, so that a new top row updates the partition's row in the target. */
    if (node->kind == PLAN_TOP && node->top.ranking == WINDOW_ROW_NUMBER &&
        node->top.last - node->top.skipped == 1)
        add_partition_key(arena, node, NO_COLUMN);
    for (size_t i = 0; i < input->key_count; i++)
        add_key(arena, node, input->keys[i]);
    for (size_t i = input->schema.count; i < node->schema.count; i++) {
        if (node->kind == PLAN_COPIES ||
            node->window.calls[i - input->schema.count].function == WINDOW_ROW_NUMBER)
            add_partition_key(arena, node, i);
    }
}

/*
 * A mirror keys citext as it is spelt. While a key changes from "a" to "A", it can have both rows.
 */
static bool has_unique_key(const SourceDef *source)
{
    for (size_t i = 0; i < source->key_count; i++) {
        if (ELEMENT_OF(source->schema.columns[source->key[i]].type.id) == TYPE_CITEXT)
            return false;
    }
    return source->key_count > 0;
}

void infer_keys(Arena *arena, PlanNode *node)
{
    switch (node->kind) {
    case PLAN_SCAN:
        if (has_unique_key(node->source))
            add_key(arena, node, (UniqueKey){ node->source->key, node->source->key_count });
        break;
    case PLAN_ONE_ROW:
        add_key(arena, node, (UniqueKey){ 0 });
        break;
    case PLAN_FILTER:
        infer_filter_keys(arena, node);
        break;
    case PLAN_PROJECT:
        infer_project_keys(arena, node);
        break;
    case PLAN_AGGREGATE:
        infer_aggregate_keys(arena, node);
        break;
    case PLAN_JOIN:
        join_infer_keys(arena, node);
        break;
    case PLAN_TOP:
    case PLAN_WINDOW:
    case PLAN_COPIES:
        infer_ordered_keys(arena, node);
        break;
    case PLAN_VALUES: /* the constructors of these set their keys */
    case PLAN_UNION:
    case PLAN_INTERSECT_EXCEPT:
    case PLAN_EXPAND:
    case PLAN_THRESHOLD:
    case PLAN_SHARED:
    case PLAN_KIND_COUNT:
        break;
    }
}
