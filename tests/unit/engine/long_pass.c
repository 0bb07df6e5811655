/* Tests a worker's turns while a TRUNCATE removes the rows of a large mirror. */
#include "engine/graph/graph_input.h"
#include "freshet/base/memory.h"
#include "simulation.h"
#include "support/items.h"

/* The topic has a row at each offset before the TRUNCATE's, and one row after it. */
enum { TRUNCATE_OFFSET = 14000, END_OFFSET = TRUNCATE_OFFSET + 2 };

/* Hands over the next batch, if the source reads and wants one. */
static bool deliver_batch(Simulation *sim)
{
    if (!sim->is_reading || sim->next >= sim->high || !graph_wants_batch(&sim->graph, 0))
        return false;
    Batch *batch = MEM_NEW(Batch, 1);
    batch->epoch = sim->epoch;
    batch->received_ms = clock_steady_ms();
    for (; sim->next < sim->high && batch->count < FETCH_BATCH; sim->next++) {
        Event event = items_upsert(&sim->arena, sim->next, (int)sim->next, 1);
        batch->events[batch->count++] = sim->next == TRUNCATE_OFFSET
                                            ? (Event){ .op = EVENT_TRUNCATE, .offset = sim->next }
                                            : event;
    }
    offsets_set(&batch->reached, 0, sim->next);
    graph_take_batch(&sim->graph, batch);
    simulation_free_batch(batch);
    return true;
}

static bool turn(Simulation *sim)
{
    graph_poll_sources(&sim->graph);
    flow_poll(sim->graph.flows);
    return deliver_batch(sim) || graph_sources_have_work(&sim->graph);
}

static uint64_t row_count(const Simulation *sim)
{
    return mirror_row_count(sim->source->node.mirror);
}

/* Publishes the rows, and then delivers the TRUNCATE and the last row in one batch. */
static Simulation *truncating(void **state)
{
    Simulation *sim = *state;
    sim->high = TRUNCATE_OFFSET;
    simulation_start(sim);
    while (turn(sim))
        continue;
    simulation_publish(sim);
    assert_int_equal(sim->stored.checksum.count, TRUNCATE_OFFSET);
    sim->high = END_OFFSET;
    assert_true(turn(sim));
    fake_clock_advance(FRESHNESS_MS);
    return sim;
}

static void assert_half_done(Simulation *sim)
{
    assert_in_range(row_count(sim), 1, TRUNCATE_OFFSET - 1);
    assert_int_equal(offsets_get(&sim->source->position.offsets, 0), TRUNCATE_OFFSET + 1);
    assert_false(graph_wants_batch(&sim->graph, 0));
    assert_false(source_may_publish(sim->source));
    assert_null(simulation_start_refresh(sim));
}

static void finish_and_publish(Simulation *sim)
{
    while (turn(sim))
        continue;
    simulation_run(sim);
    fake_clock_advance(FRESHNESS_MS);
    simulation_publish(sim);
    assert_int_equal(sim->stored.checksum.count, 1);
    assert_int_equal(offsets_get(&sim->stored_offsets, 0), END_OFFSET);
}

static void each_turn_removes_some_rows_and_publishes_none(void **state)
{
    Simulation *sim = truncating(state);
    for (int i = 0; i < 2; i++) {
        uint64_t before = row_count(sim);
        assert_half_done(sim);
        assert_true(turn(sim));
        assert_true(row_count(sim) < before);
    }
    finish_and_publish(sim);
}

static void full_queues_hold_back_the_pass_and_then_the_events(void **state)
{
    Simulation *sim = truncating(state);
    SourceNode *node = &sim->source->node;
    uint64_t before = row_count(sim);
    node->is_full = true;
    assert_false(turn(sim));
    assert_int_equal(row_count(sim), before);

    mirror_finish_pass(node->mirror);
    assert_false(turn(sim));
    assert_int_equal(row_count(sim), 0);
    node->is_full = false;
    finish_and_publish(sim);
}

static void it_goes_on_after_a_restart(void **state)
{
    Simulation *sim = truncating(state);
    uint64_t before = row_count(sim);
    simulation_stop(sim, true);
    simulation_start(sim);
    assert_int_equal(row_count(sim), before);
    assert_half_done(sim);
    finish_and_publish(sim);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SIMULATION_TEST(each_turn_removes_some_rows_and_publishes_none),
        SIMULATION_TEST(full_queues_hold_back_the_pass_and_then_the_events),
        SIMULATION_TEST(it_goes_on_after_a_restart),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
