/*
 * Rewrites one SELECT for verification, by adding the sort keys that break its ties as Freshet
 * does.
 */
#include <stdlib.h>

#include "freshet/catalog/name.h"
#include "verify_sql_internal.h"

/* The clause that begins at this token, or else `current`. */
static Clause clause_at(const VerifyRewriter *r, size_t at, Clause current)
{
    static const char *const keywords[CLAUSE_COUNT] = {
        [CLAUSE_FROM] = "from ",     [CLAUSE_WHERE] = "where ",   [CLAUSE_GROUP] = "group ",
        [CLAUSE_HAVING] = "having ", [CLAUSE_WINDOW] = "window ",
    };
    if (rewriter_is(r, at - 1, "within") ||
        (rewriter_is(r, at - 1, "distinct") && rewriter_is_any(r, at - 2, "is not ")))
        return current;
    for (Clause clause = current + 1; clause < CLAUSE_COUNT; clause++) {
        if (rewriter_is_any(r, at, keywords[clause]))
            return clause;
    }
    return current;
}

static void find_clauses(const VerifyRewriter *r, TokenSlice slice, SelectParts *select)
{
    size_t at = slice.from + 1;
    if (rewriter_is(r, at, "distinct") && rewriter_is(r, at + 1, "on")) {
        select->distinct_on = rewriter_inside(r, at + 2);
        at = r->ends[at + 2];
    } else if (rewriter_is_any(r, at, "distinct all ")) {
        select->distinct = rewriter_is(r, at++, "distinct");
    }
    Clause current = CLAUSE_TARGETS;
    select->clauses[current].from = at;
    for (; at < slice.to; at = r->ends[at]) {
        Clause next = clause_at(r, at, current);
        if (next == current)
            continue;
        select->clauses[current].to = at;
        select->clauses[current = next].from = at + 1 + rewriter_is(r, at + 1, "by");
    }
    select->clauses[current].to = at;
}

static bool calls_aggregate(const VerifyRewriter *r, size_t at)
{
    const Aggregate *aggregate;
    for (size_t i = 0; (aggregate = aggregate_at(i)); i++) {
        if (token_is(&r->tokens.items[at], aggregate->name))
            return !rewriter_is(r, rewriter_call_end(r, at + 1), "over");
    }
    return false;
}

static bool calls_set_function(const VerifyRewriter *r, size_t at)
{
    return rewriter_set_function(r, at) != NULL;
}

/* Whether `slice` has a call, outside subqueries, for whose name token `is_wanted` is true. */
static bool has_call(const VerifyRewriter *r, TokenSlice slice,
                     bool (*is_wanted)(const VerifyRewriter *, size_t))
{
    for (size_t at = slice.from; at < slice.to; at++) {
        if (rewriter_is(r, at, "(") && rewriter_is_any(r, at + 1, "select with "))
            at = r->ends[at] - 1;
        else if (rewriter_is(r, at + 1, "(") && is_wanted(r, at))
            return true;
    }
    return false;
}

static bool returns_set(const VerifyRewriter *r, const SelectParts *select)
{
    return has_call(r, select->clauses[CLAUSE_TARGETS], calls_set_function);
}

static bool is_bare_star(const VerifyRewriter *r, TokenSlice target)
{
    return target.to == target.from + 1 && rewriter_is(r, target.from, "*");
}

static SelectParts read_select(const VerifyRewriter *r, const QueryParts *query)
{
    SelectParts select = { .query = query };
    find_clauses(r, query->body, &select);
    const TokenSlice *clauses = select.clauses;
    select.is_grouped = !slice_is_empty(clauses[CLAUSE_GROUP]) ||
                        !slice_is_empty(clauses[CLAUSE_HAVING]) ||
                        has_call(r, clauses[CLAUSE_TARGETS], calls_aggregate) ||
                        has_call(r, query->order, calls_aggregate);
    select.from = rewriter_read_from(r, clauses[CLAUSE_FROM]);
    select.can_number_items = !select.from.hides_items;
    for (TokenSlice targets = clauses[CLAUSE_TARGETS]; !slice_is_empty(targets);) {
        if (is_bare_star(r, rewriter_take_item(r, &targets)) && select.from.merges_columns)
            select.can_number_items = false;
    }
    return select;
}

OrderKind rewriter_select_kind(const VerifyRewriter *r, const QueryParts *query)
{
    SelectParts select = read_select(r, query);
    if (!slice_is_empty(select.distinct_on))
        return ORDER_SORTED;
    if (select.distinct || select.is_grouped)
        return ORDER_NONE;
    return select.from.kind == ORDER_NONE && returns_set(r, &select) ? ORDER_IMPLIED
                                                                     : select.from.kind;
}

