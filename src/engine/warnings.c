/* Warns of queries that the target itself would answer differently, by its default collation. */
#include "freshet/engine/warnings.h"

#include "freshet/sink/probe.h"

static bool orders_default_text(const Project *project)
{
    for (size_t i = 0; i < project->table_count; i++) {
        if (plan_default_text_order(project->tables[i].plan))
            return true;
    }
    return false;
}

#define NOTE(why) "note: text without COLLATE is ordered by its bytes; " why

Warnings warnings_find(Arena *arena, const Project *project, const Config *config)
{
    if (!orders_default_text(project))
        return (Warnings){ 0 };
    if (!config->conninfo)
        return (Warnings){ .note = NOTE("there is no target to compare that with") };
    DefaultCollation target = { 0 };
    Error err = { 0 };
    if (!probe_default_collation(config, arena, &target, &err)) {
        error_clear(&err);
        return (Warnings){ .note = NOTE("the target did not say whether it does the same") };
    }
    Warnings warnings = { 0 };
    for (size_t i = 0; i < project->table_count && !target.bytewise; i++) {
        const char *use = plan_default_text_order(project->tables[i].plan);
        if (!use)
            continue;
        *ARENA_PUSH(arena, warnings.items, warnings.count) = (Warning){
            project->tables[i].def.name.display,
            arena_printf(arena,
                         "%s orders text by its bytes, but the target's default collation (%s) "
                         "orders it differently; add COLLATE to the expression or the source's "
                         "column, or COLLATE \"C\" to keep byte order",
                         use, target.locale),
        };
    }
    return warnings;
}
