/* Creates, replaces, drops and renames what holds a table's rows, whatever its destination. */
#pragma once

#include "destination.h"

/*
 * Makes the table exist with the right columns, and hold exactly the publication's rows. In full
 * mode the rows are those of the table's query.
 */
bool storage_replace(DestinationWrite *write, Error *err);

/* Fails as the table's first publication would. Call it inside a transaction. It changes nothing.
 */
bool storage_check_change(Pg *pg, const TargetTable *table, Error *err);

/*
 * These two serve DROP and RENAME statements, inside the caller's transaction. They take a name
 * because the definition may be gone, and do nothing for a table that the target does not know.
 * Rather than wait for a long reader, they fail with a lock timeout, which is a transient error.
 *
 * Dropping removes the view, the storage, a full-mode table's copies of its inputs, and every
 * catalog row. A user's target_table and a Kafka topic stay. Without `cascade` it refuses if users'
 * objects depend on the view, and names them. Renaming keeps the rows, the publication record, the
 * history and the grants.
 */
bool storage_drop(Pg *pg, Name name, bool cascade, Error *err);
bool storage_rename(Pg *pg, Name from, Name to, Error *err);
