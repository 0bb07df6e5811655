/* Writes a result's columns as SQL. The strings live in the connection's arena. */
#pragma once

#include "freshet/pg/pg.h"
#include "freshet/types/row.h"
#include "sink/types/target_types.h"

typedef struct ColumnRules {
    const char *default_collation; /* if set, text columns that have no collation get it */
    TypePolicy types;
    bool is_input; /* see target_column_type */
} ColumnRules;

/* `"name" type, ...` for CREATE TABLE, with `freshet_key` first; NULL on failure. */
const char *columns_definitions(Pg *pg, const Schema *schema, ColumnRules rules, Error *err);

/* The quoted names with commas between them. With `with_key`, `freshet_key` comes first. */
const char *columns_names(Pg *pg, const Schema *schema, bool with_key);

/* The same for the columns at the positions in `key`. */
const char *columns_key_names(Pg *pg, const Schema *schema, const size_t *key, size_t key_count);

/* Gives the target's name for a collation, or NULL if the target lacks the collation. */
bool columns_find_collation(Pg *pg, const Collation *collation, const char **name, Error *err);
