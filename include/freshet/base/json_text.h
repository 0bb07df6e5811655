/* What the control plane adds to jansson. */
#pragma once

#include <jansson.h>

#include "freshet/base/arena.h"
#include "freshet/base/error.h"

/* Unlike json_string, it cannot fail: NULL gives null, and a byte that is not UTF-8 gives U+FFFD.
 */
json_t *json_text(const char *text);

/* The member if it is a string, or else `otherwise`. */
const char *json_text_at(const json_t *object, const char *name, const char *otherwise);

typedef struct JsonMember {
    const char *name;
    json_t *value;
} JsonMember;

/* Takes over the values. `members` ends with a zeroed one. Returns the object. */
json_t *json_add(json_t *object, const JsonMember *members);

/* `flags` are those of json_dumps. */
void json_put(Buf *out, const json_t *value, size_t flags);

/* {"message", "sqlstate", "detail", "hint", "position", "place", "excerpt"}; null where unknown. */
json_t *error_to_json(const Error *err);

/* Returns false, leaving `err` alone, if the object is not such a one. */
bool error_from_json(const json_t *object, Error *err);

/* Takes over `value`, which may be NULL, until the arena is reset. Returns it. */
json_t *json_keep(Arena *arena, json_t *value);
