/*
 * Declares what the files behind `freshet replay --expect` share: the CSV file, and the rows read
 * from it.
 */
#pragma once

#include "csv.h"
#include "freshet/engine/replay.h"

/* Flags for the ways in which countries write numbers and dates. 0 is PostgreSQL's notation. */
typedef enum Notation {
    NOTATION_DECIMAL_COMMA = 1, /* 1.234,5 and not 1,234.5 */
    NOTATION_DAY_FIRST = 2,     /* 31/01/2024 and not 01/31/2024 */
    NOTATION_COUNT = 4          /* the number of combinations */
} Notation;

typedef struct ExpectFile {
    const ProjectTable *table;
    const char *path;
    Arena *arena;
    CsvReader body; /* what follows the header */
    size_t *fields; /* the field number of each column of the table */
    size_t field_count;
    bool quotes_header; /* every name in the header is quoted */
    bool is_fenced;     /* it was copied with the ``` lines of Markdown */
} ExpectFile;

typedef struct ExpectedRow {
    Bytes order; /* the row's key form, in which 1.0 equals 1.00 */
    Value *values;
    size_t line;
    bool is_blank; /* it may be a row of NULLs, or not be meant as a row */
} ExpectedRow;

typedef struct FieldExample {
    size_t line;
    const char *text;
} FieldExample;

typedef struct ExpectedRows {
    ExpectedRow *items;
    size_t count;
    size_t last_line;   /* the last row that is not blank; after a failure, the line that failed */
    unsigned notations; /* the notation flags that would change how some field is read */
    FieldExample examples[NOTATION_COUNT]; /* for each flag, the first such field */
    bool quotes_all;                       /* every field is quoted, so "" may mean NULL */
} ExpectedRows;

/* In file.c: reads the file, and finds its header and its separator. */
bool expect_file_open(ExpectFile *file, Error *err);
bool expect_file_read(const ExpectFile *file, Notation notation, ExpectedRows *out, Error *err);

/* qsort's comparison of two ExpectedRow. */
int expected_row_compare(const void *a, const void *b);

/* In value.c: parses a field that is quoted or not empty. */
bool expect_parse_value(const ExpectFile *file, Type type, Bytes field, Notation notation,
                        Value *out, Error *err);

/* The notation that would change how the field is read, or 0. */
Notation expect_notation_of(Type type, Bytes field, Arena *arena);

/* Whether the text is blank, or one of the words that tools write for NULL. */
bool expect_means_null(Bytes text);

/* In spelling.c: returns the text in lower case and Unicode NFC, without white space. */
Bytes expect_fold(Bytes text, Arena *arena);

/* A key that is equal for rows that differ only in how their text is spelt. */
Bytes expect_loose_key(const Schema *schema, const Value *row, Arena *arena);

/* Describes how two values differ, whose rows have the same loose key. NULL if they are equal. */
const char *expect_spelling_difference(Type type, Value written, Value actual, Arena *arena);
