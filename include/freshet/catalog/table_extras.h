/* A table's extras are the column comments, indexes and grants that its definition declares. */
#pragma once

#include "freshet/catalog/definition.h"

typedef struct ColumnComment {
    const char *column;
    const char *text;
} ColumnComment;

typedef struct IndexColumn {
    const char *name;
    bool descending;
} IndexColumn;

typedef struct IndexDef {
    const char *method;
    IndexColumn *columns;
    size_t column_count;
} IndexDef;

struct TableExtras {
    ColumnComment *comments;
    size_t comment_count;
    IndexDef *indexes;
    size_t index_count;
    const char **grantees; /* roles; "public" is everyone */
    size_t grantee_count;
};

/*
 * Each of these parses one option's list, and adds the items to `out`. The lists look like `a =
 * 'text', ...` for comments, `a, gin (b), (c, d DESC)` for indexes and `role, ...` for grants.
 */
bool table_extras_parse_comments(Arena *arena, const char *text, TableExtras *out, Error *err);
bool table_extras_parse_indexes(Arena *arena, const char *text, TableExtras *out, Error *err);
bool table_extras_parse_grants(Arena *arena, const char *text, TableExtras *out, Error *err);

/* These format the comments, or the grants, as an option's text. An empty list gives NULL. */
const char *table_extras_print_comments(Arena *arena, const TableExtras *extras);
const char *table_extras_print_grants(Arena *arena, const TableExtras *extras);

/* A NULL `text` removes the comment. */
void table_extras_set_comment(Arena *arena, TableExtras *extras, const char *column,
                              const char *text);
void table_extras_set_grant(Arena *arena, TableExtras *extras, const char *role, bool granted);

/* Returns the first column that the extras name and the schema lacks, or NULL. */
const char *table_extras_unknown_column(const TableExtras *extras, const Schema *schema);
