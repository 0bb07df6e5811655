/*
 * Tests that every function in the registry, every cast and every conditional gives PostgreSQL's
 * result or error message, for every combination of boundary values and NULL, and for random
 * values.
 */
#include <libpq-fe.h>

#include "expr_json_samples.h"
#include "expr_samples.h"
#include "expr_text_samples.h"
#include "expr_time_samples.h"
#include "freshet/expr/eval.h"
#include "freshet/expr/function.h"
#include "freshet/types/datetime.h"
#include "freshet/types/zone.h"
#include "support/literals.h"
#include "support/oracle.h"

enum { MAX_ARGS = FUNCTION_MAX_ARGS, RANDOM_LITERALS = 24, SHOWN_PER_EXPRESSION = 3 };

typedef struct Fixture {
    void *oracle;
    PGconn *conn;
    Arena arena;
    Error err;
    ExprContext cx;
    Random *random; /* NULL to use the samples */
    size_t differences;
} Fixture;

/* The input columns, named a, b and so on, and the literals that each takes in turn. */
typedef struct Inputs {
    size_t count;
    const Expr *columns[MAX_ARGS];
    const char *const *literals[MAX_ARGS];
} Inputs;

static const char *const *const dimensions =
    SAMPLES("{}", "{0}", "{2}", "{-1}", "{2,1}", "{NULL}", "{{1}}", "{2147483647}", "{65536,65536}",
            "{1,1,1,1,1,1}", "{1,1,1,1,1,1,1}");

static const char *const *literals_of(Fixture *f, TypeId type)
{
    if (type_is_array(type))
        return literal_arrays(literals_of(f, ELEMENT_OF(type)), &f->arena);
    if (!f->random)
        return samples[type];
    const char **literals = ARENA_NEW(&f->arena, const char *, RANDOM_LITERALS + 1);
    for (size_t i = 0; i < RANDOM_LITERALS; i++)
        literals[i] = literal_random(type, f->random, &f->arena);
    return literals;
}

static void add_input(Fixture *f, Inputs *inputs, TypeId type)
{
    inputs->columns[inputs->count] = expr_column(&f->cx, inputs->count, type_of(type), true);
    inputs->literals[inputs->count++] = literals_of(f, type);
}

static Inputs inputs_of(Fixture *f, TypeId a, TypeId b)
{
    Inputs inputs = { 0 };
    add_input(f, &inputs, a);
    if (b)
        add_input(f, &inputs, b);
    return inputs;
}

/* Counts the literals and one more for NULL, which the list's terminator stands for. */
static size_t literal_count(const char *const *literals)
{
    size_t count = 0;
    while (literals[count])
        count++;
    return count + 1;
}

static const char *type_sql(Fixture *f, Type type)
{
    Buf text = { 0 };
    type_format(type, &text);
    const char *sql = arena_string(&f->arena, buf_bytes(&text));
    buf_free(&text);
    return type.id == TYPE_BPCHAR && type.mod < 0 ? "bpchar" : sql;
}

/*
 * Evaluates `sql` in PostgreSQL. Each row has the outcome and then the arguments, of which the last
 * changes fastest.
 */
static PGresult *ask(Fixture *f, const char *sql, const Inputs *inputs)
{
    Buf query = { 0 };
    buf_put_str(&query, "DROP FUNCTION IF EXISTS pg_temp.probe; CREATE FUNCTION pg_temp.probe(");
    for (size_t i = 0; i < inputs->count; i++)
        buf_printf(&query, "%s%c %s", i ? "," : "", (int)('a' + i),
                   type_sql(f, inputs->columns[i]->type));
    const char *names =
        arena_printf(&f->arena, "%.*s", (int)(2 * inputs->count - 1), "a,b,c,d,e,f,g");
    buf_printf(&query,
               ") RETURNS text LANGUAGE plpgsql AS $f$ BEGIN "
               "RETURN CASE WHEN (%s) IS NULL THEN 'NULL' ELSE concat('= ', %s) END; "
               "EXCEPTION WHEN OTHERS THEN RETURN sqlerrm; END $f$;"
               "SELECT pg_temp.probe(%s), %s FROM ",
               sql, sql, names, names);
    for (size_t i = 0; i < inputs->count; i++) {
        Type type = inputs->columns[i]->type;
        buf_printf(&query, "%s(SELECT x::%s %s, n FROM unnest(ARRAY[", i ? "," : "",
                   type_sql(f, type), ELEMENT_OF(type.id) == TYPE_TEXT ? "COLLATE \"C.utf8\"" : "");
        for (const char *const *literal = inputs->literals[i]; *literal; literal++)
            buf_printf(&query, "$quote$%s$quote$,", *literal);
        buf_printf(&query, "NULL]) WITH ORDINALITY u(x, n)) t%zu(%c, n)", i, (int)('a' + i));
    }
    for (size_t i = 0; i < inputs->count; i++)
        buf_printf(&query, "%s t%zu.n", i ? "," : " ORDER BY", i);
    PGresult *result = PQexec(f->conn, buf_str(&query));
    if (PQresultStatus(result) != PGRES_TUPLES_OK)
        fail_msg("%s: %s", sql, PQresultErrorMessage(result));
    buf_free(&query);
    return result;
}

