/*
 * Errors are returned as values. A function that fails fills in its `Error *` and returns false or
 * NULL. Its callers add context. The code that finally handles the error reports it once and calls
 * error_clear. A zeroed Error is unset.
 */
#pragma once

#include "freshet/base/buf.h"

/* Freshet uses PostgreSQL's SQLSTATE code for the same kind of mistake. */
#define SQLSTATE_CONNECTION_FAILURE "08006"
#define SQLSTATE_FEATURE_NOT_SUPPORTED "0A000"
#define SQLSTATE_DATA_EXCEPTION "22000"
#define SQLSTATE_STRING_TRUNCATION "22001"
#define SQLSTATE_NUMERIC_OUT_OF_RANGE "22003"
#define SQLSTATE_NULL_NOT_ALLOWED "22004"
#define SQLSTATE_INVALID_DATETIME_FORMAT "22007"
#define SQLSTATE_DATETIME_OVERFLOW "22008"
#define SQLSTATE_INVALID_TIME_ZONE "22009"
#define SQLSTATE_SUBSTRING_ERROR "22011"
#define SQLSTATE_DIVISION_BY_ZERO "22012"
#define SQLSTATE_INVALID_FRAME_OFFSET "22013"
#define SQLSTATE_INTERVAL_OVERFLOW "22015"
#define SQLSTATE_INVALID_REGEX "2201B"
#define SQLSTATE_INVALID_LOGARITHM "2201E"
#define SQLSTATE_INVALID_POWER "2201F"
#define SQLSTATE_INVALID_BUCKET "2201G"
#define SQLSTATE_INVALID_LIMIT "2201W"
#define SQLSTATE_INVALID_OFFSET "2201X"
#define SQLSTATE_INVALID_CHARACTER "22021"
#define SQLSTATE_INVALID_PARAMETER "22023"
#define SQLSTATE_INVALID_ESCAPE "22025"
#define SQLSTATE_INVALID_TEXT "22P02"
#define SQLSTATE_UNTRANSLATABLE_CHARACTER "22P05"
#define SQLSTATE_INVALID_BINARY "22P03"
#define SQLSTATE_NOT_NULL_VIOLATION "23502"
#define SQLSTATE_UNIQUE_VIOLATION "23505"
#define SQLSTATE_INVALID_AUTHORIZATION "28000"
#define SQLSTATE_HAS_DEPENDANTS "2BP01"
#define SQLSTATE_INSUFFICIENT_PRIVILEGE "42501"
#define SQLSTATE_SYNTAX_ERROR "42601"
#define SQLSTATE_DUPLICATE_COLUMN "42701"
#define SQLSTATE_AMBIGUOUS_COLUMN "42702"
#define SQLSTATE_UNDEFINED_COLUMN "42703"
#define SQLSTATE_UNDEFINED_OBJECT "42704"
#define SQLSTATE_DUPLICATE_ALIAS "42712"
#define SQLSTATE_AMBIGUOUS_FUNCTION "42725"
#define SQLSTATE_GROUPING_ERROR "42803"
#define SQLSTATE_DATATYPE_MISMATCH "42804"
#define SQLSTATE_WRONG_OBJECT_TYPE "42809"
#define SQLSTATE_CANNOT_COERCE "42846"
#define SQLSTATE_UNDEFINED_FUNCTION "42883"
#define SQLSTATE_UNDEFINED_TABLE "42P01"
#define SQLSTATE_DUPLICATE_TABLE "42P07"
#define SQLSTATE_AMBIGUOUS_ALIAS "42P09"
#define SQLSTATE_INVALID_COLUMN_REFERENCE "42P10"
#define SQLSTATE_INVALID_DEFINITION "42P16"
#define SQLSTATE_INDETERMINATE_TYPE "42P18"
#define SQLSTATE_WINDOWING_ERROR "42P20"
#define SQLSTATE_LIMIT_EXCEEDED "54000"
#define SQLSTATE_TOO_COMPLEX "54001"
#define SQLSTATE_TOO_MANY_COLUMNS "54011"
#define SQLSTATE_TOO_MANY_ARGUMENTS "54023"
#define SQLSTATE_WRONG_STATE "55000"
#define SQLSTATE_OBJECT_IN_USE "55006"
#define SQLSTATE_CANCELED "57014"
#define SQLSTATE_SHUTTING_DOWN "57P01"
#define SQLSTATE_IO_ERROR "58030"
#define SQLSTATE_CONFIG_FILE_ERROR "F0000"
#define SQLSTATE_DATA_CORRUPTED "XX001"

/* Freshet's own code: in a cluster, another worker runs the source or table. */
#define SQLSTATE_ON_OTHER_WORKER "55F01"

typedef struct Error {
    char sqlstate[6];
    char *message;
    char *detail;
    char *hint;
    size_t position; /* 1 + the byte offset in the text being read; 0 if unknown */
    char *place;     /* "file:line:column", set by error_locate */
    char *excerpt;   /* that line, and a caret under the column */
} Error;

/* Replaces whatever `err` held. Returns false, so that `return error_set(...)` reports failure. */
#define error_set(err, sqlstate, ...) (error_fill((err), (sqlstate), __VA_ARGS__), error_false())
/* Like error_set, but for a failed system call: it appends the text for errno. */
#define error_system(err, ...) (error_fill_system((err), __VA_ARGS__), error_false())

void error_fill(Error *err, const char *sqlstate, const char *format, ...) PRINTF_LIKE(3, 4);
void error_fill_system(Error *err, const char *format, ...) PRINTF_LIKE(2, 3);

static inline bool error_false(void)
{
    return false;
}

void error_detail(Error *err, const char *format, ...) PRINTF_LIKE(2, 3);
void error_hint(Error *err, const char *format, ...) PRINTF_LIKE(2, 3);

/* Puts "context: " before the message. */
void error_context(Error *err, const char *format, ...) PRINTF_LIKE(2, 3);

/* Sets `place` and `excerpt` to show byte `offset` of a file's contents. */
void error_locate(Error *err, const char *path, Bytes contents, size_t offset);

static inline bool error_is_set(const Error *err)
{
    return err->message != NULL;
}

static inline bool error_is(const Error *err, const char *sqlstate)
{
    return strcmp(err->sqlstate, sqlstate) == 0;
}

void error_copy(Error *to, const Error *from);
void error_move(Error *to, Error *from);
void error_clear(Error *err);

/* Appends the message, detail and hint as one line, for logs and the catalog. */
void error_format(const Error *err, Buf *out);

/* Prints the whole error on stderr, in the style of a compiler's diagnostics. */
void error_print(const Error *err);
