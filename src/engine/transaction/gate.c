/* Stores the events that wait at a closed gate, in one list for each partition. */
#include "gate.h"

/* For one source. Beyond this the events are applied, and the gate waits for a later boundary. */
enum { MAX_HELD_BYTES = 8 << 20 };

void gate_clear(Gate *gate)
{
    arena_reset(&gate->arena);
    gate->partitions = NULL;
    gate->partition_count = gate->size = 0;
}

void gate_free(Gate *gate)
{
    arena_free(&gate->arena);
    offsets_free(&gate->reached);
    topic_fingerprint_free(&gate->fingerprint);
}

void gate_set_closed(Gate *gate, bool is_closed)
{
    gate->is_closed = is_closed;
}

void gate_end_poll(Gate *gate, bool is_done, int64_t now_ms)
{
    gate->is_done = is_done;
    gate->polled_ms = now_ms;
}

bool gate_has_events(const Gate *gate, const TopicRead *read)
{
    return gate->partitions && gate->epoch == read->epoch;
}

bool gate_should_hold(const Gate *gate, const Batch *batch)
{
    return gate->is_closed && !error_is_set(&batch->error) && batch->undecoded_count == 0 &&
           gate->size <= MAX_HELD_BYTES;
}

void gate_hold(Gate *gate, const Batch *batch, size_t partition_count, size_t width)
{
    Arena *arena = &gate->arena;
    if (!gate->partitions || gate->epoch != batch->epoch) {
        gate_clear(gate);
        gate->partition_count = partition_count;
        gate->partitions = ARENA_NEW(arena, HeldEvents, partition_count);
        gate->epoch = batch->epoch;
        gate->received_ms = batch->received_ms;
    }
    for (const Event *event = batch->events; event < batch->events + batch->count; event++) {
        HeldEvents *held = &gate->partitions[event->partition];
        *ARENA_PUSH(arena, held->events, held->count) = event_copy(arena, event, width);
        gate->size += sizeof *event + event->key.len + event->row.len + event->before.len;
    }
    offsets_copy(&gate->reached, &batch->reached);
    topic_fingerprint_copy(&gate->fingerprint, &batch->fingerprint);
}

static EventSpan take_until(HeldEvents *held, size_t until)
{
    if (until == held->first)
        return (EventSpan){ 0 };
    EventSpan span = { held->events + held->first, until - held->first };
    held->first = until;
    return span;
}

EventSpan gate_take_all(Gate *gate, size_t partition)
{
    return take_until(&gate->partitions[partition], gate->partitions[partition].count);
}

EventSpan gate_take_transaction(Gate *gate, size_t partition, uint64_t identity,
                                const TransactionCounter *counter, bool searches_all)
{
    HeldEvents *held = &gate->partitions[partition];
    size_t until = held->first;
    for (size_t i = gate->sought == identity ? MAX(held->searched, until) : until; i < held->count;
         i++) {
        const Event *event = &held->events[i];
        if (event->transaction == identity || (i == until && !event->transaction))
            until = i + 1;
        else if (!searches_all && !transaction_counter_ignores(counter, event))
            break;
        held->searched = i + 1;
    }
    return take_until(held, until);
}

void gate_end_search(Gate *gate, uint64_t identity)
{
    gate->sought = identity;
}
