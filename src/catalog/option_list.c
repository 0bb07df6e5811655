/*
 * An option that takes a list is kept as one text, with commas between its entries. That is the
 * form in which it is printed and stored. This file joins a list that was written entry by entry.
 */
#include "freshet/catalog/name.h"
#include "options.h"

typedef enum EntryKind {
    ENTRY_AS_WRITTEN,
    ENTRY_TOPIC,
    ENTRY_COLUMN,         /* a column's name */
    ENTRY_COLUMN_AND_WORD /* a column's name, a space and a word */
} EntryKind;

static const struct ListOption {
    const char *name;
    EntryKind kind;
} list_options[] = {
    { "topic", ENTRY_TOPIC },
    { "optional_columns", ENTRY_COLUMN },
    { "column_encodings", ENTRY_COLUMN_AND_WORD },
    { "added_columns", ENTRY_COLUMN },
    { "renamed_columns", ENTRY_AS_WRITTEN },
    { "external", ENTRY_AS_WRITTEN },
    { "indexes", ENTRY_AS_WRITTEN },
    { "grants", ENTRY_AS_WRITTEN },
    { "column_comments", ENTRY_AS_WRITTEN },
    { "distributed_by", ENTRY_AS_WRITTEN },
    { "distribution_key", ENTRY_AS_WRITTEN },
};

static const struct ListOption *find_list_option(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(list_options); i++) {
        if (strcmp(list_options[i].name, name) == 0)
            return &list_options[i];
    }
    return NULL;
}

bool raw_def_takes_list(const char *option)
{
    return find_list_option(option) != NULL;
}

size_t option_quoted_length(Bytes text)
{
    for (size_t i = 1; text.len && text.data[0] == '"' && i < text.len; i++) {
        if (text.data[i] == '"' && (++i == text.len || text.data[i] != '"'))
            return i;
    }
    return 0;
}

static const char *quote_if_needed(Arena *arena, Bytes name)
{
    const char *text = arena_string(arena, name);
    if (option_quoted_length(name) == name.len)
        return text;
    bool is_plain = !strpbrk(text, ",\"") && name.data[0] > ' ' && name.data[name.len - 1] > ' ';
    return is_plain ? text : name_quoted_part(arena, text);
}

static const char *entry_text(Arena *arena, EntryKind kind, const char *entry)
{
    const char *space = strrchr(entry, ' ');
    if (kind == ENTRY_COLUMN)
        return quote_if_needed(arena, bytes_str(entry));
    if (kind == ENTRY_COLUMN_AND_WORD && space)
        return arena_printf(
            arena, "%s%s", quote_if_needed(arena, bytes_of(entry, (size_t)(space - entry))), space);
    return entry;
}

bool raw_def_join_list(Arena *arena, const char *option, const Span *entries, size_t count,
                       Span *value, Error *err)
{
    EntryKind kind = find_list_option(option)->kind;
    for (size_t i = 0; kind == ENTRY_TOPIC && count > 1 && i < count; i++) {
        if (entries[i].text[0] == '^') {
            span_error(&entries[i], err, SQLSTATE_INVALID_PARAMETER,
                       "a list of topics cannot hold a pattern");
            error_hint(err, "Write one pattern that matches them all, such as ^(a|b)$.");
            return false;
        }
    }
    Buf text = { 0 };
    for (size_t i = 0; i < count; i++)
        buf_printf(&text, "%s%s", i ? ", " : "", entry_text(arena, kind, entries[i].text));
    value->text = arena_string(arena, buf_bytes(&text));
    buf_free(&text);
    return true;
}
