/*
 * A plan is a query as a read-only graph of relational operators. It is a tree, except that a node
 * may have several parents.
 */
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
    PLAN_COPIES, /* adds a column that numbers duplicate rows, to tell them apart */
    PLAN_VALUES,
    PLAN_UNION,            /* all the rows of all its inputs */
    PLAN_INTERSECT_EXCEPT, /* INTERSECT and EXCEPT */
    PLAN_EXPAND,           /* adds a set-returning function's columns, and then their ordinality */
    PLAN_THRESHOLD,        /* filters the first input by comparing with the second's single value */
    PLAN_SHARED,           /* only while planning: see plan_share */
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
    /* a list aggregate's ORDER BY, applied before its arguments; or the one key of WITHIN GROUP */
    OrderKey *order;
    size_t order_count;
} AggregateCall;

/*
 * With grouping sets, each input row belongs to one group in every set. A set says for each of the
 * group's columns whether it has the input's value or NULL. The last columns are labels, which are
 * not in the input (NO_COLUMN) but are constant within a set: the results of GROUPING(), and then
 * the set's number, which keeps the groups of different sets apart.
 */
enum { SET_GROUPED = -1, SET_OMITTED = -2 };

typedef struct GroupingSets {
    const int32_t *const *cells; /* cells[set][column]: SET_GROUPED, SET_OMITTED or a label */
    size_t count;                /* 0 for a plain GROUP BY */
} GroupingSets;

typedef struct ValuesPlan {
    Value **columns; /* columns[column][row] */
    size_t count;
} ValuesPlan;

typedef struct IntersectExceptPlan {
    bool except;
    bool all;
} IntersectExceptPlan;

typedef struct ExpandPlan {
    const Expr *call;
    bool pads; /* if the function returns no rows, the input row is padded with NULLs */
} ExpandPlan;

enum { PASS_BELOW = 1, PASS_EQUAL = 2, PASS_ABOVE = 4, PASS_ANY = 7 };

typedef struct ThresholdPlan {
    size_t column;
    Type type; /* in which the column and the bound are compared */
    /*
     * PASS_* flags: the comparison results that let a row pass. NULL on either side never passes.
     */
    unsigned passing;
} ThresholdPlan;

/*
 * Columns on which no two rows are equal, with NULL equal to NULL. A key with no columns means that
 * there is at most one row.
 */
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
    const Collation *collation; /* the default collation; set last, by plan_assign_collations */
    union {
        const SourceDef *source; /* PLAN_SCAN */
        const Join *join;        /* PLAN_JOIN */
        const Expr *condition;   /* PLAN_FILTER */
        const Expr **exprs;      /* PLAN_PROJECT: one for each column */
        struct {                 /* PLAN_AGGREGATE: yields the group's columns, then the calls */
            size_t *group;       /* columns of the input; with none, there is always one row */
            size_t group_count;
            GroupingSets sets;
            AggregateCall *calls;
            size_t call_count;
        } aggregate;
        TopPlan top;       /* PLAN_TOP */
        WindowPlan window; /* PLAN_WINDOW */
        Ordering copies;   /* PLAN_COPIES */
        ValuesPlan values;
        IntersectExceptPlan intersect_except;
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

/* Lists each node once, after all of its parents. A tree comes out in preorder. */
PlanList plan_list(Arena *arena, const PlanNode *plan);

/* The node's index in the list, or the list's count if it is not there. */
size_t plan_list_find(PlanList list, const PlanNode *node);

/* Whether a grouping set groups by nothing, and so always has a row. A plain GROUP BY is set 0. */
bool plan_set_is_empty(const PlanNode *aggregate, size_t set);

/*
 * Writes the plan as indented text. Plans that compute or store anything differently give different
 * text. The time zone is not part of a plan, so it does not show.
 */
void plan_explain(const PlanNode *plan, Buf *out);

/*
 * Whether the plan orders jsonb, whose strings PostgreSQL always compares under the database's
 * default collation. Tie-breaks, and other ordering that the query does not ask for, count only if
 * `with_ties` is set.
 */
bool plan_orders_jsonb(const PlanNode *plan, bool with_ties);

/*
 * The source that now() reads: one row with one timestamptz, the frontier's clock. The pipeline's
 * owner replaces that row with a later one before it flushes. The source is empty until the owner
 * first sets the clock.
 */
extern const SourceDef clock_source;

/* The sources that the plan scans, each once. */
size_t plan_reads(Arena *arena, const PlanNode *plan, const SourceDef ***sources);

/* Writes the first line that plan_explain gives for one node, such as "Aggregate by user_id". */
void plan_explain_heading(const PlanNode *plan, Buf *out);
