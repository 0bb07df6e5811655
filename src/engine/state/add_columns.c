/*
 * Names are compared by their letters and digits alone, in any case, since a converter may have
 * replaced their other characters. Each name in the note has a space before it and after it.
 */
#include "add_columns.h"

#include <ctype.h>

#include "freshet/cdc/drift.h"
#include "state_directory.h"

/* These names are part of the stored format. Older state has the second, whose names run together.
 */
#define FIELDS_NOTE "undeclared"
#define OLD_FIELDS_NOTE "fields"

/* This matches every name. It follows a list of fields so long that it may have been truncated. */
#define ANY_FIELD " * "

#define UNDECLARED_HEADING "not declared: \""

static void put_letters_and_digits(Bytes name, Buf *out)
{
    for (size_t i = 0; i < name.len; i++) {
        if (isascii(name.data[i]) && isalnum(name.data[i]))
            buf_put_byte(out, (uint8_t)tolower(name.data[i]));
    }
}

static void put_entry(Bytes name, Buf *out)
{
    buf_put_byte(out, ' ');
    put_letters_and_digits(name, out);
    buf_put_byte(out, ' ');
}

static bool note_has(Store *store, const char *prefix, const char *note_name, Bytes text)
{
    Bytes note;
    return state_get_note(store, prefix, note_name, &note) && note.len &&
           (memchr(note.data, '*', note.len) || memmem(note.data, note.len, text.data, text.len));
}

static void add_to_note(Store *store, const char *prefix, Bytes entry)
{
    if (note_has(store, prefix, FIELDS_NOTE, entry))
        return;
    Buf note = { 0 };
    Bytes old;
    if (state_get_note(store, prefix, FIELDS_NOTE, &old))
        buf_put_bytes(&note, old);
    buf_put_bytes(&note, entry);
    state_put_note(store, prefix, FIELDS_NOTE, buf_bytes(&note));
    buf_free(&note);
}

static void note_field(Store *store, const char *prefix, Bytes name)
{
    Buf entry = { 0 };
    put_entry(name, &entry);
    add_to_note(store, prefix, buf_bytes(&entry));
    buf_free(&entry);
}

void add_columns_note_fields(Store *store, const char *prefix, const char *name)
{
    note_field(store, prefix, bytes_str(name));
}

/* The text is: not declared: "a", "b"; missing from some events: "c". */
void add_columns_note_drift(Store *store, const char *prefix, const char *drift)
{
    if (!bytes_starts_with(bytes_str(drift), bytes_str(UNDECLARED_HEADING)))
        return;
    const char *name = drift + strlen(UNDECLARED_HEADING);
    const char *end = strstr(name, "\"; ") ? strstr(name, "\"; ") : name + strlen(name);
    size_t count = 0;
    for (const char *next; name < end; name = next + strlen("\", \""), count++) {
        next = memmem(name, (size_t)(end - name), "\", \"", strlen("\", \""));
        next = next ? next : end;
        note_field(store, prefix, bytes_of(name, (size_t)(next - name)));
        if (next == end)
            break;
    }
    if (count + 1 >= DRIFT_NAMES_MAX)
        add_to_note(store, prefix, bytes_str(ANY_FIELD));
}

bool add_columns_may_have_seen(Store *store, const char *prefix, const char *name)
{
    Buf entry = { 0 };
    put_entry(bytes_str(name), &entry);
    bool found = note_has(store, prefix, FIELDS_NOTE, buf_bytes(&entry)) ||
                 note_has(store, prefix, OLD_FIELDS_NOTE, bytes_of(entry.data + 1, entry.len - 2));
    buf_free(&entry);
    return found;
}
