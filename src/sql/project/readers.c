/* Lists the readers of all the definitions in one pass, when a project is built. */
#include "freshet/sql/readers.h"

#include "loader.h"

const Name *table_nth_input_name(const ProjectTable *table, size_t nth)
{
    if (!table->full)
        return nth < table->read_count ? &table->reads[nth]->name : NULL;
    const References *references = &table->full->references;
    return nth < references->relation_count ? &references->relations[nth].name : NULL;
}

static void add_reader(Project *project, const ProjectTable *table, const Name *name)
{
    const RawDef *read = name == &clock_source.name ? NULL : project_raw_def(project, *name);
    Readers *readers = read ? &project->parts->readers[read - project->raw_defs] : NULL;
    if (readers && !(readers->count && readers->tables[readers->count - 1] == table))
        *ARENA_PUSH(&project->arena, readers->tables, readers->count) = table;
}

void project_list_readers(Project *project)
{
    project->parts->readers = ARENA_NEW(&project->arena, Readers, project->raw_def_count);
    for (size_t t = 0; t < project->table_count; t++) {
        const ProjectTable *table = &project->tables[t];
        for (size_t i = 0; !table->hidden && table_nth_input_name(table, i); i++)
            add_reader(project, table, table_nth_input_name(table, i));
    }
}

Readers project_readers(const Project *project, Name name)
{
    return project->parts->readers[project_raw_def(project, name) - project->raw_defs];
}
