/*
 * Keeps a source's entry in the history. Its member `used` says how many columns have begun under a
 * name and been dropped, and `dropped` has the names under which they ended. Its member `columns`
 * has a record for each column that has changed:
 *
 *   former             its former names, oldest first
 *   doubtful           those of them whose rename could as well have been a drop and an add
 *   inferred           as in ColumnHistory, for the last rename
 *   added, generation  as in ColumnHistory
 *   value              the text of its old value, or null; absent if that is unknown
 *
 * A record stays as it is once it is made. So it has the DEFAULT that the column was added with,
 * and a layout from before the change, which an old checkpoint may have, leads to nothing new.
 */
#include "freshet/base/json_text.h"
#include "freshet/catalog/column_history.h"
#include "freshet/catalog/topic_set.h"
#include "freshet/sql/source_changes.h"
#include "history_entry.h"
#include "matching.h"
#include "schema_history.h"

typedef struct ColumnFollower {
    Arena arena;
    Project *project;
    SourceDef *source;
    MirrorLayout before, now;
    json_t *entry;
    json_t *stored;   /* the records that no column has taken yet, by name */
    json_t **records; /* for each column */
    Matching matching;
} ColumnFollower;

static const char *former_name(const json_t *record, size_t from_last)
{
    const json_t *names = json_object_get(record, "former");
    return json_string_value(json_array_get(names, json_array_size(names) - 1 - from_last));
}

static const char *first_name(const json_t *record, const char *name)
{
    const char *first = json_string_value(json_array_get(json_object_get(record, "former"), 0));
    return first ? first : name;
}

static json_int_t number_at(const json_t *object, const char *key)
{
    return json_integer_value(json_object_get(object, key));
}

static bool flag_at(const json_t *record, const char *key)
{
    return json_is_true(json_object_get(record, key));
}

/* A set is an object whose members are all true. */
static void add_to_set(json_t *object, const char *set, const char *name)
{
    json_object_set_new(history_member(object, set, json_object()), name, json_true());
}

static bool is_in_set(const json_t *object, const char *set, const char *name)
{
    return flag_at(json_object_get(object, set), name);
}

static json_t *take_record(ColumnFollower *follower, const char *name)
{
    json_t *record = json_incref(json_object_get(follower->stored, name));
    json_object_del(follower->stored, name);
    return json_release_with_arena(&follower->arena, record ? record : json_object());
}

static void add_former_name(json_t *record, const char *name)
{
    json_array_append_new(history_member(record, "former", json_array()), json_text(name));
}

/* The options state renames. The record is under the column's name, or the last that it had. */
static json_t *take_renamed_record(ColumnFollower *follower, const char *name, ColumnHistory stated)
{
    const char *last = former_name(json_object_get(follower->stored, name), 0);
    size_t known = stated.former_name_count;
    if (!last || strcmp(last, stated.former_names[known - 1]) != 0) {
        do
            name = stated.former_names[--known];
        while (known && !json_object_get(follower->stored, name));
    }
    json_t *record = take_record(follower, name);
    for (; known < stated.former_name_count; known++)
        add_former_name(record, stated.former_names[known]);
    json_object_del(record, "inferred");
    for (size_t i = 0; i < stated.former_name_count; i++)
        json_object_del(json_object_get(record, "doubtful"), stated.former_names[i]);
    return record;
}

static void take_records(ColumnFollower *follower)
{
    for (size_t i = 0; i < follower->now.column_count; i++) {
        ColumnHistory stated = source_column_history(follower->source, i);
        if (stated.former_name_count)
            follower->records[i] =
                take_renamed_record(follower, follower->now.columns[i].name, stated);
    }
    for (size_t i = 0; i < follower->now.column_count; i++) {
        if (!follower->records[i])
            follower->records[i] = take_record(follower, follower->now.columns[i].name);
    }
}

/* `first` is the name that the old column must have begun under; or NULL. */
static void match_by_name(ColumnFollower *follower, size_t column, const char *name,
                          const char *first)
{
    Matching *matching = &follower->matching;
    for (size_t i = 0; matching->from[column] == UNMATCHED && i < matching->old_count; i++) {
        const LayoutColumn *old = &follower->before.columns[i];
        if (!matching->is_taken[i] && strcmp(old->name, name) == 0 &&
            (!first || strcmp(old->first_name, first) == 0))
            matching_set(matching, column, i);
    }
}

/* A renamed column goes first, since another may have its former name now. */
static void match_columns(ColumnFollower *follower)
{
    for (size_t i = 0; i < follower->now.column_count; i++) {
        const json_t *record = follower->records[i];
        const char *name = follower->now.columns[i].name;
        if (former_name(record, 0))
            match_by_name(follower, i, name, first_name(record, name));
        for (size_t n = 0; former_name(record, n); n++)
            match_by_name(follower, i, former_name(record, n), NULL);
    }
    for (size_t i = 0; i < follower->now.column_count; i++)
        match_by_name(follower, i, follower->now.columns[i].name, NULL);
}

