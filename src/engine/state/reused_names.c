/* Keeps a note with the mirror, which is empty unless the doubts have still to be raised. */
#include "reused_names.h"

#include "freshet/catalog/column_history.h"
#include "state_directory.h"

/* This name is part of the stored format. */
#define NOTE "reused names"

void reused_names_note_column(Store *store, const char *prefix, const SourceDef *source,
                              size_t column)
{
    if (source_column_history(source, column).reuses_name)
        state_put_note(store, prefix, NOTE, bytes_str("due"));
}

void reused_names_note_empty_mirror(Store *store, const char *prefix, const SourceDef *source)
{
    for (size_t column = 0; column < source->schema.count; column++)
        reused_names_note_column(store, prefix, source, column);
}

void reused_names_raise_doubts(Store *store, const char *prefix, const SourceDef *source,
                               Mirror *mirror)
{
    Bytes note;
    if (!state_get_note(store, prefix, NOTE, &note) || note.len == 0)
        return;
    state_put_note(store, prefix, NOTE, (Bytes){ 0 });
    for (size_t column = 0; column < source->schema.count; column++) {
        if (source_column_history(source, column).reuses_name)
            mirror_doubt_column(mirror, column);
    }
}
