/*
 * Defines what a keyed mirror stores under a key. Parts in brackets are optional:
 *
 *   flags, partition, position, time, [key hash],
 *   [awaited change, borrowed from, a state for each column],
 *   [MORE_ flags, [table], [snapshot], [order], [marks]], row
 *
 * Format 1 lacks the bracket that begins with the MORE_ flags.
 */
#pragma once

#include "mirror_internal.h"

enum {
    HAS_ROW = 1,     /* an entry with neither this nor AWAITS_VALUES is a delete marker */
    SAW_INSERT = 2,  /* no older event of this row can still arrive */
    IN_SNAPSHOT = 4, /* a snapshot's row, whose stamp cannot be compared with streamed events */
    /* an event of this key has left a value out, so that event cannot simply be applied again */
    HAD_UNCHANGED_VALUE = 8,
    /* the delete marker of a tombstone that followed no delete: its stamp is only a lower bound */
    FROM_TOMBSTONE = 16,
    AWAITS_VALUES = 32, /* the row is not emitted yet, because one of its values is unknown */
    HAS_STATES = 64,
    HAS_MORE = 128
};

enum { MORE_TABLE = 1, MORE_SNAPSHOT = 2, MORE_ORDER = 4, MORE_MARKS = 8, MORE_IS_NEW = 16 };

typedef enum ColumnState {
    COLUMN_OWN,
    COLUMN_BORROWED, /* from the key's earlier partition, which may still bring a newer value */
    COLUMN_UNKNOWN
} ColumnState;

typedef struct KeyedEntry {
    bool found;
    uint8_t flags;
    bool is_new; /* only snapshots that had not ended have had this key */
    int32_t partition;
    SourceStamp stamp;
    uint32_t key_hash; /* only with FROM_TOMBSTONE */
    uint32_t table;    /* see entry_table */
    uint32_t snapshot; /* the snapshot that the row belongs to or follows, if that was open; or 0 */
    uint64_t order[2]; /* the rest of Event.key_position, where that orders a key's changes */
    uint64_t awaited_change;   /* the key change that will bring the unknown values, or 0 */
    SourceStamp borrowed_from; /* the stamp of the event that gave the borrowed values */
    Bytes states;              /* a ColumnState for each column; empty if all are COLUMN_OWN */
    Bytes marks;               /* see suspect_values.h */
    Bytes row;
} KeyedEntry;

static inline bool entry_has_values(const KeyedEntry *entry)
{
    return entry->flags & (HAS_ROW | AWAITS_VALUES);
}

/* The default table is stored as 0, which takes no room, and any other as its number plus 1. */
static inline uint32_t entry_table(const Mirror *mirror, const KeyedEntry *entry)
{
    return entry->table ? entry->table - 1 : mirror->tables.default_table;
}

static inline void entry_set_table(const Mirror *mirror, KeyedEntry *entry, uint32_t table)
{
    entry->table = table == mirror->tables.default_table ? 0 : table + 1;
}

static inline void entry_decode_more(KeyedEntry *entry, Bytes *value)
{
    uint8_t more = take_byte(value);
    entry->is_new = more & MORE_IS_NEW;
    if (more & MORE_TABLE)
        entry->table = (uint32_t)take_varint(value);
    if (more & MORE_SNAPSHOT)
        entry->snapshot = (uint32_t)take_varint(value);
    for (size_t i = 0; (more & MORE_ORDER) && i < COUNT_OF(entry->order); i++)
        entry->order[i] = take_varint(value);
    if (more & MORE_MARKS)
        entry->marks = take_sized(value);
}

static inline KeyedEntry entry_decode(Bytes value)
{
    KeyedEntry entry = { .found = true };
    entry.flags = take_byte(&value);
    entry.partition = (int32_t)take_varint(&value);
    entry.stamp = take_stamp(&value);
    if (entry.flags & FROM_TOMBSTONE)
        entry.key_hash = (uint32_t)take_varint(&value);
    if (entry.flags & HAS_STATES) {
        entry.awaited_change = take_varint(&value);
        entry.borrowed_from = take_stamp(&value);
        entry.states = take_sized(&value);
    }
    if (entry.flags & HAS_MORE)
        entry_decode_more(&entry, &value);
    entry.row = value;
    return entry;
}

static inline void entry_encode_more(const KeyedEntry *entry, uint8_t more, Buf *out)
{
    buf_put_byte(out, more | (entry->is_new ? MORE_IS_NEW : 0));
    if (more & MORE_TABLE)
        buf_put_varint(out, entry->table);
    if (more & MORE_SNAPSHOT)
        buf_put_varint(out, entry->snapshot);
    for (size_t i = 0; (more & MORE_ORDER) && i < COUNT_OF(entry->order); i++)
        buf_put_varint(out, entry->order[i]);
    if (more & MORE_MARKS)
        buf_put_sized(out, entry->marks);
}

