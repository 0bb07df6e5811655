/* Copies metrics into a list, since the old graph is closed before the new one is opened. */
#include "saved_metrics.h"

/* A source and a table cannot have the same name. The other kind's metrics are zero. */
typedef struct NamedMetrics {
    const char *name;
    SourceMetrics source;
    TableMetrics table;
} NamedMetrics;

struct SavedMetrics {
    NamedMetrics *list;
    size_t count;
    StringIndex index;
};

SavedMetrics *saved_metrics_of(const Graph *graph, Arena *arena)
{
    SavedMetrics *saved = ARENA_NEW(arena, SavedMetrics, 1);
    for (size_t i = 0; i < graph->source_count; i++) {
        const Source *source = &graph->sources[i];
        *ARENA_PUSH(arena, saved->list, saved->count) = (NamedMetrics){
            arena_strdup(arena, source->def->name.display),
            .source = source->metrics,
        };
    }
    for (size_t i = 0; i < graph->table_count; i++) {
        const Table *table = graph_table(graph, i);
        *ARENA_PUSH(arena, saved->list, saved->count) = (NamedMetrics){
            arena_strdup(arena, table->spec->def.name.display),
            .table = table_metrics_carry_over(&table->metrics, table_node_rows_in(&table->node)),
        };
    }
    for (size_t i = 0; i < saved->count; i++)
        string_index_add(&saved->index, arena, saved->list[i].name, i);
    return saved;
}

static const NamedMetrics *find(const SavedMetrics *saved, Name name)
{
    size_t index = string_index_find(&saved->index, name.display);
    return index == NOT_INDEXED ? NULL : &saved->list[index];
}

void saved_metrics_restore(const SavedMetrics *saved, Graph *graph)
{
    for (size_t i = 0; i < graph->source_count; i++) {
        const NamedMetrics *found = find(saved, graph->sources[i].def->name);
        if (found)
            source_inherit_metrics(&graph->sources[i], &found->source);
    }
    for (size_t i = 0; i < graph->table_count; i++) {
        const NamedMetrics *found = find(saved, graph_table(graph, i)->spec->def.name);
        if (found)
            table_inherit_metrics(graph_table(graph, i), &found->table);
    }
}
