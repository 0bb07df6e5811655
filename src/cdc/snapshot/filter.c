/*
 * A cut holds an event if it holds the event's transaction. Transaction numbers come round again,
 * and positions start anew on a restored server, and taking out a new event would lose it for good.
 * So number, position and time must all agree.
 */
#include "freshet/cdc/sieve.h"

#include "cdc/mirror/source_stamp.h"
#include "freshet/base/memory.h"

struct Sieve {
    const SourceDef *source;
    Map *saved;
    Cut cut;
    Buf passed; /* a byte for each partition: whether its last event came after the cut */

    bool in_snapshot;
    Map *keys; /* meanwhile, those that the mirror holds or lacks */
    uint64_t lacking_count;
};

typedef enum KeyState { KEY_UNSEEN, KEY_HELD, KEY_LACKING } KeyState;

Sieve *sieve_new(const SourceDef *source, Store *store, const char *prefix)
{
    Sieve *sieve = MEM_NEW(Sieve, 1);
    sieve->source = source;
    sieve->saved = store_map_under(store, prefix, "sieve");
    sieve->keys = store_map_under(store, prefix, "sieve-keys");
    MapKey key = map_key(sieve->saved, bytes_str(""));
    Bytes in;
    if (!map_get(sieve->saved, &key, &in))
        return sieve;
    sieve->in_snapshot = take_byte(&in);
    sieve->lacking_count = take_varint(&in);
    buf_put_bytes(&sieve->passed, take_sized(&in));
    Cut *cut = &sieve->cut;
    cut->oldest_lsn = take_varint(&in);
    cut->end_lsn = take_varint(&in);
    cut->time_ms = take_signed(&in);
    cut->next_xid = (uint32_t)take_varint(&in);
    while (in.len)
        *MEM_PUSH(cut->running, cut->running_count) = (uint32_t)take_varint(&in);
    return sieve;
}

void sieve_free(Sieve *sieve)
{
    free(sieve->cut.running);
    buf_free(&sieve->passed);
    free(sieve);
}

void sieve_save(Sieve *sieve)
{
    const Cut *cut = &sieve->cut;
    Buf out = { 0 };
    buf_put_byte(&out, sieve->in_snapshot);
    buf_put_varint(&out, sieve->lacking_count);
    buf_put_sized(&out, buf_bytes(&sieve->passed));
    buf_put_varint(&out, cut->oldest_lsn);
    buf_put_varint(&out, cut->end_lsn);
    buf_put_signed(&out, cut->time_ms);
    buf_put_varint(&out, cut->next_xid);
    for (size_t i = 0; i < cut->running_count; i++)
        buf_put_varint(&out, cut->running[i]);
    MapKey key = map_key(sieve->saved, bytes_str(""));
    map_put(sieve->saved, &key, buf_bytes(&out));
    buf_free(&out);
}

void sieve_follow_cut(Sieve *sieve, const Cut *cut)
{
    free(sieve->cut.running);
    sieve->cut = *cut;
    sieve->cut.running = MEM_NEW(uint32_t, cut->running_count + 1);
    for (size_t i = 0; i < cut->running_count; i++)
        sieve->cut.running[i] = cut->running[i];
    sieve->passed.len = 0;
}

void sieve_follow_snapshot(Sieve *sieve)
{
    sieve->in_snapshot = sieve->source->key_count > 0;
}

uint64_t sieve_end_snapshot(Sieve *sieve)
{
    uint64_t count = sieve->lacking_count;
    sieve->in_snapshot = false;
    sieve->lacking_count = 0;
    map_clear(sieve->keys);
    return count;
}

static bool holds_transaction(const Cut *cut, uint32_t xid)
{
    for (size_t i = 0; i < cut->running_count; i++) {
        if (cut->running[i] == xid)
            return false;
    }
    return (int32_t)(xid - cut->next_xid) < 0;
}

typedef enum Side { SIDE_BEFORE, SIDE_AFTER, SIDE_UNKNOWN } Side;

static Side side_of(const Sieve *sieve, const Event *event, bool passed)
{
    const Cut *cut = &sieve->cut;
    if (event->position >= cut->end_lsn || event->time_ms > cut->time_ms + CLOCK_SKEW_MS)
        return SIDE_AFTER;
    /* An older snapshot's row tells nothing that the cut and the changes after it do not. */
    if (event->snapshot && event->time_ms <= cut->time_ms)
        return SIDE_BEFORE;
    if (event->position == 0) {
        bool is_tombstone =
            event->op == EVENT_DELETE && sieve->source->envelope == ENVELOPE_DEBEZIUM;
        return passed ? SIDE_AFTER : is_tombstone ? SIDE_BEFORE : SIDE_UNKNOWN;
    }
    if (event->snapshot || event->xid == 0 || event->position < cut->oldest_lsn)
        return SIDE_UNKNOWN;
    return holds_transaction(cut, event->xid) ? SIDE_BEFORE : SIDE_AFTER;
}

static bool refuse_unknown(Error *err)
{
    error_fill(err, SQLSTATE_DATA_EXCEPTION,
               "nothing in the event tells whether the bootstrap has its change already");
    error_detail(err, "Without a primary key, that takes source.lsn and source.txId of a change "
                      "streamed from the database that was read.");
    error_hint(err, "Run freshet source bootstrap again, while the connector takes no snapshot.");
    return false;
}

static bool sift_by_cut(Sieve *sieve, Event *event, Error *err)
{
    while (sieve->passed.len <= (size_t)event->partition)
        buf_put_byte(&sieve->passed, false);
    uint8_t *passed = &sieve->passed.data[event->partition];
    Side side = side_of(sieve, event, *passed);
    if (side == SIDE_UNKNOWN && sieve->source->key_count == 0)
        return refuse_unknown(err);
    /* If all events pass from here on, each key still ends with its last. */
    if (side == SIDE_UNKNOWN)
        sieve->cut.end_lsn = 0;
    if (side == SIDE_BEFORE)
        event->op = EVENT_NONE;
    *passed = side != SIDE_BEFORE;
    return true;
}

static void sift_by_key(Sieve *sieve, Event *event)
{
    if (event->op == EVENT_TRUNCATE) {
        sieve->lacking_count = 0;
        map_clear(sieve->keys);
        return;
    }
    MapKey key = map_key(sieve->keys, event->key);
    Bytes stored;
    uint8_t old = map_get(sieve->keys, &key, &stored) ? take_byte(&stored) : KEY_UNSEEN;
    bool lacks = event->op == EVENT_UPDATE && event->unchanged && old != KEY_HELD;
    uint8_t state = lacks ? KEY_LACKING : KEY_HELD;
    sieve->lacking_count += (uint64_t)lacks - (old == KEY_LACKING);
    if (event->op == EVENT_DELETE)
        map_delete(sieve->keys, &key);
    else if (state != old)
        map_put(sieve->keys, &key, bytes_of(&state, 1));
    if (lacks)
        event->op = EVENT_NONE;
}

bool sieve_sift(Sieve *sieve, Event *events, size_t *count, Error *err)
{
    for (size_t i = 0; i < *count && (sieve->cut.end_lsn || sieve->in_snapshot); i++) {
        if (events[i].op == EVENT_NONE)
            continue;
        if (sieve->in_snapshot) {
            sift_by_key(sieve, &events[i]);
        } else if (!sift_by_cut(sieve, &events[i], err)) {
            *count = i;
            return false;
        }
    }
    return true;
}
