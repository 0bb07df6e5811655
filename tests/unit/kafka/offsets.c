/* Tests comparing, copying and storing the offsets of a topic's partitions. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "freshet/kafka/offsets.h"

#define OFFSETS(...)                                                                               \
    (&(Offsets){ (int64_t[]){ __VA_ARGS__ }, sizeof((int64_t[]){ __VA_ARGS__ }) / sizeof(int64_t) })

static void partitions_that_were_never_set_are_at_zero(void **state)
{
    (void)state;
    Offsets offsets = { 0 };
    offsets_set(&offsets, 2, 7);
    assert_int_equal(offsets.count, 3);
    assert_int_equal(offsets_get(&offsets, 1), 0);
    assert_int_equal(offsets_get(&offsets, 2), 7);
    assert_int_equal(offsets_get(&offsets, 3), 0);
    assert_true(offsets_equal(&offsets, OFFSETS(0, 0, 7, 0)));
    assert_false(offsets_equal(&offsets, OFFSETS(0, 0)));
    offsets_free(&offsets);
}

static void a_goal_is_reached_only_in_every_partition(void **state)
{
    (void)state;
    assert_true(offsets_reach(OFFSETS(5, 9), OFFSETS(5, 8)));
    assert_false(offsets_reach(OFFSETS(4, 100), OFFSETS(5, 8)));
    assert_false(offsets_reach(OFFSETS(5), OFFSETS(5, 1)));
    assert_false(offsets_reach(OFFSETS(5, OFFSET_BEGINNING), OFFSETS(5)));
}

static void distance_counts_only_partitions_that_are_behind(void **state)
{
    (void)state;
    assert_int_equal(offsets_distance(OFFSETS(2, 50), OFFSETS(5, 10, 4)), 7);
    assert_int_equal(offsets_distance(OFFSETS(OFFSET_BEGINNING), OFFSETS(5)), 5);
}

static void a_copy_drops_the_partitions_that_the_original_lacks(void **state)
{
    (void)state;
    Offsets copy = { 0 };
    offsets_copy(&copy, OFFSETS(1, 2, 3));
    offsets_copy(&copy, OFFSETS(9));
    assert_true(offsets_equal(&copy, OFFSETS(9)));
    offsets_set(&copy, 2, 4);
    assert_true(offsets_equal(&copy, OFFSETS(9, 0, 4)));
    offsets_free(&copy);
}

/* Checkpoints hold these bytes: a count, then a zigzag varint for each partition. */
static void the_stored_form_does_not_change(void **state)
{
    (void)state;
    const Offsets *offsets = OFFSETS(1, OFFSET_BEGINNING, 300);
    Buf stored = { 0 };
    offsets_encode(offsets, &stored);
    assert_true(bytes_equal(buf_bytes(&stored), bytes_str("\x03\x02\x03\xd8\x04")));

    buf_put_str(&stored, "rest");
    Bytes in = buf_bytes(&stored);
    Offsets decoded = { 0 };
    offsets_decode(&decoded, &in);
    assert_true(offsets_equal(&decoded, offsets));
    assert_true(bytes_equal(in, bytes_str("rest")));
    offsets_free(&decoded);
    buf_free(&stored);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(partitions_that_were_never_set_are_at_zero),
        cmocka_unit_test(a_goal_is_reached_only_in_every_partition),
        cmocka_unit_test(distance_counts_only_partitions_that_are_behind),
        cmocka_unit_test(a_copy_drops_the_partitions_that_the_original_lacks),
        cmocka_unit_test(the_stored_form_does_not_change),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
