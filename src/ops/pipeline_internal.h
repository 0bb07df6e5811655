/* Declares what pipeline.c and ids.c share. Operators need only op.h. */
#pragma once

#include "freshet/ops/long_work.h"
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
    LongWork work;
    const Op *running;  /* the operator whose time is being counted; or NULL */
    int64_t counted_ns; /* the task's running time, when it was last counted */
    PipelineIds ids;
};

void op_push(Op *op, size_t input, const Delta *delta);

void ids_open(Pipeline *pipeline);
void ids_close(Pipeline *pipeline);

/* Holds back a row of the operator's first input until the id of that key is supplied. */
void ids_park(Op *op, const Delta *input, size_t row, Bytes key);
