/*
 * Values that events leave out. An update takes them from the key's stored row. Two things make
 * that harder, and in both the row waits, unseen, until it is whole:
 *
 * A key that has moved to a new partition may be updated there before its old partition is read. So
 * what it takes from another partition is only borrowed, and older events still improve on it.
 *
 * A key change is a delete and an insert at one position, on any two partitions. Whichever is read
 * first leaves a note under that position, in `recent`:
 *
 *   d(1) at 70       70: the estate of 1      c(2, ?) at 70   70: key 2 waits
 *   c(2, ?) at 70    takes it                 d(1) at 70      fills key 2 in
 *
 * If 2 moves on to 3 while it waits, its estate has the gap, and the note at 70 names whatever
 * holds that gap by then.
 */
#include "freshet/base/hash.h"
#include "freshet/types/row.h"
#include "keyed_entry.h"

typedef enum NoteKind {
    NOTE_NONE,
    NOTE_ESTATE,       /* the deleted entry */
    NOTE_KEY_WAITS,    /* that key */
    NOTE_ESTATE_WAITS, /* that key change's id */
    NOTE_CONTESTED     /* several key changes share the position, so none can be trusted */
} NoteKind;

typedef struct Note {
    NoteKind kind;
    Bytes body;
} Note;

static Bytes id_bytes(const uint64_t *id)
{
    return bytes_of(id, sizeof *id);
}

/* PostgreSQL's position is enough, and its events' numbers can change at a restart. */
static uint64_t change_id(const Event *event)
{
    uint64_t order =
        event->xid || !event->total_order ? 0 : event->total_order + (event->op == EVENT_DELETE);
    uint64_t parts[] = { event->key_position.major, event->key_position.middle, order };
    return hash_bytes(bytes_of(parts, sizeof parts), (uint64_t)event->time_ms) | 1;
}

/* Its body is a copy. */
static Note find_note(Mirror *mirror, uint64_t id)
{
    MapKey key = map_key(mirror->recent, id_bytes(&id));
    Bytes in;
    if (!map_get(mirror->recent, &key, &in))
        return (Note){ .kind = NOTE_NONE };
    take_signed(&in);
    NoteKind kind = take_byte(&in);
    return (Note){ kind, arena_copy(&mirror->scratch, in) };
}

static void leave_note(Mirror *mirror, uint64_t id, int64_t time_ms, Note note)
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

static void leave_estate(Mirror *mirror, uint64_t id, int64_t time_ms, const Entry *estate)
{
    mirror->value.len = 0;
    entry_encode(estate, &mirror->value);
    Bytes body = arena_copy(&mirror->scratch, buf_bytes(&mirror->value));
    leave_note(mirror, id, time_ms, (Note){ NOTE_ESTATE, body });
    if (estate->awaited)
        leave_note(mirror, estate->awaited, time_ms, (Note){ NOTE_ESTATE_WAITS, id_bytes(&id) });
}

static CellState state_of(const Entry *entry, size_t column)
{
    return column < entry->states.len ? entry->states.data[column] : CELL_OWN;
}

/* How an entry takes values from another. */
typedef struct Terms {
    CellState wanted; /* cells in this state or a worse one are replaced... */
    CellState best;   /* ...and come out in none better than this */
} Terms;

/* Returns whether `source` had any of the values. The result is in `mirror->scratch`. */
static bool fill(Mirror *mirror, Entry *entry, const Entry *source, Terms terms)
{
    const Schema *schema = &mirror->options.source->schema;
    uint8_t *states = arena_alloc(&mirror->scratch, schema->count);
    Bytes own = entry->row, other = source->row;
    CellState worst = CELL_OWN;
    bool took = false;
    mirror->value.len = 0;
    for (size_t i = 0; i < schema->count; i++) {
        Type type = schema->columns[i].type;
        Value kept = value_decode(type, &own), offered = value_decode(type, &other);
        bool take = state_of(entry, i) >= terms.wanted && state_of(source, i) != CELL_UNKNOWN;
        states[i] = take ? MAX(terms.best, state_of(source, i)) : state_of(entry, i);
        value_encode(type, take ? offered : kept, &mirror->value);
        worst = MAX(worst, (CellState)states[i]);
        took |= take;
    }
    entry->row = arena_copy(&mirror->scratch, buf_bytes(&mirror->value));
    entry->states = bytes_of(states, worst == CELL_OWN ? 0 : schema->count);
    entry->flags = (entry->flags & ~(HAS_ROW | WAITS)) | (worst == CELL_UNKNOWN ? WAITS : HAS_ROW);
    entry->awaited = worst == CELL_UNKNOWN ? source->awaited : 0;
    return took;
}

static void inherit(Mirror *mirror, Entry *heir, const Entry *estate)
{
    fill(mirror, heir, estate, (Terms){ CELL_UNKNOWN, CELL_OWN });
}

static Bytes states_of_event(Mirror *mirror, const Event *event)
{
    size_t count = event->unchanged ? mirror->options.source->schema.count : 0;
    uint8_t *states = arena_alloc(&mirror->scratch, count);
    for (size_t i = 0; i < count; i++)
        states[i] = event->unchanged[i] ? CELL_UNKNOWN : CELL_OWN;
    return bytes_of(states, count);
}

static bool refuse(const Mirror *mirror, const Entry *entry, Error *err)
{
    const Schema *schema = &mirror->options.source->schema;
    size_t column = 0;
    while (column + 1 < schema->count && state_of(entry, column) != CELL_UNKNOWN)
        column++;
    error_fill(err, SQLSTATE_DATA_EXCEPTION,
               "field \"%s\": the event leaves out an unchanged value, and no earlier row holds it",
               schema->columns[column].name);
    error_hint(err, "With REPLICA IDENTITY FULL on the table, Debezium sends such values.");
    return false;
}

