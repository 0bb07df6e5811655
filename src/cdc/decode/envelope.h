/* What an event says besides its rows: the operation, its place in the log, its transaction. */
#pragma once

#include "freshet/cdc/event.h"
#include "parsed_record.h"

/* For a record that is present. Fills in all of a zeroed `out` but its rows and Kafka position. */
bool envelope_read(const SourceDef *source, const ParsedRecord *envelope, Event *out, Error *err);

/*
 * What Event.transaction is for an id, which may also be that of a BEGIN or an END. Never 0.
 * PostgreSQL's "txId:lsn" counts up to the colon, since the rest differs from event to event.
 */
uint64_t transaction_identity(Bytes id);
