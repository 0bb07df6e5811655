/*
 * Finds which columns of a source a table reads. If that cannot be told, the answer is all of them.
 */
#include "columns_read.h"

#include "freshet/sql/full_check.h"
#include "freshet/sql/project.h"
#include "sql/planner.h"

/* Pruning has put a projection above each scan, with at most filters in between. */
static void mark_plan(const PlanNode *plan, const SourceDef *relation, bool *read)
{
    Arena scratch = { 0 };
    PlanList nodes = plan_list(&scratch, plan);
    bool **used = ARENA_NEW(&scratch, bool *, nodes.count);
    for (size_t i = 0; i < nodes.count; i++)
        used[i] = ARENA_NEW(&scratch, bool, nodes.items[i]->schema.count + 1);
    memset(used[0], true, plan->schema.count);
    for (size_t i = 0; i < nodes.count; i++) {
        const PlanNode *node = nodes.items[i];
        bool is_scan = node->kind == PLAN_SCAN && node->source == relation;
        for (size_t column = 0; is_scan && column < node->schema.count; column++)
            read[column] |= used[i][column];
        for (size_t n = 0; n < node->input_count; n++) {
            bool *input = used[plan_list_find(nodes, node->inputs[n])];
            for (size_t column = 0; node->kind == PLAN_PROJECT && column < node->schema.count;
                 column++)
                rewrite_mark_columns(node->exprs[column], input);
            if (node->kind == PLAN_FILTER)
                rewrite_mark_columns(node->condition, input);
            for (size_t column = 0;
                 node->kind != PLAN_PROJECT && column < node->inputs[n]->schema.count; column++)
                input[column] |= node->kind != PLAN_FILTER || used[i][column];
        }
    }
    arena_free(&scratch);
}

bool references_name_column(const References *references, const char *name)
{
    for (size_t i = 0; i < references->name_count; i++) {
        if (strcmp(references->names[i], name) == 0)
            return true;
    }
    return false;
}

/* A relation's name or alias in a column's place stands for its whole row. */
void references_mark_columns(const References *references, const SourceDef *relation, bool *read)
{
    bool all =
        references->takes_all_columns || references_name_column(references, relation->name.name);
    for (size_t i = 0; i < references->alias_count; i++)
        all |= references_name_column(references, references->aliases[i]);
    for (size_t column = 0; column < relation->schema.count; column++)
        read[column] |=
            all || references_name_column(references, relation->schema.columns[column].name);
}

const bool *project_columns_read(Arena *arena, const ProjectTable *table, const SourceDef *relation)
{
    bool *read = ARENA_NEW(arena, bool, relation->schema.count + 1);
    if (!table->hidden)
        mark_plan(table->plan, relation, read);
    else
        references_mark_columns(table->references, relation, read);
    for (size_t i = 0; table->hidden && i < relation->schema.count; i++) {
        const Expr *computed = source_column_options(relation, i).computed;
        if (read[i] && computed)
            rewrite_mark_columns(computed, read);
    }
    return read;
}
