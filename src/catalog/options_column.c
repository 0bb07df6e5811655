/*
 * Applies and edits a source's options column_encodings, optional_columns and added_columns. They
 * are lists whose entries begin with a column's name, which needs double quotes if it holds a
 * comma.
 */
#include <stdlib.h>
#include <strings.h>

#include "freshet/base/suggest.h"
#include "freshet/catalog/column_history.h"
#include "freshet/catalog/name.h"
#include "freshet/catalog/topic_set.h"
#include "options.h"

enum { BIT_LENGTH_MAX = 83886080 }; /* PostgreSQL's limit */

static Bytes trim(Bytes text)
{
    while (text.len && text.data[0] <= ' ')
        take_byte(&text);
    while (text.len && text.data[text.len - 1] <= ' ')
        text.len--;
    return text;
}

/* Skips empty entries, so the result is empty only at the end. */
static Bytes take_entry(Bytes *list)
{
    Bytes entry = { 0 };
    while (list->len && !entry.len) {
        *list = trim(*list);
        size_t quoted = option_quoted_length(*list);
        const uint8_t *comma = memchr(list->data + quoted, ',', list->len - quoted);
        entry = trim(take_bytes(list, comma ? (size_t)(comma - list->data) : list->len));
        take_byte(list);
    }
    return entry;
}

static const char *unquote(Arena *arena, Bytes name)
{
    if (option_quoted_length(name) != name.len)
        return arena_string(arena, name);
    char *text = ARENA_NEW(arena, char, name.len), *end = text;
    for (size_t i = 1; i + 1 < name.len; i += name.data[i] == '"' ? 2 : 1)
        *end++ = (char)name.data[i];
    return text;
}

/* Prefers the column with exactly this name, and otherwise ignores case. */
static ColumnOptions *find_column_options(SourceDef *source, const char *name, Error *err)
{
    const Schema *schema = &source->schema;
    ColumnOptions *options = NULL;
    Suggestion suggestion = { .typed = name };
    for (size_t i = 0; i < schema->count; i++) {
        const char *column = schema->columns[i].name;
        if (strcmp(column, name) == 0 || (!options && strcasecmp(column, name) == 0))
            options = &source->column_options[i];
        suggestion_offer(&suggestion, column);
    }
    if (!options) {
        error_fill(err, SQLSTATE_UNDEFINED_COLUMN, "the source has no column \"%s\"", name);
        suggestion_hint(&suggestion, err);
    }
    return options;
}

static const Column *column_of(const SourceDef *source, const ColumnOptions *options)
{
    return &source->schema.columns[options - source->column_options];
}

static bool set_optional(Arena *arena, SourceDef *source, Bytes entry, Error *err)
{
    ColumnOptions *options = find_column_options(source, unquote(arena, entry), err);
    if (!options)
        return false;
    options->optional = true;
    return column_of(source, options)->nullable ||
           error_set(err, SQLSTATE_INVALID_DEFINITION,
                     "column \"%s\" cannot be optional: it is NOT NULL or in the primary key",
                     column_of(source, options)->name);
}

static bool set_added(Arena *arena, SourceDef *source, Bytes entry, Error *err)
{
    const ColumnOptions *options = find_column_options(source, unquote(arena, entry), err);
    if (options)
        source_edit_history(arena, source, (size_t)(options - source->column_options))->is_added =
            true;
    return options != NULL;
}

static bool parse_encoding(const char *word, ColumnOptions *options, Error *err)
{
    static const EnumValues choices = { .words = { "unsigned", "bit(N)", "milliseconds",
                                                   "microseconds", "nanoseconds", "signed" } };
    int choice = ENCODING_BITS - ENCODING_UNSIGNED;
    long length = 0;
    if (strncasecmp(word, "bit(", 4) == 0) {
        char *end;
        length = strtol(word + 4, &end, 10);
        if (strcmp(end, ")") != 0 || length < 1 || length > BIT_LENGTH_MAX)
            return error_set(err, SQLSTATE_INVALID_PARAMETER,
                             "\"%s\" needs a length from 1 to %d, as in bit(12)", word,
                             BIT_LENGTH_MAX);
    } else if (strcasecmp(word, "varbit") != 0 &&
               !enum_value_parse(&choices, "column_encodings", word, &choice, err)) {
        return false;
    }
    options->encoding = (ColumnEncoding)(ENCODING_UNSIGNED + choice);
    options->bit_length = (int)length;
    return true;
}

