/*
 * Measures the CPU time of one change to a partition of 1,000,000 rows, and to one of 1,000 rows.
 *
 * A change is an update of one row's score, in a step of its own. Most changes give a random row a
 * random score. One in ten makes a row the greatest or the least, and the next change gives that
 * row a random score again. Rounds alternate between the two sizes, and each size reports its
 * median round. Loading the rows is timed separately.
 */
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include "freshet/base/memory.h"
#include "freshet/ops/pipeline.h"
#include "freshet/sql/query.h"
#include "support/random.h"

enum { SMALL = 1000, LARGE = 1000000, ROUNDS = 9, ROUND_CHANGES = 10000, SCORES = 1000000000 };
enum { COLUMN_ID, COLUMN_GROUP, COLUMN_SCORE, COLUMN_COUNT };

static const double target_ratio = 3;

#define RANKED(columns, condition)                                                                 \
    "SELECT " columns " FROM (SELECT *, row_number() OVER (PARTITION BY g ORDER BY score DESC) "   \
    "AS n FROM t) WHERE " condition

static const struct {
    const char *name;
    const char *query;
} cases[] = {
    { "top 10", RANKED("id, score", "n <= 10") },
    { "top 10 with ranks", RANKED("id, score, n", "n <= 10") },
    { "deduplication", RANKED("g, id, score", "n = 1") },
    { "offset 500", "SELECT id FROM t ORDER BY score LIMIT 100 OFFSET 500" },
    { "lag", "SELECT id, lag(score) OVER (PARTITION BY g ORDER BY score) FROM t" },
    { "moving max",
      "SELECT id, max(id) OVER (PARTITION BY g ORDER BY score ROWS 3 PRECEDING) FROM t" },
    { "min and max", "SELECT g, min(score), max(score) FROM t GROUP BY g" },
    { "count distinct", "SELECT g, count(DISTINCT score) FROM t GROUP BY g" },
};

typedef struct ScoreChange {
    int64_t id, before, after;
} ScoreChange;

typedef struct Workload {
    size_t row_count;
    int64_t *scores;
    Random random;
    Store *store;
    FailingRows failing_rows;
    Pipeline *pipeline;
    Arena arena;
    Delta delta;
    uint64_t emitted;
    double load_us; /* for each row */
    double change_us[ROUNDS];
} Workload;

static _Noreturn void die(const Error *err)
{
    error_print(err);
    exit(2);
}

static double cpu_us(void)
{
    struct timespec now;
    clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &now);
    return (double)now.tv_sec * 1e6 + (double)now.tv_nsec / 1e3;
}

static void count_output(void *context, const Delta *delta)
{
    ((Workload *)context)->emitted += delta->count;
}

static void add_row(Workload *workload, int64_t id, int64_t score, int64_t weight)
{
    Value row[COLUMN_COUNT] = { value_int(id), value_int(1), value_int(score) };
    delta_append(&workload->delta, row, weight);
}

/* On one shard, the only exchange is that of the query's one scan. */
static void push(Workload *workload)
{
    pipeline_push(workload->pipeline, 0, &workload->delta);
    workload->delta.count = 0;
}

static void load(Workload *workload, const PlanNode *plan)
{
    Error err = { 0 };
    workload->store = store_open(&(StoreOptions){ .memory_budget = (size_t)4 << 30 }, &err);
    if (!workload->store)
        die(&err);
    const Placement *placement = placement_new(&workload->arena, plan, false);
    failing_rows_open(&workload->failing_rows, workload->store, "");
    workload->pipeline = pipeline_new(&(PipelineOptions){
        .placement = placement,
        .failing_rows = &workload->failing_rows,
        .counters = ARENA_NEW(&workload->arena, OpCounters, placement->nodes.count),
        .store = workload->store,
        .prefix = "",
        .emit = count_output,
        .context = workload });
    workload->delta = delta_new(&workload->arena, COLUMN_COUNT, DELTA_ROWS);
    workload->scores = ARENA_NEW(&workload->arena, int64_t, workload->row_count);
    double start = cpu_us();
    for (size_t id = 0; id < workload->row_count; id++) {
        workload->scores[id] = (int64_t)random_below(&workload->random, SCORES);
        add_row(workload, (int64_t)id, workload->scores[id], 1);
        if (workload->delta.count == DELTA_ROWS)
            push(workload);
    }
    push(workload);
    pipeline_flush(workload->pipeline, 0);
    workload->load_us = (cpu_us() - start) / (double)workload->row_count;
    workload->emitted = 0;
}

