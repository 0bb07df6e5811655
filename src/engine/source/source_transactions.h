/* Tells whether sources stand between two source transactions, so that their tables may publish. */
#pragma once

#include "source.h"

/* A source that has waited this long for the rest of a transaction is reported. */
enum { TRANSACTION_WAIT_MS = 10000 };

/* How far the source has received its topic, counting the events that wait at its gate. */
const Offsets *source_received(const Source *source);

/* Whether the source has no transaction half applied, and has passed the one of that number. */
bool source_is_past_transaction(const Source *source, uint64_t number);

/* Whether it has been waiting for the rest of a transaction for too long. */
bool source_is_stuck_in_transaction(const Source *source);

/* Whether the sources of all these tables stand between the same two transactions. */
bool sources_are_between_transactions(TableNode *const *tables, size_t count);
