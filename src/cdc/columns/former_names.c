/*
 * A column's former name may since have gone to another column. A row that has that name, and not
 * the new one, is older than the rename. So the renamed column takes the field from the other,
 * which then looks for a former name of its own.
 *
 * A row that has both names, of which only the new one is declared, is ambiguous. Either it is
 * older than the rename, and the new name was that of a column which has been dropped. Or it is
 * newer, and a column has been added under the former name.
 */
#include "former_names.h"

#include <strings.h>

#include "cdc/decode/column_match.h"
#include "cdc/decode/field_name.h"
#include "freshet/catalog/column_history.h"

/* Returns the count of fields if there is none. An exact match is preferred. */
static size_t find_field(FieldMatch row, const char *name, Arena *arena)
{
    for (size_t i = 0; i < row.count; i++) {
        if (bytes_equal(row.names[i], bytes_str(name)))
            return i;
    }
    for (Sanitising how = 0; how < SANITISE_COUNT; how++) {
        const char *alias = field_name_sanitise(how, name, arena);
        for (size_t i = 0; i < row.count; i++) {
            if (strcasecmp(arena_string(arena, row.names[i]), alias) == 0)
                return i;
        }
    }
    return row.count;
}

/* `is_settled` says which fields have been matched by a former name. */
static bool take_former_field(const SourceDef *source, FieldMatch row, size_t column,
                              bool *is_settled, Arena *arena)
{
    ColumnHistory history = source_column_history(source, column);
    for (size_t i = history.former_name_count; i-- > 0;) {
        size_t field = find_field(row, history.former_names[i], arena);
        if (field == row.count || is_settled[field])
            continue;
        if (row.columns[field] < source->schema.count)
            row.found[row.columns[field]] = false;
        row.columns[field] = column;
        row.ambiguous[column] = i < history.doubtful_name_count;
        return row.found[column] = is_settled[field] = true;
    }
    return false;
}

static bool check_inferred(const SourceDef *source, FieldMatch row, size_t column, Arena *arena,
                           Error *err)
{
    ColumnHistory history = source_column_history(source, column);
    if (!history.rename_is_inferred)
        return true;
    const char *name = source->schema.columns[column].name;
    const char *former = history.former_names[history.former_name_count - 1];
    size_t field = find_field(row, former, arena);
    if (field == row.count || row.columns[field] < source->schema.count)
        return true;
    error_fill(err, SQLSTATE_AMBIGUOUS_COLUMN,
               "column \"%s\" was taken for a new name of \"%s\", but the event has both", name,
               former);
    error_hint(err, "If it is another column, drop it from the source and then add it. If it is "
                    "not, list it in renamed_columns.");
    return false;
}

/*
 * Takes the row for an older one, since the user can end the other case by declaring the added
 * column. A key keeps its field, which identifies the row.
 */
static void prefer_former_field(const SourceDef *source, FieldMatch row, size_t column,
                                Arena *arena)
{
    ColumnHistory history = source_column_history(source, column);
    size_t width = source->schema.count, own = 0;
    while (own < row.count && row.columns[own] != column)
        own++;
    for (size_t i = history.former_name_count;
         own < row.count && i-- > history.doubtful_name_count;) {
        size_t field = find_field(row, history.former_names[i], arena);
        if (field == row.count || row.columns[field] < width || column_is_in_key(source, column))
            continue;
        row.columns[own] = width;
        row.columns[own = field] = column;
        row.ambiguous[column] = true;
    }
}

bool former_names_match(const SourceDef *source, FieldMatch row, Error *err)
{
    Arena arena = { 0 };
    bool *is_settled = ARENA_NEW(&arena, bool, row.count), ok = true;
    for (bool took = true; took;) {
        took = false;
        for (size_t column = 0; column < source->schema.count; column++)
            took |=
                !row.found[column] && take_former_field(source, row, column, is_settled, &arena);
    }
    for (size_t column = 0; ok && column < source->schema.count; column++) {
        ok = check_inferred(source, row, column, &arena, err);
        if (source_column_history(source, column).former_name_count)
            prefer_former_field(source, row, column, &arena);
    }
    arena_free(&arena);
    return ok;
}
