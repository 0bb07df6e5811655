/*
 * What a keyed mirror stores under a key:
 *
 *   flags, partition, position, time, [key hash], [awaited, lender, a state for each column], row
 */
#pragma once

#include "mirror_internal.h"

enum {
    HAS_ROW = 1,     /* with neither this nor WAITS it is a grave */
    SAW_INSERT = 2,  /* no older event of this row can be on its way */
    IN_SNAPSHOT = 4, /* so its stamp says nothing of streamed events */
    TOASTED = 8,     /* an event has left a value out, and could not be applied again elsewhere */
    BLIND = 16,      /* the grave of a lone tombstone: its stamp is only a lower bound */
    WAITS = 32,      /* it has a row, which is not shown since a value is unknown */
    HAS_STATES = 64
};

typedef enum CellState {
    CELL_OWN,
    CELL_BORROWED, /* from the key's earlier partition, which may yet bring a newer value */
    CELL_UNKNOWN
} CellState;

typedef struct Entry {
    bool found;
    uint8_t flags;
    int32_t partition;
    Stamp stamp;
    uint32_t key_hash; /* if BLIND */
    uint64_t awaited;  /* the key change that will bring the unknown values, or 0 */
    Stamp lender;      /* of the borrowed values */
    Bytes states;      /* empty if all are CELL_OWN */
    Bytes row;
} Entry;

static inline bool entry_has_values(const Entry *entry)
{
    return entry->flags & (HAS_ROW | WAITS);
}

static inline Stamp take_stamp(Bytes *in)
{
    uint64_t position = take_varint(in);
    return (Stamp){ position, (int64_t)take_varint(in) };
}

static inline void put_stamp(Buf *out, Stamp stamp)
{
    buf_put_varint(out, stamp.position);
    buf_put_varint(out, (uint64_t)stamp.time_ms);
}

static inline Entry entry_decode(Bytes value)
{
    Entry entry = { .found = true };
    entry.flags = take_byte(&value);
    entry.partition = (int32_t)take_varint(&value);
    entry.stamp = take_stamp(&value);
    if (entry.flags & BLIND)
        entry.key_hash = (uint32_t)take_varint(&value);
    if (entry.flags & HAS_STATES) {
        entry.awaited = take_varint(&value);
        entry.lender = take_stamp(&value);
        entry.states = take_sized(&value);
    }
    entry.row = value;
    return entry;
}

static inline void entry_encode(const Entry *entry, Buf *out)
{
    buf_put_byte(out, (entry->flags & ~HAS_STATES) | (entry->states.len ? HAS_STATES : 0));
    buf_put_varint(out, (uint32_t)entry->partition);
    put_stamp(out, entry->stamp);
    if (entry->flags & BLIND)
        buf_put_varint(out, entry->key_hash);
    if (entry->states.len) {
        buf_put_varint(out, entry->awaited);
        put_stamp(out, entry->lender);
        buf_put_sized(out, entry->states);
    }
    buf_put_bytes(out, entry->row);
}

static inline Entry entry_find(Mirror *mirror, const MapKey *key)
{
    Bytes value;
    return map_get(mirror->rows, key, &value) ? entry_decode(value) : (Entry){ 0 };
}

/* mirror_keyed.c. Stores `next`, or nothing if that is NULL, and emits the difference. */
void entry_replace(Mirror *mirror, const MapKey *key, const Entry *stored, const Entry *next);

/*
 * mirror_toast.c. Completes `next`, the entry for an event with placeholders, from `stored` or from
 * the other half of a key change. It fails, changing nothing, if the values can never come.
 */
bool toast_complete(Mirror *mirror, const Event *event, const Entry *stored, Entry *next,
                    Error *err);

/* Lets the entry take what it lacks from an older event of its key. */
void toast_lend(Mirror *mirror, const Event *event, const MapKey *key, const Entry *stored);

/* Passes on the values of a row that is deleted, to the key that it may be moving to. */
void toast_bequeath(Mirror *mirror, const Event *event, const Entry *stored);
