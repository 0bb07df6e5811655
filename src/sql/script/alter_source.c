/*
 * An action edits the text of the source's columns. An added column is also listed in the option
 * added_columns, and a renamed one in renamed_columns, so that older events can still be read.
 */
#include "alter_source.h"

#include <assert.h>

#include "freshet/base/suggest.h"
#include "freshet/catalog/column_history.h"
#include "freshet/catalog/name.h"
#include "script_internal.h"
#include "sql/ddl/span_builder.h"

#define SYNTAX_HINT                                                                                \
    "Write ALTER SOURCE name action [, ...], where an action is ADD [COLUMN] [IF NOT EXISTS] "     \
    "column type [DEFAULT value], DROP [COLUMN] [IF EXISTS] column, RENAME [COLUMN] old TO new, "  \
    "ALTER [COLUMN] column TYPE type, or ADD PRIMARY KEY (column, ...)."

/* What can follow a column's type. */
#define AFTER_TYPE                                                                                 \
    "NOT NULL|NULL|DEFAULT|CONSTRAINT|CHECK|UNIQUE|PRIMARY KEY|REFERENCES|GENERATED|COMPRESSION"

bool at_source_change(const DdlReader *reader)
{
    return next_are(reader, "ADD|DROP|ALTER|RENAME") &&
           (!next_are(reader, "RENAME TO") || next_is(reader, 2, "TO"));
}

static Span take_rest(DdlReader *action)
{
    Span rest = span_between(action, action->at->offset, token_end(action->end - 1));
    action->at = action->end;
    return rest;
}

static bool read_add(DdlReader *action, SourceChange *change)
{
    if (next_is(action, 0, "CONSTRAINT") && next_is(action, 2, "PRIMARY"))
        action->at += 2;
    if (next_are(action, "PRIMARY KEY")) {
        change->kind = SOURCE_ADD_KEY;
        change->column = change->text = take_rest(action);
        return true;
    }
    if (next_are(action, "CONSTRAINT|UNIQUE|CHECK|FOREIGN KEY|EXCLUDE (|EXCLUDE USING"))
        return refuse(action, "a source has no constraints but its primary key",
                      "Leave it out: the upstream database enforces it.");
    skip_if(action, "COLUMN");
    change->is_lenient = skip_any(action, "IF NOT EXISTS");
    DdlReader type = *action;
    if (!read_name(&type, &change->column))
        return false;
    if (type.at == type.end)
        return fail_expected(&type, "a type");
    change->text = take_rest(action);
    return true;
}

static bool read_drop(DdlReader *action, SourceChange *change)
{
    change->kind = SOURCE_DROP_COLUMN;
    if (next_is(action, 0, "CONSTRAINT"))
        return fail_expected(action, "a column");
    skip_if(action, "COLUMN");
    change->is_lenient = skip_any(action, "IF EXISTS");
    if (!read_name(action, &change->column))
        return false;
    skip_if(action, "RESTRICT");
    return !next_is(action, 0, "CASCADE") ||
           refuse(action, "DROP COLUMN cannot cascade",
                  "Change or drop the tables that read the column first.");
}

static bool read_rename(DdlReader *action, SourceChange *change)
{
    change->kind = SOURCE_RENAME_COLUMN;
    skip_if(action, "COLUMN");
    return read_name(action, &change->column) && expect(action, "TO") &&
           read_name(action, &change->text);
}

/* The mirror's values are converted as they are, so USING can be no more than a cast. */
static bool read_type_change(DdlReader *action, SourceChange *change)
{
    change->kind = SOURCE_CHANGE_TYPE;
    skip_if(action, "COLUMN");
    if (!read_name(action, &change->column))
        return false;
    skip_any(action, "SET DATA");
    if (!expect(action, "TYPE"))
        return false;
    DdlReader type = *action;
    while (action->at < action->end && !next_is(action, 0, "USING"))
        action->at++;
    type.end = action->at;
    if (type.at == type.end)
        return fail_expected(action, "a type");
    change->text = take_rest(&type);
    return !next_is(action, 0, "USING") ||
           refuse(action, "USING is not supported", "Remove it: the values stay as they are.");
}

