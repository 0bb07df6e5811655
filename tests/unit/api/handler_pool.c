/* The pool reuses idle threads, and adds one whenever all are busy. */
#include "api/handler_pool.h"

#include <unistd.h>

#include "freshet/base/background.h"
#include "support/unit.h"

enum { CALLERS = 8, ROUNDS = 50, DEADLOCK_S = 120 };

/* Thread ids can be reused, so a thread is recognised by its count of calls. */
static _Thread_local int calls_on_this_thread;

static void count_call(void *calls)
{
    *(int *)calls = ++calls_on_this_thread;
}

static void calls_in_a_row_share_one_thread_that_is_not_the_callers(void **state)
{
    (void)state;
    HandlerPool *pool = handler_pool_new();
    for (int i = 1; i <= 1000; i++) {
        int calls = 0;
        handler_pool_join(pool, handler_pool_start(pool, count_call, &calls));
        assert_int_equal(calls, i);
    }
    assert_int_equal(calls_on_this_thread, 0);
    handler_pool_free(pool);
}

typedef struct Callers {
    HandlerPool *pool;
    pthread_barrier_t all_inside;
    atomic_int threads_used;
    atomic_int calls_done;
} Callers;

static void wait_for_the_others(void *context)
{
    Callers *callers = context;
    callers->threads_used += calls_on_this_thread++ == 0;
    pthread_barrier_wait(&callers->all_inside);
    callers->calls_done++;
}

static void call_repeatedly(void *context)
{
    Callers *callers = context;
    for (int i = 0; i < ROUNDS; i++)
        handler_pool_join(callers->pool,
                          handler_pool_start(callers->pool, wait_for_the_others, callers));
}

static void handlers_that_block_each_get_a_thread_and_no_more(void **state)
{
    (void)state;
    Callers callers = { .pool = handler_pool_new() };
    pthread_barrier_init(&callers.all_inside, NULL, CALLERS);
    Background threads[CALLERS];
    for (size_t i = 0; i < CALLERS; i++) {
        background_init(&threads[i]);
        background_start(&threads[i], "caller", call_repeatedly, &callers);
    }
    for (size_t i = 0; i < CALLERS; i++)
        background_destroy(&threads[i]);
    assert_int_equal(callers.calls_done, CALLERS * ROUNDS);
    assert_int_equal(callers.threads_used, CALLERS);
    handler_pool_free(callers.pool);
    pthread_barrier_destroy(&callers.all_inside);
}

int main(void)
{
    alarm(DEADLOCK_S); /* a pool that ran out of threads would otherwise hang the test */
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(calls_in_a_row_share_one_thread_that_is_not_the_callers),
        cmocka_unit_test(handlers_that_block_each_get_a_thread_and_no_more),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
