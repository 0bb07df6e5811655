/* What the files of the mirror share. */
#pragma once

#include "freshet/cdc/horizon.h"
#include "freshet/cdc/mirror.h"

/* When something happened in the source database. Either part is 0 if the event does not say. */
typedef struct Stamp {
    uint64_t position;
    int64_t time_ms;
} Stamp;

static inline Stamp stamp_of(const Event *event)
{
    return (Stamp){ event->position, event->time_ms };
}

/* The order of two events of one key, or of an event and a TRUNCATE, on different partitions. */
bool stamp_precedes(Stamp a, Stamp b);

/*
 * The stricter test for one partition, where offsets decide unless `a` is a repeat. Positions start
 * again after a failover or a restore, but the clock goes on: so both must say so.
 */
static inline bool stamp_is_behind(Stamp a, Stamp b)
{
    return a.position && a.position < b.position && a.time_ms && a.time_ms <= b.time_ms;
}

/* What one partition has delivered. */
typedef struct Lane {
    int32_t partition;
    Stamp last;
    uint64_t deleted; /* keyed: the hash of the key that its last event deleted, or 0 */
    uint64_t place;   /* keyless: a hash of its last event's position and run... */
    uint64_t order;   /* ...that event's number in its transaction... */
    uint64_t visit;   /* ...and how often it has come to another place */
} Lane;

/* One stored entry, as a delta would give it. */
typedef struct MirrorRow {
    Bytes row;
    int64_t weight; /* 0 if the entry stands for no row */
} MirrorRow;

typedef struct MirrorClass {
    /* Where the event's row is stored. */
    Bytes (*key)(const Event *event);
    /* Any event but EVENT_NONE. `lane->last` is still the one before it. */
    MirrorOutcome (*apply)(Mirror *mirror, Lane *lane, const Event *event, const MapKey *key,
                           Error *err);
    MirrorRow (*read)(MapEntry entry);
} MirrorClass;

/* A pass over a map, a little with each batch, that removes what no late event can still need. */
typedef struct Sweep {
    bool running;
    MapCursor cursor;
    int64_t horizon_ms; /* of this pass, or the last */
} Sweep;

struct Mirror {
    MirrorOptions options;
    const MirrorClass *class;
    Map *rows;
    Map *recent;  /* key changes, or keyless events; each value begins with its source time */
    Map *waiting; /* the keys whose rows lack a value, with the event that left it out */
    Map *saved;

    /* These are saved. */
    Lane *lanes;
    size_t lane_count;
    Stamp emptied; /* by the latest TRUNCATE, or keyless snapshot, which came on... */
    int32_t emptied_partition;
    bool emptied_is_past; /* a later event has been applied */
    bool emptied_by_snapshot;
    Stamp earliest;  /* keyless: of the events that the rows come from */
    uint64_t graves; /* made since `rows` was last swept */

    size_t partitions; /* of the topic; 0 if not known */
    Horizon horizon;
    Sweep rows_sweep;
    Sweep recent_sweep;
    Arena scratch; /* for one event */
    Arena output;  /* `delta`, and what its values borrow */
    Delta delta;
    uint64_t places[DELTA_ROWS];
    Buf value;
};

extern const MirrorClass mirror_keyed;
extern const MirrorClass mirror_keyless;

/* Adds a row to the output, copying it. This may end all that is borrowed from the store. */
void mirror_emit(Mirror *mirror, const MapKey *key, Bytes row, int64_t weight);

/* Hands the output over. */
void mirror_flush(Mirror *mirror);

/* Removes the entries that `doomed` accepts, or with NULL all of them. */
void mirror_remove(Mirror *mirror, const Event *event, bool (*doomed)(const Event *, MapEntry));

/* mirror_order.c. Whether the mirror has been emptied by something that follows the event. */
bool mirror_overtook(const Mirror *mirror, const Event *event);

/* Whether a TRUNCATE has work to do, being neither a repeat nor overtaken. */
bool mirror_heeds_truncate(const Mirror *mirror, const Event *truncate);

/* Records that the mirror was emptied at this event. */
void mirror_note_emptied(Mirror *mirror, const Event *event);

/* Whether a key with that Event.key_hash came to partition `a` after it had been on `b`. */
bool mirror_moved_to(const Mirror *mirror, uint32_t key_hash, int32_t a, int32_t b);

/* Takes the sweeps further, in proportion to a batch of that many events. */
void mirror_sweep(Mirror *mirror, size_t event_count);

/* mirror_repeats.c. How often a keyless event is to be applied: 1, or 0 for a repeat, as a rule. */
int64_t mirror_weigh(Mirror *mirror, Lane *lane, const Event *event);
