/*
 * Chooses the order of inner joins. A tree of them is flattened into its inputs (the parts) and
 * terms, and then the best two parts are joined until one is left.
 *
 * Statistics must not be used: the order decides what state is kept, so it may depend only on the
 * query. Unique keys are used instead. A lookup on a unique key yields no more rows than the side
 * that looks up, so lookups go first, from the outermost dimension inward: nation with region,
 * customer with those, and only then the orders. Other equalities follow, then any other term, and
 * a cross product only when nothing connects the parts.
 */
#include "join_internal.h"

typedef enum EdgeKind {
    EDGE_NONE,
    EDGE_PARTIAL, /* a term reads both parts, and others too */
    EDGE_TERM,
    EDGE_EQUALITY,
    EDGE_LOOKUP,
    EDGE_LAST_LOOKUP /* a lookup into a part that looks up no other part */
} EdgeKind;

static const Expr *read_from_part(const Expr *expr, void *context)
{
    const JoinGraph *graph = context;
    if (expr->kind != EXPR_COLUMN)
        return NULL;
    return expr_column(graph->cx, graph->locations[expr->column].column, expr->type,
                       expr->nullable);
}

/*
 * Removes the terms that read no other part, and returns them rewritten to read this part's
 * columns.
 */
static ExprList take_terms(JoinGraph *graph, size_t part)
{
    ExprList taken = { 0 };
    for (size_t i = 0; i < graph->terms.count; i++) {
        const Expr *term = graph->terms.items[i];
        if (!term)
            continue;
        PartSet part_set = parts_read_by(graph, term);
        if (part_set.count == 0 || (part_set.count == 1 && part_set.parts[0] == part)) {
            terms_add(graph->cx->arena, &taken,
                      rewrite_expr(graph->cx, term, read_from_part, graph));
            graph->terms.items[i] = NULL;
        }
    }
    return taken;
}

/* How the terms connect one part to another. */
typedef struct JoinEdge {
    EdgeKind kind;
    size_t *equated; /* the columns of the second part that a row of the first determines */
    size_t equated_count;
} JoinEdge;

static void note_term(const JoinGraph *graph, const Expr *term, JoinEdge *edges, Arena *arena)
{
    PartSet part_set = parts_read_by(graph, term);
    const Expr *equality = part_set.count == 2 ? join_equality(term) : NULL;
    if (equality && (parts_read_by(graph, equality->args[0]).count != 1 ||
                     parts_read_by(graph, equality->args[1]).count != 1))
        equality = NULL;
    EdgeKind kind = equality ? EDGE_EQUALITY : part_set.count == 2 ? EDGE_TERM : EDGE_PARTIAL;
    for (size_t end = 0; end < 2; end++) {
        JoinEdge *edge = &edges[part_set.parts[!end] * graph->part_count + part_set.parts[end]];
        edge->kind = MAX(edge->kind, kind);
        for (size_t arg = 0; equality && arg < 2; arg++) {
            size_t column = infer_underlying_column(equality->args[arg]);
            if (column != NO_COLUMN && graph->locations[column].part == part_set.parts[end])
                *ARENA_PUSH(arena, edge->equated, edge->equated_count) =
                    graph->locations[column].column;
        }
    }
}

/* The edge from part i to part j is at i * part_count + j. */
static JoinEdge *find_edges(const JoinGraph *graph, Arena *arena)
{
    size_t count = graph->part_count;
    JoinEdge *edges = ARENA_NEW(arena, JoinEdge, count * count);
    for (size_t i = 0; i < graph->terms.count; i++) {
        if (graph->terms.items[i])
            note_term(graph, graph->terms.items[i], edges, arena);
    }
    bool *looks_up = ARENA_NEW(arena, bool, count);
    for (size_t i = 0; i < count * count; i++) {
        JoinEdge *edge = &edges[i];
        if (edge->kind == EDGE_EQUALITY &&
            infer_unique_on(arena, graph->parts[i % count], edge->equated, edge->equated_count)) {
            edge->kind = EDGE_LOOKUP;
            looks_up[i / count] = true;
        }
    }
    for (size_t i = 0; i < count * count; i++) {
        if (edges[i].kind == EDGE_LOOKUP && !looks_up[i % count])
            edges[i].kind = EDGE_LAST_LOOKUP;
    }
    return edges;
}

static bool is_looked_up(const JoinGraph *graph, const JoinEdge *edges, size_t part)
{
    for (size_t from = 0; from < graph->part_count; from++) {
        if (edges[from * graph->part_count + part].kind >= EDGE_LOOKUP)
            return true;
    }
    return false;
}

/*
 * Picks the two parts with the best edge. Among equal edges it prefers a part that others look up,
 * which is likely the smaller, and then the first written.
 */
static PartSet best_pair(const JoinGraph *graph)
{
    Arena arena = { 0 };
    const JoinEdge *edges = find_edges(graph, &arena);
    PartSet best = { 0 };
    size_t best_score = 0;
    for (size_t from = 0; from < graph->part_count; from++) {
        size_t bonus = is_looked_up(graph, edges, from);
        for (size_t to = 0; graph->parts[from] && to < graph->part_count; to++) {
            size_t score = 1 + bonus + 2 * (size_t)edges[from * graph->part_count + to].kind;
            if (to != from && graph->parts[to] && score > best_score) {
                best = (PartSet){ { MIN(from, to), MAX(from, to) }, 2 };
                best_score = score;
            }
        }
    }
    arena_free(&arena);
    return best;
}

static void merge(JoinGraph *graph, size_t into, size_t from)
{
    const PlanNode *left = graph->parts[into], *right = graph->parts[from];
    for (ColumnLocation *location = graph->locations;
         location < graph->locations + graph->column_count; location++) {
        if (location->part == from)
            *location = (ColumnLocation){ into, left->schema.count + location->column };
    }
    JoinTerms terms = { .required = take_terms(graph, into) };
    graph->parts[into] =
        plan_join(graph->cx, JOIN_INNER, left, right, join_condition(graph->cx, JOIN_INNER, terms));
    graph->parts[from] = NULL;
}

const PlanNode *join_reorder(ExprContext *cx, const PlanNode *plan, ExprList conditions)
{
    JoinGraph graph;
    const Expr **columns = join_graph(cx, plan, conditions, &graph);
    for (size_t i = 0; i < graph.part_count; i++)
        graph.parts[i] = push_conditions(cx, graph.parts[i], take_terms(&graph, i));
    for (size_t joined = 1; joined < graph.part_count; joined++) {
        PartSet pair = best_pair(&graph);
        merge(&graph, pair.parts[0], pair.parts[1]);
    }
    for (size_t i = 0; i < plan->schema.count; i++)
        columns[i] = rewrite_expr(cx, columns[i], read_from_part, &graph);
    return plan_project(cx, graph.parts[0], columns, plan_names(cx->arena, plan),
                        plan->schema.count);
}
