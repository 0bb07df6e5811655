/* What each of a pipeline's operators has done, and holds. */
#pragma once

#include "freshet/ops/pipeline.h"
#include "freshet/state/usage.h"

typedef struct OpProfile {
    const PlanNode *plan;
    uint64_t rows_out; /* insertions and retractions, since the pipeline was opened */
    Usage state;
} OpProfile;

/* One for each node of plan_list, in its order. */
OpProfile *pipeline_profile(const Pipeline *pipeline, Arena *arena);
