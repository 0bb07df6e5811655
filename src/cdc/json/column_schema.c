/*
 * Reads the schema that the JSON converter embeds: each column's type, logical name and parameters.
 * A default is never applied, since a null is a NULL. It tells which value may stand for one.
 */
#include "column.h"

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

/* Debezium gives it under column.propagate.source.type, and TiCDC with its extension. */
static Bytes upstream_type(Token field, Arena *scratch)
{
    const Token places[] = { parameter(field, "__debezium.source.column.type"),
                             parameter(field, "tidb_type"), token_member(field, "tidb_type") };
    for (size_t i = 0; i < COUNT_OF(places); i++) {
        if (token_is_string(places[i]))
            return token_name(places[i], scratch);
    }
    return (Bytes){ 0 };
}

/* `type` is Connect's. PostgreSQL's SERIAL, which is signed, is never an int64. */
static void apply_upstream_type(Wire *wire, Bytes upstream, Token type)
{
    enum { DATETIME2_STEP_NS = 100 };
    if (upstream.len && wire->sign != SIGN_UNSIGNED)
        wire->sign = json_token_is(type, "int64") && wire_names_unsigned(upstream) ? SIGN_UNSIGNED
                                                                                   : SIGN_SIGNED;
    if (spells_word(upstream, "datetime2"))
        wire->step_ns = DATETIME2_STEP_NS;
}

static bool describe_column(const SourceDef *source, size_t column, Token field, Wire *wire,
                            Arena *scratch, Error *err)
{
    Bytes upstream = upstream_type(field, scratch);
    if (json_token_is(token_member(field, "type"), "array")) {
        field = token_member(field, "items");
        upstream = upstream.len ? upstream : upstream_type(field, scratch);
    }
    Token name = token_member(field, "name"), type = token_member(field, "type");
    *wire = wire_described(source, column,
                           token_is_string(name) ? token_name(name, scratch) : (Bytes){ 0 },
                           json_token_is(type, "bytes"));
    if (wire->kind == WIRE_DECIMAL) {
        read_parameter(field, "connect.decimal.precision", &wire->length);
        return read_parameter(field, "scale", &wire->scale) ||
               error_set(err, SQLSTATE_DATA_EXCEPTION, "the schema gives the decimal no scale");
    }
    int length;
    if (wire->kind == WIRE_BITS && read_parameter(field, "length", &length))
        wire_set_bit_length(wire, length);
    else if (!token_is_string(name)) /* a Year is an int32, but fits a smallint */
        wire->length = json_token_is(type, "int64") ? 64 : json_token_is(type, "int32") ? 32 : 0;
    wire->is_double = json_token_is(type, "double");
    apply_upstream_type(wire, upstream, type);
    return true;
}

static void describe_default(Token field, Wire *wire, Arena *scratch)
{
    Token sent = token_member(field, "default");
    bool is_boolean = sent.kind == TOKEN_TRUE || sent.kind == TOKEN_FALSE;
    if (token_is_nothing(sent) || token_member(field, "optional").kind != TOKEN_TRUE ||
        is_boolean != json_token_is(token_member(field, "type"), "boolean"))
        return;
    Wire usual = wire_for_database(*wire, DATABASE_UNKNOWN);
    Value value;
    Error ignored = { 0 };
    if (json_column_read(&usual, &sent, scratch, &value, &ignored))
        wire_set_default(wire, value, scratch);
    error_clear(&ignored);
}

bool json_columns_describe(const SourceDef *source, Matcher *matcher, Token schema, bool envelope,
                           Wire *wires, Arena *scratch, Error *err)
{
    const Schema *declared = &source->schema;
    wires_declare(source, wires);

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
        Wire wire;
        if (!describe_column(source, column, walk.value, &wire, scratch, err)) {
            error_context(err, "field \"%s\"", declared->columns[column].name);
            return false;
        }
        if (declared->columns[column].nullable)
            describe_default(walk.value, &wire, scratch);
        for (DatabaseKind database = 0; database < DATABASE_KIND_COUNT; database++)
            wires[database * declared->count + column] = wire_for_database(wire, database);
        if (wire_is_wider(&wire))
            drift_note(matcher_drift(matcher), DRIFT_WIDER,
                       bytes_str(declared->columns[column].name));
    }
    return true;
}
