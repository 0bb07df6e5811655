/*
 * Takes the text of a source's columns apart, and puts it together again with what other statements
 * have added. It looks only at tokens: the grammar reads the result later, and finds any mistakes.
 */
#include "freshet/catalog/name.h"
#include "script_internal.h"
#include "sql/ddl/span_builder.h"

/* What can follow a column's DEFAULT expression. */
#define CLAUSE_STARTS "NOT NULL|CONSTRAINT|CHECK|UNIQUE|PRIMARY KEY|REFERENCES|COLLATE|GENERATED"
#define TABLE_CONSTRAINT_STARTS                                                                    \
    "CONSTRAINT|PRIMARY|CHECK|UNIQUE|FOREIGN|EXCLUDE (|EXCLUDE USING|LIKE|NOT"

typedef struct ListReader {
    Arena *arena;
    const Span *span; /* the tokens' offsets are in its text */
    Name table;
    ColumnList *list;
    Error *err;
} ListReader;

static Span slice(const ListReader *reader, const SqlToken *first, const SqlToken *end)
{
    return first < end ? span_slice(reader->arena, reader->span, first->offset, token_end(end - 1))
                       : (Span){ 0 };
}

static bool name_of_token(const ListReader *reader, const SqlToken *token, Span *out)
{
    *out = slice(reader, token, token + 1);
    out->text = ddl_token_name(reader->arena, token, reader->err);
    return out->text || span_locate_error(reader->span, reader->err);
}

/* Moves past one token, or past everything in parentheses. */
static void step(DdlReader *cursor)
{
    const SqlToken *end = next_is(cursor, 0, "(") ? parentheses_end(cursor->at, cursor->end) : NULL;
    cursor->at = end ? end : cursor->at + 1;
}

static Span take_default(const ListReader *reader, DdlReader *cursor)
{
    const SqlToken *first = cursor->at;
    while (cursor->at < cursor->end && !next_are(cursor, CLAUSE_STARTS))
        step(cursor);
    return slice(reader, first, cursor->at);
}

bool column_list_add_key(ColumnList *list, const KeyColumns *key, Name table, Error *err)
{
    if (list->key.count)
        return span_error(&key->place, err, SQLSTATE_INVALID_DEFINITION,
                          "multiple primary keys for source \"%s\" are not allowed", table.display);
    list->key = *key;
    return true;
}

/* Reads what follows PRIMARY KEY. `column` is the column that it is a clause of, if any. */
static bool take_key(const ListReader *reader, DdlReader *cursor, const Span *column)
{
    KeyColumns key = { .place = slice(reader, cursor->at - 2, cursor->at) };
    if (column) {
        *ARENA_PUSH(reader->arena, key.names, key.count) = *column;
    } else {
        while (cursor->end - cursor->at > 1 && skip_any(cursor, key.count ? "," : "(")) {
            if (!name_of_token(reader, cursor->at++,
                               ARENA_PUSH(reader->arena, key.names, key.count)))
                return false;
        }
        if (!skip_if(cursor, ")"))
            return span_error(&key.place, reader->err, SQLSTATE_SYNTAX_ERROR,
                              "a primary key needs a list of columns");
    }
    for (bool more = true; more;) {
        bool defers = skip_any(cursor, "DEFERRABLE|INITIALLY DEFERRED");
        key.is_deferrable |= defers;
        more = defers || skip_any(cursor, "NOT DEFERRABLE|INITIALLY IMMEDIATE");
    }
    return column_list_add_key(reader->list, &key, reader->table, reader->err);
}

static bool read_entry(const ListReader *reader, DdlReader cursor)
{
    const SqlToken *first = cursor.at;
    Span name = { 0 };
    if (!next_are(&cursor, TABLE_CONSTRAINT_STARTS) && !name_of_token(reader, cursor.at++, &name))
        return false;
    ListEntry entry = { .name = name.text, .before_key = slice(reader, first, cursor.end) };
    while (cursor.at < cursor.end) {
        const SqlToken *clause = cursor.at;
        if (next_is(&cursor, 0, "CONSTRAINT") && next_is(&cursor, 2, "PRIMARY"))
            cursor.at += 2;
        if (skip_any(&cursor, "PRIMARY KEY")) {
            if (!take_key(reader, &cursor, name.text ? &name : NULL))
                return false;
            if (!name.text)
                return true;
            entry.before_key = slice(reader, first, clause);
            entry.after_key = slice(reader, cursor.at, cursor.end);
        } else if (!name.text && skip_any(&cursor, "NOT NULL") && cursor.at < cursor.end) {
            Span column;
            if (!name_of_token(reader, cursor.at++, &column))
                return false;
            entry.not_null_column = column.text;
        } else if (skip_if(&cursor, "DEFAULT")) {
            entry.default_value = take_default(reader, &cursor);
        } else if (!skip_any(&cursor, "BY DEFAULT|SET DEFAULT|SET NULL|NOT NULL")) {
            entry.says_null |= next_is(&cursor, 0, "NULL");
            step(&cursor);
        }
    }
    *ARENA_PUSH(reader->arena, reader->list->entries, reader->list->count) = entry;
    return true;
}

