/* What a query names. This needs only the grammar, so it serves any valid SELECT. */
#pragma once

#include "freshet/catalog/definition.h"

/* Positions are 1 + the byte offset of a name's first part. */
typedef struct RelationUse {
    Name name;
    size_t position;
    bool aliased;
} RelationUse;

typedef struct FunctionUse {
    const char *name; /* its last part */
    size_t position;
    const char *second_argument; /* if that is a quoted literal */
} FunctionUse;

typedef struct References {
    RelationUse *relations; /* in FROM, at any depth; not those of WITH queries */
    size_t relation_count;
    RelationUse *qualifiers; /* of columns that are written schema.table.column */
    size_t qualifier_count;
    FunctionUse *functions;
    size_t function_count;
    const char **names; /* the last part of each column reference, and each name in USING */
    size_t name_count;
    const char **aliases; /* of relations */
    size_t alias_count;
    bool takes_all_columns; /* of some relation: by *, NATURAL, or a list of new names */
    bool varies; /* it has TABLESAMPLE, or a keyword such as current_date or current_user */
} References;

bool query_references(Arena *arena, const char *text, References *out, Error *err);

/* Adds the id mappings that its functions name. */
void references_mappings(Arena *arena, const References *references, IdMappings *mappings);

typedef struct Renaming {
    /* The name, or the subquery in parentheses, to read in place of a relation; or NULL. */
    const char *(*stand_in)(void *context, Name relation);
    void *context;
} Renaming;

/*
 * The query as PostgreSQL 15 takes it, without a final semicolon: every relation is named in full,
 * or replaced by its stand-in under the old name, and every subquery has an alias.
 */
const char *query_rename(Arena *arena, const char *text, Renaming renaming, Error *err);
