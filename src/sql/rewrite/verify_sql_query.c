/*
 * Rewrites a whole query for verification: splits it into its parts, works out its order, and
 * handles set operations and ARRAY(query).
 *
 * If something depends on a query's order, the query is made to sort its rows without ties. Its
 * reader then numbers the rows as PostgreSQL returns them (see verify_sql_from.c).
 */
#include "verify_sql_internal.h"

bool restater_is_query(const Restater *r, Range range)
{
    while (!range_is_empty(range) && restater_is(r, range.from, "(")) {
        size_t next = r->ends[range.from];
        if (next < range.to &&
            !restater_is_any(r, next, "union intersect except order limit offset fetch "))
            return false;
        range = restater_inside(r, range.from);
    }
    return !range_is_empty(range) &&
           (restater_is_any(r, range.from, "select with table ") ||
            (restater_is(r, range.from, "values") && restater_is(r, range.from + 1, "(")));
}

static size_t end_of_with(const Restater *r, Range range)
{
    if (!restater_is(r, range.from, "with"))
        return range.from;
    do {
        range.from = restater_find(r, range, "as ");
        range.from = restater_find(r, range, "( ");
        range.from = range_is_empty(range) ? range.to : r->ends[range.from];
        if (restater_is_any(r, range.from, "search cycle "))
            return restater_find(r, range, "select ");
    } while (restater_is(r, range.from, ","));
    return range.from;
}

/* The operator that is applied last: INTERSECT binds more tightly, and all go from the left. */
static size_t find_operator(const Restater *r, Range body)
{
    size_t found = 0;
    for (size_t at = body.from; at < body.to; at = r->ends[at]) {
        if (restater_is_any(r, at, "union except ") ||
            (restater_is(r, at, "intersect") && (!found || restater_is(r, found, "intersect"))))
            found = at;
    }
    return found;
}

static Query split_query(const Restater *r, Range range)
{
    size_t body = end_of_with(r, range);
    size_t limit = restater_find(r, (Range){ body, range.to }, "limit offset fetch ");
    size_t order = restater_find(r, (Range){ body, limit }, "order ");
    return (Query){ .with = { range.from, body },
                    .body = { body, order },
                    .order = { MIN(order + 2, limit), limit },
                    .limit = { limit, range.to },
                    .operator_at = find_operator(r, (Range){ body, order }) };
}

static Range either(Range a, Range b)
{
    return range_is_empty(a) ? b : a;
}

/* `(SELECT ...) ORDER BY x` is `(SELECT ... ORDER BY x)`. The parser allows no clause on both
 * sides. */
static Query read_query(const Restater *r, Range range)
{
    Query query = split_query(r, range);
    while (restater_is(r, query.body.from, "(") && r->ends[query.body.from] == query.body.to) {
        Query inner = split_query(r, restater_inside(r, query.body.from));
        inner.with = either(query.with, inner.with);
        inner.order = either(query.order, inner.order);
        inner.limit = either(query.limit, inner.limit);
        inner.brackets = query.brackets + 1;
        query = inner;
    }
    return query;
}

static OrderNotes *notes_of(const Restater *r, const Query *query)
{
    return &r->notes[query->operator_at ? query->operator_at : query->body.from];
}

static Range left_operand(const Query *query)
{
    return (Range){ query->body.from, query->operator_at };
}

static Range right_operand(const Restater *r, const Query *query)
{
    size_t next = query->operator_at + 1;
    return (Range){ next + restater_is_any(r, next, "all distinct "), query->body.to };
}

static bool is_plain_select(const Restater *r, const Query *query)
{
    return !query->operator_at && restater_is(r, query->body.from, "select");
}

/* Lists the queries whose rows a UNION ALL or a TABLE returns one after the other. */
static size_t list_inputs(const Restater *r, const Query *query, Range inputs[2])
{
    size_t at = query->operator_at, first = query->body.from;
    if (at) {
        inputs[0] = left_operand(query);
        inputs[1] = right_operand(r, query);
        return restater_is(r, at, "union") && restater_is(r, at + 1, "all") ? 2 : 0;
    }
    inputs[0] = restater_is(r, first, "table") ? restater_find_cte(r, first + 1) : (Range){ 0 };
    return !range_is_empty(inputs[0]);
}

static OrderKind compound_input_kind(const Restater *r, const Query *query)
{
    if (!query->operator_at && restater_is(r, query->body.from, "values"))
        return restater_find(r, query->body, ", ") < query->body.to ? ORDER_IMPLIED : ORDER_NONE;
    Range inputs[2];
    OrderKind kind = ORDER_NONE;
    for (size_t i = list_inputs(r, query, inputs); i-- > 0;) {
        OrderKind own = restater_order_kind(r, inputs[i]);
        kind = MAX(kind, own);
    }
    return kind;
}