static bool read_entries(const ListReader *reader, const SqlTokens *tokens)
{
    const SqlToken *end = tokens->items + tokens->count;
    for (const SqlToken *at = tokens->items; tokens->count;) {
        DdlReader entry = { .at = at, .end = list_entry_end(at, end) };
        if (entry.at == entry.end) {
            error_fill(reader->err, SQLSTATE_SYNTAX_ERROR, "syntax error: expected a column");
            reader->err->position = MIN(at, end - 1)->offset + 1;
            return span_locate_error(reader->span, reader->err);
        }
        if (!read_entry(reader, entry))
            return false;
        if (entry.end == end)
            break;
        at = entry.end + 1;
    }
    return true;
}

ColumnList *column_list_of(Arena *arena, ScriptRelation *relation, Error *err)
{
    if (relation->columns)
        return relation->columns;
    const RawOption *option = raw_def_option(&relation->raw_def, "columns");
    ColumnList *list = ARENA_NEW(arena, ColumnList, 1);
    if (!option || !option->value.text)
        return relation->columns = list;
    Arena scratch = { 0 };
    SqlTokens tokens;
    ListReader reader = { arena, &option->value, relation->raw_def.name, list, err };
    bool ok = parse_tokens(&scratch, bytes_str(option->value.text), &tokens, err)
                  ? read_entries(&reader, &tokens)
                  : span_locate_error(&option->value, err);
    arena_free(&scratch);
    return relation->columns = ok ? list : NULL;
}

ListEntry *column_list_find(const ColumnList *list, const char *name)
{
    for (size_t i = 0; name && i < list->count; i++) {
        if (list->entries[i].name && strcmp(list->entries[i].name, name) == 0)
            return &list->entries[i];
    }
    return NULL;
}

/* The later declaration of a column replaces the earlier, but keeps its default. */
static void merge_entry(Arena *arena, ColumnList *list, ListEntry entry)
{
    ListEntry *earlier = column_list_find(list, entry.name);
    if (earlier && earlier->default_value.text && !entry.default_value.text) {
        entry.default_value = earlier->default_value;
        entry.adds_default = true;
    }
    *(earlier ? earlier : ARENA_PUSH(arena, list->entries, list->count)) = entry;
}

void column_list_inherit(Arena *arena, ColumnList *list, ColumnList *const *parents, size_t count)
{
    ColumnList merged = { .key = list->key, .has_inherited = true };
    for (size_t i = 0; i < count; i++) {
        for (size_t n = 0; n < parents[i]->count; n++) {
            if (parents[i]->entries[n].name)
                merge_entry(arena, &merged, parents[i]->entries[n]);
        }
    }
    for (size_t i = 0; i < list->count; i++) {
        /* PostgreSQL 18 dumps an inherited column's NOT NULL in a form that the grammar lacks. */
        ListEntry *column = column_list_find(&merged, list->entries[i].not_null_column);
        if (column)
            column->adds_not_null = true;
        else
            merge_entry(arena, &merged, list->entries[i]);
    }
    *list = merged;
}

static void put_entry(SpanBuilder *out, const ListEntry *entry)
{
    const Span *place = &entry->before_key;
    span_builder_add(out, &entry->before_key);
    span_builder_add_text(out, entry->after_key.text ? " " : "", place);
    span_builder_add(out, &entry->after_key);
    if (entry->adds_not_null && !entry->says_null)
        span_builder_add_text(out, " NOT NULL", place);
    if (entry->adds_default) {
        span_builder_add_text(out, " DEFAULT (", &entry->default_value);
        span_builder_add(out, &entry->default_value);
        span_builder_add_text(out, ")", &entry->default_value);
    }
}

static void put_key(SpanBuilder *out, Arena *arena, const KeyColumns *key)
{
    for (size_t i = 0; i < key->count; i++) {
        span_builder_add_text(out, i ? ", " : ",\n    PRIMARY KEY (", &key->place);
        span_builder_add_text(out, name_quoted_part(arena, key->names[i].text), &key->names[i]);
    }
    if (key->count)
        span_builder_add_text(out, key->is_deferrable ? ") DEFERRABLE" : ")", &key->place);
}

void column_list_store(Arena *arena, ScriptRelation *relation)
{
    const ColumnList *list = relation->columns;
    RawOption *option = (RawOption *)raw_def_option(&relation->raw_def, "columns");
    if (!list || !list->count || !option)
        return;
    SpanBuilder out = { .home = option->value };
    for (size_t i = 0; i < list->count; i++) {
        span_builder_add_text(&out, i ? ",\n    " : "", &list->entries[i].before_key);
        put_entry(&out, &list->entries[i]);
    }
    put_key(&out, arena, &list->key);
    option->value = span_builder_finish(&out, arena);
}
