/*
 * One table's part in a refresh. The group sends the publications of its tables to the target,
 * where src/sink/publish/commit_refresh.c commits them in one transaction.
 *
 * Each table_begin_seal is followed by table_confirm, table_unseal or table_rebuild.
 */
#pragma once

#include "table.h"

/*
 * The first begins the table's publication, and returns the output for a barrier that starts now.
 * The second completes it, once that barrier has passed.
 */
Output table_begin_seal(Table *table, int64_t clock_us);
const Publication *table_end_seal(Table *table);

/* The target has committed the publication. */
void table_confirm(Table *table, int64_t sealing_ms, int64_t duration_ms);

/* The target has not, so the changes become pending again. */
void table_unseal(Table *table);

/* The same for REFRESH ... WITH NO DATA, which empties the table. */
const Publication *table_begin_emptying(Table *table);
void table_end_emptying(Table *table, bool has_committed);

/* Failing rows or the target have prevented a refresh. */
void table_note_failure(Table *table);
