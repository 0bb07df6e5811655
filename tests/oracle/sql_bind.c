/*
 * Each line of sql_bind.sql is planned, and given to PostgreSQL as a view. Both must report the
 * same column names and types, or the same SQLSTATE, message and position.
 */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <libpq-fe.h>
#include <stdio.h>
#include <stdlib.h>

#include "freshet/types/utf8.h"
#include "unit/sql/sources.h"

#define VIEW_PREFIX "CREATE TEMP VIEW probe AS "

static void run(PGconn *conn, const char *sql)
{
    PGresult *result = PQexec(conn, sql);
    if (PQresultStatus(result) != PGRES_COMMAND_OK)
        fail_msg("%s: %s", sql, PQerrorMessage(conn));
    PQclear(result);
}

static void describe_error(const char *sqlstate, const char *message, size_t character, Buf *out)
{
    buf_printf(out, "ERROR %s at %zu: %s", sqlstate, character, message);
}

static void describe_view(PGconn *conn, Buf *out)
{
    PGresult *result =
        PQexec(conn, "SELECT attname, format_type(atttypid, atttypmod) FROM pg_attribute "
                     "WHERE attrelid = 'probe'::regclass ORDER BY attnum");
    assert_int_equal(PQresultStatus(result), PGRES_TUPLES_OK);
    for (int i = 0; i < PQntuples(result); i++)
        buf_printf(out, "%s %s; ", PQgetvalue(result, i, 0), PQgetvalue(result, i, 1));
    PQclear(result);
}

static void ask_postgres(PGconn *conn, Arena *arena, const char *query, Buf *out)
{
    PGresult *result = PQexec(conn, arena_printf(arena, VIEW_PREFIX "%s", query));
    const char *position = PQresultErrorField(result, PG_DIAG_STATEMENT_POSITION);
    if (PQresultStatus(result) == PGRES_COMMAND_OK)
        describe_view(conn, out);
    else
        describe_error(PQresultErrorField(result, PG_DIAG_SQLSTATE),
                       PQresultErrorField(result, PG_DIAG_MESSAGE_PRIMARY),
                       position ? strtoul(position, NULL, 10) - strlen(VIEW_PREFIX) : 0, out);
    PQclear(result);
    run(conn, "ROLLBACK TO clean");
}

static void ask_freshet(Arena *arena, const char *query, Buf *out)
{
    Error err = { 0 };
    const PlanNode *plan = plan_over_sources(arena, query, &err);
    assert_int_equal(error_is_set(&err), plan == NULL);
    for (size_t i = 0; plan && i < plan->schema.count; i++) {
        buf_printf(out, "%s ", plan->schema.columns[i].name);
        type_format(plan->schema.columns[i].type, out);
        buf_put_str(out, "; ");
    }
    if (!plan)
        describe_error(err.sqlstate, err.message,
                       err.position ? 1 + utf8_length(bytes_of(query, err.position - 1)) : 0, out);
    error_clear(&err);
}

static bool agrees(PGconn *conn, const char *query)
{
    Arena arena = { 0 };
    Buf expected = { 0 };
    Buf actual = { 0 };
    ask_postgres(conn, &arena, query, &expected);
    ask_freshet(&arena, query, &actual);
    bool same = bytes_equal(buf_bytes(&expected), buf_bytes(&actual));
    if (!same)
        print_error("%s\n  PostgreSQL: %s\n  Freshet:    %s\n", query, buf_str(&expected),
                    buf_str(&actual));
    buf_free(&expected);
    buf_free(&actual);
    arena_free(&arena);
    return same;
}

static void queries_bind_as_in_postgres(void **state)
{
    (void)state;
    const char *conninfo = getenv("FRESHET_TEST_CONNINFO");
    if (!conninfo)
        fail_msg("FRESHET_TEST_CONNINFO must name a PostgreSQL server");
    PGconn *conn = PQconnectdb(conninfo);
    run(conn, "SET client_encoding = 'UTF8'; SET client_min_messages = error;"
              "BEGIN; CREATE SCHEMA sales");
    run(conn, sources_ddl);
    run(conn, "SAVEPOINT clean");

    FILE *file = fopen("tests/oracle/sql_bind.sql", "r"); /* run from the checkout */
    assert_non_null(file);
    char *line = NULL;
    size_t capacity = 0;
    size_t count = 0;
    size_t differences = 0;
    while (getline(&line, &capacity, file) > 0) {
        line[strcspn(line, "\n")] = '\0';
        if (line[0] == '\0' || line[0] == '-')
            continue;
        count++;
        differences += !agrees(conn, line);
    }
    free(line);
    fclose(file);
    PQfinish(conn);
    print_message("%zu queries\n", count);
    assert_true(count > 0);
    assert_int_equal(differences, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = { cmocka_unit_test(queries_bind_as_in_postgres) };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
