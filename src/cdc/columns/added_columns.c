/*
 * An event that lacks an added column is taken to be older than the column. Its row is in doubt if
 * the value that old rows got is unknown. It is also in doubt if an earlier event of its table had
 * the column, since the column has then been dropped or renamed upstream. So the mirror stores, for
 * each table and added column, the stamp of the first event that had it.
 *
 * A value whose field may be another column's (former_names.h) is in doubt too.
 */
#include "added_columns.h"

#include "cdc/mirror/keyed_entry.h"
#include "freshet/catalog/column_history.h"
#include "freshet/cdc/mirror_conversion.h"

/* These keys of the map "marks" are part of the stored format. */
#define FIRST_EVENT_KEY "first %u %u %s"
#define WITHOUT_SCHEMA_KEY "without schema"

/* Returns whether an earlier event had the column. If this one is the first, notes that. */
static bool follows_first_event(Mirror *mirror, const IncomingEvent *incoming, size_t column,
                                bool has_column)
{
    const SourceDef *source = mirror->options.source;
    arena_reset(&mirror->scratch);
    MapKey key =
        map_key(mirror->saved,
                bytes_str(arena_printf(&mirror->scratch, FIRST_EVENT_KEY, incoming->table->number,
                                       source_column_history(source, column).generation,
                                       source_column_first_name(source, column))));
    Bytes first;
    if (map_get(mirror->saved, &key, &first))
        return stamp_precedes(take_stamp(&first), stamp_of(incoming->event));
    if (has_column) {
        mirror->value.len = 0;
        put_stamp(&mirror->value, stamp_of(incoming->event));
        map_put(mirror->saved, &key, buf_bytes(&mirror->value));
    }
    return false;
}

/* A keyed mirror may have kept a newer row than the event's. */
static void doubt_value(Mirror *mirror, const IncomingEvent *incoming, size_t column)
{
    Bytes value;
    if (!map_get(mirror->rows, incoming->key, &value) ||
        (mirror->class == &mirror_keyed &&
         stamp_precedes(stamp_of(incoming->event), entry_decode(value).stamp)))
        return;
    mirror_doubt_value(mirror, incoming->key, arena_copy(&mirror->scratch, value), &column);
}

void added_columns_note_slowly(Mirror *mirror, const IncomingEvent *incoming)
{
    const SourceDef *source = mirror->options.source;
    const Event *event = incoming->event;
    if (event->lacks_schema && !mirror->notes.has_read_without_schema) {
        MapKey key = map_key(mirror->saved, bytes_str(WITHOUT_SCHEMA_KEY));
        map_put(mirror->saved, &key, (Bytes){ 0 });
        mirror->notes.has_read_without_schema = true;
    }
    for (size_t column = 0; column < source->schema.count; column++) {
        const ColumnHistory *history = source_column_options(source, column).history;
        if (event->ambiguous && event->ambiguous[column])
            doubt_value(mirror, incoming, column);
        if (!history || !history->is_added)
            continue;
        bool is_absent = event->absent && event->absent[column];
        bool is_gone = follows_first_event(mirror, incoming, column, !is_absent) &&
                       !source_column_options(source, column).optional;
        if (is_absent && (is_gone || !history->has_old_value))
            doubt_value(mirror, incoming, column);
    }
    Buf *complete = &mirror->notes.complete_tables;
    while (complete->len <= incoming->table->number)
        buf_put_byte(complete, false);
    complete->data[incoming->table->number] |= !event->absent;
}

bool mirror_has_read_without_schema(Store *store, const char *prefix)
{
    Map *saved = store_map_under(store, prefix, "marks");
    MapKey key = map_key(saved, bytes_str(WITHOUT_SCHEMA_KEY));
    Bytes ignored;
    return map_get(saved, &key, &ignored);
}
