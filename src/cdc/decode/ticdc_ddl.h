/* Finds out what one of TiCDC's DDL events, which come among a table's rows, does to those rows. */
#pragma once

#include "freshet/base/error.h"
#include "freshet/cdc/event.h"

/*
 * Gives EVENT_TRUNCATE for a statement that leaves the event's table without rows, and EVENT_NONE
 * for one that leaves them all. Fails for one that removes or adds rows which no event names.
 */
bool ticdc_ddl_read(Bytes statement, bool names_table, EventOp *out, Error *err);
