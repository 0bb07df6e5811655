/*
 * Binds JOIN, and the commas of FROM.
 *
 * An item's relations are added to the scope as if the item were the whole input. Their column
 * numbers are shifted when the item is joined to the right of another. While a right item is bound,
 * the scope's input and its visible relations are those to its left.
 */
#include "binder.h"

/*
 * One side of a join. Its relations are those from `first` up to `end`, and the last of them has
 * the operand's columns.
 */
typedef struct JoinOperand {
    const PlanNode *plan;
    size_t first, end;
    bool *merged; /* for each of those columns, whether USING names it */
} JoinOperand;

typedef struct JoinBinding {
    const json_t *fields;
    JoinOperand sides[JOIN_INPUTS];
    Relation result;
    size_t merged_count;
    ExprList terms;
    OuterQuery *lateral; /* the left operand, as an outer query of the right one */
} JoinBinding;

static const Expr *shift_column(const Expr *expr, void *context)
{
    const Scope *scope = context;
    if (expr->kind != EXPR_COLUMN)
        return NULL;
    return expr_column(scope->cx, scope->input->schema.count + expr->column, expr->type, true);
}

/* Moves a relation's columns past those of the scope's input. */
static void shift_relation(Scope *scope, Relation *relation)
{
    relation->first_column += scope->input->schema.count;
    if (!relation->exprs)
        return;
    const Expr **exprs = ARENA_NEW(scope->cx->arena, const Expr *, relation->column_count);
    for (size_t i = 0; i < relation->column_count; i++)
        exprs[i] = rewrite_expr(scope->cx, relation->exprs[i], shift_column, scope);
    relation->exprs = exprs;
}

/* Sources of one name in different schemas can be told apart, unless they have aliases. */
static bool names_clash(const Relation *a, const Relation *b)
{
    if (!a->name || !b->name || a->name_is_hidden || b->name_is_hidden ||
        strcmp(a->name, b->name) != 0)
        return false;
    return !a->source || !b->source || a->hidden_name || b->hidden_name || a->source == b->source;
}

/* Checks the relations from `first` on against the visible ones before them. */
static bool check_names(const Scope *scope, size_t first)
{
    for (size_t a = scope->first_visible; a < first; a++) {
        for (size_t b = first; b < scope->relation_count; b++) {
            if (names_clash(&scope->relations[a], &scope->relations[b]))
                return error_set(scope->cx->err, SQLSTATE_DUPLICATE_ALIAS,
                                 "table name \"%s\" specified more than once",
                                 scope->relations[a].name);
        }
    }
    return true;
}

static bool check_size(Scope *scope, const json_t *node, const PlanNode *right)
{
    if (++scope->binder->join_count > MAX_JOINS)
        bind_fail(scope, node_start(node), SQLSTATE_TOO_COMPLEX, "query has more than %d joins",
                  MAX_JOINS);
    else if (scope->input->schema.count + right->schema.count > MAX_JOIN_COLUMNS)
        bind_fail(scope, node_start(node), SQLSTATE_LIMIT_EXCEEDED,
                  "joins can have at most %d columns", MAX_JOIN_COLUMNS);
    else
        return true;
    return false;
}

/*
 * Binds the right side of a join. Afterwards the scope's input has the columns of both sides, but
 * serves only to resolve names: its rows must not be used.
 */
static const PlanNode *bind_right_item(Scope *scope, const json_t *node, OuterQuery **lateral)
{
    const PlanNode *left = scope->input;
    size_t first = scope->relation_count;
    OuterQuery *further_left = scope->lateral;
    scope->lateral = *lateral = outer_for_lateral(scope, node_start(node));
    const PlanNode *right = bind_item(scope, node);
    scope->lateral = further_left;
    (*lateral)->subquery->plan = right;
    scope->input = left;
    if (!right || !check_names(scope, first) || !check_size(scope, node, right))
        return NULL;
    for (size_t i = first; i < scope->relation_count; i++)
        shift_relation(scope, &scope->relations[i]);
    scope->input = plan_join(scope->cx, JOIN_INNER, left, right, NULL);
    return right;
}

