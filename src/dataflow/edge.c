/* Passes deltas from a mirror to pipelines, live or by a build's scan. */
#include "freshet/dataflow/edge.h"

#include "freshet/base/memory.h"

void edge_list_init(EdgeList *list, Store *store, ThreadPool *pool)
{
    *list = (EdgeList){ .store = store, .pool = pool };
}

void edge_list_free(EdgeList *list)
{
    free(list->edges);
    arena_free(&list->scratch);
    *list = (EdgeList){ 0 };
}

static void push(Edge *edge, const Delta *delta)
{
    pipeline_push(edge->pipeline, edge->relation, delta);
    edge->row_count += delta->count;
}

static void push_rows_behind_cursor(Edge *edge, const Delta *delta, const uint64_t *places,
                                    Arena *scratch)
{
    uint32_t *rows = arena_alloc(scratch, delta->count * sizeof *rows);
    size_t count = 0;
    for (size_t i = 0; i < delta->count; i++) {
        if (map_cursor_passed(&edge->cursor, places[i]))
            rows[count++] = (uint32_t)i;
    }
    Delta behind = delta_select(scratch, delta, rows, count);
    push(edge, &behind);
    arena_reset(scratch);
}

static bool runs_in_parallel(const Edge *edge)
{
    return edge->is_parallel && edge->cursor.done;
}

typedef struct ParallelPush {
    const EdgeList *list;
    const Delta *delta;
} ParallelPush;

static void push_if_parallel(void *context, size_t index)
{
    const ParallelPush *parallel = context;
    Edge *edge = parallel->list->edges[index];
    if (runs_in_parallel(edge))
        push(edge, parallel->delta);
}

/* Returns false, and does nothing, unless at least two edges can run at the same time. */
static bool push_in_parallel(const EdgeList *list, const Delta *delta)
{
    size_t count = 0;
    for (size_t i = 0; list->pool && i < list->count; i++)
        count += runs_in_parallel(list->edges[i]);
    if (count < 2)
        return false;
    store_pin(list->store);
    thread_pool_run(list->pool, list->count, push_if_parallel, &(ParallelPush){ list, delta });
    store_unpin(list->store);
    return true;
}

void edge_list_push(void *context, const Delta *delta, const uint64_t *places)
{
    EdgeList *list = context;
    bool was_parallel = push_in_parallel(list, delta);
    for (size_t i = 0; i < list->count; i++) {
        Edge *edge = list->edges[i];
        if (!edge->cursor.done)
            push_rows_behind_cursor(edge, delta, places, &list->scratch);
        else if (!was_parallel || !edge->is_parallel)
            push(edge, delta);
    }
}

void edge_attach(Edge *edge, EdgeList *list, const SourceDef *relation, Pipeline *pipeline,
                 bool is_parallel)
{
    edge->relation = relation;
    edge->pipeline = pipeline;
    edge->is_parallel = is_parallel;
    *MEM_PUSH(list->edges, list->count) = edge;
}

void edge_detach(const Edge *edge, EdgeList *list)
{
    ARRAY_REMOVE(list->edges, list->count, edge);
}

void edge_restart(Edge *edge, Pipeline *pipeline)
{
    edge->pipeline = pipeline;
    edge->cursor = (MapCursor){ 0 };
}

void edge_scan(Edge *edge, Mirror *mirror, size_t row_count, Arena *scratch)
{
    for (size_t done = 0; done < row_count && !edge->cursor.done; done += DELTA_ROWS) {
        Delta rows = mirror_scan(mirror, &edge->cursor, MIN(row_count - done, DELTA_ROWS), scratch);
        push(edge, &rows);
        arena_reset(scratch);
    }
}

void edge_save(const Edge *edge, Buf *out)
{
    buf_put_be64(out, edge->cursor.next);
    buf_put_byte(out, edge->cursor.done);
}

void edge_load(Edge *edge, Bytes *in)
{
    edge->cursor.next = take_be64(in);
    edge->cursor.done = take_byte(in);
}
