/* Configures librdkafka for each kind of client, and passes on its log. */
#include "client.h"

#include "freshet/base/log.h"
#include "oauth.h"

typedef struct PropertyList {
    const KafkaProperty *list;
    size_t count;
} PropertyList;

/*
 * The settings of one kind of client. Users may change the defaults, but not the fixed ones, on
 * which Freshet's guarantees rest.
 */
typedef struct ClientRole {
    rd_kafka_type_t type;
    PropertyList defaults;
    PropertyList fixed;
    KafkaProperty override; /* if it has a name, it overrides all others */
} ClientRole;

static const KafkaProperty shared_defaults[] = {
    { "client.id", "freshet" },
    { "reconnect.backoff.max.ms", "2000" },
    { "socket.keepalive.enable", "true" },
    { "socket.nagle.disable", "true" },
    { "log.connection.close", "false" },
};

/* Small fetches stay in the processor's cache between the socket and the decoder. */
static const KafkaProperty consumer_defaults[] = {
    { "max.partition.fetch.bytes", "262144" }, { "queued.min.messages", "20000" },
    { "queued.max.messages.kbytes", "16384" }, { "fetch.wait.max.ms", "100" },
    { "fetch.error.backoff.ms", "100" },       { "check.crcs", "true" },
};

static const KafkaProperty consumer_fixed[] = {
    { "isolation.level", "read_committed" }, { "auto.offset.reset", "error" },
    { "enable.auto.commit", "false" },       { "enable.auto.offset.store", "false" },
    { "enable.partition.eof", "true" },      { "allow.auto.create.topics", "false" },
};

/*
 * The size limit is high, so that the broker decides how large a record may be. A build is one
 * transaction, so transactions get the longest timeout that a broker allows by default.
 */
static const KafkaProperty producer_defaults[] = {
    { "compression.type", "lz4" },
    { "message.max.bytes", "33554432" },
    { "queue.buffering.max.kbytes", "32768" },
    { "message.timeout.ms", "30000" },
    { "transaction.timeout.ms", "900000" },
    { "retry.backoff.ms", "20" },
};

/*
 * After a worker dies, its flows are reassigned when the session times out. Assignment topics stay
 * empty, so fetches can wait long.
 */
static const KafkaProperty member_defaults[] = {
    { "session.timeout.ms", "10000" },
    { "heartbeat.interval.ms", "1000" },
    { "topic.metadata.refresh.interval.ms", "5000" },
    { "fetch.wait.max.ms", "500" },
};

static const KafkaProperty member_fixed[] = {
    { "partition.assignment.strategy", "cooperative-sticky" },
    { "enable.auto.commit", "false" },
    { "allow.auto.create.topics", "false" },
};

static const KafkaProperty producer_fixed[] = {
    { "partitioner", "murmur2_random" },
    { "enable.idempotence", "true" },
    { "allow.auto.create.topics", "false" },
};

#define PROPERTY_LIST(list)                                                                        \
    {                                                                                              \
        (list), COUNT_OF(list)                                                                     \
    }

static const ClientRole consumer_role = { .type = RD_KAFKA_CONSUMER,
                                          .defaults = PROPERTY_LIST(consumer_defaults),
                                          .fixed = PROPERTY_LIST(consumer_fixed) };
/*
 * A fetch that is left over from reading one record must not delay the next read, so fetches wait
 * only briefly. A tiny queue would prevent such fetches, but librdkafka's own entries can fill
 * that, and it then sleeps for a second.
 */
static const ClientRole sampler_role = { .type = RD_KAFKA_CONSUMER,
                                         .defaults = PROPERTY_LIST(consumer_defaults),
                                         .fixed = PROPERTY_LIST(consumer_fixed),
                                         .override = { "fetch.wait.max.ms", "5" } };
static const ClientRole producer_role = { .type = RD_KAFKA_PRODUCER,
                                          .defaults = PROPERTY_LIST(producer_defaults),
                                          .fixed = PROPERTY_LIST(producer_fixed) };

