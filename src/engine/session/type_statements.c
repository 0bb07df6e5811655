/* Runs CREATE, ALTER and DROP for enums and domains, which are stored as other definitions are. */
#include "engine/service/schema_history.h"
#include "execution.h"
#include "freshet/base/suggest.h"
#include "freshet/catalog/name.h"
#include "freshet/sql/parse.h"

static bool create_type(Execution *run, const Project *project)
{
    const RawType *type = &run->statement.raw_type;
    if (project_raw_type(project, type->name) || project_raw_def(project, type->name))
        return span_error(
            &type->place, run->err, SQLSTATE_DUPLICATE_OBJECT, "%s \"%s\" already exists",
            project_raw_type(project, type->name) ? "type" : "relation", type->name.display);
    Revision revision = { 0 };
    execution_add_to_revision(run, &revision, type->name, document_span(&run->document).text);
    return execution_build_and_apply(run, &revision);
}

bool execute_create_type(Execution *run)
{
    return execution_change_project(run, create_type);
}

/* Fails with NULL unless a statement has defined the type. */
static const RawType *find_changeable(Execution *run, const Project *project,
                                      const StatementObject *object)
{
    const RawType *type = project_raw_type(project, object->name);
    if (type)
        return definitions_check_not_from_file(
                   &(RawDef){ .name = type->name, .place = type->place }, run->err)
                   ? type
                   : NULL;
    span_error(&object->place, run->err, SQLSTATE_UNDEFINED_OBJECT, "type \"%s\" does not exist",
               object->name.display);
    Suggestion nearest = { .typed = object->name.display };
    for (size_t i = 0; i < project->raw_type_count; i++)
        suggestion_offer(&nearest, project->raw_types[i].name.display);
    suggestion_hint(&nearest, run->err);
    return NULL;
}

/* The statement's `key` is the label to rename, or the one beside which the new one goes. */
static bool edit_labels(Execution *run, const NamedType *running, RawType *type)
{
    const Statement *statement = &run->statement;
    const Span *label = &statement->value;
    size_t count = running->label_count, at = count;
    if (strlen(label->text) > NAME_MAX_BYTES)
        return span_error(label, run->err, SQLSTATE_LIMIT_EXCEEDED,
                          "a label can have at most %d bytes", NAME_MAX_BYTES);
    if (statement->key.text &&
        (at = enum_position(running, bytes_str(statement->key.text))) == count)
        return span_error(&statement->key, run->err, SQLSTATE_INVALID_PARAMETER,
                          "\"%s\" is not an existing enum label", statement->key.text);
    if (enum_position(running, bytes_str(label->text)) < count)
        return span_error(label, run->err, SQLSTATE_DUPLICATE_OBJECT,
                          "enum label \"%s\" already exists", label->text);
    bool adds = statement->kind == STATEMENT_ADD_LABEL;
    at += adds && statement->key.text && !statement->is_before;
    type->label_count = count + adds;
    type->labels = ARENA_NEW(&run->arena, const char *, type->label_count);
    for (size_t i = 0; i < type->label_count; i++)
        type->labels[i] = i == at ? label->text : running->labels[i - (adds && i > at)];
    return true;
}

/* It starts from the labels in force, which may be the upstream database's. */
static bool alter_type(Execution *run, const Project *project)
{
    const Statement *statement = &run->statement;
    const StatementObject *object = &statement->objects[0];
    const RawType *before = find_changeable(run, project, object);
    if (!before)
        return false;
    if (before->kind != RAW_ENUM)
        return span_error(&object->place, run->err, SQLSTATE_WRONG_OBJECT_TYPE,
                          "\"%s\" is not an enum", object->name.display);
    const NamedType *running =
        type_set_find(&project->types, object->name.schema, object->name.name)->named;
    if (statement->on_conflict == CONFLICT_SKIP &&
        enum_position(running, bytes_str(statement->value.text)) < running->label_count) {
        execution_notice(run, "enum label \"%s\" already exists, skipping", statement->value.text);
        return true;
    }
    RawType type = *before;
    if (!edit_labels(run, running, &type))
        return false;
    Revision revision = { .history = definitions_copy_history(run->service, &run->arena) };
    schema_history_declare_labels(revision.history, running, &type);
    execution_add_to_revision(run, &revision, type.name, ddl_print_type(&run->arena, &type));
    return execution_build_and_apply(run, &revision);
}

bool execute_alter_type(Execution *run)
{
    return execution_change_project(run, alter_type);
}

