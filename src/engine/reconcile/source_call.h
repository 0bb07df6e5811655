/*
 * Engine calls on one source, for the threads that ask the upstream database. What those threads
 * have learnt of a source holds only while it stays open, so a call fails once the graph has been
 * replaced.
 */
#pragma once

#include "engine/worker/engine_call.h"

/* The source has been opened again, or is no longer fit to be compared. It is not reported. */
#define SQLSTATE_INTERRUPTED "55F02"

typedef struct SourceCall SourceCall;

/* Runs once on the engine's thread. It fails by setting `err`. */
typedef void SourceStep(SourceCall *call, Engine *engine, Source *source, Error *err);

/* The first member of a struct that holds the steps' arguments and results. */
struct SourceCall {
    EngineCall call;
    EngineCalls *calls;
    Project *project; /* retained, since it owns `def` */
    const SourceDef *def;
    const UpstreamConfig *config;
    uint64_t opening;
    SourceStep *step;
};

/* Call it on the engine's thread. source_call_release may be called on any. */
SourceCall source_call_of(EngineCalls *calls, const Graph *graph, const Source *source);
void source_call_release(SourceCall *call);

/* The call's source in that graph; or NULL if it has been opened again since. */
Source *source_call_find(const SourceCall *call, Graph *graph);

bool source_call_run(SourceCall *call, SourceStep *step, Error *err);

/* Whether the error says nothing about the database or the source, but only about this worker. */
bool error_is_interruption(const Error *err);

/*
 * How many rows to pass in the next call, given that `row_count` rows have filled that arena. The
 * engine's thread should spend only milliseconds on a call, however wide the rows are.
 */
size_t next_slice_rows(size_t row_count, const Arena *arena);

enum { FIRST_SLICE_ROWS = 16 };
