/* Tests how a worker goes on after a restart, and what stops a source. */
#include "engine/graph/graph_input.h"
#include "engine/repair/mirror_replace.h"
#include "engine/source/source_input.h"
#include "engine/source/source_repair.h"
#include "simulation.h"
#include "support/items.h"

/* Leaves a checkpoint that has read one event, and a target that has published it. */
static Simulation *stopped_after_a_build(void **state)
{
    Simulation *sim = *state;
    simulation_produce(sim, 1, 10);
    simulation_start(sim);
    simulation_publish(sim);
    simulation_stop(sim, true);
    return sim;
}

/* Another worker, with state of its own, publishes all that the topic has. */
static void publish_elsewhere(Simulation *sim)
{
    Store *own = sim->store;
    sim->store = items_store();
    simulation_start(sim);
    simulation_publish(sim);
    simulation_stop(sim, false);
    store_close(sim->store);
    sim->store = own;
}

static void a_restart_publishes_nothing_again(void **state)
{
    Simulation *sim = stopped_after_a_build(state);
    simulation_start(sim);
    simulation_run(sim);
    assert_int_equal(sim->next, 1);
    assert_int_equal(group_due_ms(sim->table->group), NEVER_MS);
}

static void a_target_that_is_ahead_is_reached_exactly(void **state)
{
    Simulation *sim = stopped_after_a_build(state);
    simulation_produce(sim, 2, 20);
    publish_elsewhere(sim);
    simulation_produce(sim, 3, 30);

    simulation_start(sim);
    flow_poll(sim->graph.flows);
    assert_true(sim->table->published.is_recovering);
    assert_int_equal(sim->until, 2);

    simulation_run(sim);
    const Publication *publication = simulation_start_refresh(sim);
    assert_false(publication->whole);
    assert_int_equal(publication->added.record_count, 1);
    assert_true(checksum_equal(publication->before, sim->stored.checksum));
}

static void a_target_with_other_rows_gets_a_build(void **state)
{
    Simulation *sim = stopped_after_a_build(state);
    sim->stored.checksum.hash++;
    simulation_start(sim);
    simulation_run(sim);
    assert_true(simulation_start_refresh(sim)->whole);
}

static void a_refresh_that_committed_before_the_stop_is_not_repeated(void **state)
{
    Simulation *sim = stopped_after_a_build(state);
    simulation_produce(sim, 2, 20);
    simulation_start(sim);
    simulation_run(sim);
    assert_non_null(simulation_start_refresh(sim));
    simulation_stop(sim, true); /* the checkpoint does not know the outcome */
    publish_elsewhere(sim);

    simulation_start(sim);
    simulation_run(sim);
    assert_false(table_is_behind(sim->table));
    assert_int_equal(sim->table->node.result.published.count, 2);
}

static void events_that_kafka_has_lost_stop_the_source(void **state)
{
    Simulation *sim = stopped_after_a_build(state);
    simulation_produce(sim, 2, 20);
    simulation_produce(sim, 3, 30);
    sim->low = 2;
    simulation_start(sim);
    simulation_run(sim);

    assert_true(source_awaits_snapshot(sim->source));
    assert_non_null(strstr(sim->source->errors.failure.message, "offset 1 is no longer in Kafka"));
    assert_false(sim->is_reading);
    assert_null(simulation_start_refresh(sim));
}

/* The worker polls its sources once more before it opens them again. */
static void a_source_that_skips_to_a_snapshot_is_held_until_it_has_read_it(void **state)
{
    Simulation *sim = stopped_after_a_build(state);
    simulation_start(sim);
    simulation_run(sim);
    assert_true(sim->source->position.caught_up);
    for (int id = 2; id <= 4; id++)
        simulation_produce(sim, id, 10);
    sim->low = 2;

    source_skip_to_snapshot(sim->source, &(Offsets){ &sim->low, 1 }, false);
    graph_poll_sources(&sim->graph);
    simulation_stop(sim, true);
    simulation_start(sim);

    assert_true(sim->source->repair.is_rereading);
    simulation_run(sim);
    assert_false(sim->source->repair.is_rereading);
}

