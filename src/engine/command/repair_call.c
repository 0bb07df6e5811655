/* Runs the steps of a repair as engine calls on one source. */
#include "repair_call.h"

#include "freshet/kafka/end_offsets.h"

bool repair_begin(RepairCall *repair, Service *service, const char *source, Error *err)
{
    /* Taking the lock waits for the worker to start. Only then are the stored definitions known. */
    bool ok = service_lock_locally(service, err);
    if (ok)
        service_unlock_locally(service);
    repair->service = service;
    repair->project = service_project(service);
    return ok && (repair->source = project_source(repair->project, source, err));
}

void repair_end(RepairCall *repair)
{
    project_free(repair->project);
}

static bool step_on_source(EngineCall *call, Engine *engine, Error *err)
{
    RepairCall *repair = (RepairCall *)call;
    Source *source = graph_find_same_source(engine->graph, repair->source, err);
    return !source || repair->step(repair, engine, source, err);
}

bool repair_run(RepairCall *repair, RepairStep *step, Error *err)
{
    repair->call = (EngineCall){ .step = step_on_source };
    repair->step = step;
    return service_call(repair->service, &repair->call, err);
}

static bool step_await_checkpoint(RepairCall *repair, Engine *engine, Source *source, Error *err)
{
    (void)repair, (void)err;
    if (!source->repair.is_unsaved)
        requests_set_report(engine->requests, true);
    return !source->repair.is_unsaved;
}

bool repair_await_checkpoint(RepairCall *repair, Error *err)
{
    if (!repair_run(repair, step_await_checkpoint, err))
        return false;
    service_await_report(repair->service);
    return true;
}

typedef struct TranslateCall {
    RepairCall repair;
    NamedOffsets *named;
} TranslateCall;

/* A restore replaces the numbers of the source's partitions. */
static bool step_translate(RepairCall *repair, Engine *engine, Source *source, Error *err)
{
    (void)engine, (void)err;
    NamedOffsets *named = ((TranslateCall *)repair)->named;
    if (source->backup.is_restoring)
        return false;
    source_topic_translate(&source->topic, &named->partitions, &named->offsets);
    source_stop_read(source); /* the next read has the new partitions too */
    return true;
}

bool repair_query_end_offsets(const RepairCall *repair, Offsets *end, Error *err)
{
    NamedOffsets named = { 0 };
    TranslateCall call = { *repair, &named };
    bool ok = end_offsets_of_sources(&service_config(repair->service)->kafka, &repair->source, 1,
                                     &named, err) &&
              (!repair->source->topics || repair_run(&call.repair, step_translate, err));
    offsets_copy(end, &named.offsets);
    named_offsets_free(&named);
    return ok;
}
