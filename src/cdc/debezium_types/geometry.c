/*
 * Turns Debezium's structs for PostGIS and for PostgreSQL's geometric types into PostgreSQL's text.
 * Most of them hold the shape as well-known binary (WKB): a byte for the byte order, a 32-bit kind,
 * and then counts and coordinates.
 */
#include <ctype.h>

#include "base64.h"
#include "freshet/base/hex.h"
#include "wire_internal.h"

enum { WKB_LITTLE_ENDIAN = 1, WKB_HEADER_BYTES = 5, WKB_POINT_BYTES = 16, EWKB_HAS_SRID = 1 << 29 };

typedef struct Wkb {
    Bytes rest;
    bool is_little_endian;
    uint32_t kind;
} Wkb;

static uint64_t take_number(Wkb *wkb, int size)
{
    uint64_t number = 0;
    for (int i = 0; i < size; i++)
        number |= (uint64_t)take_byte(&wkb->rest) << 8 * (wkb->is_little_endian ? i : size - 1 - i);
    return number;
}

static bool wkb_open(const json_t *object, Arena *arena, Wkb *wkb)
{
    const char *base64 = json_string_value(json_object_get(object, "wkb"));
    if (!base64)
        return false;
    uint8_t *room = arena_alloc(arena, strlen(base64) + 1);
    *wkb = (Wkb){ .rest.data = room };
    if (!base64_decode(bytes_str(base64), false, room, &wkb->rest.len) ||
        wkb->rest.len < WKB_HEADER_BYTES)
        return false;
    wkb->is_little_endian = take_byte(&wkb->rest) == WKB_LITTLE_ENDIAN;
    wkb->kind = (uint32_t)take_number(wkb, 4);
    return true;
}

static void put_hex32(const Wkb *wkb, uint32_t number, Buf *out)
{
    buf_printf(out, "%08X", wkb->is_little_endian ? __builtin_bswap32(number) : number);
}

/* PostGIS prints extended WKB in hexadecimal. MySQL's connector sends the SRID only beside it. */
static void put_postgis(const Wkb *wkb, const json_t *object, Buf *out)
{
    double srid = json_number_value(json_object_get(object, "srid"));
    bool adds_srid = srid > 0 && srid <= INT32_MAX && !(wkb->kind & EWKB_HAS_SRID);
    buf_put_str(out, wkb->is_little_endian ? "01" : "00");
    put_hex32(wkb, adds_srid ? wkb->kind | EWKB_HAS_SRID : wkb->kind, out);
    if (adds_srid)
        put_hex32(wkb, (uint32_t)srid, out);
    size_t start = out->len;
    hex_put(out, wkb->rest);
    for (size_t i = start; i < out->len; i++)
        out->data[i] = (uint8_t)toupper(out->data[i]);
}

static void put_double(Buf *out, const char *before, double number)
{
    buf_put_str(out, before);
    value_format(type_of(TYPE_FLOAT8), value_float(number), NULL, out);
}

static bool put_member(Buf *out, const char *before, const json_t *object, const char *name)
{
    const json_t *number = json_object_get(object, name);
    put_double(out, before, json_number_value(number));
    return json_is_number(number);
}

static bool put_point(Buf *out, const json_t *point)
{
    bool ok = put_member(out, "(", point, "x") && put_member(out, ",", point, "y");
    buf_put_byte(out, ')');
    return ok;
}

/* Appends `count` points, and takes every `step`th. */
static void put_points(Wkb *wkb, size_t count, size_t step, Buf *out)
{
    for (size_t i = 0; i < count; i++) {
        put_double(out, i ? ",(" : "(", value_int((int64_t)take_number(wkb, 8)).f);
        put_double(out, ",", value_int((int64_t)take_number(wkb, 8)).f);
        buf_put_byte(out, ')');
        take_bytes(&wkb->rest, (step - 1) * WKB_POINT_BYTES);
    }
}

/* A box or a polygon is one ring, which repeats its first point at its end. */
static bool put_shape(CarriedForm form, Wkb *wkb, const json_t *object, Buf *out)
{
    if (form != CARRIED_PATH && take_number(wkb, 4) != 1)
        return false;
    size_t count = take_number(wkb, 4);
    if (count == 0 || wkb->rest.len != count * WKB_POINT_BYTES)
        return false;
    if (form == CARRIED_BOX) {
        put_points(wkb, 2, 2, out);
        return count == 5;
    }
    const json_t *closed = json_object_get(json_object_get(object, "extensions"), "closed");
    bool is_closed = form == CARRIED_POLYGON ||
                     (json_is_string(closed) && strcmp(json_string_value(closed), "true") == 0);
    buf_put_byte(out, is_closed ? '(' : '[');
    put_points(wkb, count - (form == CARRIED_POLYGON), 1, out);
    buf_put_byte(out, is_closed ? ')' : ']');
    return true;
}

bool geometry_put_text(CarriedForm form, const json_t *object, Arena *arena, Buf *out)
{
    bool ok;
    Wkb wkb;
    switch (form) {
    case CARRIED_POINT:
        return put_point(out, object);
    case CARRIED_CIRCLE:
        buf_put_byte(out, '<');
        ok = put_point(out, json_object_get(object, "center")) &&
             put_member(out, ",", object, "radius");
        buf_put_byte(out, '>');
        return ok;
    case CARRIED_LINE:
        ok = put_member(out, "{", object, "a") && put_member(out, ",", object, "b") &&
             put_member(out, ",", object, "c");
        buf_put_byte(out, '}');
        return ok;
    case CARRIED_GEOMETRY:
        ok = wkb_open(object, arena, &wkb);
        if (ok)
            put_postgis(&wkb, object, out);
        return ok;
    case CARRIED_BOX:
    case CARRIED_PATH:
    case CARRIED_POLYGON:
        return wkb_open(object, arena, &wkb) && put_shape(form, &wkb, object, out);
    default:
        return false;
    }
}