static void write_log(const rd_kafka_t *client, int level, const char *facility, const char *text)
{
    enum { SYSLOG_WARNING = 4 };
    (void)client, (void)facility;
    log_write(level <= SYSLOG_WARNING ? LOG_WARNING : LOG_INFO, "Kafka: %s", text);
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

static bool set_all(rd_kafka_conf_t *conf, PropertyList properties, Error *err)
{
    bool ok = true;
    for (size_t i = 0; ok && i < properties.count; i++)
        ok = set(conf, properties.list[i], err);
    return ok;
}

static bool set_user_property(rd_kafka_conf_t *conf, KafkaProperty property, PropertyList fixed,
                              Error *err)
{
    for (const KafkaProperty *rule = fixed.list; rule < fixed.list + fixed.count; rule++) {
        if (strcmp(property.name, rule->name) == 0 && strcmp(property.value, rule->value) != 0)
            return error_set(err, SQLSTATE_CONFIG_FILE_ERROR,
                             "kafka.properties: \"%s\" must stay \"%s\" for results to be exact",
                             rule->name, rule->value);
    }
    if (strcmp(property.name, "transactional.id") == 0)
        return error_set(err, SQLSTATE_CONFIG_FILE_ERROR,
                         "kafka.properties: Freshet chooses \"transactional.id\" itself");
    return set(conf, property, err);
}

static bool configure(rd_kafka_conf_t *conf, const ClientRole *role, const KafkaConfig *config,
                      Error *err)
{
    bool ok = set(conf, (KafkaProperty){ "bootstrap.servers", config->brokers }, err) &&
              set_all(conf, (PropertyList){ shared_defaults, COUNT_OF(shared_defaults) }, err) &&
              set_all(conf, role->defaults, err);
    /*
     * This setting is new in librdkafka 2.2.0. For older versions, see keep_fetching in consumer.c.
     */
    rd_kafka_conf_set(conf, "fetch.queue.backoff.ms", "5", NULL, 0);
    for (size_t i = 0; ok && i < config->property_count; i++)
        ok = oauth_handles_property(config, config->properties[i].name) ||
             set_user_property(conf, config->properties[i], role->fixed, err);
    return ok && set_all(conf, role->fixed, err) &&
           (!role->override.name || set(conf, role->override, err));
}

/* Takes ownership of `conf`. */
static rd_kafka_t *open_client(rd_kafka_conf_t *conf, const ClientRole *role,
                               const KafkaConfig *config, void *owner, Error *err)
{
    Login *login = login_new(config, conf, owner, err);
    rd_kafka_t *client = NULL;
    if (login && configure(conf, role, config, err)) {
        char cause[512];
        client = rd_kafka_new(role->type, conf, cause, sizeof cause);
        if (!client)
            error_fill(err, SQLSTATE_CONFIG_FILE_ERROR, "kafka.properties: %s", cause);
    }
    if (!client) {
        rd_kafka_conf_destroy(conf);
        if (login)
            login_free(login);
        return NULL;
    }
    if (login_start(login, client, err))
        return client;
    client_free(client);
    return NULL;
}

/* A caller that has joined a group must close the consumer first. */
void client_free(rd_kafka_t *client)
{
    Login *login = rd_kafka_opaque(client);
    login_stop(login);
    rd_kafka_destroy_flags(client, RD_KAFKA_DESTROY_F_NO_CONSUMER_CLOSE);
    login_free(login);
}

rd_kafka_t *client_new(const KafkaConfig *config, bool logs_errors, Error *err)
{
    rd_kafka_conf_t *conf = rd_kafka_conf_new();
    rd_kafka_conf_set_log_cb(conf, logs_errors ? write_log : NULL);
    return open_client(conf, &consumer_role, config, NULL, err);
}

rd_kafka_t *client_new_sampler(const KafkaConfig *config, Error *err)
{
    rd_kafka_conf_t *conf = rd_kafka_conf_new();
    rd_kafka_conf_set_log_cb(conf, NULL);
    return open_client(conf, &sampler_role, config, NULL, err);
}

rd_kafka_t *client_new_grouped(const KafkaConfig *config, const char *group,
                               RebalanceCallback *rebalance, void *context, Error *err)
{
    rd_kafka_conf_t *conf = rd_kafka_conf_new();
    rd_kafka_conf_set_log_cb(conf, NULL);
    rd_kafka_conf_set_rebalance_cb(conf, rebalance);
    ClientRole role = { RD_KAFKA_CONSUMER, PROPERTY_LIST(member_defaults),
                        PROPERTY_LIST(member_fixed), .override = { "group.id", group } };
    return open_client(conf, &role, config, context, err);
}

rd_kafka_t *client_new_producer(const KafkaConfig *config, const char *transactional_id,
                                DeliveryReport *report, void *context, Error *err)
{
    rd_kafka_conf_t *conf = rd_kafka_conf_new();
    rd_kafka_conf_set_log_cb(conf, NULL);
    rd_kafka_conf_set_dr_msg_cb(conf, report);
    if (transactional_id)
        rd_kafka_conf_set(conf, "transactional.id", transactional_id, NULL, 0);
    return open_client(conf, &producer_role, config, context, err);
}

rd_kafka_resp_err_t client_look_up_topic(rd_kafka_t *client, const char *topic, size_t *partitions)
{
    enum { TIMEOUT_MS = 900 };
    rd_kafka_topic_t *handle = rd_kafka_topic_new(client, topic, NULL);
    if (!handle)
        return RD_KAFKA_RESP_ERR_TOPIC_EXCEPTION;
    const struct rd_kafka_metadata *metadata;
    rd_kafka_resp_err_t code = rd_kafka_metadata(client, 0, handle, &metadata, TIMEOUT_MS);
    rd_kafka_topic_destroy(handle);
    if (code)
        return code;
    code = metadata->topic_cnt ? metadata->topics[0].err : RD_KAFKA_RESP_ERR_LEADER_NOT_AVAILABLE;
    *partitions = code ? 0 : (size_t)metadata->topics[0].partition_cnt;
    for (size_t i = 0; i < *partitions; i++) {
        if (metadata->topics[0].partitions[i].leader < 0)
            code = RD_KAFKA_RESP_ERR_LEADER_NOT_AVAILABLE;
    }
    rd_kafka_metadata_destroy(metadata);
    return code;
}

void client_signal_wakeup(rd_kafka_t *client, void *wakeup)
{
    (void)client;
    wakeup_signal(wakeup);
}

/* Kafka takes the two special offsets in place of a time, and answers for all partitions. */
static rd_kafka_resp_err_t find_offsets(rd_kafka_t *client, const PartitionMap *partitions,
                                        size_t count, int64_t special_offset, Offsets *out)
{
    enum { TIMEOUT_MS = 3000 };
    rd_kafka_topic_partition_list_t *list = rd_kafka_topic_partition_list_new((int)count);
    for (size_t i = 0; i < count; i++) {
        TopicPartition place = partition_map_get(partitions, i);
        rd_kafka_topic_partition_list_add(list, place.topic, place.partition)->offset =
            special_offset;
    }
    rd_kafka_resp_err_t code = rd_kafka_offsets_for_times(client, list, TIMEOUT_MS);
    for (int i = 0; !code && i < list->cnt; i++) {
        const rd_kafka_topic_partition_t *answer = &list->elems[i];
        code = answer->err || answer->offset >= 0 ? answer->err
                                                  : RD_KAFKA_RESP_ERR_LEADER_NOT_AVAILABLE;
        offsets_set(out,
                    partitions->is_set
                        ? partition_map_find(partitions, answer->topic, answer->partition)
                        : (size_t)answer->partition,
                    answer->offset);
    }
    rd_kafka_topic_partition_list_destroy(list);
    return code;
}

rd_kafka_resp_err_t client_query_watermarks(rd_kafka_t *client, const PartitionMap *partitions,
                                            size_t count, Offsets *low, Offsets *high)
{
    if (count == 0)
        return RD_KAFKA_RESP_ERR_LEADER_NOT_AVAILABLE;
    rd_kafka_resp_err_t code =
        find_offsets(client, partitions, count, RD_KAFKA_OFFSET_BEGINNING, low);
    return code ? code : find_offsets(client, partitions, count, RD_KAFKA_OFFSET_END, high);
}
