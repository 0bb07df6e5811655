/* Opens one source from a private copy of a worker's newest checkpoint. The worker is not affected.
 */
#pragma once

#include "engine/source/source.h"

/* It must stay at one address while it is open. */
typedef struct CheckpointedSource {
    Arena arena;
    Dataflow dataflow;
    Source source;
} CheckpointedSource;

/* The source is empty if the checkpoint has no state for it. */
bool checkpointed_source_open(CheckpointedSource *saved, const Config *config, const SourceDef *def,
                              Error *err);
void checkpointed_source_close(CheckpointedSource *saved);

/*
 * Whether the source's mirror was filled by a bootstrap. It reads the newest checkpoint, and asks
 * the target's catalog if that has no state for the source.
 */
bool source_was_bootstrapped(const Config *config, const SourceDef *def);

/* Whether the worker's newest checkpoint takes the source's missing topic for an empty one. */
bool source_was_found_empty(const Config *config, const SourceDef *def);
