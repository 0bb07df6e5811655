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

typedef enum FieldId { MINUTE, HOUR, DAY, MONTH, WEEKDAY, FIELD_COUNT } FieldId;

struct Schedule {
    int64_t interval_ms; /* 0 unless it is "N seconds" */
    uint64_t bits[FIELD_COUNT];
    bool starred[FIELD_COUNT]; /* the field begins with "*" */
    bool last_day;
};

typedef struct Field {
    const char *name;
    int low;
    int high;
    const char *words; /* three letters for each value from `low` */
} Field;

static const Field fields[FIELD_COUNT] = {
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

typedef struct Reader {
    const char *text;
    const char *at;
    Error *err;
} Reader;

#define refuse(reader, where, ...)                                                                 \
    (error_fill((reader)->err, SQLSTATE_INVALID_PARAMETER, "invalid schedule: " __VA_ARGS__),      \
     (reader)->err->position = (size_t)((where) - (reader)->text) + 1, error_false())

static void skip_spaces(Reader *reader)
{
    reader->at += strspn(reader->at, " \t");
}

static bool take_mark(Reader *reader, char mark)
{
    bool found = *reader->at == mark;
    reader->at += found;
    return found;
}

/* Reads a number, or returns -1 if there are no digits. The value is capped at 1000. */
static int take_number(Reader *reader)
{
    int number = -1;
    for (; isdigit((unsigned char)*reader->at); reader->at++)
        number = MIN(MAX(number, 0) * 10 + (*reader->at - '0'), 1000);
    return number;
}

/* Whether all that is left is `word`. */
static bool rest_is(const Reader *reader, const char *word)
{
    size_t len = strlen(word);
    return strncasecmp(reader->at, word, len) == 0 &&
           !reader->at[len + strspn(reader->at + len, " \t")];
}

static bool take_value(Reader *reader, const Field *field, int *value)
{
    const char *start = reader->at;
    for (size_t i = 0; field->words[3 * i]; i++) {
        if (strncasecmp(start, field->words + 3 * i, 3) == 0) {
            reader->at += 3;
            *value = field->low + (int)i;
            return true;
        }
    }
    *value = take_number(reader);
    if (*value < field->low || *value > field->high)
        return refuse(reader, start, "the %s must be from %d to %d", field->name, field->low,
                      field->high);
    return true;
}

static bool take_term(Reader *reader, const Field *field, uint64_t *bits)
{
    const char *start = reader->at;
    int from = field->low;
    int to = field->high;
    bool is_range = take_mark(reader, '*');
    if (!is_range) {
        if (!take_value(reader, field, &from))
            return false;
        to = from;
        is_range = take_mark(reader, '-');
        if (is_range && !take_value(reader, field, &to))
            return false;
        if (from > to)
            return refuse(reader, start, "the range runs backwards");
    }
    int step = 1;
    if (take_mark(reader, '/')) {
        const char *digits = reader->at;
        if (!is_range)
            return refuse(reader, digits - 1, "a step needs \"*\" or a range before it");
        step = take_number(reader);
        if (step < 1)
            return refuse(reader, digits, "a step must be a number from 1 up");
    }
    for (int value = from; value <= to; value += step)
        *bits |= UINT64_C(1) << value;
    return true;
}

static bool take_field(Reader *reader, FieldId id, Schedule *schedule)
{
    const Field *field = &fields[id];
    if (!*reader->at)
        return refuse(reader, reader->at, "the %s is missing", field->name);
    schedule->starred[id] = *reader->at == '*';
    if (id == DAY && take_mark(reader, '$')) {
        schedule->last_day = true;
    } else {
        do {
            if (!take_term(reader, field, &schedule->bits[id]))
                return false;
        } while (take_mark(reader, ','));
    }
    if (*reader->at && !isblank((unsigned char)*reader->at))
        return refuse(reader, reader->at, "unexpected character in the %s", field->name);
    skip_spaces(reader);
    return true;
}

static bool has(const Schedule *schedule, FieldId id, int value)
{
    return schedule->bits[id] >> value & 1;
}

static bool fires_on(const Schedule *schedule, int64_t days)
{
    Civil date = civil_from_days(days);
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

static bool take_fields(Reader *reader, Schedule *schedule)
{
    const char *start = reader->at;
    for (FieldId id = MINUTE; id < FIELD_COUNT; id++) {
        if (!take_field(reader, id, schedule))
            return false;
    }
    if (*reader->at)
        return refuse(reader, reader->at, "there are more than five fields");
    schedule->bits[WEEKDAY] |= has(schedule, WEEKDAY, 7); /* Sunday has two numbers */
    return ever_fires(schedule) || refuse(reader, start, "none of its months has such a day");
}

static bool take_schedule(Reader *reader, Schedule *schedule)
{
    skip_spaces(reader);
    const char *start = reader->at;
    for (size_t i = 0; i < COUNT_OF(macros); i++) {
        if (rest_is(reader, macros[i].name)) {
            Reader expansion = { macros[i].fields, macros[i].fields, reader->err };
            return take_fields(&expansion, schedule);
        }
    }
    if (*start == '@')
        return refuse(reader, start, "unknown macro");

    int seconds = take_number(reader);
    skip_spaces(reader);
    if (rest_is(reader, "seconds") || rest_is(reader, "second")) {
        schedule->interval_ms = seconds * INT64_C(1000);
        return (seconds >= 1 && seconds <= 59) ||
               refuse(reader, start, "the seconds must be from 1 to 59");
    }
    if (seconds >= 0 && isalpha((unsigned char)*reader->at))
        return refuse(reader, reader->at, "an interval can only be in seconds");
    reader->at = start;
    return take_fields(reader, schedule);
}

const Schedule *schedule_parse(Arena *arena, const char *text, Error *err)
{
    Schedule *schedule = ARENA_NEW(arena, Schedule, 1);
    Reader reader = { text, text, err };
    if (take_schedule(&reader, schedule))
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

int64_t schedule_next_in_step_ms(const Schedule *schedule, const Zone *zone, int64_t started_ms,
                                 int64_t after_ms)
{
    if (schedule->interval_ms && started_ms <= after_ms)
        after_ms -= (after_ms - started_ms) % schedule->interval_ms;
    return schedule_next_ms(schedule, zone, after_ms);
}
