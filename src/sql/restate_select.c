/* Restating one SELECT: its whole row, and the order that LIMIT and DISTINCT ON choose rows by. */
#include <stdlib.h>

#include "freshet/catalog/name.h"
#include "restater.h"

/* The clause that begins at this token, or else `present`. */
static Clause clause_at(const Restater *r, size_t at, Clause present)
{
    static const char *const keywords[CLAUSE_COUNT] = {
        [CLAUSE_FROM] = "from ",
        [CLAUSE_WHERE] = "where ",
        [CLAUSE_GROUP] = "group ",
        [CLAUSE_HAVING] = "having ",
        [CLAUSE_WINDOW] = "window ",
        [CLAUSE_ORDER] = "order ",
        [CLAUSE_LIMIT] = "limit offset fetch ",
    };
    if (restater_is(r, at - 1, "within") ||
        (restater_is(r, at - 1, "distinct") && restater_is_any(r, at - 2, "is not ")))
        return present;
    for (Clause clause = present + 1; clause < CLAUSE_COUNT; clause++) {
        if (restater_is_any(r, at, keywords[clause]))
            return clause;
    }
    return present;
}

/* Returns where the SELECT ends. The ORDER BY after a set operation is not its last operand's. */
static size_t find_clauses(const Restater *r, Range range, Select *select)
{
    bool is_operand = restater_is_any(r, range.from - 1, "union intersect except all distinct ");
    size_t at = range.from + 1;
    if (restater_is(r, at, "distinct") && restater_is(r, at + 1, "on")) {
        select->distinct_on = restater_inside(r, at + 2);
        at = r->ends[at + 2];
    } else if (restater_is_any(r, at, "distinct all ")) {
        select->distinct = restater_is(r, at++, "distinct");
    }
    Clause present = CLAUSE_TARGETS;
    select->clauses[present].from = at;
    for (; at < range.to && !restater_is_any(r, at, ") union intersect except ");
         at = r->ends[at]) {
        Clause next = clause_at(r, at, present);
        if (is_operand && next >= CLAUSE_ORDER)
            break;
        if (next == present)
            continue;
        select->clauses[present].to = at;
        size_t keyword_count = next == CLAUSE_LIMIT ? 0 : 1 + restater_is(r, at + 1, "by");
        select->clauses[present = next].from = at + keyword_count;
    }
    return select->clauses[present].to = at;
}

static bool names_aggregate(const Restater *r, size_t at)
{
    const Aggregate *aggregate;
    for (size_t i = 0; (aggregate = aggregate_at(i)); i++) {
        if (token_is(&r->tokens.items[at], aggregate->name))
            return true;
    }
    return false;
}

static bool has_aggregate(const Restater *r, Range range)
{
    for (size_t at = range.from; at < range.to; at++) {
        if (restater_is(r, at, "(") && restater_is_any(r, at + 1, "select with "))
            at = r->ends[at] - 1;
        else if (restater_is(r, at + 1, "(") && names_aggregate(r, at) &&
                 !restater_is(r, restater_call_end(r, at + 1), "over"))
            return true;
    }
    return false;
}

static bool is_star(const Restater *r, Range target)
{
    return restater_is(r, target.to - 1, "*");
}

/* A target's expression. Without AS, an alias is a name that follows the end of one. */
static Range without_alias(const Restater *r, Range target)
{
    if (target.to - target.from < 2)
        return target;
    const Token *last = &r->tokens.items[target.to - 1], *before = last - 1;
    if (token_is(before, "as"))
        return (Range){ target.from, target.to - 2 };
    bool is_name = last->kind == TOKEN_QUOTED ||
                   (last->kind == TOKEN_WORD && !restater_is(r, target.to - 1, "end"));
    bool ends_expr = token_is(before, ")") || token_is(before, "end") ||
                     before->kind == TOKEN_NUMBER ||
                     (target.to - target.from == 2 && before->kind != TOKEN_SYMBOL);
    target.to -= is_name && ends_expr;
    return target;
}

static bool mentions(const Restater *r, Range range, size_t name)
{
    while (!range_is_empty(range) && !restater_same_name(r, range.from, name))
        range.from++;
    return !range_is_empty(range);
}

/* An item of GROUP BY can be the number or the alias of a target. */
static Range resolve_grouped(Restater *r, Range item)
{
    if (item.to - item.from != 1)
        return item;
    const Token *token = &r->tokens.items[item.from];
    long number =
        token->kind == TOKEN_NUMBER ? strtol((const char *)token->text.data, NULL, 10) : 0;
    Range targets = r->select->clauses[CLAUSE_TARGETS];
    for (long place = 1; !range_is_empty(targets); place++) {
        Range target = restater_take_item(r, &targets), expr = without_alias(r, target);
        if (number && is_star(r, target))
            restater_leaves_ties(r, "GROUP BY a position among the columns of *");
        if (number ? place == number
                   : expr.to < target.to && restater_same_name(r, target.to - 1, item.from) &&
                         !mentions(r, expr, item.from))
            return expr;
    }
    return item;
}

static void put_separator(Restater *r, size_t *count)
{
    if ((*count)++)
        restater_put(r, ",");
}

