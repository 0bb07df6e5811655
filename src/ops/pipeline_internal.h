/* Declares what pipeline.c, ids.c and profile.c share. Operators need only op.h. */
#pragma once

#include "freshet/ops/op.h"

typedef struct PipelineIds {
    IdLookup lookup;
    Map *known;    /* maps an id's key to the id */
    Map *highest;  /* maps a mapping's name to its highest (id, value) */
    Index *parked; /* maps (operator, id's key) to that operator's parked input rows */
    Index *queue;  /* the keys of unknown ids, numbered from `head` up to `tail` */
    uint64_t head, tail;
    Buf prefix, encoded;
} PipelineIds;

struct Pipeline {
    PipelineOptions options;
    Arena arena;
    Op **ops; /* each after all of its parents */
    size_t op_count;
    Map *failures;
    size_t eviction_calls;
    PipelineIds ids;
};

void op_push(Op *op, size_t input, const Delta *delta);

void ids_open(Pipeline *pipeline);
void ids_close(Pipeline *pipeline);

/* Holds back a row of the operator's first input until the id of that key is supplied. */
void ids_park(Op *op, const Delta *input, size_t row, Bytes key);
