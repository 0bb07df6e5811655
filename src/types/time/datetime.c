/* Defines the types date, time, timetz, timestamp and timestamptz. See also datetime_parse.c. */
#include "freshet/types/digits.h"
#include "freshet/types/timetz.h"
#include "time_internal.h"
#include "zone_internal.h"

/* Appends the date. Returns " BC" or "", which the caller appends after the time and the offset. */
static const char *put_date(Buf *out, int64_t days)
{
    CivilDate civil = civil_from_days(days);
    digits_put(out, (uint64_t)(civil.year > 0 ? civil.year : 1 - civil.year), 4);
    buf_put_byte(out, '-');
    digits_put(out, (uint64_t)civil.month, 2);
    buf_put_byte(out, '-');
    digits_put(out, (uint64_t)civil.day, 2);
    return civil.year > 0 ? "" : " BC";
}

static void date_format(Type type, Value value, const Zone *zone, Buf *out)
{
    (void)type, (void)zone;
    if (value.i == DATE_INFINITY || value.i == DATE_MINUS_INFINITY)
        buf_put_str(out, value.i > 0 ? "infinity" : "-infinity");
    else
        buf_put_str(out, put_date(out, value.i));
}

static void time_format(Type type, Value value, const Zone *zone, Buf *out)
{
    (void)type, (void)zone;
    clock_put(out, (uint64_t)value.i);
}

static void timetz_format(Type type, Value value, const Zone *zone, Buf *out)
{
    (void)type, (void)zone;
    TimeTz time = value_timetz(value);
    clock_put(out, (uint64_t)time.us);
    zone_put_offset(out, time.offset_s);
}

static void timetz_send(Type type, Value value, Buf *out)
{
    (void)type;
    TimeTz time = value_timetz(value);
    buf_put_be64(out, (uint64_t)time.us);
    buf_put_be32(out, (uint32_t)-time.offset_s);
}

static bool timestamp_is_infinite(Value value)
{
    return value.i == TIMESTAMP_INFINITY || value.i == TIMESTAMP_MINUS_INFINITY;
}

static void timestamp_format(Type type, Value value, const Zone *zone, Buf *out)
{
    if (timestamp_is_infinite(value)) {
        buf_put_str(out, value.i > 0 ? "infinity" : "-infinity");
        return;
    }
    bool zoned = type.id == TYPE_TIMESTAMPTZ;
    int32_t offset_s = zoned ? zone_offset_at(zone, value.i) : 0;
    int64_t local_us = value.i + offset_s * US_PER_SECOND;
    int64_t days = floor_divide(local_us, US_PER_DAY);
    const char *era = put_date(out, days);
    buf_put_byte(out, ' ');
    clock_put(out, (uint64_t)(local_us - days * US_PER_DAY));
    if (zoned)
        zone_put_offset(out, offset_s);
    buf_put_str(out, era);
}

static bool precision_parse_typmod(Type *type, const int32_t *mods, size_t count, Error *err)
{
    if (count != 1)
        return error_set(err, SQLSTATE_INVALID_PARAMETER, "invalid type modifier");
    if (mods[0] < 0)
        return error_set(
            err, SQLSTATE_INVALID_PARAMETER, "%s(%d)%s precision must not be negative",
            type->id == TYPE_TIME || type->id == TYPE_TIMETZ ? "TIME" : "TIMESTAMP", mods[0],
            type->id == TYPE_TIMESTAMPTZ || type->id == TYPE_TIMETZ ? " WITH TIME ZONE" : "");
    type->mod = MIN(mods[0], MAX_SECOND_PLACES);
    return true;
}

static void precision_format_name(Type type, Buf *out)
{
    const char *name = type_name(type.id);
    int first_word = (int)strcspn(name, " ");
    buf_printf(out, "%.*s(%d)%s", first_word, name, type.mod, name + first_word);
}

static bool precision_apply_typmod(Type type, bool explicit_cast, Arena *arena, Value *value,
                                   Error *err)
{
    (void)explicit_cast, (void)arena;
    return timestamp_is_infinite(*value) || clock_round(&value->i, type.mod) ||
           error_set(err, SQLSTATE_DATETIME_OVERFLOW, "timestamp out of range");
}

static bool timetz_apply_typmod(Type type, bool explicit_cast, Arena *arena, Value *value,
                                Error *err)
{
    (void)explicit_cast, (void)arena, (void)err;
    TimeTz time = value_timetz(*value);
    clock_round(&time.us, type.mod);
    *value = value_of_timetz(time);
    return true;
}

const TypeClass date_class = {
    .name = "date",
    .sql_name = "date",
    .oid = 1082,
    .storage = STORAGE_INT,
    .parse = datetime_parse,
    .format = date_format,
    .send = class_send_int32,
};

const TypeClass time_class = {
    .name = "time",
    .sql_name = "time without time zone",
    .oid = 1083,
    .storage = STORAGE_INT,
    .parse = datetime_parse,
    .format = time_format,
    .send = class_send_int64,
    .parse_typmod = precision_parse_typmod,
    .format_name = precision_format_name,
    .apply_typmod = precision_apply_typmod,
};

const TypeClass timetz_class = {
    .name = "timetz",
    .sql_name = "time with time zone",
    .oid = 1266,
    .storage = STORAGE_INT,
    .parse = datetime_parse,
    .format = timetz_format,
    .send = timetz_send,
    .parse_typmod = precision_parse_typmod,
    .format_name = precision_format_name,
    .apply_typmod = timetz_apply_typmod,
};

const TypeClass timestamp_class = {
    .name = "timestamp",
    .sql_name = "timestamp without time zone",
    .oid = 1114,
    .storage = STORAGE_INT,
    .parse = datetime_parse,
    .format = timestamp_format,
    .send = class_send_int64,
    .parse_typmod = precision_parse_typmod,
    .format_name = precision_format_name,
    .apply_typmod = precision_apply_typmod,
};

const TypeClass timestamptz_class = {
    .name = "timestamptz",
    .sql_name = "timestamp with time zone",
    .oid = 1184,
    .storage = STORAGE_INT,
    .parse = datetime_parse,
    .format = timestamp_format,
    .send = class_send_int64,
    .parse_typmod = precision_parse_typmod,
    .format_name = precision_format_name,
    .apply_typmod = precision_apply_typmod,
};