static void choose_changes(Workload *workload, ScoreChange *changes)
{
    int64_t id = 0;
    for (size_t i = 0; i < ROUND_CHANGES; i++) {
        if (i % 10 != 1)
            id = (int64_t)random_below(&workload->random, workload->row_count);
        int64_t score = (int64_t)random_below(&workload->random, SCORES);
        if (i % 10 == 0)
            score = i % 20 ? SCORES : -1;
        changes[i] = (ScoreChange){ id, workload->scores[id], score };
        workload->scores[id] = score;
    }
}

static double time_round(Workload *workload)
{
    ScoreChange *changes = MEM_NEW(ScoreChange, ROUND_CHANGES);
    choose_changes(workload, changes);
    double start = cpu_us();
    for (const ScoreChange *change = changes; change < changes + ROUND_CHANGES; change++) {
        add_row(workload, change->id, change->before, -1);
        add_row(workload, change->id, change->after, 1);
        push(workload);
        pipeline_flush(workload->pipeline, 0);
        store_maintain(workload->store, false);
    }
    double spent = cpu_us() - start;
    free(changes);
    return spent / ROUND_CHANGES;
}

static int compare_doubles(const void *a, const void *b)
{
    double x = *(const double *)a, y = *(const double *)b;
    return (x > y) - (x < y);
}

/* Frees the workload, and returns its median cost. */
static double finish(Workload *workload)
{
    Error err = { 0 };
    if (!store_check(workload->store, &err) || !failing_rows_check(&workload->failing_rows, &err))
        die(&err);
    pipeline_free(workload->pipeline);
    store_close(workload->store);
    arena_free(&workload->arena);
    qsort(workload->change_us, ROUNDS, sizeof(double), compare_doubles);
    return workload->change_us[ROUNDS / 2];
}

/* Prints a line of the table, and returns the ratio. */
static double measure(const SourceDef *source, const char *name, const char *query)
{
    Arena arena = { 0 };
    Error err = { 0 };
    const PlanNode *plan = query_plan(
        &arena, &(QueryInput){ .text = query, .sources = source, .source_count = 1 }, &err);
    if (!plan)
        die(&err);
    Workload small = { .row_count = SMALL };
    Workload large = { .row_count = LARGE };
    load(&small, plan);
    load(&large, plan);
    for (size_t round = 0; round < ROUNDS; round++) {
        small.change_us[round] = time_round(&small);
        large.change_us[round] = time_round(&large);
    }
    double small_us = finish(&small), large_us = finish(&large);
    printf("%-18s %9.2f %12.2f %6.2f %10.2f %9.2f\n", name, small_us, large_us, large_us / small_us,
           (double)large.emitted / (ROUNDS * ROUND_CHANGES), large.load_us);
    fflush(stdout);
    arena_free(&arena);
    return large_us / small_us;
}

int main(int argc, char **argv)
{
    Column columns[] = { [COLUMN_ID] = { "id", type_of(TYPE_INT8), false },
                         [COLUMN_GROUP] = { "g", type_of(TYPE_INT4), false },
                         [COLUMN_SCORE] = { "score", type_of(TYPE_INT8), false } };
    size_t key = COLUMN_ID;
    SourceDef source = { .name = { "public", "t", "t" },
                         .schema = { columns, COLUMN_COUNT },
                         .key = &key,
                         .key_count = 1 };
    printf("%-18s %9s %12s %6s %10s %9s\n", "CPU us a change", "1,000", "1,000,000", "ratio",
           "rows out", "load/row");
    bool met = true;
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        if (argc < 2 || strstr(cases[i].name, argv[1]))
            met &= measure(&source, cases[i].name, cases[i].query) <= target_ratio;
    }
    if (!met)
        printf("A ratio is above the target of %g.\n", target_ratio);
    return !met;
}
