/* Splits text into records and fields, as RFC 4180 describes, with any separator and line ends. */
#pragma once

#include "freshet/base/arena.h"
#include "freshet/base/error.h"

typedef struct CsvField {
    Bytes text; /* followed by a NUL */
    bool is_quoted;
} CsvField;

typedef struct CsvRecord {
    size_t line; /* the line on which it begins, from 1 */
    CsvField *fields;
    size_t field_count; /* at least one */
} CsvRecord;

/* A copy of a reader reads the same records again. */
typedef struct CsvReader {
    Bytes rest;
    size_t lines_read;
    char separator; /* 0 if each line is one field */
    bool trims;     /* spaces around a field are dropped */
} CsvReader;

/* Takes the next record, which is empty at the end of the text. `line` is set even on failure. */
bool csv_take_record(CsvReader *csv, Arena *arena, CsvRecord *out, Error *err);

/* Skips the rest of the line, ignoring quotes. */
void csv_skip_line(CsvReader *csv);
