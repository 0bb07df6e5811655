/*
 * Rewrites a whole query for verification: splits it into its parts, works out its order, and
 * handles set operations and ARRAY(query).
 *
 * If something depends on a query's order, the query is made to sort its rows without ties. Its
 * reader then numbers the rows as PostgreSQL returns them (see verify_sql_from.c).
 */
#include "verify_sql_internal.h"

bool rewriter_is_query(const VerifyRewriter *r, TokenSlice slice)
{
    while (!slice_is_empty(slice) && rewriter_is(r, slice.from, "(")) {
        size_t next = r->ends[slice.from];
        if (next < slice.to &&
            !rewriter_is_any(r, next, "union intersect except order limit offset fetch "))
            return false;
        slice = rewriter_inside(r, slice.from);
    }
    return !slice_is_empty(slice) &&
           (rewriter_is_any(r, slice.from, "select with table ") ||
            (rewriter_is(r, slice.from, "values") && rewriter_is(r, slice.from + 1, "(")));
}

static size_t end_of_with(const VerifyRewriter *r, TokenSlice slice)
{
    if (!rewriter_is(r, slice.from, "with"))
        return slice.from;
    do {
        slice.from = rewriter_find(r, slice, "as ");
        slice.from = rewriter_find(r, slice, "( ");
        slice.from = slice_is_empty(slice) ? slice.to : r->ends[slice.from];
        if (rewriter_is_any(r, slice.from, "search cycle "))
            return rewriter_find(r, slice, "select ");
    } while (rewriter_is(r, slice.from, ","));
    return slice.from;
}

/* The operator that is applied last: INTERSECT binds more tightly, and all go from the left. */
static size_t find_operator(const VerifyRewriter *r, TokenSlice body)
{
    size_t found = 0;
    for (size_t at = body.from; at < body.to; at = r->ends[at]) {
        if (rewriter_is_any(r, at, "union except ") ||
            (rewriter_is(r, at, "intersect") && (!found || rewriter_is(r, found, "intersect"))))
            found = at;
    }
    return found;
}

static QueryParts split_query(const VerifyRewriter *r, TokenSlice slice)
{
    size_t body = end_of_with(r, slice);
    size_t limit = rewriter_find(r, (TokenSlice){ body, slice.to }, "limit offset fetch ");
    size_t order = rewriter_find(r, (TokenSlice){ body, limit }, "order ");
    return (QueryParts){ .with = { slice.from, body },
                         .body = { body, order },
                         .order = { MIN(order + 2, limit), limit },
                         .limit = { limit, slice.to },
                         .operator_at = find_operator(r, (TokenSlice){ body, order }) };
}

static TokenSlice first_non_empty(TokenSlice a, TokenSlice b)
{
    return slice_is_empty(a) ? b : a;
}

/* `(SELECT ...) ORDER BY x` is `(SELECT ... ORDER BY x)`. The parser allows no clause on both
 * sides. */
static QueryParts read_query(const VerifyRewriter *r, TokenSlice slice)
{
    QueryParts query = split_query(r, slice);
    while (rewriter_is(r, query.body.from, "(") && r->ends[query.body.from] == query.body.to) {
        QueryParts inner = split_query(r, rewriter_inside(r, query.body.from));
        inner.with = first_non_empty(query.with, inner.with);
        inner.order = first_non_empty(query.order, inner.order);
        inner.limit = first_non_empty(query.limit, inner.limit);
        inner.brackets = query.brackets + 1;
        query = inner;
    }
    return query;
}

static OrderNotes *notes_of(const VerifyRewriter *r, const QueryParts *query)
{
    return &r->notes[query->operator_at ? query->operator_at : query->body.from];
}

static TokenSlice left_operand(const QueryParts *query)
{
    return (TokenSlice){ query->body.from, query->operator_at };
}

static TokenSlice right_operand(const VerifyRewriter *r, const QueryParts *query)
{
    size_t next = query->operator_at + 1;
    return (TokenSlice){ next + rewriter_is_any(r, next, "all distinct "), query->body.to };
}

static bool is_plain_select(const VerifyRewriter *r, const QueryParts *query)
{
    return !query->operator_at && rewriter_is(r, query->body.from, "select");
}

/* Lists the queries whose rows a UNION ALL or a TABLE returns one after the other. */
static size_t list_inputs(const VerifyRewriter *r, const QueryParts *query, TokenSlice inputs[2])
{
    size_t at = query->operator_at, first = query->body.from;
    if (at) {
        inputs[0] = left_operand(query);
        inputs[1] = right_operand(r, query);
        return rewriter_is(r, at, "union") && rewriter_is(r, at + 1, "all") ? 2 : 0;
    }
    inputs[0] =
        rewriter_is(r, first, "table") ? rewriter_find_cte(r, first + 1) : (TokenSlice){ 0 };
    return !slice_is_empty(inputs[0]);
}

static OrderKind compound_input_kind(const VerifyRewriter *r, const QueryParts *query)
{
    if (!query->operator_at && rewriter_is(r, query->body.from, "values"))
        return rewriter_find(r, query->body, ", ") < query->body.to ? ORDER_IMPLIED : ORDER_NONE;
    TokenSlice inputs[2];
    OrderKind kind = ORDER_NONE;
    for (size_t i = list_inputs(r, query, inputs); i-- > 0;) {
        OrderKind own = rewriter_order_kind(r, inputs[i]);
        kind = MAX(kind, own);
    }
    return kind;
}

