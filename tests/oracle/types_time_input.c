/*
 * Compares the parsing of dates, times and intervals with PostgreSQL, in their many input formats.
 */
#include "freshet/types/zone.h"
#include "support/random.h"
#include "types_reader.h"

static const char *const dates[] = { "2024-01-08",
                                     "2024-1-8",
                                     "1/8/2024",
                                     "01/08/24",
                                     "1/8/70",
                                     "13/1/2024",
                                     "2024/01/08",
                                     "2024.01.08",
                                     "20240108",
                                     "240108",
                                     "2024.008",
                                     "2024-366",
                                     "January 8, 2024",
                                     "8 Jan 2024",
                                     "2024-Jan-08",
                                     "08-Jan-2024",
                                     "Jan-08-99",
                                     "Mon, 8 sept 2024",
                                     "2024 jan 8",
                                     "Jan 2024 8",
                                     "2024-02-30",
                                     "2023-02-29",
                                     "2024-13-01",
                                     "2024-00-10",
                                     "0000-01-01",
                                     "0099-01-08",
                                     "2024-01",
                                     "294277-01-01",
                                     "5874898-01-01",
                                     "4714-11-23",
                                     "99999999999-01-01",
                                     "2024-07-01",
                                     "" };
static const char *const clocks[] = { "",
                                      " 04:05",
                                      " 04:05:06",
                                      "T04:05:06.789",
                                      "t4:5:6",
                                      " 04:05:06.1234565",
                                      " 23:59:59.9999999",
                                      " 23:59:60",
                                      " 24:00:00",
                                      " 24:00:01",
                                      " 25:00",
                                      " 04:60",
                                      " 05:06.5",
                                      "T040506",
                                      " 0405",
                                      " 040506.5",
                                      " 4:05 PM",
                                      " 12:30am",
                                      " 13:00 pm",
                                      " at 04:05",
                                      " allballs",
                                      "T",
                                      " 04:05:06." };
static const char *const suffixes[] = { "",
                                        "",
                                        "",
                                        "Z",
                                        "+02",
                                        "-08",
                                        "+05:30",
                                        " -0330",
                                        "+5:30:15",
                                        "+16",
                                        "+02:60",
                                        " UTC",
                                        " PST",
                                        " cest",
                                        " CET",
                                        " America/New_York",
                                        " europe/london",
                                        " Japan",
                                        " Etc/GMT+5",
                                        " EST5EDT",
                                        " UTC+3",
                                        " Mars/Base",
                                        " junk",
                                        " BC",
                                        "+01 BC",
                                        " AD" };

static const char *const odd_times[] = { "epoch",
                                         " Infinity ",
                                         "- infinity",
                                         "+infinity",
                                         "é",
                                         "Wed Dec 17 07:37:16 1997 PST",
                                         "04:05 2024-01-08",
                                         "2024-01-08 04:05 04:05",
                                         "2024-01-08 +01 +02",
                                         "2024-01-08,04:05",
                                         "1 2 3",
                                         "1 2 3 4 5",
                                         NULL };

static const char *const odd_intervals[] = { "",
                                             "1",
                                             "1.5",
                                             "-1",
                                             "1 2",
                                             "1 2:03",
                                             "1:02",
                                             "1:02.5",
                                             "-1:02:03.5",
                                             "100:00:00",
                                             "1:60",
                                             "-1:60",
                                             "1-2",
                                             "-1-2",
                                             "1-12",
                                             "1-2 3 4:05:06",
                                             "-1-2 +3 -4:05:06",
                                             "@ 1 day 2 hours ago",
                                             "1 ago",
                                             "1day2h",
                                             "1d 2h 3m 4s",
                                             "1y2mon",
                                             "1h30m",
                                             "1 day 1 day",
                                             "1.5 s 1 ms",
                                             "1 s 1 ms",
                                             "day",
                                             "1 fortnight",
                                             "1 quarter",
                                             "3 millenniums",
                                             "1 microsecondsxyz",
                                             ".5 days",
                                             "-.5 days",
                                             "1. days",
                                             "01:00 1.5 days",
                                             "2147483648 days",
                                             "178956971 years",
                                             "2147483648 years",
                                             "-2147483648 days ago",
                                             "9223372036854775808 us",
                                             "-9223372036854775808 us",
                                             "2562047788:00:54.775807",
                                             "2562047789:00",
                                             "infinity",
                                             "P",
                                             "PT",
                                             "P1Y2M3DT4H5M6S",
                                             "P0Y-2M3DT0H0M1.5S",
                                             "P1.5W",
                                             "PT-0.000001S",
                                             "P1.55Y",
                                             "P1Y1Y",
                                             "P1",
                                             "PT1",
                                             "P1D2",
                                             "P1H",
                                             "PT1D",
                                             "p1d",
                                             " P1D",
                                             "P1e2D",
                                             "P1e16D",
                                             "P0001-02-03T04:05:06.5",
                                             "P1-2",
                                             "P1-2-3-4",
                                             "P00010203T040506",
                                             "PT040506.7",
                                             "PT4:05",
                                             "P3000000000D",
                                             NULL };

