/*
 * Builds the project of a dry run. A file may hold several definitions, of which only some are
 * replaced. So each definition that stays is printed again as a document of its own.
 */
#include "freshet/sql/dry_run.h"

#include "freshet/catalog/name.h"
#include "freshet/sql/statement.h"
#include "sql/ddl/ddl_internal.h"

static bool is_among(const RawDef *raw_defs, size_t count, Name name)
{
    for (size_t i = 0; i < count; i++) {
        if (name_equal(raw_defs[i].name, name))
            return true;
    }
    return false;
}

static Project *build(Arena *arena, const Config *config, const Project *base,
                      const Document *document, Error *err)
{
    RawDef *raw_defs;
    size_t raw_def_count;
    Document without_notices = *document;
    without_notices.notices = &(Notices){ .arena = arena };
    if (!ddl_parse(arena, &without_notices, &raw_defs, &raw_def_count, err))
        return NULL;

    Document *documents = NULL;
    size_t count = 0;
    for (const RawDef *old = base->raw_defs; old < base->raw_defs + base->raw_def_count; old++) {
        if (!is_among(raw_defs, raw_def_count, old->name))
            *ARENA_PUSH(arena, documents, count) = (Document){
                .path = arena_printf(arena, "<definition of %s>", old->name.display),
                .text = bytes_str(ddl_print(arena, old)),
                .is_statement = old->place.document->is_statement,
            };
    }
    *ARENA_PUSH(arena, documents, count) = *document;
    Config with_locale = *config;
    with_locale.target_locale = base->target_locale;
    return project_build(&with_locale, documents, count, err);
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
