/* Finds groups and flows by union-find. The root of each set is the member that should name it. */
#include "freshet/sql/flows.h"

typedef struct DisjointSets {
    const Project *project;
    size_t *parents;
    bool (*comes_first)(const Project *project, size_t a, size_t b);
} DisjointSets;

static size_t *separate_sets(Arena *arena, size_t count)
{
    size_t *parents = ARENA_NEW(arena, size_t, count);
    for (size_t i = 0; i < count; i++)
        parents[i] = i;
    return parents;
}

static size_t find_root(size_t *parents, size_t member)
{
    while (parents[member] != member)
        member = parents[member] = parents[parents[member]];
    return member;
}

static void unite(DisjointSets *sets, size_t a, size_t b)
{
    a = find_root(sets->parents, a);
    b = find_root(sets->parents, b);
    sets->parents[a] = sets->parents[b] = sets->comes_first(sets->project, a, b) ? a : b;
}

static const size_t *list_roots(size_t *parents, size_t count)
{
    for (size_t i = 0; i < count; i++)
        parents[i] = find_root(parents, i);
    return parents;
}

static bool is_earlier(const Project *project, size_t a, size_t b)
{
    (void)project;
    return a < b;
}

const size_t *project_groups(Arena *arena, const Project *project)
{
    DisjointSets sets = { project, separate_sets(arena, project->table_count), is_earlier };
    StringIndex first_members = { 0 };
    for (size_t i = 0; i < project->table_count; i++) {
        const ProjectTable *table = &project->tables[i];
        if (table->def.group)
            unite(&sets, string_index_add(&first_members, arena, table->def.group, i), i);
        for (size_t n = 0; n < table->full_input_count; n++)
            unite(&sets, table->full_inputs[n], i);
    }
    return list_roots(sets.parents, project->table_count);
}

Name project_relation_name(const Project *project, size_t number)
{
    return number < project->source_count
               ? project->sources[number].name
               : project->tables[number - project->source_count].def.name;
}

static size_t number_of(const Project *project, const SourceDef *relation)
{
    const ProjectTable *table = project_table_of(project, relation);
    return table ? project->source_count + (size_t)(table - project->tables)
                 : (size_t)(relation - project->sources);
}

/* Sources come first as anchors, then tables, and hidden copies last. */
static int anchor_rank(const Project *project, size_t number)
{
    if (number < project->source_count)
        return 0;
    return project->tables[number - project->source_count].hidden ? 2 : 1;
}

static bool is_better_anchor(const Project *project, size_t a, size_t b)
{
    int order = anchor_rank(project, a) - anchor_rank(project, b);
    if (order == 0)
        order = strcmp(project_relation_name(project, a).display,
                       project_relation_name(project, b).display);
    return order < 0;
}

const size_t *project_flows(Arena *arena, const Project *project, const RelationLink *links,
                            size_t link_count)
{
    size_t first_table = project->source_count, count = first_table + project->table_count;
    DisjointSets sets = { project, separate_sets(arena, count), is_better_anchor };
    const size_t *groups = project_groups(arena, project);
    for (size_t i = 0; i < project->table_count; i++) {
        const ProjectTable *table = &project->tables[i];
        unite(&sets, first_table + i, first_table + groups[i]);
        for (size_t n = 0; n < table->read_count; n++) {
            if (table->reads[n] != &clock_source)
                unite(&sets, first_table + i, number_of(project, table->reads[n]));
        }
    }
    for (size_t i = 0; i < link_count; i++)
        unite(&sets, links[i].a, links[i].b);
    return list_roots(sets.parents, count);
}
