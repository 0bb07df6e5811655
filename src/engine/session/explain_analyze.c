/* Writes the details of a table, as describe_table gives them, as a tree of operators. */
#include "explain_analyze.h"

#include "freshet/base/amounts.h"
#include "freshet/base/json_text.h"
#include "freshet/engine/describe.h"

typedef struct CostPrinter {
    Arena *arena;
    const json_t *operators;
    bool *is_printed; /* an operator with several parents is shown in full only once */
    bool has_shards;
    Buf out;
} CostPrinter;

static double number_at(const json_t *object, const char *member)
{
    return json_number_value(json_object_get(object, member));
}

static void put_costs(CostPrinter *printer, const json_t *node)
{
    buf_printf(&printer->out, "  (rows=%.0f state=%s cpu=%.3f ms)", number_at(node, "rows_out"),
               size_text(printer->arena, number_at(node, "state_bytes")),
               number_at(node, "cpu_ms"));
    if (printer->has_shards && json_is_true(json_object_get(node, "one_shard")))
        buf_put_str(&printer->out, ", on one shard");
    if (json_is_true(json_object_get(node, "exchange")))
        buf_put_str(&printer->out, ", after an exchange");
    buf_put_byte(&printer->out, '\n');
}

static void put_operator(CostPrinter *printer, size_t id, int indent)
{
    const json_t *node = json_array_get(printer->operators, id);
    buf_printf(&printer->out, "%*s-> %s", indent, "", json_text_at(node, "label", ""));
    if (printer->is_printed[id]) {
        buf_put_str(&printer->out, ", as above\n");
        return;
    }
    printer->is_printed[id] = true;
    put_costs(printer, node);
    const json_t *inputs = json_object_get(node, "inputs");
    for (size_t i = 0; i < json_array_size(inputs); i++)
        put_operator(printer, (size_t)json_integer_value(json_array_get(inputs, i)), indent + 3);
}

static void put_totals(CostPrinter *printer, const json_t *table)
{
    Arena *arena = printer->arena;
    buf_printf(&printer->out,
               "Shards: %.0f\nState: %s\nCPU time: %s, and lately %.0f%% of the worker's\n"
               "Backlog: %.0f rows\n",
               number_at(table, "shards"), size_text(arena, number_at(table, "state_bytes")),
               duration_text(arena, number_at(json_object_get(table, "counters"), "cpu_ms")),
               100 * number_at(table, "cpu_share"), number_at(table, "backlog_rows"));
}

bool explain_analyze_table(Execution *run)
{
    json_t *table = describe_table(run->service, run->statement.raw_def.name.display, run->err);
    if (!table)
        return false;
    const json_t *operators = json_object_get(table, "operators");
    CostPrinter printer = { .arena = &run->arena,
                            .operators = operators,
                            .is_printed = ARENA_NEW(&run->arena, bool, json_array_size(operators)),
                            .has_shards = number_at(table, "shards") > 1 };
    if (json_array_size(operators)) {
        buf_put_str(&printer.out, "Pending changes");
        put_costs(&printer, json_object_get(table, "pending"));
        put_operator(&printer, 0, 2);
    } else {
        buf_put_str(&printer.out,
                    "Full refresh: PostgreSQL runs the query. These are the costs of its copies\n");
    }
    put_totals(&printer, table);
    execution_add_column(run, "QUERY PLAN");
    execution_add_lines(run, buf_str(&printer.out));
    buf_free(&printer.out);
    json_decref(table);
    return true;
}
