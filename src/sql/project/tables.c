/*
 * Adds the dynamic tables, each after those that it reads. To the planner, a table that is read is
 * one more source: its *relation*, with the columns and the key of its result.
 *
 * The previous project's plan is used if the definition and the relations that it names are the
 * same. A table whose query stays keeps its relation, so its options can change without its readers
 * being planned again.
 */
#include "loader.h"

enum { MAX_CHAIN = 100 };

/* A table being planned, linked to the tables that read it and are waiting for its plan. */
typedef struct ReaderChain {
    const RawDef *raw_def;
    const struct ReaderChain *reader;
    size_t length;
} ReaderChain;

static bool add_table(ProjectLoader *loader, const ReaderChain *chain);

static bool check_chain(ProjectLoader *loader, const ReaderChain *chain, const RawDef *read)
{
    const char *path = read->name.display;
    for (const ReaderChain *link = chain; link; link = link->reader) {
        path = arena_printf(loader->arena, "%s -> %s", link->raw_def->name.display, path);
        if (link->raw_def == read) {
            error_fill(loader->err, SQLSTATE_INVALID_DEFINITION,
                       "dynamic tables read each other in a cycle: %s", path);
            error_hint(loader->err, "For a recursive query, use WITH RECURSIVE in one table.");
            return false;
        }
    }
    return chain->length < MAX_CHAIN ||
           error_set(loader->err, SQLSTATE_LIMIT_EXCEEDED,
                     "a chain of dynamic tables can be at most %d long", MAX_CHAIN);
}

/* NULL unless the name is that of a table that the project has already. */
static PlannedTable *find_planned(const Project *project, Name name)
{
    const RawDef *raw_def = project_raw_def(project, name);
    return raw_def ? project->parts->planned[raw_def - project->raw_defs] : NULL;
}

static bool add_tables_read(ProjectLoader *loader, const ReaderChain *chain,
                            const References *references)
{
    for (size_t i = 0; i < references->relation_count; i++) {
        const RelationUse *use = &references->relations[i];
        const RawDef *read = project_raw_def(loader->project, use->name);
        if (!read || read->kind != DEF_TABLE || find_planned(loader->project, read->name))
            continue;
        if (!check_chain(loader, chain, read)) {
            loader->err->position = use->position;
            return span_locate_error(&raw_def_option(chain->raw_def, "query")->value, loader->err);
        }
        if (!add_table(loader, &(ReaderChain){ read, chain, chain->length + 1 }))
            return false;
    }
    return true;
}

static bool has_same_inputs(const Project *project, const PlannedTable *planned)
{
    for (size_t i = 0; i < planned->references.relation_count; i++) {
        const PlannedTable *input = find_planned(project, planned->references.relations[i].name);
        if (planned->inputs[i] != (input ? input->table.relation : NULL))
            return false;
    }
    return true;
}

static void release_base(void *base)
{
    project_free(base);
}

static void hold_inputs(const Project *project, PlannedTable *planned, Arena *arena)
{
    arena_defer(arena, release_base, project_retain(project->base));
    planned->inputs = ARENA_NEW(arena, const SourceDef *, planned->references.relation_count);
    for (size_t i = 0; i < planned->references.relation_count; i++) {
        const PlannedTable *input = find_planned(project, planned->references.relations[i].name);
        if (!input)
            continue;
        planned->inputs[i] = input->table.relation;
        shared_arena_hold(input->relation_memory, arena);
    }
}

/* `old` is the previous project's table of that name, or NULL. */
static void set_relation(const ProjectLoader *loader, const RawDef *raw_def, PlannedTable *planned,
                         const PlannedTable *old)
{
    ProjectTable *table = &planned->table;
    if (old && !old->table.full && !table->full && old->table.def.zone == table->def.zone &&
        raw_defs_have_same_query(raw_def, project_raw_def(loader->previous, raw_def->name)) &&
        has_same_inputs(loader->project, old)) {
        table->relation = old->table.relation;
        planned->relation_memory = old->relation_memory;
        shared_arena_hold(old->relation_memory, loader->arena);
        return;
    }
    const PlanNode *plan = table->plan;
    UniqueKey key = plan->key_count ? plan->keys[0] : (UniqueKey){ 0 };
    SourceDef *relation = ARENA_NEW(loader->arena, SourceDef, 1);
    *relation = (SourceDef){
        .name = table->def.name, .schema = plan->schema, .key = key.columns, .key_count = key.count
    };
    table->relation = relation;
    planned->relation_memory = table->memory;
}