bool read_source_changes(DdlReader *reader, SourceChange **changes, size_t *count)
{
    reader->syntax_hint = SYNTAX_HINT;
    do {
        DdlReader action = *reader;
        reader->at = action.end = list_entry_end(reader->at, reader->end);
        SourceChange *change = ARENA_PUSH(reader->arena, *changes, *count);
        *change = (SourceChange){ .kind = SOURCE_ADD_COLUMN };
        bool ok = skip_if(&action, "ADD")      ? read_add(&action, change)
                  : skip_if(&action, "DROP")   ? read_drop(&action, change)
                  : skip_if(&action, "RENAME") ? read_rename(&action, change)
                  : skip_if(&action, "ALTER")
                      ? read_type_change(&action, change)
                      : fail_expected(&action, "ADD, DROP, RENAME or ALTER");
        if (!ok || !expect_end(&action))
            return false;
    } while (skip_if(reader, ","));
    return true;
}

/* Only the grammar knows which words are reserved. */
const char *ddl_quote_name(Arena *arena, const char *name)
{
    if (name[strspn(name, "abcdefghijklmnopqrstuvwxyz_0123456789")])
        return name_quoted_part(arena, name);
    Error ignored = { 0 };
    json_t *tree =
        parse_sql(bytes_str(arena_printf(arena, "CREATE TABLE t (%s int)", name)), &ignored);
    bool is_plain = tree != NULL && strcmp(name, "like") != 0;
    json_decref(tree);
    error_clear(&ignored);
    return is_plain ? name : name_quoted_part(arena, name);
}

typedef struct SourceEdit {
    Arena *arena;
    const SourceChange *change;
    RawDef *raw_def;
    ColumnList *list;
    Error *err;
} SourceEdit;

/* The change's text has the grammar of one entry of a list of columns. */
static bool add_entry(const SourceEdit *edit)
{
    const SourceChange *change = edit->change;
    ScriptRelation one = { .raw_def.name = edit->raw_def->name };
    raw_def_add_option(edit->arena, &one.raw_def, (Span){ .text = "columns" }, change->text);
    const ColumnList *added = column_list_of(edit->arena, &one, edit->err);
    if (!added || (added->key.count &&
                   !column_list_add_key(edit->list, &added->key, one.raw_def.name, edit->err)))
        return false;
    if (change->kind == SOURCE_ADD_KEY)
        return true;
    *ARENA_PUSH(edit->arena, edit->list->entries, edit->list->count) = added->entries[0];
    raw_def_list_column(edit->arena, edit->raw_def, "added_columns", change->column.text);
    return true;
}

/* Reads a piece of the list again. It has been scanned before, so that cannot fail. */
static DdlReader tokens_of(const SourceEdit *edit, const Span *span)
{
    SqlTokens tokens = { 0 };
    if (span->text)
        parse_tokens(edit->arena, bytes_str(span->text), &tokens, edit->err);
    return (DdlReader){ .at = tokens.items,
                        .end = tokens.count ? tokens.items + tokens.count : NULL };
}

/* Whether the token is the column's name, and not a function's or a type's. */
static bool names_column(const SourceEdit *edit, const DdlReader *cursor)
{
    if ((!next_has_kind(cursor, TOKEN_WORD) && !next_has_kind(cursor, TOKEN_QUOTED)) ||
        next_is(cursor, 1, "(") || token_is(cursor->at - 1, "::"))
        return false;
    Error ignored = { 0 };
    const char *name = ddl_token_name(edit->arena, cursor->at, &ignored);
    error_clear(&ignored);
    return name && strcmp(name, edit->change->column.text) == 0;
}

