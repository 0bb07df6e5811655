/* Tests the periods of partitions, in the time zones with the most unusual clock changes. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "freshet/catalog/partitioning.h"
#include "freshet/types/datetime.h"
#include "freshet/types/zone.h"

static PartitionKey key_in(Arena *arena, const char *zone, PartitionUnit unit)
{
    PartitionKey key = { TYPE_TIMESTAMPTZ, &partition_formats[unit], NULL };
    Error err = { 0 };
    assert_true(zone_load(arena, zone, &key.zone, &err));
    return key;
}

static void periods_have_the_length_that_the_clocks_give(void **state)
{
    (void)state;
    static const struct {
        const char *zone;
        PartitionUnit unit;
        const char *value;
        int minutes;
    } cases[] = {
        { "Europe/Berlin", BY_DAY, "2026-03-29", 23 * 60 },
        { "Europe/Berlin", BY_DAY, "2026-10-25", 25 * 60 },
        { "Europe/Berlin", BY_HOUR, "2026-03-29-02", 0 },
        { "Europe/Berlin", BY_HOUR, "2026-10-25-01", 60 },
        { "Europe/Berlin", BY_HOUR, "2026-10-25-02", 120 },
        { "Europe/Berlin", BY_MONTH, "2024-02", 29 * 24 * 60 },
        { "America/Sao_Paulo", BY_DAY, "2017-10-15", 23 * 60 }, /* it has no midnight */
        { "America/Havana", BY_DAY, "2022-11-06", 25 * 60 },    /* it has two */
        { "Australia/Lord_Howe", BY_HOUR, "2022-10-02-02", 30 },
        { "Pacific/Apia", BY_DAY, "2011-12-30", 0 },
        { "UTC", BY_YEAR, "9999", 365 * 24 * 60 },
    };
    Arena arena = { 0 };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        PartitionKey key = key_in(&arena, cases[i].zone, cases[i].unit);
        PartitionPeriod period;
        assert_true(period_parse(&key, cases[i].value, &period));
        assert_string_equal(period.value, cases[i].value);
        assert_int_equal(period.time_us.upper - period.time_us.lower,
                         cases[i].minutes * US_PER_MINUTE);
    }
    arena_free(&arena);
}

/* PostgreSQL refuses partitions that overlap, and rows that fall between them. */
static void periods_meet_and_hold_their_instants(void **state)
{
    (void)state;
    static const struct {
        const char *zone;
        CivilDate day;
    } changes[] = {
        { "Antarctica/Troll", { 2022, 10, 30 } }, /* back by two hours */
        { "America/St_Johns", { 2006, 10, 29 } }, /* from 00:01 back into the day before */
        { "Australia/Lord_Howe", { 2022, 4, 3 } }, { "Pacific/Apia", { 2011, 12, 30 } },
        { "Pacific/Chatham", { 2022, 9, 25 } },    { "Europe/Berlin", { 1893, 4, 1 } },
    };
    Arena arena = { 0 };
    for (size_t i = 0; i < COUNT_OF(changes); i++) {
        for (PartitionUnit unit = BY_YEAR; unit <= BY_HOUR; unit++) {
            PartitionKey key = key_in(&arena, changes[i].zone, unit);
            int64_t start_us = (civil_to_days(changes[i].day) - 2) * US_PER_DAY;
            PartitionPeriod last, period, named;
            assert_true(period_of(&key, value_int(start_us), &last));
            for (int64_t us = start_us; us < start_us + 4 * US_PER_DAY; us += 5 * US_PER_MINUTE) {
                assert_true(period_of(&key, value_int(us), &period));
                assert_true(period.keys.lower <= us && us < period.keys.upper);
                assert_true(period_parse(&key, period.value, &named));
                assert_memory_equal(&named.keys, &period.keys, sizeof(PeriodRange));
                if (strcmp(period.value, last.value) != 0)
                    assert_true(last.keys.upper == period.keys.lower &&
                                strcmp(last.value, period.value) < 0);
                last = period;
            }
        }
    }
    arena_free(&arena);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(periods_have_the_length_that_the_clocks_give),
        cmocka_unit_test(periods_meet_and_hold_their_instants),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
