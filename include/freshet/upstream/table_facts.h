/*
 * Reads what an upstream catalog says about the tables behind a source. Comparing two readings
 * shows the changes for which Debezium sends no event. It is cheap enough to do every few seconds.
 */
#pragma once

#include "freshet/upstream/databases.h"

/* An obstacle: the connector withholds values on purpose, and a repair would bring them in. */
#define SQLSTATE_WITHHELD "55F03"

typedef struct EnumLabels {
    size_t column; /* the source's column that has this enum as its type, or as its element's */
    const char **labels; /* in the enum's order */
    size_t count;
} EnumLabels;

typedef struct TableFacts {
    /* Set if the source cannot be compared, as when its table is missing or has a row filter. */
    Error obstacle;
    /* Set if a declared column is missing, or a declared type or key misreads the events. */
    Error mismatch;
    /* Set if a declared scale or unit misreads those events that have no schema. */
    Error mismatch_if_bare;
    /* As "schema.table": the tables that are compared, with their partitions. */
    const char **tables;
    size_t table_count;
    /* Other tables whose events reach the source's topics, such as a detached partition. */
    const char **excluded;
    size_t excluded_count;
    bool is_found_by_name; /* no table has one of the source's topics */
    /*
     * All that can change the rows with no event: the set of tables and partitions, file nodes,
     * columns, enum labels and membership of the publication. Checkpoints store it.
     */
    Bytes fingerprint;
    /* Why ordinary writes to the table may send no event, as a clause of a sentence; or NULL. */
    const char *unreported_writes;
    bool is_empty;
    EnumLabels *enums;
    size_t enum_count;
} TableFacts;

/*
 * Fills one TableFacts for each source, in `arena`, with a number of statements that does not grow
 * with the number of sources. It fails only if a database cannot be asked.
 */
bool table_facts_read(Databases *databases, const SourceDef *const *sources, size_t count,
                      Arena *arena, TableFacts *facts, Error *err);
void table_facts_clear(TableFacts *facts);

/*
 * Says what happened between two fingerprints, as in `partition public.orders_2024 was dropped or
 * detached`. Returns NULL if nothing happened that can have changed the source's rows.
 */
const char *fingerprint_explain_change(Bytes before, Bytes after, Arena *arena);
