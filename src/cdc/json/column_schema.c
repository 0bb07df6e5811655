/*
 * Reads the schema that the JSON converter embeds: each column's type, logical name and parameters.
 * A default is never applied, since a JSON null is a NULL. The default only tells which value may
 * stand for a NULL.
 */
#include "column.h"

static JsonToken row_schema(JsonToken envelope)
{
    JsonToken before = { 0 };
    for (JsonWalk walk = token_walk(token_member(envelope, "fields")); token_next(&walk);) {
        JsonToken name = token_member(walk.value, "field");
        if (token_equals(name, "after"))
            return walk.value;
        if (token_equals(name, "before"))
            before = walk.value;
    }
    return before;
}

static JsonToken parameter(JsonToken field, const char *name)
{
    return token_member(token_member(field, "parameters"), name);
}

/* Reads a number from a parameter, which is a string. Leaves `out` alone if there is none. */
static bool read_parameter(JsonToken field, const char *name, int *out)
{
    JsonToken token = parameter(field, name);
    if (token.kind == TOKEN_STRING) {
        Bytes text = token_inside(token);
        if (!token_scan(text.data, text.data + text.len, 0, &token) || token.text.len != text.len)
            token.kind = TOKEN_ABSENT;
    }
    int64_t value;
    if (!token_to_int64(token, &value) || value != (int)value)
        return false;
    *out = (int)value;
    return true;
}

/*
 * The upstream type's name. Debezium sends it under column.propagate.source.type, and TiCDC with
 * its extension.
 */
static Bytes upstream_type(JsonToken field, Arena *scratch)
{
    const JsonToken places[] = { parameter(field, "__debezium.source.column.type"),
                                 parameter(field, "tidb_type"), token_member(field, "tidb_type") };
    for (size_t i = 0; i < COUNT_OF(places); i++) {
        if (token_is_string(places[i]))
            return token_text(places[i], scratch);
    }
    return (Bytes){ 0 };
}

/* `type` is Connect's. PostgreSQL's SERIAL, which is signed, is never an int64. */
static void apply_upstream_type(WireType *wire, Bytes upstream, JsonToken type)
{
    enum { DATETIME2_STEP_NS = 100 };
    if (upstream.len && wire->sign != SIGN_UNSIGNED)
        wire->sign = token_equals(type, "int64") && wire_names_unsigned(upstream) ? SIGN_UNSIGNED
                                                                                  : SIGN_SIGNED;
    if (equals_ignoring_case(upstream, "datetime2"))
        wire->step_ns = DATETIME2_STEP_NS;
}

static bool describe_column(const SourceDef *source, size_t column, JsonToken field, WireType *wire,
                            Arena *scratch, Error *err)
{
    Bytes upstream = upstream_type(field, scratch);
    if (token_equals(token_member(field, "type"), "array")) {
        field = token_member(field, "items");
        upstream = upstream.len ? upstream : upstream_type(field, scratch);
    }
    JsonToken name = token_member(field, "name"), type = token_member(field, "type");
    *wire = wire_described(source, column,
                           token_is_string(name) ? token_text(name, scratch) : (Bytes){ 0 },
                           token_equals(type, "bytes"));
    if (wire->kind == WIRE_DECIMAL) {
        read_parameter(field, "connect.decimal.precision", &wire->length);
        return read_parameter(field, "scale", &wire->scale) ||
               error_set(err, SQLSTATE_DATA_EXCEPTION, "the schema gives the decimal no scale");
    }
    int length;
    if (wire->kind == WIRE_BITS && read_parameter(field, "length", &length))
        wire_set_bit_length(wire, length);
    else if (!token_is_string(name)) /* a Year is an int32, but fits a smallint */
        wire->length = token_equals(type, "int64") ? 64 : token_equals(type, "int32") ? 32 : 0;
    wire->is_double = token_equals(type, "double");
    apply_upstream_type(wire, upstream, type);
    return true;
}

static void describe_default(JsonToken field, WireType *wire, Arena *scratch)
{
    JsonToken sent = token_member(field, "default");
    bool is_boolean = sent.kind == TOKEN_TRUE || sent.kind == TOKEN_FALSE;
    if (token_is_null_or_absent(sent) || token_member(field, "optional").kind != TOKEN_TRUE ||
        is_boolean != token_equals(token_member(field, "type"), "boolean"))
        return;
    WireType usual = wire_for_database(*wire, DATABASE_UNKNOWN);
    Value value;
    Error ignored = { 0 };
    if (json_column_read(&usual, &sent, scratch, &value, &ignored))
        wire_set_default(wire, value, scratch);
    error_clear(&ignored);
}

bool json_columns_describe(const SourceDef *source, ColumnMatcher *matcher, JsonToken schema,
                           bool envelope, WireType *wires, Arena *scratch, Error *err)
{
    const Schema *declared = &source->schema;
    wires_declare(source, wires);

    bool nested = envelope && source->envelope == ENVELOPE_DEBEZIUM;
    JsonToken fields = token_member(nested ? row_schema(schema) : schema, "fields");
    Bytes *names = NULL;
    size_t count = 0;
    for (JsonWalk walk = token_walk(fields); token_next(&walk);) {
        JsonToken name = token_member(walk.value, "field");
        *ARENA_PUSH(scratch, names, count) =
            token_is_string(name) ? token_text(name, scratch) : (Bytes){ 0 };
    }
    size_t *columns = ARENA_NEW(scratch, size_t, count);
    if (!column_matcher_match(matcher, ROW_BEFORE, names, count, columns, err))
        return false;
    JsonWalk walk = token_walk(fields);
    for (size_t i = 0; token_next(&walk); i++) {
        size_t column = columns[i];
        if (column == declared->count)
            continue;
        WireType wire;
        if (!describe_column(source, column, walk.value, &wire, scratch, err)) {
            error_context(err, "field \"%s\"", declared->columns[column].name);
            return false;
        }
        if (declared->columns[column].nullable)
            describe_default(walk.value, &wire, scratch);
        for (DatabaseKind database = 0; database < DATABASE_KIND_COUNT; database++)
            wires[database * declared->count + column] = wire_for_database(wire, database);
        if (wire_is_wider(&wire))
            drift_note(column_matcher_drift(matcher), DRIFT_WIDER,
                       bytes_str(declared->columns[column].name));
    }
    return true;
}
