/* A query as a read-only graph of relational operators: a tree, but a node may be read twice. */
#pragma once

#include "freshet/catalog/definition.h"
#include "freshet/expr/aggregate.h"
#include "freshet/sql/join.h"
#include "freshet/sql/window.h"
#include "freshet/types/row.h"

typedef enum PlanKind {
    PLAN_SCAN,    /* all the columns of a source */
    PLAN_ONE_ROW, /* one row of no columns: the input of a SELECT without FROM */
    PLAN_JOIN,
    PLAN_FILTER,
    PLAN_PROJECT,
    PLAN_AGGREGATE, /* also DISTINCT, which has keys and no calls */
    PLAN_TOP,       /* also DISTINCT ON, LIMIT and OFFSET */
    PLAN_WINDOW,
    PLAN_COPIES, /* adds a column that numbers the rows of each partition, which are equal */
    PLAN_VALUES,
    PLAN_UNION,     /* all the rows of all its inputs */
    PLAN_OVERLAP,   /* INTERSECT and EXCEPT */
    PLAN_EXPAND,    /* adds a set-returning function's columns, and then their ordinality */
    PLAN_THRESHOLD, /* filters the first input by the one value of the second, if it has a row */
    PLAN_SHARED,    /* only while planning: see plan_share */
    PLAN_KIND_COUNT
} PlanKind;

#define NO_COLUMN SIZE_MAX

/* Arguments, sort keys and FILTER conditions are columns of the input, which a projection below
 * computes. */
typedef struct AggregateCall {
    const Aggregate *aggregate;
    size_t args[AGGREGATE_MAX_ARGS];
    size_t filter; /* or NO_COLUMN */
    bool distinct;
    OrderKey *order; /* of a list, before its arguments; or the one key of WITHIN GROUP */
    size_t order_count;
} AggregateCall;

/*
 * With grouping sets, each input row joins one group in every set. A set says for each of the
 * group's columns whether it has the input's value or NULL. The last columns are labels, which are
 * not in the input (NO_COLUMN) but constant within a set: the results of GROUPING(), and then the
 * set's number, which keeps the groups of different sets apart.
 */
enum { SET_GROUPED = -1, SET_OMITTED = -2 };

typedef struct GroupingSets {
    const int32_t *const *cells; /* cells[set][column]: one of those two, or the label */
    size_t count;                /* 0 for a plain GROUP BY */
} GroupingSets;

typedef struct ValuesPlan {
    Value **columns; /* columns[column][row] */
    size_t count;
} ValuesPlan;

typedef struct OverlapPlan {
    bool except;
    bool all;
} OverlapPlan;

typedef struct ExpandPlan {
    const Expr *call;
    bool pads; /* an input row for which there are none gets one row of NULLs */
} ExpandPlan;

enum { PASS_BELOW = 1, PASS_EQUAL = 2, PASS_ABOVE = 4, PASS_ANY = 7 };

typedef struct ThresholdPlan {
    size_t column;
    Type type;        /* in which the column and the bound are compared */
    unsigned passing; /* how a row may stand to the bound; NULL on either side never passes */
} ThresholdPlan;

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
    const Collation *collation; /* the default; set last of all, by plan_settle_collations */
    union {
        const SourceDef *source; /* PLAN_SCAN */
        const Join *join;        /* PLAN_JOIN */
        const Expr *condition;   /* PLAN_FILTER */
        const Expr **exprs;      /* PLAN_PROJECT: one for each column */
        struct {                 /* PLAN_AGGREGATE: yields the group's columns, then the calls */
            size_t *group;       /* columns of the input; without any, there is always one row */
            size_t group_count;
            GroupingSets sets;
            AggregateCall *calls;
            size_t call_count;
        } aggregate;
        TopPlan top;       /* PLAN_TOP */
        WindowPlan window; /* PLAN_WINDOW */
        Ordering copies;   /* PLAN_COPIES */
        ValuesPlan values;
        OverlapPlan overlap;
        ExpandPlan expand;
        ThresholdPlan threshold;
    };
} PlanNode;

/* The type under which the node orders a column of its input. */
static inline Type plan_ordered_type(const PlanNode *plan, size_t column)
{
    return type_for_ordering(plan->inputs[0]->schema.columns[column].type, plan->collation);
}

typedef struct PlanList {
    const PlanNode **items;
    size_t count;
} PlanList;

/* Each node once, after all of its parents. A tree comes out in preorder. */
PlanList plan_list(Arena *arena, const PlanNode *plan);

/* The node's place in the list, or else the list's count. */
size_t plan_list_find(PlanList list, const PlanNode *node);

/* Whether a grouping set groups by nothing, and so always has a row. A plain GROUP BY is set 0. */
bool plan_set_is_empty(const PlanNode *aggregate, size_t set);

/*
 * The tree as indented text. Plans that compute or store anything differently read differently,
 * given the same time zone: that is no part of a plan.
 */
void plan_explain(const PlanNode *plan, Buf *out);

/*
 * Whether it orders jsonb, whose strings PostgreSQL always compares under the database's default.
 * An order that the query does not ask for counts only `with_ties`.
 */
bool plan_orders_jsonb(const PlanNode *plan, bool with_ties);

/*
 * What now() reads: one row of one timestamptz, the frontier's clock. The pipeline's owner replaces
 * that row with a later one before it flushes. Until it first does, there is no row.
 */
extern const SourceDef clock_source;

/* The sources that the plan scans, each once. */
size_t plan_reads(Arena *arena, const PlanNode *plan, const SourceDef ***sources);

/* The first line of that for one node, such as "Aggregate by user_id". */
void plan_explain_heading(const PlanNode *plan, Buf *out);
