/*
 * A gate buffers one source's events, so that a refresh does not show half a source transaction.
 *
 * Usually the gate is open, and events are applied as they come. When a table is due to publish,
 * the gate closes: new events wait here, and only those that complete the transactions already seen
 * are taken out and applied. So a large transaction never has to fit in the buffer.
 *
 * This file only stores the events. graph/transaction_gates.h decides when gates close and what
 * passes.
 */
#pragma once

#include "transaction_counter.h"

/* The events that wait in one partition, in order. */
typedef struct BufferedEvents {
    Event *events;
    size_t count;
    size_t first;    /* those before this have been taken */
    size_t searched; /* those before this are not of the gate's `sought` transaction */
} BufferedEvents;

typedef struct Gate {
    bool is_closed;
    bool is_awaited;          /* it is closed, and the source has not reached the boundary yet */
    bool is_at_last_boundary; /* with --until-caught-up: the source stops here */
    int64_t polled_ms;        /* when those three were last decided, by the steady clock */

    BufferedEvents *partitions; /* NULL if nothing has had to wait */
    size_t partition_count;
    size_t size;                  /* of the events, in bytes */
    uint64_t epoch;               /* of the read that they came from */
    uint64_t sought;              /* the transaction whose events were last taken */
    int64_t received_ms;          /* of the first batch */
    Offsets reached;              /* after the last batch */
    TopicFingerprint fingerprint; /* likewise */
    Arena arena;
} Gate;

/* Consecutive events of one partition. They are valid until gate_clear. */
typedef struct EventSpan {
    Event *events;
    size_t count;
} EventSpan;

void gate_free(Gate *gate);

void gate_set_closed(Gate *gate, bool is_closed);
void gate_end_poll(Gate *gate, bool is_at_boundary, bool is_at_end, int64_t now_ms);

/* Events of a read that has since been stopped do not count: the next read brings them again. */
bool gate_has_events(const Gate *gate, const TopicRead *read);

/* False if the gate is open or full, or if the batch has an error or an undecodable message. */
bool gate_should_buffer(const Gate *gate, const Batch *batch);

/* Copies the batch's events. `width` is the source's number of columns. */
void gate_buffer(Gate *gate, const Batch *batch, size_t partition_count, size_t width);

/* Takes all the events that wait in a partition. */
EventSpan gate_take_all(Gate *gate, size_t partition);

/*
 * Takes a partition's events up to the last one of that transaction, and then those that belong to
 * no transaction. An event cannot overtake another of its partition, so those in between are taken
 * too. Unless `searches_all` is set, the search stops at the first event of another open
 * transaction.
 */
EventSpan gate_take_transaction(Gate *gate, size_t partition, uint64_t identity,
                                const TransactionCounter *counter, bool searches_all);

/* Call it once gate_take_transaction has been called for every partition. */
void gate_end_search(Gate *gate, uint64_t identity);

/* Forgets the events. */
void gate_clear(Gate *gate);
