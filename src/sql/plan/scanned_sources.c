/* Lists the sources that a plan scans, and defines the clock's source. */
#include "freshet/sql/plan.h"

static const Column clock_column = { "now", { .id = TYPE_TIMESTAMPTZ, .mod = -1 }, false };

const SourceDef clock_source = {
    .name = { "freshet", "clock", "freshet.clock" },
    .schema = { (Column *)&clock_column, 1 },
};

size_t plan_reads(Arena *arena, const PlanNode *plan, const SourceDef ***sources)
{
    Arena scratch = { 0 };
    PlanList nodes = plan_list(&scratch, plan);
    size_t count = 0;
    *sources = NULL;
    for (size_t i = 0; i < nodes.count; i++) {
        const PlanNode *node = nodes.items[i];
        bool is_new = node->kind == PLAN_SCAN;
        for (size_t known = 0; is_new && known < count; known++)
            is_new = (*sources)[known] != node->source;
        if (is_new)
            *ARENA_PUSH(arena, *sources, count) = node->source;
    }
    arena_free(&scratch);
    return count;
}
