/* Finds the id mappings that are declared with CREATE TABLE, and checks their columns. */
#include "loader.h"

/* Gives `mapping` the columns that the definition of its name declares. */
static bool declare_mapping(ProjectLoader *loader, const RawDef *raw_def, IdMapping *mapping)
{
    const Project *base = loader->project->base;
    const RawDef *in_base = project_raw_def(base, raw_def->name);
    const SourceDef *declared = in_base ? &base->parts->declared[in_base - base->raw_defs] : NULL;
    const Column *columns = declared ? declared->schema.columns : NULL;
    bool paired = declared && declared->schema.count == 2 && declared->key_count == 1;
    const Column *value = paired ? &columns[declared->key[0]] : NULL;
    const Column *id = paired ? &columns[1 - declared->key[0]] : NULL;
    if (!paired || value->type.id != TYPE_TEXT || id->type.id < TYPE_INT2 ||
        id->type.id > TYPE_INT8) {
        span_error(&raw_def->place, loader->err, SQLSTATE_INVALID_DEFINITION,
                   "a query names \"%s\" as an id mapping, which it cannot be",
                   raw_def->name.display);
        error_hint(loader->err, "A mapping is a table of two columns: a primary key of type text, "
                                "and a serial or identity column.");
        return false;
    }
    *mapping = (IdMapping){ declared->name, value->name, id->name, id->type.id };
    return true;
}

/* Lists the declared sources that no table names as an id mapping. */
static size_t list_sources(const Project *project, Arena *arena, SourceDef **sources)
{
    const Project *base = project->base;
    StringIndex mappings = { 0 };
    for (size_t i = 0; i < project->table_count; i++) {
        const IdMappings *named = &project->tables[i].def.mappings;
        for (size_t n = 0; n < named->count; n++)
            string_index_add(&mappings, arena, named->items[n].name.display, 0);
    }
    size_t count = 0;
    *sources = ARENA_NEW(arena, SourceDef, base->raw_def_count);
    for (size_t i = 0; i < base->raw_def_count; i++) {
        if (string_index_find(&mappings, base->raw_defs[i].name.display) == NOT_INDEXED)
            (*sources)[count++] = base->parts->declared[i];
    }
    return count;
}

static bool has_right_sources(const Project *project)
{
    Arena arena = { 0 };
    SourceDef *sources;
    bool is_right = list_sources(project, &arena, &sources) == project->source_count;
    for (size_t i = 0; is_right && i < project->source_count; i++)
        is_right = project_source_named(project, sources[i].name) != NULL;
    arena_free(&arena);
    return is_right;
}

/* A table that is shared has its mappings declared already, and so they are only checked. */
static bool declare_mappings(ProjectLoader *loader, const ProjectTable *table)
{
    bool ok = true;
    for (size_t i = 0; ok && i < table->def.mappings.count; i++) {
        IdMapping *mapping = &table->def.mappings.items[i], ignored;
        const RawDef *raw_def = project_raw_def(loader->project, mapping->name);
        ok = !raw_def ||
             declare_mapping(loader, raw_def, table->is_new && !table->hidden ? mapping : &ignored);
    }
    return ok;
}

/*
 * A CREATE TABLE that a query names as an id mapping is not a source. That is known only once the
 * queries are planned. Plans point into the list of sources, so the tables are then planned again.
 */
bool loader_separate_mappings(ProjectLoader *loader)
{
    Project *project = loader->project;
    if (!has_right_sources(project)) {
        if (loader_shares_base(loader))
            return false;
        SourceDef *sources;
        size_t count = list_sources(project, &project->base->arena, &sources);
        project_set_sources(project, sources, count);
        if (!loader_add_tables(loader))
            return false;
    }
    bool ok = true;
    for (size_t i = 0; ok && i < project->table_count; i++)
        ok = declare_mappings(loader, &project->tables[i]);
    return ok;
}
