/* Prints the TopN, window and copies nodes for plan_explain. */
#include <inttypes.h>

#include "sql/planner.h"

static void put_column(const Schema *schema, size_t column, Buf *out)
{
    Expr expr = { .kind = EXPR_COLUMN, .type = schema->columns[column].type, .column = column };
    expr_format(&expr, schema, out);
}

static void put_ordering(const Ordering *ordering, const char *by, const Schema *input, Buf *out)
{
    for (size_t i = 0; i < ordering->partition_count; i++) {
        buf_put_str(out, i ? ", " : by);
        put_column(input, ordering->partition[i], out);
    }
    for (size_t i = 0; i < ordering->key_count; i++) {
        KeyOrder order = ordering->keys[i].order;
        buf_put_str(out, i == ordering->peer_count ? " ties by " : i ? ", " : " order by ");
        put_column(input, ordering->keys[i].column, out);
        buf_put_str(out, order.descending ? " DESC" : "");
        if (order.nulls_first != order.descending)
            buf_put_str(out, order.nulls_first ? " NULLS FIRST" : " NULLS LAST");
    }
}

void explain_ordered_heading(const PlanNode *plan, Buf *out)
{
    const TopPlan *top = &plan->top;
    if (plan->kind == PLAN_TOP) {
        buf_printf(out, "Top %s from %" PRId64,
                   window_call_name(&(WindowCall){ .function = top->ranking }), top->skipped + 1);
        if (top->last != NO_LIMIT)
            buf_printf(out, " to %" PRId64, top->last);
    } else {
        buf_put_str(out, plan->kind == PLAN_WINDOW ? "Window" : "Number copies");
    }
    put_ordering(plan_ordering(plan), plan->kind == PLAN_COPIES ? " of " : " partition by ",
                 &plan->inputs[0]->schema, out);
}

static void put_bound(const FrameBound *bound, const char *unbounded, Buf *out)
{
    if (bound->unbounded || bound->steps == 0) {
        buf_put_str(out, bound->unbounded ? unbounded : "CURRENT ROW");
        return;
    }
    if (bound->offset)
        expr_format(bound->offset, &(Schema){ 0 }, out);
    else
        buf_printf(out, "%" PRId64, MAX(bound->steps, -bound->steps));
    buf_put_str(out, bound->steps < 0 ? " PRECEDING" : " FOLLOWING");
}

static void put_frame(const WindowFrame *frame, Buf *out)
{
    static const char *const modes[] = { "ROWS", "RANGE", "GROUPS" };
    static const char *const exclusions[] = { "", " EXCLUDE CURRENT ROW", " EXCLUDE GROUP",
                                              " EXCLUDE TIES" };
    buf_printf(out, " %s BETWEEN ", modes[frame->mode]);
    put_bound(&frame->start, "UNBOUNDED PRECEDING", out);
    buf_put_str(out, " AND ");
    put_bound(&frame->end, "UNBOUNDED FOLLOWING", out);
    buf_put_str(out, exclusions[frame->exclusion]);
}

static void put_call(const WindowCall *call, const Schema *input, Buf *out)
{
    const size_t *columns = call->columns;
    bool shifts = call->function == WINDOW_LAG || call->function == WINDOW_LEAD;
    buf_printf(out, "%s(%s", window_call_name(call),
               call->aggregate && columns[ROLE_VALUE] == NO_COLUMN ? "*" : "");
    for (size_t role = 0; role < ROLE_COUNT; role++) {
        if (role != ROLE_FILTER && columns[role] != NO_COLUMN) {
            buf_put_str(out, role ? ", " : "");
            put_column(input, columns[role], out);
        } else if (role == ROLE_NUMBER && (shifts || call->function == WINDOW_NTH_VALUE)) {
            buf_printf(out, ", %" PRId64, call->number);
        }
    }
    buf_put_str(out, ")");
    if (columns[ROLE_FILTER] != NO_COLUMN) {
        buf_put_str(out, " FILTER (WHERE ");
        put_column(input, columns[ROLE_FILTER], out);
        buf_put_str(out, ")");
    }
    if (!window_is_ranking(call->function) && !shifts)
        put_frame(&call->frame, out);
    if (window_is_ranking(call->function) && call->number)
        buf_printf(out, " + %" PRId64, call->number);
}

void explain_ordered_origin(const PlanNode *plan, size_t column, Buf *out)
{
    const Schema *input = &plan->inputs[0]->schema;
    if (column < input->count)
        put_column(input, column, out);
    else if (plan->kind == PLAN_COPIES)
        buf_put_str(out, "its number among equal rows");
    else
        put_call(&plan->window.calls[column - input->count], input, out);
}

const char *explain_ordered_state(const PlanNode *plan)
{
    if (plan->kind == PLAN_COPIES)
        return "state: a count of each row";
    if (plan->kind == PLAN_TOP)
        return "state: the rows in order, and where the top ends";
    return plan->window.by_peers
               ? "state: the rows in order, and the results of each group of peers"
               : "state: the rows in order, and the results of each";
}
