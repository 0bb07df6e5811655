/* Adds helpers to jansson for the API and the commands: safe strings, and errors as JSON. */
#pragma once

#include <jansson.h>

#include "freshet/base/arena.h"
#include "freshet/base/error.h"

/*
 * Makes a JSON string. Unlike json_string, it cannot fail: NULL becomes null, and each byte that is
 * not valid UTF-8 becomes U+FFFD.
 */
json_t *json_text(const char *text);

/* Returns the object's member `name` if that is a string, and `otherwise` if it is not. */
const char *json_text_at(const json_t *object, const char *name, const char *otherwise);

typedef struct JsonMember {
    const char *name;
    json_t *value;
} JsonMember;

/*
 * Adds the members to `object`, which takes ownership of their values, and returns `object`. The
 * array ends with a zeroed member.
 */
json_t *json_add(json_t *object, const JsonMember *members);

/* Appends `value` as JSON text. `flags` are those of json_dumps. */
void json_put(Buf *out, const json_t *value, size_t flags);

/*
 * Returns an object with the members message, sqlstate, detail, hint, position, place and excerpt.
 * Those that the error lacks are null.
 */
json_t *error_to_json(const Error *err);

/* The reverse. Returns false, leaving `err` unchanged, if the object does not describe an error. */
bool error_from_json(const json_t *object, Error *err);

/* Returns `value`, which may be NULL, and releases the reference when the arena is reset. */
json_t *json_release_with_arena(Arena *arena, json_t *value);
