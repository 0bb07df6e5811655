/*
 * Makes the order of FROM explicit, for verification. Each item is replaced by a join that has the
 * same columns under the same name, plus the row's number, which a clause can then sort by:
 *
 *   (query) s   becomes   ((SELECT q AS r, row_number() OVER () AS n FROM (query) q) h
 *                          CROSS JOIN LATERAL (SELECT (r).*) s)
 *
 * A source is left as it is, since GROUP BY may need its primary key.
 */
#include "verify_sql_internal.h"

/* The query of the WITH entry whose name is at `at`; empty if there is none. */
static TokenSlice cte_defined_at(const VerifyRewriter *r, size_t at)
{
    size_t next = at + 1;
    if (rewriter_is(r, next, "("))
        next = r->ends[next];
    if (!rewriter_is_any(r, at - 1, "with recursive , ") || !rewriter_is(r, next++, "as"))
        return (TokenSlice){ 0 };
    while (next < r->tokens.count && (token_is(&r->tokens.items[next], "not") ||
                                      token_is(&r->tokens.items[next], "materialized")))
        next++;
    bool is_query = rewriter_is(r, next, "(") && rewriter_is_query(r, rewriter_inside(r, next));
    return is_query ? rewriter_inside(r, next) : (TokenSlice){ 0 };
}

TokenSlice rewriter_find_cte(const VerifyRewriter *r, size_t name)
{
    /* counts brackets that close before the name, whose WITH queries it cannot see */
    size_t depth = 0;
    for (size_t at = name; !rewriter_is(r, name + 1, ".") && at-- > 1;) {
        depth += rewriter_is(r, at, ")");
        depth -= depth > 0 && rewriter_is(r, at, "(");
        TokenSlice query = depth == 0 && rewriter_same_name(r, at, name) ? cte_defined_at(r, at)
                                                                         : (TokenSlice){ 0 };
        if (!slice_is_empty(query) && query.to < name)
            return query;
    }
    return (TokenSlice){ 0 };
}

/* `tokens` are one item of FROM that is not a join. */
static FromItem read_item(const VerifyRewriter *r, TokenSlice tokens)
{
    FromItem item = { .start = tokens.from, .is_lateral = rewriter_is(r, tokens.from, "lateral") };
    size_t at = tokens.from += item.is_lateral;
    item.tokens = tokens;
    at += rewriter_is(r, at, "only");
    if (rewriter_is(r, at, "(")) {
        item.query = rewriter_inside(r, at);
    } else {
        if (!rewriter_is(r, at + 1, "("))
            item.query = rewriter_find_cte(r, at);
        while (rewriter_is(r, at + 1, "."))
            at += 2;
        item.name = at;
        if (at + 1 < tokens.to && rewriter_is(r, at + 1, "("))
            item.function = at++;
    }
    at = r->ends[at];
    for (; at < tokens.to; at = r->ends[at]) {
        if (rewriter_is(r, at, "("))
            item.column_names = (TokenSlice){ at, r->ends[at] };
        else if (rewriter_is(r, at, "ordinality") && rewriter_is(r, at - 1, "with"))
            item.has_ordinality = true;
        else if (!rewriter_is_any(r, at, "with * "))
            item.name = at;
    }
    item.kind = item.function                      ? ORDER_IMPLIED
                : rewriter_is_query(r, item.query) ? rewriter_order_kind(r, item.query)
                                                   : ORDER_NONE;
    return item;
}

static void read_items(const VerifyRewriter *r, TokenSlice slice, FromClause *from)
{
    while (!slice_is_empty(slice)) {
        TokenSlice item = { slice.from,
                            rewriter_find(r, slice,
                                          ", join inner left right full cross natural on using ") };
        if (rewriter_is(r, item.from, "(") &&
            !rewriter_is_query(r, rewriter_inside(r, item.from))) {
            from->hides_items |= r->ends[item.from] < item.to;
            read_items(r, rewriter_inside(r, item.from), from);
        } else if (!slice_is_empty(item)) {
            FromItem found = read_item(r, item);
            from->kind = MAX(from->kind, found.kind);
            *ARENA_PUSH(r->arena, from->items, from->item_count) = found;
        }
        TokenSlice between = { item.to,
                               rewriter_find(r, (TokenSlice){ item.to, slice.to }, ", join ") };
        from->merges_columns |= rewriter_find(r, between, "natural using ") < between.to;
        slice.from = between.to + 1;
    }
}

FromClause rewriter_read_from(const VerifyRewriter *r, TokenSlice slice)
{
    FromClause from = { 0 };
    read_items(r, slice, &from);
    return from;
}

static bool is_source(const FromItem *item)
{
    return !item->function && slice_is_empty(item->query);
}

