/* Creates, reads and adds to the tables in the target that map text values to integer ids. */
#pragma once

#include "freshet/pg/pg.h"
#include "freshet/sink/target.h"

/* Commits once for each mapping, so it must not be called inside a transaction. */
bool id_allocation_run(Pg *pg, IdAllocation *allocation, Error *err);

/* Makes sure that the table's mappings exist, and still hold the ids that its rows use. */
bool id_mappings_check(Pg *pg, const Publication *publication, Error *err);

/* Gives a SELECT of the mapping's values and ids, or NULL if its table does not exist. */
bool id_mapping_query(Pg *pg, const IdMapping *mapping, const char **query, Error *err);
