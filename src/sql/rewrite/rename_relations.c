/* Rewrites a query's text to read other relations in place of those that it names. */
#include "freshet/catalog/name.h"
#include "freshet/sql/parse.h"
#include "freshet/sql/references.h"

static const RelationUse *use_at(const RelationUse *uses, size_t count, const SqlToken *token)
{
    for (size_t i = 0; i < count; i++) {
        if (uses[i].position == token->offset + 1)
            return &uses[i];
    }
    return NULL;
}

static void put_relation(const RelationUse *use, const char *replacement, bool after_table,
                         Buf *out)
{
    if (!replacement) {
        name_quote(use->name, out);
        return;
    }
    buf_put_str(out, replacement);
    if (!use->aliased && !after_table) {
        buf_put_str(out, " AS ");
        name_quote_part(use->name.name, out);
    }
}

static void rewrite(const char *text, const SqlTokens *tokens, const References *references,
                    RelationRenaming renaming, Buf *out)
{
    size_t copied = 0, end = tokens->count;
    while (token_is(&tokens->items[end - 1], ";"))
        end--;
    for (size_t i = 0; i < end; i++) {
        const SqlToken *token = &tokens->items[i];
        const RelationUse *use = use_at(references->relations, references->relation_count, token);
        const RelationUse *qualifier =
            use_at(references->qualifiers, references->qualifier_count, token);
        /* A qualifier loses its database and, if its relation is replaced, its schema too. */
        size_t dropped_parts = qualifier
                                   ? qualifier->names_database +
                                         !!renaming.replacement(renaming.context, qualifier->name)
                                   : 0;
        if (!use && !dropped_parts)
            continue;
        const char *replacement = use ? renaming.replacement(renaming.context, use->name) : NULL;
        /* TABLE takes only a name. */
        bool after_table = i > 0 && token_is(token - 1, "table");
        bool drops_table = after_table && replacement && *replacement == '(';
        buf_put(out, text + copied, token[-drops_table].offset - copied);
        buf_put_str(out, drops_table ? "SELECT * FROM " : "");
        if (!use) {
            copied = tokens->items[i + 2 * dropped_parts].offset;
            continue;
        }
        while (i + 2 < end && token_is(&tokens->items[i + 1], "."))
            i += 2;
        copied = tokens->items[i].offset + tokens->items[i].text.len;
        put_relation(use, replacement, after_table && !drops_table, out);
    }
    const SqlToken *last = &tokens->items[end - 1];
    buf_put(out, text + copied, last->offset + last->text.len - copied);
}

const char *query_rename_relations(Arena *arena, const char *text, RelationRenaming renaming,
                                   Error *err)
{
    SqlTokens tokens;
    References references;
    text = parse_add_aliases(arena, bytes_str(text), err);
    if (!text || !parse_tokens(arena, bytes_str(text), &tokens, err) ||
        !query_references(arena, text, &references, err))
        return NULL;
    Buf out = { 0 };
    rewrite(text, &tokens, &references, renaming, &out);
    const char *sql = arena_string(arena, buf_bytes(&out));
    buf_free(&out);
    return sql;
}
