/* Reads what an event says besides its rows: its operation, log position and transaction. */
#pragma once

#include "freshet/cdc/event.h"
#include "parsed_record.h"

/* The record must be present. Fills in all of a zeroed `out` but its rows and Kafka position. */
bool envelope_read(const SourceDef *source, const ParsedRecord *envelope, Event *out, Error *err);

/*
 * Hashes a transaction id from an event, a BEGIN or an END, as for Event.transaction. The result is
 * never 0. Of PostgreSQL's "txId:lsn" only the part before the colon counts, since the rest differs
 * from event to event.
 */
uint64_t transaction_identity(Bytes id);
