/* Reports how many rows each operator of a pipeline has emitted, and how much state it holds. */
#pragma once

#include "freshet/ops/pipeline.h"
#include "freshet/state/usage.h"

typedef struct OpProfile {
    const PlanNode *plan;
    uint64_t rows_out; /* insertions and retractions, since the pipeline was opened */
    StoreUsage state;
} OpProfile;

/* Returns a profile for each node of plan_list, in the same order. */
OpProfile *pipeline_profile(const Pipeline *pipeline, Arena *arena);
