/*
 * Finds where a plan orders text or changes its case. Only there does plan_explain print a
 * collation's version or name the default collation. So when either changes, only the tables that
 * depend on it are rebuilt. The same goes for the order of an enum's labels.
 */
#include "freshet/expr/function.h"
#include "freshet/types/collation.h"
#include "freshet/types/named.h"
#include "sql/planner.h"

typedef struct CollationUse {
    Type type;    /* includes the collation */
    bool is_case; /* the use changes case; otherwise it orders text */
} CollationUse;

typedef struct CollationUses {
    Arena arena;
    CollationUse *items;
    size_t count;
    bool skips_ties; /* ignore tie-breaks, and any other order that the query does not ask for */
} CollationUses;

static void add_order(CollationUses *uses, Type type)
{
    if (type_orders_text(type.id) || type_is_enum(type.id))
        *ARENA_PUSH(&uses->arena, uses->items, uses->count) = (CollationUse){ type, false };
}

/* Any comparison of citext changes its case, by the default collation. */
static void add_folding(CollationUses *uses, Type type)
{
    if (ELEMENT_OF(type.id) == TYPE_CITEXT) {
        type.collation = type_base(type).named->folding;
        *ARENA_PUSH(&uses->arena, uses->items, uses->count) = (CollationUse){ type, true };
    }
}

/* A cast to an enum fails for text that is none of its labels. */
static void add_named_types(CollationUses *uses, const Expr *expr)
{
    const Function *function = expr->element_operator ? expr->element_operator : expr->function;
    if (function && (function->flags & FN_ORDERS) && type_is_enum(expr->args[0]->type.id))
        add_order(uses, expr->args[0]->type);
    if (function && (function->flags & FN_CAST) && type_is_enum(expr->type.id))
        add_order(uses, expr->type);
    add_folding(uses, expr->type);
}

static void add_exprs(CollationUses *uses, const Expr *const *exprs, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        const Expr *expr = exprs[i];
        unsigned use = expr_collation_use(expr);
        if (use)
            *ARENA_PUSH(&uses->arena, uses->items, uses->count) =
                (CollationUse){ { expr->args[0]->type.id, -1, expr->collation,
                                  expr->args[0]->type.named },
                                use == FN_CASE };
        add_named_types(uses, expr);
        add_exprs(uses, expr->args, expr->arg_count);
    }
}

static void add_keys(CollationUses *uses, const PlanNode *plan, const OrderKey *keys, size_t count)
{
    for (size_t i = 0; i < count; i++)
        add_order(uses, plan_ordered_type(plan, keys[i].column));
}

static void add_arguments(CollationUses *uses, const PlanNode *plan, const Aggregate *aggregate,
                          const size_t *columns)
{
    if (!aggregate || aggregate->fold || uses->skips_ties)
        return;
    for (size_t i = 0; i < aggregate->arg_count; i++)
        add_order(uses, plan_ordered_type(plan, columns[i]));
}

static void add_sorting(CollationUses *uses, const PlanNode *plan)
{
    for (size_t i = 0; plan->kind == PLAN_AGGREGATE && i < plan->aggregate.call_count; i++) {
        const AggregateCall *call = &plan->aggregate.calls[i];
        add_keys(uses, plan, call->order, call->order_count);
        add_arguments(uses, plan, call->aggregate, call->args);
    }
    if (plan->kind == PLAN_TOP || plan->kind == PLAN_WINDOW) {
        const Ordering *ordering = plan_ordering(plan);
        add_keys(uses, plan, ordering->keys,
                 ordering->key_count - (uses->skips_ties ? ordering->tie_count : 0));
    }
    for (size_t i = 0; plan->kind == PLAN_WINDOW && i < plan->window.call_count; i++)
        add_arguments(uses, plan, plan->window.calls[i].aggregate, plan->window.calls[i].columns);
}

