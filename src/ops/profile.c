/*
 * Profiles a pipeline's operators. Each one's state is found by the prefix of its structures'
 * names.
 */
#include "freshet/ops/profile.h"

#include "pipeline_internal.h"

OpProfile *pipeline_profile(const Pipeline *pipeline, Arena *arena)
{
    OpProfile *profiles = ARENA_NEW(arena, OpProfile, pipeline->op_count);
    for (size_t i = 0; i < pipeline->op_count; i++) {
        const Op *op = pipeline->ops[i];
        const char *prefix = arena_printf(arena, "%s%zu/", pipeline->options.prefix, op->id);
        profiles[i] =
            (OpProfile){ op->plan, op->rows_out, store_usage(pipeline->options.store, prefix) };
    }
    return profiles;
}
