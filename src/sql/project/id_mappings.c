/* Finds the id mappings that are declared with CREATE TABLE, and checks their columns. */
#include "freshet/catalog/name.h"
#include "loader.h"

static bool declare_mapping(ProjectLoader *loader, const RawDef *raw_def, const SourceDef *declared)
{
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
    for (size_t i = 0; i < loader->project->table_count; i++) {
        IdMappings *mappings = &loader->project->tables[i].def.mappings;
        for (IdMapping *mapping = mappings->items;
             mapping && mapping < mappings->items + mappings->count; mapping++) {
            if (name_equal(mapping->name, raw_def->name))
                *mapping = (IdMapping){ raw_def->name, value->name, id->name, id->type.id };
        }
    }
    return true;
}

/*
 * A CREATE TABLE that a query names as an id mapping is not a source. That is known only once the
 * queries are planned. Plans point into the list of sources, so the tables are then planned again.
 */
bool loader_separate_mappings(ProjectLoader *loader)
{
    Project *project = loader->project;
    const SourceDef *all = project->sources;
    size_t all_count = project->source_count;
    SourceDef *sources = NULL;
    size_t count = 0;
    for (size_t i = 0; i < all_count; i++) {
        if (!project_mapping_named(project, all[i].name))
            *ARENA_PUSH(loader->arena, sources, count) = all[i];
    }
    if (count < all_count) {
        project->sources = sources;
        project->source_count = count;
        if (!loader_add_tables(loader))
            return false;
    }
    bool ok = true;
    for (const RawDef *raw_def = loader->raw_defs;
         ok && raw_def < loader->raw_defs + loader->raw_def_count; raw_def++) {
        const SourceDef *declared = raw_def->kind == DEF_SOURCE ? all++ : NULL;
        ok = !project_mapping_named(project, raw_def->name) ||
             declare_mapping(loader, raw_def, declared);
    }
    return ok;
}
