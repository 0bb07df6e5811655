/* What the files behind replay.h share. */
#pragma once

#include "freshet/base/progress.h"
#include "freshet/base/thread_pool.h"
#include "freshet/cdc/decoder.h"
#include "freshet/cdc/mirror.h"
#include "freshet/engine/replay.h"
#include "freshet/ops/pipeline.h"
#include "freshet/state/map.h"

enum { SLICE_EVENTS = 1024 };

/* Events that are decoded together, and then applied together. */
typedef struct Slice {
    Arena arena;
    uint64_t before; /* how many events the replay takes before these */
    size_t count;
    Event events[SLICE_EVENTS];
    uint64_t lines[SLICE_EVENTS];
} Slice;

/* Work that touches no state, and so may go on beside the pipelines. */
typedef struct Chore {
    void (*run)(void *context); /* or NULL */
    void *context;
} Chore;

typedef struct Result {
    Replay *replay;
    const ProjectTable *table;
    const ProjectTable *shape; /* the same; for one in full mode, with the columns that it has */
    bool is_shown;
    bool is_read; /* by another table */
    bool is_apart;
    Pipeline *pipeline;
    Index *rows;    /* NULL if only other pipelines read it */
    Index *changes; /* of this step; NULL unless wanted */
    Value *values;
    Buf encoded;
} Result;

typedef struct Input {
    Replay *replay;
    const SourceDef *source;
    Decoder *decoder;
    Mirror *mirror;
    Offsets reached;    /* where its topic goes on after the recordings that it was given */
    bool has_start;     /* it was given rows or events to start from */
    int64_t reached_ms; /* when its topic had been read that far; or 0 */
    bool is_thinned;    /* these two by compaction */
    bool may_lack_deletes;
    size_t partitions; /* 0 if it is not known */
    uint64_t skipped;
    Chore chore;
} Input;

struct Replay {
    ReplayOptions options;
    Arena arena;
    Store *store;
    Registry *registry;
    Result *results; /* each after those that it reads */
    size_t result_count;
    Result **apart; /* those that depend on sources alone, and run side by side */
    size_t apart_count;
    ThreadPool *team;
    IdMappings mappings;
    int64_t newest_ms;
    int64_t clock_us;
    Input **inputs;
    size_t input_count;
    uint64_t steps;
    uint64_t events;
    bool has_changes; /* since the last step */
    Progress progress;
    Arena brief; /* for whoever needs one for a moment */
    Slice slices[2];
};

/* replay.c */
void result_add(Result *result, const Value *values, int64_t weight);
void replay_push(Replay *replay, const SourceDef *source, const Delta *delta, Chore chore);

/* After events have been applied. It ends the step, if that is full. */
void replay_advance(Replay *replay, const Event *events, size_t count);

/* replay_input.c. NULL if the source has been given nothing. */
Input *replay_find_input(const Replay *replay, const SourceDef *source);

/* replay_doubt.c. After the last event: settles snapshots, and fails if a table would be held. */
bool replay_settle(Replay *replay, Error *err);

/* replay_ids.c. A mapping's ids by value, by its display name. */
Map *replay_mapping(Replay *replay, Bytes name);
void replay_note_id(Replay *replay, Bytes mapping, Bytes value, int64_t id);

/* Returns whether the pipeline wanted any. */
bool replay_supply_ids(Replay *replay, Pipeline *pipeline);

/* replay_target.c. Before the first event, and after the last. */
bool replay_copy_ids(Replay *replay, Error *err);
bool replay_use_target(Replay *replay, Error *err);
