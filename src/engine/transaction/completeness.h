/* Compares what has come of a transaction on one topic with what its END says. */
#pragma once

#include "event_counts.h"
#include "topic_tables.h"
#include "transaction_log.h"

typedef struct Completeness {
    uint64_t expected, seen; /* events on this topic */
    uint64_t missing;        /* UINT64_MAX if no number of rejected events would account for it */
    bool is_exact;     /* the numbers alone prove it whole, without a look at the topic's end */
    bool has_matched;  /* the END names a table whose events have come */
    bool has_unlisted; /* events have come of a table that the END does not name */
    bool has_unknown;  /* the END names a table whose topic is not known */
} Completeness;

Completeness completeness_of(const Transaction *transaction, size_t source,
                             const EventCounts *counts, const TopicTables *tables);
