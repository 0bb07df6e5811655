/* Tests which of the events that wait at a closed gate are taken for one transaction. */
#include "engine/transaction/gate.h"

#include "freshet/base/memory.h"
#include "support/items.h"
#include "support/unit.h"

typedef struct ClosedGate {
    Store *store;
    TransactionLog log;
    TransactionCounter counter;
    Gate gate;
} ClosedGate;

/* Each digit is the transaction of one event of the only partition; 0 is none. */
static void open_with(ClosedGate *closed, const char *transactions)
{
    *closed = (ClosedGate){ .store = items_store() };
    transaction_log_open(&closed->log, "transactions", (BatchSupplier){ 0 }, 1);
    transaction_counter_open(&closed->counter, &(CounterOptions){ .log = &closed->log,
                                                                  .topic = "items",
                                                                  .store = closed->store,
                                                                  .prefix = "source/" });
    closed->counter.stage = COUNTER_COUNTING;
    Batch *batch = MEM_NEW(Batch, 1);
    for (; transactions[batch->count]; batch->count++)
        batch->events[batch->count] =
            (Event){ .offset = (int64_t)batch->count,
                     .transaction = (uint64_t)(transactions[batch->count] - '0') };
    gate_buffer(&closed->gate, batch, 1, 0);
    free(batch);
}

static void close_gate(ClosedGate *closed)
{
    gate_free(&closed->gate);
    transaction_counter_close(&closed->counter);
    transaction_log_close(&closed->log);
    store_close(closed->store);
}

static size_t take(ClosedGate *closed, uint64_t transaction, bool searches_all)
{
    EventSpan span =
        gate_take_transaction(&closed->gate, 0, transaction, &closed->counter, searches_all);
    gate_end_search(&closed->gate, transaction);
    return span.count;
}

static void a_quick_search_stops_at_another_open_transaction(void **state)
{
    (void)state;
    ClosedGate closed;
    open_with(&closed, "110212");
    assert_int_equal(take(&closed, 1, false), 3);
    assert_int_equal(take(&closed, 1, true), 2);
    assert_int_equal(gate_take_all(&closed.gate, 0).count, 1);
    close_gate(&closed);
}

static void each_transaction_is_searched_for_from_the_first_waiting_event(void **state)
{
    (void)state;
    ClosedGate closed;
    open_with(&closed, "132");
    assert_int_equal(take(&closed, 1, true), 1);
    assert_int_equal(take(&closed, 2, false), 0);
    assert_int_equal(take(&closed, 2, true), 2);
    close_gate(&closed);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_quick_search_stops_at_another_open_transaction),
        cmocka_unit_test(each_transaction_is_searched_for_from_the_first_waiting_event),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
