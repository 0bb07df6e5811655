/*
 * Says how a plan runs on several *shards*. Each shard has its own copy of every operator, with the
 * state for some of the keys. An *exchange* takes rows to the shard that has their key.
 *
 *                 shard 0:  scan ─▶ join ─▶ project ─┐   ┌─▶ aggregate ─▶ result
 *   by user_id ─▶                                     ├───┤   by region
 *                 shard 1:  scan ─▶ join ─▶ project ─┘   └─▶ aggregate ─▶ result
 *
 * There is an exchange before every scan, and elsewhere only if rows are not already where they are
 * needed. An operator without a key, such as a global aggregate, runs on the first shard alone.
 *
 * Equal rows always take the same way through the shards, and an exchange keeps the order in which
 * one shard sent its rows. So a row is still retracted only after it was inserted.
 */
#pragma once

#include "freshet/expr/eval.h"
#include "freshet/sql/plan.h"

enum { MAX_SHARDS = 64 };

typedef enum RouteKind { ROUTE_TO_FIRST, ROUTE_BY_KEY, ROUTE_TO_ALL } RouteKind;

typedef struct ShardRoute {
    RouteKind kind;
    const Expr **keys; /* ROUTE_BY_KEY */
    size_t key_count;
} ShardRoute;

/* Stands for the table's result, where an operator's number is expected. */
#define RESULT_OP SIZE_MAX
#define NO_EXCHANGE SIZE_MAX

/* Operators are numbered as in plan_list. */
typedef struct Exchange {
    size_t op; /* that takes its rows */
    size_t input;
    const SourceDef *source; /* that its rows come from, if `op` is a scan */
    ShardRoute route;
} Exchange;

typedef struct PlacedOp {
    bool is_on_first; /* it runs on the first shard alone */
    size_t stage;     /* the most exchanges that a row passes between a scan and this operator */
} PlacedOp;

typedef struct Placement {
    PlanList nodes;
    PlacedOp *ops;
    /* Rows that an exchange delivers can only go on to exchanges that come before it here. */
    Exchange *exchanges;
    size_t exchange_count;
    size_t stage_count;
    bool uses_shards; /* some operator runs on all of them */
    uint64_t hash;    /* two placements of a plan keep state on the same shards if this is equal */
} Placement;

/* Unless `is_divided`, every operator runs on the first shard. */
const Placement *placement_new(Arena *arena, const PlanNode *plan, bool is_divided);

/* The exchange in front of that input of that operator; or NO_EXCHANGE. */
size_t placement_find_exchange(const Placement *placement, size_t op, size_t input);

/*
 * Returns the shard of each row, for a route by key. Keys that SQL finds equal get the same shard,
 * in every run of every release.
 */
uint8_t *route_rows(const ShardRoute *route, const Delta *delta, size_t shard_count,
                    const Zone *zone, EvalWatch *watch, Arena *arena);
