/*
 * The general way to decorrelate a subquery, after Neumann and Kemper's "Unnesting Arbitrary
 * Queries".
 *
 * The domain is the set of distinct values that the parameters take. It is joined in below the
 * lowest nodes that read a parameter, and each node above then works separately for each row of the
 * domain. So the subquery runs for all values at once, and an outer row finds its result by its own
 * values.
 *
 * 1.0 and 1.00 are equal, yet a subquery can tell them apart. The domain keeps both, through an
 * extra column that holds the value's exact encoding.
 */
#include "sql/join/join_internal.h"
#include "subquery.h"

typedef struct SubqueryDomain {
    ExprContext *cx;
    const Subquery *subquery;
    const PlanNode *rows;
    size_t width;
    size_t *column_map; /* the domain's column for each parameter that the plan reads */
    bool *compared;     /* whether each column is compared; if not, its exact encoding is */
} SubqueryDomain;

/* The plan's rows for each row of the domain, whose columns follow the plan's. */
static const PlanNode *push(const SubqueryDomain *domain, const PlanNode *plan);

static bool exact_form(FunctionCall *call, const Value *args, Value *out)
{
    call->scratch.len = 0;
    value_encode(call->expr->args[0]->type, args[0], &call->scratch);
    *out = value_of_bytes(arena_copy(call->arena, buf_bytes(&call->scratch)));
    return true;
}

static const Function exact_form_function = {
    .name = "exact_form", .args = { ARG_ANY }, .result = TYPE_BYTEA, .eval = exact_form
};

static const Expr *exact_form_of(ExprContext *cx, const Expr *value)
{
    Expr shape = { .kind = EXPR_CALL,
                   .type = type_of(TYPE_BYTEA),
                   .function = &exact_form_function,
                   .arg_count = 1 };
    return expr_with_args(cx, &shape, &value);
}

/* Adds the conditions under which `a` and `b` are the same row of the domain. */
static void match(const SubqueryDomain *domain, const Expr **a, const Expr **b, ExprList *out)
{
    ExprContext *cx = domain->cx;
    for (size_t i = 0; i < domain->width; i++) {
        if (domain->compared[i])
            build_append(cx, out, expr_not(cx, expr_is_distinct(cx, a[i], b[i])));
    }
}

/* The domain's columns in a result of `push`, when `offset` other columns come before that. */
static const Expr **domain_columns(const SubqueryDomain *domain, const PlanNode *pushed,
                                   size_t offset)
{
    return build_shifted_columns(domain->cx, pushed, offset) + pushed->schema.count - domain->width;
}

/* Rewrites `expr` to read its parameters from the domain's columns `from`. */
static const Expr *resolve(const SubqueryDomain *domain, const Expr *expr, const Expr **from,
                           const Expr **columns)
{
    size_t count = domain->subquery->arguments.count;
    const Expr **values = ARENA_NEW(domain->cx->arena, const Expr *, count);
    for (size_t i = 0; i < count; i++)
        values[i] = from[domain->column_map[i]];
    return subquery_substitute(domain->cx, domain->subquery, expr, values, columns);
}

static const PlanNode *push_filter(const SubqueryDomain *domain, const PlanNode *plan)
{
    const PlanNode *input = push(domain, plan->inputs[0]);
    if (!input)
        return NULL;
    return plan_filter(domain->cx, input,
                       resolve(domain, plan->condition, domain_columns(domain, input, 0), NULL));
}

static const PlanNode *push_project(const SubqueryDomain *domain, const PlanNode *plan)
{
    const PlanNode *input = push(domain, plan->inputs[0]);
    if (!input)
        return NULL;
    const Expr **from = domain_columns(domain, input, 0);
    ExprList exprs = { 0 };
    for (size_t i = 0; i < plan->schema.count; i++)
        build_append(domain->cx, &exprs, resolve(domain, plan->exprs[i], from, NULL));
    for (size_t i = 0; i < domain->width; i++)
        build_append(domain->cx, &exprs, from[i]);
    return build_project(domain->cx, input, exprs);
}

static const PlanNode *push_expand(const SubqueryDomain *domain, const PlanNode *plan)
{
    const PlanNode *input = push(domain, plan->inputs[0]);
    if (!input)
        return NULL;
    const Expr *call = resolve(domain, plan->expand.call, domain_columns(domain, input, 0), NULL);
    return build_moved_last(domain->cx, plan_expand(domain->cx, input, call, plan->expand.pads),
                            plan->inputs[0]->schema.count, domain->width);
}

