/* Compares time zones with PostgreSQL, which must be reading the same tzdata. */
#include <inttypes.h>

#include "freshet/types/datetime.h"
#include "freshet/types/zone.h"
#include "support/oracle.h"
#include "support/random.h"

enum { MAX_PROBES = 200 };

typedef struct Probes {
    int64_t seconds[MAX_PROBES]; /* from 2000-01-01 */
    size_t count;
} Probes;

static int32_t offset_at(const Zone *zone, int64_t at_s)
{
    return zone_offset_at(zone, at_s * US_PER_SECOND);
}

/*
 * Adds the instants around a change of offset, and the local times around both ends of its gap or
 * overlap.
 */
static void probe_change(const Zone *zone, int64_t before_s, int64_t after_s, Probes *probes)
{
    while (after_s - before_s > 1) {
        int64_t middle_s = (before_s + after_s) / 2;
        *(offset_at(zone, middle_s) == offset_at(zone, before_s) ? &before_s : &after_s) = middle_s;
    }
    int32_t shifts[] = { 0, offset_at(zone, before_s), offset_at(zone, after_s) };
    for (size_t i = 0; i < COUNT_OF(shifts) && probes->count + 2 <= MAX_PROBES; i++) {
        probes->seconds[probes->count++] = before_s + shifts[i];
        probes->seconds[probes->count++] = after_s + shifts[i];
    }
}

static int64_t random_instant(Random *random, int first_year, int last_year)
{
    int64_t days =
        civil_to_days((CivilDate){ random_between(random, first_year, last_year), 1, 1 });
    return days * 86400 + random_between(random, 0, 365 * 86400);
}

static Probes choose_probes(const Zone *zone, Random *random)
{
    Probes probes = { 0 };
    while (probes.count < 10)
        probes.seconds[probes.count++] = random_instant(random, -4000, 200000);
    for (int i = 0; i < 40 && probes.count < MAX_PROBES; i++) {
        int64_t from_s = random_instant(random, 1850, i % 8 ? 2050 : 9000);
        int64_t to_s = from_s + random_instant(random, 2000, 2020);
        probes.seconds[probes.count++] = from_s;
        if (offset_at(zone, from_s) != offset_at(zone, to_s))
            probe_change(zone, from_s, to_s, &probes);
    }
    return probes;
}

/* Each probe is used twice: as an instant to print, and as a local time to convert to UTC. */
static bool offsets_agree(Oracle *oracle, const Zone *zone, Random *random)
{
    static const char sql[] =
        "SELECT string_agg(concat(t AT TIME ZONE 'UTC', ' ', "
        "extract(epoch FROM (t AT TIME ZONE 'UTC') - t::timestamptz)::int, E'\\n'), '') "
        "FROM unnest($1::timestamp[]) AS t";

    Probes probes = choose_probes(zone, random);
    Buf readings = { 0 };
    Buf ours = { 0 };
    for (size_t i = 0; i < probes.count; i++) {
        Value value = value_int(probes.seconds[i] * US_PER_SECOND);
        buf_put_byte(&readings, i ? ',' : '{');
        value_format(type_of(TYPE_TIMESTAMP), value, NULL, &readings);
        value_format(type_of(TYPE_TIMESTAMPTZ), value, zone, &ours);
        buf_printf(&ours, " %" PRId32 "\n", zone_offset_of_local(zone, value.i));
    }
    buf_put_byte(&readings, '}');
    Answer answer = ORACLE_ASK(oracle, sql, buf_str(&readings));
    assert_non_null(answer.text);
    char *our_lines = arena_string(&oracle->arena, buf_bytes(&ours));
    char *their_lines = arena_strdup(&oracle->arena, answer.text);
    bool same = true;
    while (same && our_lines) {
        same =
            answers_agree((Answer){ .text = strsep(&our_lines, "\n") },
                          (Answer){ .text = strsep(&their_lines, "\n") }, "in %s", zone_name(zone));
    }
    buf_free(&readings);
    buf_free(&ours);
    return same;
}

