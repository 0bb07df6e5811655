/* Settings for librdkafka, and its log. */
#include "client.h"

#include "freshet/base/log.h"

/* Small fetches stay in the processor's cache between the socket and the decoder. */
static const KafkaProperty defaults[] = {
    { "client.id", "freshet" },
    { "max.partition.fetch.bytes", "262144" },
    { "queued.min.messages", "20000" },
    { "queued.max.messages.kbytes", "16384" },
    { "fetch.wait.max.ms", "100" },
    { "fetch.error.backoff.ms", "100" },
    { "reconnect.backoff.max.ms", "2000" },
    { "socket.keepalive.enable", "true" },
    { "socket.nagle.disable", "true" },
    { "log.connection.close", "false" },
};

/* Freshet's guarantees rest on these. */
static const KafkaProperty fixed[] = {
    { "isolation.level", "read_committed" }, { "auto.offset.reset", "error" },
    { "enable.auto.commit", "false" },       { "enable.auto.offset.store", "false" },
    { "enable.partition.eof", "true" },      { "allow.auto.create.topics", "false" },
};

static void write_log(const rd_kafka_t *client, int level, const char *facility, const char *text)
{
    enum { SYSLOG_WARNING = 4 };
    (void)client, (void)facility;
    log_write(level <= SYSLOG_WARNING ? LOG_WARNING : LOG_INFO, "Kafka: %s", text);
}

/* The log has said it already; without this callback, librdkafka would say it twice. */
static void ignore_error(rd_kafka_t *client, int code, const char *reason, void *context)
{
    (void)client, (void)code, (void)reason, (void)context;
}

static bool set(rd_kafka_conf_t *conf, KafkaProperty property, Error *err)
{
    /* librdkafka's own message would quote the value, which may be a secret. */
    switch (rd_kafka_conf_set(conf, property.name, property.value, NULL, 0)) {
    case RD_KAFKA_CONF_OK:
        return true;
    case RD_KAFKA_CONF_UNKNOWN:
        return error_set(err, SQLSTATE_CONFIG_FILE_ERROR,
                         "kafka.properties: librdkafka %s has no setting \"%s\"",
                         rd_kafka_version_str(), property.name);
    default:
        return error_set(err, SQLSTATE_CONFIG_FILE_ERROR,
                         "kafka.properties: librdkafka does not accept the value of \"%s\"",
                         property.name);
    }
}

static bool set_users(rd_kafka_conf_t *conf, KafkaProperty property, Error *err)
{
    for (size_t i = 0; i < COUNT_OF(fixed); i++) {
        if (strcmp(property.name, fixed[i].name) == 0 &&
            strcmp(property.value, fixed[i].value) != 0)
            return error_set(err, SQLSTATE_CONFIG_FILE_ERROR,
                             "kafka.properties: \"%s\" must stay \"%s\" for results to be exact",
                             fixed[i].name, fixed[i].value);
    }
    return set(conf, property, err);
}

static bool configure(rd_kafka_conf_t *conf, const KafkaConfig *config, Error *err)
{
    bool ok = set(conf, (KafkaProperty){ "bootstrap.servers", config->brokers }, err);
    for (size_t i = 0; ok && i < COUNT_OF(defaults); i++)
        ok = set(conf, defaults[i], err);
    /* Known from librdkafka 2.2.0; consumer.c makes up for it before that. */
    rd_kafka_conf_set(conf, "fetch.queue.backoff.ms", "5", NULL, 0);
    for (size_t i = 0; ok && i < config->property_count; i++)
        ok = set_users(conf, config->properties[i], err);
    for (size_t i = 0; ok && i < COUNT_OF(fixed); i++)
        ok = set(conf, fixed[i], err);
    return ok;
}

rd_kafka_t *client_new(const KafkaConfig *config, bool speaks, Error *err)
{
    rd_kafka_conf_t *conf = rd_kafka_conf_new();
    rd_kafka_conf_set_log_cb(conf, speaks ? write_log : NULL);
    rd_kafka_conf_set_error_cb(conf, ignore_error);
    rd_kafka_t *client = NULL;
    if (configure(conf, config, err)) {
        char cause[512];
        client = rd_kafka_new(RD_KAFKA_CONSUMER, conf, cause, sizeof cause);
        if (!client)
            error_fill(err, SQLSTATE_CONFIG_FILE_ERROR, "kafka.properties: %s", cause);
    }
    if (!client)
        rd_kafka_conf_destroy(conf);
    return client;
}