static bool encoding_fits_type(ColumnEncoding encoding, TypeId id)
{
    bool is_number = id == TYPE_INT2 || id == TYPE_INT4 || id == TYPE_INT8 || id == TYPE_NUMERIC;
    if (encoding == ENCODING_UNSIGNED || encoding == ENCODING_SIGNED)
        return is_number;
    if (encoding == ENCODING_BITS)
        return is_number || id == TYPE_BYTEA || type_is_collatable(id);
    return id == TYPE_TIME || id == TYPE_TIMESTAMP || id == TYPE_INTERVAL;
}

static size_t last_word_start(Bytes entry)
{
    while (entry.len && entry.data[entry.len - 1] > ' ')
        entry.len--;
    return entry.len;
}

static bool set_encoding(Arena *arena, SourceDef *source, Bytes entry, Error *err)
{
    size_t name_len = last_word_start(entry);
    if (name_len == 0) {
        error_fill(err, SQLSTATE_INVALID_PARAMETER, "\"%.*s\" is not a column and its encoding",
                   BYTES_ARGS(entry));
        error_hint(err, "Write, for example, \"id unsigned, seen nanoseconds\".");
        return false;
    }
    Bytes name = trim(take_bytes(&entry, name_len));
    const char *word = arena_string(arena, entry);
    ColumnOptions *options = find_column_options(source, unquote(arena, name), err);
    if (!options)
        return false;
    const Column *column = column_of(source, options);
    if (options->encoding != ENCODING_DEFAULT)
        return error_set(err, SQLSTATE_DUPLICATE_COLUMN, "column \"%s\" has two encodings",
                         column->name);
    return parse_encoding(word, options, err) &&
           (encoding_fits_type(options->encoding, ELEMENT_OF(column->type.id)) ||
            error_set(err, SQLSTATE_DATATYPE_MISMATCH, "%s does not suit column \"%s\" of type %s",
                      word, column->name, type_name(column->type.id)));
}

static const struct {
    const char *name;
    bool (*apply)(Arena *arena, SourceDef *source, Bytes entry, Error *err);
} lists[] = { { "column_encodings", set_encoding },
              { "optional_columns", set_optional },
              { "added_columns", set_added } };

bool raw_def_apply_column_options(Arena *arena, const RawDef *raw_def, SourceDef *source,
                                  Error *err)
{
    source_mark_topic_columns(source);
    for (size_t i = 0; i < COUNT_OF(lists); i++) {
        const RawOption *option = raw_def_option(raw_def, lists[i].name);
        Bytes list = bytes_str(option ? option->value.text : "");
        for (Bytes entry; option && (entry = take_entry(&list)).len;)
            if (!lists[i].apply(arena, source, entry, err))
                return span_locate_error(&option->value, err);
    }
    return true;
}

static const char *entry_name(Arena *arena, const char *column)
{
    return strpbrk(column, ",\" ") ? name_quoted_part(arena, column) : column;
}

static const char *append_entry(Arena *arena, const char *list, const char *entry)
{
    return list ? arena_printf(arena, "%s, %s", list, entry) : entry;
}

void raw_def_list_column(Arena *arena, RawDef *source, const char *option, const char *column)
{
    const RawOption *old = raw_def_option(source, option);
    raw_def_replace_option(
        arena, source, option,
        append_entry(arena, old ? old->value.text : NULL, entry_name(arena, column)));
}

void raw_def_rename_listed_column(Arena *arena, RawDef *source, const char *from, const char *to)
{
    for (size_t i = 0; i < COUNT_OF(lists); i++) {
        const RawOption *option = raw_def_option(source, lists[i].name);
        if (!option || !option->value.text)
            continue;
        const char *text = NULL;
        for (Bytes list = bytes_str(option->value.text), entry; (entry = take_entry(&list)).len;) {
            Bytes rest = entry;
            Bytes name = trim(take_bytes(
                &rest, lists[i].apply == set_encoding ? last_word_start(entry) : entry.len));
            if (strcasecmp(unquote(arena, name), from) != 0)
                text = append_entry(arena, text, arena_string(arena, entry));
            else if (to)
                text = append_entry(arena, text,
                                    arena_printf(arena, "%s%s%s", entry_name(arena, to),
                                                 rest.len ? " " : "", arena_string(arena, rest)));
        }
        raw_def_replace_option(arena, source, lists[i].name, text);
    }
}
