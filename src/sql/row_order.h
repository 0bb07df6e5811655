/*
 * Which queries give their rows in an order. SQL promises none for a subquery, but PostgreSQL keeps
 * it, and lists, LIMIT, DISTINCT ON and windows above the subquery depend on it. The binder and the
 * restater both follow these rules; docs/subqueries.md states them for users.
 *
 *   ORDER BY, DISTINCT ON       sort the rows. Ties are in the order of FROM, or of the whole row.
 *   GROUP BY, DISTINCT, UNION   lose the order, and so do INTERSECT and EXCEPT.
 *   UNION ALL                   has one if an operand does: the left rows, then the right ones.
 *   any other SELECT            passes on the order of its FROM.
 *   FROM                        has one if an item does. The sorted items that are not LATERAL come
 *                               first, then the others from left to right. An item without an
 *                               order goes by its whole row.
 */
#pragma once

#include "freshet/expr/aggregate.h"

/* A query that combines several has the greatest of their kinds. */
typedef enum OrderKind {
    ORDER_NONE,
    ORDER_IMPLIED, /* of VALUES, or of a set-returning function */
    ORDER_SORTED
} OrderKind;

/* Whether a clause takes rows in the order of its input, as far as its own ORDER BY lets them tie.
 */
static inline bool order_is_followed(OrderKind input, bool has_order_by)
{
    return input == ORDER_SORTED || (input == ORDER_IMPLIED && !has_order_by);
}

/* any_value, which gives the first of its inputs if they have an order. */
static inline bool aggregate_takes_first(const Aggregate *aggregate)
{
    return strcmp(aggregate->name, "any_value") == 0;
}
