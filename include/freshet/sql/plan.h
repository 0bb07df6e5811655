/* A query as a read-only tree of relational operators. */
#pragma once

#include "freshet/catalog/definition.h"
#include "freshet/expr/aggregate.h"
#include "freshet/sql/join.h"

typedef enum PlanKind {
    PLAN_SCAN,    /* all the columns of a source */
    PLAN_ONE_ROW, /* one row of no columns: the input of a SELECT without FROM */
    PLAN_JOIN,
    PLAN_FILTER,
    PLAN_PROJECT,
    PLAN_AGGREGATE, /* also DISTINCT, which has keys and no calls */
    PLAN_KIND_COUNT
} PlanKind;

#define NO_COLUMN SIZE_MAX

/* Arguments and FILTER conditions are columns of the input, which a projection below computes. */
typedef struct AggregateCall {
    const Aggregate *aggregate;
    size_t args[AGGREGATE_MAX_ARGS];
    size_t filter; /* or NO_COLUMN */
    bool distinct;
} AggregateCall;

/* Columns on which no two rows are equal, with NULL equal to NULL. None: at most one row. */
typedef struct UniqueKey {
    size_t *columns;
    size_t count;
} UniqueKey;

typedef struct PlanNode {
    PlanKind kind;
    const struct PlanNode **inputs;
    size_t input_count;
    Schema schema;
    UniqueKey *keys; /* the best first; none if rows can repeat */
    size_t key_count;
    union {
        const SourceDef *source; /* PLAN_SCAN */
        const Join *join;        /* PLAN_JOIN */
        const Expr *condition;   /* PLAN_FILTER */
        const Expr **exprs;      /* PLAN_PROJECT: one for each column */
        struct {                 /* PLAN_AGGREGATE: yields the group's columns, then the calls */
            size_t *group;       /* columns of the input; without any, there is always one row */
            size_t group_count;
            AggregateCall *calls;
            size_t call_count;
        } aggregate;
    };
} PlanNode;

/*
 * The tree as indented text. Plans that compute or store anything differently read differently,
 * given the same time zone: that is no part of a plan.
 */
void plan_explain(const PlanNode *plan, Buf *out);

/* Names something in the plan that orders text under the default collation, such as "min"; or NULL.
 */
const char *plan_default_text_order(const PlanNode *plan);
