/*
 * Keeps one libpq connection for a group of tests, and compares PostgreSQL's answers with
 * Freshet's.
 */
#include "support/oracle.h"

#include <libpq-fe.h>

#include "freshet/base/memory.h"

int oracle_setup(void **state)
{
    const char *conninfo = getenv("FRESHET_TEST_CONNINFO");
    if (!conninfo) {
        print_error("FRESHET_TEST_CONNINFO must name a PostgreSQL 15 database\n");
        return -1;
    }
    PGconn *connection = PQconnectdb(conninfo);
    if (PQstatus(connection) != CONNECTION_OK) {
        print_error("%s", PQerrorMessage(connection));
        PQfinish(connection);
        return -1;
    }
    Oracle *oracle = MEM_NEW(Oracle, 1);
    oracle->connection = connection;
    *state = oracle;
    oracle_set(oracle, "client_encoding", "UTF8");
    oracle_set(oracle, "client_min_messages", "error");
    oracle_set(oracle, "timezone", "UTC");
    oracle_set(oracle, "datestyle", "ISO, MDY");
    oracle_set(oracle, "intervalstyle", "postgres");
    return 0;
}

int oracle_teardown(void **state)
{
    Oracle *oracle = *state;
    if (oracle) {
        PQfinish(oracle->connection);
        arena_free(&oracle->arena);
        free(oracle);
    }
    return 0;
}

Answer oracle_run(Oracle *oracle, const char *sql, const char *const *params, size_t count)
{
    PGresult *result =
        PQexecParams(oracle->connection, sql, (int)count, NULL, params, NULL, NULL, 0);
    const char *sqlstate = PQresultErrorField(result, PG_DIAG_SQLSTATE);
    Answer answer = { 0 };
    if (sqlstate) {
        answer.sqlstate = arena_strdup(&oracle->arena, sqlstate);
        answer.message =
            arena_strdup(&oracle->arena, PQresultErrorField(result, PG_DIAG_MESSAGE_PRIMARY));
    } else if (PQntuples(result) > 0 && !PQgetisnull(result, 0, 0)) {
        answer.text = arena_strdup(&oracle->arena, PQgetvalue(result, 0, 0));
    }
    PQclear(result);
    if (PQstatus(oracle->connection) != CONNECTION_OK)
        fail_msg("lost PostgreSQL: %s", PQerrorMessage(oracle->connection));
    return answer;
}

void oracle_set(Oracle *oracle, const char *name, const char *value)
{
    Answer answer = ORACLE_ASK(oracle, "SELECT set_config($1, $2, false)", name, value);
    if (answer.sqlstate)
        fail_msg("%s", answer.message);
}

Answer answer_of_error(Arena *arena, Error *err)
{
    Answer answer = { .sqlstate = arena_strdup(arena, err->sqlstate),
                      .message = arena_strdup(arena, err->message) };
    error_clear(err);
    return answer;
}

static bool same_text(const char *a, const char *b)
{
    return a && b ? strcmp(a, b) == 0 : a == b;
}

static void print_answer(const char *who, Answer answer)
{
    if (answer.sqlstate)
        print_error("  %-10s ERROR %s %.300s\n", who, answer.sqlstate, answer.message);
    else
        print_error("  %-10s %.300s\n", who, answer.text ? answer.text : "NULL");
}

bool answers_agree(Answer freshet, Answer postgres, const char *format, ...)
{
    if (same_text(freshet.text, postgres.text) && same_text(freshet.sqlstate, postgres.sqlstate) &&
        same_text(freshet.message, postgres.message))
        return true;
    va_list args;
    va_start(args, format);
    vprint_error(format, args);
    va_end(args);
    print_error("\n");
    print_answer("Freshet", freshet);
    print_answer("PostgreSQL", postgres);
    return false;
}
