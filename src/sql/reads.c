/* What a plan reads. */
#include "freshet/sql/plan.h"

static const Column clock_column = { "now", { .id = TYPE_TIMESTAMPTZ, .mod = -1 }, false };

const SourceDef clock_source = {
    .name = { "freshet", "clock", "freshet.clock" },
    .schema = { (Column *)&clock_column, 1 },
};

static bool is_among(const void *const *list, size_t count, const void *item)
{
    while (count && list[count - 1] != item)
        count--;
    return count > 0;
}

size_t plan_reads(Arena *arena, const PlanNode *plan, const SourceDef ***sources)
{
    /* A node can have several parents, and is visited once. */
    Arena scratch = { 0 };
    const PlanNode **nodes = NULL;
    size_t node_count = 0, count = 0;
    *sources = NULL;
    *ARENA_PUSH(&scratch, nodes, node_count) = plan;
    for (size_t next = 0; next < node_count; next++) {
        const PlanNode *node = nodes[next];
        if (node->kind == PLAN_SCAN &&
            !is_among((const void *const *)*sources, count, node->source))
            *ARENA_PUSH(arena, *sources, count) = node->source;
        for (size_t i = 0; i < node->input_count; i++) {
            if (!is_among((const void *const *)nodes, node_count, node->inputs[i]))
                *ARENA_PUSH(&scratch, nodes, node_count) = node->inputs[i];
        }
    }
    arena_free(&scratch);
    return count;
}