static inline void entry_encode(const KeyedEntry *entry, Buf *out)
{
    uint8_t more = (entry->table ? MORE_TABLE : 0) | (entry->snapshot ? MORE_SNAPSHOT : 0) |
                   (entry->order[0] | entry->order[1] ? MORE_ORDER : 0) |
                   (entry->marks.len ? MORE_MARKS : 0);
    buf_put_byte(out, (entry->flags & ~(HAS_STATES | HAS_MORE)) |
                          (entry->states.len ? HAS_STATES : 0) | (more ? HAS_MORE : 0));
    buf_put_varint(out, (uint32_t)entry->partition);
    put_stamp(out, entry->stamp);
    if (entry->flags & FROM_TOMBSTONE)
        buf_put_varint(out, entry->key_hash);
    if (entry->states.len) {
        buf_put_varint(out, entry->awaited_change);
        put_stamp(out, entry->borrowed_from);
        buf_put_sized(out, entry->states);
    }
    if (more)
        entry_encode_more(entry, more, out);
    buf_put_bytes(out, entry->row);
}

static inline KeyedEntry entry_find(Mirror *mirror, const MapKey *key)
{
    Bytes value;
    return map_get(mirror->rows, key, &value) ? entry_decode(value) : (KeyedEntry){ 0 };
}

/* keyed.c. Applies an event that is neither a TRUNCATE nor ignored to the entry of its key. */
MirrorOutcome keyed_apply_to(Mirror *mirror, const IncomingEvent *incoming, KeyedEntry *stored,
                             Error *err);

/* Stores `next`, or nothing if that is NULL, and emits the difference. */
void entry_replace(Mirror *mirror, const MapKey *key, const KeyedEntry *stored,
                   const KeyedEntry *next);

/* Whether replacing an entry changes the mirror's counts or its other maps. */
static inline bool entry_needs_accounting(const Mirror *mirror, const KeyedEntry *stored,
                                          const KeyedEntry *next)
{
    return !next || !(next->flags & HAS_ROW) || (stored->found && !(stored->flags & HAS_ROW)) ||
           stored->marks.len || next->marks.len ||
           (mirror->difference.unchanged && map_count(mirror->difference.unchanged));
}

/* Makes those changes. entry_replace does so itself, unless it runs in a KeyRange. */
void entry_account(Mirror *mirror, const MapKey *key, const KeyedEntry *stored,
                   const KeyedEntry *next);

/* keyed_tables.c. Sets the table and the snapshot of the entry for an event's row. */
void keyed_assign_row(Mirror *mirror, const IncomingEvent *incoming, const KeyedEntry *stored,
                      KeyedEntry *next);

/* Whether the stored row, if any, may be of the event's table, so that the two cannot clash. */
bool keyed_has_no_rival(const Mirror *mirror, const IncomingEvent *incoming,
                        const KeyedEntry *stored);

/* Ends the key's clash, and returns true, if the event's table is the one that lost its row. */
bool keyed_ends_clash(Mirror *mirror, const IncomingEvent *incoming);

EntryVisitor keyed_truncate_row;
void keyed_finish_truncating(Mirror *mirror);
EntryVisitor keyed_settle;
void keyed_drop_omitted(Mirror *mirror, MapEntry omission);

/*
 * keyed_suspect_values.c. Returns the marks for an event's row, which are valid until the next
 * call. `old` is the entry with the row's earlier values.
 */
Bytes keyed_find_suspects(Mirror *mirror, const IncomingEvent *incoming, const KeyedEntry *old);

/*
 * keyed_toast.c. Completes `next`, the entry for an event with placeholders, from `stored` or from
 * the other half of a key change. It fails, changing nothing, if the values can never come.
 */
bool toast_complete(Mirror *mirror, const Event *event, const KeyedEntry *stored, KeyedEntry *next,
                    Error *err);

/* Fills the entry's unknown or borrowed values from an older event of its key. */
void toast_fill_from_older_event(Mirror *mirror, const Event *event, const MapKey *key,
                                 const KeyedEntry *stored);

/* Whether the event takes no value from another key, and leaves none to wait for. */
static inline bool toast_is_within_key(const Event *event, const KeyedEntry *stored)
{
    bool may_be_key_change = event->op == EVENT_INSERT && event->snapshot == SNAPSHOT_NONE;
    return !stored->states.len &&
           (!event->unchanged || ((stored->flags & HAS_ROW) && !may_be_key_change));
}

static inline bool toast_may_move(const Event *event, const KeyedEntry *stored)
{
    return event->op == EVENT_DELETE && event->may_move && entry_has_values(stored);
}

/* Passes the values of a deleted row on to its new key, in case the delete is a key change. */
void toast_pass_to_new_key(Mirror *mirror, const Event *event, const KeyedEntry *stored);

/* The entry with which a value of the map `recent` ends; empty if it has none. */
Bytes toast_moved_entry(Bytes note);
