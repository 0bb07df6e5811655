/*
 * Binds the items of GROUP BY, and expands them to a list of grouping sets. Items side by side form
 * a cross product, so `a, ROLLUP (b, c)` is (a, b, c), (a, b) and (a). The items of GROUPING SETS
 * are concatenated. A plain GROUP BY is one set.
 *
 * As in PostgreSQL, the sets are made of output columns. In `SELECT x AS a, x AS b ... GROUP BY a,
 * ROLLUP (b)`, b can be NULL where a is not. An expression means the first output that equals it.
 */
#include "binder.h"

enum { MAX_SETS = 4096, MAX_CUBE_ELEMENTS = 12 };

void group_set_merge(GroupSet *set, const GroupSet *other)
{
    for (size_t i = 0; i < COUNT_OF(set->words); i++)
        set->words[i] |= other->words[i];
}

static bool append(Scope *scope, GroupSets *sets, const GroupSet *set, const json_t *node)
{
    if (sets->count == MAX_SETS)
        return bind_fail(scope, node_start(node), SQLSTATE_TOO_COMPLEX,
                         "too many grouping sets present (maximum %d)", MAX_SETS);
    *ARENA_PUSH(scope->cx->arena, sets->items, sets->count) = *set;
    return true;
}

static bool add_group(Scope *scope, const Expr *expr, size_t *group)
{
    if (scope->group_count == MAX_COLUMNS)
        return error_set(scope->cx->err, SQLSTATE_TOO_MANY_COLUMNS,
                         "GROUP BY can have at most %d entries", MAX_COLUMNS);
    *group = scope->group_count;
    *ARENA_PUSH(scope->cx->arena, scope->groups, scope->group_count) = expr;
    return true;
}

static void include(GroupSet *set, size_t group)
{
    set->words[group / 64] |= UINT64_C(1) << group % 64;
}

bool group_set_add(Scope *scope, GroupSet *set, const Expr *expr)
{
    size_t group = scope_find_group(scope, expr);
    if (group == NO_COLUMN && !add_group(scope, expr, &group))
        return false;
    include(set, group);
    return true;
}

static bool add_output(Scope *scope, GroupSet *set, TargetEntry *output)
{
    if (!output->is_group)
        output->group =
            scope->has_grouping_sets ? NO_COLUMN : scope_find_group(scope, output->expr);
    if (output->group == NO_COLUMN && !add_group(scope, output->expr, &output->group))
        return false;
    output->is_group = true;
    include(set, output->group);
    return true;
}

/* `*output` is the output column that the item means, or NO_COLUMN. */
static const Expr *bind_group_expr(Scope *scope, const json_t *node, size_t *output)
{
    if (!bind_target_reference(scope, node, "GROUP BY", output))
        return NULL;
    if (*output == NO_COLUMN) {
        scope->no_aggregates_in = "GROUP BY";
        scope->set_calls_allowed = true;
        const Expr *expr = bind_default_to_text(scope, bind_expr(scope, node));
        scope->set_calls_allowed = false;
        scope->no_aggregates_in = NULL;
        for (size_t i = scope->output_count; expr && scope->has_grouping_sets && i-- > 0;) {
            if (expr_equal(scope->targets[i].expr, expr))
                *output = i;
        }
        return expr;
    }
    const TargetEntry *target = &scope->targets[*output];
    if (target->aggregate_position)
        return bind_fail(scope, target->aggregate_position, SQLSTATE_GROUPING_ERROR,
                         "aggregate functions are not allowed in GROUP BY");
    if (!bind_check_no_window(scope, target->expr, SQLSTATE_WINDOWING_ERROR,
                              "window functions are not allowed in GROUP BY"))
        return NULL;
    return target->expr;
}

/* The expressions in parentheses, as in GROUP BY (a, b); or NULL. */
static const json_t *parenthesised(const json_t *node)
{
    const json_t *row = node_as(node, "RowExpr");
    return field_is(row, "row_format", "COERCE_IMPLICIT_CAST") ? json_object_get(row, "args")
                                                               : NULL;
}

