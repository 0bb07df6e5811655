/* Runs a repair as a series of engine calls on one source. The repair_*.c files share this. */
#pragma once

#include "engine/service/service_internal.h"
#include "freshet/engine/repair.h"

typedef struct RepairCall RepairCall;

/* Like an EngineCall's `step`, but it is also given the source. Returns true when it is done. */
typedef bool RepairStep(RepairCall *repair, Engine *engine, Source *source, Error *err);

/* The first member of a struct that holds a repair's arguments and progress. */
struct RepairCall {
    EngineCall call;
    Service *service;
    Project *project; /* retained */
    const SourceDef *source;
    RepairStep *step;
};

/* Looks up the source by name. Call repair_end even if this fails. */
bool repair_begin(RepairCall *repair, Service *service, const char *source, Error *err);
void repair_end(RepairCall *repair);

/*
 * Runs `step` on the engine's thread until it is done. Fails if the source's definition has changed
 * since repair_begin.
 */
bool repair_run(RepairCall *repair, RepairStep *step, Error *err);

/* Waits until a checkpoint holds the changes that have been made to the source. */
bool repair_await_checkpoint(RepairCall *repair, Error *err);

/* Asks Kafka where the source's topics end now. The offsets have the source's own numbers. */
bool repair_query_end_offsets(const RepairCall *repair, Offsets *end, Error *err);
