/*
 * Keeps an enum's entry in the history:
 *
 *   schema, name  the enum's
 *   renames       pairs of an old and a new label, oldest first
 *   labels        the labels in force, if the upstream database has given them
 *   declared      the labels that the definition had when `labels` last took it into account
 *
 * PostgreSQL cannot remove a label. So one that has gone is taken to be renamed, to the new label
 * that stands in its place.
 */
#include "freshet/base/json_text.h"
#include "freshet/catalog/name.h"
#include "history_entry.h"
#include "matching.h"
#include "schema_history.h"

static json_t *list_of(Arena *arena, const char *const *labels, size_t count)
{
    json_t *list = json_release_with_arena(arena, json_array());
    for (size_t i = 0; i < count; i++)
        json_array_append_new(list, json_text(labels[i]));
    return list;
}

/* Returns the size of the list if it lacks the label. */
static size_t position_in(const json_t *list, const json_t *label)
{
    size_t i = 0;
    while (i < json_array_size(list) && !json_equal(json_array_get(list, i), label))
        i++;
    return i;
}

static bool has_label(const json_t *list, const json_t *label)
{
    return position_in(list, label) < json_array_size(list);
}

/* With `may_guess`, it also pairs labels where one was renamed and others were added after it. */
static json_t *find_renames(Arena *arena, const json_t *old, const json_t *labels, bool may_guess)
{
    Matching matching = matching_new(arena, json_array_size(labels), json_array_size(old));
    for (size_t i = 0; i < matching.count; i++) {
        if (has_label(old, json_array_get(labels, i)))
            matching_set(&matching, i, position_in(old, json_array_get(labels, i)));
    }
    json_t *renames = json_release_with_arena(arena, json_array());
    for (Gap gap = { 0 }; matching_next_gap(&matching, &gap);) {
        size_t count = may_guess || gap.count == gap.old_count ? MIN(gap.count, gap.old_count) : 0;
        for (size_t i = 0; i < count; i++)
            json_array_append_new(renames, json_pack("[OO]", json_array_get(old, gap.old_first + i),
                                                     json_array_get(labels, gap.first + i)));
    }
    return renames;
}

/* Applies the renames from number `first` on, unless the list has the new label already. */
static void apply_renames(json_t *list, const json_t *renames, size_t first)
{
    for (size_t i = first; i < json_array_size(renames); i++) {
        json_t *rename = json_array_get(renames, i), *to = json_array_get(rename, 1);
        if (has_label(list, json_array_get(rename, 0)) && !has_label(list, to))
            json_array_set(list, position_in(list, json_array_get(rename, 0)), to);
    }
}

/* Adds each label of `others` that is not in `known` to the list, after the one that precedes it.
 */
static void insert_missing(json_t *list, const json_t *others, const json_t *known)
{
    for (size_t i = 0, at = 0; i < json_array_size(others); i++) {
        json_t *label = json_array_get(others, i);
        if (!has_label(list, label) && !has_label(known, label))
            json_array_insert(list, at, label);
        if (has_label(list, label))
            at = position_in(list, label) + 1;
    }
}

static void set_name(json_t *entry, Name name)
{
    json_object_set_new(entry, "schema", json_text(name.schema));
    json_object_set_new(entry, "name", json_text(name.name));
}

static void add_renames(json_t *entry, Name name, json_t *renames)
{
    if (json_array_size(renames) == 0)
        return;
    set_name(entry, name);
    json_array_extend(history_member(entry, "renames", json_array()), renames);
}

/* The user has edited an enum whose labels come from upstream, so both changes are kept. */
static void merge_declared(Arena *arena, json_t *entry, Name name, json_t *declared)
{
    json_t *labels = json_object_get(entry, "labels"), *old = json_object_get(entry, "declared");
    json_t *before = json_release_with_arena(arena, json_copy(labels));
    apply_renames(labels, find_renames(arena, old, declared, false), 0);
    add_renames(entry, name, find_renames(arena, before, labels, false));
    insert_missing(labels, declared, old);
    json_object_set(entry, "declared", declared);
}

static const LayoutColumn *find_column_of(const Project *project, const MirrorLayout *before,
                                          Name type)
{
    for (const MirrorLayout *layout = before; layout < before + project->source_count; layout++) {
        for (size_t i = 0; i < layout->column_count; i++) {
            if (name_equal(layout->columns[i].type_name, type))
                return &layout->columns[i];
        }
    }
    return NULL;
}