OrderKind restater_order_kind(const Restater *r, Range range)
{
    Query query = read_query(r, range);
    OrderNotes *notes = notes_of(r, &query);
    if (!notes->kind_is_known)
        notes->kind = !range_is_empty(query.order) ? ORDER_SORTED
                      : is_plain_select(r, &query) ? restater_select_kind(r, &query)
                                                   : compound_input_kind(r, &query);
    notes->kind_is_known = true;
    return notes->kind;
}

void restater_note(Restater *r, bool *note)
{
    r->has_new_notes |= !*note;
    *note = true;
}

void restater_read_order(Restater *r, Range range)
{
    Query query = read_query(r, range);
    restater_note(r, &notes_of(r, &query)->output_is_read);
}

static void emit_operand(Restater *r, Range operand)
{
    restater_put(r, "(");
    restate_query(r, operand);
    restater_put(r, ")");
}

static void emit_body(Restater *r, const Query *query)
{
    if (!query->operator_at) {
        restater_emit(r, query->body);
        return;
    }
    Range right = right_operand(r, query);
    emit_operand(r, left_operand(query));
    restater_emit(r, (Range){ query->operator_at, right.from });
    emit_operand(r, right);
}

/*
 * The ORDER BY of a set operation cannot take further keys, so it moves to a SELECT around the
 * body.
 */
static void emit_compound(Restater *r, const Query *query)
{
    bool has_order_by = !range_is_empty(query->order);
    if (!restater_needs_order(r, query, notes_of(r, query), false)) {
        emit_body(r, query);
        restater_put(r, has_order_by ? "ORDER BY" : "");
        restater_emit(r, query->order);
        return;
    }
    bool follows = order_is_followed(compound_input_kind(r, query), has_order_by);
    Range inputs[2];
    for (size_t i = follows ? list_inputs(r, query, inputs) : 0; i-- > 0;)
        restater_read_order(r, inputs[i]);
    restater_put(r, "SELECT \"freshet rows\".* FROM");
    restate_numbering_start(r, query->body.to, follows);
    emit_body(r, query);
    restate_numbering_end(r, query->body.to);
    restater_put(r, "\"freshet rows\" ORDER BY");
    restater_emit(r, query->order);
    restater_put(r, has_order_by ? "," : "");
    restate_number(r, query->body.to);
}

bool restater_needs_order(Restater *r, const Query *query, const OrderNotes *notes,
                          bool picks_first)
{
    Range limit = query->limit;
    if (restater_find(r, limit, "ties ") < limit.to) {
        if (picks_first || restater_find(r, limit, "offset ") < limit.to)
            restater_leaves_ties(r, "WITH TIES beside OFFSET or DISTINCT ON");
        if (notes->output_is_read)
            restater_leaves_ties(r, "the order of a subquery that has WITH TIES");
        return false;
    }
    const char *construct = !range_is_empty(limit)  ? "LIMIT"
                            : picks_first           ? "DISTINCT ON"
                            : notes->output_is_read ? "the order of a subquery"
                                                    : NULL;
    return construct && restater_meets_ties(r, construct);
}

static void emit_limit(Restater *r, Range limit)
{
    while (!range_is_empty(limit)) {
        restater_put_token(r, limit.from++);
        size_t next = restater_find(r, limit, "limit offset fetch ");
        restater_emit(r, (Range){ limit.from, next });
        limit.from = next;
    }
}

void restate_query(Restater *r, Range range)
{
    Query query = read_query(r, range);
    for (size_t i = 0; i < query.brackets; i++)
        restater_put(r, "(");
    restater_emit(r, query.with);
    if (is_plain_select(r, &query))
        restate_select(r, &query, notes_of(r, &query));
    else
        emit_compound(r, &query);
    emit_limit(r, query.limit);
    for (size_t i = 0; i < query.brackets; i++)
        restater_put(r, ")");
}

void restate_array(Restater *r, Range range)
{
    bool breaks_ties = restater_meets_ties(r, "ARRAY(query)");
    if (breaks_ties && restater_order_kind(r, range) == ORDER_NONE) {
        restater_put(r, "SELECT * FROM");
        emit_operand(r, range);
        restater_put(r, "\"freshet rows\" ORDER BY 1");
        return;
    }
    Query query = read_query(r, range);
    notes_of(r, &query)->output_is_read = notes_of(r, &query)->ties_by_value = breaks_ties;
    restate_query(r, range);
}