static PlannedTable *plan_anew(ProjectLoader *loader, const ReaderChain *chain,
                               const PlannedTable *old)
{
    SharedArena *memory = shared_arena_new(loader->arena);
    ProjectLoader own = *loader;
    own.arena = &memory->arena;
    RawDef raw_def = raw_def_copy(own.arena, chain->raw_def);
    PlannedTable *planned = ARENA_NEW(own.arena, PlannedTable, 1);
    ProjectTable *table = &planned->table;
    *table = (ProjectTable){ .is_stored = raw_def.place.document->is_statement,
                             .types = &loader->project->base->types,
                             .memory = memory };
    TableQuery query = { 0 };
    bool ok = table_read_definition(&own, &raw_def, &table->def, &query) &&
              add_tables_read(loader, chain, &query.references) &&
              table_plan(&own, &raw_def, &query, table);
    arena_free(&query.scratch);
    if (!ok)
        return NULL;
    planned->references = query.references;
    table->references = &planned->references;
    table->read_count = plan_reads(own.arena, table->plan, &table->reads);
    hold_inputs(loader->project, planned, own.arena);
    set_relation(&own, &raw_def, planned, old);
    if (table->full && !full_mode_add_copies(&own, planned))
        return NULL;
    table->shared = table;
    for (size_t i = 0; i < planned->copy_count; i++)
        planned->copies[i].shared = &planned->copies[i];
    return planned;
}

static ProjectTable *append(Project *project, const ProjectTable *shared, bool is_new)
{
    Arena *arena = &project->arena;
    string_index_add(&project->table_index, arena, shared->def.name.display, project->table_count);
    ProjectTable *table = ARENA_PUSH(arena, project->tables, project->table_count);
    *table = *shared;
    table->is_new = is_new;
    if (table->full_input_count)
        table->full_inputs = ARENA_NEW(arena, size_t, table->full_input_count);
    for (size_t i = 0; i < table->full_input_count; i++)
        table->full_inputs[i] =
            string_index_find(&project->table_index, table->full_input_names[i]);
    return table;
}

static void append_with_copies(Project *project, const RawDef *raw_def, PlannedTable *planned,
                               bool is_new)
{
    ProjectParts *parts = project->parts;
    parts->planned[raw_def - project->raw_defs] = planned;
    parts->relations[parts->relation_count++] = planned->table.relation;
    for (size_t i = 0; i < planned->copy_count; i++)
        append(project, &planned->copies[i], is_new);
    ProjectTable *table = append(project, &planned->table, is_new);
    if (table->full)
        table->query_span = raw_def_option(raw_def, "query")->value;
}

static bool has_same_definition(const ProjectLoader *loader, const RawDef *raw_def,
                                const ProjectTable *old)
{
    return old->is_stored == raw_def->place.document->is_statement &&
           raw_defs_equal(raw_def, project_raw_def(loader->previous, raw_def->name)) &&
           !(loader->doubts_functions && old->full && old->full->unknown_call_count);
}

static bool add_table(ProjectLoader *loader, const ReaderChain *chain)
{
    const RawDef *raw_def = chain->raw_def;
    PlannedTable *old =
        loader_shares_base(loader) ? find_planned(loader->previous, raw_def->name) : NULL;
    bool is_kept = old && has_same_definition(loader, raw_def, &old->table);
    if (is_kept && !add_tables_read(loader, chain, &old->references))
        return false;
    is_kept = is_kept && has_same_inputs(loader->project, old);
    if (is_kept)
        shared_arena_hold(old->table.memory, loader->arena);
    PlannedTable *planned = is_kept ? old : plan_anew(loader, chain, old);
    if (planned)
        append_with_copies(loader->project, raw_def, planned, !is_kept);
    return planned != NULL;
}

bool loader_add_tables(ProjectLoader *loader)
{
    Project *project = loader->project;
    ProjectParts *parts = project->parts;
    project->tables = NULL;
    project->table_count = parts->relation_count = 0;
    project->table_index = (StringIndex){ 0 };
    parts->planned = ARENA_NEW(loader->arena, PlannedTable *, project->raw_def_count);
    parts->relations = ARENA_NEW(loader->arena, const SourceDef *, project->raw_def_count);

    bool ok = true;
    for (size_t i = 0; ok && i < project->raw_def_count; i++) {
        const RawDef *raw_def = &project->raw_defs[i];
        if (raw_def->kind == DEF_TABLE && !parts->planned[i])
            ok = add_table(loader, &(ReaderChain){ .raw_def = raw_def, .length = 1 });
    }
    if (!project->tables)
        project->tables = ARENA_NEW(loader->arena, ProjectTable, 0);
    return ok;
}

void project_note_immutable(const ProjectTable *table)
{
    ((FullQuery *)table->full)->varies = false;
}