static void a_topic_that_is_shorter_than_the_target_stops_the_source(void **state)
{
    Simulation *sim = *state;
    simulation_produce(sim, 1, 10);
    simulation_produce(sim, 2, 20);
    publish_elsewhere(sim);
    sim->high = 1;
    simulation_start(sim);
    assert_non_null(
        strstr(sim->source->errors.failure.message, "table \"copy\" has reached offset 2"));
}

static void a_batch_of_a_stopped_read_is_ignored(void **state)
{
    Simulation *sim = stopped_after_a_build(state);
    simulation_start(sim);
    simulation_run(sim);
    simulation_produce(sim, 2, 20);
    Batch *batch = simulation_fetch(sim);
    source_stop_read(sim->source);
    graph_take_batch(&sim->graph, batch);
    simulation_free_batch(batch);
    assert_int_equal(offsets_get(&sim->source->position.offsets, 0), 1);

    simulation_run(sim);
    assert_int_equal(sim->source->metrics.event_count, 1);
}

static void a_bad_event_stops_the_source_and_what_came_before_is_published(void **state)
{
    Simulation *sim = stopped_after_a_build(state);
    simulation_start(sim);
    simulation_run(sim);
    for (int id = 2; id <= 4; id++)
        simulation_produce(sim, id, 10);
    Batch *batch = simulation_fetch(sim);
    batch->count = 1;
    batch->bad_offset = 2;
    error_fill(&batch->error, SQLSTATE_DATA_EXCEPTION, "its place: it is bad");
    graph_take_batch(&sim->graph, batch);
    simulation_free_batch(batch);

    simulation_publish(sim);
    assert_false(sim->is_reading);
    assert_int_equal(offsets_get(&sim->stored_offsets, 0), 2);

    source_skip_bad_event(sim->source);
    simulation_run(sim);
    fake_clock_advance(FRESHNESS_MS);
    simulation_publish(sim);
    assert_int_equal(sim->stored.checksum.count, 3);
    assert_int_equal(rejected_events_count(&sim->source->rejects), 1);
}

static void a_replaced_mirror_keeps_the_dead_letters_that_are_not_sent(void **state)
{
    Simulation *sim = stopped_after_a_build(state);
    simulation_start(sim);
    for (int64_t offset = 5; offset <= 7; offset++)
        rejected_events_add(&sim->source->rejects,
                            &(RejectedEvent){ .offset = offset, .cause = "it is bad" });
    rejected_events_note_sent(&sim->source->rejects, 1);
    WorkerRequests requests;
    requests_init(&requests, sim->project, false);

    mirror_replace_from_offsets(&requests, sim->source, &(Offsets){ &sim->high, 1 });
    requests_free(&requests);
    simulation_stop(sim, true);
    simulation_start(sim);

    RejectedEvent *unsent;
    assert_int_equal(rejected_events_unsent(&sim->source->rejects, 10, &sim->arena, &unsent), 2);
    assert_true(unsent[0].offset == 6 && unsent[1].offset == 7);
    assert_int_equal(rejected_events_count(&sim->source->rejects), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SIMULATION_TEST(a_restart_publishes_nothing_again),
        SIMULATION_TEST(a_target_that_is_ahead_is_reached_exactly),
        SIMULATION_TEST(a_target_with_other_rows_gets_a_build),
        SIMULATION_TEST(a_refresh_that_committed_before_the_stop_is_not_repeated),
        SIMULATION_TEST(events_that_kafka_has_lost_stop_the_source),
        SIMULATION_TEST(a_source_that_skips_to_a_snapshot_is_held_until_it_has_read_it),
        SIMULATION_TEST(a_topic_that_is_shorter_than_the_target_stops_the_source),
        SIMULATION_TEST(a_batch_of_a_stopped_read_is_ignored),
        SIMULATION_TEST(a_bad_event_stops_the_source_and_what_came_before_is_published),
        SIMULATION_TEST(a_replaced_mirror_keeps_the_dead_letters_that_are_not_sent),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
