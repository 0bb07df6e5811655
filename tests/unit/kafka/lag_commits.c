/*
 * Tests the commits that show lag, against librdkafka's mock cluster on loopback. The caller
 * decides when to commit. These tests cover what it decides by: whether an earlier commit is still
 * unanswered, and whether one has failed.
 */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include <librdkafka/rdkafka.h>

#include <librdkafka/rdkafka_mock.h>

#include "freshet/base/clock.h"
#include "freshet/base/memory.h"
#include "freshet/kafka/lag_commits.h"

#define TOPIC "orders"
#define GROUP "lag"

/* The timeout only ends a test that has already gone wrong. */
enum { BROKER_ID = 1, API_OFFSET_COMMIT = 8, TIMEOUT_MS = 30000 };

typedef struct MockKafka {
    rd_kafka_t *owner;
    rd_kafka_mock_cluster_t *cluster;
    KafkaConfig config;
    LagCommits *commits;
} MockKafka;

static rd_kafka_t *new_client(rd_kafka_type_t type, rd_kafka_conf_t *conf)
{
    rd_kafka_conf_set_log_cb(conf, NULL);
    rd_kafka_t *client = rd_kafka_new(type, conf, NULL, 0);
    assert_non_null(client);
    return client;
}

static int start_cluster(void **state)
{
    MockKafka *kafka = *state = MEM_NEW(MockKafka, 1);
    kafka->owner = new_client(RD_KAFKA_PRODUCER, rd_kafka_conf_new());
    kafka->cluster = rd_kafka_mock_cluster_new(kafka->owner, 1);
    assert_non_null(kafka->cluster);
    assert_int_equal(rd_kafka_mock_topic_create(kafka->cluster, TOPIC, 2, 1), 0);
    kafka->config.brokers = rd_kafka_mock_cluster_bootstraps(kafka->cluster);
    return 0;
}

static int stop_cluster(void **state)
{
    MockKafka *kafka = *state;
    if (kafka->commits)
        lag_commits_free(kafka->commits);
    rd_kafka_mock_cluster_destroy(kafka->cluster);
    rd_kafka_destroy(kafka->owner);
    free(kafka);
    return 0;
}

static LagCommits *open_commits(MockKafka *kafka)
{
    Error err = { 0 };
    kafka->commits = lag_commits_new(&kafka->config, GROUP, &err);
    assert_non_null(kafka->commits);
    return kafka->commits;
}

static void commit(LagCommits *commits, int64_t first, int64_t second)
{
    lag_commits_send(commits, &(PartitionMap){ .only_topic = (char[]){ TOPIC } },
                     &(Offsets){ (int64_t[]){ first, second }, 2 });
}

static void await_answers(LagCommits *commits)
{
    assert_true(lag_commits_flush(commits, clock_steady_ms() + TIMEOUT_MS));
}

/* Reads the group's offsets as a tool that shows lag would. */
static void assert_committed(const MockKafka *kafka, int64_t first, int64_t second)
{
    rd_kafka_conf_t *conf = rd_kafka_conf_new();
    rd_kafka_conf_set(conf, "bootstrap.servers", kafka->config.brokers, NULL, 0);
    rd_kafka_conf_set(conf, "group.id", GROUP, NULL, 0);
    rd_kafka_t *client = new_client(RD_KAFKA_CONSUMER, conf);
    rd_kafka_topic_partition_list_t *list = rd_kafka_topic_partition_list_new(2);
    rd_kafka_topic_partition_list_add_range(list, TOPIC, 0, 1);
    rd_kafka_resp_err_t code = rd_kafka_committed(client, list, TIMEOUT_MS);
    int64_t found[] = { list->elems[0].offset, list->elems[1].offset };
    rd_kafka_topic_partition_list_destroy(list);
    rd_kafka_destroy(client);
    assert_int_equal(code, RD_KAFKA_RESP_ERR_NO_ERROR);
    assert_int_equal(found[0], first);
    assert_int_equal(found[1], second);
}

static void an_unread_partition_is_committed_as_zero(void **state)
{
    LagCommits *commits = open_commits(*state);
    commit(commits, 5, OFFSET_BEGINNING);
    await_answers(commits);
    assert_false(lag_commits_take_failure(commits));
    assert_committed(*state, 5, 0);
}

static void a_flush_fails_while_a_commit_is_unanswered(void **state)
{
    MockKafka *kafka = *state;
    rd_kafka_mock_broker_set_down(kafka->cluster, BROKER_ID);
    LagCommits *commits = open_commits(kafka);
    assert_true(lag_commits_flush(commits, 0));

    commit(commits, 1, 2);
    assert_false(lag_commits_flush(commits, 0));
    assert_false(lag_commits_flush(commits, 0)); /* the first flush has not given up on it */

    rd_kafka_mock_broker_set_up(kafka->cluster, BROKER_ID);
    await_answers(commits);
    assert_false(lag_commits_take_failure(commits));
    assert_committed(kafka, 1, 2);
}

static void a_refusal_is_reported_once_and_the_commit_can_be_repeated(void **state)
{
    MockKafka *kafka = *state;
    LagCommits *commits = open_commits(kafka);
    rd_kafka_mock_push_request_errors(kafka->cluster, API_OFFSET_COMMIT, 1,
                                      RD_KAFKA_RESP_ERR_GROUP_AUTHORIZATION_FAILED);
    commit(commits, 3, 4);
    await_answers(commits);
    assert_true(lag_commits_take_failure(commits));
    assert_false(lag_commits_take_failure(commits));
    assert_committed(kafka, RD_KAFKA_OFFSET_INVALID, RD_KAFKA_OFFSET_INVALID);

    commit(commits, 3, 4);
    await_answers(commits);
    assert_false(lag_commits_take_failure(commits));
    assert_committed(kafka, 3, 4);
}

#define CLUSTER_TEST(test) cmocka_unit_test_setup_teardown(test, start_cluster, stop_cluster)

int main(void)
{
    const struct CMUnitTest tests[] = {
        CLUSTER_TEST(an_unread_partition_is_committed_as_zero),
        CLUSTER_TEST(a_flush_fails_while_a_commit_is_unanswered),
        CLUSTER_TEST(a_refusal_is_reported_once_and_the_commit_can_be_repeated),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
