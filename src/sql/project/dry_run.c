/*
 * Builds the project of a dry run. A file may hold several definitions, of which only some are
 * replaced. So each definition that stays is printed again as a document of its own.
 */
#include "freshet/sql/dry_run.h"

#include "freshet/catalog/name.h"
#include "freshet/sql/statement.h"
#include "sql/script/script.h"

static bool defines_relation(const Script *script, Name name)
{
    for (size_t i = 0; i < script->relation_count; i++) {
        if (name_equal(script->relations[i].raw_def.name, name))
            return true;
    }
    return false;
}

static bool defines_type(const Script *script, const RawType *type)
{
    for (size_t i = 0; i < script->type_count; i++) {
        if (name_equal(script->types[i].name, type->name) &&
            (script->types[i].kind == RAW_COLLATION) == (type->kind == RAW_COLLATION))
            return true;
    }
    return false;
}

/* A dump's domain that could not be read is carried, as it also is without a definition. */
static bool is_carried_domain(const Project *project, const RawType *type)
{
    return type->kind == RAW_DOMAIN &&
           type_set_find(&project->types, type->name.schema, type->name.name)->named->kind !=
               NAMED_DOMAIN;
}

static Document document_again(Arena *arena, Name name, const Span *place, const char *text)
{
    return (Document){ .path = arena_printf(arena, "<definition of %s>", name.display),
                       .text = bytes_str(text),
                       .is_statement = place->document->is_statement };
}

static Project *build(Arena *arena, const Config *config, const Project *base,
                      const Document *document, Error *err)
{
    Script script = { .arena = arena };
    Document without_notices = *document;
    without_notices.notices = &(Notices){ .arena = arena };
    if (!script_read(&script, &without_notices, err))
        return NULL;

    Document *documents = NULL;
    size_t count = 0;
    for (size_t i = 0; i < base->raw_type_count; i++) {
        const RawType *old = &base->raw_types[i];
        if (!defines_type(&script, old) && !is_carried_domain(base, old))
            *ARENA_PUSH(arena, documents, count) =
                document_again(arena, old->name, &old->place, ddl_print_type(arena, old));
    }
    for (size_t i = 0; i < base->raw_def_count; i++) {
        const RawDef *old = &base->raw_defs[i];
        if (!defines_relation(&script, old->name))
            *ARENA_PUSH(arena, documents, count) =
                document_again(arena, old->name, &old->place, ddl_print(arena, old));
    }
    *ARENA_PUSH(arena, documents, count) = *document;
    Config with_locale = *config;
    with_locale.target_locale = base->target_locale;
    return project_build_with_enums(&with_locale, documents, count, base->replaced_enums,
                                    base->replaced_enum_count, err);
}

Project *project_dry_run(const Config *config, const Project *base, const Document *document,
                         Error *err)
{
    Arena arena = { 0 };
    Project *project = build(&arena, config, base, document, err);
    arena_free(&arena);
    if (!project)
        dry_run_clear_foreign_position(document, err);
    return project;
}

void dry_run_clear_foreign_position(const Document *document, Error *err)
{
    if (err->place && !bytes_starts_with(bytes_str(err->place), bytes_str(document->path)))
        err->position = 0;
}
