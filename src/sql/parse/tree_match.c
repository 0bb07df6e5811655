/*
 * Compares parse trees and locates their nodes. A tree says only where a node begins, so its end is
 * found by parsing candidate ranges of tokens.
 */
#include "tree_match.h"

enum { MAX_END_CANDIDATES = 16 };

const char *tree_column(const json_t *node)
{
    const json_t *parts = json_object_get(node_as(node, "ColumnRef"), "fields");
    const json_t *last = json_array_get(parts, json_array_size(parts) - 1);
    return node_as(last, "A_Star") ? "*" : node_string(last);
}

static bool is_ignored(const char *key, const json_t *value)
{
    return strcmp(key, "location") == 0 ||
           (strcmp(key, "schemaname") == 0 && strcmp(json_string_value(value), "public") == 0);
}

static size_t count_members(const json_t *object)
{
    size_t count = 0;
    const char *key;
    json_t *value;
    json_object_foreach((json_t *)object, key, value) count += !is_ignored(key, value);
    return count;
}

bool trees_match(const json_t *a, const json_t *b, bool one_relation)
{
    if (one_relation && tree_column(a) && tree_column(b))
        return strcmp(tree_column(a), tree_column(b)) == 0;
    if (json_is_array(a) && json_is_array(b)) {
        bool same = json_array_size(a) == json_array_size(b);
        for (size_t i = 0; same && i < json_array_size(a); i++)
            same = trees_match(json_array_get(a, i), json_array_get(b, i), one_relation);
        return same;
    }
    if (!json_is_object(a) || !json_is_object(b))
        return a == b || json_equal(a, b);
    const char *key;
    json_t *value;
    json_object_foreach((json_t *)a, key, value)
    {
        if (!is_ignored(key, value) && !trees_match(value, json_object_get(b, key), one_relation))
            return false;
    }
    return count_members(a) == count_members(b);
}

bool tree_has(const json_t *tree, const char *member)
{
    for (size_t i = 0; i < json_array_size(tree); i++) {
        if (tree_has(json_array_get(tree, i), member))
            return true;
    }
    const char *key;
    json_t *value;
    json_object_foreach((json_t *)tree, key, value)
    {
        if (strcmp(key, member) == 0 || tree_has(value, member))
            return true;
    }
    return false;
}

static size_t last_position(const json_t *tree)
{
    size_t last = field_position(tree);
    for (size_t i = 0; i < json_array_size(tree); i++) {
        size_t inner = last_position(json_array_get(tree, i));
        last = MAX(last, inner);
    }
    const char *key;
    json_t *value;
    json_object_foreach((json_t *)tree, key, value)
    {
        size_t inner = last_position(value);
        last = MAX(last, inner);
    }
    return last;
}

static size_t token_at(const SqlTokens *tokens, size_t position)
{
    size_t index = 0;
    while (index + 1 < tokens->count && tokens->items[index + 1].offset < position)
        index++;
    return index;
}

static bool parses_as(const SqlTokens *tokens, TokenRange range, const json_t *node)
{
    const SqlToken *first = &tokens->items[range.first], *last = &tokens->items[range.last];
    Buf text = { 0 };
    buf_put_str(&text, "SELECT ");
    buf_put(&text, first->text.data, last->offset + last->text.len - first->offset);
    Error ignored = { 0 };
    json_t *statements = parse_sql(buf_bytes(&text), &ignored);
    const json_t *select = statements ? node_fields(parse_only_select(statements, &ignored)) : NULL;
    const json_t *target = node_fields(json_array_get(json_object_get(select, "targetList"), 0));
    bool same = target && trees_match(json_object_get(target, "val"), node, false);
    json_decref(statements);
    error_clear(&ignored);
    buf_free(&text);
    return same;
}

/* Extends the range backwards over the opening parentheses that it closes. */
static bool include_opening_parentheses(const SqlTokens *tokens, TokenRange *range)
{
    long depth = 0, lowest = 0;
    for (size_t i = range->first; i <= range->last; i++) {
        depth += token_is(&tokens->items[i], "(") - token_is(&tokens->items[i], ")");
        lowest = MIN(lowest, depth);
    }
    if (depth != lowest || (size_t)-lowest > range->first)
        return false;
    range->first -= (size_t)-lowest;
    return true;
}

bool tree_locate(const SqlTokens *tokens, const json_t *node, TokenRange *out)
{
    size_t first = token_at(tokens, node_start(node)), last = token_at(tokens, last_position(node));
    for (size_t end = MAX(first, last); end < MIN(last + MAX_END_CANDIDATES, tokens->count);
         end++) {
        *out = (TokenRange){ first, end };
        if (include_opening_parentheses(tokens, out) && parses_as(tokens, *out, node))
            return true;
    }
    return false;
}
