/*
 * A cursor over the tokens of one statement. A function that fails sets `err`, with the file, line
 * and column.
 */
#pragma once

#include "ddl_internal.h"
#include "freshet/sql/statement.h"

#define SOURCE_FORM "Write CREATE SOURCE name (columns) [WITH (option = 'value', ...)];"
#define TABLE_FORM                                                                                 \
    "Write CREATE DYNAMIC TABLE name [(columns)] [SCHEDULE '...'] [WITH (option = 'value', ...)] " \
    "AS query;"
#define UPSTREAM_HINT                                                                              \
    "Run it on the upstream database: its changes arrive through the source's topic."

typedef struct Reader {
    Arena *arena;
    const Document *document;
    const Token *at;
    const Token *end;
    const char *form; /* shown with a syntax error */
    Draft *draft;
    Error *err;
} Reader;

bool read_tokens(Arena *arena, const Document *document, Tokens *tokens, Error *err);

size_t token_end(const Token *token);

/* A span with `text`, located at the next token, or just after the last one if none is left. */
Span here(const Reader *reader, const char *text);
Span span_between(const Reader *reader, size_t from, size_t to);

bool next_is(const Reader *reader, size_t ahead, const char *text);
bool next_has_kind(const Reader *reader, TokenKind kind);
bool skip_if(Reader *reader, const char *text);
bool expect(Reader *reader, const char *text);
bool expect_end(const Reader *reader);

/* These set the error and return false. */
bool expected(const Reader *reader, const char *what);
bool refuse(const Reader *reader, const char *what, const char *hint);

bool read_name(Reader *reader, Span *name);
bool read_qualified(Reader *reader, Name *out, Span *place);
bool read_string(Reader *reader, Span *value);
bool read_value(Reader *reader, Span *value);

/* Reads options in parentheses into the draft. As in PostgreSQL, a name alone means true. */
bool read_options(Reader *reader);

/* create.c. Reads what follows CREATE into the draft. */
bool read_create(Reader *reader, OnConflict *on_conflict);

/* Reads a query and the clauses after it into the draft. */
bool read_query(Reader *reader);

/* Reads WITH [NO] DATA, if it is there. */
bool read_data_clause(Reader *reader);
