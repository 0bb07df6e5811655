/*
 * Finds the relations, functions and columns that a query names, and replaces its relations. This
 * needs only the grammar, so it works for any valid SELECT, even one that Freshet cannot plan.
 */
#pragma once

#include "freshet/catalog/definition.h"

/* Positions are 1 + the byte offset of a name's first part. */
typedef struct RelationUse {
    Name name;
    size_t position;
    bool aliased;
    bool names_database; /* of a qualifier: it is written database.schema.table */
} RelationUse;

typedef struct FunctionUse {
    const char *name;   /* the last part of the function's name */
    const char *schema; /* NULL if none is written */
    size_t argument_count;
    size_t position;
    const char *second_argument; /* NULL unless that argument is a quoted literal */
} FunctionUse;

typedef struct References {
    RelationUse *relations; /* in FROM, at any depth; not those of WITH queries */
    size_t relation_count;
    RelationUse *qualifiers; /* of columns that are written [database.]schema.table.column */
    size_t qualifier_count;
    FunctionUse *functions;
    size_t function_count;
    const char **names; /* the last part of each column reference, and each name in USING */
    size_t name_count;
    const char **aliases; /* of relations */
    size_t alias_count;
    /* it reads all columns of some relation: by *, NATURAL or column aliases */
    bool takes_all_columns;
    bool varies; /* it has TABLESAMPLE, or a keyword such as current_date or current_user */
} References;

bool query_references(Arena *arena, const char *text, References *out, Error *err);

/* Adds to `mappings` the id mappings that the query's function calls name. */
void references_mappings(Arena *arena, const References *references, IdMappings *mappings);

typedef struct RelationRenaming {
    /*
     * Returns the name, or the subquery in parentheses, to read in place of a relation. Returns
     * NULL to keep the relation.
     */
    const char *(*replacement)(void *context, Name relation);
    void *context;
} RelationRenaming;

/*
 * Returns the query in a form that PostgreSQL 15 accepts, without a final semicolon. Every relation
 * is either schema-qualified or replaced by its stand-in, aliased to the old name. Every subquery
 * has an alias.
 */
const char *query_rename_relations(Arena *arena, const char *text, RelationRenaming renaming,
                                   Error *err);
