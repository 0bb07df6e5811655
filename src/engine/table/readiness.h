/* Whether a table may publish, and if it may not, what holds it. Nothing here changes anything. */
#pragma once

#include "table.h"

/* Whether the table's present frontier is one that may be published. */
bool table_is_ready(const Table *table);

/* Whether every source has been read as far as the table has published, or further. */
bool table_reaches_published(const Table *table);

/* Whether its build has scanned all inputs, and all its sources have caught up. */
bool table_has_caught_up(const Table *table);

/* The table of its lineage whose failing rows hold it; or NULL. */
Table *table_failing(const Table *table);

/* Whether a flush of its lineage has found rows that wait for ids, and some still do. */
bool table_awaits_ids(const Table *table);

/* The table of its lineage whose last attempt to get ids failed; or NULL. */
Table *table_without_ids(const Table *table);

/* Whether the target has refused ids for its lineage, so that waiting for them is useless. */
bool table_is_refused_ids(const Table *table);

/*
 * Returns false if a table of the lineage reads a column that has a value in doubt. It sets `err`,
 * which may be NULL, unless lookups in the upstream database are about to settle all such doubts.
 */
bool lineage_check_columns(const TableNode *node, Error *err);

/* Whether the table is held by a doubt that only new events or the user can end. */
bool table_has_lasting_doubt(const Table *table);