/* Adds an expression, or several in parentheses, to `set`. */
static bool bind_element(Scope *scope, const json_t *node, GroupSet *set)
{
    const json_t *items = parenthesised(node);
    for (size_t i = 0; i < json_array_size(items); i++) {
        if (!bind_element(scope, json_array_get(items, i), set))
            return false;
    }
    if (items)
        return true;
    size_t output;
    const Expr *expr = bind_group_expr(scope, node, &output);
    if (!expr || !bind_check_equality(scope, expr, node_start(node)))
        return false;
    return output == NO_COLUMN ? group_set_add(scope, set, expr)
                               : add_output(scope, set, &scope->targets[output]);
}

static bool expand_rollup(Scope *scope, const json_t *node, const json_t *elements, GroupSets *out)
{
    GroupSet prefix = { 0 };
    bool ok = append(scope, out, &prefix, node);
    for (size_t i = 0; ok && i < json_array_size(elements); i++)
        ok = bind_element(scope, json_array_get(elements, i), &prefix) &&
             append(scope, out, &prefix, node);
    return ok;
}

/* Each element doubles the sets so far. */
static bool expand_cube(Scope *scope, const json_t *node, const json_t *elements, GroupSets *out)
{
    if (json_array_size(elements) > MAX_CUBE_ELEMENTS)
        return bind_fail(scope, field_position(node_fields(node)), SQLSTATE_TOO_MANY_COLUMNS,
                         "CUBE is limited to %d elements", MAX_CUBE_ELEMENTS);
    size_t first = out->count;
    bool ok = append(scope, out, &(GroupSet){ 0 }, node);
    for (size_t i = 0; ok && i < json_array_size(elements); i++) {
        GroupSet element = { 0 };
        ok = bind_element(scope, json_array_get(elements, i), &element);
        for (size_t at = first, end = out->count; ok && at < end; at++) {
            GroupSet with = out->items[at];
            group_set_merge(&with, &element);
            ok = append(scope, out, &with, node);
        }
    }
    return ok;
}

/* Appends the sets that one item stands for. */
static bool expand(Scope *scope, const json_t *node, GroupSets *out)
{
    const json_t *fields = node_as(node, "GroupingSet");
    const json_t *content = json_object_get(fields, "content");
    if (field_is(fields, "kind", "GROUPING_SET_ROLLUP"))
        return expand_rollup(scope, node, content, out);
    if (field_is(fields, "kind", "GROUPING_SET_CUBE"))
        return expand_cube(scope, node, content, out);
    for (size_t i = 0; i < json_array_size(content); i++) {
        if (!expand(scope, json_array_get(content, i), out))
            return false;
    }
    if (field_is(fields, "kind", "GROUPING_SET_SETS"))
        return true;
    GroupSet set = { 0 };
    return (fields || bind_element(scope, node, &set)) && append(scope, out, &set, node);
}

/*
 * Replaces `sets` by the union of each of them with each set of `factor`. An error points at
 * `node`.
 */
static bool multiply(Scope *scope, GroupSets *sets, const GroupSets *factor, const json_t *node)
{
    size_t count = sets->count;
    for (size_t f = factor->count; f-- > 0;) {
        for (size_t i = 0; i < count; i++) {
            GroupSet set = sets->items[i];
            group_set_merge(&set, &factor->items[f]);
            if (f == 0)
                sets->items[i] = set;
            else if (!append(scope, sets, &set, node))
                return false;
        }
    }
    return true;
}

static void drop_repeats(GroupSets *sets)
{
    size_t kept = 0;
    for (size_t i = 0; i < sets->count; i++) {
        size_t same = 0;
        while (same < kept && memcmp(&sets->items[same], &sets->items[i], sizeof(GroupSet)) != 0)
            same++;
        if (same == kept)
            sets->items[kept++] = sets->items[i];
    }
    sets->count = kept;
}

bool bind_group_by(Scope *scope, const json_t *select)
{
    const json_t *items = json_object_get(select, "groupClause");
    for (size_t i = 0; i < json_array_size(items); i++)
        scope->has_grouping_sets |= node_as(json_array_get(items, i), "GroupingSet") != NULL;
    append(scope, &scope->sets, &(GroupSet){ 0 }, items);
    for (size_t i = 0; i < json_array_size(items); i++) {
        const json_t *node = json_array_get(items, i);
        GroupSets factor = { 0 };
        if (!expand(scope, node, &factor) || !multiply(scope, &scope->sets, &factor, node))
            return false;
    }
    if (field_flag(select, "groupDistinct"))
        drop_repeats(&scope->sets);
    return true;
}
