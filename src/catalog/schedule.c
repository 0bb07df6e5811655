/*
 * Parses and evaluates pg_cron's schedules. Each of the five fields becomes a bit set.
 *
 * A change of the zone's clocks is handled in two ways. A schedule whose minute or hour begins with
 * "*" fires whenever the wall clock matches, so its interval stays regular. Any other schedule
 * names times of day, and fires once for each: late for a time that is skipped, and only once for a
 * time that is repeated.
 */
#include "freshet/catalog/schedule.h"

#include <ctype.h>
#include <strings.h>

#include "freshet/types/datetime.h"
#include "freshet/types/zone.h"

typedef enum CronFieldId { MINUTE, HOUR, DAY, MONTH, WEEKDAY, FIELD_COUNT } CronFieldId;

struct Schedule {
    int64_t interval_ms; /* 0 unless it is "N seconds" */
    uint64_t bits[FIELD_COUNT];
    bool starred[FIELD_COUNT]; /* the field begins with "*" */
    bool last_day;
};

typedef struct CronField {
    const char *name;
    int low;
    int high;
    const char *words; /* three letters for each value from `low` */
} CronField;

static const CronField fields[FIELD_COUNT] = {
    [MINUTE] = { "minute", 0, 59, "" },
    [HOUR] = { "hour", 0, 23, "" },
    [DAY] = { "day", 1, 31, "" },
    [MONTH] = { "month", 1, 12, "janfebmaraprmayjunjulaugsepoctnovdec" },
    [WEEKDAY] = { "weekday", 0, 7, "sunmontuewedthufrisat" },
};

static const struct {
    const char *name;
    const char *fields;
} macros[] = {
    { "@yearly", "0 0 1 1 *" }, { "@annually", "0 0 1 1 *" }, { "@monthly", "0 0 1 * *" },
    { "@weekly", "0 0 * * 0" }, { "@daily", "0 0 * * *" },    { "@midnight", "0 0 * * *" },
    { "@hourly", "0 * * * *" },
};

typedef struct ScheduleParser {
    const char *text;
    const char *at;
    Error *err;
} ScheduleParser;

#define refuse(parser, where, ...)                                                                 \
    (error_fill((parser)->err, SQLSTATE_INVALID_PARAMETER, "invalid schedule: " __VA_ARGS__),      \
     (parser)->err->position = (size_t)((where) - (parser)->text) + 1, error_false())

static void skip_spaces(ScheduleParser *parser)
{
    parser->at += strspn(parser->at, " \t");
}

static bool take_char(ScheduleParser *parser, char expected)
{
    bool found = *parser->at == expected;
    parser->at += found;
    return found;
}

/* Reads a number, or returns -1 if there are no digits. The value is capped at 1000. */
static int take_number(ScheduleParser *parser)
{
    int number = -1;
    for (; isdigit((unsigned char)*parser->at); parser->at++)
        number = MIN(MAX(number, 0) * 10 + (*parser->at - '0'), 1000);
    return number;
}

/* Whether all that is left is `word`. */
static bool rest_is(const ScheduleParser *parser, const char *word)
{
    size_t len = strlen(word);
    return strncasecmp(parser->at, word, len) == 0 &&
           !parser->at[len + strspn(parser->at + len, " \t")];
}

static bool take_value(ScheduleParser *parser, const CronField *field, int *value)
{
    const char *start = parser->at;
    for (size_t i = 0; field->words[3 * i]; i++) {
        if (strncasecmp(start, field->words + 3 * i, 3) == 0) {
            parser->at += 3;
            *value = field->low + (int)i;
            return true;
        }
    }
    *value = take_number(parser);
    if (*value < field->low || *value > field->high)
        return refuse(parser, start, "the %s must be from %d to %d", field->name, field->low,
                      field->high);
    return true;
}

static bool take_term(ScheduleParser *parser, const CronField *field, uint64_t *bits)
{
    const char *start = parser->at;
    int from = field->low;
    int to = field->high;
    bool is_range = take_char(parser, '*');
    if (!is_range) {
        if (!take_value(parser, field, &from))
            return false;
        to = from;
        is_range = take_char(parser, '-');
        if (is_range && !take_value(parser, field, &to))
            return false;
        if (from > to)
            return refuse(parser, start, "the range runs backwards");
    }
    int step = 1;
    if (take_char(parser, '/')) {
        const char *digits = parser->at;
        if (!is_range)
            return refuse(parser, digits - 1, "a step needs \"*\" or a range before it");
        step = take_number(parser);
        if (step < 1)
            return refuse(parser, digits, "a step must be a number from 1 up");
    }
    for (int value = from; value <= to; value += step)
        *bits |= UINT64_C(1) << value;
    return true;
}

static bool take_field(ScheduleParser *parser, CronFieldId id, Schedule *schedule)
{
    const CronField *field = &fields[id];
    if (!*parser->at)
        return refuse(parser, parser->at, "the %s is missing", field->name);
    schedule->starred[id] = *parser->at == '*';
    if (id == DAY && take_char(parser, '$')) {
        schedule->last_day = true;
    } else {
        do {
            if (!take_term(parser, field, &schedule->bits[id]))
                return false;
        } while (take_char(parser, ','));
    }
    if (*parser->at && !isblank((unsigned char)*parser->at))
        return refuse(parser, parser->at, "unexpected character in the %s", field->name);
    skip_spaces(parser);
    return true;
}

static bool has(const Schedule *schedule, CronFieldId id, int value)
{
    return schedule->bits[id] >> value & 1;
}

