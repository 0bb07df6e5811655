/* Tests that a topic whose batches are not taken is bounded, and stops no other. */
#include "engine/read/batch_queues.h"

#include "support/unit.h"

enum { HELD, BUSY, QUIET, TOPIC_COUNT, BUDGET = 1200 };

static bool is_not_held(const void *context, size_t topic)
{
    (void)context;
    return topic != HELD;
}

/* Returns how many batches there was room for. Each is numbered in its `count`. */
static size_t fill(BatchQueues *queues, size_t topic, size_t bytes, size_t max_count)
{
    size_t count = 0;
    for (; count < max_count && batch_queues_room(queues, topic); count++) {
        Batch *batch = batch_queues_get_empty(queues, topic, bytes);
        batch->count = count;
        batch_queues_push(queues, batch);
    }
    return count;
}

static void expect(BatchQueues *queues, TopicFilter *filter, size_t topic, size_t number)
{
    Batch *batch = batch_queues_take(queues, filter, NULL);
    assert_non_null(batch);
    assert_int_equal(batch->topic, topic);
    assert_int_equal(batch->count, number);
    batch_queues_give_back(queues, batch);
}

static void topics_take_turns_and_share_the_budget(void **state)
{
    (void)state;
    Wakeup filled, has_room;
    wakeup_init(&filled);
    wakeup_init(&has_room);
    BatchQueues *queues =
        batch_queues_new(&(BatchQueuesOptions){ TOPIC_COUNT, &filled, &has_room });
    batch_queues_set_budget(queues, BUDGET);
    assert_int_equal(fill(queues, HELD, 250, SIZE_MAX), 5);
    assert_true(filled.signalled);
    assert_int_equal(fill(queues, BUSY, 250, SIZE_MAX), 3);
    assert_int_equal(fill(queues, QUIET, 10 * BUDGET, 1), 1);

    expect(queues, is_not_held, BUSY, 0);
    assert_true(has_room.signalled);
    has_room.signalled = false;
    expect(queues, is_not_held, QUIET, 0);
    expect(queues, is_not_held, BUSY, 1);
    expect(queues, is_not_held, BUSY, 2);
    assert_null(batch_queues_take(queues, is_not_held, NULL));
    assert_false(has_room.signalled);
    assert_int_equal(batch_queues_room(queues, HELD), 0);

    assert_in_range(fill(queues, QUIET, 1, SIZE_MAX), 5, 20);
    for (size_t i = 0; i < 5; i++) {
        expect(queues, NULL, HELD, i);
        expect(queues, NULL, QUIET, i);
    }
    assert_int_not_equal(batch_queues_room(queues, HELD), 0);
    batch_queues_free(queues);
    wakeup_destroy(&filled);
    wakeup_destroy(&has_room);
}

int main(void)
{
    const struct CMUnitTest tests[] = { cmocka_unit_test(topics_take_turns_and_share_the_budget) };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
