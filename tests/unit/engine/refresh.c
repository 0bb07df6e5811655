/* Tests when a table refreshes, what it does when a refresh fails, and when it is called late. */
#include "engine/graph/graph_flows.h"
#include "engine/monitor/health.h"
#include "engine/table/recovery.h"
#include "simulation.h"
#include "support/items.h"

static Simulation *published_once(void **state)
{
    Simulation *sim = *state;
    simulation_produce(sim, 1, 10);
    simulation_start(sim);
    simulation_publish(sim);
    return sim;
}

/* Returns the publication of a change that has become due. */
static const Publication *start_refresh_of(Simulation *sim, int id, int amount)
{
    simulation_produce(sim, id, amount);
    simulation_run(sim);
    fake_clock_advance(FRESHNESS_MS);
    const Publication *publication = simulation_start_refresh(sim);
    assert_non_null(publication);
    return publication;
}

static void a_build_is_published_once_it_has_caught_up(void **state)
{
    Simulation *sim = *state;
    for (int id = 0; id < 3; id++)
        simulation_produce(sim, id, 10);
    simulation_start(sim);
    sim->high = 2; /* the reader has not got further */
    simulation_run(sim);
    assert_null(simulation_start_refresh(sim));

    sim->high = 3;
    simulation_run(sim);
    const Publication *publication = simulation_start_refresh(sim);
    assert_true(publication->whole && publication->trigger == TRIGGER_BUILD);
    assert_int_equal(publication->added.record_count, 3);
    assert_int_equal(offsets_get(publication->offsets, 0), 3);
}

static void a_change_is_due_a_quarter_before_its_freshness_ends(void **state)
{
    Simulation *sim = published_once(state);
    assert_int_equal(group_due_ms(sim->table->group), NEVER_MS);

    simulation_produce(sim, 1, 11);
    simulation_run(sim);
    fake_clock_advance(FRESHNESS_MS * 3 / 4 - 1);
    simulation_produce(sim, 2, 20); /* a later change does not move the deadline */
    simulation_run(sim);
    assert_null(simulation_start_refresh(sim));

    fake_clock_advance(1);
    const Publication *publication = simulation_start_refresh(sim);
    assert_int_equal(publication->trigger, TRIGGER_FRESHNESS);
    assert_int_equal(publication->added.record_count, 1);
    assert_int_equal(publication->changed.record_count, 1);
}

static void a_paused_table_refreshes_only_on_request(void **state)
{
    Simulation *sim = published_once(state);
    table_schedule_set_hold(&sim->table->schedule, HOLD_PAUSED);
    simulation_produce(sim, 1, 11);
    simulation_run(sim);
    fake_clock_advance(10 * FRESHNESS_MS);
    assert_null(simulation_start_refresh(sim));

    table_schedule_request(&sim->table->schedule,
                           &(RequestedRefresh){ .by = sim, .trigger = TRIGGER_MANUAL });
    assert_int_equal(simulation_start_refresh(sim)->trigger, TRIGGER_MANUAL);
    simulation_end_refresh(sim, NULL);
    assert_null(sim->table->schedule.request.by);
}

/* It may have committed, so newer changes must not be added to it. */
static void a_refresh_whose_answer_is_lost_is_sent_again_unchanged(void **state)
{
    Simulation *sim = published_once(state);
    Checksum after = start_refresh_of(sim, 2, 20)->after;
    simulation_end_refresh(sim, SQLSTATE_CONNECTION_FAILURE);
    simulation_produce(sim, 3, 30);
    simulation_run(sim);
    assert_null(simulation_start_refresh(sim));

    fake_clock_advance(FRESHNESS_MS);
    const Publication *again = simulation_start_refresh(sim);
    assert_true(again->refresh_id == 2 && checksum_equal(again->after, after));
    simulation_end_refresh(sim, NULL);
    simulation_publish(sim);
    assert_int_equal(sim->stored.checksum.count, 3);
}

static void a_target_that_has_diverged_gets_a_build(void **state)
{
    Simulation *sim = published_once(state);
    start_refresh_of(sim, 2, 20);
    simulation_end_refresh(sim, SQLSTATE_DIVERGED);
    assert_true(sim->table->published.is_lost);

    fake_clock_advance(FRESHNESS_MS);
    simulation_run(sim);
    const Publication *publication = simulation_start_refresh(sim);
    assert_true(publication->whole);
    assert_int_equal(publication->added.record_count, 2);
}

