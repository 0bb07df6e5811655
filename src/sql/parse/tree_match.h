/* Compares parse trees, and finds the tokens that a subtree was parsed from. */
#pragma once

#include "freshet/sql/parse.h"

/*
 * Compares two trees, ignoring positions and the schema "public". With `one_relation`, also ignores
 * the qualifiers of columns.
 */
bool trees_match(const json_t *a, const json_t *b, bool one_relation);

/* The name that a ColumnRef node ends in: "*" for a star. NULL for any other node. */
const char *tree_column(const json_t *node);

/* Whether the tree has, at any depth, a member of that name: a kind of node, or a field. */
bool tree_has(const json_t *tree, const char *member);

/* A range of indexes into a list of tokens. Both ends are included. */
typedef struct TokenRange {
    size_t first, last;
} TokenRange;

/* Finds the tokens of an expression in the text that it was parsed from. */
bool tree_locate(const SqlTokens *tokens, const json_t *node, TokenRange *out);
