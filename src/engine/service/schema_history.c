/* Loads and stores the history, and finds the places where two lists of names differ. */
#include "freshet/base/json_text.h"
#include "freshet/catalog/name.h"
#include "history_internal.h"

static const char *key_of(Arena *arena, const char *kind, Name name)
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
    json_t *entry = history_member(history, key_of(&arena, kind, name), json_object());
    arena_free(&arena);
    return entry;
}

void schema_history_forget(json_t *history, Name name)
{
    Arena arena = { 0 };
    json_object_del(history, key_of(&arena, HISTORY_SOURCE, name));
    json_object_del(history, key_of(&arena, HISTORY_TYPE, name));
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

Matching matching_new(Arena *arena, size_t count, size_t old_count)
{
    Matching matching = { ARENA_NEW(arena, size_t, count), count, ARENA_NEW(arena, bool, old_count),
                          old_count };
    for (size_t i = 0; i < count; i++)
        matching.from[i] = UNMATCHED;
    return matching;
}

bool matching_next_gap(const Matching *matching, Gap *gap)
{
    size_t first = gap->first + gap->count;
    while (first < matching->count && matching->from[first] != UNMATCHED)
        first++;
    *gap = (Gap){ .first = first, .old_first = first ? matching->from[first - 1] + 1 : 0 };
    while (first + gap->count < matching->count && matching->from[first + gap->count] == UNMATCHED)
        gap->count++;
    while (gap->old_first + gap->old_count < matching->old_count &&
           !matching->is_taken[gap->old_first + gap->old_count])
        gap->old_count++;
    return gap->count > 0;
}
