/* Presents the JSON of a worker's replies as grids of rows. */
#include "freshet/base/amounts.h"
#include "freshet/base/json_text.h"
#include "grid.h"

static const char *cell_text(Arena *arena, const json_t *value, GridFieldKind kind)
{
    if (json_is_number(value) && kind == FIELD_DURATION_MS)
        return duration_text(arena, json_number_value(value));
    if (json_is_number(value) && kind == FIELD_BYTES)
        return size_text(arena, json_number_value(value));
    if (json_is_number(value) && kind == FIELD_SHARE)
        return arena_printf(arena, "%.0f%%", 100 * json_number_value(value));
    if (json_is_number(value))
        return arena_printf(arena, "%.0f", json_number_value(value));
    if (json_is_boolean(value))
        return json_is_true(value) ? "yes" : "no";
    return json_string_value(value);
}

static bool next_row(TextGrid *grid)
{
    JsonGrid *self = (JsonGrid *)grid;
    const json_t *row = json_array_get(self->rows, self->at++);
    arena_reset(&self->text);
    for (size_t i = 0; row && i < grid->width; i++) {
        const GridField *field = self->fields ? &self->fields[i] : NULL;
        grid->cells[i] =
            field ? cell_text(&self->text, json_object_get(row, field->member), field->kind)
                  : json_string_value(json_array_get(row, i));
    }
    return row != NULL;
}

static void rewind_rows(TextGrid *grid)
{
    ((JsonGrid *)grid)->at = 0;
}

static void begin(JsonGrid *out, const json_t *rows, size_t width)
{
    *out = (JsonGrid){ .grid = { .next = next_row, .rewind = rewind_rows }, .rows = rows };
    grid_allocate(&out->grid, &out->layout, width);
}

static bool is_numeric(const char *type)
{
    static const char *const names[] = { "smallint", "integer",          "bigint",
                                         "real",     "double precision", "numeric" };
    for (size_t i = 0; i < COUNT_OF(names) && !strchr(type, '['); i++) {
        if (bytes_equal(bytes_of(type, strcspn(type, "(")), bytes_str(names[i])))
            return true;
    }
    return false;
}

void json_grid_of_result(JsonGrid *out, const json_t *result)
{
    const json_t *columns = json_object_get(result, "columns");
    begin(out, json_object_get(result, "rows"), json_array_size(columns));
    for (size_t i = 0; i < out->grid.width; i++) {
        out->grid.names[i] = json_text_at(json_array_get(columns, i), "name", "");
        out->grid.numeric[i] = is_numeric(json_text_at(json_array_get(columns, i), "type", ""));
    }
}

void json_grid_of_objects(JsonGrid *out, const json_t *objects, const GridField *fields)
{
    size_t width = 0;
    while (fields[width].title)
        width++;
    begin(out, objects, width);
    out->fields = fields;
    for (size_t i = 0; i < width; i++) {
        out->grid.names[i] = fields[i].title;
        out->grid.numeric[i] = fields[i].kind != FIELD_TEXT;
    }
}

void json_grid_free(JsonGrid *grid)
{
    arena_free(&grid->layout);
    arena_free(&grid->text);
}

size_t grid_print_objects(const json_t *objects, const GridField *fields)
{
    JsonGrid grid;
    json_grid_of_objects(&grid, objects, fields);
    size_t count = grid_print_aligned(&grid.grid);
    json_grid_free(&grid);
    return count;
}
