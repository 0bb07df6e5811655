/*
 * Decides which full-mode queries the target must prepare, and locates their errors in the
 * definitions.
 */
#include "freshet/sql/full_check.h"

#include <strings.h>

#include "freshet/base/suggest.h"
#include "freshet/expr/set_function.h"
#include "freshet/sql/parse.h"
#include "freshet/types/collation.h"

static bool same_columns(const Schema *a, const Schema *b)
{
    bool same = a && b ? a->count == b->count : a == b;
    for (size_t i = 0; same && a && b && i < a->count; i++) {
        const Column *x = &a->columns[i], *y = &b->columns[i];
        same = strcmp(x->name, y->name) == 0 && x->type.id == y->type.id &&
               collation_equal(x->type.collation, y->type.collation);
    }
    return same;
}

static bool same_key(const Project *a, const Project *b, Name name)
{
    const SourceDef *x = project_source_named(a, name), *y = project_source_named(b, name);
    return !x || !y ? x == y
                    : x->key_count == y->key_count &&
                          (!x->key_count || !memcmp(x->key, y->key, x->key_count * sizeof *x->key));
}

static bool has_changed(const Project *project, const ProjectTable *table, const Project *running,
                        const bool *changed)
{
    const ProjectTable *old = running ? project_table_named(running, table->def.name) : NULL;
    const FullQuery *full = table->full;
    bool same = old && old->full && strcmp(old->def.query, table->def.query) == 0 &&
                old->full->column_name_count == full->column_name_count;
    for (size_t i = 0; same && i < full->column_name_count; i++)
        same = strcmp(old->full->column_names[i], full->column_names[i]) == 0;
    for (size_t i = 0; same && i < full->references.relation_count; i++) {
        Name name = full->references.relations[i].name;
        const ProjectTable *read = project_table_named(project, name);
        same = !(read && changed[read - project->tables]) && same_key(project, running, name) &&
               same_columns(project_columns(project, name), project_columns(running, name));
    }
    return !same;
}

bool *full_tables_changed(Arena *arena, const Project *project, const Project *running)
{
    bool *changed = ARENA_NEW(arena, bool, project->table_count);
    for (size_t i = 0; i < project->table_count; i++) {
        const ProjectTable *table = &project->tables[i];
        changed[i] = table->full && !table->hidden && table->is_new &&
                     has_changed(project, table, running, changed);
    }
    return changed;
}

/* Finds the known function whose name is nearest. The distance is 0 if `name` itself is known. */
static Suggestion nearest_function(const char *name)
{
    /* These are not in the registries of functions and aggregates. */
    static const char *const common[] = {
        "coalesce",   "cume_dist",    "dense_rank", "first_value", "greatest",   "lag",
        "last_value", "lead",         "least",      "now",         "nth_value",  "ntile",
        "nullif",     "percent_rank", "random",     "rank",        "row_number",
    };
    Suggestion nearest = { .typed = name };
    for (size_t i = 0; aggregate_at(i); i++)
        suggestion_offer(&nearest, aggregate_at(i)->name);
    const Function *function;
    for (size_t i = 0; (function = function_at(i)); i++) {
        if (!(function->flags & FN_CAST) && !function_is_operator(function))
            suggestion_offer(&nearest, function->name);
    }
    for (size_t i = 0; set_function_at(i); i++)
        suggestion_offer(&nearest, set_function_at(i)->function.name);
    for (size_t i = 0; i < COUNT_OF(common); i++)
        suggestion_offer(&nearest, common[i]);
    return nearest;
}

/*
 * Whether this is a PostgreSQL function whose name is one edit away from a name that Freshet knows.
 * A test checks that the list is complete.
 */
static bool is_lookalike(const char *name)
{
    static const char *const names[] = { "bitand",
                                         "bitor",
                                         "bitxor",
                                         "date_in",
                                         "dcbrt",
                                         "dexp",
                                         "dlog10",
                                         "dpow",
                                         "dround",
                                         "dsqrt",
                                         "dtrunc",
                                         "json_array_element",
                                         "json_array_element_text",
                                         "jsonb_array_element",
                                         "jsonb_array_element_text",
                                         "rb_xor" };
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        if (strcmp(names[i], name) == 0)
            return true;
    }
    return false;
}

bool full_check_function_names(const ProjectTable *table, Error *err)
{
    const References *references = &table->full->references;
    for (size_t i = 0; table->def.refresh_mode != REFRESH_FULL && i < references->function_count;
         i++) {
        const FunctionUse *use = &references->functions[i];
        const char *written = table->def.query + use->position - 1;
        Suggestion nearest = nearest_function(use->name);
        if (!nearest.best || nearest.distance != 1 || is_lookalike(use->name) || !use->position ||
            strncasecmp(written, use->name, strlen(use->name)) != 0)
            continue;
        error_fill(err, SQLSTATE_UNDEFINED_FUNCTION, "function %s does not exist", use->name);
        error_detail(err, "If it is one of your own, write its schema before it, set refresh_mode "
                          "= full, or check against the target with -c.");
        suggestion_hint(&nearest, err);
        err->position = use->position;
        return span_locate_error(&table->query_span, err);
    }
    return true;
}

/*
 * Maps a position in `sql` back to `original`. Rewriting adds and replaces tokens but keeps their
 * order, so the nth occurrence of a token maps to its nth occurrence in the original.
 */
static size_t original_position(const char *original, const char *sql, size_t position)
{
    Arena arena = { 0 };
    Error ignored = { 0 };
    SqlTokens before = { 0 }, after = { 0 };
    parse_tokens(&arena, bytes_str(original), &before, &ignored);
    parse_tokens(&arena, bytes_str(sql), &after, &ignored);
    size_t at_error = 0, repeats = 0, found = 0;
    while (at_error < after.count && after.items[at_error].offset + 1 != position)
        at_error++;
    for (size_t i = 0; at_error < after.count && i <= at_error; i++)
        repeats += bytes_equal(after.items[i].text, after.items[at_error].text);
    for (size_t i = 0; repeats && i < before.count; i++) {
        if (bytes_equal(before.items[i].text, after.items[at_error].text)) {
            found = before.items[i].offset + 1;
            repeats--;
        }
    }
    error_clear(&ignored);
    arena_free(&arena);
    return found;
}

void full_locate_error(const ProjectTable *table, const char *sql, Error *err)
{
    const References *references = &table->full->references;
    if (err->position)
        err->position = original_position(table->def.query, sql, err->position);
    for (size_t i = 0; i < references->function_count; i++) {
        const FunctionUse *use = &references->functions[i];
        if (use->position != err->position || !error_is(err, SQLSTATE_UNDEFINED_FUNCTION))
            continue;
        Suggestion nearest = nearest_function(use->name);
        if (nearest.distance)
            suggestion_hint(&nearest, err);
    }
    span_locate_error(&table->query_span, err);
}