static void put_grouped(Restater *r, Range items, size_t *count)
{
    items.from += restater_is_any(r, items.from, "distinct all ");
    while (!range_is_empty(items)) {
        Range item = restater_take_item(r, &items);
        size_t open = item.from + restater_is_any(r, item.from, "rollup cube ");
        if (restater_is(r, item.from, "grouping") && restater_is(r, item.from + 1, "sets"))
            open += 2;
        if (open > item.from)
            restater_leaves_ties(r, "an order among grouping sets");
        if (restater_is(r, open, "(") && r->ends[open] == item.to &&
            !restater_is_any(r, open + 1, "select with ")) {
            put_grouped(r, restater_inside(r, open), count);
        } else {
            put_separator(r, count);
            restater_emit(r, resolve_grouped(r, item));
        }
    }
}

static void put_columns_of(Restater *r, const json_t *node, size_t *count)
{
    const json_t *fields = node_fields(node);
    const char *name = field_text(json_object_get(fields, "alias"), "aliasname");
    if (!name)
        name = field_text(fields, "relname");
    if (name) {
        put_separator(r, count);
        name_quote_part(name, &r->out);
        restater_put(r, ".*");
    } else if (node_as(node, "JoinExpr")) {
        if (field_flag(fields, "isNatural") || json_object_get(fields, "usingClause"))
            restater_leaves_ties(r, "an order over a join that merges columns");
        put_columns_of(r, json_object_get(fields, "larg"), count);
        put_columns_of(r, json_object_get(fields, "rarg"), count);
    } else {
        restater_leaves_ties(r, "an order over a function that has no alias");
    }
}

static void put_from_columns(Restater *r, Range from, size_t *count)
{
    const Token *first = &r->tokens.items[from.from], *last = &r->tokens.items[from.to - 1];
    const char *text =
        arena_printf(r->arena, "SELECT FROM %.*s",
                     (int)(last->offset + last->text.len - first->offset), first->text.data);
    Error ignored = { 0 };
    json_t *statements = parse_sql(bytes_str(text), &ignored);
    const json_t *items = json_object_get(node_fields(json_array_get(statements, 0)), "fromClause");
    if (!items)
        restater_leaves_ties(r, "an order over this FROM clause");
    for (size_t i = 0; i < json_array_size(items); i++)
        put_columns_of(r, json_array_get(items, i), count);
    json_decref(statements);
    error_clear(&ignored);
}

/* Records compare column by column, ascending with NULL last, as Freshet's whole rows do. */
void restate_whole_row(Restater *r)
{
    const Range *clauses = r->select->clauses;
    size_t count = 0;
    restater_put(r, "ROW(");
    if (!range_is_empty(clauses[CLAUSE_GROUP]))
        put_grouped(r, clauses[CLAUSE_GROUP], &count);
    else if (!range_is_empty(clauses[CLAUSE_FROM]) && range_is_empty(clauses[CLAUSE_HAVING]) &&
             !has_aggregate(r, clauses[CLAUSE_TARGETS]) && !has_aggregate(r, clauses[CLAUSE_ORDER]))
        put_from_columns(r, clauses[CLAUSE_FROM], &count);
    restater_put(r, ")");
}

static void put_positions(Restater *r)
{
    Range targets = r->select->clauses[CLAUSE_TARGETS];
    for (size_t count = 0; !range_is_empty(targets);) {
        if (is_star(r, restater_take_item(r, &targets)))
            restater_leaves_ties(r, "SELECT DISTINCT * with a LIMIT");
        put_separator(r, &count);
        buf_printf(&r->out, "%zu ", count);
    }
}

static void break_ties(Restater *r)
{
    const Select *select = r->select;
    Range limit = select->clauses[CLAUSE_LIMIT];
    bool picks_first = !range_is_empty(select->distinct_on), limits = !range_is_empty(limit);
    if (restater_find(r, limit, "ties ") < limit.to) {
        if (picks_first || restater_find(r, limit, "offset ") < limit.to)
            restater_leaves_ties(r, "WITH TIES beside OFFSET or DISTINCT ON");
        return;
    }
    if (!(picks_first || limits) || !restater_meets_ties(r, limits ? "LIMIT" : "DISTINCT ON"))
        return;
    if (picks_first && limits)
        restater_leaves_ties(r, "DISTINCT ON with a LIMIT");
    restater_put(r, range_is_empty(select->clauses[CLAUSE_ORDER]) ? "ORDER BY" : ",");
    if (picks_first) {
        restater_emit(r, select->distinct_on);
        restater_put(r, ",");
    }
    if (select->distinct)
        put_positions(r);
    else
        restate_whole_row(r);
}

static void emit_limit(Restater *r, Range limit)
{
    while (!range_is_empty(limit)) {
        const Token *keyword = &r->tokens.items[limit.from++];
        restater_put(r, arena_string(r->arena, keyword->text));
        size_t next = restater_find(r, limit, "limit offset fetch ");
        restater_emit(r, (Range){ limit.from, next });
        limit.from = next;
    }
}

size_t restate_select(Restater *r, Range range)
{
    Select select = { 0 };
    size_t end = find_clauses(r, range, &select);
    Range limit = select.clauses[CLAUSE_LIMIT];
    const Select *outer = r->select;
    r->select = &select;
    restater_put(r, "SELECT");
    restater_emit(r, (Range){ range.from + 1, range_is_empty(limit) ? end : limit.from });
    break_ties(r);
    emit_limit(r, limit);
    r->select = outer;
    return end;
}
