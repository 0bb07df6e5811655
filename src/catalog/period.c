/*
 * Works out which period (partition) a key belongs to. In this file a local time is a wall-clock
 * reading without a zone, like SQL's timestamp.
 */
#include <ctype.h>
#include <stdio.h>

#include "freshet/catalog/partitioning.h"
#include "freshet/types/datetime.h"
#include "freshet/types/zone.h"
#include <assert.h>

enum { FIRST_YEAR = 1, LAST_YEAR = 9999 };

const PartitionFormat partition_formats[] = {
    { "YYYY", "####", BY_YEAR },
    { "YYYY-MM", "####-##", BY_MONTH },
    { "YYYY-MM-DD", "####-##-##", BY_DAY },
    { "YYYY-MM-DD-HH24", "####-##-##-##", BY_HOUR },
    { "YYYY-MM-DD_HH24", "####-##-##_##", BY_HOUR },
    { "YYYYMM", "######", BY_MONTH },
    { "YYYYMMDD", "########", BY_DAY },
    { "YYYYMMDDHH24", "##########", BY_HOUR },
    { 0 },
};

static int64_t local_time(CivilDate day, int hour)
{
    return civil_to_days(day) * US_PER_DAY + hour * US_PER_HOUR;
}

static int64_t offset_us(const Zone *zone, int64_t utc_us)
{
    return zone_offset_at(zone, utc_us) * US_PER_SECOND;
}

/*
 * Returns the first instant at which the zone's clocks read `local_us` or later. For a reading that
 * occurs twice, that is the first occurrence. For one that is skipped, it is when the clocks jump.
 */
static int64_t first_instant_at(const Zone *zone, int64_t local_us)
{
    int64_t by_old_offset = local_us - offset_us(zone, local_us - US_PER_DAY);
    int64_t by_new_offset = local_us - offset_us(zone, local_us + US_PER_DAY);
    int64_t early = MIN(by_old_offset, by_new_offset), late = MAX(by_old_offset, by_new_offset);
    if (early == late || early + offset_us(zone, early) >= local_us)
        return early;
    while (late - early > 1) {
        int64_t middle = early + (late - early) / 2;
        if (middle + offset_us(zone, middle) >= local_us)
            late = middle;
        else
            early = middle;
    }
    return late;
}

static PeriodRange local_period(PartitionUnit unit, int64_t local_us)
{
    if (unit == BY_HOUR || unit == BY_DAY) {
        int64_t length = unit == BY_HOUR ? US_PER_HOUR : US_PER_DAY;
        int64_t start = floor_divide(local_us, length) * length;
        return (PeriodRange){ start, start + length };
    }
    CivilDate day = civil_from_days(floor_divide(local_us, US_PER_DAY));
    CivilDate first = { day.year, unit == BY_YEAR ? 1 : day.month, 1 };
    CivilDate next = unit == BY_YEAR || day.month == 12 ? (CivilDate){ day.year + 1, 1, 1 }
                                                        : (CivilDate){ day.year, day.month + 1, 1 };
    return (PeriodRange){ local_time(first, 0), local_time(next, 0) };
}

static PeriodRange instants(const Zone *zone, PeriodRange local)
{
    return (PeriodRange){ first_instant_at(zone, local.lower),
                          first_instant_at(zone, local.upper) };
}

static PeriodRange as_keys(const PartitionKey *key, PeriodRange local, PeriodRange time_us)
{
    if (key->type == TYPE_DATE)
        return (PeriodRange){ local.lower / US_PER_DAY, local.upper / US_PER_DAY };
    return key->type == TYPE_TIMESTAMPTZ ? time_us : local;
}

static void fill_period(const PartitionKey *key, int64_t local_us, PartitionPeriod *period)
{
    assert(key->format);
    PeriodRange local = local_period(key->format->unit, local_us);
    period->time_us = instants(key->zone, local);
    period->keys = as_keys(key, local, period->time_us);

    int64_t days = floor_divide(local.lower, US_PER_DAY);
    CivilDate day = civil_from_days(days);
    int hour = (int)((local.lower - days * US_PER_DAY) / US_PER_HOUR);
    char digits[48];
    snprintf(digits, sizeof digits, "%04d%02d%02d%02d", (int)day.year, day.month, day.day, hour);
    char *out = period->value;
    for (const char *mask = key->format->mask, *digit = digits; *mask; mask++)
        *out++ = (char)(*mask == '#' ? *digit++ : *mask);
    *out = '\0';
}

