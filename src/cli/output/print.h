/* Prints rows on stdout: aligned as psql does, as CSV as COPY does, or as JSON. */
#pragma once

#include "freshet/engine/replay.h"

typedef enum OutputFormat { FORMAT_TABLE, FORMAT_CSV, FORMAT_JSON } OutputFormat;

bool format_parse(const char *text, OutputFormat *format, Error *err);

typedef struct RowPrinter {
    OutputFormat format;
    size_t table_count;
    size_t printed;
} RowPrinter;

/* Fails for an unknown format, or one that cannot hold that many tables. */
bool printer_init(RowPrinter *printer, const char *format, size_t table_count, Error *err);

/* Prints one table. Call it once for each of the tables. */
void print_table(RowPrinter *printer, RowCursor rows);

/*
 * Prints one step's changes to one table, after the columns `step` and `weight`. `printer` is a
 * RowPrinter.
 */
void print_changes(void *printer, uint64_t step, RowCursor changes);
