/*
 * Keeps steps from ending inside a source transaction.
 *
 * Usually the gate is open, and events are applied as they come. When a group wants to publish it
 * closes: events wait, and only those are let through that complete the transactions which have
 * shown so far. So a transaction of any size needs no memory here.
 */
#pragma once

#include "engine/transaction/transaction_counter.h"

typedef struct Source Source;
typedef struct Graph Graph;
typedef struct Table Table;

/* The events that wait in one partition. */
typedef struct Line {
    Event *events;
    size_t count;
    size_t first;    /* those before it have passed */
    size_t searched; /* those before it are not of the transaction that is awaited */
} Line;

typedef struct Gate {
    bool closed;
    bool is_done; /* a worker that stops at the end has found its last boundary */
    Line *lines;  /* NULL if nothing has had to wait */
    size_t line_count;
    uint64_t epoch;  /* of the read that they came from */
    uint64_t sought; /* the transaction that `searched` speaks of */
    bool searches;   /* beyond the front of the lines */
    size_t size;
    int64_t steered_ms;
    int64_t received_ms;
    Offsets reached;
    Witnesses witnesses;
    Arena arena;
} Gate;

void gate_free(Gate *gate);

/* Returns whether it has taken the batch. If not, all that was waiting has been applied. */
bool gate_take(Source *source, const Batch *batch);

/* How far the feed has read, counting what waits. */
const Offsets *gate_received(const Source *source);

/* For what the reader and the surveyor bring of the transaction topic. */
void gates_take_survey(Graph *graph, Survey *survey);

/* Call it every turn, after the batches and before anything is published. */
void gates_steer(Graph *graph, int64_t now_ms, int64_t *wake_ms);

/* Whether the tables' sources stand between the same two transactions. */
bool gates_are_between(Table *const *tables, size_t count);

/* Whether the feed has long been waiting for the rest of a transaction. */
bool gate_is_stuck(const Source *source);
