/*
 * Wraps PostgreSQL's scanner and grammar, as provided by libpg_query. Every `position` here, as in
 * Error, is 1 + a byte offset in the text that was passed in, or 0 if unknown.
 *
 * A parse tree is libpg_query's JSON. A node is {"Kind": {fields}}, except that a field which can
 * hold only one kind (typeName, alias, relation) holds the fields directly. Fields that are false,
 * zero or empty are left out, so a node at offset 0 has no position. jansson's getters accept NULL,
 * and so do the accessors here.
 */
#pragma once

#include <jansson.h>

#include "freshet/types/value.h"

enum { SQL_MAX_BYTES = 1 << 20 }; /* the longest text that parse_sql accepts */

typedef enum SqlTokenKind {
    TOKEN_WORD,   /* a keyword or a name without quotes */
    TOKEN_QUOTED, /* a name in double quotes */
    TOKEN_STRING, /* a quoted literal of any style */
    TOKEN_NUMBER,
    TOKEN_SYMBOL /* operators and punctuation */
} SqlTokenKind;

typedef struct SqlToken {
    SqlTokenKind kind;
    size_t offset;
    Bytes text; /* as written; borrowed from the scanned text */
} SqlToken;

typedef struct SqlTokens {
    SqlToken *items;
    size_t count;
} SqlTokens;

/* Splits text of any length into tokens, and leaves out the comments. */
bool parse_tokens(Arena *arena, Bytes text, SqlTokens *out, Error *err);

/* Whether the token is this symbol, or this unquoted word in any case. */
bool token_is(const SqlToken *token, const char *text);

/*
 * The statements of `text`, as an array of nodes that the caller releases with json_decref.
 * Unlike in PostgreSQL 15, a subquery in FROM needs no alias. A negative integer is right in an
 * A_Const, but libpg_query reports it as zero in a bare Integer node (the value of an option).
 */
json_t *parse_sql(Bytes text, Error *err);

/*
 * Returns `text` with an alias added to each subquery in FROM that lacks one, or NULL if the text
 * does not parse.
 */
const char *parse_add_aliases(Arena *arena, Bytes text, Error *err);

/* Returns the only statement. Fails unless there is exactly one and it is a SELECT. */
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

/* The position in the "location" field. For an operator or a cast, that is where its symbol is. */
size_t field_position(const json_t *fields);

/* Where the node's text begins: the smallest position in it. Also accepts fields, or a list. */
size_t node_start(const json_t *node);

/* Whether the node is an integer constant that fits 32 bits. */
bool node_integer(const json_t *node, int32_t *out);

/* Reads a type from the fields of a TypeName. `declared` may be NULL. */
bool parse_type(Arena *arena, const TypeSet *declared, const json_t *type_name, Type *out,
                Error *err);

/* Reads a collation from the fields of a CollateClause. */
bool parse_collation(Arena *arena, const json_t *clause, const Collation **out, Error *err);
