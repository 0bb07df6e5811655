/*
 * Computes one window function for a unit, continuing from the function's state at the preceding
 * unit.
 */
#pragma once

#include "frame.h"

/* Set `plan` and `partition`, and zero the rest. */
typedef struct WindowEvaluator {
    const WindowCall *plan;
    WindowPartition *partition;
    Type types[AGGREGATE_MAX_ARGS];
    Map *sizes;          /* for rank: the number of rows in each peer group */
    Index *groups;       /* for min and max, if the plan has `by_peers`: each peer group's values */
    Index *frame_values; /* for min and max: the values in one wide frame of each partition */
    Map *frames;         /* the spans of those frames */
    Value *row;
    Buf key, item, best;
} WindowEvaluator;

/* A function's frame and state at one unit. All zeros stands for the start of the partition. */
typedef struct FunctionState {
    FrameExtent extent;
    Bytes state;
    bool is_unchanged; /* the state is as it was before this step */
} FunctionState;

typedef struct EvaluatorInput {
    const WindowUnit *unit;
    const FrameExtent *extent;
    const FunctionState *previous;
    const Bytes *stored; /* the unit's state before this step; NULL if the unit is new */
    Arena *arena;
    Buf *state; /* receives the unit's new state */
} EvaluatorInput;

/* `number` is the function's index in the window, and is part of the names of its state. */
void evaluator_open(WindowEvaluator *evaluator, size_t number);
void evaluator_close(WindowEvaluator *evaluator);

/* Records a change when it is pushed. `unit` is the partition's key followed by the unit's key. */
void evaluator_record_change(WindowEvaluator *evaluator, Bytes unit, const WindowEntry *change);

/* Computes the function's result for a unit. It writes the new state even if it fails. */
bool evaluator_compute(WindowEvaluator *evaluator, const EvaluatorInput *in, Value *out,
                       Error *err);
