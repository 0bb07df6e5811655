/*
 * Tests the join operator against nested loops, for every kind of join and way of finding matches.
 */
#include <stdlib.h>

#include "../../../src/sql/planner.h"
#include "freshet/ops/op.h"
#include "freshet/sql/query.h"
#include "support/random.h"
#include "support/unit.h"

/* A row is two digits of base VALUES, and the digit NO_VALUE is NULL. */
enum { VALUES = 5, NO_VALUE = VALUES - 1, ROWS = VALUES * VALUES, PAIRS = ROWS * ROWS };
enum { PADDING = ROWS - 1, STEPS = 60, MOST_CHANGES = 6 };

static const char *const conditions[] = {
    "true",
    "a = c",
    "a = c AND b = d",
    "coalesce(a = c, false)",
    "a IS NOT DISTINCT FROM c",
    "coalesce(a = c, false) AND b = d",
    "a IS NOT DISTINCT FROM c AND b + 1 = d",
    "coalesce(a = c AND b <> d, false)",
    "coalesce(b < d, false) AND a = c",
    "a > c",
    "coalesce(a <= c, false)",
    "a BETWEEN c AND d",
    "c > a AND b + 1 >= c",
    "a = c OR b = d",
    "(a = c AND b = 1) OR (c = a AND d = 2)",
    "a = c AND b > 1 AND d < 3",
    "coalesce(a = c, false) AND 6 / (b - d) > 2",
    "6 / a < c",
    "c BETWEEN 3 / a AND 6 / b",
};

typedef struct JoinFixture {
    Arena arena;
    SourceDef sources[JOIN_INPUTS];
    JoinKind kind;
    Value outcomes[PAIRS]; /* of the condition; false where it fails */
    FailingRows failing_rows;
    PipelineOptions options;
    Pipeline *pipeline;
    int64_t inputs[JOIN_INPUTS][ROWS];
    int64_t result[PAIRS];
    size_t emitted;
} JoinFixture;

static Value value_of(size_t digit)
{
    return digit == NO_VALUE ? VALUE_NULL : value_int((int64_t)digit);
}

static size_t digit_of(Value value)
{
    return value.null ? NO_VALUE : (size_t)value.i;
}

static void append_row(Delta *delta, size_t row, int64_t weight)
{
    Value values[4];
    for (size_t i = delta->width; i-- > 0; row /= VALUES)
        values[i] = value_of(row % VALUES);
    delta_append(delta, values, weight);
}

static SourceDef source_of(Arena *arena, const char *name, const char *columns)
{
    SourceDef source = { .name = { "public", name, name } };
    for (; *columns; columns++)
        *ARENA_PUSH(arena, source.schema.columns, source.schema.count) =
            (Column){ arena_printf(arena, "%c", *columns), type_of(TYPE_INT4), true };
    return source;
}

static void take_output(void *context, const Delta *delta)
{
    JoinFixture *f = context;
    f->emitted += delta->count;
    for (size_t i = 0; i < delta->count; i++) {
        size_t row = 0;
        for (size_t column = 0; column < delta->width; column++)
            row = row * VALUES + digit_of(delta->columns[column][i]);
        f->result[row] += delta->weights[i];
        assert_true(f->result[row] >= 0);
    }
}

static const Expr *bind_condition(JoinFixture *f, const char *text)
{
    SourceDef pair = source_of(&f->arena, "pair", "abcd");
    QueryInput input = { .text = arena_printf(&f->arena, "SELECT %s AS x FROM pair", text),
                         .sources = &pair,
                         .source_count = 1 };
    const PlanNode *plan = query_plan(&f->arena, &input, &(Error){ 0 });
    assert_int_equal(plan->inputs[0]->kind, PLAN_SCAN);

    Delta pairs = delta_new(&f->arena, 4, PAIRS);
    for (size_t i = 0; i < PAIRS; i++)
        append_row(&pairs, i, 1);
    Eval eval = { .arena = &f->arena, .input = &pairs };
    const Value *outcomes = expr_eval(&eval, plan->exprs[0]);
    for (size_t i = 0; i < PAIRS; i++)
        f->outcomes[i] = eval.failures && eval.failures[i] ? value_int(false) : outcomes[i];
    return plan->exprs[0];
}

