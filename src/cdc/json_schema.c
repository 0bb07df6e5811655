/*
 * Reads the schema that the JSON converter embeds: each column's type, logical name and parameters.
 * A default is never applied, since a null is a NULL. It tells which value may stand for one.
 */
#include "freshet/cdc/json_column.h"

static Token row_schema(Token envelope)
{
    Token before = { 0 };
    for (TokenWalk walk = token_walk(token_member(envelope, "fields")); token_next(&walk);) {
        Token name = token_member(walk.value, "field");
        if (json_token_is(name, "after"))
            return walk.value;
        if (json_token_is(name, "before"))
            before = walk.value;
    }
    return before;
}

static Token parameter(Token field, const char *name)
{
    return token_member(token_member(field, "parameters"), name);
}

/* Parameters are strings, so a number is inside one. Leaves `out` alone if there is none. */
static bool read_parameter(Token field, const char *name, int *out)
{
    Token token = parameter(field, name);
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

static bool describe_column(const SourceDef *source, size_t column, Token field, Wire *wire,
                            Arena *scratch, Error *err)
{
    if (json_token_is(token_member(field, "type"), "array"))
        field = token_member(field, "items");
    Token name = token_member(field, "name"), type = token_member(field, "type");
    *wire = wire_described(source, column,
                           token_is_string(name) ? token_name(name, scratch) : (Bytes){ 0 },
                           json_token_is(type, "bytes"));
    if (wire->kind == WIRE_DECIMAL) {
        read_parameter(field, "connect.decimal.precision", &wire->length);
        return read_parameter(field, "scale", &wire->scale) ||
               error_set(err, SQLSTATE_DATA_EXCEPTION, "the schema gives the decimal no scale");
    }
    if (wire->kind == WIRE_BITS)
        read_parameter(field, "length", &wire->length);
    else if (!token_is_string(name)) /* a Year is an int32, but fits a smallint */
        wire->length = json_token_is(type, "int64") ? 64 : json_token_is(type, "int32") ? 32 : 0;
    /* The connector says so under column.propagate.source.type. */
    wire->is_unsigned |=
        json_token_is(parameter(field, "__debezium.source.column.type"), "BIGINT UNSIGNED");
    return true;
}

static void describe_default(Token field, Wire *wire, Arena *scratch)
{
    Token sent = token_member(field, "default");
    bool is_boolean = sent.kind == TOKEN_TRUE || sent.kind == TOKEN_FALSE;
    if (token_is_nothing(sent) || token_member(field, "optional").kind != TOKEN_TRUE ||
        is_boolean != json_token_is(token_member(field, "type"), "boolean"))
        return;
    Value value;
    Error ignored = { 0 };
    if (json_column_read(wire, &sent, scratch, &value, &ignored))
        wire_set_default(wire, value, scratch);
    error_clear(&ignored);
}

bool json_columns_describe(const SourceDef *source, Matcher *matcher, Token schema, bool envelope,
                           Wire *wires, Arena *scratch, Error *err)
{
    const Schema *declared = &source->schema;
    for (size_t column = 0; column < declared->count; column++)
        wires[column] = wire_declared(source, column, UPSTREAM_POSTGRES);

    bool nested = envelope && source->envelope == ENVELOPE_DEBEZIUM;
    Token fields = token_member(nested ? row_schema(schema) : schema, "fields");
    Bytes *names = NULL;
    size_t count = 0;
    for (TokenWalk walk = token_walk(fields); token_next(&walk);) {
        Token name = token_member(walk.value, "field");
        *ARENA_PUSH(scratch, names, count) =
            token_is_string(name) ? token_name(name, scratch) : (Bytes){ 0 };
    }
    size_t *columns = ARENA_NEW(scratch, size_t, count);
    if (!matcher_match(matcher, ROW_BEFORE, names, count, columns, err))
        return false;
    TokenWalk walk = token_walk(fields);
    for (size_t i = 0; token_next(&walk); i++) {
        size_t column = columns[i];
        if (column == declared->count)
            continue;
        if (!describe_column(source, column, walk.value, &wires[column], scratch, err)) {
            error_context(err, "field \"%s\"", declared->columns[column].name);
            return false;
        }
        if (declared->columns[column].nullable)
            describe_default(walk.value, &wires[column], scratch);
        if (wire_is_wider(&wires[column]))
            drift_note(matcher_drift(matcher), DRIFT_WIDER,
                       bytes_str(declared->columns[column].name));
    }
    return true;
}
