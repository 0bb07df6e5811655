/* Splits a key's text into fields, and writes each as its column's type expects it in JSON. */
#include "text_key.h"

#include "cdc/json/token.h"

static void put_string(Bytes text, Buf *json)
{
    buf_put_byte(json, '"');
    for (size_t i = 0; i < text.len; i++) {
        uint8_t byte = text.data[i];
        if (byte < ' ' || byte == '"' || byte == '\\')
            buf_printf(json, "\\u%04x", byte);
        else
            buf_put_byte(json, byte);
    }
    buf_put_byte(json, '"');
}

/* Absent unless the whole text is one JSON value. */
static JsonToken token_of(Bytes text)
{
    JsonToken token;
    bool is_value = text.len && token_scan(text.data, text.data + text.len, 0, &token) &&
                    token.text.len == text.len;
    return is_value ? token : (JsonToken){ 0 };
}

static void put_unquoted(Type type, Bytes text, Buf *json)
{
    JsonTokenKind kind = token_of(text).kind;
    if (kind >= TOKEN_FALSE && kind <= TOKEN_NUMBER && !type_is_collatable(type.id))
        buf_put_bytes(json, text);
    else
        put_string(text, json);
}

static Bytes name_at(Bytes text)
{
    const uint8_t *equals = memchr(text.data, '=', text.len);
    return bytes_of(text.data, equals ? (size_t)(equals - text.data) : 0);
}

/* A value may have commas, so it ends only before a name that is known. */
static Bytes take_value(const SourceDef *source, const ColumnMatcher *matcher, Bytes *fields)
{
    size_t len = 0;
    for (; len < fields->len; len++) {
        if (fields->data[len] != ',')
            continue;
        Bytes name = name_at(bytes_of(fields->data + len + 1, fields->len - len - 1));
        if (field_is_from_router(name) || column_matcher_find(matcher, name) < source->schema.count)
            break;
    }
    Bytes value = take_bytes(fields, len);
    take_byte(fields);
    return value;
}

static void put_fields(const SourceDef *source, const ColumnMatcher *matcher, Bytes fields,
                       Buf *json)
{
    for (size_t count = 0; name_at(fields).len; count++) {
        Bytes name = take_bytes(&fields, name_at(fields).len);
        take_byte(&fields);
        size_t column = column_matcher_find(matcher, name);
        buf_put_str(json, count ? "," : "");
        put_string(name, json);
        buf_put_byte(json, ':');
        put_unquoted(column < source->schema.count ? source->schema.columns[column].type
                                                   : type_of(TYPE_TEXT),
                     take_value(source, matcher, &fields), json);
    }
}

/* The only column of the primary key that comes from events; or NULL. */
static const Column *only_key_column(const SourceDef *source)
{
    const Column *only = NULL;
    for (size_t i = 0; i < source->key_count; i++) {
        if (column_is_filled(source, source->key[i]))
            continue;
        if (only)
            return NULL;
        only = &source->schema.columns[source->key[i]];
    }
    return only;
}

static void put_bare_value(const SourceDef *source, Bytes text, Buf *json)
{
    const Column *column = only_key_column(source);
    if (!column)
        return;
    put_string(bytes_str(column->name), json);
    buf_put_byte(json, ':');
    if (token_is_string(token_of(text)))
        buf_put_bytes(json, text);
    else
        put_unquoted(column->type, text, json);
}

/* The value inside the JSON converter's wrapper, if that is no record; or nothing. */
static Bytes unwrap_bare_value(Bytes key)
{
    JsonToken wrapper = token_of(key), payload = token_member(wrapper, "payload");
    bool is_bare = payload.kind > TOKEN_NULL && payload.kind < TOKEN_OBJECT &&
                   token_member(wrapper, "schema").kind != TOKEN_ABSENT;
    return is_bare ? payload.text : (Bytes){ 0 };
}

bool text_key_rewrite(const SourceDef *source, const ColumnMatcher *matcher, Bytes key, Buf *json)
{
    Bytes opening = bytes_str("Struct{");
    const uint8_t *first = skip_json_space(key.data, key.data + key.len);
    if (first < key.data + key.len && *first == '{')
        key = unwrap_bare_value(key);
    if (key.len == 0 || token_of(key).kind == TOKEN_NULL)
        return false;
    json->len = 0;
    buf_put_byte(json, '{');
    if (bytes_starts_with(key, opening) && key.data[key.len - 1] == '}')
        put_fields(source, matcher, bytes_of(key.data + opening.len, key.len - opening.len - 1),
                   json);
    else
        put_bare_value(source, key, json);
    buf_put_byte(json, '}');
    return true;
}
