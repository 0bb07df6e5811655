/* What the keyed and the keyless mirror share. */
#pragma once

#include "freshet/cdc/mirror.h"

/* What one partition has delivered, by position in the source's log. */
typedef struct PartitionMark {
    int32_t partition;
    uint64_t highest;
    uint64_t truncated; /* 0 if it never brought a TRUNCATE */
    int64_t truncated_ms;
} PartitionMark;

/* One stored entry, as a delta would give it. */
typedef struct MirrorRow {
    Bytes row;
    int64_t weight; /* 0 if the entry stands for no row */
} MirrorRow;

typedef struct MirrorClass {
    /* Where the event's row is stored. */
    Bytes (*key)(const Event *event);
    /* An insert, update or delete. `overtaken`: a TRUNCATE that follows it was applied already. */
    bool (*apply)(Mirror *mirror, const Event *event, const MapKey *key, bool overtaken,
                  Error *err);
    MirrorOutcome (*truncate)(Mirror *mirror, const Event *event);
    MirrorRow (*read)(MapEntry entry);
} MirrorClass;

struct Mirror {
    MirrorOptions options;
    const MirrorClass *class;
    Map *rows;
    Map *saved;
    PartitionMark *marks;
    size_t mark_count;
    bool ever_truncated;
    Arena output; /* `delta`, and what its values borrow */
    Delta delta;
    uint64_t places[DELTA_ROWS];
    Buf value;
};

extern const MirrorClass mirror_keyed;
extern const MirrorClass mirror_keyless;

/* Adds a row to the output, copying it. */
void mirror_emit(Mirror *mirror, const MapKey *key, Bytes row, int64_t weight);

/* Hands the output over. */
void mirror_flush(Mirror *mirror);

/* Removes the entries that `doomed` accepts, or with NULL all of them. */
void mirror_remove(Mirror *mirror, const Event *event, bool (*doomed)(const Event *, MapEntry));
