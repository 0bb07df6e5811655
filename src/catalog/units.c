/* Parses sizes and durations. Each is a number, perhaps with a fraction, followed by a unit. */
#include <ctype.h>
#include <math.h>
#include <strings.h>

#include "freshet/catalog/config.h"

#define MS_PER_DAY 86400e3
#define MAX_DURATION_DAYS 36500
#define MAX_SIZE_TB 1024

typedef struct AmountUnit {
    const char *names[5];
    double factor;
} AmountUnit;

static const AmountUnit size_units[] = {
    { { "", "B", "byte", "bytes" }, 1 }, { { "K", "kB", "KiB" }, 0x1p10 },
    { { "M", "MB", "MiB" }, 0x1p20 },    { { "G", "GB", "GiB" }, 0x1p30 },
    { { "T", "TB", "TiB" }, 0x1p40 },
};

static const AmountUnit duration_units[] = {
    { { "ms", "msec", "msecs", "millisecond", "milliseconds" }, 1 },
    { { "s", "sec", "secs", "second", "seconds" }, 1e3 },
    { { "m", "min", "mins", "minute", "minutes" }, 60e3 },
    { { "h", "hr", "hrs", "hour", "hours" }, 3600e3 },
    { { "d", "day", "days" }, MS_PER_DAY },
    { { "w", "week", "weeks" }, 7 * MS_PER_DAY },
};

static const char *skip_spaces(const char *text)
{
    return text + strspn(text, " \t");
}

static bool take_number(const char **text, double *number)
{
    const char *at = *text;
    if (!isdigit((unsigned char)*at))
        return false;
    for (*number = 0; isdigit((unsigned char)*at); at++)
        *number = *number * 10 + (*at - '0');
    if (*at == '.' && isdigit((unsigned char)at[1])) {
        double weight = 1;
        for (at++; isdigit((unsigned char)*at); at++) {
            weight /= 10;
            *number += (*at - '0') * weight;
        }
    }
    *text = at;
    return true;
}

/* Takes a number, its unit and the spaces around them, and adds the amount to `total`. */
static bool take_amount(const char **text, const AmountUnit *units, size_t unit_count,
                        double *total)
{
    const char *at = skip_spaces(*text);
    double number;
    if (!take_number(&at, &number))
        return false;
    at = skip_spaces(at);
    size_t len = 0;
    while (isalpha((unsigned char)at[len]))
        len++;
    for (const AmountUnit *unit = units; unit < units + unit_count; unit++) {
        for (size_t i = 0; i < COUNT_OF(unit->names) && unit->names[i]; i++) {
            if (strlen(unit->names[i]) == len && strncasecmp(unit->names[i], at, len) == 0) {
                *total += number * unit->factor;
                *text = skip_spaces(at + len);
                return true;
            }
        }
    }
    return false;
}

bool config_parse_size(const char *text, size_t *bytes, Error *err)
{
    const char *rest = text;
    double total = 0;
    if (!take_amount(&rest, size_units, COUNT_OF(size_units), &total) || *rest) {
        error_fill(err, SQLSTATE_INVALID_PARAMETER, "invalid size \"%.80s\"", text);
        error_hint(err, "Write a number and kB, MB, GB or TB, as in \"512MB\".");
        return false;
    }
    if (total < 1 || total > MAX_SIZE_TB * 0x1p40) {
        error_fill(err, SQLSTATE_INVALID_PARAMETER, "size \"%.80s\" is out of range", text);
        error_hint(err, "Give a size from 1 byte to %d TB.", MAX_SIZE_TB);
        return false;
    }
    *bytes = (size_t)llround(total);
    return true;
}

bool config_parse_duration(const char *text, int64_t *duration_ms, Error *err)
{
    const char *rest = text;
    double total = 0;
    do {
        if (!take_amount(&rest, duration_units, COUNT_OF(duration_units), &total)) {
            error_fill(err, SQLSTATE_INVALID_PARAMETER, "invalid duration \"%.80s\"", text);
            error_hint(err, "Write a number and ms, seconds, minutes, hours, days or weeks, "
                            "as in \"5 seconds\".");
            return false;
        }
    } while (*rest);
    if (total < 1 || total > MAX_DURATION_DAYS * MS_PER_DAY) {
        error_fill(err, SQLSTATE_INVALID_PARAMETER, "duration \"%.80s\" is out of range", text);
        error_hint(err, "Give a duration from 1 ms to %d days.", MAX_DURATION_DAYS);
        return false;
    }
    *duration_ms = llround(total);
    return true;
}
