/*
 * Runs ALTER SOURCE with actions that change its columns. The worker then converts the source's
 * mirror, as it does after the same edit in a file.
 */
#include "engine/service/schema_history.h"
#include "execution.h"
#include "freshet/catalog/column_history.h"
#include "freshet/catalog/name.h"
#include "freshet/sql/source_changes.h"

typedef struct ColumnEdit {
    Execution *run;
    const Project *project;
    const SourceDef *source; /* as it is running */
    SourceDef *relations;    /* the project's, with the renames that have been made so far */
    RawDef *tables;          /* for each of the project's tables: its new definition, or zeros */
    Revision revision;
} ColumnEdit;

/* The column's place in the running source; the count of columns if this statement has added it. */
static size_t find_column(const ColumnEdit *edit, const char *name)
{
    const Schema *schema = &edit->relations[edit->source - edit->project->sources].schema;
    size_t column = 0;
    while (column < schema->count && strcmp(schema->columns[column].name, name) != 0)
        column++;
    return column;
}

/* A table in full mode reads its sources through hidden copies. */
static bool reads_column(const ColumnEdit *edit, const ProjectTable *table, size_t column)
{
    const Project *project = edit->project;
    bool reads = project_columns_read(&edit->run->arena, table, edit->source)[column];
    for (size_t i = 0; i < table->full_input_count; i++) {
        const ProjectTable *copy = &project->tables[table->full_inputs[i]];
        reads |= copy->hidden && copy->reads[0] == edit->source && reads_column(edit, copy, column);
    }
    return reads;
}

static bool check_no_readers(const ColumnEdit *edit, const SourceChange *change, size_t column)
{
    Execution *run = edit->run;
    const char *names = NULL;
    for (size_t i = 0; i < edit->project->table_count; i++) {
        const ProjectTable *table = &edit->project->tables[i];
        if (!table->hidden && reads_column(edit, table, column))
            names = arena_printf(&run->arena, "%s%s%s", names ? names : "", names ? ", " : "",
                                 table->def.name.display);
    }
    if (!names)
        return true;
    span_error(&change->column, run->err, SQLSTATE_HAS_DEPENDANTS,
               "cannot drop column \"%s\" because dynamic tables read it: %s", change->column.text,
               names);
    error_hint(run->err, "Change or drop them first.");
    return false;
}

/* No query can read a hidden copy, so those have no relation. */
static size_t count_relations(const Project *project)
{
    size_t count = project->source_count;
    for (size_t i = 0; i < project->table_count; i++)
        count += !project->tables[i].hidden;
    return count;
}

/* The project's sources, followed by the relations of its tables. */
static SourceDef *list_relations(Arena *arena, const Project *project)
{
    SourceDef *relations = ARENA_NEW(arena, SourceDef, count_relations(project));
    size_t count = 0;
    for (size_t i = 0; i < project->source_count; i++)
        relations[count++] = project->sources[i];
    for (size_t i = 0; i < project->table_count; i++) {
        if (!project->tables[i].hidden)
            relations[count++] = *project->tables[i].relation;
    }
    return relations;
}

/* Returns a copy of the relations in which the column has the new name, and its identity. */
static SourceDef *with_new_name(const ColumnEdit *edit, size_t column, const char *name)
{
    Arena *arena = &edit->run->arena;
    const Project *project = edit->project;
    SourceDef *relations =
        arena_memdup(arena, edit->relations, count_relations(project) * sizeof *relations);
    SourceDef *source = &relations[edit->source - project->sources];
    Schema *schema = &source->schema;
    ColumnHistory *history = ARENA_NEW(arena, ColumnHistory, 1);
    history->generation = source_column_history(source, column).generation;
    *ARENA_PUSH(arena, history->former_names, history->former_name_count) =
        source_column_first_name(source, column);
    schema->columns = arena_memdup(arena, schema->columns, schema->count * sizeof(Column));
    source->column_options =
        arena_memdup(arena, source->column_options, schema->count * sizeof(ColumnOptions));
    schema->columns[column].name = name;
    source->column_options[column].history = history;
    return relations;
}

static bool is_unchanged(const RawDef *before, const RawDef *after)
{
    return before->options == after->options && before->column_names == after->column_names;
}