static Span replace(const SourceEdit *edit, const Span *span, size_t from, size_t to,
                    const Span *replacement)
{
    Span before = span_slice(edit->arena, span, 0, from);
    Span after = span_slice(edit->arena, span, to, strlen(span->text));
    SpanBuilder out = { .home = *span };
    span_builder_add(&out, &before);
    span_builder_add(&out, replacement);
    span_builder_add(&out, &after);
    return span_builder_finish(&out, edit->arena);
}

static void rename_token(const SourceEdit *edit, Span *span, const SqlToken *token)
{
    Span name = edit->change->text;
    name.text = ddl_quote_name(edit->arena, name.text);
    *span = replace(edit, span, token->offset, token_end(token), &name);
}

/*
 * Finds the column in the expressions and lists of one entry, and renames it there if `renames`.
 * It goes backwards, so that a replacement does not move the tokens that are left.
 */
static bool visit_mentions(const SourceEdit *edit, Span *span, bool renames)
{
    DdlReader all = tokens_of(edit, span), cursor = all;
    const SqlToken **mentions = NULL;
    size_t count = 0;
    for (int depth = 0; cursor.at < cursor.end && !next_is(&cursor, 0, "REFERENCES"); cursor.at++) {
        depth += token_is(cursor.at, "(") - token_is(cursor.at, ")");
        if (depth > 0 && cursor.at > all.at && names_column(edit, &cursor))
            *ARENA_PUSH(edit->arena, mentions, count) = cursor.at;
    }
    for (size_t i = count; renames && i-- > 0;)
        rename_token(edit, span, mentions[i]);
    return count > 0;
}

static Span *find_key_column(const SourceEdit *edit)
{
    for (size_t i = 0; i < edit->list->key.count; i++) {
        if (strcmp(edit->list->key.names[i].text, edit->change->column.text) == 0)
            return &edit->list->key.names[i];
    }
    return NULL;
}

static bool is_generated(const SourceEdit *edit, const ListEntry *entry)
{
    DdlReader cursor = tokens_of(edit, &entry->before_key);
    while (cursor.at < cursor.end && !next_are(&cursor, "GENERATED ALWAYS AS ("))
        cursor.at++;
    return cursor.at < cursor.end;
}

/* As in PostgreSQL, the table's constraints on the column go with it. */
static bool drop_column(const SourceEdit *edit, const ListEntry *column)
{
    const Span *name = &edit->change->column;
    if (find_key_column(edit)) {
        span_error(name, edit->err, SQLSTATE_HAS_DEPENDANTS,
                   "cannot drop column \"%s\", which is in the primary key", name->text);
        error_hint(edit->err, "Define the source again. Another key needs a new mirror.");
        return false;
    }
    ColumnList *list = edit->list;
    size_t kept = 0, column_count = 0;
    for (ListEntry *entry = list->entries; entry < list->entries + list->count; entry++) {
        if (entry == column || (!entry->name && visit_mentions(edit, &entry->before_key, false)))
            continue;
        if (entry->name && is_generated(edit, entry) &&
            visit_mentions(edit, &entry->before_key, false))
            return span_error(
                name, edit->err, SQLSTATE_HAS_DEPENDANTS,
                "cannot drop column \"%s\" because column \"%s\" is generated from it", name->text,
                entry->name);
        column_count += entry->name != NULL;
        list->entries[kept++] = *entry;
    }
    list->count = kept;
    if (column_count == 0)
        return span_error(name, edit->err, SQLSTATE_INVALID_DEFINITION,
                          "a source needs at least one column");
    raw_def_rename_listed_column(edit->arena, edit->raw_def, name->text, NULL);
    return source_note_rename(edit->arena, edit->raw_def, name, NULL, edit->err);
}

