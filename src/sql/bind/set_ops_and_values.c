/*
 * Binds UNION, INTERSECT, EXCEPT and VALUES. Each becomes the only relation of its scope, so that
 * ORDER BY and LIMIT apply to it as they would to a SELECT * from it.
 */
#include "binder.h"
#include "freshet/types/collation.h"

enum { OPERANDS = 2 };

/* Casts an expression to exactly the common type, including its collation. */
static const Expr *cast_to_common_type(ExprContext *cx, const Expr *expr, Type type)
{
    expr = expr_cast(cx, expr, type, CAST_IMPLICIT);
    if (!expr || collation_equal(expr->type.collation, type.collation))
        return expr;
    return expr_collate(cx, expr, type.collation);
}

/* Converts `exprs` in place to their common type. An error points at the one that does not fit. */
static bool unify(Scope *scope, const Expr **exprs, const size_t *positions, size_t count,
                  const char *construct)
{
    ExprContext *cx = scope->cx;
    Type type;
    size_t at_error = 0;
    bool ok = expr_common_type(exprs, count, construct, &type, &at_error, cx->err);
    for (size_t i = 0; ok && i < count; i++) {
        at_error = i;
        exprs[i] = cast_to_common_type(cx, exprs[i], type);
        ok = exprs[i] != NULL;
    }
    if (!ok)
        cx->err->position = positions[at_error];
    return ok;
}

/* Makes `plan` the scope's input, and each of its first `width` columns an output. */
static void select_all(Scope *scope, const PlanNode *plan, size_t width, const char *name,
                       const size_t *positions)
{
    Arena *arena = scope->cx->arena;
    const char **names = plan_names(arena, plan);
    scope->input = plan;
    *ARENA_PUSH(arena, scope->relations, scope->relation_count) =
        (Relation){ .name = name, .column_names = names, .column_count = width };
    for (size_t i = 0; i < width; i++)
        *ARENA_PUSH(arena, scope->targets, scope->target_count) = (TargetEntry){
            .name = names[i], .expr = scope_column(scope, i, positions[i]), .position = positions[i]
        };
    scope->output_count = scope->target_count;
}

typedef struct SetOperand {
    const PlanNode *plan;
    const TargetEntry *outputs;
    RowOrder order;
    const Expr **columns; /* over `plan`, in the types of the result */
} SetOperand;

static bool bind_set_operand(Scope *scope, const json_t *fields, SetOperand *out)
{
    json_t *node = json_pack("{sO}", "SelectStmt", fields);
    out->plan = bind_select_within(scope, scope->outer, node);
    json_decref(node);
    if (!out->plan)
        return false;
    out->outputs = scope->binder->outputs;
    out->order = scope->binder->order;
    out->columns = plan_columns(scope->cx, out->plan);
    for (size_t i = 0; i < out->plan->schema.count; i++) {
        if (out->outputs[i].literal) {
            out->columns[i] = out->outputs[i].literal;
        } else if (out->outputs[i].has_explicit_collation) {
            const Expr *column = out->columns[i];
            out->columns[i] = expr_collate(scope->cx, column, column->type.collation);
        }
    }
    return true;
}

static bool match_column(Scope *scope, SetOperand *sides, size_t column, const char *construct,
                         bool compared, size_t *position)
{
    const Expr *pair[OPERANDS];
    size_t positions[OPERANDS];
    for (size_t side = 0; side < OPERANDS; side++) {
        pair[side] = sides[side].columns[column];
        positions[side] = sides[side].outputs[column].position;
    }
    if (!unify(scope, pair, positions, OPERANDS, construct))
        return false;
    TypeId common = pair[0]->type.id;
    *position = positions[sides[0].columns[column]->type.id != common &&
                          sides[1].columns[column]->type.id == common];
    if (compared && pair[0]->type.collation == &collation_undetermined)
        return bind_fail(scope, positions[1], SQLSTATE_COLLATION_MISMATCH,
                         "collation mismatch between implicit collations \"%s\" and \"%s\"",
                         collation_name(sides[0].columns[column]->type.collation),
                         collation_name(sides[1].columns[column]->type.collation));
    for (size_t side = 0; side < OPERANDS; side++)
        sides[side].columns[column] = pair[side];
    return !compared || bind_check_equality(scope, pair[0], *position);
}

