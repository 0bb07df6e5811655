/*
 * Rewrites a query for verification. This file has the walk over the tokens, replaces the clock
 * functions, and adds an order to list aggregates.
 */
#include <strings.h>

#include "verify_sql_internal.h"

/*
 * Tie-breaks repeat parts of the query and can nest, so none is added once the output is this long.
 */
enum { MAX_TIE_BREAK_BYTES = 16 * SQL_MAX_BYTES };

bool rewriter_is(const VerifyRewriter *r, size_t at, const char *word)
{
    if (at >= r->tokens.count || !token_is(&r->tokens.items[at], word))
        return false;
    const SqlToken *token = &r->tokens.items[at];
    return token->kind != TOKEN_WORD || at == 0 ||
           !(token_is(token - 1, ".") || (token_is(token - 1, "as") && !token_is(token, "select")));
}

bool rewriter_is_any(const VerifyRewriter *r, size_t at, const char *words)
{
    for (const char *gap; (gap = strchr(words, ' ')); words = gap + 1) {
        char word[32] = { 0 };
        memcpy(word, words, MIN((size_t)(gap - words), sizeof word - 1));
        if (rewriter_is(r, at, word))
            return true;
    }
    return false;
}

size_t rewriter_find(const VerifyRewriter *r, TokenSlice slice, const char *words)
{
    while (!slice_is_empty(slice) && !rewriter_is_any(r, slice.from, words))
        slice.from = r->ends[slice.from];
    return MIN(slice.from, slice.to);
}

TokenSlice rewriter_inside(const VerifyRewriter *r, size_t at)
{
    return (TokenSlice){ at + 1, r->ends[at] - 1 };
}

TokenSlice rewriter_take_item(const VerifyRewriter *r, TokenSlice *list)
{
    TokenSlice item = { list->from, rewriter_find(r, *list, ", ") };
    list->from = item.to + 1;
    return item;
}

size_t rewriter_call_end(const VerifyRewriter *r, size_t at)
{
    at = r->ends[at];
    if (rewriter_is(r, at, "within") && rewriter_is(r, at + 2, "("))
        at = r->ends[at + 2];
    return rewriter_is(r, at, "filter") && rewriter_is(r, at + 1, "(") ? r->ends[at + 1] : at;
}

static Bytes unquoted(const SqlToken *token)
{
    return token->kind == TOKEN_QUOTED ? bytes_of(token->text.data + 1, token->text.len - 2)
                                       : token->text;
}

bool rewriter_same_name(const VerifyRewriter *r, size_t a, size_t b)
{
    const SqlToken *first = &r->tokens.items[a], *second = &r->tokens.items[b];
    Bytes x = unquoted(first), y = unquoted(second);
    bool exact = first->kind == TOKEN_QUOTED && second->kind == TOKEN_QUOTED;
    return x.len == y.len &&
           (exact ? strncmp : strncasecmp)((const char *)x.data, (const char *)y.data, x.len) == 0;
}

bool rewriter_is_list_aggregate(const VerifyRewriter *r, size_t at)
{
    const Aggregate *aggregate;
    for (size_t i = 0; (aggregate = aggregate_at(i)); i++) {
        if (aggregate->kind == AGGREGATE_LIST && token_is(&r->tokens.items[at], aggregate->name))
            return true;
    }
    return false;
}

void rewriter_put(VerifyRewriter *r, const char *text)
{
    buf_printf(&r->out, "%s ", text);
}

void rewriter_put_token(VerifyRewriter *r, size_t at)
{
    buf_put_bytes(&r->out, r->tokens.items[at].text);
    buf_put_byte(&r->out, ' ');
}

void rewriter_note_unbroken_ties(VerifyRewriter *r, const char *construct)
{
    r->result->has_ties = true;
    if (!r->result->unbroken_ties)
        r->result->unbroken_ties = construct;
}

bool rewriter_should_break_ties(VerifyRewriter *r, const char *construct)
{
    r->result->has_ties = true;
    if (r->options->break_ties && r->out.len < MAX_TIE_BREAK_BYTES)
        return true;
    rewriter_note_unbroken_ties(r, construct);
    return false;
}

