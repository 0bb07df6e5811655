/* Converts text and errors to and from jansson's values. */
#include "freshet/base/json_text.h"

#include "freshet/base/memory.h"

/* The length of the character at `text`, or 0 if it is malformed. */
static size_t character_length(const char *text)
{
    uint8_t lead = (uint8_t)*text;
    if (lead < 0x80)
        return 1;
    size_t len = strnlen(text, 2 + (size_t)(lead >= 0xe0) + (size_t)(lead >= 0xf0));
    json_t *probe = json_stringn(text, len);
    len = probe ? len : 0;
    json_decref(probe);
    return len;
}

json_t *json_text(const char *text)
{
    json_t *value = text ? json_string(text) : json_null();
    if (value || !text)
        return value;
    Buf repaired = { 0 };
    while (*text) {
        size_t len = character_length(text);
        buf_put_bytes(&repaired, len ? bytes_of(text, len) : bytes_str("\xef\xbf\xbd"));
        text += len ? len : 1;
    }
    value = json_string(buf_str(&repaired));
    buf_free(&repaired);
    return value;
}

const char *json_text_at(const json_t *object, const char *name, const char *otherwise)
{
    const char *text = json_string_value(json_object_get(object, name));
    return text ? text : otherwise;
}

json_t *json_add(json_t *object, const JsonMember *members)
{
    for (const JsonMember *member = members; member->name; member++)
        json_object_set_new(object, member->name, member->value);
    return object;
}

static int append_output(const char *piece, size_t len, void *out)
{
    buf_put(out, piece, len);
    return 0;
}

void json_put(Buf *out, const json_t *value, size_t flags)
{
    json_dump_callback(value, append_output, out,
                       flags | JSON_ENCODE_ANY | JSON_REAL_PRECISION(15));
}

json_t *error_to_json(const Error *err)
{
    return json_pack("{so so so so so so so}", "message", json_text(err->message), "sqlstate",
                     json_text(err->sqlstate), "detail", json_text(err->detail), "hint",
                     json_text(err->hint), "position",
                     err->position ? json_integer((json_int_t)err->position) : json_null(), "place",
                     json_text(err->place), "excerpt", json_text(err->excerpt));
}

static char *copy_member(const json_t *object, const char *name)
{
    const char *text = json_text_at(object, name, NULL);
    return text ? mem_strdup(text) : NULL;
}

bool error_from_json(const json_t *object, Error *err)
{
    const char *message = json_text_at(object, "message", NULL);
    const char *sqlstate = json_text_at(object, "sqlstate", NULL);
    if (!message || !sqlstate)
        return false;
    error_fill(err, sqlstate, "%s", message);
    json_int_t position = json_integer_value(json_object_get(object, "position"));
    err->position = position > 0 ? (size_t)position : 0;
    err->detail = copy_member(object, "detail");
    err->hint = copy_member(object, "hint");
    err->place = copy_member(object, "place");
    err->excerpt = copy_member(object, "excerpt");
    return true;
}

static void release(void *value)
{
    json_decref(value);
}

json_t *json_release_with_arena(Arena *arena, json_t *value)
{
    arena_defer(arena, release, value);
    return value;
}