static const PlanNode *plan_operation(ExprContext *cx, const json_t *fields,
                                      const SetOperand *sides)
{
    const PlanNode *inputs[OPERANDS];
    const char **names = plan_names(cx->arena, sides[0].plan);
    for (size_t side = 0; side < OPERANDS; side++)
        inputs[side] = plan_project(cx, sides[side].plan, sides[side].columns, names,
                                    sides[0].plan->schema.count);
    bool all = field_flag(fields, "all");
    if (field_is(fields, "op", "SETOP_UNION"))
        return all ? plan_union(cx, inputs, OPERANDS)
                   : plan_union_distinct(cx, inputs[0], inputs[1]);
    return plan_intersect_except(
        cx, inputs[0], inputs[1],
        (IntersectExceptPlan){ field_is(fields, "op", "SETOP_EXCEPT"), all });
}

/*
 * Plans a UNION ALL with extra columns that carry its order: the operand's number, and then each
 * operand's sort keys.
 */
static const PlanNode *plan_ordered_union(Scope *scope, const SetOperand *sides)
{
    ExprContext *cx = scope->cx;
    Ordering *order = &scope->input_order;
    size_t width = sides[0].plan->schema.count;
    ExprList columns[OPERANDS] = { 0 };
    for (size_t side = 0; side < OPERANDS; side++) {
        for (size_t i = 0; i < width; i++)
            build_append(cx, &columns[side], sides[side].columns[i]);
        build_append(cx, &columns[side],
                     expr_const(cx, type_of(TYPE_INT4), value_int((int64_t)side)));
    }
    *ARENA_PUSH(cx->arena, order->keys, order->key_count) = (OrderKey){ .column = width };
    for (size_t side = 0; side < OPERANDS; side++) {
        const RowOrder *own = &sides[side].order;
        for (size_t i = 0; i < own->key_count; i++) {
            const Expr *key = plan_column(cx, own->rows, own->keys[i].column);
            *ARENA_PUSH(cx->arena, order->keys, order->key_count) =
                (OrderKey){ columns[side].count, own->keys[i].order };
            build_append(cx, &columns[side], key);
            build_append(cx, &columns[!side], expr_const(cx, key->type, VALUE_NULL));
        }
    }
    const char **names = ARENA_NEW(cx->arena, const char *, columns[0].count);
    for (size_t i = 0; i < width; i++)
        names[i] = sides[0].plan->schema.columns[i].name;
    names[width] = "operand";
    const PlanNode *inputs[OPERANDS];
    for (size_t side = 0; side < OPERANDS; side++)
        inputs[side] = plan_project(cx, sides[side].order.rows, columns[side].items, names,
                                    columns[side].count);
    return plan_union(cx, inputs, OPERANDS);
}

bool bind_set_operation(Scope *scope, const json_t *fields)
{
    const char *construct = field_text(fields, "op") + strlen("SETOP_");
    SetOperand sides[OPERANDS];
    if (!bind_set_operand(scope, json_object_get(fields, "larg"), &sides[0]) ||
        !bind_set_operand(scope, json_object_get(fields, "rarg"), &sides[1]))
        return false;
    size_t width = sides[0].plan->schema.count;
    if (sides[1].plan->schema.count != width)
        return bind_fail(scope, sides[1].plan->schema.count ? sides[1].outputs[0].position : 0,
                         SQLSTATE_SYNTAX_ERROR,
                         "each %s query must have the same number of columns", construct);
    bool compared = !field_is(fields, "op", "SETOP_UNION") || !field_flag(fields, "all");
    size_t *positions = ARENA_NEW(scope->cx->arena, size_t, width);
    for (size_t i = 0; i < width; i++) {
        if (!match_column(scope, sides, i, construct, compared, &positions[i]))
            return false;
    }
    if (!compared && (sides[0].order.kind != ORDER_NONE || sides[1].order.kind != ORDER_NONE)) {
        order_add_input(scope, &sides[0].order);
        order_add_input(scope, &sides[1].order);
    }
    select_all(scope,
               scope->carries_input_order ? plan_ordered_union(scope, sides)
                                          : plan_operation(scope->cx, fields, sides),
               width, NULL, positions);
    return true;
}

/* The cells of VALUES, by column and then by row. */
typedef struct ValuesCells {
    size_t width, height;
    const Expr ***exprs;
    size_t **positions;
} ValuesCells;

static const json_t *items_of_row(const json_t *rows, size_t row)
{
    return json_object_get(node_fields(json_array_get(rows, row)), "items");
}

static bool bind_cells(Scope *scope, const json_t *rows, ValuesCells *cells)
{
    Arena *arena = scope->cx->arena;
    cells->exprs = ARENA_NEW(arena, const Expr **, cells->width);
    cells->positions = ARENA_NEW(arena, size_t *, cells->width);
    for (size_t row = 0; row < cells->height; row++) {
        const json_t *nodes = items_of_row(rows, row);
        const Expr **exprs = bind_list(scope, nodes);
        if (!exprs)
            return false;
        if (json_array_size(nodes) != cells->width)
            return bind_fail(scope, node_start(nodes), SQLSTATE_SYNTAX_ERROR,
                             "VALUES lists must all be the same length");
        for (size_t i = 0; i < cells->width; i++) {
            *ARENA_PUSH(arena, cells->exprs[i], (size_t){ row }) = exprs[i];
            *ARENA_PUSH(arena, cells->positions[i], (size_t){ row }) =
                node_start(json_array_get(nodes, i));
        }
    }
    return true;
}

