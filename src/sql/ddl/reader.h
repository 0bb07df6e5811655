/*
 * A cursor over the tokens of one statement. A function that fails sets `err`, with the file, line
 * and column.
 */
#pragma once

#include "ddl_internal.h"
#include "freshet/sql/statement.h"

#define SOURCE_SYNTAX_HINT "Write CREATE SOURCE name (columns) [WITH (option = 'value', ...)];"
#define TABLE_SYNTAX_HINT                                                                          \
    "Write CREATE DYNAMIC TABLE name [(columns)] [SCHEDULE '...'] [WITH (option = 'value', ...)] " \
    "AS query;"
#define TABLE_EXTRAS_HINT                                                                          \
    "Use the table's options indexes, grants, description and column_comments."
#define NO_PARTITIONS_NOTICE                                                                       \
    "PARTITION BY has no effect on a source whose partitions are not declared"
#define UPSTREAM_HINT                                                                              \
    "Run it on the upstream database: its changes arrive through the source's topic."

typedef struct DdlReader {
    Arena *arena;
    const Document *document;
    const SqlToken *at;
    const SqlToken *end;
    const char *syntax_hint; /* shown with a syntax error */
    RawDef *raw_def;
    Error *err;
} DdlReader;

bool read_tokens(Arena *arena, const Document *document, SqlTokens *tokens, Error *err);

size_t token_end(const SqlToken *token);

/* A span with `text`, located at the next token, or just after the last one if none is left. */
Span span_at_cursor(const DdlReader *reader, const char *text);
Span span_between(const DdlReader *reader, size_t from, size_t to);

bool next_is(const DdlReader *reader, size_t ahead, const char *text);
bool next_has_kind(const DdlReader *reader, SqlTokenKind kind);
bool skip_if(DdlReader *reader, const char *text);
bool expect(DdlReader *reader, const char *text);
bool expect_end(const DdlReader *reader);

/* These match the first that fits of several series of tokens, as in "SET NOT NULL|SET DEFAULT". */
bool next_are(const DdlReader *reader, const char *choices);
bool skip_any(DdlReader *reader, const char *choices);

/* The token after the ")" that closes the "(" at `open`; NULL if it is not closed before `end`. */
const SqlToken *parentheses_end(const SqlToken *open, const SqlToken *end);
bool skip_parentheses(DdlReader *reader);

/* The first comma that is outside all parentheses and brackets, or else `end`. */
const SqlToken *list_entry_end(const SqlToken *first, const SqlToken *end);

/* These set the error and return false. */
bool fail_expected(const DdlReader *reader, const char *what);
bool refuse(const DdlReader *reader, const char *what, const char *hint);

bool read_name(DdlReader *reader, Span *name);
bool read_qualified(DdlReader *reader, Name *out, Span *place);
bool read_string(DdlReader *reader, Span *value);
bool read_value(DdlReader *reader, Span *value);

/* Reads options in parentheses into `raw_def`. As in PostgreSQL, a name alone means true. */
bool read_options(DdlReader *reader);

/* create.c. Reads what follows CREATE into `raw_def`. */
bool read_create(DdlReader *reader, OnConflict *on_conflict);

/* The parts of CREATE SOURCE. `key` receives what stands in the parentheses of PARTITION BY. */
bool read_relation(DdlReader *reader, OnConflict *on_conflict);
bool read_columns(DdlReader *reader);
bool read_partition_key(DdlReader *reader, Span *key);
bool read_distribution(DdlReader *reader);

/* Reads a query and the clauses after it into `raw_def`. */
bool read_query(DdlReader *reader);

/* Reads WITH [NO] DATA, if it is there. */
bool read_data_clause(DdlReader *reader);

/* create_type.c. Whether the next word is TYPE or DOMAIN; if so, read_create_type reads from it. */
bool at_create_type(const DdlReader *reader);
bool read_create_type(DdlReader *reader, RawType *out);

/* Reads what follows CREATE COLLATION. */
bool read_create_collation(DdlReader *reader, RawType *out);
