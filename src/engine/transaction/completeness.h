/*
 * Compares the events of a transaction that have arrived on one topic with the counts in its END
 * record.
 */
#pragma once

#include "event_counts.h"
#include "topic_tables.h"
#include "transaction_log.h"

typedef struct Completeness {
    uint64_t expected, seen; /* numbers of events on this topic */
    /*
     * How many events are missing. UINT64_MAX if the counts disagree in a way that rejected events
     * cannot explain.
     */
    uint64_t missing;
    /*
     * The counts alone prove that the transaction is whole, so the topic need not be read to its
     * end first.
     */
    bool is_exact;
    bool has_matched;  /* the END names a table whose events have arrived */
    bool has_unlisted; /* events have arrived for a table that the END does not name */
    bool has_unknown;  /* the END names a table whose topic is not known */
} Completeness;

/* `source` is the index of the source whose topic `counts` and `tables` describe. */
Completeness completeness_of(const Transaction *transaction, size_t source,
                             const EventCounts *counts, const TopicTables *tables);
