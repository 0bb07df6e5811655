/*
 * Tests that, for every pair of types, each operator, function and conditional has PostgreSQL's
 * result type and modifier, or is refused with its SQLSTATE and message.
 */
#include <libpq-fe.h>

#include "freshet/expr/aggregate.h"
#include "freshet/expr/function.h"
#include "support/literals.h"
#include "support/oracle.h"

/* The operands are an untyped NULL and a column of each type, with a modifier if it takes one. */
typedef struct Fixture {
    void *oracle;
    PGconn *conn;
    Arena arena;
    Error err;
    ExprContext cx;
    const Expr *operands[STANDARD_TYPE_COUNT];
    const char *names[STANDARD_TYPE_COUNT];
    size_t differences;
} Fixture;

/*
 * PostgreSQL also considers macaddr, ranges and geometric types for these untyped operands, and bit
 * where Freshet prefers bytea.
 */
static bool meets_missing_type(const char *query)
{
    return strstr(query, "trunc(NULL)") || strstr(query, "NULL ?| NULL") ||
           strstr(query, "NULL && NULL") || strstr(query, "et_bit\"(NULL") ||
           strstr(query, "bit_count(NULL") ||
           ((strstr(query, "NULL @> ") || strstr(query, " <@ NULL")) && !strstr(query, "jsonb"));
}

static bool is_left_to_postgres(const char *error)
{
    return ((strstr(error, "function overlay(") || strstr(error, "function bit_or(")) &&
            strstr(error + strlen("42883 function bit"), "bit")) ||
           ((strstr(error, "function timezone(") || strstr(error, "function overlaps(")) &&
            strstr(error, "time with time zone"));
}

PRINTF_LIKE(3, 4) static void check(Fixture *f, const Expr *expr, const char *format, ...)
{
    Buf query = { 0 };
    buf_put_str(&query, "SELECT ");
    va_list args;
    va_start(args, format);
    buf_vprintf(&query, format, args);
    va_end(args);
    buf_put_str(&query, " FROM operands");

    /* The statement is only described, not planned, as when a view is created. */
    PGresult *result = PQprepare(f->conn, "", buf_str(&query), 0, NULL);
    bool accepted = PQresultStatus(result) == PGRES_COMMAND_OK;
    if (accepted) {
        PQclear(result);
        result = PQdescribePrepared(f->conn, "");
    }
    const char *want =
        accepted ? arena_printf(&f->arena, "oid %u (%d)", PQftype(result, 0), PQfmod(result, 0))
                 : arena_printf(&f->arena, "%s %s", PQresultErrorField(result, PG_DIAG_SQLSTATE),
                                PQresultErrorField(result, PG_DIAG_MESSAGE_PRIMARY));
    const char *got =
        expr ? arena_printf(&f->arena, "oid %u (%d)", type_oid(expr->type.id), expr->type.mod)
             : arena_printf(&f->arena, "%s %s", f->err.sqlstate, f->err.message);
    bool refused = !expr && error_is(&f->err, SQLSTATE_FEATURE_NOT_SUPPORTED);
    /* These calls run in full mode, as those of any function that Freshet lacks do. */
    refused |= !expr && accepted && is_left_to_postgres(got);
    /* PostgreSQL finds that json elements cannot be compared only when it meets some. */
    refused |= !expr && accepted && strstr(got, "could not identify");
    if ((refused ? !accepted : strcmp(got, want) != 0) && !meets_missing_type(buf_str(&query))) {
        print_error("%s: %s, but PostgreSQL: %s\n", buf_str(&query), got, want);
        f->differences++;
    }
    PQclear(result);
    buf_free(&query);
}

static bool is_first_of_its_kind(size_t index)
{
    const Function *function = function_at(index);
    for (size_t i = 0; i < index; i++) {
        if (strcmp(function_at(i)->name, function->name) == 0 &&
            function_arg_count(function_at(i)) == function_arg_count(function))
            return false;
    }
    return function_arg_count(function) > 0 &&
           !(function->flags & (FN_CAST | FN_ID | FN_EXTENSION));
}

static void check_unary(Fixture *f, const Function *function)
{
    const char *name = function->name;
    for (TypeId a = 0; a < STANDARD_TYPE_COUNT; a++) {
        const Expr *call = function_is_operator(function)
                               ? expr_operator(&f->cx, name, NULL, f->operands[a])
                               : expr_function(&f->cx, name, &f->operands[a], 1);
        check(f, call, "%s(%s)", name, f->names[a]);
    }
}

/* Any further arguments are untyped. */
static void check_pairs(Fixture *f, const Function *function)
{
    const char *name = function->name;
    size_t count = function_arg_count(function);
    for (TypeId a = 0; a < STANDARD_TYPE_COUNT; a++) {
        for (TypeId b = 0; b < STANDARD_TYPE_COUNT; b++) {
            const Expr *args[FUNCTION_MAX_ARGS] = { f->operands[a], f->operands[b] };
            const char *more = "";
            for (size_t i = 2; i < count; i++) {
                args[i] = f->operands[TYPE_UNKNOWN];
                more = arena_printf(&f->arena, "%s, NULL", more);
            }
            if (function_is_operator(function))
                check(f, expr_operator(&f->cx, name, args[0], args[1]), "%s %s %s", f->names[a],
                      name, f->names[b]);
            else
                check(f, expr_function(&f->cx, name, args, count), "\"%s\"(%s, %s%s)", name,
                      f->names[a], f->names[b], more);
            /* If no function takes `a` and an untyped argument, none takes `a` at all. */
            if (!function_is_operator(function) && b == TYPE_UNKNOWN &&
                !expr_function(&f->cx, name, args, count) &&
                error_is(&f->err, SQLSTATE_UNDEFINED_FUNCTION))
                break;
        }
    }
}

