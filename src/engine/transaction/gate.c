/* Stores the events that wait at a closed gate, in one list for each partition. */
#include "gate.h"

/* For one source. Beyond this the events are applied, and the gate waits for a later boundary. */
enum { MAX_BUFFERED_BYTES = 8 << 20 };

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

void gate_end_poll(Gate *gate, bool is_at_boundary, bool is_at_end, int64_t now_ms)
{
    gate->is_awaited = gate->is_closed && !is_at_boundary;
    gate->is_at_last_boundary = is_at_end && is_at_boundary;
    gate->polled_ms = now_ms;
}

bool gate_has_events(const Gate *gate, const TopicRead *read)
{
    return gate->partitions && gate->epoch == read->epoch;
}

bool gate_should_buffer(const Gate *gate, const Batch *batch)
{
    return gate->is_closed && !error_is_set(&batch->error) && batch->undecoded_count == 0 &&
           gate->size <= MAX_BUFFERED_BYTES;
}

void gate_buffer(Gate *gate, const Batch *batch, size_t partition_count, size_t width)
{
    Arena *arena = &gate->arena;
    if (!gate->partitions || gate->epoch != batch->epoch) {
        gate_clear(gate);
        gate->partition_count = partition_count;
        gate->partitions = ARENA_NEW(arena, BufferedEvents, partition_count);
        gate->epoch = batch->epoch;
        gate->received_ms = batch->received_ms;
    }
    for (const Event *event = batch->events; event < batch->events + batch->count; event++) {
        BufferedEvents *buffered = &gate->partitions[event->partition];
        *ARENA_PUSH(arena, buffered->events, buffered->count) = event_copy(arena, event, width);
        gate->size += sizeof *event + event->key.len + event->row.len + event->before.len;
    }
    offsets_copy(&gate->reached, &batch->reached);
    topic_fingerprint_copy(&gate->fingerprint, &batch->fingerprint);
}

static EventSpan take_until(BufferedEvents *buffered, size_t until)
{
    if (until == buffered->first)
        return (EventSpan){ 0 };
    EventSpan span = { buffered->events + buffered->first, until - buffered->first };
    buffered->first = until;
    return span;
}

EventSpan gate_take_all(Gate *gate, size_t partition)
{
    return take_until(&gate->partitions[partition], gate->partitions[partition].count);
}

EventSpan gate_take_transaction(Gate *gate, size_t partition, uint64_t identity,
                                const TransactionCounter *counter, bool searches_all)
{
    BufferedEvents *buffered = &gate->partitions[partition];
    size_t until = buffered->first;
    if (gate->sought != identity)
        buffered->searched = 0;
    for (size_t i = MAX(buffered->searched, until); i < buffered->count; i++) {
        const Event *event = &buffered->events[i];
        if (event->transaction == identity || (i == until && !event->transaction))
            until = i + 1;
        else if (!searches_all && !transaction_counter_ignores(counter, event))
            break;
        buffered->searched = i + 1;
    }
    return take_until(buffered, until);
}

void gate_end_search(Gate *gate, uint64_t identity)
{
    gate->sought = identity;
}