static const PlanNode *push_set(const SubqueryDomain *domain, const PlanNode *plan)
{
    const PlanNode **inputs = ARENA_NEW(domain->cx->arena, const PlanNode *, plan->input_count);
    for (size_t i = 0; i < plan->input_count; i++) {
        inputs[i] = push(domain, plan->inputs[i]);
        if (!inputs[i])
            return NULL;
    }
    return plan_set_like(domain->cx, plan, inputs);
}

static const PlanNode *push_groups(const SubqueryDomain *domain, const PlanNode *plan)
{
    const PlanNode *input = push(domain, plan->inputs[0]);
    return input ? build_for_each(domain->cx, plan, input, domain->width) : NULL;
}

/* A grand total has a row for every row of the domain, even one that selects no input. */
static const PlanNode *push_grand_total(const SubqueryDomain *domain, const PlanNode *plan)
{
    ExprContext *cx = domain->cx;
    if (plan->aggregate.sets.count > 0)
        return subquery_refuse(cx, domain->subquery,
                               "an empty grouping set in a correlated subquery");
    const PlanNode *groups = push_groups(domain, plan);
    if (!groups)
        return NULL;
    ExprList same = { 0 };
    match(domain, plan_columns(cx, domain->rows), domain_columns(domain, groups, domain->width),
          &same);
    const PlanNode *joined = plan_join(cx, JOIN_LEFT, domain->rows, groups, build_and(cx, same));
    ExprList exprs = { 0 };
    for (size_t i = 0; i < plan->aggregate.call_count; i++) {
        const Expr *result = plan_column(cx, joined, domain->width + i);
        build_append(cx, &exprs, build_total(cx, &plan->aggregate.calls[i], result));
    }
    build_append_columns(cx, &exprs, joined, 0, domain->width);
    return build_project(cx, joined, exprs);
}

/*
 * `joined` is the join `plan` after the domain was pushed into it, and `left` is its left input.
 * Selects the columns of `plan` from it, followed by the domain's.
 */
static const PlanNode *finish_join(const SubqueryDomain *domain, const PlanNode *plan,
                                   const PlanNode *left, const PlanNode *joined)
{
    ExprContext *cx = domain->cx;
    size_t own = plan->inputs[JOIN_LEFT_INPUT]->schema.count;
    size_t last = joined->schema.count - domain->width;
    ExprList exprs = { 0 };
    build_append_columns(cx, &exprs, joined, 0, own);
    build_append_columns(cx, &exprs, joined, left->schema.count, plan->schema.count - own);
    for (size_t i = 0; i < domain->width; i++) {
        const Expr *either[] = { plan_column(cx, joined,
                                             left->schema.count > own ? own + i : last + i),
                                 plan_column(cx, joined, last + i) };
        size_t count = plan->join->kind == JOIN_FULL ? 2 : 1;
        build_append(cx, &exprs, build_node(cx, EXPR_COALESCE, either[0]->type, either, count));
    }
    return build_project(cx, joined, exprs);
}

/* A side needs the domain if it reads it, or if its rows can come out without a match. */
static const PlanNode *push_join(const SubqueryDomain *domain, const PlanNode *plan)
{
    ExprContext *cx = domain->cx;
    JoinKind kind = plan->join->kind;
    const PlanNode *left = plan->inputs[JOIN_LEFT_INPUT], *right = plan->inputs[JOIN_RIGHT_INPUT];
    bool on_right = kind == JOIN_FULL || subquery_correlates(domain->subquery, right, NULL);
    bool on_left =
        kind != JOIN_INNER || !on_right || subquery_correlates(domain->subquery, left, NULL);
    left = on_left ? push(domain, left) : left;
    right = left && on_right ? push(domain, right) : right;
    if (!left || !right)
        return NULL;

    const Expr **from_left = on_left ? domain_columns(domain, left, 0) : NULL;
    const Expr **from_right = on_right ? domain_columns(domain, right, left->schema.count) : NULL;
    ExprList terms = { 0 };
    if (on_left && on_right)
        match(domain, from_left, from_right, &terms);
    build_append(cx, &terms,
                 resolve(domain, plan->join->condition, on_left ? from_left : from_right,
                         build_pair_columns(cx, plan, left, right)));
    return finish_join(domain, plan, left, plan_join(cx, kind, left, right, build_and(cx, terms)));
}

