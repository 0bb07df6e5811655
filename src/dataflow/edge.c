/* Passes deltas from a mirror to tables, live or by a build's scan. */
#include "freshet/dataflow/edge.h"

#include "dataflow/executor/executor.h"
#include "freshet/base/memory.h"

void edge_list_init(EdgeList *list, Runtime *runtime)
{
    *list = (EdgeList){ .runtime = runtime };
    pthread_mutex_init(&list->mutex, NULL);
}

void edge_list_free(EdgeList *list)
{
    pthread_mutex_destroy(&list->mutex);
    free(list->edges);
}

static void push(Edge *edge, SharedDelta *rows)
{
    executor_enqueue(edge->executor, edge->input, rows);
    edge->row_count += rows->delta.count;
}

/* Returns the size of the copy. */
static size_t push_copy(Edge *edge, Runtime *runtime, const Delta *delta)
{
    if (delta->count == 0)
        return 0;
    SharedDelta *rows = shared_delta_new(delta, &runtime->queued_bytes);
    size_t size = rows->size;
    push(edge, rows);
    shared_delta_release(rows);
    return size;
}

static void push_rows_behind_cursor(Edge *edge, Runtime *runtime, const Delta *delta,
                                    const uint64_t *places)
{
    Arena arena = { 0 };
    uint32_t *rows = arena_alloc(&arena, delta->count * sizeof *rows);
    size_t count = 0;
    for (size_t i = 0; i < delta->count; i++) {
        if (map_cursor_passed(&edge->cursor, places[i]))
            rows[count++] = (uint32_t)i;
    }
    Delta behind = delta_select(&arena, delta, rows, count);
    push_copy(edge, runtime, &behind);
    arena_free(&arena);
}

/* All the tables share one copy. */
void edge_list_push(void *context, const Delta *delta, const uint64_t *places)
{
    EdgeList *list = context;
    if (!list->has_edges)
        return;
    SharedDelta *rows = shared_delta_new(delta, &list->runtime->queued_bytes);
    pthread_mutex_lock(&list->mutex);
    for (size_t i = 0; i < list->count; i++) {
        if (list->edges[i]->cursor.done)
            push(list->edges[i], rows);
        else
            push_rows_behind_cursor(list->edges[i], list->runtime, delta, places);
    }
    pthread_mutex_unlock(&list->mutex);
    shared_delta_release(rows);
}

void edge_attach(Edge *edge, EdgeList *list, Executor *executor, size_t input)
{
    edge->executor = executor;
    edge->input = input;
    pthread_mutex_lock(&list->mutex);
    *MEM_PUSH(list->edges, list->count) = edge;
    list->has_edges = true;
    pthread_mutex_unlock(&list->mutex);
}

void edge_detach(const Edge *edge, EdgeList *list)
{
    pthread_mutex_lock(&list->mutex);
    ARRAY_REMOVE(list->edges, list->count, edge);
    list->has_edges = list->count > 0;
    pthread_mutex_unlock(&list->mutex);
}

/* A row's size is not known until it is read, so the first slice is small. */
void edge_scan(Edge *edge, const EdgeList *list, Mirror *mirror, size_t row_count)
{
    enum { FIRST_SLICE_ROWS = 8, MOST_BYTES = 1 << 20 };
    Arena arena = { 0 };
    size_t limit = FIRST_SLICE_ROWS, size = 1;
    for (size_t done = 0; done < row_count && size < MOST_BYTES && !edge->cursor.done;) {
        limit = MIN(limit, row_count - done);
        Delta rows = mirror_scan(mirror, &edge->cursor, limit, &arena);
        size += push_copy(edge, list->runtime, &rows);
        arena_reset(&arena);
        done += limit;
        limit = MIN(done * MOST_BYTES / size + 1, DELTA_ROWS);
    }
    arena_free(&arena);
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
