/* A pass over a mirror has the same result in slices, even if the mirror is reopened after each. */
#include "unit/cdc/history.h"

enum { ROW_COUNT = 9000, CHANGE_COUNT = 300, EVENT_COUNT = ROW_COUNT + CHANGE_COUNT };

typedef enum Slicing { AT_ONCE, IN_SLICES, WITH_REOPENING } Slicing;

typedef struct Trial {
    Fixture *fixture;
    TestMirror *test;
    Event *events; /* a snapshot, and then changes */
    Slicing slicing;
    size_t slice_count; /* of those that were left to the mirror's owner */
} Trial;

static void open_mirror(Trial *trial)
{
    test_mirror_open(trial->test, NULL);
    if (trial->slicing != AT_ONCE)
        mirror_use_slices(trial->test->mirror);
}

static void continue_to_end(Trial *trial)
{
    for (; mirror_is_busy(trial->test->mirror); trial->slice_count++) {
        if (trial->slicing == WITH_REOPENING) {
            test_mirror_close(trial->test);
            open_mirror(trial);
            assert_true(mirror_is_busy(trial->test->mirror));
        }
        mirror_continue_pass(trial->test->mirror);
    }
}

static MirrorOutcome apply(Trial *trial, const Event *events, size_t count, size_t *applied)
{
    Error err = { 0 };
    MirrorOutcome outcome = mirror_apply(trial->test->mirror, events, count, applied, &err);
    assert_false(error_is_set(&err));
    return outcome;
}

static void apply_all(Trial *trial, const Event *events, size_t count)
{
    size_t applied;
    assert_int_equal(apply(trial, events, count, &applied), MIRROR_APPLIED);
    assert_int_equal(applied, count);
}

/* The same event again, `later` positions on. */
static Event postponed(Event event, uint32_t later)
{
    event.position = event.key_position.major = event.position + later;
    event.xid += later;
    event.time_ms += later;
    event.offset += later;
    return event;
}

static Event truncate_like(Event event)
{
    event.op = EVENT_TRUNCATE;
    event.snapshot = SNAPSHOT_NONE;
    event.key = event.row = (Bytes){ 0 };
    return event;
}

static void truncate_and_insert(Trial *trial)
{
    Event events[] = { truncate_like(postponed(trial->events[0], 100000)),
                       postponed(trial->events[0], 100001) };
    events[1].snapshot = SNAPSHOT_NONE;
    size_t applied;
    MirrorOutcome outcome = apply(trial, events, 2, &applied);
    if (trial->slicing != AT_ONCE) {
        assert_int_equal(outcome, MIRROR_BUSY);
        assert_int_equal(applied, 1);
        assert_in_range(mirror_row_count(trial->test->mirror), 1, ROW_COUNT - 1000);
        continue_to_end(trial);
        apply_all(trial, events + 1, 1);
    }
    assert_int_equal(mirror_row_count(trial->test->mirror), 1);
}

/* Another partition has delivered a row from after the TRUNCATE. */
static void truncate_late(Trial *trial)
{
    Event later = postponed(trial->events[1], 100001);
    Event truncate = truncate_like(postponed(trial->events[0], 100000));
    later.snapshot = SNAPSHOT_NONE;
    apply_all(trial, &later, 1);
    size_t applied;
    MirrorOutcome outcome = apply(trial, &truncate, 1, &applied);
    continue_to_end(trial);
    if (!trial->fixture->source.key_count) {
        assert_int_equal(outcome, MIRROR_REWIND);
        apply_all(trial, &later, 1);
    }
    assert_int_equal(mirror_row_count(trial->test->mirror), 1);
}

static void send_snapshot(Trial *trial, uint32_t later, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        Event event = postponed(trial->events[i], later);
        if (i % 100 != 50)
            apply_all(trial, &event, 1);
    }
}

/* The first of the two is abandoned, and both omit rows. */
static void settle_two_more_snapshots(Trial *trial)
{
    send_snapshot(trial, 100000, ROW_COUNT / 8);
    send_snapshot(trial, 200000, ROW_COUNT);
    mirror_begin_settling(trial->test->mirror);
    if (trial->slicing != AT_ONCE)
        assert_int_equal(mirror_snapshot_stage(trial->test->mirror), STAGE_ENDED);
    continue_to_end(trial);
    assert_int_equal(mirror_snapshot_stage(trial->test->mirror), STAGE_SETTLED);
    assert_int_equal(mirror_doubt(trial->test->mirror), DOUBT_OMITTED);
}

static void keep_one_key(Trial *trial)
{
    Map *keys = store_map(trial->test->options.store, "keys");
    MapKey key = map_key(keys, trial->events[0].key);
    map_put(keys, &key, (Bytes){ 0 });
    uint64_t count = mirror_row_count(trial->test->mirror), removed;
    mirror_keep_keys(trial->test->mirror, keys, true, &removed);
    continue_to_end(trial);
    assert_int_equal(removed, count - 1);
    assert_int_equal(mirror_row_count(trial->test->mirror), 1);
}

static void compare_slicings(const char *columns, void (*scenario)(Trial *), Slicing last)
{
    Fixture *fixture = fixture_new(columns);
    Trial trial = { .fixture = fixture, .test = test_mirror_new(fixture, 2) };
    trial.events = history_make(fixture, (HistoryOptions){ .seed = 1,
                                                           .event_count = EVENT_COUNT,
                                                           .key_count = ROW_COUNT,
                                                           .partition_count = 2,
                                                           .table_count = 1 });
    uint64_t expected = 0;
    for (; trial.slicing <= last; trial.slicing++, trial.slice_count = 0) {
        open_mirror(&trial);
        apply_all(&trial, trial.events, EVENT_COUNT);
        mirror_settle(trial.test->mirror);
        scenario(&trial);
        test_mirror_close(trial.test);
        uint64_t digest = test_mirror_take_digest(trial.test, false);
        if (trial.slicing == AT_ONCE)
            expected = digest;
        assert_int_equal(digest, expected);
        assert_int_equal(trial.slice_count >= 2, trial.slicing != AT_ONCE);
    }
    test_mirror_free(trial.test);
    fixture_free(fixture);
}

static void events_wait_for_a_truncate(void **state)
{
    (void)state;
    compare_slicings(KEYED_COLUMNS, truncate_and_insert, WITH_REOPENING);
    compare_slicings(KEYLESS_COLUMNS, truncate_and_insert, WITH_REOPENING);
}

static void a_late_truncate_spares_later_rows(void **state)
{
    (void)state;
    compare_slicings(KEYED_COLUMNS, truncate_late, WITH_REOPENING);
    compare_slicings(KEYLESS_COLUMNS, truncate_late, WITH_REOPENING);
}

static void a_snapshot_stays_open_until_all_rows_are_compared(void **state)
{
    (void)state;
    compare_slicings(KEYED_COLUMNS, settle_two_more_snapshots, WITH_REOPENING);
    compare_slicings(KEYLESS_COLUMNS, settle_two_more_snapshots, WITH_REOPENING);
}

static void unlisted_keys_are_removed(void **state)
{
    (void)state;
    compare_slicings(KEYED_COLUMNS, keep_one_key, IN_SLICES);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(events_wait_for_a_truncate),
        cmocka_unit_test(a_late_truncate_spares_later_rows),
        cmocka_unit_test(a_snapshot_stays_open_until_all_rows_are_compared),
        cmocka_unit_test(unlisted_keys_are_removed),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
