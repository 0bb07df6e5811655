/*
 * Fills in the unchanged TOAST values that events leave out. An update takes them from the key's
 * stored row. Two cases are harder, and in both the row is not emitted until it has all its values.
 *
 * A key that has moved to a new partition may be updated there before its old partition is read. So
 * values that it takes from another partition are only "borrowed": an event that is older than the
 * update, but newer than those values, still replaces them.
 *
 * A key change is a delete and an insert at one log position, on any two partitions. Whichever is
 * read first stores a note under that position, in the map `recent`. For a change of key 1 to key 2
 * at position 70, the two orders are:
 *
 *   delete 1   stores the moved values of 1      insert 2   notes that key 2 waits
 *   insert 2   takes them                        delete 1   fills in key 2
 *
 * If key 2 changes to 3 while it waits, its own moved values are incomplete. The note at 70 then
 * names whichever key or moved values still lack them.
 */
#include "freshet/base/hash.h"
#include "freshet/types/row.h"
#include "keyed_entry.h"

typedef enum KeyChangeNoteKind {
    NOTE_NONE,
    NOTE_MOVED_VALUES,      /* the body is the deleted entry */
    NOTE_KEY_WAITS,         /* the body is the key that waits */
    NOTE_MOVED_VALUES_WAIT, /* the body is the id of the key change whose moved values wait */
    NOTE_AMBIGUOUS          /* several key changes share the position, so none can be trusted */
} KeyChangeNoteKind;

typedef struct KeyChangeNote {
    KeyChangeNoteKind kind;
    Bytes body;
} KeyChangeNote;

static Bytes id_bytes(const uint64_t *id)
{
    return bytes_of(id, sizeof *id);
}

/*
 * Identifies a key change. In PostgreSQL the position is enough, and the events' numbers within
 * their transaction are left out because they can change at a restart.
 */
static uint64_t change_id(const Event *event)
{
    uint64_t order =
        event->xid || !event->total_order ? 0 : event->total_order + (event->op == EVENT_DELETE);
    uint64_t parts[] = { event->key_position.major, event->key_position.middle, order };
    return hash_bytes(bytes_of(parts, sizeof parts), (uint64_t)event->time_ms) | 1;
}

/* The note's body is a copy, in `mirror->scratch`. */
static KeyChangeNote find_note(Mirror *mirror, uint64_t id)
{
    MapKey key = map_key(mirror->recent, id_bytes(&id));
    Bytes in;
    if (!map_get(mirror->recent, &key, &in))
        return (KeyChangeNote){ .kind = NOTE_NONE };
    take_signed(&in);
    KeyChangeNoteKind kind = take_byte(&in);
    return (KeyChangeNote){ kind, arena_copy(&mirror->scratch, in) };
}

Bytes toast_moved_entry(Bytes note)
{
    take_signed(&note);
    return take_byte(&note) == NOTE_MOVED_VALUES ? note : (Bytes){ 0 };
}

static void store_note(Mirror *mirror, uint64_t id, int64_t time_ms, KeyChangeNote note)
{
    MapKey key = map_key(mirror->recent, id_bytes(&id));
    if (note.kind == NOTE_NONE) {
        map_delete(mirror->recent, &key);
        return;
    }
    mirror->value.len = 0;
    buf_put_signed(&mirror->value, time_ms);
    buf_put_byte(&mirror->value, note.kind);
    buf_put_bytes(&mirror->value, note.body);
    map_put(mirror->recent, &key, buf_bytes(&mirror->value));
}

static void store_moved_values(Mirror *mirror, uint64_t id, int64_t time_ms,
                               const KeyedEntry *moved_values)
{
    mirror->value.len = 0;
    entry_encode(moved_values, &mirror->value);
    Bytes body = arena_copy(&mirror->scratch, buf_bytes(&mirror->value));
    store_note(mirror, id, time_ms, (KeyChangeNote){ NOTE_MOVED_VALUES, body });
    if (moved_values->awaited_change)
        store_note(mirror, moved_values->awaited_change, time_ms,
                   (KeyChangeNote){ NOTE_MOVED_VALUES_WAIT, id_bytes(&id) });
}

static ColumnState state_of(const KeyedEntry *entry, size_t column)
{
    return column < entry->states.len ? entry->states.data[column] : COLUMN_OWN;
}

/* How an entry takes values from another. */
typedef struct FillRule {
    ColumnState wanted; /* columns in this ColumnState or a later one are replaced */
    ColumnState best;   /* a replaced column gets this state, unless its source has a later one */
} FillRule;

