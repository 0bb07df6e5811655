/*
 * Explains a copy of the plan whose columns have numbers in place of names, and whose scans have
 * only the columns that are read. A projection that only picks columns is merged into its scan,
 * because the planner leaves it out when it would pick all.
 */
#include "freshet/catalog/column_history.h"
#include "freshet/sql/plan_signature.h"
#include "sql/planner.h"

static Schema without_names(Arena *arena, Schema schema)
{
    schema.columns = arena_memdup(arena, schema.columns, schema.count * sizeof(Column));
    for (size_t i = 0; i < schema.count; i++)
        schema.columns[i].name = NULL;
    return schema;
}

/* Names the column by what identifies it for good, and by how its events are read. */
static Column identify(Arena *arena, const SourceDef *source, size_t index)
{
    ColumnOptions options = source_column_options(source, index);
    Column column = source->schema.columns[index];
    column.name = arena_printf(arena, "%s %u %d %d", source_column_first_name(source, index),
                               source_column_history(source, index).generation,
                               options.encoding == ENCODING_SIGNED ? 0 : options.encoding,
                               options.bit_length);
    return column;
}

static PlanNode *scan_of(Arena *arena, const SourceDef *source, const size_t *columns, size_t count)
{
    SourceDef *narrow = ARENA_NEW(arena, SourceDef, 1);
    *narrow =
        (SourceDef){ .name = source->name, .schema = { ARENA_NEW(arena, Column, count), count } };
    for (size_t i = 0; i < count; i++)
        narrow->schema.columns[i] = identify(arena, source, columns ? columns[i] : i);
    PlanNode *scan = ARENA_NEW(arena, PlanNode, 1);
    *scan = (PlanNode){ .kind = PLAN_SCAN,
                        .schema = without_names(arena, narrow->schema),
                        .source = narrow };
    return scan;
}

/* Returns the scan's columns that the node yields; NULL unless it does nothing but pick some. */
static const size_t *picked_columns(Arena *arena, const PlanNode *node)
{
    if (node->kind != PLAN_PROJECT || node->inputs[0]->kind != PLAN_SCAN)
        return NULL;
    size_t *columns = ARENA_NEW(arena, size_t, node->schema.count + 1);
    for (size_t i = 0; i < node->schema.count; i++) {
        if (node->exprs[i]->kind != EXPR_COLUMN)
            return NULL;
        columns[i] = node->exprs[i]->column;
    }
    return columns;
}

static const Expr *renumber(Arena *arena, const Expr *expr, const size_t *numbers)
{
    Expr *copy = arena_memdup(arena, expr, sizeof *expr);
    const Expr **args = ARENA_NEW(arena, const Expr *, expr->arg_count);
    for (size_t i = 0; i < expr->arg_count; i++)
        args[i] = renumber(arena, expr->args[i], numbers);
    copy->args = args;
    if (expr->kind == EXPR_COLUMN)
        copy->column = numbers[expr->column];
    return copy;
}

/* Gives a projection a scan of its own, with only the columns that it reads. */
static void narrow_input(Arena *arena, PlanNode *project, const SourceDef *source)
{
    size_t width = source->schema.count, count = 0;
    bool *read = ARENA_NEW(arena, bool, width + 1);
    for (size_t i = 0; i < project->schema.count; i++)
        rewrite_mark_columns(project->exprs[i], read);
    size_t *columns = ARENA_NEW(arena, size_t, width), *numbers = ARENA_NEW(arena, size_t, width);
    for (size_t i = 0; i < width; i++) {
        numbers[i] = count;
        if (read[i])
            columns[count++] = i;
    }
    const Expr **exprs = ARENA_NEW(arena, const Expr *, project->schema.count);
    for (size_t i = 0; i < project->schema.count; i++)
        exprs[i] = renumber(arena, project->exprs[i], numbers);
    project->exprs = exprs;
    project->inputs[0] = scan_of(arena, source, columns, count);
}

typedef struct PlanCopier {
    Arena arena;
    PlanList nodes;
    const PlanNode **copies; /* indexed like `nodes` */
} PlanCopier;

/* Each parent gets a scan of its own, since sharing one changes nothing that is stored. */
static const PlanNode *copy_node(PlanCopier *copier, const PlanNode *node)
{
    Arena *arena = &copier->arena;
    const size_t *picked = picked_columns(arena, node);
    if (picked || node->kind == PLAN_SCAN) {
        PlanNode *scan =
            scan_of(arena, (picked ? node->inputs[0] : node)->source, picked, node->schema.count);
        scan->keys = node->keys;
        scan->key_count = node->key_count;
        return scan;
    }
    const PlanNode **known = &copier->copies[plan_list_find(copier->nodes, node)];
    if (*known)
        return *known;
    PlanNode *copy = arena_memdup(arena, node, sizeof *node);
    copy->schema = without_names(arena, node->schema);
    copy->inputs = ARENA_NEW(arena, const PlanNode *, node->input_count);
    for (size_t i = 0; i < node->input_count; i++)
        copy->inputs[i] = copy_node(copier, node->inputs[i]);
    if (node->kind == PLAN_PROJECT && node->inputs[0]->kind == PLAN_SCAN)
        narrow_input(arena, copy, node->inputs[0]->source);
    if (node->kind == PLAN_JOIN) {
        Join *join = arena_memdup(arena, node->join, sizeof *join);
        join->pair = without_names(arena, join->pair);
        copy->join = join;
    }
    return *known = copy;
}

void plan_signature(const PlanNode *plan, Buf *out)
{
    PlanCopier copier = { 0 };
    copier.nodes = plan_list(&copier.arena, plan);
    copier.copies = ARENA_NEW(&copier.arena, const PlanNode *, copier.nodes.count);
    plan_explain(copy_node(&copier, plan), out);
    arena_free(&copier.arena);
}
