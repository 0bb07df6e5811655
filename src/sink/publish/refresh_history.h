/* Records the outcome of each refresh in freshet.refreshes. */
#pragma once

#include "sink/destination/destination.h"

/* Call it inside the refresh's transaction. It keeps the table's last `history_size` refreshes. */
bool refresh_history_add_success(const DestinationWrite *write, size_t history_size, Error *err);

/*
 * Only the latest failure of each refresh is kept. `publication` is NULL if the table failed before
 * it had anything to publish.
 */
bool refresh_history_add_failure(Pg *pg, const TargetTable *table, const Publication *publication,
                                 const char *cause, Error *err);