static bool fires_on(const Schedule *schedule, int64_t days)
{
    CivilDate date = civil_from_days(days);
    bool day = schedule->last_day ? date.day == civil_month_length(date.year, date.month)
                                  : has(schedule, DAY, date.day);
    bool weekday = has(schedule, WEEKDAY, date_weekday(days));
    bool needs_both = schedule->starred[DAY] || schedule->starred[WEEKDAY];
    return has(schedule, MONTH, date.month) && (needs_both ? day && weekday : day || weekday);
}

/* In 28 years, every date falls on every weekday. */
static bool ever_fires(const Schedule *schedule)
{
    for (int64_t days = 0; days < 28 * 366; days++) {
        if (fires_on(schedule, days))
            return true;
    }
    return false;
}

static bool take_fields(ScheduleParser *parser, Schedule *schedule)
{
    const char *start = parser->at;
    for (CronFieldId id = MINUTE; id < FIELD_COUNT; id++) {
        if (!take_field(parser, id, schedule))
            return false;
    }
    if (*parser->at)
        return refuse(parser, parser->at, "there are more than five fields");
    schedule->bits[WEEKDAY] |= has(schedule, WEEKDAY, 7); /* Sunday has two numbers */
    return ever_fires(schedule) || refuse(parser, start, "none of its months has such a day");
}

static bool take_schedule(ScheduleParser *parser, Schedule *schedule)
{
    skip_spaces(parser);
    const char *start = parser->at;
    for (size_t i = 0; i < COUNT_OF(macros); i++) {
        if (rest_is(parser, macros[i].name)) {
            ScheduleParser expansion = { macros[i].fields, macros[i].fields, parser->err };
            return take_fields(&expansion, schedule);
        }
    }
    if (*start == '@')
        return refuse(parser, start, "unknown macro");

    int seconds = take_number(parser);
    skip_spaces(parser);
    if (rest_is(parser, "seconds") || rest_is(parser, "second")) {
        schedule->interval_ms = seconds * INT64_C(1000);
        return (seconds >= 1 && seconds <= 59) ||
               refuse(parser, start, "the seconds must be from 1 to 59");
    }
    if (seconds >= 0 && isalpha((unsigned char)*parser->at))
        return refuse(parser, parser->at, "an interval can only be in seconds");
    parser->at = start;
    return take_fields(parser, schedule);
}

const Schedule *schedule_parse(Arena *arena, const char *text, Error *err)
{
    Schedule *schedule = ARENA_NEW(arena, Schedule, 1);
    ScheduleParser parser = { text, text, err };
    if (take_schedule(&parser, schedule))
        return schedule;
    error_hint(err, "Write minute, hour, day, month and weekday, as in \"*/5 * * * *\"; or "
                    "\"30 seconds\"; or @hourly, @daily, @weekly, @monthly or @yearly.");
    return NULL;
}

/* The first instant after `after_us` at which the local time `local_us` fires, or INT64_MAX. */
static int64_t instant_after(const Schedule *schedule, const Zone *zone, int64_t local_us,
                             int64_t after_us)
{
    if (!schedule->starred[MINUTE] && !schedule->starred[HOUR]) {
        int64_t instant = local_us - zone_offset_of_local(zone, local_us) * US_PER_SECOND;
        return instant > after_us ? instant : INT64_MAX;
    }
    /* The reading can occur under the offset before a change, the one after it, both or neither. */
    for (int side = -1; side <= 1; side += 2) {
        int32_t offset = zone_offset_at(zone, local_us + side * US_PER_DAY);
        int64_t instant = local_us - offset * US_PER_SECOND;
        if (instant > after_us && zone_offset_at(zone, instant) == offset)
            return instant;
    }
    return INT64_MAX;
}

static int64_t first_of_day(const Schedule *schedule, const Zone *zone, int64_t days,
                            int64_t after_us)
{
    int64_t first = INT64_MAX;
    if (!fires_on(schedule, days))
        return first;
    for (int minutes = 0; minutes < 24 * 60; minutes++) {
        if (has(schedule, HOUR, minutes / 60) && has(schedule, MINUTE, minutes % 60)) {
            int64_t local_us = days * US_PER_DAY + minutes * US_PER_MINUTE;
            int64_t instant = instant_after(schedule, zone, local_us, after_us);
            first = MIN(first, instant);
        }
    }
    return first;
}

int64_t schedule_next_ms(const Schedule *schedule, const Zone *zone, int64_t after_ms)
{
    if (schedule->interval_ms)
        return after_ms + schedule->interval_ms;
    int64_t after_us = after_ms * 1000 - UNIX_EPOCH_US;
    int64_t local_us = after_us + zone_offset_at(zone, after_us) * US_PER_SECOND;
    /* A change of clocks can interleave neighbouring days, so look at one more on each side. */
    int64_t days = floor_divide(local_us, US_PER_DAY) - 1;
    int64_t first = INT64_MAX;
    while (first == INT64_MAX)
        first = first_of_day(schedule, zone, days++, after_us);
    int64_t next_day = first_of_day(schedule, zone, days, after_us);
    return (MIN(first, next_day) + UNIX_EPOCH_US) / 1000;
}

int64_t schedule_next_aligned_ms(const Schedule *schedule, const Zone *zone, int64_t started_ms,
                                 int64_t after_ms)
{
    if (schedule->interval_ms && started_ms <= after_ms)
        after_ms -= (after_ms - started_ms) % schedule->interval_ms;
    return schedule_next_ms(schedule, zone, after_ms);
}
