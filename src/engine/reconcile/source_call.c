/* Finds a call's source by its place in the project, and checks that it is the same opening. */
#include "source_call.h"

enum { SLICE_ROWS = 4096, SLICE_BYTES = 4 << 20 };

SourceCall source_call_of(EngineCalls *calls, const Graph *graph, const Source *source)
{
    return (SourceCall){ .calls = calls,
                         .project = project_retain(graph->project),
                         .def = source->def,
                         .config = source->upstream.config,
                         .opening = source->upstream.opening };
}

void source_call_release(SourceCall *call)
{
    project_free(call->project);
    call->project = NULL;
}

Source *source_call_find(const SourceCall *call, Graph *graph)
{
    size_t index = (size_t)(call->def - call->project->sources);
    bool is_same =
        index < graph->source_count && graph->sources[index].upstream.opening == call->opening;
    return is_same ? &graph->sources[index] : NULL;
}

static bool step_on_source(EngineCall *engine_call, Engine *engine, Error *err)
{
    SourceCall *call = (SourceCall *)engine_call;
    Source *source = source_call_find(call, engine->graph);
    if (source && mirror_is_busy(source->node.mirror))
        return false;
    if (source)
        call->step(call, engine, source, err);
    else
        error_fill(err, SQLSTATE_INTERRUPTED, "the source has been opened again");
    return true;
}

bool source_call_run(SourceCall *call, SourceStep *step, Error *err)
{
    call->call = (EngineCall){ .step = step_on_source };
    call->step = step;
    if (engine_calls_send(call->calls, &call->call, err))
        return true;
    if (!call->call.started)
        error_fill(err, SQLSTATE_INTERRUPTED, "the worker is not running");
    return false;
}

bool error_is_interruption(const Error *err)
{
    return error_is(err, SQLSTATE_INTERRUPTED);
}

size_t next_slice_rows(size_t row_count, const Arena *arena)
{
    size_t fitting = row_count * SLICE_BYTES / (arena->size + 1);
    return row_count ? MAX(MIN(MIN(fitting, 4 * row_count), SLICE_ROWS), 1) : FIRST_SLICE_ROWS;
}
