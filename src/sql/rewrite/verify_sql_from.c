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
static Range cte_defined_at(const Restater *r, size_t at)
{
    size_t next = at + 1;
    if (restater_is(r, next, "("))
        next = r->ends[next];
    if (!restater_is_any(r, at - 1, "with recursive , ") || !restater_is(r, next++, "as"))
        return (Range){ 0 };
    while (next < r->tokens.count && (token_is(&r->tokens.items[next], "not") ||
                                      token_is(&r->tokens.items[next], "materialized")))
        next++;
    bool is_query = restater_is(r, next, "(") && restater_is_query(r, restater_inside(r, next));
    return is_query ? restater_inside(r, next) : (Range){ 0 };
}

Range restater_find_cte(const Restater *r, size_t name)
{
    size_t depth = 0; /* of brackets that end before the name, and so hide what they define */
    for (size_t at = name; !restater_is(r, name + 1, ".") && at-- > 1;) {
        depth += restater_is(r, at, ")");
        depth -= depth > 0 && restater_is(r, at, "(");
        Range query =
            depth == 0 && restater_same_name(r, at, name) ? cte_defined_at(r, at) : (Range){ 0 };
        if (!range_is_empty(query) && query.to < name)
            return query;
    }
    return (Range){ 0 };
}

/* `tokens` are one item of FROM that is not a join. */
static FromItem read_item(const Restater *r, Range tokens)
{
    FromItem item = { .start = tokens.from, .is_lateral = restater_is(r, tokens.from, "lateral") };
    size_t at = tokens.from += item.is_lateral;
    item.tokens = tokens;
    at += restater_is(r, at, "only");
    if (restater_is(r, at, "(")) {
        item.query = restater_inside(r, at);
    } else {
        if (!restater_is(r, at + 1, "("))
            item.query = restater_find_cte(r, at);
        while (restater_is(r, at + 1, "."))
            at += 2;
        item.name = at;
        if (at + 1 < tokens.to && restater_is(r, at + 1, "("))
            item.function = at++;
    }
    at = r->ends[at];
    for (; at < tokens.to; at = r->ends[at]) {
        if (restater_is(r, at, "("))
            item.column_names = (Range){ at, r->ends[at] };
        else if (restater_is(r, at, "ordinality") && restater_is(r, at - 1, "with"))
            item.has_ordinality = true;
        else if (!restater_is_any(r, at, "with * "))
            item.name = at;
    }
    item.kind = item.function                      ? ORDER_IMPLIED
                : restater_is_query(r, item.query) ? restater_order_kind(r, item.query)
                                                   : ORDER_NONE;
    return item;
}

static void read_items(const Restater *r, Range range, From *from)
{
    while (!range_is_empty(range)) {
        Range item = { range.from,
                       restater_find(r, range,
                                     ", join inner left right full cross natural on using ") };
        if (restater_is(r, item.from, "(") &&
            !restater_is_query(r, restater_inside(r, item.from))) {
            from->hides_items |= r->ends[item.from] < item.to;
            read_items(r, restater_inside(r, item.from), from);
        } else if (!range_is_empty(item)) {
            FromItem found = read_item(r, item);
            from->kind = MAX(from->kind, found.kind);
            *ARENA_PUSH(r->arena, from->items, from->item_count) = found;
        }
        Range between = { item.to, restater_find(r, (Range){ item.to, range.to }, ", join ") };
        from->merges_columns |= restater_find(r, between, "natural using ") < between.to;
        range.from = between.to + 1;
    }
}

From restater_read_from(const Restater *r, Range range)
{
    From from = { 0 };
    read_items(r, range, &from);
    return from;
}

static bool is_source(const FromItem *item)
{
    return !item->function && range_is_empty(item->query);
}

