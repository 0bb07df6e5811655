/* Tests when schedules fire, including across clock changes, and which schedules are refused. */
#include <time.h>

#include "freshet/catalog/schedule.h"
#include "freshet/types/zone.h"
#include "scratch.h"

#define UTC_FORMAT "%Y-%m-%d %H:%M:%S"

typedef struct ScheduleCase {
    const char *schedule;
    const char *times[4]; /* in UTC: a start, then the firings that follow it */
} ScheduleCase;

static void assert_firings(Scratch *scratch, const char *zone_text, const ScheduleCase *cases,
                           size_t count)
{
    const Zone *zone;
    assert_true(zone_load(&scratch->arena, zone_text, &zone, &scratch->err));
    for (const ScheduleCase *c = cases; c < cases + count; c++) {
        const Schedule *schedule = schedule_parse(&scratch->arena, c->schedule, &scratch->err);
        if (!schedule)
            fail_msg("%s: %s", c->schedule, take_error(scratch));
        struct tm civil = { 0 };
        assert_non_null(strptime(c->times[0], UTC_FORMAT, &civil));
        int64_t at_ms = timegm(&civil) * 1000;
        for (size_t i = 1; i < COUNT_OF(c->times) && c->times[i]; i++) {
            at_ms = schedule_next_ms(schedule, zone, at_ms);
            time_t seconds = at_ms / 1000;
            char text[32];
            strftime(text, sizeof text, UTC_FORMAT, gmtime_r(&seconds, &civil));
            assert_string_equal(text, c->times[i]);
        }
    }
}

static void fields_macros_and_intervals(void **state)
{
    static const ScheduleCase cases[] = {
        { "*/5 * * * *", { "2025-12-31 23:54:59", "2025-12-31 23:55:00", "2026-01-01 00:00:00" } },
        { "10-30/20,59 8 * * *",
          { "2025-01-01 08:10:00", "2025-01-01 08:30:00", "2025-01-01 08:59:00",
            "2025-01-02 08:10:00" } },
        { "1 2 3 4 5", /* the 3rd, or a Friday */
          { "2025-01-01 00:00:00", "2025-04-03 02:01:00", "2025-04-04 02:01:00",
            "2025-04-11 02:01:00" } },
        { "0 0 */10 * MON", /* the 1st, 11th, 21st or 31st, and a Monday */
          { "2025-01-01 00:00:00", "2025-03-31 00:00:00", "2025-04-21 00:00:00" } },
        { "0 0 $ jan-Feb *",
          { "2024-01-01 00:00:00", "2024-01-31 00:00:00", "2024-02-29 00:00:00",
            "2025-01-31 00:00:00" } },
        { "0 0 29 2 *", { "2096-03-01 00:00:00", "2104-02-29 00:00:00" } },
        { "0 0 * * 7", { "2025-01-01 00:00:00", "2025-01-05 00:00:00" } },
        { " @Weekly ", { "2025-01-01 00:00:00", "2025-01-05 00:00:00" } },
        { "@yearly", { "1999-06-01 00:00:00", "2000-01-01 00:00:00", "2001-01-01 00:00:00" } },
        { "45 seconds", { "2025-01-01 00:00:07", "2025-01-01 00:00:52", "2025-01-01 00:01:37" } },
    };
    assert_firings(*state, "UTC", cases, COUNT_OF(cases));
}

/* In 2025 Berlin skips 02:00-03:00 on 30 March and repeats it on 26 October, at 01:00 UTC. */
static void changes_of_the_clock(void **state)
{
    static const ScheduleCase cases[] = {
        { "30 2 * * *", { "2025-03-29 12:00:00", "2025-03-30 01:30:00", "2025-03-31 00:30:00" } },
        { "30 2 * * *", { "2025-10-25 12:00:00", "2025-10-26 01:30:00", "2025-10-27 01:30:00" } },
        { "30 * * * *", { "2025-03-30 00:00:00", "2025-03-30 00:30:00", "2025-03-30 01:30:00" } },
        { "*/30 * * * *",
          { "2025-10-26 00:00:00", "2025-10-26 00:30:00", "2025-10-26 01:00:00",
            "2025-10-26 01:30:00" } },
        { "@daily", { "2025-03-29 12:00:00", "2025-03-29 23:00:00", "2025-03-30 22:00:00" } },
    };
    assert_firings(*state, "Europe/Berlin", cases, COUNT_OF(cases));
}

static void a_mistake_has_a_position(void **state)
{
    static const struct {
        const char *text;
        size_t position;
    } cases[] = {
        { "", 1 },
        { "* * * *", 8 },
        { "* * * * * *", 11 },
        { "60 * * * *", 1 },
        { "* 24 * * *", 3 },
        { "* * 0 * *", 5 },
        { "* * * foo *", 7 },
        { "* * * * 8", 9 },
        { "5/2 * * * *", 2 },
        { "*/0 * * * *", 3 },
        { "9-3 * * * *", 1 },
        { "1, * * * *", 3 },
        { "* * $,1 * *", 6 },
        { "$ * * * *", 1 },
        { "0 0 30 2 *", 1 },
        { "0 seconds", 1 },
        { "60 seconds", 1 },
        { "5 minutes", 3 },
        { "@reboot", 1 },
        { "99999999999 * * * *", 1 },
    };
    Scratch *scratch = *state;
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        if (schedule_parse(&scratch->arena, cases[i].text, &scratch->err) ||
            scratch->err.position != cases[i].position)
            fail_msg("\"%s\": position %zu", cases[i].text, scratch->err.position);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SCRATCH_TEST(fields_macros_and_intervals),
        SCRATCH_TEST(changes_of_the_clock),
        SCRATCH_TEST(a_mistake_has_a_position),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