static bool setting_agrees(Oracle *oracle, const char *name, Random *random)
{
    const Zone *zone = NULL;
    Error err = { 0 };
    bool ok = zone_load(&oracle->arena, name, &zone, &err);
    Answer ours = ok ? (Answer){ .text = zone_name(zone) } : answer_of_error(&oracle->arena, &err);
    return answers_agree(ours, ORACLE_ASK(oracle, "SELECT set_config('timezone', $1, false)", name),
                         "%s", name) &&
           (!ok || offsets_agree(oracle, zone, random));
}

static void every_named_zone(void **state)
{
    Oracle *oracle = *state;
    Random random = { 1 };
    Answer all =
        oracle_run(oracle,
                   "SELECT string_agg(lower(name), ' ' ORDER BY name) FROM pg_timezone_names "
                   "WHERE name NOT LIKE 'posix/%'",
                   NULL, 0);
    char *rest = arena_strdup(&oracle->arena, all.text);
    int count = 0;
    int differences = 0;
    for (const char *name; (name = strsep(&rest, " ")); count++)
        differences += !setting_agrees(oracle, name, &random);
    assert_int_equal(differences, 0);
    assert_true(count > 300);
}

static void other_settings(void **state)
{
    static const char *const names[] = { "5",
                                         "-3.5",
                                         "+5.75",
                                         "0",
                                         "0.01",
                                         "167",
                                         "168",
                                         "+05:30",
                                         "-08:00",
                                         "UTC+3",
                                         "abc-2:30",
                                         "<+03>-3",
                                         "xyz5abc",
                                         "CET-1CEST,M3.5.0,M10.5.0/3",
                                         "aaa-10bbb,m10.1.0,m4.1.0/3",
                                         "AAA3BBB1,J60/-1,300/26",
                                         "AAA3BBB,M3.5.0",
                                         "AAA168",
                                         "interval '05:30'",
                                         "INTERVAL '1 day'",
                                         "PST",
                                         "Z",
                                         "",
                                         "Europe",
                                         "Europe/",
                                         "Europe//Paris",
                                         "Mars/Base",
                                         "zone.tab",
                                         "../zoneinfo/UTC",
                                         "Europe/../UTC",
                                         "/usr/share/zoneinfo/UTC" };

    Random random = { 2 };
    int differences = 0;
    for (size_t i = 0; i < COUNT_OF(names); i++)
        differences += !setting_agrees(*state, names[i], &random);
    assert_int_equal(differences, 0);
}

/* An abbreviation is either refused or means what it means to PostgreSQL. */
static void abbreviations(void **state)
{
    Oracle *oracle = *state;
    Answer all =
        oracle_run(oracle, "SELECT string_agg(abbrev, ' ') FROM pg_timezone_abbrevs", NULL, 0);
    char *rest = arena_strdup(&oracle->arena, all.text);
    int known = 0;
    for (const char *name; (name = strsep(&rest, " "));) {
        const Zone *zone;
        Error err = { 0 };
        if (!zone_lookup(&oracle->arena, name, &zone, &err)) {
            error_clear(&err);
            continue;
        }
        Answer answer = ORACLE_ASK(
            oracle,
            "SELECT extract(epoch FROM utc_offset)::int FROM pg_timezone_abbrevs WHERE abbrev = $1",
            name);
        for (int64_t day = 0; day < 365; day += 180)
            assert_string_equal(
                arena_printf(&oracle->arena, "%d", zone_offset_at(zone, day * US_PER_DAY)),
                answer.text);
        known++;
    }
    assert_true(known > 50);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_named_zone),
        cmocka_unit_test(other_settings),
        cmocka_unit_test(abbreviations),
    };
    return cmocka_run_group_tests(tests, oracle_setup, oracle_teardown);
}
