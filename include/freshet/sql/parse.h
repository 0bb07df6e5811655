/*
 * PostgreSQL's scanner and grammar, through libpg_query. Every `position` here, as in Error, is
 * 1 + a byte offset in the text that was passed in, or 0 if unknown.
 *
 * A tree is libpg_query's JSON. A node is {"Kind": {fields}}, except that a field which can hold
 * only one kind (typeName, alias, relation) holds the fields directly. Fields that are false, zero
 * or empty are left out, so a node at offset 0 has no position. jansson's getters accept NULL, and
 * so do the accessors here.
 */
#pragma once

#include <jansson.h>

#include "freshet/types/value.h"

enum { SQL_MAX_BYTES = 1 << 20 }; /* of the text given to parse_sql */

typedef enum TokenKind {
    TOKEN_WORD,   /* a keyword or a name without quotes */
    TOKEN_QUOTED, /* a name in double quotes */
    TOKEN_STRING, /* a quoted literal of any style */
    TOKEN_NUMBER,
    TOKEN_SYMBOL /* operators and punctuation */
} TokenKind;

typedef struct Token {
    TokenKind kind;
    size_t offset;
    Bytes text; /* as written; borrowed from the scanned text */
} Token;

typedef struct Tokens {
    Token *items;
    size_t count;
} Tokens;

/* The tokens of text of any length, without the comments. */
bool parse_tokens(Arena *arena, Bytes text, Tokens *out, Error *err);

/* Whether the token is this symbol, or this unquoted word in any case. */
bool token_is(const Token *token, const char *text);

/*
 * The statements of `text`, as an array of nodes that the caller releases with json_decref.
 * Unlike in PostgreSQL 15, a subquery in FROM needs no alias. A negative integer is right in an
 * A_Const, but libpg_query reports it as zero in a bare Integer node (the value of an option).
 */
json_t *parse_sql(Bytes text, Error *err);

/* Text that parse_sql accepts, with an alias for each subquery in FROM that has none; or NULL. */
const char *parse_add_aliases(Arena *arena, Bytes text, Error *err);

/* The one statement, which must be a SELECT. */
const json_t *parse_only_select(const json_t *statements, Error *err);

/* "SelectStmt" and so on; "" for anything that is not a node. */
const char *node_kind(const json_t *node);
const json_t *node_fields(const json_t *node);

/* The node's fields if it is of this kind, or else NULL. */
const json_t *node_as(const json_t *node, const char *kind);

/* The text of a String node, or else NULL. */
const char *node_string(const json_t *node);

/* NULL if the field is absent. */
const char *field_text(const json_t *fields, const char *name);
bool field_is(const json_t *fields, const char *name, const char *text);
bool field_flag(const json_t *fields, const char *name);

/* From the "location" field: for an operator or a cast, that of its symbol. */
size_t field_position(const json_t *fields);

/* Where the node's text begins: the least position in it. Also takes fields, or a list. */
size_t node_start(const json_t *node);

/* Whether the node is an integer constant that fits 32 bits. */
bool node_integer(const json_t *node, int32_t *out);

/* From the fields of a TypeName. */
bool parse_type(const json_t *type_name, Type *out, Error *err);

/* From the fields of a CollateClause. */
bool parse_collation(Arena *arena, const json_t *clause, const Collation **out, Error *err);