static void claim_estate(Mirror *mirror, const Event *event, Entry *next)
{
    uint64_t id = change_id(event);
    Note note = find_note(mirror, id);
    if (note.kind == NOTE_ESTATE) {
        Entry estate = entry_decode(note.body);
        inherit(mirror, next, &estate);
        leave_note(mirror, id, 0, (Note){ .kind = NOTE_NONE });
    } else if (note.kind == NOTE_NONE) {
        next->awaited = id;
    } else {
        leave_note(mirror, id, event->time_ms, (Note){ .kind = NOTE_CONTESTED });
    }
}

bool toast_complete(Mirror *mirror, const Event *event, const Entry *stored, Entry *next,
                    Error *err)
{
    arena_reset(&mirror->scratch);
    next->flags = (next->flags & ~HAS_ROW) | WAITS | TOASTED;
    next->states = states_of_event(mirror, event);
    if (event->op == EVENT_INSERT && event->snapshot == SNAPSHOT_NONE) {
        claim_estate(mirror, event, next);
    } else if (entry_has_values(stored)) {
        bool moved = stored->partition != event->partition;
        fill(mirror, next, stored, (Terms){ CELL_UNKNOWN, moved ? CELL_BORROWED : CELL_OWN });
        next->lender = moved ? stored->stamp : stored->lender;
    }
    if (!(next->flags & WAITS))
        return true;
    if (mirror->partitions == 1)
        return refuse(mirror, next, err);

    if (next->awaited)
        leave_note(mirror, next->awaited, event->time_ms, (Note){ NOTE_KEY_WAITS, event->key });
    MapKey waiter = map_key(mirror->waiting, event->key);
    mirror->value.len = 0;
    buf_put_signed(&mirror->value, event->partition);
    buf_put_signed(&mirror->value, event->offset);
    map_put(mirror->waiting, &waiter, buf_bytes(&mirror->value));
    return true;
}

void toast_lend(Mirror *mirror, const Event *event, const MapKey *key, const Entry *stored)
{
    /* The values of a row that came by a key change are not those of an earlier row of its key. */
    if (stored->awaited)
        return;
    arena_reset(&mirror->scratch);
    Entry next = *stored, older = { .states = states_of_event(mirror, event), .row = event->row };
    bool is_newest = !stamp_precedes(stamp_of(event), stored->lender);
    if (!fill(mirror, &next, &older,
              (Terms){ is_newest ? CELL_BORROWED : CELL_UNKNOWN, CELL_BORROWED }))
        return;
    if (is_newest)
        next.lender = stamp_of(event);
    entry_replace(mirror, key, stored, &next);
}

static void fill_key(Mirror *mirror, uint64_t id, Note note, int64_t time_ms, const Entry *estate)
{
    MapKey key = map_key(mirror->rows, note.body);
    Entry stored = entry_find(mirror, &key), next = stored;
    if (stored.awaited != id)
        return;
    inherit(mirror, &next, estate);
    if (next.awaited)
        leave_note(mirror, next.awaited, time_ms, note);
    entry_replace(mirror, &key, &stored, &next);
}

static void fill_estate(Mirror *mirror, Note note, int64_t time_ms, const Entry *estate)
{
    uint64_t id;
    memcpy(&id, note.body.data, sizeof id);
    Note later = find_note(mirror, id);
    if (later.kind != NOTE_ESTATE)
        return;
    Entry heir = entry_decode(later.body);
    inherit(mirror, &heir, estate);
    leave_estate(mirror, id, time_ms, &heir);
}

void toast_bequeath(Mirror *mirror, const Event *event, const Entry *stored)
{
    arena_reset(&mirror->scratch);
    uint64_t id = change_id(event);
    Note note = find_note(mirror, id);
    if (note.kind == NOTE_KEY_WAITS || note.kind == NOTE_ESTATE_WAITS) {
        leave_note(mirror, id, 0, (Note){ .kind = NOTE_NONE });
        if (note.kind == NOTE_KEY_WAITS)
            fill_key(mirror, id, note, event->time_ms, stored);
        else
            fill_estate(mirror, note, event->time_ms, stored);
    } else if (note.kind == NOTE_NONE || mirror->partitions == 1) {
        leave_estate(mirror, id, event->time_ms, stored);
    } else if (note.kind == NOTE_ESTATE && !bytes_equal(entry_decode(note.body).row, stored->row)) {
        leave_note(mirror, id, event->time_ms, (Note){ .kind = NOTE_CONTESTED });
    }
}

bool mirror_is_whole(const Mirror *mirror)
{
    return map_count(mirror->waiting) == 0;
}

bool mirror_check(Mirror *mirror, Error *err)
{
    arena_reset(&mirror->scratch);
    for (MapCursor cursor = { 0 }; !mirror_is_whole(mirror) && !cursor.done;) {
        MapEntry *waiters;
        if (map_scan(mirror->waiting, &cursor, 1, &mirror->scratch, &waiters) == 0)
            continue;
        long long partition = take_signed(&waiters->value), offset = take_signed(&waiters->value);
        MapKey key = map_key(mirror->rows, waiters->key);
        Entry entry = entry_find(mirror, &key);
        refuse(mirror, &entry, err);
        error_context(err, "partition %lld offset %lld", partition, offset);
        error_detail(err, "The row is whole again once an event brings the value, or deletes it.");
        return false;
    }
    return true;
}
