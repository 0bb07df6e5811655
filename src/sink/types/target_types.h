/*
 * Finds, creates and updates the types that a target does not have by itself: enums, domains and
 * those of extensions. Freshet marks the types that it creates with a comment.
 */
#pragma once

#include "freshet/pg/pg.h"
#include "freshet/sink/target.h"
#include "freshet/types/named.h"

/* What may be done about a type that the target lacks, or has in another form. */
typedef enum TypePolicy {
    TYPES_FIXED,  /* nothing */
    TYPES_EXTEND, /* create it, or add and rename labels, which cannot be used before the commit */
    TYPES_OWN,    /* the same, or replace a type that Freshet created */
    TYPES_TRIAL   /* create or replace it, in a transaction that will be rolled back */
} TypePolicy;

/* Returns a type's name in the target, as format_type() prints it. Call it in a transaction. */
const char *target_type_name(Pg *pg, Type type, TypePolicy policy, Error *err);

/*
 * The same for a column. If it may be NULL and its domain forbids that, it gets the base type.
 *
 * An `is_input` column is only there for a query to read, which it may never do. So if the target
 * cannot have its type, it gets a stand-in: a type that holds any text and has no operators.
 */
const char *target_column_type(Pg *pg, const Column *column, TypePolicy policy, bool is_input,
                               Error *err);
bool target_type_is_stand_in(const char *name);

/* Fails if a query's result, in this relation, has a column with the stand-in type. */
bool target_types_check_result(Pg *pg, const char *relation, Error *err);

/* Explains a query's error, if it is about the stand-in type. Returns false. */
bool target_types_explain(Error *err);

/* Calls target_type_name for each type. `types` may be NULL. */
bool target_types_provide(Pg *pg, const TypeSet *types, TypePolicy policy, Error *err);

/*
 * These commit the changes that some columns and casts need, or that a table needs before it is
 * built. Call them outside a transaction. The first ignores the columns that can have a stand-in.
 */
bool target_types_extend(Pg *pg, const Schema *inputs, const TypeSet *casts, Error *err);
bool target_types_install(Pg *pg, const TargetTable *table, Error *err);

/*
 * Appends the schema of citext to the search path. Without its operators, PostgreSQL would compare
 * citext as text.
 */
bool target_types_find_operators(Pg *pg, Error *err);

/* Whether the table is the hidden copy of an input of a table in full mode. */
bool target_table_is_copy(const TargetTable *table);
