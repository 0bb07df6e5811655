/* Puts the source into a dataflow of its own, which has no tables. */
#include "checkpointed_source.h"

#include "freshet/sink/probe.h"

enum { MEMORY_BUDGET = 64 << 20 };

bool checkpointed_source_open(CheckpointedSource *saved, const Config *config, const SourceDef *def,
                              Error *err)
{
    Store *store = store_open(&(StoreOptions){ .dir = config->state_dir,
                                               .snapshot = true,
                                               .memory_budget = MEMORY_BUDGET },
                              err);
    if (!store)
        return false;
    saved->arena = (Arena){ 0 };
    dataflow_init(&saved->dataflow, &(DataflowOptions){ .store = store });
    source_open(&saved->source, &(SourceOptions){ .def = def, .dataflow = &saved->dataflow },
                &saved->arena);
    return true;
}

void checkpointed_source_close(CheckpointedSource *saved)
{
    Store *store = saved->dataflow.store;
    dataflow_free(&saved->dataflow);
    source_close(&saved->source);
    store_close(store);
    arena_free(&saved->arena);
}

bool source_was_bootstrapped(const Config *config, const SourceDef *def)
{
    CheckpointedSource saved;
    Error ignored = { 0 };
    bool is_known = false, is_bootstrapped = false;
    if (checkpointed_source_open(&saved, config, def, &ignored)) {
        is_known = source_has_state(&saved.source);
        is_bootstrapped = saved.source.repair.is_bootstrapped;
        checkpointed_source_close(&saved);
    }
    error_clear(&ignored);
    return is_known ? is_bootstrapped : probe_bootstrapped(config, def);
}

bool source_was_found_empty(const Config *config, const SourceDef *def)
{
    CheckpointedSource saved;
    Error ignored = { 0 };
    bool is_empty = false;
    if (checkpointed_source_open(&saved, config, def, &ignored)) {
        const Source *source = &saved.source;
        is_empty = (source->topic.emptiness || source->repair.is_repaired) &&
                   offsets_are_at_start(&source->position.offsets);
        checkpointed_source_close(&saved);
    }
    error_clear(&ignored);
    return is_empty;
}