static void test_functions_and_operators(void **state)
{
    Fixture *f = *state;
    for (size_t i = 0; function_at(i); i++) {
        if (is_first_of_its_kind(i))
            (function_arg_count(function_at(i)) == 1 ? check_unary : check_pairs)(f,
                                                                                  function_at(i));
    }
    assert_int_equal(f->differences, 0);
}

static void test_conditionals_and_casts(void **state)
{
    Fixture *f = *state;
    ExprContext *cx = &f->cx;
    const Expr *condition = f->operands[TYPE_BOOL];
    for (TypeId i = 0; i < STANDARD_TYPE_COUNT; i++) {
        const char *a = f->names[i];
        check(f, expr_not(cx, f->operands[i]), "NOT %s", a);
        check(f, expr_function(cx, "date", &f->operands[i], 1), "date(%s)", a);
        for (TypeId j = 0; j < STANDARD_TYPE_COUNT; j++) {
            const char *b = f->names[j];
            const Expr *args[] = { f->operands[i], f->operands[j] };
            check(f, expr_coalesce(cx, args, 2), "coalesce(%s, %s)", a, b);
            if (type_is_comparable(i ? i : j)) /* PostgreSQL refuses json only when it runs */
                check(f, expr_greatest(cx, args, 2), "greatest(%s, %s)", a, b);
            check(f, expr_nullif(cx, args[0], args[1]), "nullif(%s, %s)", a, b);
            check(f, expr_is_distinct(cx, args[0], args[1]), "%s IS DISTINCT FROM %s", a, b);
            check(f, expr_case(cx, (const Expr *[]){ condition, args[0], args[1] }, 3),
                  "CASE WHEN %s THEN %s ELSE %s END", f->names[TYPE_BOOL], a, b);
            if (j != TYPE_UNKNOWN)
                check(f, expr_cast(cx, args[0], type_of(j), CAST_EXPLICIT), "%s::%s", a,
                      j == TYPE_BPCHAR ? "bpchar"
                      : j == TYPE_BIT  ? "\"bit\""
                                       : type_name(j));
        }
    }
    assert_int_equal(f->differences, 0);
}

static void test_aggregates(void **state)
{
    static const char *const names[] = { "count",    "sum",        "avg",       "min",
                                         "max",      "bool_and",   "every",     "bit_or",
                                         "variance", "stddev_pop", "array_agg", "json_agg",
                                         "jsonb_agg" };
    Fixture *f = *state;
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        for (TypeId type = 0; type < STANDARD_TYPE_COUNT; type++) {
            const Expr *arg = f->operands[type];
            const Aggregate *aggregate = aggregate_resolve(&f->cx, names[i], &arg, 1);
            check(f,
                  aggregate
                      ? expr_column(&f->cx, 0, aggregate_result_type(aggregate, &arg->type), true)
                      : NULL,
                  "%s(%s)", names[i], f->names[type]);
        }
    }
    assert_int_equal(f->differences, 0);
}

static int set_up(void **state)
{
    static const char *const modified[] = { "numeric", "varchar",   "bpchar",
                                            "time",    "timestamp", "timestamptz" };
    Fixture *f = *state = test_calloc(1, sizeof *f);
    f->cx = (ExprContext){ .arena = &f->arena, .err = &f->err };
    f->operands[TYPE_UNKNOWN] = expr_const(&f->cx, type_of(TYPE_UNKNOWN), VALUE_NULL);
    f->names[TYPE_UNKNOWN] = "NULL";
    Type types[STANDARD_TYPE_COUNT];
    for (TypeId id = 0; id < STANDARD_TYPE_COUNT; id++)
        types[id] = type_of(id);
    for (size_t i = 0; i < COUNT_OF(modified); i++) {
        Type type;
        assert_true(type_lookup(modified[i], &(int32_t){ 3 }, 1, &type, &f->err));
        types[type.id] = type;
    }
    Buf create = { 0 };
    buf_put_str(&create, "CREATE TEMP TABLE operands (");
    for (TypeId id = TYPE_BOOL; id < STANDARD_TYPE_COUNT; id++) {
        f->operands[id] = expr_column(&f->cx, id, types[id], true);
        f->names[id] = arena_printf(&f->arena, "\"%s\"", type_name(id));
        buf_printf(&create, "%s ", f->names[id]);
        type_format(types[id], &create);
        buf_put_byte(&create, id + 1 < STANDARD_TYPE_COUNT ? ',' : ')');
    }
    assert_int_equal(oracle_setup(&f->oracle), 0);
    f->conn = ((Oracle *)f->oracle)->connection;
    PQclear(PQexec(f->conn, buf_str(&create)));
    buf_free(&create);
    return 0;
}

static int tear_down(void **state)
{
    Fixture *f = *state;
    oracle_teardown(&f->oracle);
    error_clear(&f->err);
    arena_free(&f->arena);
    test_free(f);
    return 0;
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(test_functions_and_operators, set_up, tear_down),
        cmocka_unit_test_setup_teardown(test_conditionals_and_casts, set_up, tear_down),
        cmocka_unit_test_setup_teardown(test_aggregates, set_up, tear_down),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