/* The type that stands for those among which a column can be widened. */
static TypeId type_family(Type type)
{
    TypeId id = ELEMENT_OF(type.id);
    if (id == TYPE_INT2 || id == TYPE_INT4)
        id = TYPE_INT8;
    if (id == TYPE_VARCHAR || id == TYPE_CITEXT || id == TYPE_ENUM)
        id = TYPE_TEXT;
    return type_is_array(type.id) ? ARRAY_OF(id) : id;
}

static bool may_be_renamed(const LayoutColumn *old, const LayoutColumn *column)
{
    return type_family(old->type) == type_family(column->type) && old->origin == column->origin &&
           old->nullable == column->nullable && old->default_hash == column->default_hash;
}

/*
 * A database adds a column at the end, and leaves a renamed one where it is. So a column that takes
 * the place of a like one has been renamed, and only at the end can that be a drop and an add.
 */
static void infer_rename(ColumnFollower *follower, Gap gap, size_t column)
{
    if (json_object_size(follower->records[column]) || follower->now.columns[column].is_added)
        return;
    for (size_t n = 0; n < gap.old_count; n++) {
        size_t index = gap.old_first + (column - gap.first + n) % gap.old_count;
        const LayoutColumn *old = &follower->before.columns[index];
        if (follower->matching.is_taken[index] ||
            !may_be_renamed(old, &follower->now.columns[column]))
            continue;
        matching_set(&follower->matching, column, index);
        json_t *record = follower->records[column] = take_record(follower, old->name);
        add_former_name(record, old->name);
        json_object_set_new(record, "inferred", json_true());
        if (n > 0 || gap.count != gap.old_count ||
            gap.first + gap.count == follower->now.column_count)
            add_to_set(record, "doubtful", old->name);
        return;
    }
}

static void note_dropped(json_t *entry, const char *name, const char *first, uint32_t generation)
{
    add_to_set(entry, "dropped", name);
    json_t *used = history_member(entry, "used", json_object());
    json_object_set_new(used, first, json_integer(MAX(number_at(used, first), generation + 1)));
}

static json_int_t next_generation(const ColumnFollower *follower, size_t column)
{
    const LayoutColumn *columns = follower->now.columns;
    const char *first = first_name(follower->records[column], columns[column].name);
    json_int_t generation = number_at(json_object_get(follower->entry, "used"), first);
    for (size_t i = 0; i < follower->now.column_count; i++) {
        const json_t *other = follower->records[i];
        if (i != column && former_name(other, 0) && strcmp(first_name(other, ""), first) == 0)
            generation = MAX(generation, number_at(other, "generation") + 1);
    }
    return generation;
}

static void note_added(ColumnFollower *follower, size_t column)
{
    const SourceDef *source = follower->source;
    json_t *record = follower->records[column];
    json_object_set_new(record, "added", json_true());
    json_object_set_new(record, "generation", json_integer(next_generation(follower, column)));
    Value value;
    if (!source_column_old_value(&follower->arena, follower->project,
                                 project_raw_def(follower->project, source->name), source, column,
                                 &value))
        return;
    Buf text = { 0 };
    if (!value.null)
        value_format(source->schema.columns[column].type, value, NULL, &text);
    json_object_set_new(record, "value", json_text(value.null ? NULL : buf_str(&text)));
    buf_free(&text);
}

/* A column that is newly said to be added, although its name was there, has replaced another. */
static void note_additions(ColumnFollower *follower)
{
    for (size_t i = 0; i < follower->now.column_count; i++) {
        size_t from = follower->matching.from[i];
        const LayoutColumn *old = from == UNMATCHED ? NULL : &follower->before.columns[from];
        bool is_new =
            !old && follower->before.column_count && !former_name(follower->records[i], 0);
        if (flag_at(follower->records[i], "added") ||
            !(is_new || follower->now.columns[i].is_added))
            continue;
        if (old && !old->is_added)
            note_dropped(follower->entry, old->name, old->first_name, old->generation);
        note_added(follower, i);
    }
}