/* Returns whether `source` had any of the values. The result is in `mirror->scratch`. */
static bool fill(Mirror *mirror, KeyedEntry *entry, const KeyedEntry *source, FillRule rule)
{
    const Schema *schema = &mirror->options.source->schema;
    uint8_t *states = arena_alloc(&mirror->scratch, schema->count);
    Bytes own = entry->row, other = source->row;
    ColumnState worst = COLUMN_OWN;
    bool took = false;
    mirror->value.len = 0;
    for (size_t i = 0; i < schema->count; i++) {
        Type type = schema->columns[i].type;
        Value kept = value_decode(type, &own), offered = value_decode(type, &other);
        bool take = state_of(entry, i) >= rule.wanted && state_of(source, i) != COLUMN_UNKNOWN;
        states[i] = take ? MAX(rule.best, state_of(source, i)) : state_of(entry, i);
        value_encode(type, take ? offered : kept, &mirror->value);
        worst = MAX(worst, (ColumnState)states[i]);
        took |= take;
    }
    entry->row = arena_copy(&mirror->scratch, buf_bytes(&mirror->value));
    entry->states = bytes_of(states, worst == COLUMN_OWN ? 0 : schema->count);
    entry->flags = (entry->flags & ~(HAS_ROW | AWAITS_VALUES)) |
                   (worst == COLUMN_UNKNOWN ? AWAITS_VALUES : HAS_ROW);
    entry->awaited_change = worst == COLUMN_UNKNOWN ? source->awaited_change : 0;
    return took;
}

static void fill_from_moved_values(Mirror *mirror, KeyedEntry *recipient,
                                   const KeyedEntry *moved_values)
{
    fill(mirror, recipient, moved_values, (FillRule){ COLUMN_UNKNOWN, COLUMN_OWN });
}

static Bytes states_of_event(Mirror *mirror, const Event *event)
{
    size_t count = event->unchanged ? mirror->options.source->schema.count : 0;
    uint8_t *states = arena_alloc(&mirror->scratch, count);
    for (size_t i = 0; i < count; i++)
        states[i] = event->unchanged[i] ? COLUMN_UNKNOWN : COLUMN_OWN;
    return bytes_of(states, count);
}

static bool refuse_missing_value(const Mirror *mirror, const KeyedEntry *entry, Error *err)
{
    const Schema *schema = &mirror->options.source->schema;
    size_t column = 0;
    while (column + 1 < schema->count && state_of(entry, column) != COLUMN_UNKNOWN)
        column++;
    error_fill(err, SQLSTATE_DATA_EXCEPTION,
               "field \"%s\": the event leaves out an unchanged value, and no earlier row holds it",
               schema->columns[column].name);
    error_hint(err, "With REPLICA IDENTITY FULL on the table, Debezium sends such values.");
    return false;
}

static void take_moved_values(Mirror *mirror, const Event *event, KeyedEntry *next)
{
    uint64_t id = change_id(event);
    KeyChangeNote note = find_note(mirror, id);
    if (note.kind == NOTE_MOVED_VALUES) {
        KeyedEntry moved_values = entry_decode(note.body);
        fill_from_moved_values(mirror, next, &moved_values);
        store_note(mirror, id, 0, (KeyChangeNote){ .kind = NOTE_NONE });
    } else if (note.kind == NOTE_NONE) {
        next->awaited_change = id;
    } else {
        store_note(mirror, id, event->time_ms, (KeyChangeNote){ .kind = NOTE_AMBIGUOUS });
    }
}

bool toast_complete(Mirror *mirror, const Event *event, const KeyedEntry *stored, KeyedEntry *next,
                    Error *err)
{
    arena_reset(&mirror->scratch);
    next->flags = (next->flags & ~HAS_ROW) | AWAITS_VALUES | HAD_UNCHANGED_VALUE;
    next->states = states_of_event(mirror, event);
    if (event->op == EVENT_INSERT && event->snapshot == SNAPSHOT_NONE) {
        take_moved_values(mirror, event, next);
    } else if (entry_has_values(stored)) {
        bool moved = stored->partition != event->partition;
        fill(mirror, next, stored,
             (FillRule){ COLUMN_UNKNOWN, moved ? COLUMN_BORROWED : COLUMN_OWN });
        next->borrowed_from = moved ? stored->stamp : stored->borrowed_from;
    }
    if (!(next->flags & AWAITS_VALUES))
        return true;
    if (mirror->topic_partitions == 1 && !mirror->lookups.list)
        return refuse_missing_value(mirror, next, err);

    if (next->awaited_change)
        store_note(mirror, next->awaited_change, event->time_ms,
                   (KeyChangeNote){ NOTE_KEY_WAITS, event->key });
    MapKey waiting_key = map_key(mirror->waiting, event->key);
    mirror->value.len = 0;
    buf_put_signed(&mirror->value, event->partition);
    buf_put_signed(&mirror->value, event->offset);
    map_put(mirror->waiting, &waiting_key, buf_bytes(&mirror->value));
    return true;
}

