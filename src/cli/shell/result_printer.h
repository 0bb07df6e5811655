/*
 * Prints a statement's result in the shell's format while its rows arrive.
 *
 * Rows are printed a batch at a time. The first batch sets the widths of an aligned table, and a
 * later one widens a column if it must.
 */
#pragma once

#include "freshet/base/result_text.h"
#include "shell_internal.h"

typedef struct ResultPrinter {
    RowSink sink;
    const Shell *shell;
    json_t *result; /* the head, with the batch as its rows; NULL until the sink has begun */
    JsonGrid grid;
    size_t batch_bytes;
} ResultPrinter;

ResultPrinter result_printer_new(const Shell *shell);

/* Prints the rest, and frees the printer. `result` is NULL if the statement has failed. */
void result_printer_finish(ResultPrinter *printer, const json_t *result);