static const struct {
    const char *name;
    const char *type;
    bool is_function;
} clocks[] = {
    { "now", "timestamptz", true },
    { "transaction_timestamp", "timestamptz", true },
    { "statement_timestamp", "timestamptz", true },
    { "current_timestamp", "timestamptz", false },
    { "localtimestamp", "timestamp", false },
    { "current_date", "date", false },
    { "current_time", "timetz", false },
    { "localtime", "time", false },
};

/*
 * Replaces a clock function by a subquery, which gives the column the name that the function would.
 * Returns where the function ends, or 0 if there is none at `at`.
 */
static size_t emit_clock(VerifyRewriter *r, size_t at)
{
    bool qualified = rewriter_is(r, at, "pg_catalog") && rewriter_is(r, at + 1, ".");
    size_t name = qualified ? at + 2 : at;
    bool called = rewriter_is(r, name + 1, "(");
    for (size_t i = 0; i < COUNT_OF(clocks); i++) {
        if (!(qualified ? token_is(&r->tokens.items[name], clocks[i].name)
                        : rewriter_is(r, name, clocks[i].name)) ||
            (clocks[i].is_function && !(called && rewriter_is(r, name + 2, ")"))))
            continue;
        buf_printf(&r->out, "(SELECT (%s)::%s ", r->options->clock, clocks[i].type);
        if (called && !clocks[i].is_function)
            rewriter_emit(r, (TokenSlice){ name + 1, r->ends[name + 1] });
        buf_printf(&r->out, "AS \"%s\") ", clocks[i].name);
        return called ? r->ends[name + 1] : name + 1;
    }
    return 0;
}

/* The SELECT whose FROM gives an aggregate its rows in an order, or NULL. */
static const SelectParts *ordered_owner(const VerifyRewriter *r, bool has_order_by)
{
    const SelectParts *owner = r->select;
    while (owner && owner->from.item_count ==
                        0) /* a SELECT without FROM can aggregate only an outer query's rows */
        owner = owner->outer;
    return owner && order_is_followed(owner->from.kind, has_order_by) ? owner : NULL;
}

/* PostgreSQL sorts the arguments of a DISTINCT list by itself. */
static void order_list(VerifyRewriter *r, TokenSlice arguments)
{
    if (rewriter_is(r, arguments.from, "distinct") ||
        !rewriter_should_break_ties(r, "an aggregate that lists its inputs"))
        return;
    size_t order = rewriter_find(r, arguments, "order ");
    rewriter_put(r, order < arguments.to ? "," : "ORDER BY");
    const SelectParts *owner = ordered_owner(r, order < arguments.to);
    if (owner) {
        rewriter_emit_from_order(r, owner);
        rewriter_put(r, ",");
    }
    rewriter_emit(r, (TokenSlice){ arguments.from + rewriter_is(r, arguments.from, "all"), order });
}

/* The target's any_value gives the least input, which is not the first if they have an order. */
static bool takes_first_in_order(VerifyRewriter *r, size_t name, TokenSlice arguments)
{
    bool has_order_by = rewriter_find(r, arguments, "order ") < arguments.to;
    return rewriter_is(r, name, "any_value") && !rewriter_is(r, arguments.from, "distinct") &&
           (has_order_by || ordered_owner(r, false)) && rewriter_should_break_ties(r, "any_value");
}

static void emit_first_value(VerifyRewriter *r, TokenSlice arguments, size_t end)
{
    rewriter_put(r, "(array_remove(array_agg(");
    rewriter_emit(r, arguments);
    order_list(r, arguments);
    rewriter_emit(r, (TokenSlice){ arguments.to, end });
    rewriter_put(r, ", NULL))[1]");
}

/*
 * Whether the parentheses after `word` enclose a query. After the name of an aggregate, `((SELECT
 * x) ORDER BY y)` looks like one, but is an argument and its ORDER BY.
 */
static bool encloses_query(const VerifyRewriter *r, size_t word, TokenSlice inside)
{
    return rewriter_is_query(r, inside) &&
           (!rewriter_is(r, inside.from, "(") || token_is(&r->tokens.items[word], "materialized") ||
            rewriter_is_any(r, word, "all any array as exists from in join lateral some "));
}

