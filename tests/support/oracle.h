/*
 * Gets expected results from the PostgreSQL server that FRESHET_TEST_CONNINFO names. It also
 * includes cmocka.
 */
#pragma once

#include "freshet/base/arena.h"
#include "freshet/base/error.h"
#include "support/unit.h"

typedef struct Oracle {
    struct pg_conn *connection;
    Arena arena; /* holds the answers; a test may use and reset it */
} Oracle;

/* The first column of the first row, or an error. */
typedef struct Answer {
    const char *text;     /* NULL for SQL's NULL, no row, or an error */
    const char *sqlstate; /* NULL unless the statement failed */
    const char *message;
} Answer;

/*
 * These are cmocka group fixtures. They make `*state` an Oracle whose session has UTC and the
 * default styles.
 */
int oracle_setup(void **state);
int oracle_teardown(void **state);

/* Runs one statement with text parameters, of which any may be NULL. */
Answer oracle_run(Oracle *oracle, const char *sql, const char *const *params, size_t count);
#define ORACLE_ASK(oracle, sql, ...)                                                               \
    oracle_run((oracle), (sql), (const char *const[]){ __VA_ARGS__ },                              \
               COUNT_OF(((const char *const[]){ __VA_ARGS__ })))

/* Sets a parameter of the session, or fails the test. */
void oracle_set(Oracle *oracle, const char *name, const char *value);

/* Converts Freshet's error to an Answer, and clears `err`. */
Answer answer_of_error(Arena *arena, Error *err);

/* Whether the text, or the SQLSTATE and the message, are the same. Prints both if not. */
bool answers_agree(Answer freshet, Answer postgres, const char *format, ...) PRINTF_LIKE(3, 4);
