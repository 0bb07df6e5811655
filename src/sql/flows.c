/* Each relation takes over its neighbours' anchors until none has a better one to offer. */
#include "freshet/sql/flows.h"

typedef struct Anchors {
    const Project *project;
    const SourceDef **list;
    bool changed;
} Anchors;

static size_t place_of(const Project *project, const SourceDef *relation)
{
    const ProjectTable *table = project_table_of(project, relation);
    return table ? project->source_count + (size_t)(table - project->tables)
                 : (size_t)(relation - project->sources);
}

static bool is_better(const Project *project, const SourceDef *a, const SourceDef *b)
{
    const SourceDef *tables = project->sources + project->source_count;
    if (!a || !b)
        return a != NULL;
    return (a < tables) != (b < tables) ? a < tables : strcmp(a->name.display, b->name.display) < 0;
}

static void connect_places(Anchors *anchors, size_t a, size_t b)
{
    const SourceDef **list = anchors->list;
    anchors->changed |= list[a] != list[b];
    list[a] = list[b] = is_better(anchors->project, list[a], list[b]) ? list[a] : list[b];
}

static void connect_table(Anchors *anchors, size_t index)
{
    const Project *project = anchors->project;
    const ProjectTable *table = &project->tables[index];
    size_t first = project->source_count;
    for (size_t i = 0; i < table->read_count; i++) {
        if (table->reads[i] != &clock_source)
            connect_places(anchors, first + index, place_of(project, table->reads[i]));
    }
    for (size_t i = 0; i < table->follow_count; i++)
        connect_places(anchors, first + index, first + table->follows[i]);
    for (size_t i = 0; table->def.group && i < index; i++) {
        const char *other = project->tables[i].def.group;
        if (other && strcmp(other, table->def.group) == 0)
            connect_places(anchors, first + index, first + i);
    }
}

const SourceDef **project_anchors(Arena *arena, const Project *project)
{
    Anchors anchors = {
        project, ARENA_NEW(arena, const SourceDef *, project->source_count + project->table_count),
        .changed = true
    };
    for (size_t i = 0; i < project->source_count; i++)
        anchors.list[i] = &project->sources[i];
    for (size_t i = 0; i < project->table_count; i++)
        anchors.list[project->source_count + i] =
            project->tables[i].hidden ? NULL : project->tables[i].relation;
    while (anchors.changed) {
        anchors.changed = false;
        for (size_t i = 0; i < project->table_count; i++)
            connect_table(&anchors, i);
    }
    return anchors.list;
}
