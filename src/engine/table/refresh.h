/*
 * One table's part in a refresh. The group sends the publications of its tables to the target,
 * where src/sink/publish/commit_refresh.c commits them in one transaction.
 *
 * Each table_seal is followed by table_confirm, table_unseal or table_rebuild.
 */
#pragma once

#include "table.h"

/* Fills in the table's publication. The table must have been flushed at that clock. */
const Publication *table_seal(Table *table, int64_t clock_us);

/* The target has committed the publication. */
void table_confirm(Table *table, int64_t duration_ms);

/* The target has not, so the changes become pending again. */
void table_unseal(Table *table);

/* The same for REFRESH ... WITH NO DATA, which empties the table. */
const Publication *table_begin_emptying(Table *table);
void table_end_emptying(Table *table, bool has_committed);

/* Failing rows or the target have prevented a refresh. */
void table_note_failure(Table *table);