static Delta combinations(Fixture *f, const Inputs *inputs, size_t rows)
{
    Delta delta = delta_new(&f->arena, inputs->count, rows);
    delta.count = rows;
    size_t run = rows;
    for (size_t i = 0; i < inputs->count; i++) {
        size_t count = literal_count(inputs->literals[i]);
        Value *values = ARENA_NEW(&f->arena, Value, count);
        values[count - 1] = VALUE_NULL;
        for (size_t n = 0; n + 1 < count; n++)
            assert_true(value_parse(inputs->columns[i]->type, bytes_str(inputs->literals[i][n]),
                                    f->cx.zone, &f->arena, &values[n], &f->err));
        run /= count;
        for (size_t row = 0; row < rows; row++)
            delta.columns[i][row] = values[row / run % count];
    }
    return delta;
}

static bool has_null(const Delta *delta, size_t row)
{
    for (size_t i = 0; i < delta->width; i++) {
        if (delta->columns[i][row].null)
            return true;
    }
    return false;
}

/* The same expression over columns that are never NULL. */
static const Expr *over_not_null(Fixture *f, const Expr *expr)
{
    if (expr->kind == EXPR_COLUMN)
        return expr_column(&f->cx, expr->column, expr->type, false);
    const Expr **args = ARENA_NEW(&f->arena, const Expr *, expr->arg_count);
    for (size_t i = 0; i < expr->arg_count; i++)
        args[i] = over_not_null(f, expr->args[i]);
    return expr_with_args(&f->cx, expr, args);
}

/* PostgreSQL 15 lets a distance of over 292,000 years change sign. Freshet reports it. */
static bool wraps_in_postgres(const Expr *expr, const Delta *delta, int row)
{
    if (!expr->function || strcmp(expr->function->name, "-") != 0 ||
        expr->type.id != TYPE_INTERVAL || expr->arg_count != 2 || has_null(delta, (size_t)row) ||
        (expr->args[0]->type.id != TYPE_TIMESTAMP && expr->args[0]->type.id != TYPE_TIMESTAMPTZ))
        return false;
    int64_t a = delta->columns[0][row].i;
    int64_t b = delta->columns[1][row].i;
    return timestamp_in_range(a) && timestamp_in_range(b) && __builtin_sub_overflow(a, b, &a);
}

static void check(Fixture *f, const char *sql, const Expr *expr, const Inputs *inputs)
{
    if (!expr) {
        print_error("%s: %s\n", sql, f->err.message);
        f->differences++;
        return;
    }
    PGresult *expected = ask(f, sql, inputs);
    Delta delta = combinations(f, inputs, (size_t)PQntuples(expected));
    Eval eval = { .arena = &f->arena, .zone = f->cx.zone, .input = &delta };
    const Value *results = expr_eval(&eval, expr);
    bool not_null = !over_not_null(f, expr)->nullable;

    Buf got = { 0 };
    size_t differences = 0;
    for (int row = 0; row < PQntuples(expected); row++) {
        got.len = 0;
        if (eval.failures && eval.failures[row]) {
            buf_put_str(&got, eval.failures[row]);
        } else if (results[row].null) {
            buf_put_str(&got, "NULL");
            assert_true(expr->nullable && (!not_null || has_null(&delta, (size_t)row)));
        } else {
            buf_put_str(&got, "= ");
            value_format(expr->type, results[row], f->cx.zone, &got);
        }
        if (wraps_in_postgres(expr, &delta, row)) {
            assert_string_equal(buf_str(&got), "interval out of range");
            continue;
        }
        const char *want = PQgetvalue(expected, row, 0);
        if (time_outcome_may_differ(expr, &delta, (size_t)row, buf_str(&got), want))
            continue;
        if (strcmp(buf_str(&got), want) == 0 || differences++ >= SHOWN_PER_EXPRESSION)
            continue;
        print_error("%s for", sql);
        for (size_t i = 0; i < inputs->count; i++)
            print_error(" %s '%s'", type_name(inputs->columns[i]->type.id),
                        PQgetvalue(expected, row, (int)i + 1));
        print_error(": %s, but PostgreSQL: %s\n", buf_str(&got), want);
    }
    f->differences += differences;
    buf_free(&got);
    PQclear(expected);
}

