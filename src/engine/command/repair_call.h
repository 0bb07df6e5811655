/* What the files behind repair.h share. */
#pragma once

#include "engine/service/service_internal.h"
#include "freshet/engine/repair.h"

typedef struct Repair Repair;

/* Like an errand's step, but for one feed. */
typedef bool RepairStep(Repair *repair, Engine *engine, Source *source, Error *err);

/* The first member of a struct that holds a repair's arguments and progress. */
struct Repair {
    EngineCall call;
    Service *service;
    Project *project; /* held */
    const SourceDef *source;
    RepairStep *step;
};

/* Call repair_end either way. */
bool repair_begin(Repair *repair, Service *service, const char *source, Error *err);
void repair_end(Repair *repair);

/* Fails if the source's definition has changed since repair_begin. */
bool repair_run(Repair *repair, RepairStep *step, Error *err);

/* Waits until a checkpoint holds what has been done to the feed. */
bool repair_await_saving(Repair *repair, Error *err);

/* Where the source's topic ends now. */
bool repair_measure(const Repair *repair, Offsets *end, Error *err);
