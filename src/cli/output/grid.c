/*
 * Prints rows as aligned text, expanded records or CSV. As in psql, a cell with line breaks takes
 * several lines, and each but the last ends with "+".
 */
#include "grid.h"

#include <locale.h>
#include <stdio.h>
#include <unistd.h>
#include <wchar.h>

#include "freshet/base/json_text.h"
#include "freshet/base/log.h"
#include "freshet/types/utf8.h"

typedef enum Alignment { ALIGN_LEFT, ALIGN_CENTRE, ALIGN_RIGHT } Alignment;

typedef struct GridLayout {
    Arena arena;
    Buf shown;
    locale_t utf8; /* for wcwidth */
    locale_t previous;
} GridLayout;

static GridLayout layout_begin(void)
{
    GridLayout layout = { .utf8 = newlocale(LC_CTYPE_MASK, "C.UTF-8", (locale_t)0) };
    layout.previous = uselocale(layout.utf8);
    return layout;
}

static void layout_end(GridLayout *layout)
{
    uselocale(layout->previous);
    if (layout->utf8)
        freelocale(layout->utf8);
    arena_free(&layout->arena);
    buf_free(&layout->shown);
}

void print_line(FILE *out, const char *label, const char *text)
{
    Buf shown = { 0 };
    for (int indent = (int)strlen(label); text; label = "") {
        size_t len = strcspn(text, "\n");
        shown.len = 0;
        log_escape(bytes_of(text, len), &shown);
        fprintf(out, "%*s%s\n", indent, label, buf_str(&shown));
        text = text[len] ? text + len + 1 : NULL;
    }
    buf_free(&shown);
}

/* JSON need not escape the control characters from U+0080, and some terminals act on them. */
size_t print_json_flags(void)
{
    return isatty(STDOUT_FILENO) ? JSON_ENSURE_ASCII : 0;
}

void print_json(const json_t *value, bool indented)
{
    Buf out = { 0 };
    json_put(&out, value, print_json_flags() | (indented ? JSON_INDENT(2) : 0));
    puts(buf_str(&out));
    buf_free(&out);
}

void grid_allocate(TextGrid *grid, Arena *arena, size_t width)
{
    grid->width = width;
    grid->names = ARENA_NEW(arena, const char *, width);
    grid->cells = ARENA_NEW(arena, const char *, width);
    grid->numeric = ARENA_NEW(arena, bool, width);
    grid->widths = ARENA_NEW(arena, size_t, width);
}

/* Moves a line from `*rest`, which is NULL after the last, to `shown`. Returns its width. */
static size_t take_line(GridLayout *layout, const char **rest)
{
    const char *text = *rest ? *rest : "";
    size_t len = strcspn(text, "\n");
    *rest = text[len] ? text + len + 1 : NULL;
    layout->shown.len = 0;
    log_escape(bytes_of(text, len), &layout->shown);
    size_t width = 0;
    for (Bytes left = buf_bytes(&layout->shown); left.len;) {
        int columns = wcwidth((wchar_t)utf8_take(&left));
        width += columns < 0 ? 1 : (size_t)columns;
    }
    return width;
}

static void widen(GridLayout *layout, const char *cell, size_t *width)
{
    while (cell) {
        size_t line_width = take_line(layout, &cell);
        *width = MAX(*width, line_width);
    }
}

static void put_cell_line(GridLayout *layout, const char **rest, size_t width, Alignment alignment,
                          bool last)
{
    int spare = (int)(width - take_line(layout, rest));
    int before = alignment == ALIGN_CENTRE ? spare / 2 : alignment == ALIGN_RIGHT ? spare : 0;
    printf("%*s%s", before, "", buf_str(&layout->shown));
    if (*rest || !last)
        printf("%*s%c", spare - before, "", *rest ? '+' : ' ');
}