/* `any` stands in for the arguments that take any type. */
static void check_function(Fixture *f, const Function *function, TypeId any)
{
    Inputs in = { 0 };
    for (size_t i = 0; i < function_arg_count(function); i++) {
        assert_true(i < MAX_ARGS);
        TypeId want = function->args[i];
        add_input(f, &in,
                  !arg_is_polymorphic(want) ? want
                  : type_is_array(want)     ? ARRAY_OF(any)
                                            : any);
    }
    const char *name = function->name;
    for (size_t i = 0; i < in.count; i++) {
        const char *const *literals = text_samples(function, i, &f->arena);
        if (literals && (i > 0 || in.count > 3 || !f->random))
            in.literals[i] = literals;
        if (time_samples(function, i))
            in.literals[i] = time_samples(function, i);
        if (json_samples(function, i))
            in.literals[i] = json_samples(function, i);
        if (f->random)
            in.literals[i] = random_templates(in.literals[i], f->random, &f->arena);
    }
    if (strcmp(name, "array_fill") == 0)
        in.literals[1] = in.literals[2] = dimensions;
    const Expr **args = in.columns;
    if (!function_is_operator(function))
        check(
            f,
            arena_printf(&f->arena, "\"%s\"(%.*s)", name, (int)(2 * in.count - 1), "a,b,c,d,e,f,g"),
            expr_function(&f->cx, name, args, in.count), &in);
    else if (in.count == 1)
        check(f, arena_printf(&f->arena, "%s a", name), expr_operator(&f->cx, name, NULL, args[0]),
              &in);
    else
        check(f, arena_printf(&f->arena, "a %s b", name),
              expr_operator(&f->cx, name, args[0], args[1]), &in);
}

static bool takes(const Function *function, TypeId type)
{
    for (size_t i = 0; i < function_arg_count(function); i++) {
        if (function->args[i] == type)
            return true;
    }
    return false;
}

/*
 * Array functions never look inside an element, so one element type for each kind of storage is
 * enough.
 */
static bool is_worth_trying(const Function *function, TypeId any)
{
    if (takes(function, ARG_ARRAY) || takes(function, ARG_COMMON_ARRAY) ||
        takes(function, ARG_NONARRAY))
        return any == TYPE_INT4 || any == TYPE_FLOAT8 || any == TYPE_NUMERIC || any == TYPE_TEXT ||
               any == TYPE_BPCHAR || any == TYPE_INTERVAL;
    return any == TYPE_BOOL || takes(function, ARG_ANY) || takes(function, ARG_AS_TEXT) ||
           takes(function, ARG_COMMON) || takes(function, ARG_ELEMENT);
}

static void check_functions(Fixture *f, bool only_zoned)
{
    const Function *function;
    for (size_t i = 0; (function = function_at(i)); i++) {
        if ((function->flags & (FN_CAST | FN_UNSUPPORTED | FN_ID | FN_EXTENSION)) ||
            takes(function, TYPE_CITEXT) || takes(function, TYPE_ENUM) ||
            (only_zoned && !takes(function, TYPE_TIMESTAMPTZ) &&
             function->result != TYPE_TIMESTAMPTZ))
            continue;
        for (TypeId any = TYPE_BOOL; any < STANDARD_TYPE_COUNT && function_arg_count(function);
             any++) {
            if (is_worth_trying(function, any))
                check_function(f, function, any);
        }
    }
}

static void check_cast(Fixture *f, TypeId from, Type to)
{
    Inputs in = inputs_of(f, from, TYPE_UNKNOWN);
    const Expr *cast = expr_cast(&f->cx, in.columns[0], to, CAST_EXPLICIT);
    if (cast) /* expr_types.c compares which casts exist */
        check(f, arena_printf(&f->arena, "a::%s", type_sql(f, to)), cast, &in);
}