static JoinFixture *fixture_new(JoinKind kind, const char *condition)
{
    JoinFixture *f = calloc(1, sizeof *f);
    Error err = { 0 };
    ExprContext cx = { .arena = &f->arena, .err = &err };
    f->kind = kind;
    f->sources[0] = source_of(&f->arena, "l", "ab");
    f->sources[1] = source_of(&f->arena, "r", "cd");
    const PlanNode *plan = plan_join(&cx, kind, plan_scan(&cx, &f->sources[0]),
                                     plan_scan(&cx, &f->sources[1]), bind_condition(f, condition));
    const Placement *placement = placement_new(&f->arena, plan_optimize(&cx, plan), false);
    f->options = (PipelineOptions){
        .placement = placement,
        .store = store_open(&(StoreOptions){ .memory_budget = 64 << 20 }, &err),
        .failing_rows = &f->failing_rows,
        .counters = ARENA_NEW(&f->arena, OpCounters, placement->nodes.count),
        .prefix = "",
        .emit = take_output,
        .context = f,
    };
    failing_rows_open(&f->failing_rows, f->options.store, "");
    f->pipeline = pipeline_new(&f->options);
    return f;
}

static void push(JoinFixture *f, size_t side, const Delta *delta)
{
    const Placement *placement = f->options.placement;
    for (size_t i = 0; i < placement->exchange_count; i++) {
        if (placement->exchanges[i].source == &f->sources[side])
            pipeline_push(f->pipeline, i, delta);
    }
}

static void fixture_free(JoinFixture *f)
{
    pipeline_free(f->pipeline);
    store_close(f->options.store);
    arena_free(&f->arena);
    free(f);
}

static void change(JoinFixture *f, size_t side, Delta *delta, size_t row, int64_t weight)
{
    f->inputs[side][row] += weight;
    append_row(delta, row, weight);
}

static bool is_match(const JoinFixture *f, size_t left, size_t right)
{
    Value outcome = f->outcomes[left * ROWS + right];
    return !outcome.null && outcome.i;
}

/* Returns whether the row fails for having two matches. */
static bool expect_left_row(const JoinFixture *f, size_t left, int64_t *expected)
{
    int64_t copies = f->inputs[0][left], matches = 0, unknown = 0;
    for (size_t right = 0; right < ROWS; right++) {
        matches += is_match(f, left, right) * f->inputs[1][right];
        unknown += f->outcomes[left * ROWS + right].null * f->inputs[1][right];
    }
    if (f->kind == JOIN_SINGLE && matches > 1)
        return copies > 0;
    for (size_t right = 0; join_yields_right(f->kind) && right < ROWS; right++)
        expected[left * ROWS + right] += is_match(f, left, right) * copies * f->inputs[1][right];
    if (f->kind == JOIN_MARK)
        expected[left * VALUES + (matches ? 1 : unknown ? NO_VALUE : 0)] += copies;
    else if (!join_yields_right(f->kind))
        expected[left] += (matches > 0) == (f->kind == JOIN_SEMI) ? copies : 0;
    else if (f->kind != JOIN_INNER && !matches)
        expected[left * ROWS + PADDING] += copies;
    return false;
}

static bool is_correct(const JoinFixture *f)
{
    int64_t expected[PAIRS] = { 0 };
    bool fails = false;
    for (size_t left = 0; left < ROWS; left++)
        fails |= expect_left_row(f, left, expected);
    for (size_t right = 0; f->kind == JOIN_FULL && right < ROWS; right++) {
        bool matched = false;
        for (size_t left = 0; left < ROWS; left++)
            matched |= f->inputs[0][left] && is_match(f, left, right);
        expected[(size_t)PADDING * ROWS + right] += matched ? 0 : f->inputs[1][right];
    }
    return memcmp(expected, f->result, sizeof expected) == 0 &&
           (!fails || f->failing_rows.count > 0);
}