static void put_row(GridLayout *layout, const TextGrid *grid, const char **cells,
                    const size_t *widths, const char **rests)
{
    memcpy(rests, cells, grid->width * sizeof *rests);
    for (bool more = true; more;) {
        more = false;
        for (size_t i = 0; i < grid->width; i++) {
            fputs(i ? "| " : " ", stdout);
            Alignment alignment = cells == grid->names ? ALIGN_CENTRE
                                  : grid->numeric[i]   ? ALIGN_RIGHT
                                                       : ALIGN_LEFT;
            put_cell_line(layout, &rests[i], widths[i], alignment, i + 1 == grid->width);
            more |= rests[i] != NULL;
        }
        putchar('\n');
    }
}

static void put_dashes(size_t count, char end)
{
    while (count--)
        putchar('-');
    putchar(end);
}

size_t grid_print_aligned(TextGrid *grid)
{
    GridLayout layout = layout_begin();
    size_t *widths = grid->widths;
    const char **rests = ARENA_NEW(&layout.arena, const char *, grid->width);
    size_t count = 0;
    for (size_t i = 0; i < grid->width; i++)
        widen(&layout, grid->names[i], &widths[i]);
    for (; grid->next(grid); count++) {
        for (size_t i = 0; i < grid->width; i++)
            widen(&layout, grid->cells[i], &widths[i]);
    }

    if (grid->rows_before == 0) {
        put_row(&layout, grid, grid->names, widths, rests);
        for (size_t i = 0; i < grid->width; i++)
            put_dashes(widths[i] + 2, i + 1 < grid->width ? '+' : '\n');
    }
    for (grid->rewind(grid); grid->next(grid);)
        put_row(&layout, grid, grid->cells, widths, rests);
    layout_end(&layout);
    return count;
}

size_t grid_print_expanded(TextGrid *grid)
{
    GridLayout layout = layout_begin();
    size_t name_width = 0;
    for (size_t i = 0; i < grid->width; i++)
        widen(&layout, grid->names[i], &name_width);
    size_t count = 0;
    while (grid->next(grid)) {
        printf("-[ RECORD %zu ]-\n", grid->rows_before + ++count);
        for (size_t i = 0; i < grid->width; i++) {
            const char *name = grid->names[i];
            const char *value = grid->cells[i];
            size_t width = 0;
            widen(&layout, value, &width);
            while (name || value) {
                put_cell_line(&layout, &name, name_width, ALIGN_LEFT, false);
                fputs("| ", stdout);
                put_cell_line(&layout, &value, width, ALIGN_LEFT, true);
                putchar('\n');
            }
        }
    }
    layout_end(&layout);
    return count;
}

void grid_print_count(size_t count)
{
    printf("(%zu row%s)\n", count, count == 1 ? "" : "s");
}

/* `escaped` is working space, or NULL to write values as they are. */
static void put_csv_line(const char **cells, size_t width, Buf *escaped)
{
    for (size_t i = 0; i < width; i++) {
        const char *cell = cells[i] ? cells[i] : "";
        bool quoted = (cells[i] && !*cell) || strpbrk(cell, ",\"\r\n") ||
                      (width == 1 && strcmp(cell, "\\.") == 0);
        if (escaped) {
            escaped->len = 0;
            log_escape(bytes_str(cell), escaped);
            cell = buf_str(escaped);
        }
        fputs(i ? "," : "", stdout);
        fputs(quoted ? "\"" : "", stdout);
        for (const char *quote; (quote = strchr(cell, '"')); cell = quote + 1) {
            fwrite(cell, 1, (size_t)(quote - cell), stdout);
            fputs("\"\"", stdout);
        }
        fputs(cell, stdout);
        fputs(quoted ? "\"" : "", stdout);
    }
    putchar('\n');
}

void grid_print_csv(TextGrid *grid, bool with_header)
{
    Buf space = { 0 };
    Buf *escaped = isatty(STDOUT_FILENO) ? &space : NULL;
    if (with_header)
        put_csv_line(grid->names, grid->width, escaped);
    while (grid->next(grid))
        put_csv_line(grid->cells, grid->width, escaped);
    buf_free(&space);
}