static void test_functions(void **state)
{
    Fixture *f = *state;
    check_functions(f, false);
    assert_int_equal(f->differences, 0);
}

static void test_casts(void **state)
{
    static const struct {
        const char *name;
        int32_t mods[2];
        size_t count;
    } modified[] = { { "numeric", { 5, 2 }, 2 },  { "numeric", { 3, -1 }, 2 },
                     { "varchar", { 2 }, 1 },     { "bpchar", { 4 }, 1 },
                     { "time", { 2 }, 1 },        { "timestamp", { 0 }, 1 },
                     { "timestamptz", { 3 }, 1 }, { "timetz", { 1 }, 1 },
                     { "bit", { 3 }, 1 },         { "bit", { 70 }, 1 },
                     { "varbit", { 2 }, 1 } };
    Fixture *f = *state;
    for (TypeId from = TYPE_BOOL; from < STANDARD_TYPE_COUNT; from++) {
        for (TypeId to = TYPE_BOOL; to < STANDARD_TYPE_COUNT; to++) {
            check_cast(f, from, type_of(to));
            check_cast(f, ARRAY_OF(from), type_of(ARRAY_OF(to)));
        }
        check_cast(f, ARRAY_OF(from), type_of(TYPE_TEXT));
        for (size_t i = 0; i < COUNT_OF(modified); i++) {
            Type to;
            assert_true(
                type_lookup(modified[i].name, modified[i].mods, modified[i].count, &to, &f->err));
            check_cast(f, from, to);
            if (type_is_collatable(from))
                check_cast(f, ARRAY_OF(from), type_array(to));
        }
    }
    assert_int_equal(f->differences, 0);
}

static void set_zone(Fixture *f, const char *name)
{
    assert_true(zone_load(&f->arena, name, &f->cx.zone, &f->err));
    oracle_set(f->oracle, "timezone", name);
}

static void test_random_values(void **state)
{
    Fixture *f = *state;
    f->random = &(Random){ 1 };
    set_zone(f, "Europe/Dublin");
    check_functions(f, false);
    const Function *cast;
    for (size_t i = 0; (cast = function_at(i)); i++) {
        if ((cast->flags & FN_CAST) && !takes(cast, TYPE_CITEXT) && cast->result != TYPE_CITEXT)
            check_cast(f, cast->args[0], type_of(cast->result));
    }
    assert_int_equal(f->differences, 0);
}

static void test_in_other_zones(void **state)
{
    static const char *const names[] = { "America/New_York", "America/Sao_Paulo", "Asia/Kolkata",
                                         "-3.5", "abc-1def" };
    Fixture *f = *state;
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        set_zone(f, names[i]);
        check_functions(f, true);
        for (TypeId other = TYPE_BOOL; other < STANDARD_TYPE_COUNT; other++) {
            check_cast(f, TYPE_TIMESTAMPTZ, type_of(other));
            check_cast(f, other, type_of(TYPE_TIMESTAMPTZ));
        }
    }
    assert_int_equal(f->differences, 0);
}

/* Checks a IN (every second sample of b's type), with and without b and NULL in the list. */
static void check_in_list(Fixture *f, const Inputs *in)
{
    Type type = in->columns[1]->type;
    const Expr **items = NULL;
    size_t count = 0;
    const char *sql = "a IN (";
    for (size_t i = 0; i + 1 < literal_count(in->literals[1]); i += 2) {
        const char *literal = in->literals[1][i];
        const Expr *item =
            expr_const(&f->cx, type_of(TYPE_UNKNOWN), value_of_bytes(bytes_str(literal)));
        *ARENA_PUSH(&f->arena, items, count) = expr_cast(&f->cx, item, type, CAST_EXPLICIT);
        sql =
            arena_printf(&f->arena, "%s%s'%s'::%s", sql, i ? "," : "", literal, type_sql(f, type));
    }
    check(f, arena_printf(&f->arena, "%s)", sql),
          expr_in_list(&f->cx, in->columns[0], items, count), in);
    *ARENA_PUSH(&f->arena, items, count) = in->columns[1];
    *ARENA_PUSH(&f->arena, items, count) = expr_const(&f->cx, type_of(TYPE_UNKNOWN), VALUE_NULL);
    check(f, arena_printf(&f->arena, "(SELECT %s,x,NULL) FROM (SELECT b) t(x))", sql),
          expr_in_list(&f->cx, in->columns[0], items, count), in);
}

