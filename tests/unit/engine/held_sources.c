/* Tests whole transactions while a source's batches are held back, or are read again. */
#include "engine/graph/graph_flows.h"
#include "engine/graph/graph_input.h"
#include "engine/graph/transaction_gates.h"
#include "engine/source/source_transactions.h"
#include "engine/table/recovery.h"
#include "freshet/base/memory.h"
#include "support/fake_clock.h"
#include "support/items.h"
#include "support/unit.h"

/* The topics. The sources are numbered in the order of their definitions. */
enum { ITEMS, OTHERS, TRANSACTIONS, TOPIC_COUNT };

/* The events name no table, so the one that an END lists for their source stands for theirs. */
enum { OWN_TABLE = 1, UNSEEN_TABLE };

typedef struct Trial {
    Project *project;
    Store *store;
    ThreadPool *pool;
    Wakeup wakeup;
    Arena arena;
    Graph graph;
    Batch *batch;              /* the one that is being filled */
    int64_t high[TOPIC_COUNT]; /* each topic has one partition */
} Trial;

static void ignore_request(void *context, const ReadRequest *request)
{
    (void)context, (void)request;
}

/* A second passes, and then Kafka says where the topics end. */
static void describe_topics(Trial *trial)
{
    fake_clock_advance(1000);
    for (size_t i = 0; i < TOPIC_COUNT; i++)
        graph_take_topic_status(&trial->graph, &(TopicStatus){ .topic = i,
                                                               .state = TOPIC_PRESENT,
                                                               .asked_ms = clock_steady_ms(),
                                                               .low = { &(int64_t){ 0 }, 1 },
                                                               .high = { &trial->high[i], 1 },
                                                               .cleanup.known = true });
}

static void turn(Trial *trial, bool closes_gates)
{
    Graph *graph = &trial->graph;
    graph_poll_sources(graph);
    dataflow_build(&graph->dataflow);
    transaction_gates_poll(graph, closes_gates, clock_steady_ms(), &(int64_t){ NEVER_MS });
    for (size_t i = 0; i < graph->flow_count; i++)
        flow_poll(&graph->flows[i]);
}

/* `sql` defines the tables, if any. */
static Trial *start(void **state, const char *sql)
{
    Trial *trial = *state = MEM_NEW(Trial, 1);
    Graph *graph = &trial->graph;
    trial->project = items_project(arena_printf(
        &trial->arena,
        "CREATE TABLE others (id int PRIMARY KEY, amount int) WITH (topic = 'others'); %s", sql));
    trial->store = items_store();
    trial->pool = thread_pool_new(1);
    trial->batch = MEM_NEW(Batch, 1);
    wakeup_init(&trial->wakeup);
    graph_init(graph, &(GraphOptions){ .project = trial->project,
                                       .store = trial->store,
                                       .pool = trial->pool,
                                       .wakeup = &trial->wakeup,
                                       .supplier = { ignore_request, NULL },
                                       .transaction_topic = "transactions" });
    graph_open_tables(graph);
    graph_form_flows(graph);
    for (size_t i = 0; i < graph->table_count; i++) {
        table_recover(graph_table(graph, i), &(StoredTableState){ .offsets = &(Offsets){ 0 } });
        flow_start_table(graph->flow_of_source[ITEMS], graph_table(graph, i));
    }
    for (int i = 0; i < 2; i++) {
        describe_topics(trial);
        turn(trial, false);
    }
    return trial;
}

static int stop(void **state)
{
    Trial *trial = *state;
    graph_close(&trial->graph);
    thread_pool_free(trial->pool);
    wakeup_destroy(&trial->wakeup);
    store_close(trial->store);
    project_free(trial->project);
    offsets_free(&trial->batch->reached);
    free(trial->batch);
    arena_free(&trial->arena);
    free(trial);
    return 0;
}

static void deliver(Trial *trial, size_t topic)
{
    Graph *graph = &trial->graph;
    Batch *batch = trial->batch;
    batch->topic = topic;
    batch->epoch = (topic == TRANSACTIONS ? graph->log->read : graph->sources[topic].read).epoch;
    batch->received_ms = clock_steady_ms();
    offsets_set(&batch->reached, 0, trial->high[topic]);
    graph_take_batch(graph, batch);
    batch->count = 0;
}

static Event *add_event(Trial *trial, size_t topic, uint64_t transaction)
{
    int64_t offset = trial->high[topic]++;
    Event *event = &trial->batch->events[trial->batch->count++];
    *event = items_upsert(&trial->arena, offset, (int)offset, 1);
    event->transaction = transaction;
    return event;
}

static void deliver_event(Trial *trial, size_t topic, uint64_t transaction)
{
    add_event(trial, topic, transaction);
    deliver(trial, topic);
}

