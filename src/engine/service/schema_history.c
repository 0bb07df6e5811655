/* Loads and stores the history. */
#include "schema_history.h"

#include "freshet/base/json_text.h"
#include "freshet/catalog/name.h"
#include "history_entry.h"

void schema_history_forget(json_t *history, Name name)
{
    Arena arena = { 0 };
    json_object_del(history, history_key(&arena, HISTORY_SOURCE, name));
    json_object_del(history, history_key(&arena, HISTORY_TYPE, name));
    arena_free(&arena);
}

bool schema_history_take_row(json_t *history, const StoredDefinition *stored)
{
    if (*stored->name.schema)
        return false;
    json_t *entry = json_loads(stored->text, 0, NULL);
    if (json_is_object(entry))
        json_object_set(history, stored->name.name, entry);
    json_decref(entry);
    return true;
}

/* An entry that is empty counts as absent. */
static void add_row(Arena *arena, const char *key, const json_t *old, const json_t *entry,
                    CatalogChange *change)
{
    if (json_object_size(old) == json_object_size(entry) &&
        (json_object_size(entry) == 0 || json_equal(old, entry)))
        return;
    Buf text = { 0 };
    if (json_object_size(entry))
        json_put(&text, entry, JSON_COMPACT | JSON_SORT_KEYS);
    *ARENA_PUSH(arena, change->definitions, change->definition_count) =
        (StoredDefinition){ .name = name_of(arena, "", arena_strdup(arena, key)),
                            .text = text.len ? arena_string(arena, buf_bytes(&text)) : NULL };
    buf_free(&text);
}

void schema_history_add_rows(Arena *arena, json_t *before, json_t *after, CatalogChange *change)
{
    const char *key;
    json_t *entry;
    json_object_foreach(after, key, entry)
    {
        add_row(arena, key, json_object_get(before, key), entry, change);
    }
    json_object_foreach(before, key, entry)
    {
        if (!json_object_get(after, key))
            add_row(arena, key, entry, NULL, change);
    }
}

bool schema_history_equal(json_t *a, json_t *b)
{
    Arena arena = { 0 };
    CatalogChange difference = { 0 };
    schema_history_add_rows(&arena, a, b, &difference);
    arena_free(&arena);
    return difference.definition_count == 0;
}
