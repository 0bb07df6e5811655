/* Tests the reader against librdkafka's mock cluster: a topic that is held stops no other. */
#include "engine/read/reader.h"

#include <librdkafka/rdkafka.h>
#include <librdkafka/rdkafka_mock.h>
#include <stdio.h>

#include "freshet/base/clock.h"
#include "unit/cdc/fixture.h"

enum {
    BACKLOG,
    QUIET,
    TOPIC_COUNT,
    PARTITIONS = 4,
    BACKLOG_EVENTS = 100000, /* more than the reader and librdkafka read ahead together */
    TIMEOUT_MS = 120000,
};

static const char *const topic_names[] = { "backlog", "quiet" };

typedef struct Test {
    rd_kafka_t *producer;
    Reader *reader;
    Wakeup wakeup;
    TopicRead reads[TOPIC_COUNT];
    Offsets next[TOPIC_COUNT];
    bool holds_backlog;
} Test;

static void produce(const Test *test, size_t topic, int count)
{
    for (int i = 0; i < count; i++) {
        char row[32];
        size_t len = (size_t)snprintf(row, sizeof row, "{\"id\":%d}", i);
        assert_int_equal(rd_kafka_producev(test->producer, RD_KAFKA_V_TOPIC(topic_names[topic]),
                                           RD_KAFKA_V_PARTITION(i % PARTITIONS),
                                           RD_KAFKA_V_MSGFLAGS(RD_KAFKA_MSG_F_COPY),
                                           RD_KAFKA_V_KEY(row, len), RD_KAFKA_V_VALUE(row, len),
                                           RD_KAFKA_V_END),
                         RD_KAFKA_RESP_ERR_NO_ERROR);
    }
    assert_int_equal(rd_kafka_flush(test->producer, TIMEOUT_MS), RD_KAFKA_RESP_ERR_NO_ERROR);
}

static void start_read(Test *test, size_t topic)
{
    PartitionMap partitions = partition_map_of_topic(topic_names[topic]);
    topic_read_start(&test->reads[topic], &partitions, &test->next[topic], NULL,
                     &(TopicFingerprint){ 0 });
    partition_map_free(&partitions);
}

static bool is_wanted(const void *context, size_t topic)
{
    return topic != BACKLOG || !((const Test *)context)->holds_backlog;
}

/* Takes batches until the topic has given that many events, each once and in order. */
static void take_until(Test *test, size_t topic, uint64_t count)
{
    int64_t deadline_ms = clock_steady_ms() + TIMEOUT_MS;
    while (offsets_distance(&(Offsets){ 0 }, &test->next[topic]) < count) {
        assert_true(clock_steady_ms() < deadline_ms);
        Batch *batch = reader_take_wanted(test->reader, is_wanted, test);
        if (!batch) {
            wakeup_wait(&test->wakeup, deadline_ms);
            continue;
        }
        assert_false(error_is_set(&batch->error));
        int64_t *next = test->next[batch->topic].next;
        for (size_t i = 0; topic_read_owns(&test->reads[batch->topic], batch) && i < batch->count;
             i++)
            assert_int_equal(batch->events[i].offset, next[batch->events[i].partition]++);
        reader_give_back(test->reader, batch);
    }
}

static void a_held_topic_stops_no_other_and_loses_nothing(void **state)
{
    (void)state;
    rd_kafka_conf_t *conf = rd_kafka_conf_new();
    rd_kafka_conf_set_log_cb(conf, NULL);
    Test test = { .producer = rd_kafka_new(RD_KAFKA_PRODUCER, conf, NULL, 0) };
    rd_kafka_mock_cluster_t *cluster = rd_kafka_mock_cluster_new(test.producer, 1);
    KafkaConfig config = { .brokers = rd_kafka_mock_cluster_bootstraps(cluster) };
    rd_kafka_brokers_add(test.producer, config.brokers);
    Fixture *fixture = fixture_new("id int4 key");
    fixture->source.envelope = ENVELOPE_FLAT;
    SourceDef sources[] = { fixture->source, fixture->source };
    ThreadPool *pool = thread_pool_new(3);
    wakeup_init(&test.wakeup);
    test.reader = reader_new(&config, sources, TOPIC_COUNT, &test.wakeup, &(Error){ 0 });
    reader_use_pool(test.reader, pool);
    for (size_t topic = 0; topic < TOPIC_COUNT; topic++) {
        rd_kafka_mock_topic_create(cluster, topic_names[topic], PARTITIONS, 1);
        topic_read_init(&test.reads[topic], reader_as_supplier(test.reader), topic);
        offsets_set(&test.next[topic], PARTITIONS - 1, 0);
        start_read(&test, topic);
    }

    produce(&test, BACKLOG, BACKLOG_EVENTS);
    for (uint64_t round = 1; round <= 5; round++) {
        test.holds_backlog = true;
        produce(&test, QUIET, 1);
        take_until(&test, QUIET, round);
        test.holds_backlog = false;
        take_until(&test, BACKLOG, round * BACKLOG_EVENTS / 5);
        if (round == 3) { /* with batches in the queue and in the pool */
            topic_read_stop(&test.reads[BACKLOG]);
            start_read(&test, BACKLOG);
        }
    }

    reader_free(test.reader);
    thread_pool_free(pool);
    for (size_t topic = 0; topic < TOPIC_COUNT; topic++)
        offsets_free(&test.next[topic]);
    wakeup_destroy(&test.wakeup);
    fixture_free(fixture);
    rd_kafka_mock_cluster_destroy(cluster);
    rd_kafka_destroy(test.producer);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_held_topic_stops_no_other_and_loses_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