static void start_numbers(VerifyRewriter *r, size_t id, bool has_order)
{
    buf_printf(&r->out,
               "(SELECT \"freshet row\" AS \"freshet row %zu\", row_number() OVER (%s) AS ", id,
               has_order ? "" : "ORDER BY \"freshet row\"");
    rewriter_emit_row_number(r, id);
    rewriter_put(r, "FROM");
}

static void end_numbers(VerifyRewriter *r, size_t id)
{
    buf_printf(&r->out, "\"freshet row\") \"freshet %zu\" CROSS JOIN LATERAL ", id);
}

void rewriter_emit_numbering_start(VerifyRewriter *r, size_t id, bool has_order)
{
    start_numbers(r, id, has_order);
    rewriter_put(r, "(");
}

void rewriter_emit_numbering_end(VerifyRewriter *r, size_t id)
{
    rewriter_put(r, ")");
    end_numbers(r, id);
    buf_printf(&r->out, "(SELECT (\"freshet row %zu\").*) ", id);
}

void rewriter_emit_row_number(VerifyRewriter *r, size_t id)
{
    buf_printf(&r->out, "\"freshet number %zu\" ", id);
}

const SetFunction *rewriter_set_function(const VerifyRewriter *r, size_t at)
{
    const SetFunction *function;
    for (size_t i = 0; (function = set_function_at(i)); i++) {
        if (token_is(&r->tokens.items[at], function->function.name))
            break;
    }
    return function;
}

/*
 * The name of a function with one column also refers to that column, so the item must stay a
 * function.
 */
static void emit_scalar_function(VerifyRewriter *r, const FromItem *item,
                                 const SetFunction *function)
{
    start_numbers(r, item->start, true);
    rewriter_emit(r, (TokenSlice){ item->tokens.from, r->ends[item->function + 1] });
    end_numbers(r, item->start);
    buf_printf(&r->out, "coalesce(\"freshet row %zu\") AS ", item->start);
    rewriter_put_token(r, item->name);
    if (!slice_is_empty(item->column_names))
        rewriter_emit(r, item->column_names);
    else if (function->value_name)
        buf_printf(&r->out, "(%s) ", function->value_name);
}

size_t rewriter_emit_numbered_item(VerifyRewriter *r, const FromItem *item)
{
    r->numbered[item->start] = NULL;
    if (item->kind != ORDER_NONE && !item->function)
        rewriter_read_order(r, item->query);
    const SetFunction *function = item->function ? rewriter_set_function(r, item->function) : NULL;
    rewriter_put(r, item->is_lateral || item->function ? "(LATERAL" : "(");
    if (function && set_function_width(function) == 1 && !item->has_ordinality) {
        emit_scalar_function(r, item, function);
    } else {
        rewriter_emit_numbering_start(r, item->start, item->kind != ORDER_NONE);
        rewriter_put(r, "SELECT * FROM");
        rewriter_emit(r, item->tokens);
        rewriter_emit_numbering_end(r, item->start);
        rewriter_put(r, "AS");
        rewriter_put_token(r, item->name);
    }
    rewriter_put(r, ")");
    return item->tokens.to;
}

void rewriter_number_items(VerifyRewriter *r, const FromClause *from)
{
    for (size_t i = 0; i < from->item_count; i++) {
        if (!is_source(&from->items[i]))
            r->numbered[from->items[i].start] = &from->items[i];
    }
}

void rewriter_emit_star(VerifyRewriter *r, const FromClause *from)
{
    for (size_t i = 0; i < from->item_count; i++) {
        rewriter_put(r, i ? "," : "");
        rewriter_put_token(r, from->items[i].name);
        rewriter_put(r, ".*");
    }
}

static void put_item_order(VerifyRewriter *r, const FromItem *item)
{
    if (!is_source(item)) {
        rewriter_emit_row_number(r, item->start);
        return;
    }
    rewriter_put(r, "ROW(");
    rewriter_put_token(r, item->name);
    rewriter_put(r, ".*),");
    rewriter_put_token(r, item->name);
    rewriter_put(r, ".ctid");
}

void rewriter_emit_from_order(VerifyRewriter *r, const SelectParts *select)
{
    if (!select->can_number_items) {
        rewriter_note_unbroken_ties(
            r, "the order of a subquery in a join with an alias or merged columns");
        rewriter_put(r, "ROW()");
        return;
    }
    rewriter_set_flag(r, &select->notes->input_is_read);
    size_t count = 0;
    for (int leading = 1; leading >= 0; leading--) {
        for (size_t i = 0; i < select->from.item_count; i++) {
            const FromItem *item = &select->from.items[i];
            if ((item->kind == ORDER_SORTED && !item->is_lateral) != leading)
                continue;
            rewriter_put(r, count++ ? "," : "");
            put_item_order(r, item);
        }
    }
}
