/* Comparing parse trees, and finding the text of their parts. */
#pragma once

#include "freshet/sql/parse.h"

/* Positions and the schema "public" do not count; with `one_relation`, nor do columns' qualifiers.
 */
bool trees_match(const json_t *a, const json_t *b, bool one_relation);

/* The name that a ColumnRef node ends in: "*" for a star. NULL for any other node. */
const char *tree_column(const json_t *node);

/* Whether the tree has, at any depth, a member of that name: a kind of node, or a field. */
bool tree_has(const json_t *tree, const char *member);

/* Places in a list of tokens. */
typedef struct TokenRange {
    size_t first, last;
} TokenRange;

/* The tokens of an expression in the text that it was parsed from. */
bool tree_locate(const Tokens *tokens, const json_t *node, TokenRange *out);
