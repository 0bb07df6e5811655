/* Calls the graph in the same order as worker.c does. */
#include "simulation.h"

#include "engine/graph/graph_flows.h"
#include "engine/graph/graph_input.h"
#include "engine/monitor/lag.h"
#include "engine/table/recovery.h"
#include "freshet/base/memory.h"
#include "support/items.h"

int simulation_new(void **state)
{
    Simulation *sim = *state = MEM_NEW(Simulation, 1);
    sim->project = items_project(
        "CREATE DYNAMIC TABLE copy WITH (freshness = '4 seconds') AS SELECT * FROM items");
    sim->store = items_store();
    sim->pool = thread_pool_new(2);
    wakeup_init(&sim->wakeup);
    sim->stored.offsets = &sim->stored_offsets;
    return 0;
}

int simulation_free(void **state)
{
    Simulation *sim = *state;
    graph_close(&sim->graph);
    thread_pool_free(sim->pool);
    wakeup_destroy(&sim->wakeup);
    store_close(sim->store);
    project_free(sim->project);
    offsets_free(&sim->stored_offsets);
    arena_free(&sim->arena);
    free(sim);
    return 0;
}

void simulation_produce(Simulation *sim, int id, int amount)
{
    assert_true(sim->high < MAX_EVENTS);
    sim->events[sim->high] = items_upsert(&sim->arena, sim->high, id, amount);
    sim->high++;
}

static void take_request(void *context, const ReadRequest *request)
{
    Simulation *sim = context;
    sim->is_reading = request->from != NULL;
    sim->epoch = request->epoch;
    sim->next = request->from ? offsets_get(request->from, 0) : 0;
    sim->until = request->until ? offsets_get(request->until, 0) : INT64_MAX;
}

void simulation_describe_topic(Simulation *sim)
{
    TopicStatus status = { .state = TOPIC_PRESENT,
                           .asked_ms = clock_steady_ms(),
                           .low = { &sim->low, 1 },
                           .high = { &sim->high, 1 },
                           .cleanup.known = true };
    graph_take_topic_status(&sim->graph, &status);
}

void simulation_start(Simulation *sim)
{
    Graph *graph = &sim->graph;
    graph_init(graph, &(GraphOptions){ .project = sim->project,
                                       .store = sim->store,
                                       .pool = sim->pool,
                                       .wakeup = &sim->wakeup,
                                       .supplier = { take_request, sim } });
    graph_open_tables(graph);
    graph_form_flows(graph);
    sim->source = graph->sources;
    sim->table = graph_table(graph, 0);
    source_lag_start(&sim->source->metrics.lag, -1);
    table_recover(sim->table, &sim->stored);
    flow_start_table(graph->flows, sim->table);
    simulation_describe_topic(sim);
}

void simulation_stop(Simulation *sim, bool saves)
{
    if (saves)
        graph_save_before_close(&sim->graph);
    graph_close(&sim->graph);
    sim->is_reading = false;
    if (!saves) {
        store_close(sim->store);
        sim->store = items_store();
    }
}

Batch *simulation_fetch(Simulation *sim)
{
    int64_t end = MIN(sim->high, sim->until);
    if (!sim->is_reading || sim->next >= end)
        return NULL;
    Batch *batch = MEM_NEW(Batch, 1);
    batch->epoch = sim->epoch;
    batch->received_ms = clock_steady_ms();
    batch->bad_offset = -1;
    while (sim->next < end)
        batch->events[batch->count++] = sim->events[sim->next++];
    offsets_set(&batch->reached, 0, end);
    return batch;
}

void simulation_free_batch(Batch *batch)
{
    offsets_free(&batch->reached);
    error_clear(&batch->error);
    free(batch);
}

void simulation_run(Simulation *sim)
{
    Graph *graph = &sim->graph;
    for (bool is_busy = true; is_busy;) {
        graph_poll_sources(graph);
        dataflow_wait_until_idle(&graph->dataflow);
        is_busy = dataflow_build(&graph->dataflow);
        is_busy |= graph_sources_have_work(graph);
        flow_poll(graph->flows);
        is_busy |= table_node_is_scanning(&sim->table->node) || sim->table->comparison;
        Batch *batch = simulation_fetch(sim);
        if (batch) {
            graph_take_batch(graph, batch);
            simulation_free_batch(batch);
            is_busy = true;
        }
        lag_update(graph, false, clock_steady_ms());
    }
}

const Publication *simulation_start_refresh(Simulation *sim)
{
    Group *group = sim->table->group;
    if (group_due_ms(group) > clock_steady_ms())
        return NULL;
    Job *job = group_next_job(group, clock_steady_ms());
    dataflow_wait_until_idle(&sim->graph.dataflow);
    return job || group_take_sealed(group, clock_steady_ms()) ? group->refresh.publications[0]
                                                              : NULL;
}

static void commit(Simulation *sim, const Publication *publication)
{
    StoredTableState *stored = &sim->stored;
    assert_int_equal(publication->refresh_id, stored->refresh_id + 1);
    assert_true(publication->whole || checksum_equal(publication->before, stored->checksum));
    stored->refresh_id = publication->refresh_id;
    stored->populated = true;
    stored->build_id = publication->table->build_id;
    stored->checksum = publication->after;
    stored->clock_us = publication->clock_us;
    offsets_copy(&sim->stored_offsets, publication->offsets);
}

void simulation_end_refresh(Simulation *sim, const char *sqlstate)
{
    Group *group = sim->table->group;
    if (sqlstate)
        error_fill(&group->refresh.job.error, sqlstate, "the test has failed the refresh");
    else
        commit(sim, group->refresh.publications[0]);
    Error err = { 0 };
    assert_true(group_finish_job(group, clock_steady_ms(), &err));
}

void simulation_publish(Simulation *sim)
{
    simulation_run(sim);
    assert_non_null(simulation_start_refresh(sim));
    simulation_end_refresh(sim, NULL);
}