/* Delivers a transaction's BEGIN, and an END that lists the tables. */
static void deliver_ends(Trial *trial, uint64_t identity, DataCollection *tables, size_t count)
{
    int64_t offset = trial->high[TRANSACTIONS];
    TransactionBoundary ends[] = { { .offset = offset, .identity = identity },
                                   { .offset = offset + 1,
                                     .identity = identity,
                                     .id = "",
                                     .is_end = true,
                                     .data_collections = tables,
                                     .data_collection_count = count } };
    trial->high[TRANSACTIONS] += 2;
    trial->batch->boundaries = ends;
    trial->batch->count = 2;
    deliver(trial, TRANSACTIONS);
}

static bool is_between_transactions(const Trial *trial, size_t source)
{
    return source_is_past_transaction(&trial->graph.sources[source], 0);
}

static void a_flow_that_waits_for_ids_first_completes_its_transaction(void **state)
{
    Trial *trial = start(state, "CREATE DYNAMIC TABLE t WITH (freshness = '1 second') AS "
                                "SELECT hg_id_encoding_int4(id::text, 'ids') FROM items");
    Group *group = graph_table(&trial->graph, 0)->group;
    const Flow *flow = trial->graph.flow_of_source[ITEMS];
    gate_set_closed(&trial->graph.sources[ITEMS].gate, false);
    deliver_ends(trial, 1, &(DataCollection){ ITEMS, OWN_TABLE, 1 }, 1);
    deliver_event(trial, ITEMS, 1);
    turn(trial, false);
    assert_true(group_due_ms(group) <= clock_steady_ms());
    assert_null(group_next_job(group, clock_steady_ms()));

    /* Half of the next transaction comes while the table is on its way to the barrier. */
    turn(trial, false);
    deliver_ends(trial, 2, &(DataCollection){ ITEMS, OWN_TABLE, 2 }, 1);
    deliver_event(trial, ITEMS, 2);
    dataflow_wait_until_idle(&trial->graph.dataflow);
    assert_null(group_take_sealed(group, clock_steady_ms()));
    turn(trial, false);
    assert_true(group->awaits_ids);
    assert_false(flow->is_stalled);

    deliver_event(trial, ITEMS, 2);
    turn(trial, false);
    assert_true(flow->is_stalled);
}

static void a_source_with_slow_tables_does_not_keep_the_log_from_the_others(void **state)
{
    Trial *trial = start(state, "");
    const TransactionLog *log = trial->graph.log;
    SourceNode *slow = &trial->graph.sources[ITEMS].node;
    slow->demand = DEMAND_PAUSE_IF_ALL;
    slow->is_full = true;
    uint64_t identity = 1;
    while (!transaction_log_is_full(log))
        deliver_ends(trial, identity++, &(DataCollection){ ITEMS, OWN_TABLE, 1 }, 1);
    turn(trial, false);
    assert_false(log->read.is_running);

    deliver_event(trial, OTHERS, identity);
    turn(trial, false);
    assert_true(log->read.is_running);
    deliver_ends(trial, identity, &(DataCollection){ OTHERS, OWN_TABLE, 1 }, 1);
    turn(trial, false);
    assert_true(is_between_transactions(trial, OTHERS));
    assert_false(is_between_transactions(trial, ITEMS));
}

/* The topic may have a table that has had no event yet. Only reading to its end can tell. */
static void events_that_a_truncate_leaves_at_the_gate_are_still_awaited(void **state)
{
    Trial *trial = start(state, "");
    const Source *source = &trial->graph.sources[ITEMS];
    while (trial->batch->count < BATCH_EVENTS)
        add_event(trial, ITEMS, 0);
    deliver(trial, ITEMS);
    deliver_event(trial, ITEMS, 1);
    turn(trial, true);
    add_event(trial, ITEMS, 1)->op = EVENT_TRUNCATE;
    deliver_event(trial, ITEMS, 1);
    deliver_ends(trial, 1,
                 (DataCollection[]){ { ITEMS, OWN_TABLE, 2 }, { NO_SOURCE, UNSEEN_TABLE, 1 } }, 2);
    describe_topics(trial);
    turn(trial, true);
    assert_true(mirror_is_busy(source->node.mirror));
    assert_int_equal(offsets_get(&source->position.offsets, 0), trial->high[ITEMS] - 1);
    assert_false(is_between_transactions(trial, ITEMS));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_teardown(a_flow_that_waits_for_ids_first_completes_its_transaction, stop),
        cmocka_unit_test_teardown(a_source_with_slow_tables_does_not_keep_the_log_from_the_others,
                                  stop),
        cmocka_unit_test_teardown(events_that_a_truncate_leaves_at_the_gate_are_still_awaited,
                                  stop),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
