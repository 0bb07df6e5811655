/*
 * Implements to_char of a timestamp or an interval. Dates and times reach it through implicit
 * casts.
 */
#include <stdlib.h>

#include "freshet/types/digits.h"
#include "freshet/types/zone.h"
#include "time_template.h"

enum { LONGEST_NAME = 9, LONGEST_NUMERAL = 4, DAYS_PER_MONTH = 30 };

/* The fields of an interval can be negative, and its hours can pass 23. */
typedef struct TimeFields {
    bool is_interval;
    CivilDate civil;
    int64_t days; /* the date; not for an interval */
    int64_t day_of_year;
    int64_t us;
    int32_t offset_s;
    Bytes zone_name;
} TimeFields;

/* Appends a number padded with zeros. `width` includes the minus sign, if there is one. */
static void put_padded(Buf *out, int64_t number, int width)
{
    if (number < 0)
        buf_put_byte(out, '-');
    digits_put(out, magnitude_of(number), (size_t)MAX(width - (number < 0), 0));
}

static int64_t power_of_ten(int exponent)
{
    return (int64_t)powers_of_ten[exponent];
}

static int64_t year_shown(const TimeFields *f, int64_t year)
{
    return f->is_interval || year > 0 ? year : 1 - year;
}

static int64_t calendar_number(const TimeFields *f, const TemplatePattern *pattern)
{
    bool is_iso = pattern->flags & PATTERN_ISO;
    IsoDate iso = is_iso ? iso_date_from_days(f->days) : (IsoDate){ 0 };
    int64_t year = is_iso ? iso.year : f->civil.year;
    switch (pattern->id) {
    case TIME_CENTURY:
        return f->is_interval ? year / 100 : floor_divide(year - 1, 100) + (year > 0);
    case TIME_YEAR:
        year = year_shown(f, year);
        return pattern->digits < 4 ? year % power_of_ten(pattern->digits) : year;
    case TIME_QUARTER:
        return (f->civil.month - 1) / 3 + 1;
    case TIME_MONTH:
        return f->civil.month;
    case TIME_WEEK:
        return is_iso ? iso.week : (f->day_of_year - 1) / 7 + 1;
    case TIME_WEEK_OF_MONTH:
        return ((int64_t)f->civil.day - 1) / 7 + 1;
    case TIME_DAY:
        return f->civil.day;
    case TIME_DAY_OF_YEAR:
        return is_iso ? (iso.week - 1) * 7 + iso.weekday : f->day_of_year;
    case TIME_WEEKDAY:
        return is_iso ? iso.weekday : date_weekday(f->days) + 1;
    default:
        return f->days + JULIAN_EPOCH_DAYS;
    }
}

static int64_t number_of(const TimeFields *f, const TemplatePattern *pattern)
{
    int64_t hours = f->us / US_PER_HOUR;
    switch (pattern->id) {
    case TIME_HOUR12:
        return hours % 12 ? hours % 12 : 12;
    case TIME_HOUR24:
        return hours;
    case TIME_MINUTE:
        return f->us / US_PER_MINUTE % 60;
    case TIME_SECOND:
        return f->us / US_PER_SECOND % 60;
    case TIME_SECOND_OF_DAY:
        return f->us / US_PER_SECOND;
    case TIME_MILLISECOND:
    case TIME_MICROSECOND:
    case TIME_FRACTION:
        return f->us % US_PER_SECOND / power_of_ten(6 - pattern->digits);
    default:
        return calendar_number(f, pattern);
    }
}

/*
 * Returns the width to pad to. As in PostgreSQL, only some patterns widen to make room for a minus
 * sign.
 */
static int width_of(const TimeFields *f, const TemplatePiece *piece, int64_t number)
{
    int digits = piece->pattern->digits;
    switch (piece->pattern->id) {
    case TIME_MILLISECOND:
    case TIME_MICROSECOND:
    case TIME_FRACTION:
        return digits;
    case TIME_SECOND_OF_DAY:
        return 0;
    case TIME_HOUR12:
        digits += f->us <= -US_PER_HOUR;
        break;
    case TIME_YEAR:
        digits += digits > 1 && year_shown(f, f->civil.year) < 0;
        break;
    case TIME_HOUR24:
    case TIME_MINUTE:
    case TIME_SECOND:
    case TIME_MONTH:
    case TIME_CENTURY:
        digits += number < 0;
        break;
    default:
        break;
    }
    return piece->unpadded ? 0 : digits;
}

static void put_number(Buf *out, const TimeFields *f, const TemplatePiece *piece)
{
    size_t start = out->len;
    if (piece->pattern->id == TIME_YEAR_WITH_COMMA) {
        int64_t year = year_shown(f, f->civil.year);
        put_padded(out, year / 1000, 0);
        buf_put_byte(out, ',');
        put_padded(out, year % 1000, 3);
    } else {
        int64_t number = number_of(f, piece->pattern);
        put_padded(out, number, width_of(f, piece, number));
    }
    if (piece->ordinal)
        put_ordinal(out, bytes_of(out->data + start, out->len - start), piece->ordinal_case);
}

/* Full names and Roman numerals are padded with spaces to the length of the longest. */
static void put_word(Buf *out, const TemplatePiece *piece, int index)
{
    const char *const *words = time_pattern_words(piece->pattern);
    size_t width = 0;
    if (piece->pattern->id == TIME_MONTH_ROMAN)
        width = LONGEST_NUMERAL;
    else if (strlen(words[0]) > strlen("A.M.") && !piece->translated)
        width = LONGEST_NAME;
    put_in_case(out, words[index], piece->letter_case);
    for (size_t len = strlen(words[index]); len < width && !piece->unpadded; len++)
        buf_put_byte(out, ' ');
}

