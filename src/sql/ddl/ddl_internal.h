/* Reads and writes definitions as SQL. Every error has its file, line and column. */
#pragma once

#include "freshet/sql/parse.h"
#include "freshet/sql/project.h"

enum { DDL_MAX_COLUMNS = 1600 }; /* PostgreSQL's limit */

#define DOMAIN_SYNTAX_HINT "Write CREATE DOMAIN name AS type [NOT NULL] [CHECK (...)];"

/*
 * Sets a source's schema and key from what stands between the parentheses of a CREATE TABLE. The
 * project supplies the declared types and collations, and may be NULL.
 */
bool ddl_parse_columns(Arena *arena, const Span *columns, const Project *project, SourceDef *source,
                       Error *err);

/* newer_syntax.c. Edits `text`, which is a copy of the text that has these tokens. */
void ddl_mask_newer_syntax(char *text, const SqlTokens *tokens);

/* column_default.c. Computes ColumnOptions.sent_default from the expression after DEFAULT. */
const char *ddl_sent_default(Arena *arena, const json_t *expression, Type type);

/* Returns the name in a word or a quoted token. An error has the token's `position`. */
const char *ddl_token_name(Arena *arena, const SqlToken *token, Error *err);

/* As ddl_print, with the default schedule written out. */
const char *ddl_print_table(Arena *arena, const RawDef *raw_def, const TableDef *table);
