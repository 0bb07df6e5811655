/* Builds a project's types and collations. A domain is built after the type that it is over. */
#include "freshet/catalog/name.h"
#include "loader.h"
#include "sql/ddl/span_builder.h"

enum { MAX_DOMAIN_DEPTH = 100 };

static const RawType *find_raw_type(const RawType *types, size_t count, Name name, bool collation)
{
    for (size_t i = 0; i < count; i++) {
        if ((types[i].kind == RAW_COLLATION) == collation && name_equal(types[i].name, name))
            return &types[i];
    }
    return NULL;
}

const RawType *project_raw_type(const Project *project, Name name)
{
    return find_raw_type(project->raw_types, project->raw_type_count, name, false);
}

const RawType *project_raw_collation(const Project *project, Name name)
{
    return find_raw_type(project->raw_types, project->raw_type_count, name, true);
}

static bool check_unique(const ProjectLoader *loader, const RawType *type)
{
    const RawType *first =
        find_raw_type(loader->project->raw_types, loader->project->raw_type_count, type->name,
                      type->kind == RAW_COLLATION);
    return first == type || loader_fail_duplicate(loader, type->name, &type->place, &first->place);
}

static bool add_type(ProjectLoader *loader, const RawType *raw, Type type)
{
    return type_set_add(&loader->project->types, loader->arena, type, loader->err) ||
           span_locate_error(&raw->place, loader->err);
}

static bool add_enum(ProjectLoader *loader, const RawType *raw)
{
    const Project *project = loader->project;
    const RawType *replaced =
        find_raw_type(project->replaced_enums, project->replaced_enum_count, raw->name, false);
    const RawType *labelled = replaced && replaced->labels ? replaced : raw;
    Type type;
    if (!type_new_enum(loader->arena, raw->name.schema, raw->name.name, labelled->labels,
                       labelled->label_count, &type, loader->err))
        return span_locate_error(&raw->place, loader->err);
    if (replaced)
        type = type_with_renames(loader->arena, type, replaced->renames, replaced->rename_count);
    return add_type(loader, raw, type);
}

static bool add_carried(ProjectLoader *loader, const RawType *raw)
{
    return add_type(loader, raw,
                    type_new_carried(loader->arena, raw->name.schema, raw->name.name, NULL));
}

/* A domain's body has the grammar of a column, so it is read as a source of one column. */
static bool read_domain(ProjectLoader *loader, const RawType *raw, SourceDef *out)
{
    SpanBuilder text = { .home = raw->body };
    span_builder_add_text(&text, "value ", &raw->body);
    span_builder_add(&text, &raw->body);
    Span column = span_builder_finish(&text, loader->arena);
    *out = (SourceDef){ .name = raw->name };
    if (!ddl_parse_columns(loader->arena, &column, loader->project, out, loader->err)) {
        if (error_is(loader->err, SQLSTATE_SYNTAX_ERROR))
            error_hint(loader->err, DOMAIN_SYNTAX_HINT);
        return false;
    }
    if (out->schema.count == 1 && !out->key_count && !out->column_options[0].generated_as)
        return true;
    span_error(&raw->body, loader->err, SQLSTATE_SYNTAX_ERROR,
               "a domain has one type, and only COLLATE, DEFAULT, NOT NULL and CHECK");
    error_hint(loader->err, DOMAIN_SYNTAX_HINT);
    return false;
}

static bool add_domain(ProjectLoader *loader, const RawType *raw, size_t depth)
{
    Project *project = loader->project;
    if (type_set_find(&project->types, raw->name.schema, raw->name.name))
        return true;
    if (depth == MAX_DOMAIN_DEPTH)
        return span_error(&raw->place, loader->err, SQLSTATE_INVALID_DEFINITION,
                          "domains are defined in a cycle, or more than %d deep", MAX_DOMAIN_DEPTH);
    /* A domain may have the name of the built-in type that it is over, as in "public.date". */
    const RawType *base = project_raw_type(project, raw->base);
    if (base && base != raw && base->kind == RAW_DOMAIN && !add_domain(loader, base, depth + 1))
        return false;

    SourceDef one;
    if (!read_domain(loader, raw, &one)) {
        if (!raw->is_dumped)
            return false;
        error_clear(loader->err);
        return add_carried(loader, raw);
    }
    const Column *value = one.schema.columns;
    Type type = type_new_domain(loader->arena, raw->name.schema, raw->name.name, value->type,
                                raw->has_check || !value->nullable);
    *ARENA_PUSH(loader->arena, project->domains, project->domain_count) =
        (DomainRules){ type.named, value->nullable, one.column_options[0].sent_default };
    return add_type(loader, raw, type);
}

bool loader_add_types(ProjectLoader *loader)
{
    const Project *project = loader->project;
    bool ok = true;
    for (size_t i = 0; ok && i < project->raw_type_count; i++) {
        const RawType *raw = &project->raw_types[i];
        ok = check_unique(loader, raw) && (raw->kind != RAW_ENUM || add_enum(loader, raw)) &&
             (raw->kind != RAW_CARRIED || add_carried(loader, raw));
    }
    for (size_t i = 0; ok && i < project->raw_type_count; i++)
        ok = project->raw_types[i].kind != RAW_DOMAIN ||
             add_domain(loader, &project->raw_types[i], 0);
    return ok;
}

static RawType copy_enum(Arena *arena, const RawType *from)
{
    const char **labels =
        from->labels ? ARENA_NEW(arena, const char *, from->label_count + 1) : NULL;
    for (size_t i = 0; labels && i < from->label_count; i++)
        labels[i] = arena_strdup(arena, from->labels[i]);
    LabelRename *renames = ARENA_NEW(arena, LabelRename, from->rename_count);
    for (size_t i = 0; i < from->rename_count; i++)
        renames[i] = (LabelRename){ arena_strdup(arena, from->renames[i].from),
                                    arena_strdup(arena, from->renames[i].to) };
    return (RawType){ .name = name_of(arena, arena_strdup(arena, from->name.schema),
                                      arena_strdup(arena, from->name.name)),
                      .labels = labels,
                      .label_count = from->label_count,
                      .renames = renames,
                      .rename_count = from->rename_count };
}

void loader_replace_enums(Project *project, const RawType *enums, size_t count)
{
    project->replaced_enums = ARENA_NEW(&project->arena, RawType, count);
    project->replaced_enum_count = count;
    for (size_t i = 0; i < count; i++)
        project->replaced_enums[i] = copy_enum(&project->arena, &enums[i]);
}
