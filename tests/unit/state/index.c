/* Tests indexes against a model made of arrays of weights. Rows are numbered in sorted order. */
#include "fixture.h"

enum { GROUPS = 3, ROWS = 4000, ROUNDS = 400, SLICE = 100, HUGE_PAYLOAD = 2 << 20 };

static const char *const PREFIXES[GROUPS] = { "", "g", "gg" };
static const int GROUP_ROWS[GROUPS] = { 3, 200, ROWS };

typedef struct IndexModel {
    IndexRow rows[ROWS];
    int64_t now[GROUPS][ROWS];
    int64_t saved[GROUPS][ROWS];
} IndexModel;

/* Four rows share each order. Long common prefixes make long separators, and so a deep tree. */
static IndexModel *model_new(StoreFixture *f)
{
    IndexModel *model = ARENA_NEW(&f->arena, IndexModel, 1);
    for (int i = 1; i < ROWS; i++) {
        model->rows[i].order = bytes_str(arena_printf(&f->arena, "%0120d", i / 4));
        int width = i == 1001 ? HUGE_PAYLOAD : i % 97 == 0 ? 3000 : i % 20;
        model->rows[i].payload = bytes_str(arena_printf(&f->arena, "%-*d", width, i % 4));
    }
    return model;
}

static int expected_seek(const int64_t *weights, IndexSeek seek, int from)
{
    int step = seek == INDEX_FIRST || seek == INDEX_AFTER || seek == INDEX_AT_OR_AFTER ? 1 : -1;
    if (seek == INDEX_FIRST || seek == INDEX_LAST)
        from = seek == INDEX_FIRST ? 0 : ROWS - 1;
    if (seek == INDEX_AFTER || seek == INDEX_BEFORE)
        from += step;
    for (; from >= 0 && from < ROWS; from += step) {
        if (weights[from])
            return from;
    }
    return -1;
}

/* Seeks, then takes up to `steps` steps from the rows that come back. */
static void walk(Index *index, const IndexModel *model, size_t group, IndexSeek seek, int at,
                 int steps, IndexSeek direction)
{
    IndexRow row = model->rows[at];
    for (; steps >= 0; steps--, seek = direction) {
        at = expected_seek(model->now[group], seek, at);
        assert_int_equal(index_seek(index, bytes_str(PREFIXES[group]), seek, &row), at >= 0);
        if (at < 0)
            return;
        assert_true(bytes_equal(row.order, model->rows[at].order));
        assert_true(bytes_equal(row.payload, model->rows[at].payload));
        assert_int_equal(row.weight, model->now[group][at]);
    }
}

static void add(Index *index, IndexModel *model, size_t group, int at, int64_t weight)
{
    IndexRow row = model->rows[at];
    row.weight = weight;
    model->now[group][at] += weight;
    assert_int_equal(index_add(index, bytes_str(PREFIXES[group]), &row), model->now[group][at]);
}

static void run_round(StoreFixture *f, IndexModel *model, bool shrinking)
{
    Index *index = store_index(f->store, "i");
    size_t group = random_below(f, 2) ? GROUPS - 1 : random_below(f, GROUPS);
    int rows = GROUP_ROWS[group];
    int at = (int)random_below(f, rows);
    bool in_order = random_below(f, 2);
    for (int i = 0; i < SLICE; i++) {
        at = in_order ? (at + 1) % rows : (int)random_below(f, rows);
        add(index, model, group, at,
            shrinking ? -model->now[group][at] : (int64_t)random_below(f, 5) - 2);
        if (i % 4 == 0)
            walk(index, model, group, (IndexSeek)random_below(f, INDEX_BEFORE + 1), at, 3,
                 i % 8 ? INDEX_AFTER : INDEX_BEFORE);
    }

    /* A step must not follow pages that maintenance has moved. */
    walk(index, model, group, INDEX_AT_OR_AFTER, at, 0, INDEX_AFTER);
    store_maintain(f->store, random_below(f, 4) == 0);
    walk(index, model, group, INDEX_AFTER, at, 30, INDEX_AFTER);
}

static void run_model(StoreFixture *f, size_t budget)
{
    IndexModel *model = model_new(f);
    f->random = budget;
    fixture_reopen(f, budget);
    for (unsigned round = 0; round < ROUNDS; round++) {
        run_round(f, model, round / 160 == 1);
        if (round % 40 == 10) {
            store_checkpoint_start(f->store);
            memcpy(model->saved, model->now, sizeof model->now);
        } else if (round % 80 == 20) {
            fixture_reopen(f, budget);
            memcpy(model->now, model->saved, sizeof model->now);
        }
    }
    Index *index = store_index(f->store, "i");
    for (size_t group = 0; group < GROUPS; group++) {
        walk(index, model, group, INDEX_FIRST, 0, ROWS, INDEX_AFTER);
        walk(index, model, group, INDEX_LAST, 0, ROWS, INDEX_BEFORE);
        for (int i = 0; i < ROWS; i++) {
            int at = i * 7 % ROWS;
            add(index, model, group, at, -model->now[group][at]);
        }
        walk(index, model, group, INDEX_FIRST, 0, 0, INDEX_AFTER);
    }
    fixture_close(f);
}

static void equals_the_model_when_spilled(void **state)
{
    run_model(*state, TINY_BUDGET);
}

static void equals_the_model_when_resident(void **state)
{
    run_model(*state, LARGE_BUDGET);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        STORE_TEST(equals_the_model_when_spilled),
        STORE_TEST(equals_the_model_when_resident),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