/* Few rows are present at a time, so that match counts often pass through 0, 1 and 2. */
static void push_random(JoinFixture *f, Random *random)
{
    size_t side = random_below(random, JOIN_INPUTS);
    Delta delta = delta_new(&f->arena, 2, MOST_CHANGES);
    for (int n = random_between(random, 1, MOST_CHANGES); n > 0; n--) {
        size_t row = random_below(random, ROWS);
        for (int tries = 0; tries < 3 && !f->inputs[side][row]; tries++)
            row = random_below(random, ROWS);
        int held = (int)f->inputs[side][row];
        bool retracts = held && !random_one_in(random, 6);
        change(f, side, &delta, row,
               retracts ? -random_between(random, 1, held) : 1 + random_one_in(random, 4));
    }
    push(f, side, &delta);
}

static void empty_side(JoinFixture *f, size_t side)
{
    Delta delta = delta_new(&f->arena, 2, ROWS);
    for (size_t row = 0; row < ROWS; row++) {
        if (f->inputs[side][row])
            change(f, side, &delta, row, -f->inputs[side][row]);
    }
    push(f, side, &delta);
}

static void run_random(JoinKind kind, const char *condition, Random *random)
{
    JoinFixture *f = fixture_new(kind, condition);
    for (int step = 0; step < STEPS; step++) {
        if (random_one_in(random, 12))
            empty_side(f, random_below(random, JOIN_INPUTS));
        push_random(f, random);
        pipeline_flush(f->pipeline, 0);
        if (!is_correct(f))
            fail_msg("join of kind %d on %s is wrong after step %d", kind, condition, step);
        if (random_one_in(random, 10)) {
            pipeline_free(f->pipeline);
            f->pipeline = pipeline_new(&f->options);
        }
    }
    size_t first = random_below(random, JOIN_INPUTS);
    empty_side(f, first);
    empty_side(f, !first);
    assert_true(is_correct(f));
    assert_int_equal(f->failing_rows.count, 0);
    fixture_free(f);
}

static void every_kind_equals_nested_loops(void **state)
{
    (void)state;
    Random random = { .state = 1 };
    for (JoinKind kind = JOIN_INNER; kind <= JOIN_MARK; kind++) {
        for (size_t i = 0; i < COUNT_OF(conditions); i++)
            run_random(kind, conditions[i], &random);
    }
}

/* How many rows come out when the only match of one left row changes from (1, 2) to (1, 3). */
static size_t rows_for_update(JoinKind kind, const char *condition)
{
    JoinFixture *f = fixture_new(kind, condition);
    for (size_t side = 0; side < JOIN_INPUTS; side++) {
        Delta delta = delta_new(&f->arena, 2, 1);
        change(f, side, &delta, VALUES + 2 * side, 1);
        push(f, side, &delta);
    }
    f->emitted = 0;
    Delta update = delta_new(&f->arena, 2, 2);
    change(f, 1, &update, VALUES + 2, -1);
    change(f, 1, &update, VALUES + 3, 1);
    push(f, 1, &update);
    assert_true(is_correct(f));
    size_t emitted = f->emitted;
    fixture_free(f);
    return emitted;
}

static void an_update_never_pads_its_matches(void **state)
{
    (void)state;
    for (JoinKind kind = JOIN_INNER; kind <= JOIN_MARK; kind++) {
        size_t needed = join_yields_right(kind) ? 2 : 0;
        assert_int_equal(rows_for_update(kind, "a = c"), needed);
        if (kind != JOIN_SINGLE)
            assert_int_equal(rows_for_update(kind, "a = c AND b < d"), needed);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_kind_equals_nested_loops),
        cmocka_unit_test(an_update_never_pads_its_matches),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