void toast_fill_from_older_event(Mirror *mirror, const Event *event, const MapKey *key,
                                 const KeyedEntry *stored)
{
    /* A row that came by a key change must not take values from an earlier row of its new key. */
    if (stored->awaited_change)
        return;
    arena_reset(&mirror->scratch);
    KeyedEntry next = *stored,
               older = { .states = states_of_event(mirror, event), .row = event->row };
    bool is_newest = !stamp_precedes(stamp_of(event), stored->borrowed_from);
    if (!fill(mirror, &next, &older,
              (FillRule){ is_newest ? COLUMN_BORROWED : COLUMN_UNKNOWN, COLUMN_BORROWED }))
        return;
    if (is_newest)
        next.borrowed_from = stamp_of(event);
    entry_replace(mirror, key, stored, &next);
}

static void complete_waiting_key(Mirror *mirror, uint64_t id, KeyChangeNote note, int64_t time_ms,
                                 const KeyedEntry *moved_values)
{
    MapKey key = map_key(mirror->rows, note.body);
    KeyedEntry stored = entry_find(mirror, &key), next = stored;
    if (stored.awaited_change != id)
        return;
    fill_from_moved_values(mirror, &next, moved_values);
    if (next.awaited_change)
        store_note(mirror, next.awaited_change, time_ms, note);
    entry_replace(mirror, &key, &stored, &next);
}

static void complete_moved_values(Mirror *mirror, KeyChangeNote note, int64_t time_ms,
                                  const KeyedEntry *moved_values)
{
    uint64_t id;
    memcpy(&id, note.body.data, sizeof id);
    KeyChangeNote later = find_note(mirror, id);
    if (later.kind != NOTE_MOVED_VALUES)
        return;
    KeyedEntry recipient = entry_decode(later.body);
    fill_from_moved_values(mirror, &recipient, moved_values);
    store_moved_values(mirror, id, time_ms, &recipient);
}

void toast_pass_to_new_key(Mirror *mirror, const Event *event, const KeyedEntry *stored)
{
    arena_reset(&mirror->scratch);
    uint64_t id = change_id(event);
    KeyChangeNote note = find_note(mirror, id);
    if (note.kind == NOTE_KEY_WAITS || note.kind == NOTE_MOVED_VALUES_WAIT) {
        store_note(mirror, id, 0, (KeyChangeNote){ .kind = NOTE_NONE });
        if (note.kind == NOTE_KEY_WAITS)
            complete_waiting_key(mirror, id, note, event->time_ms, stored);
        else
            complete_moved_values(mirror, note, event->time_ms, stored);
    } else if (note.kind == NOTE_NONE || mirror->topic_partitions == 1) {
        store_moved_values(mirror, id, event->time_ms, stored);
    } else if (note.kind == NOTE_MOVED_VALUES &&
               !bytes_equal(entry_decode(note.body).row, stored->row)) {
        store_note(mirror, id, event->time_ms, (KeyChangeNote){ .kind = NOTE_AMBIGUOUS });
    }
}

bool mirror_has_all_values(const Mirror *mirror)
{
    return map_count(mirror->waiting) == 0;
}

bool mirror_check_values(Mirror *mirror, Error *err)
{
    arena_reset(&mirror->scratch);
    for (MapCursor cursor = { 0 }; !mirror_has_all_values(mirror) && !cursor.done;) {
        MapEntry *waiting;
        if (map_scan(mirror->waiting, &cursor, 1, &mirror->scratch, &waiting) == 0)
            continue;
        long long partition = take_signed(&waiting->value), offset = take_signed(&waiting->value);
        MapKey key = map_key(mirror->rows, waiting->key);
        KeyedEntry entry = entry_find(mirror, &key);
        refuse_missing_value(mirror, &entry, err);
        error_context(err, "partition %lld offset %lld", partition, offset);
        error_detail(err, "The row is whole again once an event brings the value, or deletes it.");
        return false;
    }
    return true;
}