static const PlanNode *plan_pair(ExprContext *cx, JoinKind kind, const OuterQuery *lateral,
                                 const Expr *condition)
{
    const Subquery *right = lateral->subquery;
    const PlanNode *left = lateral->scope->input;
    if (right->arguments.count == 0)
        return plan_join(cx, kind, left, right->plan, condition);
    const PlanNode *called = plan_lateral_call(cx, kind, left, right, condition);
    if (called)
        return called;
    SubqueryUse use = { right, right->arguments.items, NULL, left, left };
    return subquery_join_lateral(cx, &use, kind, condition);
}

const PlanNode *bind_next_item(Scope *scope, const json_t *node)
{
    OuterQuery *lateral;
    const PlanNode *right = bind_right_item(scope, node, &lateral);
    scope->input = right ? plan_pair(scope->cx, JOIN_INNER, lateral, NULL) : NULL;
    return scope->input ? right : NULL;
}

static bool is_kind(const JoinBinding *binding, const char *kind)
{
    return field_is(binding->fields, "jointype", kind);
}

static const Relation *columns_of(const Scope *scope, const JoinOperand *operand)
{
    return &scope->relations[operand->end - 1];
}

static void add_column(Arena *arena, Relation *relation, const char *name, const Expr *expr)
{
    size_t count = relation->column_count;
    *ARENA_PUSH(arena, relation->column_names, count) = name;
    *ARENA_PUSH(arena, relation->exprs, relation->column_count) = expr;
}

static size_t count_named(const char **names, size_t count, const char *name, size_t *last)
{
    size_t found = 0;
    for (size_t i = 0; i < count; i++) {
        if (strcmp(names[i], name) == 0) {
            *last = i;
            found++;
        }
    }
    return found;
}

static const Expr *take_using_column(Scope *scope, JoinBinding *binding, size_t side,
                                     const char *name)
{
    const Relation *relation = columns_of(scope, &binding->sides[side]);
    const char *which = side == JOIN_LEFT_INPUT ? "left" : "right";
    size_t column = 0;
    size_t found = count_named(relation->column_names, relation->column_count, name, &column);
    if (found > 1)
        return bind_fail(scope, 0, SQLSTATE_AMBIGUOUS_COLUMN,
                         "common column name \"%s\" appears more than once in %s table", name,
                         which);
    if (found == 0)
        return bind_fail(scope, 0, SQLSTATE_UNDEFINED_COLUMN,
                         "column \"%s\" specified in USING clause does not exist in %s table", name,
                         which);
    binding->sides[side].merged[column] = true;
    return scope_relation_column(scope, relation, column, 0);
}

/*
 * Builds the single column that USING shows for a pair: the one that is never padded with NULL,
 * cast to their common type.
 */
static const Expr *merge_columns(Scope *scope, const JoinBinding *binding, const Expr **pair)
{
    const Expr *either = expr_coalesce(scope->cx, pair, JOIN_INPUTS);
    if (!either) {
        error_clear(scope->cx->err);
        return bind_fail(scope, 0, SQLSTATE_DATATYPE_MISMATCH,
                         "JOIN/USING types %s and %s cannot be matched",
                         type_name(pair[0]->type.id), type_name(pair[1]->type.id));
    }
    if (is_kind(binding, "JOIN_FULL"))
        return either;
    const Expr *converted[JOIN_INPUTS];
    for (size_t side = 0; side < JOIN_INPUTS; side++)
        converted[side] = expr_cast(scope->cx, pair[side], either->type, CAST_IMPLICIT);
    if (is_kind(binding, "JOIN_INNER"))
        return converted[converted[0] != pair[0] && converted[1] == pair[1]];
    return converted[is_kind(binding, "JOIN_RIGHT")];
}

static bool bind_using_column(Scope *scope, JoinBinding *binding, const char *name)
{
    Arena *arena = scope->cx->arena;
    Relation *result = &binding->result;
    if (count_named(result->column_names, result->column_count, name, &(size_t){ 0 }))
        return error_set(scope->cx->err, SQLSTATE_DUPLICATE_COLUMN,
                         "column name \"%s\" appears more than once in USING clause", name);
    const Expr *pair[JOIN_INPUTS];
    for (size_t side = 0; side < JOIN_INPUTS; side++) {
        pair[side] = take_using_column(scope, binding, side, name);
        if (!pair[side])
            return false;
    }
    const Expr *merged = merge_columns(scope, binding, pair);
    const Expr *equal = merged ? expr_operator(scope->cx, "=", pair[0], pair[1]) : NULL;
    if (!equal || !bind_count_size(scope, binding->fields, rewrite_size(equal, MAX_EXPR_SIZE)))
        return false;
    add_column(arena, result, arena_strdup(arena, name), merged);
    *ARENA_PUSH(arena, binding->terms.items, binding->terms.count) = equal;
    binding->merged_count++;
    return true;
}