static void dates_and_times_in_many_spellings(void **state)
{
    Oracle *oracle = *state;
    Random random = { 2 };
    Error err = { 0 };
    int differences = 0;
    oracle_set(oracle, "timezone", "Europe/Paris");
    for (TypeId id = TYPE_DATE; id <= TYPE_TIMESTAMPTZ; id++) {
        InputChecker checker = input_checker_for(oracle, type_of(id));
        assert_true(zone_load(&oracle->arena, "Europe/Paris", &checker.zone, &err));
        check_inputs(&checker, odd_times);
        for (int i = 0; i < 1500; i++) {
            const char *date = id == TYPE_TIME && i % 2 ? "" : RANDOM_PICK(&random, dates);
            const char *clock = RANDOM_PICK(&random, clocks);
            check_input(&checker, arena_printf(&oracle->arena, "%s%s%s", date, clock,
                                               RANDOM_PICK(&random, suffixes)));
        }
        differences += checker.differences;
    }
    oracle_set(oracle, "timezone", "UTC");
    assert_int_equal(differences, 0);
}

static void intervals_in_many_spellings(void **state)
{
    static const char *const units[] = { "us",    "msec", "seconds", "min",     "h", "days",
                                         "weeks", "mons", "yr",      "decades", "c", "mil" };

    Oracle *oracle = *state;
    Random random = { 3 };
    InputChecker checker = input_checker_for(oracle, type_of(TYPE_INTERVAL));
    check_inputs(&checker, odd_intervals);
    for (int i = 0; i < 600; i++) {
        const char *text = "";
        for (int parts = random_between(&random, 1, 3); parts; parts--) {
            double amount = (double)random_signed(&random, 36) / 1000;
            text = arena_printf(&oracle->arena, "%s %.*f %s", text, i % 4, amount,
                                RANDOM_PICK(&random, units));
        }
        check_input(&checker, text);
    }
    assert_int_equal(checker.differences, 0);
}

static const char *damaged(Random *random, Arena *arena, const char *text)
{
    static const char *const pieces[] = { "",  "",  "0", "1", "9", "12",  "-", "+", ":",
                                          ".", " ", " ", "/", "T", "jan", "d", "m" };

    size_t at = random_below(random, strlen(text) + 1);
    size_t lost = random_below(random, MIN(strlen(text + at), 2) + 1);
    return arena_printf(arena, "%.*s%s%s", (int)at, text, RANDOM_PICK(random, pieces),
                        text + at + lost);
}

/* Freshet may refuse an odd spelling, but must not read it as anything that PostgreSQL does not. */
static void damaged_times_never_get_another_value(void **state)
{
    Oracle *oracle = *state;
    Arena *arena = &oracle->arena;
    Random random = { 8 };
    int differences = 0;
    for (TypeId id = TYPE_DATE; id <= TYPE_INTERVAL; id++) {
        InputChecker checker = input_checker_for(oracle, type_of(id));
        for (int accepted = 0; accepted < 800;) {
            const char *text = RANDOM_PICK(&random, clocks);
            text = arena_printf(arena, "%s%s", text, RANDOM_PICK(&random, suffixes));
            if (id == TYPE_INTERVAL)
                text = odd_intervals[random_below(&random, COUNT_OF(odd_intervals) - 1)];
            else if (id != TYPE_TIME || random_one_in(&random, 3))
                text = arena_printf(arena, "%s%s", RANDOM_PICK(&random, dates), text);
            for (int times = random_between(&random, 1, 2); times; times--)
                text = damaged(&random, arena, text);
            Value value;
            Error err = { 0 };
            if (value_parse(checker.type, bytes_str(text), NULL, arena, &value, &err)) {
                check_input(&checker, text);
                accepted++;
            }
            error_clear(&err);
        }
        differences += checker.differences;
    }
    assert_int_equal(differences, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(dates_and_times_in_many_spellings),
        cmocka_unit_test(intervals_in_many_spellings),
        cmocka_unit_test(damaged_times_never_get_another_value),
    };
    return cmocka_run_group_tests(tests, oracle_setup, oracle_teardown);
}
