/* Matches the old columns with the new ones, and finds what becomes of each one's values. */
#include "layout_change.h"

#include "add_columns.h"
#include "freshet/catalog/column_history.h"

/* How alike two columns must be to count as the same, from the best evidence to the least. */
typedef enum Likeness { SAME_NAMES, SAME_FIRST_NAME, SHARED_NAME, LIKENESS_COUNT } Likeness;

/* The last test is for a definition that has been told of a rename, or has forgotten one. */
static bool are_alike(const LayoutColumn *old, const LayoutColumn *next, ColumnHistory history,
                      Likeness likeness)
{
    bool same_name = strcmp(old->name, next->name) == 0;
    if (old->origin != next->origin &&
        !(old->origin == COLUMN_FROM_EVENT && next->origin == COLUMN_GENERATED))
        return false;
    if (likeness != SHARED_NAME)
        return old->generation == next->generation &&
               strcmp(old->first_name, next->first_name) == 0 &&
               (same_name || likeness == SAME_FIRST_NAME);
    for (size_t i = 0; i < history.former_name_count; i++)
        same_name |= strcmp(old->name, history.former_names[i]) == 0;
    return same_name && old->generation >= next->generation;
}

static void match_columns(Arena *arena, const SourceDef *source, LayoutChange *change)
{
    const MirrorLayout *old = &change->old, *next = &change->next;
    bool *is_taken = ARENA_NEW(arena, bool, old->column_count);
    for (size_t i = 0; i < next->column_count; i++)
        change->columns[i].from = NO_OLD_COLUMN;
    for (Likeness likeness = 0; likeness < LIKENESS_COUNT; likeness++) {
        for (size_t i = 0; i < next->column_count; i++) {
            size_t *from = &change->columns[i].from;
            for (size_t n = 0; *from == NO_OLD_COLUMN && n < old->column_count; n++) {
                size_t candidate = (i + n) % old->column_count;
                if (!is_taken[candidate] && are_alike(&old->columns[candidate], &next->columns[i],
                                                      source_column_history(source, i), likeness))
                    is_taken[ *from = candidate] = true;
            }
        }
    }
}

static bool is_integer(TypeId id)
{
    return id == TYPE_INT2 || id == TYPE_INT4 || id == TYPE_INT8;
}

static bool is_text(TypeId id)
{
    return id == TYPE_TEXT || id == TYPE_VARCHAR || id == TYPE_CITEXT || id == TYPE_ENUM;
}

static bool scale_differs(Type from, Type to)
{
    int precision, old_scale = -1, scale = -1;
    type_numeric_limits(type_element(from), &precision, &old_scale);
    return type_numeric_limits(type_element(to), &precision, &scale) && scale != old_scale;
}

static bool widens_numeric(Type from, Type to, ColumnConversion *conversion)
{
    int old_precision, old_scale, precision, scale;
    if (!type_numeric_limits(to, &precision, &scale))
        return true;
    conversion->is_recast = scale_differs(from, to);
    return type_numeric_limits(from, &old_precision, &old_scale) && scale >= old_scale &&
           precision - scale >= old_precision - old_scale;
}

/* Values need a look only if a label has been renamed or removed, or if they were any text. */
static void convert_to_enum(const LayoutColumn *old, const NamedType *type,
                            ColumnConversion *conversion)
{
    bool is_same_enum = type_is_enum(old->type.id) &&
                        strcmp(old->type_name.schema, type->schema) == 0 &&
                        strcmp(old->type_name.name, type->name) == 0;
    if (is_same_enum && old->rename_count < type->rename_count) {
        conversion->renames = type->renames + old->rename_count;
        conversion->rename_count = type->rename_count - old->rename_count;
    }
    conversion->is_recast = conversion->rename_count || !type_is_enum(old->type.id);
    for (size_t i = 0; i < old->label_count; i++)
        conversion->is_recast |=
            enum_position(type, bytes_str(old->labels[i])) == type->label_count;
    conversion->is_checked |= conversion->is_recast;
}

/* Whether the new type holds the old one's values as an upstream ALTER would leave them. */
static bool convert_type(const LayoutColumn *old, Type type, ColumnConversion *conversion)
{
    Type from = type_element(old->type), to = type_element(type);
    bool is_longer = to.mod < 0 || (from.mod >= 0 && to.mod >= from.mod);
    if (type_is_array(old->type.id) != type_is_array(type.id))
        return false;
    if (is_text(from.id) && to.id == TYPE_ENUM)
        convert_to_enum(old, type_definition(type), conversion);
    if (is_text(from.id) && is_text(to.id))
        return is_longer;
    if (is_integer(from.id) && to.id == TYPE_NUMERIC)
        return conversion->is_recast = conversion->is_checked = true;
    if (is_integer(from.id) && is_integer(to.id))
        return to.id >= from.id;
    if (from.id != to.id)
        return false;
    if (to.id == TYPE_NUMERIC)
        return widens_numeric(from, to, conversion);
    if (to.id == TYPE_CARRIED)
        return strcmp(old->type_name.name, type_definition(type)->name) == 0;
    return to.id == TYPE_VARBIT ? is_longer : to.mod == from.mod;
}