static bool rename_in_table(ColumnEdit *edit, const ColumnRenaming *renaming, size_t index,
                            size_t column)
{
    Execution *run = edit->run;
    const ProjectTable *table = &edit->project->tables[index];
    const RawDef *before = edit->tables[index].name.name
                               ? &edit->tables[index]
                               : project_raw_def(edit->project, table->def.name);
    if (table->hidden || !execution_query_reads(run, before, edit->source->name))
        return true;
    RawDef after = *before;
    bool is_plannable = !table->full || table->full->plan;
    if (!is_plannable && reads_column(edit, table, column))
        error_fill(run->err, SQLSTATE_FEATURE_NOT_SUPPORTED, "only PostgreSQL can read its query");
    if (is_plannable && table_rename_column(&run->arena, renaming, &table->def, &after, run->err) &&
        !is_unchanged(before, &after) && definitions_check_not_from_file(before, run->err))
        edit->tables[index] = after;
    if (!error_is_set(run->err))
        return true;
    error_context(run->err, "cannot rename column \"%s\" in table \"%s\"", renaming->old_name,
                  table->def.name.display);
    error_hint(run->err, "Drop that table, and define it again afterwards.");
    return false;
}

static bool rename_in_tables(ColumnEdit *edit, const SourceChange *change, size_t column)
{
    SourceDef *renamed = with_new_name(edit, column, change->text.text);
    source_rename_in_generated(&edit->run->arena, &renamed[edit->source - edit->project->sources],
                               change);
    ColumnRenaming renaming = { .project = edit->project,
                                .before = edit->relations,
                                .after = renamed,
                                .relation_count = count_relations(edit->project),
                                .old_name = change->column.text,
                                .new_name = change->text.text };
    for (size_t i = 0; i < edit->project->table_count; i++) {
        if (!rename_in_table(edit, &renaming, i, column))
            return false;
    }
    edit->relations = renamed;
    return true;
}

static bool apply_change(ColumnEdit *edit, const SourceChange *change, RawDef *raw_def)
{
    Execution *run = edit->run;
    bool is_skipped;
    if (!source_change_apply(&run->arena, change, raw_def, &is_skipped, run->err))
        return false;
    if (is_skipped) {
        execution_notice(run, "column \"%s\" %s, skipping", change->column.text,
                         change->kind == SOURCE_ADD_COLUMN ? "already exists" : "does not exist");
        return true;
    }
    /* With this, an error in the new text is shown where the user wrote it. */
    raw_def_add_option(&run->arena, &run->statement.raw_def, change->column,
                       change->text.text ? change->text : change->column);
    size_t column = find_column(edit, change->column.text);
    if (column == edit->source->schema.count)
        return true;
    if (change->kind == SOURCE_RENAME_COLUMN)
        return rename_in_tables(edit, change, column);
    if (change->kind != SOURCE_DROP_COLUMN)
        return true;
    schema_history_forget_column(edit->revision.history, edit->source, column);
    edit->relations = with_new_name(edit, column, "");
    return check_no_readers(edit, change, column);
}

static bool alter_columns(Execution *run, Redefinition *redefinition)
{
    const Statement *statement = &run->statement;
    const Project *project = run->service->project;
    if (execution_skip_if_missing(run, project, &statement->objects[0]))
        return true;
    const RawDef *before = execution_find_changeable(run, project, &statement->objects[0]);
    if (!before)
        return false;
    RawDef raw_def = *before;
    ColumnEdit edit = { .run = run,
                        .project = project,
                        .source = project_source_named(project, before->name),
                        .relations = list_relations(&run->arena, project),
                        .tables = ARENA_NEW(&run->arena, RawDef, project->table_count),
                        .revision.history = definitions_copy_history(run->service, &run->arena) };
    for (size_t i = 0; i < statement->change_count; i++) {
        if (!apply_change(&edit, &statement->changes[i], &raw_def))
            return false;
    }
    if (statement->raw_def.option_count == 0)
        return true;

    Revision *revision = &edit.revision;
    execution_add_to_revision(run, revision, statement->raw_def.name,
                              ddl_print(&run->arena, &raw_def));
    for (const RawDef *table = edit.tables; table < edit.tables + project->table_count; table++) {
        if (table->name.name)
            execution_add_to_revision(run, revision, table->name, ddl_print(&run->arena, table));
    }
    Project *next = definitions_build_revised(run->service, revision, run->err);
    if (!definitions_check_queries(run->service, &next, run->err))
        execution_relocate_error(run, revision->catalog.definitions[0].text);
    Project *running = project_retain(project); /* the revision points to names in it */
    bool ok = next && execution_apply(run, revision, next, redefinition);
    project_free(running);
    return ok;
}

bool execute_alter_columns(Execution *run)
{
    return execution_redefine(run, alter_columns);
}
