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

struct Furnishing {
    ColumnComment *comments;
    size_t comment_count;
    IndexDef *indexes;
    size_t index_count;
    const char **readers; /* roles; "public" is everyone */
    size_t reader_count;
};

/*
 * Each of these parses one option's list, and adds the items to `out`. The lists look like `a =
 * 'text', ...` for comments, `a, gin (b), (c, d DESC)` for indexes and `role, ...` for grants.
 */
bool furnishing_read_comments(Arena *arena, const char *text, Furnishing *out, Error *err);
bool furnishing_read_indexes(Arena *arena, const char *text, Furnishing *out, Error *err);
bool furnishing_read_grants(Arena *arena, const char *text, Furnishing *out, Error *err);

/* These format the comments, or the grants, as an option's text. An empty list gives NULL. */
const char *furnishing_print_comments(Arena *arena, const Furnishing *furnishing);
const char *furnishing_print_grants(Arena *arena, const Furnishing *furnishing);

/* A NULL `text` removes the comment. */
void furnishing_set_comment(Arena *arena, Furnishing *furnishing, const char *column,
                            const char *text);
void furnishing_set_reader(Arena *arena, Furnishing *furnishing, const char *role, bool granted);

/* Returns the first column that the extras name and the schema lacks, or NULL. */
const char *furnishing_unknown_column(const Furnishing *furnishing, const Schema *schema);
