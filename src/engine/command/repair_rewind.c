/*
 * Pauses and resumes a source, restarts the worker's graph, and rewinds a source to given offsets.
 */
#include "engine/repair/mirror_replace.h"
#include "freshet/kafka/blocking_reader.h"
#include "repair_call.h"

typedef struct SourceHoldCall {
    RepairCall repair;
    Hold hold;
} SourceHoldCall;

typedef struct RewindCall {
    RepairCall repair;
    Offsets from;
} RewindCall;

static bool step_set_hold(RepairCall *repair, Engine *engine, Source *source, Error *err)
{
    (void)err;
    source_set_hold(source, ((SourceHoldCall *)repair)->hold);
    requests_set_report(engine->requests, true);
    return true;
}

bool repair_set_hold(Service *service, const char *source, Hold hold, Error *err)
{
    SourceHoldCall call = { .hold = hold };
    bool ok =
        repair_begin(&call.repair, service, source, err) && service_lock_locally(service, err);
    if (ok) {
        ok = admin_set_hold(service->admin, call.repair.source->name, hold, err) &&
             repair_run(&call.repair, step_set_hold, err);
        service_unlock_locally(service);
    }
    repair_end(&call.repair);
    return ok;
}

static bool step_reopen(EngineCall *call, Engine *engine, Error *err)
{
    (void)call, (void)err;
    if (!requests_can_reopen(engine->requests))
        return false;
    requests_reopen(engine->requests);
    return true;
}

bool repair_restart(Service *service, Error *err)
{
    return service_call(service, &(EngineCall){ .step = step_reopen }, err);
}

static bool step_replace_mirror(RepairCall *repair, Engine *engine, Source *source, Error *err)
{
    (void)err;
    if (!requests_can_reopen(engine->requests) || source->backup.is_restoring)
        return false;
    mirror_replace_from_offsets(engine->requests, source, &((RewindCall *)repair)->from);
    return true;
}

static bool check_start(const SourceDef *source, const Watermarks *watermarks, Offsets *from,
                        Error *err)
{
    if (source->topics && !(offsets_are_at_start(from) && offsets_are_at_start(&watermarks->low)))
        return error_set(err, SQLSTATE_FEATURE_NOT_SUPPORTED,
                         "source \"%s\" has several topics, so it can start again only at offset 0 "
                         "of all of them",
                         source->name.display);
    if (source->topics) {
        offsets_free(from);
        return true;
    }
    if (!offsets_reach(&watermarks->high, from) || from->count > watermarks->high.count)
        return error_set(err, SQLSTATE_INVALID_PARAMETER,
                         "topic \"%s\" does not reach those offsets", source->topic);
    for (size_t i = 0; i < watermarks->low.count; i++)
        offsets_set(from, i, MAX(offsets_get(from, i), watermarks->low.next[i]));
    if (source->partial_history || offsets_are_at_start(from))
        return true;
    error_fill(err, SQLSTATE_INVALID_PARAMETER,
               "source \"%s\" would start in mid-topic, and lack the rows that last changed before",
               source->name.display);
    error_hint(err, "Set history = \"partial\" on the source to accept that.");
    return false;
}

bool repair_rewind(Service *service, const char *source, const Offsets *from, bool only_check,
                   Error *err)
{
    RewindCall rewind = { 0 };
    RepairCall *repair = &rewind.repair;
    Watermarks watermarks = { 0 };
    PartitionMap partitions = { 0 };
    offsets_copy(&rewind.from, from);
    BlockingReader *reader =
        repair_begin(repair, service, source, err)
            ? blocking_reader_new(&service_config(service)->kafka, &service->stop, err)
            : NULL;
    bool ok =
        reader &&
        blocking_reader_source_watermarks(reader, repair->source, &partitions, &watermarks, err) &&
        check_start(repair->source, &watermarks, &rewind.from, err) &&
        (only_check ||
         (repair_run(repair, step_replace_mirror, err) && repair_await_checkpoint(repair, err)));
    blocking_reader_free(reader);
    partition_map_free(&partitions);
    watermarks_free(&watermarks);
    offsets_free(&rewind.from);
    repair_end(repair);
    return ok;
}
