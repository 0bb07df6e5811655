/* Converts the values that Debezium sends as structs: decimals, times, geometry and points. */
#include "column.h"

static bool read_decimal(const WireType *wire, JsonToken object, Arena *arena, Value *out,
                         Error *err)
{
    JsonToken scale_token = { 0 }, value = { 0 };
    for (JsonWalk walk = token_walk(object); token_next(&walk);) {
        if (token_equals(walk.name, "scale"))
            scale_token = walk.value;
        else if (token_equals(walk.name, "value"))
            value = walk.value;
    }
    int64_t scale;
    if (!token_to_int64(scale_token, &scale) || !token_is_string(value))
        return wire_refuse(wire, "an object", err);
    Bytes unscaled;
    return json_column_base64(wire, token_text(value, arena), arena, &unscaled, err) &&
           wire_read_decimal(wire, unscaled, scale, arena, out, err);
}

typedef struct PartName {
    const char *name;
    TimePart part;
    bool of_duration;
} PartName;

static const PartName *find_part(JsonToken name)
{
    static const PartName names[] = {
        { "year", PART_YEAR, false },     { "month", PART_MONTH, false },
        { "day", PART_DAY, false },       { "hour", PART_HOUR, false },
        { "minute", PART_MINUTE, false }, { "second", PART_SECOND, false },
        { "nanos", PART_NANOS, false },   { "offsetSeconds", PART_OFFSET, false },
        { "years", PART_YEAR, true },     { "months", PART_MONTH, true },
        { "days", PART_DAY, true },       { "hours", PART_HOUR, true },
        { "minutes", PART_MINUTE, true }, { "seconds", PART_SECOND, true },
    };
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (token_equals(name, names[i].name))
            return &names[i];
    return NULL;
}

static bool read_time(const WireType *wire, JsonToken object, Arena *arena, Value *out, Error *err)
{
    TimeParts parts = { 0 };
    for (JsonWalk walk = token_walk(object); token_next(&walk);) {
        if (walk.value.kind == TOKEN_NULL)
            continue;
        if (token_equals(walk.name, "specialValue")) {
            parts.infinity = token_equals(walk.value, "POSITIVE_INFINITY") -
                             token_equals(walk.value, "NEGATIVE_INFINITY");
            continue;
        }
        const PartName *name = find_part(walk.name);
        if (!name)
            continue;
        if (!token_to_int64(walk.value, &parts.values[name->part]))
            return wire_refuse(wire, "an object", err);
        parts.present |= 1U << name->part;
        parts.is_duration |= name->of_duration;
    }
    return wire_read_time_parts(wire, &parts, arena, out, err);
}

static bool read_geometry(const WireType *wire, JsonToken object, Arena *arena, Value *out,
                          Error *err)
{
    JsonToken wkb = token_member(object, "wkb");
    if (!token_is_string(wkb))
        return wire_refuse(wire, "an object", err);
    Bytes bytes;
    return json_column_base64(wire, token_text(wkb, arena), arena, &bytes, err) &&
           wire_read_bytes(wire, bytes, arena, out, err);
}

static bool read_point(const WireType *wire, JsonToken object, Arena *arena, Value *out, Error *err)
{
    JsonToken x = token_member(object, "x"), y = token_member(object, "y");
    if (token_is_null_or_absent(x) || token_is_null_or_absent(y))
        return wire_refuse(wire, "an object", err);
    const char *pair = arena_printf(arena, "[%.*s,%.*s]", BYTES_ARGS(x.text), BYTES_ARGS(y.text));
    return json_column_read_array(wire, (JsonToken){ bytes_str(pair), TOKEN_ARRAY }, arena, out,
                                  err);
}

bool json_column_read_struct(const WireType *wire, JsonToken object, Arena *arena, Value *out,
                             Error *err)
{
    switch ((int)wire->type.id) {
    case TYPE_DATE:
    case TYPE_TIME:
    case TYPE_TIMETZ:
    case TYPE_TIMESTAMP:
    case TYPE_TIMESTAMPTZ:
    case TYPE_INTERVAL:
        return read_time(wire, object, arena, out, err);
    case TYPE_BYTEA:
        return read_geometry(wire, object, arena, out, err);
    case ARRAY_OF(TYPE_FLOAT8):
        return read_point(wire, object, arena, out, err);
    default:
        return read_decimal(wire, object, arena, out, err);
    }
}