/* An interval's negative months count back from December. */
static void put_roman_month(Buf *out, const TemplatePiece *piece, CivilDate civil)
{
    if (civil.month)
        put_word(out, piece, civil.month > 0 ? civil.month - 1 : civil.month + 12);
    else if (civil.year)
        put_word(out, piece, civil.year > 0 ? 11 : 0);
}

static void put_offset(Buf *out, const TemplatePiece *piece, int32_t offset_s)
{
    int id = piece->pattern->id;
    int32_t seconds = abs(offset_s);
    if (id != TIME_ZONE_MINUTE) {
        buf_put_byte(out, offset_s < 0 ? '-' : '+');
        put_padded(out, seconds / 3600, id == TIME_ZONE_OFFSET && piece->unpadded ? 0 : 2);
        if (id == TIME_ZONE_HOUR || seconds % 3600 == 0)
            return;
        buf_put_byte(out, ':');
    }
    put_padded(out, seconds / 60 % 60, 2);
}

static void put_pattern(FunctionCall *call, const TimeFields *f, const TemplatePiece *piece)
{
    Buf *out = &call->scratch;
    switch (piece->pattern->id) {
    case TIME_EXACT:
        break;
    case TIME_MERIDIEM:
        put_word(out, piece, f->us % US_PER_DAY >= US_PER_DAY / 2);
        break;
    case TIME_ERA:
        put_word(out, piece, f->civil.year <= 0);
        break;
    case TIME_MONTH_NAME:
        put_word(out, piece, f->civil.month - 1);
        break;
    case TIME_WEEKDAY_NAME:
        put_word(out, piece, date_weekday(f->days));
        break;
    case TIME_MONTH_ROMAN:
        put_roman_month(out, piece, f->civil);
        break;
    case TIME_ZONE_NAME:
        if (piece->letter_case == CASE_LOWER)
            put_in_case(out, arena_string(call->arena, f->zone_name), CASE_LOWER);
        else
            buf_put_bytes(out, f->zone_name);
        break;
    case TIME_ZONE_OFFSET:
    case TIME_ZONE_HOUR:
    case TIME_ZONE_MINUTE:
        put_offset(out, piece, f->offset_s);
        break;
    default:
        if (piece->pattern->id != TIME_QUARTER || f->civil.month)
            put_number(out, f, piece);
    }
}

static bool suits_interval(const TemplatePattern *pattern, Error *err)
{
    if (pattern->flags & PATTERN_NEEDS_DATE)
        return error_set(err, SQLSTATE_INVALID_DATETIME_FORMAT,
                         "invalid format specification for an interval value");
    /* PostgreSQL would treat the interval as a date, in a month that need not exist. */
    if ((pattern->flags & PATTERN_ISO) || pattern->id == TIME_JULIAN)
        return error_set(err, SQLSTATE_FEATURE_NOT_SUPPORTED,
                         "\"%s\" is not supported for an interval value", pattern->name);
    return true;
}

static bool format_fields(FunctionCall *call, const TimeFields *f, Value text, Value *out)
{
    *out = VALUE_NULL;
    if (text.len == 0)
        return true;
    const Template *template = template_of_call(&time_syntax, call, text);
    call->scratch.len = 0;
    for (size_t i = 0; i < template->count; i++) {
        const TemplatePiece *piece = &template->pieces[i];
        if (!piece->pattern)
            buf_put_bytes(&call->scratch, piece->text);
        else if (!f->is_interval || suits_interval(piece->pattern, call->err))
            put_pattern(call, f, piece);
        else
            return false;
    }
    return result_bytes(out, arena_copy(call->arena, buf_bytes(&call->scratch)));
}

static bool format_timestamp(FunctionCall *call, const Value *args, Value *out)
{
    int64_t us = args[0].i;
    if (!timestamp_is_finite(us)) {
        *out = VALUE_NULL;
        return true;
    }
    TimeFields f = { 0 };
    if (call_arg_type(call, 0) == TYPE_TIMESTAMPTZ) {
        f.offset_s = zone_offset_at(call->zone, us);
        f.zone_name = zone_abbreviation_at(call->zone, us);
        us += f.offset_s * US_PER_SECOND;
    }
    f.days = floor_divide(us, US_PER_DAY);
    f.us = floor_modulo(us, US_PER_DAY);
    f.civil = civil_from_days(f.days);
    f.day_of_year = f.days - civil_to_days((CivilDate){ f.civil.year, 1, 0 });
    return format_fields(call, &f, args[1], out);
}

static bool format_interval(FunctionCall *call, const Value *args, Value *out)
{
    Interval span = value_interval(args[0]);
    TimeFields f = { .is_interval = true,
                     .civil = { span.months / 12, span.months % 12, span.days },
                     /* PostgreSQL keeps it in 32 bits. */
                     .day_of_year = (int32_t)((int64_t)span.months * DAYS_PER_MONTH + span.days),
                     .us = span.us };
    return format_fields(call, &f, args[1], out);
}

#define TO_CHAR(type, eval)                                                                        \
    BINARY("to_char", type, TYPE_TEXT, TYPE_TEXT, eval, .prepare = time_template_prepare,          \
           .nulls = NULLS_STRICT_OR_MORE)

static const Function rows[] = {
    TO_CHAR(TYPE_TIMESTAMP, format_timestamp),
    TO_CHAR(TYPE_TIMESTAMPTZ, format_timestamp),
    TO_CHAR(TYPE_INTERVAL, format_interval),
};

const FunctionFamily time_format_family = { rows, COUNT_OF(rows) };