/* Emits a word and the parentheses after it, whether or not they are a call. */
static size_t emit_call(VerifyRewriter *r, TokenSlice slice)
{
    size_t name = slice.from;
    TokenSlice arguments = rewriter_inside(r, name + 1);
    size_t end = rewriter_call_end(r, name + 1);
    bool is_window = r->select && end < slice.to && rewriter_is(r, end, "over");
    if (!is_window && takes_first_in_order(r, name, arguments)) {
        emit_first_value(r, arguments, end);
        return end;
    }
    rewriter_put_token(r, name);
    rewriter_put(r, "(");
    if (rewriter_is(r, name, "age") && rewriter_find(r, arguments, ", ") == arguments.to &&
        !(rewriter_is(r, end, "as") && rewriter_is(r, end + 1, "(")))
        buf_printf(&r->out, "(%s)::date, ", r->options->clock);
    if (!encloses_query(r, name, arguments))
        rewriter_emit(r, arguments);
    else if (rewriter_is(r, name, "array"))
        rewriter_emit_array(r, arguments);
    else
        rewriter_emit_query(r, arguments);
    if (!is_window && rewriter_is_list_aggregate(r, name))
        order_list(r, arguments);
    rewriter_put(r, ")");
    rewriter_emit(r, (TokenSlice){ arguments.to + 1, end });
    return is_window ? rewriter_emit_over(r, name, end) : end;
}

/* Emits the next token or construct, and returns where it ends. */
static size_t emit_next(VerifyRewriter *r, TokenSlice slice)
{
    size_t at = slice.from;
    if (r->numbered[at])
        return rewriter_emit_numbered_item(r, r->numbered[at]);
    if (rewriter_is(r, at, "(") && rewriter_is_query(r, rewriter_inside(r, at))) {
        rewriter_emit_query(r, (TokenSlice){ at, r->ends[at] });
        return r->ends[at];
    }
    if (r->tokens.items[at].kind == TOKEN_WORD) {
        if (rewriter_is_any(r, at, "limit offset fetch "))
            rewriter_note_unbroken_ties(r, "a LIMIT that is not part of a plain SELECT");
        size_t end = emit_clock(r, at);
        if (end)
            return end;
        if (at + 1 < slice.to && rewriter_is(r, at + 1, "(") && !r->numbered[at + 1])
            return emit_call(r, slice);
    }
    rewriter_put_token(r, at);
    return at + 1;
}

void rewriter_emit(VerifyRewriter *r, TokenSlice slice)
{
    while (!slice_is_empty(slice))
        slice.from = emit_next(r, slice);
}

static size_t *match_brackets(Arena *arena, const SqlTokens *tokens)
{
    size_t *ends = ARENA_NEW(arena, size_t, tokens->count);
    size_t *open = ARENA_NEW(arena, size_t, tokens->count), depth = 0;
    for (size_t i = 0; i < tokens->count; i++) {
        const SqlToken *token = &tokens->items[i];
        ends[i] = i + 1;
        if (token_is(token, "(") || token_is(token, "["))
            open[depth++] = i;
        else if (depth && (token_is(token, ")") || token_is(token, "]")))
            ends[open[--depth]] = i + 1;
    }
    return ends;
}

bool verify_sql_build(Arena *arena, const VerifySqlOptions *options, VerifySql *out, Error *err)
{
    VerifyRewriter r = { .arena = arena, .options = options, .result = out };
    const char *text = query_rename_relations(arena, options->text, options->renaming, err);
    if (!text || !parse_tokens(arena, bytes_str(text), &r.tokens, err))
        return false;
    r.ends = match_brackets(arena, &r.tokens);
    r.notes = ARENA_NEW(arena, OrderNotes, r.tokens.count + 1);
    r.numbered = ARENA_NEW(arena, const FromItem *, r.tokens.count);
    /*
     * What depends on a query's order can come after that query, so repeat until nothing new is
     * learnt.
     */
    do {
        *out = (VerifySql){ 0 };
        r.out.len = 0;
        r.has_new_notes = false;
        rewriter_emit_query(&r, (TokenSlice){ 0, r.tokens.count });
    } while (r.has_new_notes);
    out->sql = arena_string(arena, buf_bytes(&r.out));
    buf_free(&r.out);
    return true;
}
