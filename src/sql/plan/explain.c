/*
 * Prints a plan as text: for each operator its columns, its keys and the state that it keeps.
 *
 *   Aggregate by region
 *     region text
 *     count bigint not null = count(*)
 *     key: (region)
 *     state: a row count for each group
 *     -> Scan orders
 */
#include "freshet/types/collation.h"
#include "sql/planner.h"

typedef struct PlanPrinter {
    Buf *out;
    int indent;
    PlanList nodes;
    const size_t *parent_counts; /* indexed like `nodes` */
    bool *printed;
} PlanPrinter;

static void new_line(const PlanPrinter *printer, const char *label)
{
    buf_printf(printer->out, "\n%*s%s", printer->indent, "", label);
}

/* Prints a column as expressions do, so that two columns with the same name can be told apart. */
static void put_column(const Schema *schema, size_t column, Buf *out)
{
    Expr expr = { .kind = EXPR_COLUMN, .type = schema->columns[column].type, .column = column };
    expr_format(&expr, schema, out);
}

static void put_columns(const Schema *schema, const size_t *columns, size_t count, Buf *out)
{
    for (size_t i = 0; i < count; i++) {
        buf_put_str(out, i ? ", " : "");
        put_column(schema, columns[i], out);
    }
}

static void put_call(const AggregateCall *call, const Schema *input, Buf *out)
{
    bool within_group = aggregate_is_within_group(call->aggregate);
    buf_printf(out, "%s(%s", call->aggregate->name, call->distinct ? "DISTINCT " : "");
    put_columns(input, call->args, call->aggregate->arg_count - within_group, out);
    for (size_t i = 0; i < call->order_count; i++) {
        KeyOrder order = call->order[i].order;
        buf_put_str(out, i ? ", " : within_group ? ") WITHIN GROUP (ORDER BY " : " ORDER BY ");
        put_column(input, call->order[i].column, out);
        buf_put_str(out, order.descending ? " DESC" : "");
        if (order.nulls_first != order.descending)
            buf_put_str(out, order.nulls_first ? " NULLS FIRST" : " NULLS LAST");
    }
    buf_put_str(out, call->aggregate->arg_count ? ")" : "*)");
    if (call->filter != NO_COLUMN) {
        buf_put_str(out, " FILTER (WHERE ");
        put_column(input, call->filter, out);
        buf_put_str(out, ")");
    }
}

static void put_sets(const PlanNode *plan, const Schema *input, Buf *out)
{
    const GroupingSets *sets = &plan->aggregate.sets;
    for (size_t set = 0; set < sets->count; set++) {
        buf_put_str(out, set ? ", (" : "grouping sets (");
        const char *separator = "";
        for (size_t i = 0; i < plan->aggregate.group_count; i++) {
            if (sets->cells[set][i] != SET_GROUPED)
                continue;
            buf_put_str(out, separator);
            put_column(input, plan->aggregate.group[i], out);
            separator = ", ";
        }
        buf_put_str(out, ")");
    }
}

static void put_labels(const GroupingSets *sets, size_t column, Buf *out)
{
    for (size_t set = 0; set < sets->count; set++)
        buf_printf(out, "%s%d", set ? ", " : "by set ", sets->cells[set][column]);
}

static void put_heading(const PlanNode *plan, const Schema *input, Buf *out)
{
    switch (plan->kind) {
    case PLAN_SCAN:
        buf_printf(out, "Scan %s", plan->source->name.display);
        break;
    case PLAN_ONE_ROW:
        buf_put_str(out, "One row");
        break;
    case PLAN_FILTER:
        buf_put_str(out, "Filter ");
        expr_format(plan->condition, input, out);
        break;
    case PLAN_PROJECT:
        buf_put_str(out, "Project");
        break;
    case PLAN_AGGREGATE:
        buf_put_str(out, plan->aggregate.call_count ? "Aggregate" : "Distinct");
        buf_put_str(out, plan->aggregate.group_count ? " by " : "");
        if (plan->aggregate.sets.count)
            put_sets(plan, input, out);
        else
            put_columns(input, plan->aggregate.group, plan->aggregate.group_count, out);
        break;
    case PLAN_JOIN:
        explain_join_heading(plan, out);
        break;
    case PLAN_TOP:
    case PLAN_WINDOW:
    case PLAN_COPIES:
        explain_ordered_heading(plan, out);
        break;
    case PLAN_VALUES:
    case PLAN_UNION:
    case PLAN_INTERSECT_EXCEPT:
        explain_set_heading(plan, out);
        break;
    case PLAN_EXPAND:
        buf_put_str(out, plan->expand.pads ? "Expand or pad " : "Expand ");
        expr_format(plan->expand.call, input, out);
        break;
    case PLAN_THRESHOLD:
        explain_threshold_heading(plan, out);
        break;
    case PLAN_SHARED:
    case PLAN_KIND_COUNT:
        break;
    }
}