static bool row_is_constant(const ValuesCells *cells, size_t row)
{
    bool constant = true;
    for (size_t i = 0; constant && i < cells->width; i++)
        constant = cells->exprs[i][row]->kind == EXPR_CONST;
    return constant;
}

/* The constant rows become one node. Each other row is planned like a SELECT without FROM. */
static const PlanNode *plan_cells(Scope *scope, const ValuesCells *cells)
{
    ExprContext *cx = scope->cx;
    PlanNode shape = { .schema = { ARENA_NEW(cx->arena, Column, cells->width), cells->width } };
    ValuesPlan constants = { .columns = ARENA_NEW(cx->arena, Value *, cells->width) };
    for (size_t i = 0; i < cells->width; i++) {
        shape.schema.columns[i] = (Column){ .name = arena_printf(cx->arena, "column%zu", i + 1),
                                            .type = cells->exprs[i][0]->type };
        constants.columns[i] = ARENA_NEW(cx->arena, Value, cells->height);
    }
    PlanList parts = { 0 };
    for (size_t row = 0; row < cells->height; row++) {
        if (row_is_constant(cells, row)) {
            for (size_t i = 0; i < cells->width; i++)
                constants.columns[i][constants.count] = cells->exprs[i][row]->value;
            constants.count++;
            continue;
        }
        if (!bind_count_select(scope, cells->positions[0][row]))
            return NULL;
        const Expr **exprs = ARENA_NEW(cx->arena, const Expr *, cells->width);
        for (size_t i = 0; i < cells->width; i++)
            exprs[i] = cells->exprs[i][row];
        const PlanNode *one = subqueries_lower(cx, scope->input, (ExprList){ exprs, cells->width });
        if (!one)
            return NULL;
        *ARENA_PUSH(cx->arena, parts.items, parts.count) =
            plan_project(cx, one, exprs, plan_names(cx->arena, &shape), cells->width);
    }
    if (constants.count)
        *ARENA_PUSH(cx->arena, parts.items, parts.count) = plan_values(cx, shape.schema, constants);
    return plan_union(cx, parts.items, parts.count);
}

/* Adds a column of row numbers, which carries the order of the rows. */
static void number_rows(Scope *scope, ValuesCells *cells)
{
    ExprContext *cx = scope->cx;
    const Expr ***exprs = ARENA_NEW(cx->arena, const Expr **, cells->width + 1);
    memcpy(exprs, cells->exprs, cells->width * sizeof *exprs);
    exprs[cells->width] = ARENA_NEW(cx->arena, const Expr *, cells->height);
    for (size_t row = 0; row < cells->height; row++)
        exprs[cells->width][row] = expr_const(cx, type_of(TYPE_INT4), value_int((int64_t)row));
    *ARENA_PUSH(cx->arena, scope->input_order.keys, scope->input_order.key_count) =
        (OrderKey){ .column = cells->width++ };
    cells->exprs = exprs;
}

bool bind_values(Scope *scope, const json_t *rows)
{
    ValuesCells cells = { .width = json_array_size(items_of_row(rows, 0)),
                          .height = json_array_size(rows) };
    if (cells.width > MAX_COLUMNS)
        return bind_fail(scope, node_start(rows), SQLSTATE_TOO_MANY_COLUMNS,
                         "VALUES lists can have at most %d entries", MAX_COLUMNS);
    scope->input = plan_one_row(scope->cx);
    scope->no_aggregates_in = "VALUES";
    if (!bind_cells(scope, rows, &cells))
        return false;
    scope->no_aggregates_in = NULL;
    size_t *positions = ARENA_NEW(scope->cx->arena, size_t, cells.width);
    for (size_t i = 0; i < cells.width; i++) {
        positions[i] = cells.positions[i][0];
        if (!unify(scope, cells.exprs[i], cells.positions[i], cells.height, "VALUES"))
            return false;
    }
    size_t width = cells.width;
    scope->input_kind = cells.height > 1 ? ORDER_IMPLIED : ORDER_NONE;
    if (scope->carries_input_order)
        number_rows(scope, &cells);
    const PlanNode *plan = plan_cells(scope, &cells);
    if (plan)
        select_all(scope, plan, width, "*VALUES*", positions);
    return plan != NULL;
}