static const PlanNode *push(const SubqueryDomain *domain, const PlanNode *plan)
{
    if (plan->kind == PLAN_ONE_ROW)
        return domain->rows;
    if (!subquery_correlates(domain->subquery, plan, NULL))
        return plan_join(domain->cx, JOIN_INNER, plan, domain->rows, NULL);
    switch (plan->kind) {
    case PLAN_FILTER:
        return push_filter(domain, plan);
    case PLAN_PROJECT:
        return push_project(domain, plan);
    case PLAN_JOIN:
        return push_join(domain, plan);
    case PLAN_EXPAND:
        return push_expand(domain, plan);
    case PLAN_UNION:
    case PLAN_INTERSECT_EXCEPT:
        return push_set(domain, plan);
    case PLAN_SHARED:
        return push(domain, plan->inputs[0]);
    case PLAN_AGGREGATE:
        return plan_has_grand_total(plan) ? push_grand_total(domain, plan)
                                          : push_groups(domain, plan);
    case PLAN_TOP:
    case PLAN_WINDOW:
    case PLAN_COPIES:
        return push_groups(domain, plan);
    default:
        return subquery_refuse(domain->cx, domain->subquery, "this correlated subquery");
    }
}

/* Lays out the domain, and returns what each of its columns holds, in terms of the parameters. */
static ExprList lay_out(SubqueryDomain *domain, const PlanNode *plan)
{
    ExprContext *cx = domain->cx;
    ExprList arguments = domain->subquery->arguments;
    bool *used = ARENA_NEW(cx->arena, bool, arguments.count);
    subquery_correlates(domain->subquery, plan, used);
    domain->column_map = ARENA_NEW(cx->arena, size_t, arguments.count);
    domain->compared = ARENA_NEW(cx->arena, bool, 2 * arguments.count);
    ExprList contents = { 0 };
    for (size_t i = 0; i < arguments.count; i++) {
        if (!used[i])
            continue;
        const Expr *parameter = subquery_parameter_at(cx, domain->subquery, i);
        Type type = parameter->type;
        bool has_equality = type_is_comparable(type.id) && !type.collation;
        domain->column_map[i] = contents.count;
        domain->compared[contents.count] = has_equality;
        build_append(cx, &contents, parameter);
        if (has_equality && !type_has_multiple_representations(type))
            continue;
        domain->compared[contents.count] = true;
        build_append(cx, &contents, exact_form_of(cx, parameter));
    }
    domain->width = contents.count;
    return contents;
}

/*
 * To the left of a LATERAL item is the cross product of FROM, which WHERE has not filtered yet.
 * Returns the smallest part of it that `values` read, and rewrites them to read that part.
 */
static const PlanNode *narrow_product(ExprContext *cx, const PlanNode *rows, ExprList values)
{
    while (rows->kind == PLAN_JOIN && rows->join->kind == JOIN_INNER &&
           rows->join->condition->kind == EXPR_CONST) {
        size_t left_width = rows->inputs[JOIN_LEFT_INPUT]->schema.count;
        unsigned reads = READS_NONE;
        for (size_t i = 0; i < values.count; i++)
            reads |= join_reads(values.items[i], left_width);
        if (reads == READS_BOTH)
            break;
        for (size_t i = 0; reads == READS_RIGHT && i < values.count; i++)
            values.items[i] = join_to_right(cx, values.items[i], left_width);
        rows = rows->inputs[reads == READS_RIGHT];
    }
    return rows;
}

bool subquery_over_domain(ExprContext *cx, const Subquery *subquery, const PlanNode *plan,
                          const PlanNode *outer, const Expr **arguments, Decorrelated *out)
{
    SubqueryDomain domain = { .cx = cx, .subquery = subquery };
    ExprList contents = lay_out(&domain, plan);
    ExprList values = { 0 };
    size_t *all = ARENA_NEW(cx->arena, size_t, domain.width);
    for (size_t i = 0; i < domain.width; i++) {
        build_append(cx, &values,
                     subquery_substitute(cx, subquery, contents.items[i], arguments, NULL));
        all[i] = i;
    }
    outer = narrow_product(cx, outer, values);
    domain.rows = plan_share(
        cx, plan_aggregate(cx, build_project(cx, outer, values), all, domain.width, NULL, 0));

    bool is_grand_total = plan->kind == PLAN_AGGREGATE && plan->aggregate.group_count == 0;
    const PlanNode *pushed = is_grand_total ? push_groups(&domain, plan) : push(&domain, plan);
    *out = (Decorrelated){ .rows = subquery_bounded(cx, subquery, pushed) };
    if (out->rows)
        match(&domain, contents.items, domain_columns(&domain, out->rows, 0), &out->conditions);
    return out->rows != NULL;
}