static void start_numbers(Restater *r, size_t id, bool has_order)
{
    buf_printf(&r->out,
               "(SELECT \"freshet row\" AS \"freshet row %zu\", row_number() OVER (%s) AS ", id,
               has_order ? "" : "ORDER BY \"freshet row\"");
    restate_number(r, id);
    restater_put(r, "FROM");
}

static void end_numbers(Restater *r, size_t id)
{
    buf_printf(&r->out, "\"freshet row\") \"freshet %zu\" CROSS JOIN LATERAL ", id);
}

void restate_numbering_start(Restater *r, size_t id, bool has_order)
{
    start_numbers(r, id, has_order);
    restater_put(r, "(");
}

void restate_numbering_end(Restater *r, size_t id)
{
    restater_put(r, ")");
    end_numbers(r, id);
    buf_printf(&r->out, "(SELECT (\"freshet row %zu\").*) ", id);
}

void restate_number(Restater *r, size_t id)
{
    buf_printf(&r->out, "\"freshet number %zu\" ", id);
}

const SetFunction *restater_set_function(const Restater *r, size_t at)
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
static void emit_scalar_function(Restater *r, const FromItem *item, const SetFunction *function)
{
    start_numbers(r, item->start, true);
    restater_emit(r, (Range){ item->tokens.from, r->ends[item->function + 1] });
    end_numbers(r, item->start);
    buf_printf(&r->out, "coalesce(\"freshet row %zu\") AS ", item->start);
    restater_put_token(r, item->name);
    if (!range_is_empty(item->column_names))
        restater_emit(r, item->column_names);
    else if (function->value_name)
        buf_printf(&r->out, "(%s) ", function->value_name);
}

size_t restate_item(Restater *r, const FromItem *item)
{
    r->numbered[item->start] = NULL;
    if (item->kind != ORDER_NONE && !item->function)
        restater_read_order(r, item->query);
    const SetFunction *function = item->function ? restater_set_function(r, item->function) : NULL;
    restater_put(r, item->is_lateral || item->function ? "(LATERAL" : "(");
    if (function && set_function_width(function) == 1 && !item->has_ordinality) {
        emit_scalar_function(r, item, function);
    } else {
        restate_numbering_start(r, item->start, item->kind != ORDER_NONE);
        restater_put(r, "SELECT * FROM");
        restater_emit(r, item->tokens);
        restate_numbering_end(r, item->start);
        restater_put(r, "AS");
        restater_put_token(r, item->name);
    }
    restater_put(r, ")");
    return item->tokens.to;
}

void restater_number_items(Restater *r, const From *from)
{
    for (size_t i = 0; i < from->item_count; i++) {
        if (!is_source(&from->items[i]))
            r->numbered[from->items[i].start] = &from->items[i];
    }
}

void restate_star(Restater *r, const From *from)
{
    for (size_t i = 0; i < from->item_count; i++) {
        restater_put(r, i ? "," : "");
        restater_put_token(r, from->items[i].name);
        restater_put(r, ".*");
    }
}

static void put_item_order(Restater *r, const FromItem *item)
{
    if (!is_source(item)) {
        restate_number(r, item->start);
        return;
    }
    restater_put(r, "ROW(");
    restater_put_token(r, item->name);
    restater_put(r, ".*),");
    restater_put_token(r, item->name);
    restater_put(r, ".ctid");
}

void restate_from_order(Restater *r, const Select *select)
{
    if (!select->can_number_items) {
        restater_leaves_ties(r,
                             "the order of a subquery in a join with an alias or merged columns");
        restater_put(r, "ROW()");
        return;
    }
    restater_note(r, &select->notes->input_is_read);
    size_t count = 0;
    for (int leading = 1; leading >= 0; leading--) {
        for (size_t i = 0; i < select->from.item_count; i++) {
            const FromItem *item = &select->from.items[i];
            if ((item->kind == ORDER_SORTED && !item->is_lateral) != leading)
                continue;
            restater_put(r, count++ ? "," : "");
            put_item_order(r, item);
        }
    }
}
