/* Helps to record the history of a column, and finds a placeholder for one of any type. */
#include "freshet/catalog/column_history.h"

#include "freshet/types/array.h"
#include "freshet/types/named.h"

Value column_placeholder(Arena *arena, const Column *column)
{
    static const char *const texts[] = { "0", "1970-01-01 00:00:00+00", "0.0.0.0",
                                         "00000000-0000-0000-0000-000000000000" };
    Type type = column->type;
    if (column->nullable)
        return VALUE_NULL;
    if (type_is_array(type.id))
        return array_empty();
    if (type_is_enum(type.id) && type_definition(type)->label_count)
        return value_of_bytes(bytes_str(type_definition(type)->labels[0]));
    type.mod = -1;
    for (size_t i = 0; i < COUNT_OF(texts); i++) {
        Error ignored = { 0 };
        Value value;
        if (value_parse(type, bytes_str(texts[i]), NULL, arena, &value, &ignored))
            return value;
        error_clear(&ignored);
    }
    return VALUE_NULL;
}

ColumnHistory *source_edit_history(Arena *arena, SourceDef *source, size_t column)
{
    ColumnOptions *options = &source->column_options[column];
    if (!options->history)
        options->history = ARENA_NEW(arena, ColumnHistory, 1);
    return (ColumnHistory *)options->history;
}

void raw_def_replace_option(Arena *arena, RawDef *raw_def, const char *name, const char *value)
{
    Span at_name = raw_def->place, text = raw_def->place;
    at_name.text = name;
    text.text = value;
    text.offsets = at_name.offsets = NULL;
    raw_def_set_option(arena, raw_def, name, NULL);
    if (value)
        raw_def_add_option(arena, raw_def, at_name, text);
}