static bool is_star(const VerifyRewriter *r, TokenSlice target)
{
    return rewriter_is(r, target.to - 1, "*");
}

/* A target's expression. Without AS, an alias is a name that follows the end of an expression. */
static TokenSlice without_alias(const VerifyRewriter *r, TokenSlice target)
{
    if (target.to - target.from < 2)
        return target;
    const SqlToken *last = &r->tokens.items[target.to - 1], *before = last - 1;
    if (token_is(before, "as"))
        return (TokenSlice){ target.from, target.to - 2 };
    bool is_name = last->kind == TOKEN_QUOTED ||
                   (last->kind == TOKEN_WORD && !rewriter_is(r, target.to - 1, "end"));
    bool ends_expr = token_is(before, ")") || token_is(before, "end") ||
                     before->kind == TOKEN_NUMBER ||
                     (target.to - target.from == 2 && before->kind != TOKEN_SYMBOL);
    target.to -= is_name && ends_expr;
    return target;
}

static bool mentions(const VerifyRewriter *r, TokenSlice slice, size_t name)
{
    while (!slice_is_empty(slice) && !rewriter_same_name(r, slice.from, name))
        slice.from++;
    return !slice_is_empty(slice);
}

/* An item of GROUP BY can be the number or the alias of a target. */
static TokenSlice resolve_grouped(VerifyRewriter *r, TokenSlice item)
{
    if (item.to - item.from != 1)
        return item;
    const SqlToken *token = &r->tokens.items[item.from];
    long number =
        token->kind == TOKEN_NUMBER ? strtol((const char *)token->text.data, NULL, 10) : 0;
    TokenSlice targets = r->select->clauses[CLAUSE_TARGETS];
    for (long position = 1; !slice_is_empty(targets); position++) {
        TokenSlice target = rewriter_take_item(r, &targets), expr = without_alias(r, target);
        if (number && is_star(r, target))
            rewriter_note_unbroken_ties(r, "GROUP BY a position among the columns of *");
        if (number ? position == number
                   : expr.to < target.to && rewriter_same_name(r, target.to - 1, item.from) &&
                         !mentions(r, expr, item.from))
            return expr;
    }
    return item;
}

static void put_separator(VerifyRewriter *r, size_t *count)
{
    if ((*count)++)
        rewriter_put(r, ",");
}

static void put_grouped(VerifyRewriter *r, TokenSlice items, size_t *count)
{
    items.from += rewriter_is_any(r, items.from, "distinct all ");
    while (!slice_is_empty(items)) {
        TokenSlice item = rewriter_take_item(r, &items);
        size_t open = item.from + rewriter_is_any(r, item.from, "rollup cube ");
        if (rewriter_is(r, item.from, "grouping") && rewriter_is(r, item.from + 1, "sets"))
            open += 2;
        if (open > item.from)
            rewriter_note_unbroken_ties(r, "an order among grouping sets");
        if (rewriter_is(r, open, "(") && r->ends[open] == item.to &&
            !rewriter_is_any(r, open + 1, "select with ")) {
            put_grouped(r, rewriter_inside(r, open), count);
        } else {
            put_separator(r, count);
            rewriter_emit(r, resolve_grouped(r, item));
        }
    }
}

static void put_columns_of(VerifyRewriter *r, const json_t *node, size_t *count)
{
    const json_t *fields = node_fields(node);
    const char *name = field_text(json_object_get(fields, "alias"), "aliasname");
    if (!name)
        name = field_text(fields, "relname");
    if (name) {
        put_separator(r, count);
        name_quote_part(name, &r->out);
        rewriter_put(r, ".*");
    } else if (node_as(node, "JoinExpr")) {
        if (field_flag(fields, "isNatural") || json_object_get(fields, "usingClause"))
            rewriter_note_unbroken_ties(r, "an order over a join that merges columns");
        put_columns_of(r, json_object_get(fields, "larg"), count);
        put_columns_of(r, json_object_get(fields, "rarg"), count);
    } else {
        rewriter_note_unbroken_ties(r, "an order over a function that has no alias");
    }
}

static void put_from_columns(VerifyRewriter *r, TokenSlice from, size_t *count)
{
    const SqlToken *first = &r->tokens.items[from.from], *last = &r->tokens.items[from.to - 1];
    const char *text =
        arena_printf(r->arena, "SELECT FROM %.*s",
                     (int)(last->offset + last->text.len - first->offset), first->text.data);
    Error ignored = { 0 };
    json_t *statements = parse_sql(bytes_str(text), &ignored);
    const json_t *items = json_object_get(node_fields(json_array_get(statements, 0)), "fromClause");
    if (!items)
        rewriter_note_unbroken_ties(r, "an order over this FROM clause");
    for (size_t i = 0; i < json_array_size(items); i++)
        put_columns_of(r, json_array_get(items, i), count);
    json_decref(statements);
    error_clear(&ignored);
}

