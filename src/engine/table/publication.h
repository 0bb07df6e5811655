/*
 * The worker's output of the dataflow: turns a table's changes into a Publication for the target.
 */
#pragma once

#include "engine/source/source.h"
#include "freshet/dataflow/output.h"
#include "schedule.h"

typedef struct PublicationBuilder {
    Publication publication;
    Arena arena; /* of what the publication points to */
} PublicationBuilder;

/* Large publications spill to files in `spool_dir`. */
void publication_init(PublicationBuilder *builder, const TargetTable *target, const char *spool_dir,
                      Arena *arena);
void publication_free(PublicationBuilder *builder);

/* Begins a publication, which then gets rows or is made empty. */
void publication_begin(PublicationBuilder *builder, const TableSchedule *schedule,
                       int64_t current_ms);

/*
 * The first notes the sources' present positions as its frontier, and returns the output for a
 * barrier that starts now. Call the second when that barrier has passed.
 */
Output publication_start_rows(PublicationBuilder *builder, const TableNode *node, int64_t clock_us);
void publication_end_rows(PublicationBuilder *builder, const TableNode *node);

/* Makes it a publication that empties the table. Nothing is sealed, so it can be sent twice. */
void publication_make_empty(PublicationBuilder *builder, int64_t clock_us);

/* For a table in full mode: whether the target is to run the query. */
void publication_set_run_query(PublicationBuilder *builder, bool run_query);

/* Whether it has rows to insert, update or delete, or replaces the whole table. */
bool publication_has_changes(const Publication *publication);

/* Frees its rows, once the outcome is known. */
void publication_clear(PublicationBuilder *builder);