static void apply_record(Arena *arena, const json_t *record, const Column *column,
                         ColumnHistory *history)
{
    const json_t *names = json_object_get(record, "former"),
                 *value = json_object_get(record, "value");
    *history = (ColumnHistory){ .rename_is_inferred = flag_at(record, "inferred"),
                                .is_added = flag_at(record, "added"),
                                .has_old_value = json_is_null(value) && column->nullable,
                                .old_value = column_placeholder(arena, column),
                                .generation = (uint32_t)number_at(record, "generation") };
    for (size_t n = json_array_size(names); n-- > 0;) {
        *ARENA_PUSH(arena, history->former_names, history->former_name_count) =
            arena_strdup(arena, former_name(record, n));
        if (is_in_set(record, "doubtful", former_name(record, n)))
            history->doubtful_name_count = history->former_name_count;
    }
    Error ignored = { 0 };
    Value parsed;
    if (json_is_string(value) &&
        value_parse(column->type, bytes_str(arena_strdup(arena, json_string_value(value))), NULL,
                    arena, &parsed, &ignored)) {
        history->has_old_value = true;
        history->old_value = parsed;
    }
    error_clear(&ignored);
}

/* A record that no column has taken is kept: another worker's files may have that column. */
static void store_records(ColumnFollower *follower)
{
    Arena *arena = &follower->project->base->arena;
    SourceDef *source = follower->source;
    for (size_t i = 0; i < source->schema.count; i++) {
        if (json_object_size(follower->records[i]) == 0)
            continue;
        json_object_set(follower->stored, source->schema.columns[i].name, follower->records[i]);
        apply_record(arena, follower->records[i], &source->schema.columns[i],
                     source_edit_history(arena, source, i));
    }
    if (json_object_size(follower->stored) == 0)
        json_object_del(follower->entry, "columns");
}

static void note_reuse(ColumnFollower *follower, size_t column)
{
    source_edit_history(&follower->project->base->arena, follower->source, column)->reuses_name =
        true;
}

/*
 * An event that has a renamed column's former name shows that it is older than the rename. It does
 * not if the column did not exist yet, or if a third column has that former name now.
 */
static void find_reused_names(ColumnFollower *follower, size_t column)
{
    const json_t *record = follower->records[column];
    const LayoutColumn *columns = follower->now.columns;
    bool was_dropped = is_in_set(follower->entry, "dropped", columns[column].name);
    for (size_t n = 0; former_name(record, n); n++) {
        for (size_t other = 0; was_dropped && other < follower->now.column_count; other++) {
            if (strcmp(columns[other].name, former_name(record, n)) == 0) {
                note_reuse(follower, column);
                note_reuse(follower, other);
            }
        }
        was_dropped |= is_in_set(follower->entry, "dropped", former_name(record, n));
    }
    if (was_dropped && (flag_at(record, "added") || !former_name(record, 0)))
        note_reuse(follower, column);
}

/* A source that is given another table's topic starts with no history. */
static bool has_other_topic(const SourceDef *source, const MirrorLayout *before)
{
    return before->column_count && !source->topics && !strpbrk(before->topic, "^,") &&
           !source_has_topic(source, before->topic);
}

static void follow_source(ColumnFollower *follower)
{
    Arena *arena = &follower->arena;
    if (has_other_topic(follower->source, &follower->before)) {
        json_object_clear(follower->entry);
        follower->before = (MirrorLayout){ 0 };
    }
    follower->now = mirror_layout_of(arena, follower->source);
    follower->stored = history_member(follower->entry, "columns", json_object());
    follower->records = ARENA_NEW(arena, json_t *, follower->now.column_count);
    follower->matching =
        matching_new(arena, follower->now.column_count, follower->before.column_count);
    take_records(follower);
    match_columns(follower);
    for (Gap gap = { 0 }; matching_next_gap(&follower->matching, &gap);) {
        for (size_t i = 0; i < gap.count; i++)
            infer_rename(follower, gap, gap.first + i);
    }
    for (size_t i = 0; i < follower->before.column_count; i++) {
        const LayoutColumn *old = &follower->before.columns[i];
        if (follower->matching.is_taken[i])
            continue;
        json_object_del(follower->stored, old->name);
        note_dropped(follower->entry, old->name, old->first_name, old->generation);
    }
    note_additions(follower);
    store_records(follower);
    for (size_t i = 0; i < follower->now.column_count; i++)
        find_reused_names(follower, i);
}

void schema_history_follow_columns(json_t *history, Project *project, const MirrorLayout *before)
{
    for (size_t i = 0; i < project->source_count; i++) {
        SourceDef *source = &project->sources[i];
        ColumnFollower follower = { .project = project,
                                    .source = source,
                                    .before = before[i],
                                    .entry = history_entry(history, HISTORY_SOURCE, source->name) };
        follow_source(&follower);
        arena_free(&follower.arena);
    }
}

void schema_history_forget_column(json_t *history, const SourceDef *source, size_t column)
{
    json_t *entry = history_entry(history, HISTORY_SOURCE, source->name);
    const char *name = source->schema.columns[column].name;
    json_object_del(json_object_get(entry, "columns"), name);
    note_dropped(entry, name, source_column_first_name(source, column),
                 source_column_history(source, column).generation);
}