/* Records compare column by column, ascending with NULL last, as Freshet's whole rows do. */
static void put_whole_row(VerifyRewriter *r)
{
    const TokenSlice *clauses = r->select->clauses;
    size_t count = 0;
    rewriter_put(r, "ROW(");
    if (!slice_is_empty(clauses[CLAUSE_GROUP]))
        put_grouped(r, clauses[CLAUSE_GROUP], &count);
    else if (!slice_is_empty(clauses[CLAUSE_FROM]) && !r->select->is_grouped)
        put_from_columns(r, clauses[CLAUSE_FROM], &count);
    rewriter_put(r, ")");
}

void rewriter_emit_tie_breaks(VerifyRewriter *r, bool has_order_by)
{
    const SelectParts *select = r->select;
    bool follows = !select->is_grouped && order_is_followed(select->from.kind, has_order_by);
    if (!follows)
        put_whole_row(r);
    if (follows || (!select->is_grouped && select->notes->input_is_read)) {
        rewriter_put(r, follows ? "" : ",");
        rewriter_emit_from_order(r, select);
    }
}

static void put_positions(VerifyRewriter *r)
{
    TokenSlice targets = r->select->clauses[CLAUSE_TARGETS];
    for (size_t count = 0; !slice_is_empty(targets);) {
        if (is_star(r, rewriter_take_item(r, &targets)))
            rewriter_note_unbroken_ties(r, "the order of SELECT DISTINCT *");
        put_separator(r, &count);
        buf_printf(&r->out, "%zu ", count);
    }
}

/* ARRAY(query) breaks ties by the value, but its LIMIT breaks them by the whole row. */
static bool breaks_ties_by_value(VerifyRewriter *r, bool has_order_by)
{
    const SelectParts *select = r->select;
    if (!select->notes->ties_by_value || !slice_is_empty(select->distinct_on) ||
        returns_set(r, select) ||
        (!select->is_grouped && order_is_followed(select->from.kind, has_order_by)))
        return false;
    if (!slice_is_empty(select->query->limit))
        rewriter_note_unbroken_ties(r, "ARRAY(query) with a LIMIT");
    return slice_is_empty(select->query->limit);
}

static void emit_order(VerifyRewriter *r)
{
    const SelectParts *select = r->select;
    bool has_order_by = !slice_is_empty(select->query->order);
    bool picks_first = !slice_is_empty(select->distinct_on);
    rewriter_put(r, has_order_by ? "ORDER BY" : "");
    rewriter_emit(r, select->query->order);
    if (!rewriter_needs_order(r, select->query, select->notes, picks_first))
        return;
    rewriter_put(r, has_order_by ? "," : "ORDER BY");
    if (picks_first) {
        if (returns_set(r, select))
            rewriter_note_unbroken_ties(r, "DISTINCT ON with a set-returning function");
        rewriter_emit(r, select->distinct_on);
        rewriter_put(r, ",");
    }
    if (select->distinct)
        put_positions(r);
    else if (breaks_ties_by_value(r, has_order_by))
        rewriter_put(r, "1");
    else
        rewriter_emit_tie_breaks(r, has_order_by);
}

static void emit_targets(VerifyRewriter *r, const SelectParts *select)
{
    size_t count = 0;
    for (TokenSlice targets = select->clauses[CLAUSE_TARGETS]; !slice_is_empty(targets);) {
        TokenSlice target = rewriter_take_item(r, &targets);
        put_separator(r, &count);
        if (select->notes->input_is_read && is_bare_star(r, target))
            rewriter_emit_star(r, &select->from);
        else
            rewriter_emit(r, target);
    }
}

void rewriter_emit_select(VerifyRewriter *r, const QueryParts *query, OrderNotes *notes)
{
    SelectParts select = read_select(r, query);
    select.notes = notes;
    select.outer = r->select;
    r->select = &select;
    TokenSlice targets = select.clauses[CLAUSE_TARGETS];
    rewriter_emit(r, (TokenSlice){ query->body.from, targets.from });
    emit_targets(r, &select);
    if (notes->input_is_read)
        rewriter_number_items(r, &select.from);
    rewriter_emit(r, (TokenSlice){ targets.to, query->body.to });
    emit_order(r);
    r->select = select.outer;
}