static void add_expressions(CollationUses *uses, const PlanNode *plan)
{
    for (size_t i = 0;
         plan->kind != PLAN_SCAN && plan->kind != PLAN_FILTER && i < plan->schema.count; i++)
        add_folding(uses, plan->schema.columns[i].type);
    if (plan->kind == PLAN_FILTER)
        add_exprs(uses, &plan->condition, 1);
    else if (plan->kind == PLAN_JOIN)
        add_exprs(uses, &plan->join->condition, 1);
    else if (plan->kind == PLAN_PROJECT)
        add_exprs(uses, plan->exprs, plan->schema.count);
    else if (plan->kind == PLAN_EXPAND)
        add_exprs(uses, &plan->expand.call, 1);
    else if (plan->kind == PLAN_THRESHOLD)
        add_order(uses, plan->threshold.type);
}

static bool has_citext(const PlanNode *plan)
{
    CollationUses uses = { 0 };
    add_expressions(&uses, plan);
    bool found = false;
    for (size_t i = 0; i < uses.count; i++)
        found |= ELEMENT_OF(uses.items[i].type.id) == TYPE_CITEXT;
    arena_free(&uses.arena);
    return found;
}

/* Only sort keys are handled here: expressions got their collations when they were built. */
void plan_assign_collations(ExprContext *cx, const PlanNode *plan)
{
    CollationUses uses = { 0 };
    PlanList nodes = plan_list(&uses.arena, plan);
    for (size_t i = 0; i < nodes.count; i++) {
        add_sorting(&uses, nodes.items[i]);
        ((PlanNode *)nodes.items[i])->collation = cx->collation;
        if (has_citext(nodes.items[i]))
            expr_use_collation(cx, NULL);
    }
    for (size_t i = 0; i < uses.count; i++) {
        if (!type_is_enum(uses.items[i].type.id))
            expr_use_collation(cx, uses.items[i].type.collation);
    }
    arena_free(&uses.arena);
}

bool plan_orders_jsonb(const PlanNode *plan, bool with_ties)
{
    CollationUses uses = { .skips_ties = !with_ties };
    PlanList nodes = plan_list(&uses.arena, plan);
    for (size_t i = 0; i < nodes.count; i++) {
        add_sorting(&uses, nodes.items[i]);
        add_expressions(&uses, nodes.items[i]);
    }
    bool found = false;
    for (size_t i = 0; i < uses.count; i++)
        found |= ELEMENT_OF(uses.items[i].type.id) == TYPE_JSONB;
    arena_free(&uses.arena);
    return found;
}

static const char *describe_enum(Arena *arena, const NamedType *type)
{
    Buf line = { 0 };
    buf_printf(&line, "labels of %s: (", type->sql);
    for (size_t i = 0; i < type->label_count; i++) {
        Expr label = { .kind = EXPR_CONST,
                       .type = type_of(TYPE_UNKNOWN),
                       .value = value_of_bytes(bytes_str(type->labels[i])) };
        buf_put_str(&line, i ? ", " : "");
        expr_format(&label, NULL, &line);
    }
    buf_put_byte(&line, ')');
    const char *text = arena_string(arena, buf_bytes(&line));
    buf_free(&line);
    return text;
}

/* Returns NULL for byte order and for Unicode's own case mapping, which no library can change. */
static const char *describe(Arena *arena, CollationUse use)
{
    if (type_is_enum(use.type.id))
        return describe_enum(arena, type_definition(use.type));
    const Collation *collation = use.type.collation;
    if (!collation || (use.is_case ? !collation->case_name : collation_is_bytewise(collation)))
        return NULL;
    const char *line =
        arena_printf(arena, "%s: COLLATE \"%s\"", use.is_case ? "case of text" : "order of text",
                     use.is_case ? collation->case_name : collation->order_name);
    return *collation->version
               ? arena_printf(arena, "%s /* version %s */", line, collation->version)
               : line;
}

void explain_collations(const PlanNode *plan, int indent, Buf *out)
{
    CollationUses uses = { 0 };
    add_sorting(&uses, plan);
    add_expressions(&uses, plan);
    Buf lines = { 0 };
    for (size_t i = 0; i < uses.count; i++) {
        const char *line = describe(&uses.arena, uses.items[i]);
        if (line && !strstr(buf_str(&lines), line))
            buf_printf(&lines, "\n%*s%s", indent, "", line);
    }
    buf_put_bytes(out, buf_bytes(&lines));
    buf_free(&lines);
    arena_free(&uses.arena);
}
