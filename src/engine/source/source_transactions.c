/* Compares the transaction counters of sources. Transactions are numbered as in the log. */
#include "source_transactions.h"

const Offsets *source_received(const Source *source)
{
    return gate_has_events(&source->gate, &source->read) ? &source->gate.reached
                                                         : &source->position.offsets;
}

bool source_is_past_transaction(const Source *source, uint64_t number)
{
    const TransactionCounter *counter = &source->counter;
    return counter->stage == COUNTER_COUNTING && !transaction_counter_has_open(counter) &&
           counter->next > number && offsets_reach(&source->position.offsets, &counter->history);
}

bool source_is_stuck_in_transaction(const Source *source)
{
    return source->counter.log && source->position.caught_up &&
           source->gate.polled_ms > source->counter.progress_ms + TRANSACTION_WAIT_MS;
}

/* No source may be waiting for a transaction of which another has applied events. */
bool sources_are_between_transactions(TableNode *const *tables, size_t count)
{
    uint64_t last_applied = 0, first_awaited = UINT64_MAX;
    for (size_t t = 0; t < count; t++) {
        for (size_t i = 0; i < tables[t]->source_count; i++) {
            const Source *source = source_of_node(tables[t]->sources[i]);
            if (!source->counter.log || source->topic.state == TOPIC_MISSING)
                continue;
            if (!source_is_past_transaction(source, 0))
                return false;
            last_applied = MAX(last_applied, source->counter.last);
            first_awaited = MIN(first_awaited, source->counter.next);
        }
    }
    return first_awaited > last_applied;
}