static bool follow_enum(Arena *arena, json_t *entry, const RawType *type,
                        const LayoutColumn *column)
{
    json_t *unchanged = json_release_with_arena(arena, json_deep_copy(entry));
    json_t *declared = list_of(arena, type->labels, type->label_count);
    if (json_object_get(entry, "labels")) {
        merge_declared(arena, entry, type->name, declared);
    } else if (column) {
        json_t *old = list_of(arena, column->labels, column->label_count);
        apply_renames(old, json_object_get(entry, "renames"), column->rename_count);
        add_renames(entry, type->name, find_renames(arena, old, declared, false));
    }
    return !json_equal(unchanged, entry);
}

bool schema_history_follow_labels(json_t *history, const Project *project,
                                  const MirrorLayout *before)
{
    Arena arena = { 0 };
    bool has_changed = false;
    for (size_t i = 0; i < project->raw_type_count; i++) {
        const RawType *type = &project->raw_types[i];
        if (type->kind == RAW_ENUM)
            has_changed |= follow_enum(&arena, history_entry(history, HISTORY_TYPE, type->name),
                                       type, find_column_of(project, before, type->name));
    }
    arena_free(&arena);
    return has_changed;
}

void schema_history_declare_labels(json_t *history, const NamedType *running,
                                   const RawType *declared)
{
    Arena arena = { 0 };
    json_t *entry = history_entry(history, HISTORY_TYPE, declared->name);
    add_renames(entry, declared->name,
                find_renames(&arena, list_of(&arena, running->labels, running->label_count),
                             list_of(&arena, declared->labels, declared->label_count), false));
    json_object_del(entry, "labels");
    json_object_del(entry, "declared");
    arena_free(&arena);
}

/* A label that has gone with none in its place is kept, since rows and events may still have it. */
void schema_history_replace_labels(json_t *history, const RawType *declared,
                                   const char *const *labels, size_t count)
{
    Arena arena = { 0 };
    json_t *entry = history_entry(history, HISTORY_TYPE, declared->name);
    json_t *written = list_of(&arena, declared->labels, declared->label_count);
    json_t *next = list_of(&arena, labels, count), *in_force = json_object_get(entry, "labels");
    json_t *old = json_release_with_arena(&arena, json_copy(in_force ? in_force : written));
    json_t *renames = find_renames(&arena, old, next, true);
    add_renames(entry, declared->name, renames);
    apply_renames(old, renames, 0);
    insert_missing(next, old, NULL);
    if (in_force || !json_equal(next, written)) {
        set_name(entry, declared->name);
        json_object_set(entry, "labels", next);
        json_object_set(entry, "declared", written);
    }
    arena_free(&arena);
}

static const char *text_at(const json_t *list, size_t index)
{
    const char *text = json_string_value(json_array_get(list, index));
    return text ? text : "";
}

static RawType enum_of(Arena *arena, const json_t *entry, bool with_labels)
{
    const json_t *labels = with_labels ? json_object_get(entry, "labels") : NULL;
    const json_t *pairs = json_object_get(entry, "renames");
    LabelRename *renames = ARENA_NEW(arena, LabelRename, json_array_size(pairs));
    RawType type = {
        .name = name_of(arena, json_text_at(entry, "schema", ""), json_text_at(entry, "name", "")),
        .labels = labels ? ARENA_NEW(arena, const char *, json_array_size(labels) + 1) : NULL,
        .label_count = json_array_size(labels),
        .renames = renames,
        .rename_count = json_array_size(pairs),
    };
    for (size_t i = 0; type.labels && i < type.label_count; i++)
        type.labels[i] = text_at(labels, i);
    for (size_t i = 0; i < type.rename_count; i++)
        renames[i] = (LabelRename){ text_at(json_array_get(pairs, i), 0),
                                    text_at(json_array_get(pairs, i), 1) };
    return type;
}

size_t schema_history_enums(Arena *arena, json_t *history, bool with_labels, RawType **enums)
{
    size_t count = 0;
    const char *key;
    json_t *entry;
    *enums = NULL;
    json_object_foreach(history, key, entry)
    {
        if (bytes_starts_with(bytes_str(key), bytes_str(HISTORY_TYPE)) && json_object_size(entry))
            *ARENA_PUSH(arena, *enums, count) = enum_of(arena, entry, with_labels);
    }
    return count;
}
