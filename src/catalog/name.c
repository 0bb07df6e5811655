/* Implements SQL's rules for the names of relations, and Kafka's rules for the names of topics. */
#include "freshet/catalog/name.h"

#include <ctype.h>

#include "freshet/types/utf8.h"

static bool is_letter(char c)
{
    return isalpha((unsigned char)c) || c == '_' || (c & 0x80);
}

/* Reads one identifier into `part`, which stays empty if the text does not begin with one. */
static const char *scan_part(const char *at, Buf *part)
{
    if (is_letter(*at)) {
        for (; is_letter(*at) || isdigit((unsigned char)*at) || *at == '$'; at++)
            buf_put_byte(part, (uint8_t)tolower((unsigned char)*at));
    } else if (*at == '"') {
        for (at++; *at && (*at != '"' || at[1] == '"'); at += *at == '"' ? 2 : 1)
            buf_put_byte(part, (uint8_t)*at);
        if (*at)
            at++;
        else
            part->len = 0;
    }
    return at;
}

static bool refuse_syntax(Error *err)
{
    error_fill(err, SQLSTATE_SYNTAX_ERROR, "invalid name");
    error_hint(err, "Write name or schema.name. A part that holds more than letters, digits and "
                    "underscores needs double quotes, as in SQL.");
    return false;
}

const char *name_take_part(Arena *arena, const char **text, Error *err)
{
    Buf part = { 0 };
    const char *end = scan_part(*text, &part);
    const char *result = NULL;
    if (part.len == 0) {
        refuse_syntax(err);
    } else if (part.len > NAME_MAX_BYTES) {
        error_fill(err, SQLSTATE_LIMIT_EXCEEDED, "a name of %zu bytes is over the limit of %d",
                   part.len, NAME_MAX_BYTES);
        error_hint(err, "Shorten it: PostgreSQL would cut it off.");
    } else {
        result = arena_string(arena, buf_bytes(&part));
        *text = end;
    }
    buf_free(&part);
    return result;
}

bool name_parse(Arena *arena, const char *text, Name *out, Error *err)
{
    const char *at = text;
    const char *schema = NULL;
    const char *name = name_take_part(arena, &at, err);
    if (name && *at == '.') {
        at++;
        schema = name;
        name = name_take_part(arena, &at, err);
    }
    if (!name || (*at && !refuse_syntax(err))) {
        err->position = (size_t)(at - text) + 1;
        return false;
    }
    *out = name_of(arena, schema, name);
    return true;
}

void name_quote_part(const char *part, Buf *out)
{
    buf_put_byte(out, '"');
    for (; *part; part++) {
        if (*part == '"')
            buf_put_byte(out, '"');
        buf_put_byte(out, (uint8_t)*part);
    }
    buf_put_byte(out, '"');
}

void name_quote(Name name, Buf *out)
{
    name_quote_part(name.schema, out);
    buf_put_byte(out, '.');
    name_quote_part(name.name, out);
}

/* Quotes only what could make two names look alike: public."a.b" and a.b. */
static void display_part(const char *part, Buf *out)
{
    if (strpbrk(part, ".\""))
        name_quote_part(part, out);
    else
        buf_put_str(out, part);
}

Name name_of(Arena *arena, const char *schema, const char *name)
{
    Name result = { .schema = schema ? schema : "public", .name = name };
    Buf display = { 0 };
    if (strcmp(result.schema, "public") != 0) {
        display_part(result.schema, &display);
        buf_put_byte(&display, '.');
    }
    display_part(name, &display);
    result.display = arena_string(arena, buf_bytes(&display));
    buf_free(&display);
    return result;
}

const char *name_last_part(const char *name)
{
    const char *dot = strrchr(name, '.');
    return dot ? dot + 1 : name;
}

bool name_equal(Name a, Name b)
{
    return strcmp(a.name, b.name) == 0 && strcmp(a.schema, b.schema) == 0;
}

static bool fits_topic(uint32_t c)
{
    return c < 0x80 && (isalnum((int)c) || c == '.' || c == '_' || c == '-');
}

bool topic_check(const char *what, const char *text, size_t max_bytes, Error *err)
{
    size_t len = 0;
    while (fits_topic((unsigned char)text[len]))
        len++;
    if (len > 0 && len <= max_bytes && !text[len])
        return true;
    error_fill(err, SQLSTATE_INVALID_PARAMETER, "invalid %s \"%s\"", what, text);
    error_hint(err, "Use 1 to %zu ASCII letters, digits, dots, underscores and hyphens.",
               max_bytes);
    return false;
}

const char *topic_of_table(Arena *arena, const char *prefix, Name table)
{
    char *topic = arena_printf(arena, "%s.%s.%s", prefix, table.schema, table.name);
    char *out = topic;
    for (Bytes rest = bytes_str(topic); rest.len;) {
        uint32_t c = utf8_take(&rest);
        *out++ = (char)(fits_topic(c) ? c : '_');
        if (c > 0xffff) /* Debezium replaces each UTF-16 unit */
            *out++ = '_';
    }
    *out = '\0';
    return topic;
}

void id_mappings_add(Arena *arena, IdMappings *mappings, Name name)
{
    for (size_t i = 0; i < mappings->count; i++) {
        if (name_equal(mappings->items[i].name, name))
            return;
    }
    *ARENA_PUSH(arena, mappings->items, mappings->count) =
        (IdMapping){ name, "value", "id", TYPE_INT8 };
}

Name table_of_topic(Arena *arena, const char *topic)
{
    char *rest = arena_strdup(arena, topic), *table = strrchr(rest, '.');
    if (!table)
        return (Name){ 0 };
    *table++ = '\0';
    const char *schema = strrchr(rest, '.');
    return name_of(arena, schema ? schema + 1 : rest, table);
}

const char *name_quoted_part(Arena *arena, const char *part)
{
    Buf text = { 0 };
    name_quote_part(part, &text);
    const char *copy = arena_string(arena, buf_bytes(&text));
    buf_free(&text);
    return copy;
}

const char *name_quoted(Arena *arena, Name name)
{
    return arena_printf(arena, "%s.%s", name_quoted_part(arena, name.schema),
                        name_quoted_part(arena, name.name));
}
