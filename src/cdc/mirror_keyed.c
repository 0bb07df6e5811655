/*
 * The mirror of a source with a primary key. Inserts and updates replace the key's row and deletes
 * remove it, so a repeated run of events ends where it ended before.
 *
 * Stored under the key: flags, partition, position, row.
 *
 * When partitions are added to a topic, a key's later events go to another partition, and may be
 * read first. So an event from another partition than the stored row's counts only if it is not
 * older. A delete leaves a grave for the same comparison, unless all that was seen of the key came
 * from one partition and began with an insert.
 */
#include "freshet/types/row.h"
#include "mirror_internal.h"

enum {
    HAS_ROW = 1,    /* otherwise a grave */
    SAW_INSERT = 2, /* no older event of this row can be on its way */
};

typedef struct Entry {
    bool found;
    uint8_t flags;
    int32_t partition;
    uint64_t position;
    Bytes row;
} Entry;

static Entry entry_decode(Bytes value)
{
    Entry entry = { .found = true };
    entry.flags = take_byte(&value);
    entry.partition = (int32_t)take_varint(&value);
    entry.position = take_varint(&value);
    entry.row = value;
    return entry;
}

/* Starts the stored value in `mirror->value`; the row follows. */
static size_t entry_start(Mirror *mirror, uint8_t flags, const Event *event)
{
    mirror->value.len = 0;
    buf_put_byte(&mirror->value, flags);
    buf_put_varint(&mirror->value, (uint32_t)event->partition);
    buf_put_varint(&mirror->value, event->position);
    return mirror->value.len;
}

static bool entry_find(Mirror *mirror, const MapKey *key, Entry *entry)
{
    Bytes value;
    bool found = map_get(mirror->rows, key, &value);
    *entry = found ? entry_decode(value) : (Entry){ 0 };
    return found;
}

/* A tombstone has no position, but only repeats the delete before it. */
static bool is_superseded(const Event *event, const Entry *stored)
{
    return stored->partition != event->partition && event->position < stored->position &&
           (event->position != 0 || event->op == EVENT_DELETE);
}

/* A key that has moved once may have any number of events left in its old partition. */
static bool is_whole_history(const Event *event, const Entry *stored)
{
    return (stored->flags & SAW_INSERT) && stored->partition == event->partition;
}

static void remove_row(Mirror *mirror, const Event *event, const MapKey *key, const Entry *stored)
{
    if (stored->flags & HAS_ROW)
        mirror_emit(mirror, key, stored->row, -1);
    if (is_whole_history(event, stored)) {
        map_delete(mirror->rows, key);
    } else if (event->position || (stored->flags & HAS_ROW)) {
        entry_start(mirror, 0, event);
        map_put(mirror->rows, key, buf_bytes(&mirror->value));
    }
}

/* Appends the event's row to `mirror->value`, taking unchanged TOAST values from the stored one. */
static bool complete_row(Mirror *mirror, const Event *event, const Entry *stored, Error *err)
{
    const Schema *schema = &mirror->options.source->schema;
    Bytes sent = event->row, kept = stored->row;
    for (size_t i = 0; i < schema->count; i++) {
        const Column *column = &schema->columns[i];
        Value value = value_decode(column->type, &sent);
        Value old = stored->flags & HAS_ROW ? value_decode(column->type, &kept) : VALUE_NULL;
        if (event->unchanged[i] && !(stored->flags & HAS_ROW)) {
            error_fill(err, SQLSTATE_DATA_EXCEPTION,
                       "field \"%s\": the event leaves out an unchanged value, and no earlier row "
                       "with this key holds it",
                       column->name);
            error_hint(err, "With REPLICA IDENTITY FULL on the table, Debezium sends such values.");
            return false;
        }
        value_encode(column->type, event->unchanged[i] ? old : value, &mirror->value);
    }
    return true;
}

static bool put_row(Mirror *mirror, const Event *event, const MapKey *key, const Entry *stored,
                    Error *err)
{
    bool whole = stored->found ? is_whole_history(event, stored) : event->op == EVENT_INSERT;
    size_t header_len = entry_start(mirror, HAS_ROW | (whole ? SAW_INSERT : 0), event);
    if (!event->unchanged)
        buf_put_bytes(&mirror->value, event->row);
    else if (!complete_row(mirror, event, stored, err))
        return false;

    Bytes row = bytes_of(mirror->value.data + header_len, mirror->value.len - header_len);
    bool had_row = stored->flags & HAS_ROW;
    if (!had_row || !bytes_equal(stored->row, row)) {
        if (had_row)
            mirror_emit(mirror, key, stored->row, -1);
        mirror_emit(mirror, key, row, 1);
    }
    map_put(mirror->rows, key, buf_bytes(&mirror->value));
    return true;
}

static bool keyed_apply(Mirror *mirror, const Event *event, const MapKey *key, bool overtaken,
                        Error *err)
{
    Entry stored;
    if (entry_find(mirror, key, &stored) && is_superseded(event, &stored))
        return true;
    if (event->op == EVENT_DELETE || (overtaken && (stored.flags & HAS_ROW)))
        remove_row(mirror, event, key, &stored);
    else if (!overtaken && !put_row(mirror, event, key, &stored, err))
        return false;

    if (event->before.len) {
        MapKey old_key = map_key(mirror->rows, event->before);
        if (entry_find(mirror, &old_key, &stored))
            remove_row(mirror, event, &old_key, &stored);
    }
    return true;
}

static bool precedes(const Event *truncate, MapEntry stored)
{
    Entry entry = entry_decode(stored.value);
    return entry.partition == truncate->partition || truncate->position == 0 ||
           entry.position <= truncate->position;
}

static MirrorOutcome keyed_truncate(Mirror *mirror, const Event *event)
{
    mirror_remove(mirror, event, precedes);
    return MIRROR_APPLIED;
}

static Bytes keyed_key(const Event *event)
{
    return event->key;
}

static MirrorRow keyed_read(MapEntry stored)
{
    Entry entry = entry_decode(stored.value);
    return (MirrorRow){ entry.row, entry.flags & HAS_ROW };
}

const MirrorClass mirror_keyed = {
    .key = keyed_key,
    .apply = keyed_apply,
    .truncate = keyed_truncate,
    .read = keyed_read,
};