static bool is_or_is_over(Type type, Name name)
{
    for (const NamedType *named = type.named; named;
         named = named->kind == NAMED_DOMAIN ? named->base.named : NULL) {
        if (named->schema && strcmp(named->schema, name.schema) == 0 &&
            strcmp(named->name, name.name) == 0)
            return true;
    }
    return false;
}

static bool is_dropped(const Statement *statement, const NamedType *type)
{
    for (size_t i = 0; i < statement->object_count; i++) {
        Name name = statement->objects[i].name;
        if (strcmp(type->schema, name.schema) == 0 && strcmp(type->name, name.name) == 0)
            return true;
    }
    return false;
}

/* Whether a TypeName at or below the node ends with the name. */
static bool casts_to(json_t *node, const char *name)
{
    const json_t *names = json_object_get(json_object_get(node, "typeName"), "names");
    const char *last = node_string(json_array_get(names, json_array_size(names) - 1));
    bool found = last && strcmp(last, name) == 0;
    for (size_t i = 0; !found && i < json_array_size(node); i++)
        found = casts_to(json_array_get(node, i), name);
    for (void *member = json_object_iter(node); !found && member;
         member = json_object_iter_next(node, member))
        found = casts_to(json_object_iter_value(member), name);
    return found;
}

/* Lists the users of a type. Without it they would not fail, but would take it for a carried one.
 */
static void put_users(Execution *run, const Project *project, Name name, Buf *out)
{
    for (size_t i = 0; i < project->types.count; i++) {
        Type type = project->types.types[i];
        if (is_or_is_over(type, name) && !is_dropped(&run->statement, type.named))
            buf_printf(out, ", domain %s", type.named->display);
    }
    for (const SourceDef *source = project->sources;
         source < project->sources + project->source_count; source++) {
        for (size_t i = 0; i < source->schema.count; i++) {
            if (is_or_is_over(source->schema.columns[i].type, name))
                buf_printf(out, ", column %s.%s", source->name.display,
                           source->schema.columns[i].name);
        }
    }
    for (size_t i = 0; i < project->table_count; i++) {
        const ProjectTable *table = &project->tables[i];
        Error ignored = { 0 };
        json_t *tree = table->hidden ? NULL : parse_sql(bytes_str(table->def.query), &ignored);
        if (casts_to(tree, name.name))
            buf_printf(out, ", table %s", table->def.name.display);
        json_decref(tree);
        error_clear(&ignored);
    }
}

static bool check_unused(Execution *run, const Project *project, const StatementObject *object)
{
    Buf users = { 0 };
    put_users(run, project, object->name, &users);
    bool is_used = users.len > 0;
    if (is_used) {
        span_error(&object->place, run->err, SQLSTATE_HAS_DEPENDANTS,
                   "cannot drop type \"%s\" because other objects depend on it: %s",
                   object->name.display, buf_str(&users) + strlen(", "));
        error_hint(run->err, "Change or drop them first.%s",
                   run->statement.cascade ? " CASCADE does not reach them." : "");
    }
    buf_free(&users);
    return !is_used;
}

static bool drop_one(Execution *run, const Project *project, const StatementObject *object,
                     Revision *revision)
{
    bool is_missing = !project_raw_type(project, object->name);
    bool is_left_out = is_missing && definitions_find_left_out(run->service, object->name);
    if (is_missing && !is_left_out && run->statement.if_exists) {
        execution_notice(run, "type \"%s\" does not exist, skipping", object->name.display);
        return true;
    }
    const RawType *type = is_left_out ? NULL : find_changeable(run, project, object);
    if (type && run->statement.raw_type.kind == RAW_DOMAIN && type->kind != RAW_DOMAIN)
        return span_error(&object->place, run->err, SQLSTATE_WRONG_OBJECT_TYPE,
                          "\"%s\" is not a domain", object->name.display);
    if (!is_left_out && !(type && check_unused(run, project, object)))
        return false;
    execution_add_to_revision(run, revision, object->name, NULL);
    return true;
}

static bool drop_type(Execution *run, const Project *project)
{
    Revision revision = { 0 };
    for (size_t i = 0; i < run->statement.object_count; i++) {
        if (!drop_one(run, project, &run->statement.objects[i], &revision))
            return false;
    }
    return revision.catalog.definition_count == 0 || execution_build_and_apply(run, &revision);
}

bool execute_drop_type(Execution *run)
{
    return execution_change_project(run, drop_type);
}