static bool bind_using(Scope *scope, JoinBinding *binding)
{
    const json_t *names = json_object_get(binding->fields, "usingClause");
    for (size_t i = 0; i < json_array_size(names); i++) {
        if (!bind_using_column(scope, binding, node_string(json_array_get(names, i))))
            return false;
    }
    const Relation *left = columns_of(scope, &binding->sides[JOIN_LEFT_INPUT]);
    const Relation *right = columns_of(scope, &binding->sides[JOIN_RIGHT_INPUT]);
    bool natural = json_object_get(binding->fields, "isNatural");
    for (size_t i = 0; natural && i < left->column_count; i++) {
        const char *name = left->column_names[i];
        if (count_named(right->column_names, right->column_count, name, &(size_t){ 0 }) &&
            !bind_using_column(scope, binding, name))
            return false;
    }
    return true;
}

static bool bind_on(Scope *scope, JoinBinding *binding)
{
    const json_t *node = json_object_get(binding->fields, "quals");
    if (!node)
        return true;
    scope->no_aggregates_in = "JOIN conditions";
    const Expr *condition = bind_condition(scope, node, "JOIN/ON");
    scope->no_aggregates_in = NULL;
    if (condition && !is_kind(binding, "JOIN_INNER") && expr_encodes_ids(condition))
        condition =
            bind_refuse(scope, node_start(node), "id encoding in an outer join's condition");
    if (condition && !is_kind(binding, "JOIN_INNER") && !is_kind(binding, "JOIN_LEFT") &&
        subquery_find(condition))
        condition = subquery_refuse(scope->cx, subquery_find(condition),
                                    "a subquery in a right or a full join's condition");
    *ARENA_PUSH(scope->cx->arena, binding->terms.items, binding->terms.count) = condition;
    return condition != NULL;
}

static void add_unmerged_columns(Scope *scope, JoinBinding *binding)
{
    for (const JoinOperand *side = binding->sides; side < binding->sides + JOIN_INPUTS; side++) {
        const Relation *relation = columns_of(scope, side);
        for (size_t i = 0; i < relation->column_count; i++) {
            if (side->merged[i])
                continue;
            add_column(scope->cx->arena, &binding->result, relation->column_names[i],
                       relation->exprs
                           ? relation->exprs[i]
                           : plan_column(scope->cx, scope->input, relation->first_column + i));
        }
    }
}

/*
 * The join's columns hide those of its operands. The operands' names stay visible, unless the join
 * has an alias.
 */
static bool add_relations(Scope *scope, JoinBinding *binding)
{
    Arena *arena = scope->cx->arena;
    Relation *result = &binding->result;
    add_unmerged_columns(scope, binding);
    const json_t *using_alias = json_object_get(binding->fields, "join_using_alias");
    if (using_alias) {
        Relation merged = *result;
        merged.name = field_text(using_alias, "aliasname");
        merged.column_count = binding->merged_count;
        *ARENA_PUSH(arena, scope->relations, scope->relation_count) = merged;
        if (!check_names(scope, scope->relation_count - 1))
            return false;
    }
    const json_t *alias = json_object_get(binding->fields, "alias");
    for (size_t i = scope->first_visible; i < scope->relation_count; i++) {
        scope->relations[i].columns_are_hidden = true;
        scope->relations[i].name_is_hidden |= alias != NULL;
    }
    if (alias) {
        result->name = field_text(alias, "aliasname");
        result->column_names =
            bind_aliases(scope, result->column_names, result->column_count,
                         json_object_get(alias, "colnames"), "join expression", result->name);
        if (!result->column_names)
            return false;
    }
    *ARENA_PUSH(arena, scope->relations, scope->relation_count) = *result;
    return true;
}

