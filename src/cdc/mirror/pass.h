/*
 * A pass visits every entry of `rows`, which can take seconds. So it is done in slices, and the
 * mirror takes no event until it has ended. A checkpoint holds the pass and its cursor. So the
 * event that began it counts as applied at once, and after a restart no entry is visited twice.
 */
#pragma once

#include "freshet/cdc/mirror.h"
#include "source_stamp.h"

/* These numbers are stored. */
typedef enum PassKind {
    PASS_NONE,
    PASS_TRUNCATE,
    PASS_SETTLE,
    PASS_KEEP_KEYS /* a checkpoint does not hold this one, since its owner starts it again */
} PassKind;

/* What a pass needs to know of a TRUNCATE event. */
typedef struct Truncation {
    uint32_t table; /* TABLE_UNKNOWN if it names none, and so applies to all */
    int32_t partition;
    uint32_t partition_index;
    int64_t offset;
    SourceStamp stamp;
    bool rereads;           /* see MIRROR_REWIND */
    uint64_t unknown_count; /* the rows so far whose table is not known */
} Truncation;

/* The arguments of mirror_keep_keys. */
typedef struct KeyRetention {
    Map *keys;
    bool has_all;
    uint64_t *unlisted_count;
} KeyRetention;

typedef struct MirrorPass {
    PassKind kind;
    MapCursor cursor;
    Truncation truncation;
    KeyRetention retention;
} MirrorPass;

/* No other pass may be under way. It does the first slice, or all if the mirror uses no slices. */
void pass_begin(Mirror *mirror, MirrorPass pass);

/* These write and read the pass's record. The mirror's tables must have been loaded. */
void pass_save(Mirror *mirror);
void pass_load(Mirror *mirror);
