/*
 * Turns what Debezium sends for a carried type into PostgreSQL's text for it. Nothing here fails: a
 * value that cannot be converted is WIRE_UNSENT, which matters only to the tables that read it.
 */
#include <stdlib.h>

#include "base64.h"
#include "freshet/base/hex.h"
#include "freshet/cdc/unsent.h"
#include "freshet/types/utf8.h"
#include "wire_internal.h"

CarriedForm carried_form(Type type)
{
    static const struct {
        const char *name;
        CarriedForm form;
    } forms[] = {
        { "char", CARRIED_TEXT },
        { "daterange", CARRIED_TEXT },
        { "ean13", CARRIED_TEXT },
        { "int4range", CARRIED_TEXT },
        { "int8range", CARRIED_TEXT },
        { "isbn", CARRIED_TEXT },
        { "ltree", CARRIED_TEXT },
        { "macaddr", CARRIED_TEXT },
        { "macaddr8", CARRIED_TEXT },
        { "name", CARRIED_TEXT },
        { "numrange", CARRIED_TEXT },
        { "tsrange", CARRIED_TEXT },
        { "tsvector", CARRIED_TEXT },
        { "xml", CARRIED_TEXT },
        { "tstzrange", CARRIED_TSTZRANGE },
        { "oid", CARRIED_OID },
        { "hstore", CARRIED_HSTORE },
        { "jsonpath", CARRIED_BYTES },
        { "pg_lsn", CARRIED_BYTES },
        { "tsquery", CARRIED_BYTES },
        { "geography", CARRIED_GEOMETRY },
        { "geometry", CARRIED_GEOMETRY },
        { "box", CARRIED_BOX },
        { "circle", CARRIED_CIRCLE },
        { "line", CARRIED_LINE },
        { "lseg", CARRIED_PATH },
        { "path", CARRIED_PATH },
        { "point", CARRIED_POINT },
        { "polygon", CARRIED_POLYGON },
        { "halfvec", CARRIED_VECTOR },
        { "vector", CARRIED_VECTOR },
        { "sparsevec", CARRIED_SPARSE_VECTOR },
    };
    const char *name = type_definition(type)->name;
    for (size_t i = 0; i < COUNT_OF(forms); i++) {
        if (strcmp(name, forms[i].name) == 0)
            return forms[i].form;
    }
    return CARRIED_UNKNOWN;
}

static int compare_keys(const void *a, const void *b)
{
    const char *left = *(const char *const *)a, *right = *(const char *const *)b;
    size_t left_len = strlen(left), right_len = strlen(right);
    return left_len == right_len ? strcmp(left, right) : left_len < right_len ? -1 : 1;
}

static void put_hstore_string(Buf *out, const char *text)
{
    buf_put_byte(out, '"');
    for (; *text; text++) {
        if (*text == '"' || *text == '\\')
            buf_put_byte(out, '\\');
        buf_put_byte(out, (uint8_t)*text);
    }
    buf_put_byte(out, '"');
}

/* An hstore has its shortest keys first. */
static bool put_hstore(json_t *map, Arena *arena, Buf *out)
{
    const char **keys = ARENA_NEW(arena, const char *, json_object_size(map) + 1);
    size_t count = 0;
    for (void *at = json_object_iter(map); at; at = json_object_iter_next(map, at))
        keys[count++] = json_object_iter_key(at);
    qsort((void *)keys, count, sizeof *keys, compare_keys);
    for (size_t i = 0; i < count; i++) {
        const json_t *value = json_object_get(map, keys[i]);
        buf_put_str(out, i ? ", " : "");
        put_hstore_string(out, keys[i]);
        buf_put_str(out, json_is_null(value) ? "=>NULL" : "=>");
        if (json_is_string(value))
            put_hstore_string(out, json_string_value(value));
        else if (!json_is_null(value))
            return false;
    }
    return json_is_object(map);
}

static bool is_hstore_placeholder(const WireType *wire, const json_t *map, Arena *arena)
{
    const char *placeholder = arena_string(arena, wire->placeholder);
    const char *value = json_string_value(json_object_get(map, placeholder));
    return json_object_size(map) == 1 && value && strcmp(value, placeholder) == 0;
}

static bool put_real(const json_t *number, Buf *out)
{
    value_format(type_of(TYPE_FLOAT4), value_float((float)json_number_value(number)), NULL, out);
    return json_is_number(number);
}

static bool put_vector(const json_t *numbers, Buf *out)
{
    bool ok = json_is_array(numbers);
    buf_put_byte(out, '[');
    for (size_t i = 0; ok && i < json_array_size(numbers); i++) {
        buf_put_str(out, i ? "," : "");
        ok = put_real(json_array_get(numbers, i), out);
    }
    buf_put_byte(out, ']');
    return ok;
}

typedef struct SparseElement {
    double index;
    const json_t *value;
} SparseElement;

static int compare_indexes(const void *a, const void *b)
{
    double left = ((const SparseElement *)a)->index, right = ((const SparseElement *)b)->index;
    return (left > right) - (left < right);
}

/* A map with integer keys is a list of pairs in JSON, and of records in Avro. */
static SparseElement sparse_element(const json_t *entry)
{
    bool is_pair = json_is_array(entry);
    const json_t *key = is_pair ? json_array_get(entry, 0) : json_object_get(entry, "key");
    return (SparseElement){ json_number_value(key),
                            is_pair ? json_array_get(entry, 1) : json_object_get(entry, "value") };
}

