/*
 * Keeps a note of the field names that a source's events have had, and looks there for the names of
 * added columns. Names are compared by their letters and digits alone. A false match does no harm:
 * it only makes the source read its topic again.
 */
#include "add_columns.h"

#include <ctype.h>

#include "freshet/cdc/debezium_types.h"
#include "freshet/cdc/drift.h"
#include "freshet/state/subtree.h"
#include "migrate_collated.h"
#include "state_directory.h"

/* This name is part of the stored format. */
#define FIELDS_NOTE "fields"

/*
 * In the note, this matches every name. It follows a list of fields so long that it may have been
 * truncated.
 */
#define ANY_FIELD "*"

static void put_letters_and_digits(const char *text, Buf *out)
{
    for (; *text; text++) {
        if (isascii(*text) && isalnum(*text))
            buf_put_byte(out, (uint8_t)tolower(*text));
    }
}

static bool may_have_seen(Store *store, const char *prefix, const char *text)
{
    Bytes seen;
    if (!state_get_note(store, prefix, FIELDS_NOTE, &seen) || seen.len == 0)
        return false;
    Buf normalized = { 0 };
    put_letters_and_digits(text, &normalized);
    bool found = memchr(seen.data, *ANY_FIELD, seen.len) ||
                 memmem(seen.data, seen.len, buf_str(&normalized), normalized.len);
    buf_free(&normalized);
    return found;
}

void add_columns_note_fields(Store *store, const char *prefix, const char *text)
{
    if (may_have_seen(store, prefix, text))
        return;
    size_t commas = 0;
    for (const char *at = text; *at; at++)
        commas += *at == ',';
    Buf note = { 0 };
    Bytes seen;
    if (state_get_note(store, prefix, FIELDS_NOTE, &seen))
        buf_put_bytes(&note, seen);
    put_letters_and_digits(text, &note);
    buf_put_str(&note, commas + 1 >= DRIFT_NAMES_MAX ? ANY_FIELD : " ");
    state_put_note(store, prefix, FIELDS_NOTE, buf_bytes(&note));
    buf_free(&note);
}

/* Whether no event so far has had any of the columns after the first `width`. */
static bool can_add_columns(Store *store, const char *prefix, const SourceDef *source, size_t width)
{
    for (size_t i = width; i < source->schema.count; i++) {
        if (may_have_seen(store, prefix, source->schema.columns[i].name))
            return false;
    }
    return true;
}

size_t add_columns_inherit(Store *store, const SourceDef *source, const char *prefix)
{
    Arena arena = { 0 };
    SourceDef narrow = *source;
    size_t width = 0;
    while (source->key_count && !width &&
           source_column_options(source, narrow.schema.count - 1).optional) {
        narrow.schema.count--;
        migrate_collated_mirror(store, &narrow);
        const char *old = state_source_prefix(&arena, &narrow);
        Bytes record;
        if (!state_get_record(store, old, &record))
            continue;
        record = arena_copy(&arena, record);
        if (!can_add_columns(store, old, source, narrow.schema.count))
            break;
        subtree_move(&(Subtree){ .store = store, .prefix = old }, prefix);
        state_put_record(store, prefix, record);
        state_remove(store, old);
        width = narrow.schema.count;
    }
    arena_free(&arena);
    return width;
}