static bool rename_column(const SourceEdit *edit, ListEntry *column)
{
    const SourceChange *change = edit->change;
    for (size_t i = 0; i < edit->list->count; i++) {
        visit_mentions(edit, &edit->list->entries[i].before_key, true);
        visit_mentions(edit, &edit->list->entries[i].after_key, true);
    }
    const SqlToken *name = tokens_of(edit, &column->before_key).at;
    assert(name);
    rename_token(edit, &column->before_key, name);
    column->name = change->text.text;
    Span *in_key = find_key_column(edit);
    if (in_key)
        in_key->text = change->text.text;
    raw_def_rename_listed_column(edit->arena, edit->raw_def, change->column.text, column->name);
    return source_note_rename(edit->arena, edit->raw_def, &change->column, column->name, edit->err);
}

void source_rename_in_generated(Arena *arena, SourceDef *source, const SourceChange *change)
{
    Error unused = { 0 };
    SourceEdit edit = { .arena = arena, .change = change, .err = &unused };
    for (size_t i = 0; i < source->schema.count; i++) {
        const char **expression = &source->column_options[i].generated_as;
        if (!*expression)
            continue;
        Span text = { .text = arena_printf(arena, "(%s)", *expression) };
        visit_mentions(&edit, &text, true);
        *expression = text.text;
    }
}

static bool change_type(const SourceEdit *edit, ListEntry *column)
{
    DdlReader cursor = tokens_of(edit, &column->before_key);
    const SqlToken *first = ++cursor.at;
    while (cursor.at < cursor.end && !next_are(&cursor, AFTER_TYPE))
        cursor.at++;
    if (cursor.at > first)
        column->before_key = replace(edit, &column->before_key, first->offset,
                                     token_end(cursor.at - 1), &edit->change->text);
    return true;
}

static bool fail_missing(const SourceEdit *edit)
{
    const Span *name = &edit->change->column;
    span_error(name, edit->err, SQLSTATE_UNDEFINED_COLUMN,
               "column \"%s\" of source \"%s\" does not exist", name->text,
               edit->raw_def->name.display);
    Suggestion nearest = { .typed = name->text };
    for (size_t i = 0; i < edit->list->count; i++) {
        if (edit->list->entries[i].name)
            suggestion_offer(&nearest, edit->list->entries[i].name);
    }
    suggestion_hint(&nearest, edit->err);
    return false;
}

static bool check_unused(const SourceEdit *edit, const Span *name)
{
    return !column_list_find(edit->list, name->text) ||
           span_error(name, edit->err, SQLSTATE_DUPLICATE_COLUMN,
                      "column \"%s\" of source \"%s\" already exists", name->text,
                      edit->raw_def->name.display);
}

bool script_change_source(Arena *arena, const SourceChange *change, ScriptRelation *source,
                          bool *is_skipped, Error *err)
{
    SourceEdit edit = { arena, change, &source->raw_def, column_list_of(arena, source, err), err };
    if (!edit.list)
        return false;
    ListEntry *column = column_list_find(edit.list, change->column.text);
    *is_skipped = change->is_lenient && (change->kind == SOURCE_ADD_COLUMN) == (column != NULL);
    if (*is_skipped)
        return true;
    if (change->kind == SOURCE_ADD_KEY || change->kind == SOURCE_ADD_COLUMN)
        return check_unused(&edit, &change->column) && add_entry(&edit);
    if (!column)
        return fail_missing(&edit);
    if (change->kind == SOURCE_RENAME_COLUMN)
        return check_unused(&edit, &change->text) && rename_column(&edit, column);
    return change->kind == SOURCE_DROP_COLUMN ? drop_column(&edit, column)
                                              : change_type(&edit, column);
}

bool source_change_apply(Arena *arena, const SourceChange *change, RawDef *source, bool *is_skipped,
                         Error *err)
{
    /* The list is written back in place, so the options must not be shared with other copies. */
    ScriptRelation relation = { .raw_def = *source };
    raw_def_set_option(arena, &relation.raw_def, "", NULL);
    if (!script_change_source(arena, change, &relation, is_skipped, err))
        return false;
    column_list_store(arena, &relation);
    *source = relation.raw_def;
    return true;
}