/* Without a history, only a column with no default is known to be NULL in the old rows. */
static void fill_column(Arena *arena, const SourceDef *source, size_t index,
                        ColumnConversion *conversion)
{
    const Column *column = &source->schema.columns[index];
    ColumnOptions options = source_column_options(source, index);
    ColumnHistory history = source_column_history(source, index);
    if (options.origin == COLUMN_GENERATED) {
        conversion->fill = VALUE_NULL;
        return;
    }
    conversion->fill = history.is_added ? history.old_value : column_placeholder(arena, column);
    conversion->is_in_doubt =
        options.origin != COLUMN_FROM_EVENT ||
        (history.is_added ? !history.has_old_value
                          : !column->nullable || options.sent_default || options.generated_as);
}

static bool has_same_key(const LayoutChange *change)
{
    bool same = change->old.key_count == change->next.key_count;
    for (size_t i = 0; same && i < change->old.key_count; i++)
        same = change->columns[change->next.key[i]].from == change->old.key[i];
    return same;
}

/*
 * Whether an old column is gone, and a new one has come of which the history knows nothing. No
 * worker has then compared the two definitions, and the column may only have been renamed.
 */
static bool may_hide_rename(const LayoutChange *change)
{
    size_t kept_count = 0;
    bool has_unexplained = false;
    for (size_t i = 0; i < change->next.column_count; i++) {
        const LayoutColumn *next = &change->next.columns[i];
        if (change->columns[i].from != NO_OLD_COLUMN)
            kept_count++;
        else if (!next->is_added && next->origin == COLUMN_FROM_EVENT)
            has_unexplained = true;
    }
    return has_unexplained && kept_count < change->old.column_count;
}

bool layout_change_find(Arena *arena, const MirrorLayout *old, const SourceDef *source,
                        LayoutChange *out)
{
    *out = (LayoutChange){ .old = *old,
                           .next = mirror_layout_of(arena, source),
                           .columns = ARENA_NEW(arena, ColumnConversion, source->schema.count),
                           .is_conversion = old->column_count != source->schema.count };
    out->next.id = old->id;
    out->next.conversion_count = old->conversion_count;
    match_columns(arena, source, out);
    for (size_t i = 0; i < out->next.column_count; i++) {
        ColumnConversion *conversion = &out->columns[i];
        LayoutColumn *next = &out->next.columns[i];
        if (conversion->from == NO_OLD_COLUMN) {
            fill_column(arena, source, i, conversion);
        } else {
            const LayoutColumn *before = &old->columns[conversion->from];
            conversion->is_checked = before->nullable && !next->nullable;
            next->is_unread = before->is_unread;
            if (before->encoding != next->encoding ||
                !convert_type(before, source->schema.columns[i].type, conversion))
                return false;
        }
        out->is_conversion |= conversion->from != i || conversion->is_recast;
    }
    return old->column_count && old->modes_hash == out->next.modes_hash && has_same_key(out) &&
           !may_hide_rename(out);
}

static bool has_column(const MirrorLayout *layout, const char *name)
{
    for (size_t i = 0; i < layout->column_count; i++) {
        if (strcmp(layout->columns[i].name, name) == 0)
            return true;
    }
    return false;
}

static bool is_doubtful_name(ColumnHistory history, const char *name)
{
    for (size_t i = 0; i < history.doubtful_name_count; i++) {
        if (strcmp(history.former_names[i], name) == 0)
            return true;
    }
    return false;
}

/*
 * A column that takes a name is in doubt if events have had a field of that name, whose values the
 * mirror did not store there. Without a schema, a decimal's bytes do not say at which scale they
 * were written, and the mirror may have read some at the wrong one.
 */
void layout_change_find_doubts(LayoutChange *change, const SourceDef *source, Store *store,
                               const char *prefix)
{
    for (size_t i = 0; i < change->next.column_count; i++) {
        ColumnConversion *conversion = &change->columns[i];
        LayoutColumn *next = &change->next.columns[i];
        const LayoutColumn *old =
            conversion->from == NO_OLD_COLUMN ? NULL : &change->old.columns[conversion->from];
        bool takes_name = !old || strcmp(old->name, next->name) != 0;
        if (takes_name && next->origin != COLUMN_GENERATED &&
            (next->origin != COLUMN_FROM_EVENT || has_column(&change->old, next->name) ||
             add_columns_may_have_seen(store, prefix, next->name)))
            conversion->is_in_doubt = next->is_unread = true;
        if (old && takes_name && is_doubtful_name(source_column_history(source, i), old->name))
            conversion->is_in_doubt = true;
        if (old && ELEMENT_OF(old->type.id) == TYPE_NUMERIC && old->type.mod >= 0 &&
            source->decimal_handling == DECIMAL_PRECISE && scale_differs(old->type, next->type) &&
            mirror_has_read_without_schema(store, prefix))
            conversion->is_in_doubt = true;
        change->is_conversion |= conversion->is_in_doubt;
    }
}

/* An enum or a carried value is stored as text is. */
MirrorConversion layout_change_conversion(Arena *arena, const LayoutChange *change,
                                          const SourceDef *source, Store *store, const char *prefix)
{
    Schema old = { ARENA_NEW(arena, Column, change->old.column_count), change->old.column_count };
    for (size_t i = 0; i < old.count; i++) {
        const LayoutColumn *column = &change->old.columns[i];
        Type text = type_of(type_is_array(column->type.id) ? ARRAY_OF(TYPE_TEXT) : TYPE_TEXT);
        old.columns[i] =
            (Column){ column->name, type_is_standard(column->type) ? column->type : text,
                      column->nullable };
    }
    return (MirrorConversion){ store, prefix, old, source, change->columns };
}
