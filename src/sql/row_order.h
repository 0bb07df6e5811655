/*
 * The rules for which queries return their rows in an order. SQL promises no order for a subquery,
 * but PostgreSQL keeps it, and list aggregates, LIMIT, DISTINCT ON and windows above the subquery
 * depend on it. The binder and the SQL for verification both follow these rules; docs/subqueries.md
 * states them for users.
 *
 *   ORDER BY, DISTINCT ON       sort the rows. Ties are in the order of FROM, or of the whole row.
 *   GROUP BY, DISTINCT, UNION   lose the order, and so do INTERSECT and EXCEPT.
 *   UNION ALL                   is ordered if an operand is: the left rows, then the right ones.
 *   any other SELECT            passes on the order of its FROM.
 *   FROM                        is ordered if an item is. The sorted items that are not LATERAL
 *                               come first, then the others from left to right. An item without
 *                               an order is sorted by its whole row.
 */
#pragma once

#include "freshet/expr/aggregate.h"

/* A query that combines several inputs has the greatest of their kinds. */
typedef enum OrderKind {
    ORDER_NONE,
    ORDER_IMPLIED, /* of VALUES, or of a set-returning function */
    ORDER_SORTED
} OrderKind;

/* Whether a clause takes rows that tie under its own ORDER BY in the order of its input. */
static inline bool order_is_followed(OrderKind input, bool has_order_by)
{
    return input == ORDER_SORTED || (input == ORDER_IMPLIED && !has_order_by);
}

/* Whether this is any_value, which returns the first of its inputs if they have an order. */
static inline bool aggregate_takes_first(const Aggregate *aggregate)
{
    return strcmp(aggregate->name, "any_value") == 0;
}