OrderKind rewriter_order_kind(const VerifyRewriter *r, TokenSlice slice)
{
    QueryParts query = read_query(r, slice);
    OrderNotes *notes = notes_of(r, &query);
    if (!notes->kind_is_known)
        notes->kind = !slice_is_empty(query.order) ? ORDER_SORTED
                      : is_plain_select(r, &query) ? rewriter_select_kind(r, &query)
                                                   : compound_input_kind(r, &query);
    notes->kind_is_known = true;
    return notes->kind;
}

void rewriter_set_flag(VerifyRewriter *r, bool *flag)
{
    r->has_new_notes |= !*flag;
    *flag = true;
}

void rewriter_read_order(VerifyRewriter *r, TokenSlice slice)
{
    QueryParts query = read_query(r, slice);
    rewriter_set_flag(r, &notes_of(r, &query)->output_is_read);
}

static void emit_operand(VerifyRewriter *r, TokenSlice operand)
{
    rewriter_put(r, "(");
    rewriter_emit_query(r, operand);
    rewriter_put(r, ")");
}

static void emit_body(VerifyRewriter *r, const QueryParts *query)
{
    if (!query->operator_at) {
        rewriter_emit(r, query->body);
        return;
    }
    TokenSlice right = right_operand(r, query);
    emit_operand(r, left_operand(query));
    rewriter_emit(r, (TokenSlice){ query->operator_at, right.from });
    emit_operand(r, right);
}

/*
 * The ORDER BY of a set operation cannot take further keys, so it moves to a SELECT around the
 * body.
 */
static void emit_compound(VerifyRewriter *r, const QueryParts *query)
{
    bool has_order_by = !slice_is_empty(query->order);
    if (!rewriter_needs_order(r, query, notes_of(r, query), false)) {
        emit_body(r, query);
        rewriter_put(r, has_order_by ? "ORDER BY" : "");
        rewriter_emit(r, query->order);
        return;
    }
    bool follows = order_is_followed(compound_input_kind(r, query), has_order_by);
    TokenSlice inputs[2];
    for (size_t i = follows ? list_inputs(r, query, inputs) : 0; i-- > 0;)
        rewriter_read_order(r, inputs[i]);
    rewriter_put(r, "SELECT \"freshet rows\".* FROM");
    rewriter_emit_numbering_start(r, query->body.to, follows);
    emit_body(r, query);
    rewriter_emit_numbering_end(r, query->body.to);
    rewriter_put(r, "\"freshet rows\" ORDER BY");
    rewriter_emit(r, query->order);
    rewriter_put(r, has_order_by ? "," : "");
    rewriter_emit_row_number(r, query->body.to);
}

bool rewriter_needs_order(VerifyRewriter *r, const QueryParts *query, const OrderNotes *notes,
                          bool picks_first)
{
    TokenSlice limit = query->limit;
    if (rewriter_find(r, limit, "ties ") < limit.to) {
        if (picks_first || rewriter_find(r, limit, "offset ") < limit.to)
            rewriter_note_unbroken_ties(r, "WITH TIES beside OFFSET or DISTINCT ON");
        if (notes->output_is_read)
            rewriter_note_unbroken_ties(r, "the order of a subquery that has WITH TIES");
        return false;
    }
    const char *construct = !slice_is_empty(limit)  ? "LIMIT"
                            : picks_first           ? "DISTINCT ON"
                            : notes->output_is_read ? "the order of a subquery"
                                                    : NULL;
    return construct && rewriter_should_break_ties(r, construct);
}

static void emit_limit(VerifyRewriter *r, TokenSlice limit)
{
    while (!slice_is_empty(limit)) {
        rewriter_put_token(r, limit.from++);
        size_t next = rewriter_find(r, limit, "limit offset fetch ");
        rewriter_emit(r, (TokenSlice){ limit.from, next });
        limit.from = next;
    }
}

void rewriter_emit_query(VerifyRewriter *r, TokenSlice slice)
{
    QueryParts query = read_query(r, slice);
    for (size_t i = 0; i < query.brackets; i++)
        rewriter_put(r, "(");
    rewriter_emit(r, query.with);
    if (is_plain_select(r, &query))
        rewriter_emit_select(r, &query, notes_of(r, &query));
    else
        emit_compound(r, &query);
    emit_limit(r, query.limit);
    for (size_t i = 0; i < query.brackets; i++)
        rewriter_put(r, ")");
}

void rewriter_emit_array(VerifyRewriter *r, TokenSlice slice)
{
    bool breaks_ties = rewriter_should_break_ties(r, "ARRAY(query)");
    if (breaks_ties && rewriter_order_kind(r, slice) == ORDER_NONE) {
        rewriter_put(r, "SELECT * FROM");
        emit_operand(r, slice);
        rewriter_put(r, "\"freshet rows\" ORDER BY 1");
        return;
    }
    QueryParts query = read_query(r, slice);
    notes_of(r, &query)->output_is_read = notes_of(r, &query)->ties_by_value = breaks_ties;
    rewriter_emit_query(r, slice);
}