static void the_frontiers_clock_never_goes_back(void **state)
{
    Simulation *sim = published_once(state);
    int64_t first_us = sim->stored.clock_us;
    fake_clock_set_wall_by(-3600000);
    assert_int_equal(start_refresh_of(sim, 2, 20)->clock_us, first_us + 1);
}

static void assert_state(const Simulation *sim, const char *state)
{
    Condition condition = table_health(&(WorkerHealth){ 0 }, sim->table);
    assert_string_equal(condition.state, state);
    error_clear(&condition.reason);
}

static void a_table_is_late_after_its_freshness_and_the_grace(void **state)
{
    Simulation *sim = published_once(state);
    simulation_run(sim);
    simulation_produce(sim, 2, 20);
    simulation_run(sim);
    assert_true(table_is_behind(sim->table));

    fake_clock_advance(FRESHNESS_MS + HEALTH_GRACE_MS);
    simulation_describe_topic(sim);
    simulation_run(sim);
    assert_state(sim, "running");
    fake_clock_advance(1);
    assert_state(sim, "late");

    simulation_publish(sim);
    simulation_run(sim);
    assert_state(sim, "running");
}

/* Otherwise rebuilding an outgoing table would free the rows that are being written. */
static void an_interim_group_knows_of_the_main_groups_refresh(void **state)
{
    Simulation *sim = published_once(state);
    start_refresh_of(sim, 2, 20);
    assert_true(group_is_refreshing(graph_add_interim(&sim->graph, sim->table->group)));
}

static void a_source_that_others_await_does_not_wait_for_a_slow_table(void **state)
{
    Source *source = published_once(state)->source;
    source->node.demand = DEMAND_PAUSE_IF_ALL;
    source->node.is_full = true;
    gate_end_poll(&source->gate, false, false, 0);
    assert_false(source_wants_batch(source));

    gate_set_closed(&source->gate, true);
    gate_end_poll(&source->gate, false, false, 0);
    assert_true(source_wants_batch(source));
    gate_end_poll(&source->gate, true, false, 0);
    assert_false(source_wants_batch(source));
}

static bool would_be_saved(Simulation *sim)
{
    uint64_t before = sim->table->node.last_barrier;
    Barrier *barrier = graph_save_tables(&sim->graph, false);
    barrier_wait(barrier);
    assert_true(barrier_has_left_out(barrier));
    barrier_end(barrier);
    return sim->table->node.last_barrier != before;
}

static void a_checkpoint_does_not_wait_for_a_table_that_waits_for_a_slow_one(void **state)
{
    Simulation *sim = *state;
    project_free(sim->project);
    sim->project = items_project(
        "CREATE DYNAMIC TABLE a WITH (freshness = '1 second', group = 'g') AS SELECT id FROM items;"
        "CREATE DYNAMIC TABLE b WITH (freshness = '1 second', group = 'g') AS SELECT * FROM items");
    simulation_produce(sim, 1, 10);
    simulation_start(sim);
    Table *slow = graph_table(&sim->graph, 1);
    table_recover(slow, &sim->stored);
    simulation_run(sim);
    assert_null(group_next_job(slow->group, clock_steady_ms()));
    slow->node.backlog.is_far_behind = true;

    assert_false(would_be_saved(sim));
    graph_stop_groups(&sim->graph);
    assert_true(would_be_saved(sim));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SIMULATION_TEST(a_build_is_published_once_it_has_caught_up),
        SIMULATION_TEST(a_change_is_due_a_quarter_before_its_freshness_ends),
        SIMULATION_TEST(a_paused_table_refreshes_only_on_request),
        SIMULATION_TEST(a_refresh_whose_answer_is_lost_is_sent_again_unchanged),
        SIMULATION_TEST(a_target_that_has_diverged_gets_a_build),
        SIMULATION_TEST(the_frontiers_clock_never_goes_back),
        SIMULATION_TEST(a_table_is_late_after_its_freshness_and_the_grace),
        SIMULATION_TEST(an_interim_group_knows_of_the_main_groups_refresh),
        SIMULATION_TEST(a_source_that_others_await_does_not_wait_for_a_slow_table),
        SIMULATION_TEST(a_checkpoint_does_not_wait_for_a_table_that_waits_for_a_slow_one),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
