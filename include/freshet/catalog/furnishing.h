/* What a definition declares for its table besides the rows: column comments, indexes and grants.
 */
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

/* Each adds what its option lists: `a = 'text', ...`, `a, gin (b), (c, d DESC)` and `role, ...`. */
bool furnishing_read_comments(Arena *arena, const char *text, Furnishing *out, Error *err);
bool furnishing_read_indexes(Arena *arena, const char *text, Furnishing *out, Error *err);
bool furnishing_read_grants(Arena *arena, const char *text, Furnishing *out, Error *err);

/* The text of the first and of the last again; NULL if the list is empty. */
const char *furnishing_print_comments(Arena *arena, const Furnishing *furnishing);
const char *furnishing_print_grants(Arena *arena, const Furnishing *furnishing);

/* A NULL `text` removes the comment. */
void furnishing_set_comment(Arena *arena, Furnishing *furnishing, const char *column,
                            const char *text);
void furnishing_set_reader(Arena *arena, Furnishing *furnishing, const char *role, bool granted);

/* The first column that it names and the schema lacks; or NULL. */
const char *furnishing_unknown_column(const Furnishing *furnishing, const Schema *schema);
