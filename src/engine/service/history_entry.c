/* An entry's key is also the name of its row in the target, so it cannot change. */
#include "history_entry.h"

#include "freshet/catalog/name.h"

const char *history_key(Arena *arena, const char *kind, Name name)
{
    return arena_printf(arena, "%s %s", kind, name_quoted(arena, name));
}

json_t *history_member(json_t *object, const char *key, json_t *empty)
{
    if (json_object_get(object, key))
        json_decref(empty);
    else
        json_object_set_new(object, key, empty);
    return json_object_get(object, key);
}

json_t *history_entry(json_t *history, const char *kind, Name name)
{
    Arena arena = { 0 };
    json_t *entry = history_member(history, history_key(&arena, kind, name), json_object());
    arena_free(&arena);
    return entry;
}