static int number_at(const char *digits, size_t count)
{
    int number = 0;
    for (size_t i = 0; i < count; i++)
        number = number * 10 + (digits[i] - '0');
    return number;
}

/*
 * The parsing is strict, so that each period has exactly one text, which is its partition's only
 * value.
 */
static bool read_formatted(const PartitionKey *key, Bytes text, PartitionPeriod *period)
{
    const char *mask = key->format->mask;
    char digits[] = "0000010100", *digit = digits;
    if (text.len != strlen(mask))
        return false;
    for (size_t i = 0; i < text.len; i++) {
        if (mask[i] == '#' ? !isdigit(text.data[i]) : text.data[i] != (uint8_t)mask[i])
            return false;
        if (mask[i] == '#')
            *digit++ = (char)text.data[i];
    }
    CivilDate day = { number_at(digits, 4), number_at(digits + 4, 2), number_at(digits + 6, 2) };
    int hour = number_at(digits + 8, 2);
    if (day.year < FIRST_YEAR || day.month < 1 || day.month > 12 || day.day < 1 ||
        day.day > civil_month_length(day.year, day.month) || hour > 23)
        return false;
    fill_period(key, local_time(day, hour), period);
    return true;
}

static bool period_of_text(const PartitionKey *key, Bytes text, PartitionPeriod *period)
{
    while (key->type == TYPE_BPCHAR && text.len && text.data[text.len - 1] == ' ')
        text.len--;
    if (key->format)
        return read_formatted(key, text, period);
    if (text.len > PARTITION_VALUE_MAX)
        return false;
    *period = (PartitionPeriod){ 0 };
    if (text.len)
        memcpy(period->value, text.data, text.len);
    return true;
}

PeriodRange period_limits(const PartitionKey *key)
{
    PeriodRange local = { local_time((CivilDate){ FIRST_YEAR, 1, 1 }, 0),
                          local_time((CivilDate){ LAST_YEAR + 1, 1, 1 }, 0) };
    return key->type == TYPE_TIMESTAMPTZ ? instants(key->zone, local) : as_keys(key, local, local);
}

static bool period_of_time(const PartitionKey *key, int64_t time, PartitionPeriod *period)
{
    PeriodRange limits = period_limits(key);
    if (time < limits.lower || time >= limits.upper)
        return false;
    if (key->type != TYPE_TIMESTAMPTZ) {
        fill_period(key, key->type == TYPE_DATE ? time * US_PER_DAY : time, period);
        return true;
    }
    /* When clocks go back into an earlier period, the later period continues. */
    int64_t local_us = time + offset_us(key->zone, time);
    for (fill_period(key, local_us, period); time >= period->time_us.upper;) {
        local_us = local_period(key->format->unit, local_us).upper;
        fill_period(key, local_us, period);
    }
    return true;
}

bool period_of(const PartitionKey *key, Value value, PartitionPeriod *period)
{
    if (value.null)
        return false;
    if (partition_key_is_range(key))
        return period_of_time(key, value.i, period);
    if (type_is_collatable(key->type))
        return period_of_text(key, value_bytes(value), period);
    char number[24];
    snprintf(number, sizeof number, "%lld", (long long)value.i);
    return period_of_text(key, bytes_str(number), period);
}

bool period_parse(const PartitionKey *key, const char *text, PartitionPeriod *period)
{
    if (key->format && read_formatted(key, bytes_str(text), period))
        return true;
    Arena scratch = { 0 };
    Error invalid = { 0 };
    Value value;
    bool ok =
        value_parse(type_of(key->type), bytes_str(text), key->zone, &scratch, &value, &invalid) &&
        period_of(key, value, period);
    error_clear(&invalid);
    arena_free(&scratch);
    return ok;
}
