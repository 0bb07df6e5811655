/*
 * Measures the benchmark's lower limit. It reads a topic from beginning to end as cheaply as
 * librdkafka allows, and discards the messages. No consumer built on that library can use less CPU.
 *
 * Usage: limit BROKERS TOPIC [PROPERTY=VALUE...]. Prints the number of messages read.
 *
 * Batches take the queue's lock once for many messages. Small fetches keep a reply in the CPU's
 * cache between the thread that parses it and the one that frees it.
 */
#include <librdkafka/rdkafka.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { BATCH_MESSAGES = 1000, BATCH_WAIT_MS = 10, REQUEST_TIMEOUT_MS = 30000 };

static const char *const SETTINGS[][2] = {
    { "group.id", "limit" },
    { "enable.auto.commit", "false" },
    { "enable.auto.offset.store", "false" },
    { "enable.partition.eof", "true" },
    { "isolation.level", "read_committed" },
    { "max.partition.fetch.bytes", "262144" },
    { "fetch.wait.max.ms", "10" },
};

static _Noreturn void die(const char *what, const char *why)
{
    (void)fprintf(stderr, "limit: %s: %s\n", what, why);
    _Exit(EXIT_FAILURE);
}

static void set_property(rd_kafka_conf_t *conf, const char *name, const char *value)
{
    char why[512];
    if (rd_kafka_conf_set(conf, name, value, why, sizeof why) != RD_KAFKA_CONF_OK)
        die(name, why);
}

/* `overrides` is a NULL-terminated list of PROPERTY=VALUE strings, which are split in place. */
static rd_kafka_t *open_consumer(const char *brokers, char **overrides)
{
    rd_kafka_conf_t *conf = rd_kafka_conf_new();
    set_property(conf, "bootstrap.servers", brokers);
    for (size_t i = 0; i < sizeof SETTINGS / sizeof SETTINGS[0]; i++)
        set_property(conf, SETTINGS[i][0], SETTINGS[i][1]);
    for (; *overrides; overrides++) {
        char *equals = strchr(*overrides, '=');
        if (!equals)
            die(*overrides, "expected PROPERTY=VALUE");
        *equals = '\0';
        set_property(conf, *overrides, equals + 1);
    }

    char why[512];
    rd_kafka_t *consumer = rd_kafka_new(RD_KAFKA_CONSUMER, conf, why, sizeof why);
    if (!consumer)
        die("cannot create a consumer", why);
    return consumer;
}

/* Starts every partition from its beginning, into one queue. Returns how many there are. */
static int start_partitions(rd_kafka_t *consumer, const char *name, rd_kafka_queue_t *queue)
{
    rd_kafka_topic_t *topic = rd_kafka_topic_new(consumer, name, NULL);
    if (!topic)
        die(name, rd_kafka_err2str(rd_kafka_last_error()));

    const rd_kafka_metadata_t *metadata = NULL;
    rd_kafka_resp_err_t err = rd_kafka_metadata(consumer, 0, topic, &metadata, REQUEST_TIMEOUT_MS);
    if (!err)
        err = metadata->topics[0].err;
    if (err)
        die(name, rd_kafka_err2str(err));

    int count = metadata->topics[0].partition_cnt;
    rd_kafka_metadata_destroy(metadata);
    for (int partition = 0; partition < count; partition++) {
        if (rd_kafka_consume_start_queue(topic, partition, RD_KAFKA_OFFSET_BEGINNING, queue) != 0)
            die(name, rd_kafka_err2str(rd_kafka_last_error()));
    }
    return count;
}

static size_t discard_to_end(rd_kafka_queue_t *queue, int partitions_left)
{
    rd_kafka_message_t *batch[BATCH_MESSAGES];
    size_t total = 0;

    while (partitions_left > 0) {
        ssize_t count = rd_kafka_consume_batch_queue(queue, BATCH_WAIT_MS, batch, BATCH_MESSAGES);
        for (ssize_t i = 0; i < count; i++) {
            if (!batch[i]->err)
                total++;
            else if (batch[i]->err == RD_KAFKA_RESP_ERR__PARTITION_EOF)
                partitions_left--;
            else
                die("cannot read", rd_kafka_message_errstr(batch[i]));
            rd_kafka_message_destroy(batch[i]);
        }
    }
    return total;
}

int main(int argc, char **argv)
{
    if (argc < 3)
        die("usage", "limit BROKERS TOPIC [PROPERTY=VALUE...]");

    rd_kafka_t *consumer = open_consumer(argv[1], argv + 3);
    rd_kafka_queue_t *queue = rd_kafka_queue_new(consumer);
    printf("%zu\n", discard_to_end(queue, start_partitions(consumer, argv[2], queue)));

    /* An orderly shutdown of the library would only add to the time. */
    _Exit(fflush(stdout) == 0 ? EXIT_SUCCESS : EXIT_FAILURE);
}
