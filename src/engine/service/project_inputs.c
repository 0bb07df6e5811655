/* Builds a project, and compares it with what its sources and enums were before. */
#include "project_inputs.h"

#include "engine/state/mirror_inherit.h"
#include "freshet/base/json_text.h"

ProjectInputs inputs_new(const json_t *history)
{
    ProjectInputs inputs = { 0 };
    inputs.history =
        json_release_with_arena(&inputs.arena, history ? json_deep_copy(history) : json_object());
    return inputs;
}

void inputs_keep_files(ProjectInputs *inputs, const Project *project)
{
    inputs->files = project->documents;
    while (inputs->file_count < project->document_count &&
           !project->documents[inputs->file_count].is_statement)
        inputs->file_count++;
}

void inputs_add_statement(ProjectInputs *inputs, StoredDefinition stored, bool may_be_left_out)
{
    Arena *arena = &inputs->arena;
    const char *path = arena_printf(arena, "definition of \"%s\"", stored.name.display);
    *ARENA_PUSH(arena, inputs->statements, inputs->statement_count) =
        (StatementInput){ stored, path, may_be_left_out };
}

bool inputs_read_files(ProjectInputs *inputs, const Config *config, Error *err)
{
    return project_read_files(&inputs->arena, config->definitions, config->definition_count,
                              &inputs->files, &inputs->file_count, err);
}

bool inputs_read_stored(ProjectInputs *inputs, Admin *admin, Error *err)
{
    StoredDefinition *stored;
    size_t count;
    if (!admin_read_definitions(admin, &inputs->arena, &stored, &count, err))
        return false;
    for (size_t i = 0; i < count; i++) {
        if (!schema_history_take_row(inputs->history, &stored[i]))
            inputs_add_statement(inputs, stored[i], true);
    }
    return true;
}

bool inputs_read_target(ProjectInputs *inputs, Admin *admin, Error *err)
{
    return inputs_read_stored(inputs, admin, err) &&
           admin_read_locale(admin, &inputs->arena, &inputs->target_locale, err);
}

static Project *check_topics(Project *project, Error *err)
{
    for (size_t i = 0; project && i < project->source_count; i++) {
        const SourceDef *source = &project->sources[i];
        if (source->topic)
            continue;
        span_error(&project_raw_def(project, source->name)->place, err, SQLSTATE_INVALID_DEFINITION,
                   "source \"%s\" has no topic", source->name.display);
        error_hint(err, "Set its topic option, or kafka.topic_prefix in the worker file.");
        project_free(project);
        return NULL;
    }
    return project;
}

static size_t list_documents(ProjectInputs *inputs, Document **out)
{
    size_t count = inputs->file_count + inputs->statement_count;
    Document *documents = *out = ARENA_NEW(&inputs->arena, Document, count);
    for (size_t i = 0; i < inputs->file_count; i++)
        documents[i] = inputs->files[i];
    for (size_t i = 0; i < inputs->statement_count; i++)
        documents[inputs->file_count + i] =
            (Document){ .path = inputs->statements[i].path,
                        .text = bytes_str(inputs->statements[i].stored.text),
                        .is_statement = true };
    return count;
}

static Project *build_once(ProjectInputs *inputs, const Config *config, bool with_labels,
                           Error *err)
{
    Document *documents;
    size_t count = list_documents(inputs, &documents);
    Config with_locale = *config;
    with_locale.target_locale = inputs->target_locale;
    RawType *enums;
    size_t enum_count = schema_history_enums(&inputs->arena, inputs->history, with_labels, &enums);
    return check_topics(
        project_build_with_enums(&with_locale, documents, count, enums, enum_count, err), err);
}

/* The history is part of the sources and the enums, so they can be shared only if it is the same.
 */
static Project *build_first(ProjectInputs *inputs, const Config *config, Error *err)
{
    if (!inputs->previous || !schema_history_equal(inputs->previous_history, inputs->history))
        return build_once(inputs, config, true, err);
    Document *documents;
    size_t count = list_documents(inputs, &documents);
    return check_topics(project_build_from(inputs->previous, config, documents, count,
                                           inputs->doubts_functions, err),
                        err);
}

static const MirrorLayout *layouts_before(ProjectInputs *inputs, const Project *project)
{
    MirrorLayout *layouts = ARENA_NEW(&inputs->arena, MirrorLayout, project->source_count);
    for (size_t i = 0; i < project->source_count; i++) {
        const SourceDef *source = &project->sources[i];
        const SourceDef *running =
            inputs->running ? project_source_named(inputs->running, source->name) : NULL;
        if (running)
            layouts[i] = mirror_layout_of(&inputs->arena, running);
        else if (inputs->store)
            layouts[i] = mirror_inherit_layout(&inputs->arena, inputs->store, source);
    }
    return layouts;
}

/*
 * Only a built project shows how the labels have changed, and it must then be built again. A query
 * that uses a newly declared label needs the declared labels for that first build.
 */
Project *inputs_build(ProjectInputs *inputs, const Config *config, Error *err)
{
    Project *project = build_first(inputs, config, err);
    if (project && inputs->previous && project->base == inputs->previous->base)
        return project;
    bool lacks_label = !project && error_is(err, SQLSTATE_INVALID_TEXT);
    if (lacks_label) {
        Error ignored = { 0 };
        project = build_once(inputs, config, false, &ignored);
        error_clear(&ignored);
    }
    if (!project)
        return NULL;
    if (schema_history_follow_labels(inputs->history, project, layouts_before(inputs, project)) ||
        lacks_label) {
        error_clear(err);
        project_free(project);
        project = build_once(inputs, config, true, err);
    }
    if (project)
        schema_history_follow_columns(inputs->history, project, layouts_before(inputs, project));
    return project;
}

/* Returns the statement in which the error is located; or NULL. */
static StatementInput *statement_with_error(const ProjectInputs *inputs, const Error *err)
{
    for (size_t i = 0; err->place && i < inputs->statement_count; i++) {
        Bytes path = bytes_str(inputs->statements[i].path);
        if (bytes_starts_with(bytes_str(err->place), path) && err->place[path.len] == ':')
            return &inputs->statements[i];
    }
    return NULL;
}

Project *inputs_build_leaving_out(ProjectInputs *inputs, const Config *config, Error *err)
{
    Project *project;
    for (StatementInput *statement; !(project = inputs_build(inputs, config, err));) {
        bool taken_over = error_is(err, SQLSTATE_DUPLICATE_TABLE);
        if (!(statement = statement_with_error(inputs, err)) ||
            !(taken_over || statement->may_be_left_out))
            return NULL;
        StoredDefinition *left_out =
            ARENA_PUSH(&inputs->arena, inputs->left_out, inputs->left_out_count);
        *left_out = (StoredDefinition){ .name = statement->stored.name };
        if (!taken_over) {
            left_out->text = statement->stored.text;
            left_out->problem = arena_printf(
                &inputs->arena, "its definition no longer fits the others: %s", err->message);
        }
        *statement = inputs->statements[--inputs->statement_count];
        error_clear(err);
    }
    return project;
}
