/* The thread pool lets every task run, however the others behave. */
#include "freshet/base/thread_pool.h"

#include "freshet/base/clock.h"
#include "support/unit.h"

enum { TASKS = 6 };

typedef enum Manner { RETURNS, YIELDS, NEVER_YIELDS } Manner;

/* It works until it is told to end. */
typedef struct BusyTask {
    PoolTask task;
    Manner manner;
    atomic_bool must_end;
    atomic_uint rounds;
} BusyTask;

static bool work(PoolTask *task)
{
    BusyTask *self = (BusyTask *)task;
    while (!self->must_end) {
        self->rounds++;
        clock_sleep_ms(1);
        if (self->manner == RETURNS && pool_task_should_return(task))
            return true;
        if (self->manner == YIELDS)
            pool_task_yield(task);
    }
    return false;
}

static void start(BusyTask *task, ThreadPool *pool, Manner manner)
{
    *task = (BusyTask){ .manner = manner };
    pool_task_init(&task->task, pool, work);
    pool_task_wake(&task->task);
}

static void stop(BusyTask *task)
{
    task->must_end = true;
    pool_task_stop(&task->task);
}

static void tasks_without_end_share_one_slot(void **state)
{
    (void)state;
    ThreadPool *pool = thread_pool_new(1);
    BusyTask tasks[TASKS];
    for (size_t i = 0; i < TASKS; i++)
        start(&tasks[i], pool, (Manner)(NEVER_YIELDS - i / 2));
    for (size_t i = 0; i < TASKS; i++) {
        while (tasks[i].rounds < 30)
            clock_sleep_ms(1);
        assert_true(pool_task_run_ns(&tasks[i].task) > 0);
    }
    for (size_t i = 0; i < TASKS; i++)
        stop(&tasks[i]);
    thread_pool_free(pool);
}

enum { PARTS = 50, RUNS = 20 };

static void count_part(void *counts, size_t index)
{
    ((unsigned *)counts)[index]++;
}

static void each_part_runs_once_even_if_all_slots_are_taken(void **state)
{
    (void)state;
    ThreadPool *pool = thread_pool_new(3);
    BusyTask tasks[TASKS];
    for (size_t i = 0; i < TASKS; i++)
        start(&tasks[i], pool, (Manner)(i / 2));
    unsigned counts[PARTS] = { 0 };
    for (int run = 0; run < RUNS; run++) {
        if (run == RUNS / 2)
            thread_pool_enter(pool);
        thread_pool_run(pool, PARTS, count_part, counts);
    }
    thread_pool_leave(pool);
    for (size_t i = 0; i < PARTS; i++)
        assert_int_equal(counts[i], RUNS);
    for (size_t i = 0; i < TASKS; i++)
        stop(&tasks[i]);
    thread_pool_free(pool);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(tasks_without_end_share_one_slot),
        cmocka_unit_test(each_part_runs_once_even_if_all_slots_are_taken),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