static bool put_sparse_vector(const json_t *object, Arena *arena, Buf *out)
{
    json_t *map = json_object_get(object, "vector");
    const json_t *dimensions = json_object_get(object, "dimensions");
    SparseElement *elements =
        ARENA_NEW(arena, SparseElement, json_array_size(map) + json_object_size(map) + 1);
    size_t count = 0;
    for (; count < json_array_size(map); count++)
        elements[count] = sparse_element(json_array_get(map, count));
    for (void *at = json_object_iter(map); at; at = json_object_iter_next(map, at))
        elements[count++] =
            (SparseElement){ strtod(json_object_iter_key(at), NULL), json_object_iter_value(at) };
    qsort(elements, count, sizeof *elements, compare_indexes);
    bool ok = json_is_number(dimensions);
    buf_put_byte(out, '{');
    for (size_t i = 0; ok && i < count; i++) {
        buf_printf(out, "%s%.0f:", i ? "," : "", elements[i].index);
        ok = put_real(elements[i].value, out);
    }
    buf_printf(out, "}/%.0f", json_number_value(dimensions));
    return ok;
}

static bool put_container(CarriedForm form, json_t *sent, Arena *arena, Buf *out)
{
    if (form == CARRIED_HSTORE)
        return put_hstore(sent, arena, out);
    if (form == CARRIED_VECTOR)
        return put_vector(sent, out);
    if (form == CARRIED_SPARSE_VECTOR)
        return put_sparse_vector(sent, arena, out);
    return geometry_put_text(form, sent, arena, out);
}

Value wire_read_carried_json(const WireType *wire, Bytes json, Arena *arena)
{
    CarriedForm form = carried_form(wire->type);
    json_t *sent = json_loadb((const char *)json.data, json.len, JSON_DECODE_INT_AS_REAL, NULL);
    Buf text = { 0 };
    Value value = WIRE_UNSENT;
    if (form == CARRIED_HSTORE && is_hstore_placeholder(wire, sent, arena))
        value = WIRE_UNAVAILABLE;
    else if (put_container(form, sent, arena, &text))
        value = value_of_bytes(arena_copy(arena, buf_bytes(&text)));
    buf_free(&text);
    json_decref(sent);
    return value;
}

/* The connector prints the bounds in its own time zone. Here they are always in UTC. */
static Bytes range_in_utc(Bytes range, Arena *arena)
{
    Buf text = { 0 };
    Error ignored = { 0 };
    Type type = type_of(TYPE_TIMESTAMPTZ);
    for (bool is_bound = false; range.len; is_bound = !is_bound) {
        const uint8_t *quote = memchr(range.data, '"', range.len);
        Bytes part = take_bytes(&range, quote ? (size_t)(quote - range.data) : range.len);
        Value bound;
        if (is_bound && value_parse(type, part, NULL, arena, &bound, &ignored))
            value_format(type, bound, NULL, &text);
        else
            buf_put_bytes(&text, part);
        buf_put_bytes(&text, take_bytes(&range, 1));
    }
    error_clear(&ignored);
    Bytes copy = arena_copy(arena, buf_bytes(&text));
    buf_free(&text);
    return copy;
}

bool wire_decode_unknown(const WireType *wire, Bytes text, Arena *arena, Bytes *out)
{
    BinaryHandling handling = wire->source->binary_handling;
    uint8_t *room = arena_alloc(arena, text.len + 1);
    *out = bytes_of(room, 0);
    if (handling == BINARY_BYTES && wire->described)
        return false;
    return (handling == BINARY_HEX
                ? hex_decode(text, room, &out->len)
                : base64_decode(text, handling == BINARY_BASE64_URL_SAFE, room, &out->len)) &&
           wire_is_valid_text(*out);
}

Value wire_read_carried_bytes(const WireType *wire, Bytes bytes)
{
    if (bytes_equal(bytes, wire->placeholder))
        return WIRE_UNAVAILABLE;
    return wire->kind != WIRE_DECIMAL && wire->kind != WIRE_BITS && wire_is_valid_text(bytes)
               ? value_of_bytes(bytes)
               : WIRE_UNSENT;
}

/* Whether the text is bracketed as a row, a range or a cube is, or is an empty range. */
static bool is_structured(Bytes text)
{
    return bytes_equal(text, bytes_str("empty")) ||
           (text.len > 1 && strchr("([{", text.data[0]) && strchr(")]}", text.data[text.len - 1]));
}

/*
 * Without a schema, the string of an unknown type is either its text or, under
 * include.unknown.datatypes, the base64 of its text. A word such as SENT can be read both ways.
 */
static Value read_unknown(const WireType *wire, CarriedForm form, Bytes text, Arena *arena)
{
    Bytes decoded;
    if (!text.len || !wire_decode_unknown(wire, text, arena, &decoded))
        return value_of_bytes(text);
    Value value = wire_read_carried_bytes(wire, decoded);
    if (!wire_is_placeholder(value) && form == CARRIED_UNKNOWN && !is_structured(decoded))
        value.form = FORM_GUESSED;
    return value;
}

Value wire_read_carried_text(const WireType *wire, Bytes text, Arena *arena)
{
    CarriedForm form = carried_form(wire->type);
    if (form == CARRIED_HSTORE && bytes_starts_with(text, bytes_str("{")))
        return wire_read_carried_json(wire, text, arena);
    if (form == CARRIED_TSTZRANGE)
        return value_of_bytes(range_in_utc(text, arena));
    if (form == CARRIED_UNKNOWN || form == CARRIED_BYTES || form >= CARRIED_GEOMETRY)
        return read_unknown(wire, form == CARRIED_UNKNOWN ? form : CARRIED_BYTES, text, arena);
    return value_of_bytes(text);
}

Value wire_read_carried_integer(const WireType *wire, int64_t number, Arena *arena)
{
    if (carried_form(wire->type) != CARRIED_OID)
        return WIRE_UNSENT;
    return value_of_bytes(bytes_str(arena_printf(arena, "%lld", (long long)number)));
}