/* Prints how the column is computed. */
static void put_origin(const PlanNode *plan, const Schema *input, size_t column, Buf *out)
{
    if (plan->kind == PLAN_PROJECT)
        expr_format(plan->exprs[column], input, out);
    else if (plan->kind == PLAN_JOIN || plan->kind == PLAN_EXPAND)
        put_column(&plan->schema, column, out);
    else if (plan->kind == PLAN_WINDOW || plan->kind == PLAN_COPIES)
        explain_ordered_origin(plan, column, out);
    else if (plan->kind != PLAN_AGGREGATE)
        put_column(input, column, out);
    else if (column < plan->aggregate.group_count && plan->aggregate.group[column] == NO_COLUMN)
        put_labels(&plan->aggregate.sets, column, out);
    else if (column < plan->aggregate.group_count)
        put_column(input, plan->aggregate.group[column], out);
    else
        put_call(&plan->aggregate.calls[column - plan->aggregate.group_count], input, out);
}

static void put_definition(const PlanNode *plan, const Schema *input, size_t column, Buf *out)
{
    size_t start = out->len;
    put_column(&plan->schema, column, out);
    Buf origin = { 0 };
    put_origin(plan, input, column, &origin);
    bool obvious = bytes_equal(buf_bytes(&origin), bytes_of(out->data + start, out->len - start));
    buf_put_byte(out, ' ');
    type_format(plan->schema.columns[column].type, out);
    collation_format(plan->schema.columns[column].type.collation, out);
    if (!plan->schema.columns[column].nullable)
        buf_put_str(out, " not null");
    if (!obvious)
        buf_printf(out, " = %s", buf_str(&origin));
    buf_free(&origin);
}

static void put_keys(const PlanPrinter *printer, const PlanNode *plan)
{
    new_line(printer, plan->key_count ? "key: " : "key: none");
    for (size_t i = 0; i < plan->key_count; i++) {
        buf_put_str(printer->out, i ? ", (" : "(");
        put_columns(&plan->schema, plan->keys[i].columns, plan->keys[i].count, printer->out);
        buf_put_str(printer->out, ")");
    }
}

static void put_aggregate_state(const PlanPrinter *printer, const PlanNode *plan)
{
    size_t group_count = plan->aggregate.group_count;
    new_line(printer, group_count ? "state: a row count for each group" : "state: a row count");
    for (size_t i = 0; i < plan->aggregate.call_count; i++) {
        const AggregateCall *call = &plan->aggregate.calls[i];
        AggregateKind kind = call->aggregate->kind;
        new_line(printer, kind == AGGREGATE_SET || kind == AGGREGATE_MODE
                              ? "state: the distinct inputs of "
                          : kind != AGGREGATE_FOLD ? "state: the ordered inputs of "
                          : call->distinct ? "state: an accumulator and the distinct inputs of "
                                           : "state: an accumulator for ");
        put_column(&plan->schema, group_count + i, printer->out);
    }
}

/* Prints the number of a node that has several parents. Returns false if it was printed before. */
static bool put_label(const PlanPrinter *printer, const PlanNode *plan)
{
    size_t index = plan_list_find(printer->nodes, plan), number = 0;
    if (printer->parent_counts[index] < 2)
        return true;
    for (size_t i = 0; i <= index; i++)
        number += printer->parent_counts[i] > 1;
    bool first = !printer->printed[index];
    printer->printed[index] = true;
    buf_printf(printer->out, "Shared %zu%s", number, first ? ": " : ", as above");
    return first;
}

static const Schema *input_of(const PlanNode *plan)
{
    if (plan->kind == PLAN_SCAN)
        return &plan->source->schema;
    return plan->input_count ? &plan->inputs[0]->schema : &plan->schema;
}

void plan_explain_heading(const PlanNode *plan, Buf *out)
{
    put_heading(plan, input_of(plan), out);
}

static void put_node(PlanPrinter printer, const PlanNode *plan)
{
    if (!put_label(&printer, plan))
        return;
    const Schema *input = input_of(plan);
    put_heading(plan, input, printer.out);
    printer.indent += 2;
    for (size_t i = 0; i < plan->schema.count; i++) {
        new_line(&printer, "");
        put_definition(plan, input, i, printer.out);
    }
    put_keys(&printer, plan);
    explain_collations(plan, printer.indent, printer.out);
    if (plan->kind == PLAN_JOIN)
        explain_join_state(plan, printer.indent, printer.out);
    if (plan->kind == PLAN_AGGREGATE)
        put_aggregate_state(&printer, plan);
    if (plan->kind == PLAN_TOP || plan->kind == PLAN_WINDOW || plan->kind == PLAN_COPIES)
        new_line(&printer, explain_ordered_state(plan));
    if (plan->kind == PLAN_INTERSECT_EXCEPT)
        new_line(&printer, "state: how often each input has each row");
    if (plan->kind == PLAN_THRESHOLD)
        new_line(&printer, "state: all rows, in the order of that column");
    if (plan->kind == PLAN_SCAN && plan->source != &clock_source)
        new_line(&printer, "state: the source's mirror, shared with other tables");
    for (size_t i = 0; i < plan->input_count; i++) {
        new_line(&printer, "-> ");
        PlanPrinter nested = printer;
        nested.indent += 3;
        put_node(nested, plan->inputs[i]);
    }
}

void plan_explain(const PlanNode *plan, Buf *out)
{
    Arena arena = { 0 };
    PlanList nodes = plan_list(&arena, plan);
    put_node((PlanPrinter){ .out = out,
                            .nodes = nodes,
                            .parent_counts = plan_parent_counts(&arena, nodes),
                            .printed = ARENA_NEW(&arena, bool, nodes.count) },
             plan);
    arena_free(&arena);
    buf_put_byte(out, '\n');
}
