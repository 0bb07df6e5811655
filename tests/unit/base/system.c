/* Tests the file functions, queues between threads, and back-off. */
#include <stdio.h>
#include <stdlib.h>

#include "freshet/base/background.h"
#include "freshet/base/backoff.h"
#include "freshet/base/clock.h"
#include "freshet/base/files.h"
#include "freshet/base/queue.h"
#include "support/unit.h"

enum { ITEM_COUNT = 5000 };

static void write_file(const char *path, const char *text)
{
    FILE *file = fopen(path, "w");
    assert_non_null(file);
    fputs(text, file);
    fclose(file);
}

static void folders_are_made_listed_and_removed(void **state)
{
    (void)state;
    Arena arena = { 0 };
    Error err = { 0 };
    char root[] = "/tmp/freshet-files-XXXXXX";
    assert_non_null(mkdtemp(root));
    const char *file = arena_printf(&arena, "%s/a", root);
    assert_true(dir_create(arena_printf(&arena, "%s/b/c", root), &err));
    write_file(file, "12345");
    write_file(arena_printf(&arena, "%s/.hidden", root), "");
    assert_true(dir_sync(root, &err));

    char **names;
    size_t count;
    assert_true(dir_list(&arena, root, &names, &count, &err));
    assert_int_equal(count, 2);
    assert_string_equal(names[0], "a");
    assert_string_equal(names[1], "b");

    Bytes contents;
    assert_true(file_read(&arena, file, 5, &contents, &err));
    assert_string_equal((const char *)contents.data, "12345");
    assert_false(file_read(&arena, file, 4, &contents, &err));
    assert_string_equal(err.sqlstate, SQLSTATE_LIMIT_EXCEEDED);

    assert_true(dir_remove(root, &err));
    assert_true(dir_remove(root, &err));
    assert_false(file_read(&arena, file, 5, &contents, &err));
    assert_non_null(strstr(err.message, file));
    error_clear(&err);
    arena_free(&arena);
}

typedef struct QueueProducer {
    Queue queue;
    QueueItem items[ITEM_COUNT];
} QueueProducer;

static void produce(void *argument)
{
    QueueProducer *producer = argument;
    for (size_t i = 0; i < ITEM_COUNT; i++)
        queue_push(&producer->queue, &producer->items[i]);
}

static void a_queue_keeps_order_and_loses_no_wakeup(void **state)
{
    (void)state;
    Wakeup wakeup;
    QueueProducer producer;
    Background thread;
    wakeup_init(&wakeup);
    queue_init(&producer.queue, &wakeup);
    wakeup_wait(&wakeup, clock_steady_ms() + 1);
    background_init(&thread);
    background_start(&thread, "producer", produce, &producer);
    for (size_t next = 0; next < ITEM_COUNT;) {
        wakeup_wait(&wakeup, NEVER_MS);
        for (QueueItem *item; (item = queue_pop(&producer.queue)); next++)
            assert_ptr_equal(item, &producer.items[next]);
    }
    background_destroy(&thread);
    queue_destroy(&producer.queue);
    wakeup_destroy(&wakeup);
}

static void waits_double_up_to_a_limit(void **state)
{
    (void)state;
    Backoff backoff = { 0 };
    for (int i = 0; i < 12; i++) {
        int64_t ceiling_ms = MIN(100 << i, 5000);
        assert_in_range(backoff_next_ms(&backoff), ceiling_ms / 2, ceiling_ms);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(folders_are_made_listed_and_removed),
        cmocka_unit_test(a_queue_keeps_order_and_loses_no_wakeup),
        cmocka_unit_test(waits_double_up_to_a_limit),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
