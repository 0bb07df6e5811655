/*
 * An edge carries the changes of one mirror to one table's queue. Every delta reaches a table
 * through an edge.
 *
 * An edge also carries out its part of a build. It scans the mirror a few rows at a time, while
 * live changes go on. A live change passes only if its row is behind the scan's cursor, because the
 * scan will find the other rows as they are by then. So each row arrives exactly once.
 */
#pragma once

#include "freshet/cdc/mirror.h"
#include "freshet/dataflow/runtime.h"

typedef struct Edge {
    struct Executor *executor;  /* of the table that it leads to */
    size_t input;               /* which of that table's inputs it is */
    MapCursor cursor;           /* how far the build has scanned the mirror */
    _Atomic uint64_t row_count; /* insertions and retractions that have passed it */
} Edge;

/* All the edges that lead from one mirror. */
typedef struct EdgeList {
    Runtime *runtime;
    pthread_mutex_t mutex; /* guards the list */
    Edge **edges;
    size_t count;
    atomic_bool has_edges; /* can be read without the mutex */
} EdgeList;

void edge_list_init(EdgeList *list, Runtime *runtime);
void edge_list_free(EdgeList *list);

/*
 * Passes a delta along every edge. This is a mirror's `emit`, with an EdgeList as its context.
 * `places` has each row's position in the order in which a build scans the mirror. Several threads
 * may call it at once.
 */
void edge_list_push(void *context, const Delta *delta, const uint64_t *places);

/* The edge's cursor starts out zeroed, or as edge_load has left it. */
void edge_attach(Edge *edge, EdgeList *list, struct Executor *executor, size_t input);
void edge_detach(const Edge *edge, EdgeList *list);

/*
 * Gives the table about `row_count` more rows of the mirror, or fewer if they take over a megabyte.
 * The mirror must not change meanwhile.
 */
void edge_scan(Edge *edge, const EdgeList *list, Mirror *mirror, size_t row_count);

/* The cursor, as a checkpoint holds it. */
void edge_save(const Edge *edge, Buf *out);
void edge_load(Edge *edge, Bytes *in);
