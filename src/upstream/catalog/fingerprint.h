/* A fingerprint is a set of facts about a source's tables. Each kind has a rule for its changes. */
#pragma once

#include "freshet/base/arena.h"

/* Fingerprints store these numbers. A change of an earlier kind is the one that is reported. */
typedef enum FactKind {
    FACT_TABLE,       /* the value identifies the table */
    FACT_PARTITION,   /* likewise */
    FACT_EXCLUDED,    /* no value */
    FACT_COLUMN,      /* CatalogColumn's version; empty if the table lacks the column */
    FACT_LABEL,       /* the subject identifies one of an enum's labels, and the value spells it */
    FACT_COLLATION,   /* of a key column */
    FACT_STORAGE,     /* the value changes with TRUNCATE and with a rewrite */
    FACT_PUBLICATION, /* all that decides which changes are published */
    FACT_SIZE,        /* where FACT_STORAGE cannot be had: see size_fact_value */
    FACT_KIND_COUNT
} FactKind;

typedef struct Fact {
    FactKind kind;
    const char *subject;
    const char *value;
} Fact;

typedef struct Facts {
    Fact *items;
    size_t count;
} Facts;

/* The strings are borrowed. */
void facts_add(Facts *facts, Arena *arena, FactKind kind, const char *subject, const char *value);

/*
 * Returns the value of a FACT_SIZE. `ddl_count` is the number of statements that the server has run
 * and that can empty a table. The numbers of rows are estimates: of a partition, and of its table.
 */
const char *size_fact_value(Arena *arena, uint64_t ddl_count, uint64_t rows, uint64_t table_rows);

/* Sorts the facts, and returns their stored form. */
Bytes fingerprint_encode(Facts *facts, Arena *arena);
