/* Collects rows into batches, and prints each through a grid or as JSON. */
#include "result_printer.h"

/* A result that fits in the first batch is printed only once it is known to be complete. */
enum { FIRST_BATCH_BYTES = 1 << 20, BATCH_BYTES = 64 << 10 };

static size_t print_rows(const Shell *shell, TextGrid *grid)
{
    if (shell->format != FORMAT_CSV)
        return shell->expanded ? grid_print_expanded(grid) : grid_print_aligned(grid);
    grid_print_csv(grid, grid->rows_before == 0);
    return 0;
}

static void print_footer(const Shell *shell, size_t row_count)
{
    if (shell->format == FORMAT_CSV)
        return;
    if (!shell->expanded || row_count == 0)
        grid_print_count(row_count);
    putchar('\n');
}

void shell_print(const Shell *shell, TextGrid *grid)
{
    print_footer(shell, print_rows(shell, grid));
}

static void print_notices(const json_t *result)
{
    const json_t *notices = json_object_get(result, "notices");
    for (size_t i = 0; i < json_array_size(notices); i++)
        print_line(stderr, "notice: ", json_string_value(json_array_get(notices, i)));
}

static void print_json_batch(ResultPrinter *printer, const json_t *rows)
{
    size_t flags = print_json_flags(), rows_before = printer->grid.grid.rows_before;
    Buf text = { 0 };
    if (rows_before == 0) {
        json_t *head = json_copy(printer->result);
        json_object_del(head, "rows");
        result_put_head(&text, head, flags);
        json_decref(head);
    }
    for (size_t i = 0; i < json_array_size(rows); i++) {
        buf_put_str(&text, rows_before + i ? ", " : "");
        json_put(&text, json_array_get(rows, i), flags);
    }
    fputs(buf_str(&text), stdout);
    buf_free(&text);
}

static void print_batch(ResultPrinter *printer)
{
    json_t *rows = json_object_get(printer->result, "rows");
    TextGrid *grid = &printer->grid.grid;
    if (printer->shell->format == FORMAT_JSON)
        print_json_batch(printer, rows);
    else
        print_rows(printer->shell, grid);
    grid->rows_before += json_array_size(rows);
    printer->batch_bytes = 0;
    json_array_clear(rows);
    grid->rewind(grid);
}

static bool begin(RowSink *sink, json_t *head, Error *err)
{
    (void)err;
    ResultPrinter *printer = (ResultPrinter *)sink;
    print_notices(head);
    printer->result = json_copy(head);
    json_object_del(printer->result, "settings");
    json_object_set_new(printer->result, "rows", json_array());
    json_grid_of_result(&printer->grid, printer->result);
    return true;
}

static bool put(RowSink *sink, Bytes text, Error *err)
{
    ResultPrinter *printer = (ResultPrinter *)sink;
    json_t *row = json_loadb((const char *)text.data, text.len, 0, NULL);
    if (!row)
        return error_set(err, SQLSTATE_CONNECTION_FAILURE, "a row of the reply is not valid JSON");
    json_array_append_new(json_object_get(printer->result, "rows"), row);
    printer->batch_bytes += text.len;
    if (printer->batch_bytes < (printer->grid.grid.rows_before ? BATCH_BYTES : FIRST_BATCH_BYTES))
        return true;
    print_batch(printer);
    return fflush(stdout) == 0 || error_system(err, "cannot write the output");
}

ResultPrinter result_printer_new(const Shell *shell)
{
    return (ResultPrinter){ .sink = { begin, put }, .shell = shell };
}

static void print_without_rows(const Shell *shell, const json_t *result)
{
    print_notices(result);
    if (shell->format == FORMAT_JSON)
        print_json(result, false);
    else if (shell->format == FORMAT_TABLE)
        print_line(stdout, "", json_text_at(result, "command", ""));
}

/* After a failure, a table lacks its count, and a line of JSON its closing brackets. */
void result_printer_finish(ResultPrinter *printer, const json_t *result)
{
    const Shell *shell = printer->shell;
    if (!printer->result) {
        if (result)
            print_without_rows(shell, result);
        return;
    }
    if (result)
        print_batch(printer);
    size_t row_count = printer->grid.grid.rows_before;
    if (shell->format == FORMAT_JSON && (result || row_count))
        puts(result ? "]}" : "");
    else if (result)
        print_footer(shell, row_count);
    json_grid_free(&printer->grid);
    json_decref(printer->result);
}
