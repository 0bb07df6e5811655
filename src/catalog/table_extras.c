/*
 * Parses and prints the lists of column comments, indexes and grants. The lists hold only names and
 * quoted text, so nothing in them is ever run as SQL.
 */
#include "freshet/catalog/table_extras.h"

#include <strings.h>

#include "freshet/catalog/name.h"

typedef struct ListScanner {
    Arena *arena;
    const char *at;
    const char *example; /* an example of the list, for the hint */
    TableExtras *out;
    Error *err;
} ListScanner;

static char peek(ListScanner *scanner)
{
    scanner->at += strspn(scanner->at, " \t\r\n");
    return *scanner->at;
}

static bool skip(ListScanner *scanner, char symbol)
{
    bool found = peek(scanner) == symbol;
    scanner->at += found;
    return found;
}

static bool refuse(const ListScanner *scanner)
{
    if (*scanner->at)
        error_fill(scanner->err, SQLSTATE_SYNTAX_ERROR, "syntax error in the list, at \"%.20s\"",
                   scanner->at);
    else
        error_fill(scanner->err, SQLSTATE_SYNTAX_ERROR, "the list ends too soon");
    return false;
}

static const char *take_name(ListScanner *scanner)
{
    peek(scanner);
    return name_take_part(scanner->arena, &scanner->at, scanner->err);
}

static bool read_list(ListScanner scanner, bool (*read_item)(ListScanner *))
{
    bool ok = true;
    for (bool more = peek(&scanner) != '\0'; ok && more; more = skip(&scanner, ','))
        ok = read_item(&scanner);
    if (ok && (!peek(&scanner) || refuse(&scanner)))
        return true;
    scanner.err->position = 0;
    error_hint(scanner.err, "Write it as in: %s", scanner.example);
    return false;
}

static bool read_comment(ListScanner *scanner)
{
    const char *column = take_name(scanner);
    if (!column)
        return false;
    if (!skip(scanner, '=') || !skip(scanner, '\''))
        return refuse(scanner);
    char *text = arena_alloc(scanner->arena, strlen(scanner->at) + 1), *end = text;
    for (; scanner->at[0] != '\'' || scanner->at[1] == '\''; scanner->at++) {
        if (!*scanner->at)
            return refuse(scanner);
        *end++ = *scanner->at;
        scanner->at += *scanner->at == '\'';
    }
    scanner->at++;
    *end = '\0';
    table_extras_set_comment(scanner->arena, scanner->out, column, text);
    return true;
}

static bool read_index_column(ListScanner *scanner, IndexDef *index)
{
    IndexColumn *column = ARENA_PUSH(scanner->arena, index->columns, index->column_count);
    *column = (IndexColumn){ .name = take_name(scanner) };
    peek(scanner);
    column->descending = strncasecmp(scanner->at, "desc", 4) == 0;
    scanner->at += column->descending ? 4 : strncasecmp(scanner->at, "asc", 3) == 0 ? 3 : 0;
    return column->name != NULL;
}

static bool read_index(ListScanner *scanner)
{
    TableExtras *out = scanner->out;
    IndexDef *index = ARENA_PUSH(scanner->arena, out->indexes, out->index_count);
    *index = (IndexDef){ .method = "btree" };
    if (!skip(scanner, '(')) {
        if (!read_index_column(scanner, index))
            return false;
        if (!skip(scanner, '('))
            return true;
        *index = (IndexDef){ .method = index->columns[0].name };
    }
    do {
        if (!read_index_column(scanner, index))
            return false;
    } while (skip(scanner, ','));
    return skip(scanner, ')') || refuse(scanner);
}

static bool read_grantee(ListScanner *scanner)
{
    const char *role = take_name(scanner);
    if (role)
        table_extras_set_grant(scanner->arena, scanner->out, role, true);
    return role != NULL;
}

bool table_extras_parse_comments(Arena *arena, const char *text, TableExtras *out, Error *err)
{
    return read_list((ListScanner){ arena, text, "id = 'the key', total = 'in euros'", out, err },
                     read_comment);
}

bool table_extras_parse_indexes(Arena *arena, const char *text, TableExtras *out, Error *err)
{
    return read_list((ListScanner){ arena, text, "id, (day, total DESC), gin (tags)", out, err },
                     read_index);
}

bool table_extras_parse_grants(Arena *arena, const char *text, TableExtras *out, Error *err)
{
    return read_list((ListScanner){ arena, text, "analysts, \"Sales\", PUBLIC", out, err },
                     read_grantee);
}

static const char *finish(Arena *arena, Buf *list)
{
    const char *text = list->len ? arena_string(arena, buf_bytes(list)) : NULL;
    buf_free(list);
    return text;
}

const char *table_extras_print_comments(Arena *arena, const TableExtras *extras)
{
    Buf list = { 0 };
    for (size_t i = 0; i < extras->comment_count; i++) {
        buf_put_str(&list, i ? ", " : "");
        name_quote_part(extras->comments[i].column, &list);
        buf_put_str(&list, " = '");
        for (const char *at = extras->comments[i].text; *at; at++)
            buf_printf(&list, "%s%c", *at == '\'' ? "'" : "", *at);
        buf_put_byte(&list, '\'');
    }
    return finish(arena, &list);
}

const char *table_extras_print_grants(Arena *arena, const TableExtras *extras)
{
    Buf list = { 0 };
    for (size_t i = 0; i < extras->grantee_count; i++) {
        buf_put_str(&list, i ? ", " : "");
        name_quote_part(extras->grantees[i], &list);
    }
    return finish(arena, &list);
}

void table_extras_set_comment(Arena *arena, TableExtras *extras, const char *column,
                              const char *text)
{
    size_t kept = 0;
    for (size_t i = 0; i < extras->comment_count; i++) {
        if (strcmp(extras->comments[i].column, column) != 0)
            extras->comments[kept++] = extras->comments[i];
    }
    extras->comment_count = kept;
    if (text)
        *ARENA_PUSH(arena, extras->comments, extras->comment_count) =
            (ColumnComment){ column, text };
}

void table_extras_set_grant(Arena *arena, TableExtras *extras, const char *role, bool granted)
{
    size_t kept = 0;
    for (size_t i = 0; i < extras->grantee_count; i++) {
        if (strcmp(extras->grantees[i], role) != 0)
            extras->grantees[kept++] = extras->grantees[i];
    }
    extras->grantee_count = kept;
    if (granted)
        *ARENA_PUSH(arena, extras->grantees, extras->grantee_count) = role;
}

static bool has_column(const Schema *schema, const char *name)
{
    for (size_t i = 0; i < schema->count; i++) {
        if (strcmp(schema->columns[i].name, name) == 0)
            return true;
    }
    return false;
}

const char *table_extras_unknown_column(const TableExtras *extras, const Schema *schema)
{
    for (size_t i = 0; i < extras->comment_count; i++) {
        if (!has_column(schema, extras->comments[i].column))
            return extras->comments[i].column;
    }
    for (size_t i = 0; i < extras->index_count; i++) {
        const IndexDef *index = &extras->indexes[i];
        for (size_t n = 0; n < index->column_count; n++) {
            if (!has_column(schema, index->columns[n].name))
                return index->columns[n].name;
        }
    }
    return NULL;
}
