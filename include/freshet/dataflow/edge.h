/*
 * An edge carries the changes of one mirror to one table's pipeline. Every delta reaches a pipeline
 * through an edge.
 *
 * An edge also carries out its part of a build. It scans the mirror a few rows at a time, while
 * live changes go on. A live change passes only if its row is behind the scan's cursor, because the
 * scan will find the other rows as they are by then. So each row arrives exactly once.
 */
#pragma once

#include "freshet/base/thread_pool.h"
#include "freshet/cdc/mirror.h"
#include "freshet/ops/pipeline.h"

typedef struct Edge {
    const SourceDef *relation; /* the name under which the pipeline's plan scans the mirror */
    Pipeline *pipeline;
    MapCursor cursor;   /* how far the build has scanned the mirror */
    uint64_t row_count; /* insertions and retractions that have passed since it was attached */
    bool is_parallel;   /* its pipeline may run at the same time as others */
} Edge;

/* All the edges that lead from one mirror. */
typedef struct EdgeList {
    Store *store;
    ThreadPool *pool; /* or NULL */
    Edge **edges;
    size_t count;
    Arena scratch;
} EdgeList;

void edge_list_init(EdgeList *list, Store *store, ThreadPool *pool);
void edge_list_free(EdgeList *list);

/*
 * Passes a delta along every edge. This is a mirror's `emit`, with an EdgeList as its context.
 * `places` has each row's position in the order in which a build scans the mirror.
 */
void edge_list_push(void *context, const Delta *delta, const uint64_t *places);

/* The edge starts out zeroed, or as edge_load has left it. */
void edge_attach(Edge *edge, EdgeList *list, const SourceDef *relation, Pipeline *pipeline,
                 bool is_parallel);
void edge_detach(const Edge *edge, EdgeList *list);

/* Connects the edge to a new, empty pipeline, and restarts the scan of the mirror. */
void edge_restart(Edge *edge, Pipeline *pipeline);

/* Gives the pipeline about `row_count` more rows of the mirror. */
void edge_scan(Edge *edge, Mirror *mirror, size_t row_count, Arena *scratch);

/* The cursor, as a checkpoint holds it. */
void edge_save(const Edge *edge, Buf *out);
void edge_load(Edge *edge, Bytes *in);
