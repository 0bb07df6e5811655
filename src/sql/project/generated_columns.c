/* Decides which generated columns queries compute, and which must come with the events. */
#include "freshet/expr/function.h"
#include "loader.h"
#include "sql/bind/generated.h"

static bool is_in_key(const SourceDef *source, size_t column)
{
    for (size_t i = 0; i < source->key_count; i++) {
        if (source->key[i] == column)
            return true;
    }
    return false;
}

/*
 * Whether MySQL can give the expression NULL where PostgreSQL gives it a value. A query takes a
 * NULL in the mirror for a value to compute, so such a column is computed as its event is read
 * instead.
 */
static bool differs_about_null(const Expr *expr)
{
    const char *name = expr->function ? expr->function->name : "";
    bool skips_nulls = strcmp(name, "GREATEST") == 0 || strcmp(name, "LEAST") == 0;
    for (size_t i = 0; i < expr->arg_count; i++) {
        if ((skips_nulls && expr->args[i]->nullable) || differs_about_null(expr->args[i]))
            return true;
    }
    return false;
}

/* A delete names its row by the key alone, so a column of the key cannot be computed from it. */
void loader_choose_generated(const ProjectLoader *loader, const RawDef *raw_def, SourceDef *source)
{
    for (size_t i = 0; i < source->schema.count; i++) {
        Column *column = &source->schema.columns[i];
        ColumnOptions *options = &source->column_options[i];
        if (!options->generated_as)
            continue;
        options->sent_default = NULL;
        /* The mirror has NULL where the events lack the column. */
        options->says_not_null = !column->nullable && !is_in_key(source, i);
        column->nullable |= options->says_not_null;
        Error why = { 0 };
        if (!column->nullable)
            error_fill(&why, SQLSTATE_FEATURE_NOT_SUPPORTED, "it is in the primary key");
        else
            options->computed =
                bind_generated(loader->arena, source, &loader->project->types, i, &why);
        if (options->computed && !(source->key_count && differs_about_null(options->computed)))
            options->origin = COLUMN_GENERATED;
        if (!options->computed)
            span_notice(&raw_def->place,
                        "generated column \"%s\" is read from the events, not computed: %s",
                        column->name, why.message);
        error_clear(&why);
    }
}