static void check_conditionals(Fixture *f, TypeId left, TypeId right)
{
    ExprContext *cx = &f->cx;
    Inputs in = inputs_of(f, left, right);
    const Expr *a = in.columns[0];
    const Expr *b = in.columns[1];
    check(f, "a IS DISTINCT FROM b", expr_is_distinct(cx, a, b), &in);
    check(f, "nullif(a, b)", expr_nullif(cx, a, b), &in);
    check(f, "greatest(a, b)", expr_greatest(cx, in.columns, 2), &in);
    check(f, "least(a, b)", expr_least(cx, in.columns, 2), &in);
    check(f, "coalesce(a, b)", expr_coalesce(cx, in.columns, 2), &in);
    const Expr *branches[] = { expr_operator(cx, "<", a, b), a, expr_is_null(cx, a), b, b };
    check(f, "CASE WHEN a < b THEN a WHEN a IS NULL THEN b ELSE b END", expr_case(cx, branches, 5),
          &in);
    check_in_list(f, &in);
}

static void test_conditionals(void **state)
{
    Fixture *f = *state;
    for (TypeId type = TYPE_BOOL; type < STANDARD_TYPE_COUNT; type++) {
        if (type_is_comparable(type))
            check_conditionals(f, type, type);
    }
    check_conditionals(f, TYPE_INT2, TYPE_INT8);
    check_conditionals(f, TYPE_INT4, TYPE_FLOAT4);
    check_conditionals(f, TYPE_INT8, TYPE_NUMERIC);
    check_conditionals(f, TYPE_BPCHAR, TYPE_TEXT);
    check_conditionals(f, TYPE_VARCHAR, TYPE_BPCHAR);
    check_conditionals(f, TYPE_DATE, TYPE_TIMESTAMPTZ);

    Inputs in = inputs_of(f, TYPE_BOOL, TYPE_BOOL);
    add_input(f, &in, TYPE_BOOL);
    check(f, "a AND b AND c", expr_logic(&f->cx, EXPR_AND, in.columns, 3), &in);
    check(f, "a OR b OR c", expr_logic(&f->cx, EXPR_OR, in.columns, 3), &in);
    check(f, "NOT a", expr_not(&f->cx, in.columns[0]), &in);
    assert_int_equal(f->differences, 0);
}

/* Calls the JSON builders with more arguments than their signatures list, and with arrays. */
static void test_json_builders(void **state)
{
    static const char *const names[] = { "json_build_object", "jsonb_build_object",
                                         "json_build_array", "jsonb_build_array" };
    Fixture *f = *state;
    for (TypeId type = TYPE_BOOL; type < STANDARD_TYPE_COUNT; type++) {
        for (size_t i = 0; i < COUNT_OF(names); i++) {
            const char *sql = arena_printf(&f->arena, "%s(a, b)", names[i]);
            Inputs scalar_first = inputs_of(f, type, TYPE_BOOL);
            check(f, sql, expr_function(&f->cx, names[i], scalar_first.columns, 2), &scalar_first);
            Inputs array = inputs_of(f, i % 2 ? TYPE_BOOL : ARRAY_OF(TYPE_BOOL), ARRAY_OF(type));
            check(f, sql, expr_function(&f->cx, names[i], array.columns, 2), &array);
        }
    }
    assert_int_equal(f->differences, 0);
}

static int set_up(void **state)
{
    Fixture *f = *state = test_calloc(1, sizeof *f);
    f->cx = (ExprContext){ .arena = &f->arena, .err = &f->err };
    assert_int_equal(oracle_setup(&f->oracle), 0);
    f->conn = ((Oracle *)f->oracle)->connection;
    PQclear(PQexec(f->conn, "SET client_min_messages = error; SET synchronous_commit = off"));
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
        cmocka_unit_test_setup_teardown(test_functions, set_up, tear_down),
        cmocka_unit_test_setup_teardown(test_casts, set_up, tear_down),
        cmocka_unit_test_setup_teardown(test_random_values, set_up, tear_down),
        cmocka_unit_test_setup_teardown(test_in_other_zones, set_up, tear_down),
        cmocka_unit_test_setup_teardown(test_conditionals, set_up, tear_down),
        cmocka_unit_test_setup_teardown(test_json_builders, set_up, tear_down),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