/* `l LEFT JOIN r ON c` is `l LEFT JOIN LATERAL (SELECT * FROM r WHERE c) ON true`. */
static bool filter_right(ExprContext *cx, const OuterQuery *lateral, const Expr *condition)
{
    const PlanNode *left = lateral->scope->input;
    Subquery *right = lateral->subquery;
    bool *read = ARENA_NEW(cx->arena, bool, left->schema.count + right->plan->schema.count);
    rewrite_mark_columns(condition, read);
    ExprList columns = { 0 };
    for (size_t i = 0; i < left->schema.count; i++)
        build_append(cx, &columns,
                     read[i] ? subquery_parameter(cx, right, plan_column(cx, left, i)) : NULL);
    build_append_columns(cx, &columns, right->plan, 0, right->plan->schema.count);
    right->plan = subqueries_filter(cx, right->plan, rewrite_columns(cx, condition, columns.items));
    return right->plan != NULL;
}

static const PlanNode *plan_bound_join(ExprContext *cx, const JoinBinding *binding)
{
    const PlanNode *left = binding->sides[JOIN_LEFT_INPUT].plan;
    const PlanNode *right = binding->sides[JOIN_RIGHT_INPUT].plan;
    ExprList terms = binding->terms;
    const Expr *condition = terms.count ? expr_logic(cx, EXPR_AND, terms.items, terms.count) : NULL;
    if (is_kind(binding, "JOIN_RIGHT"))
        return plan_right_join(cx, left, right, condition);
    JoinKind kind = is_kind(binding, "JOIN_LEFT")   ? JOIN_LEFT
                    : is_kind(binding, "JOIN_FULL") ? JOIN_FULL
                                                    : JOIN_INNER;
    if (!condition || !subquery_find(condition))
        return plan_pair(cx, kind, binding->lateral, condition);
    if (kind == JOIN_LEFT)
        return filter_right(cx, binding->lateral, condition)
                   ? plan_pair(cx, kind, binding->lateral, NULL)
                   : NULL;
    const PlanNode *pairs = plan_pair(cx, kind, binding->lateral, NULL);
    return pairs ? subqueries_filter(cx, pairs, condition) : NULL;
}

/* A right or full join yields rows without a left row, so LATERAL cannot refer to the left side. */
static bool check_lateral(Scope *scope, const JoinBinding *binding)
{
    const OuterQuery *lateral = binding->lateral;
    if (lateral->reference_count == 0 || is_kind(binding, "JOIN_INNER") ||
        is_kind(binding, "JOIN_LEFT"))
        return true;
    bind_fail(scope, lateral->first_position, SQLSTATE_INVALID_COLUMN_REFERENCE,
              "invalid reference to FROM-clause entry for table \"%s\"", lateral->first_relation);
    error_detail(scope->cx->err,
                 "A LATERAL item can refer to the left side only of an INNER or a LEFT join.");
    return false;
}

static bool bind_operand(Scope *scope, JoinBinding *binding, size_t side)
{
    JoinOperand *operand = &binding->sides[side];
    operand->first = scope->relation_count;
    if (side == JOIN_LEFT_INPUT) {
        operand->plan = bind_item(scope, json_object_get(binding->fields, "larg"));
        scope->input = operand->plan;
        scope->first_visible = operand->first;
    } else {
        operand->plan =
            bind_right_item(scope, json_object_get(binding->fields, "rarg"), &binding->lateral);
    }
    if (!operand->plan)
        return false;
    operand->end = scope->relation_count;
    operand->merged = ARENA_NEW(scope->cx->arena, bool, columns_of(scope, operand)->column_count);
    return true;
}

const PlanNode *bind_join(Scope *scope, const json_t *fields)
{
    if (!bind_only_fields(scope, fields,
                          "jointype isNatural larg rarg usingClause join_using_alias quals alias"))
        return NULL;
    size_t first_visible = scope->first_visible;
    JoinBinding binding = { .fields = fields };
    scope->has_outer_join |= !is_kind(&binding, "JOIN_INNER");
    bool bound = bind_operand(scope, &binding, JOIN_LEFT_INPUT) &&
                 bind_operand(scope, &binding, JOIN_RIGHT_INPUT) &&
                 check_lateral(scope, &binding) && bind_using(scope, &binding) &&
                 bind_on(scope, &binding) && add_relations(scope, &binding);
    scope->first_visible = first_visible;
    return bound ? plan_bound_join(scope->cx, &binding) : NULL;
}
