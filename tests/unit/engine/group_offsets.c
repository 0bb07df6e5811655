/* Tests when the worker commits its offsets to Kafka. This file stands in for kafka/lag_commits.c.
 */
#include "engine/worker/group_offsets.h"

#include "freshet/kafka/lag_commits.h"
#include "simulation.h"

enum { INTERVAL_MS = 5000 };

struct LagCommits {
    size_t sent_count;
    int64_t last_offset;
    bool is_unanswered;
    bool has_failed;
};

static LagCommits kafka;

LagCommits *lag_commits_new(const KafkaConfig *config, const char *group, Error *err)
{
    (void)config, (void)group, (void)err;
    kafka = (LagCommits){ 0 };
    return &kafka;
}

void lag_commits_free(LagCommits *commits)
{
    (void)commits;
}

void lag_commits_send(LagCommits *commits, const PartitionMap *partitions, const Offsets *offsets)
{
    assert_string_equal(partitions->only_topic, "items");
    commits->sent_count++;
    commits->last_offset = offsets_get(offsets, 0);
}

bool lag_commits_take_failure(LagCommits *commits)
{
    bool has_failed = commits->has_failed;
    commits->has_failed = false;
    return has_failed;
}

bool lag_commits_flush(LagCommits *commits, int64_t deadline_ms)
{
    (void)deadline_ms;
    return !commits->is_unanswered;
}

static void poll_later(GroupOffsets *offsets, const Simulation *sim)
{
    fake_clock_advance(INTERVAL_MS);
    group_offsets_poll(offsets, &sim->graph, clock_steady_ms());
}

/* One event has been published and committed, and a second has only been read. */
static GroupOffsets *committed_once(Simulation *sim)
{
    simulation_produce(sim, 1, 10);
    simulation_start(sim);
    simulation_publish(sim);
    simulation_produce(sim, 2, 20);
    simulation_run(sim);
    GroupOffsets *offsets = group_offsets_new(&(Config){ 0 }, NULL);
    group_offsets_attach(offsets, &sim->graph);
    poll_later(offsets, sim);
    assert_true(kafka.sent_count == 1 && kafka.last_offset == 1);
    return offsets;
}

/* librdkafka could retry the older commit after the newer one, and the older offsets would stay. */
static void nothing_is_committed_while_a_commit_is_unanswered(void **state)
{
    GroupOffsets *offsets = committed_once(*state);
    kafka.is_unanswered = true;
    simulation_publish(*state);
    poll_later(offsets, *state);
    assert_int_equal(kafka.sent_count, 1);

    kafka.is_unanswered = false;
    poll_later(offsets, *state);
    assert_true(kafka.sent_count == 2 && kafka.last_offset == 2);
    group_offsets_free(offsets);
}

static void the_same_offsets_are_committed_again_only_after_a_failure(void **state)
{
    GroupOffsets *offsets = committed_once(*state);
    poll_later(offsets, *state);
    assert_int_equal(kafka.sent_count, 1);

    kafka.has_failed = true;
    poll_later(offsets, *state);
    assert_true(kafka.sent_count == 2 && kafka.last_offset == 1);
    group_offsets_free(offsets);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SIMULATION_TEST(nothing_is_committed_while_a_commit_is_unanswered),
        SIMULATION_TEST(the_same_offsets_are_committed_again_only_after_a_failure),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
