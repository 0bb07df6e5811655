/* Reads and writes definitions as SQL. Every error has its file, line and column. */
#pragma once

#include "freshet/catalog/raw_def.h"
#include "freshet/sql/parse.h"

enum { DDL_MAX_COLUMNS = 1600 }; /* PostgreSQL's limit */

/* Makes one RawDef for each statement of a .sql file. */
bool ddl_parse(Arena *arena, const Document *document, RawDef **raw_defs, size_t *count,
               Error *err);

/* Sets a source's schema and key from what stands between the parentheses of a CREATE TABLE. */
bool ddl_parse_columns(Arena *arena, const Span *columns, SourceDef *source, Error *err);

/* column_default.c. Computes ColumnOptions.sent_default from the expression after DEFAULT. */
const char *ddl_sent_default(Arena *arena, const json_t *expression, Type type);

/* Returns the name in a word or a quoted token. An error has the token's `position`. */
const char *ddl_token_name(Arena *arena, const SqlToken *token, Error *err);

/* As ddl_print, with the default schedule written out. */
const char *ddl_print_table(Arena *arena, const RawDef *raw_def, const TableDef *table);
