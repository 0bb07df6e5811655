/* Generates the worker file. It holds placeholders for passwords, and never a password. */
#include "init_internal.h"

#include <stdlib.h>

#include "freshet/base/log.h"
#include "freshet/catalog/name.h"

#define DEFAULT_BROKERS "127.0.0.1:9092"
#define DEFAULT_TARGET "dbname=analytics"

/* The silence that the worker allows by default must leave room for a few heartbeats. */
enum { DEFAULT_SILENCE_MS = 5 * 60 * 1000, HEARTBEATS_PER_SILENCE = 3 };

static int64_t heartbeat_interval_ms(const Connector *connector)
{
    const json_t *value = json_object_get(connector->settings, "heartbeat.interval.ms");
    return json_is_string(value) ? strtol(json_string_value(value), NULL, 10) % INT32_MAX
                                 : json_integer_value(value) % INT32_MAX;
}

static const char *own_topic(Arena *arena, const Connector *connector, const char *first,
                             const char *second)
{
    const char *delimiter = connector_setting(connector, "topic.delimiter", ".");
    const char *topic = arena_printf(arena, "%s%s%s", first, delimiter, second);
    return strstr(topic, "${") ? NULL : connector_route(arena, connector, topic);
}

static const char *transaction_topic(InitJob *job, const Capture *capture)
{
    Arena *arena = &job->arena;
    const Connector *connector = &capture->connector;
    if (!connector_setting_is(connector, "provide.transaction.metadata", "", "true"))
        return NULL;
    const char *flattener = connector_transform(arena, connector, "ExtractNewRecordState");
    const char *fields =
        flattener ? connector_setting(connector, arena_printf(arena, "%sadd.fields", flattener), "")
                  : NULL;
    if (fields && !(strstr(fields, "transaction.id") && strstr(fields, "data_collection_order"))) {
        log_write(LOG_INFO, "the transaction topic is not used, since the flattening transform "
                            "lacks add.fields=transaction.id,transaction.data_collection_order");
        return NULL;
    }
    return own_topic(arena, connector, capture->prefix,
                     connector_setting(connector, "topic.transaction", "transaction"));
}

void worker_file_plan(InitJob *job)
{
    const Capture *first = &job->captures[0];
    const Connector *connector = &first->connector;
    KafkaConfig *kafka = &job->config.kafka;
    Error unknown = { 0 };
    if (first->found.collation &&
        !collation_open(&job->arena, first->found.collation, &job->config.collation, &unknown))
        log_error(LOG_WARNING, &unknown, "text will sort as in the target");
    error_clear(&unknown);
    if (!(kafka->topic_prefix = first->prefix))
        return;
    kafka->transaction_topic = transaction_topic(job, first);
    /* One connector's heartbeats say nothing of another's. */
    if (job->capture_count == 1 && heartbeat_interval_ms(connector) > 0) {
        const char *start =
            connector_setting(connector, "heartbeat.topics.prefix", "__debezium-heartbeat");
        kafka->heartbeat_topic = connector_literal(connector, "topic.heartbeat.name");
        if (!kafka->heartbeat_topic)
            kafka->heartbeat_topic = own_topic(
                &job->arena, connector,
                connector_setting(connector, "topic.heartbeat.prefix", start), first->prefix);
        kafka->max_silence_ms = HEARTBEATS_PER_SILENCE * heartbeat_interval_ms(connector);
    }
}

/*
 * Returns where the password in the connector's URL begins, and sets `end`; or NULL if there is
 * none to hide. A user's name that stands alone may be a token.
 */
static const char *url_password(const Capture *capture, const char **end)
{
    const char *url = capture->typed_url ? capture->typed_url : capture->connector.url;
    const char *login = url ? strstr(url, "://") + 3 : "";
    *end = strrchr(login, '@');
    if (!*end || (*end > login && (*end)[-1] == '}' && capture->typed_url))
        return NULL;
    const char *colon = memchr(login, ':', (size_t)(*end - login));
    return colon ? colon + 1 : login;
}

static const char *placeholder(InitJob *job, const Capture *capture, const char *name)
{
    return arena_printf(&job->arena, "${env:%s}", capture_variable(job, capture, name));
}

static const char *written_url(InitJob *job, const Capture *capture)
{
    const char *url = capture->typed_url ? capture->typed_url : capture->connector.url, *end;
    const char *password = url_password(capture, &end);
    if (!password)
        return url;
    return arena_printf(&job->arena, "%.*s%s%s", (int)(password - url), url,
                        placeholder(job, capture, "CONNECT_PASSWORD"), end);
}

static void put_setting(Arena *arena, const char *before, const char *name, const char *value,
                        Buf *out)
{
    if (value)
        buf_printf(out, "%s%s = %s;", before, name, conf_quoted(arena, value));
}

/* `gap` separates the settings. */
static void put_database(InitJob *job, const Capture *capture, bool with_prefix, const char *gap,
                         Buf *out)
{
    Arena *arena = &job->arena;
    put_setting(arena, gap, "topic_prefix", with_prefix ? capture->prefix : NULL, out);
    put_setting(arena, gap, "conninfo", capture->login.conninfo, out);
    put_setting(arena, gap, "password",
                capture->login.password ? placeholder(job, capture, "UPSTREAM_PASSWORD") : NULL,
                out);
    put_setting(arena, gap, "connector", written_url(job, capture), out);
}

static void put_upstream(InitJob *job, Buf *out)
{
    bool is_list = job->capture_count > 1;
    size_t count = 0;
    EACH_CAPTURE (capture, job) {
        if (!capture->login.conninfo)
            continue;
        if (count++)
            buf_put_str(out, ", {");
        else
            buf_printf(out,
                       "# The worker reads the source database, to notice and repair what Debezium "
                       "does not report.\nupstream = %s{",
                       is_list ? "( " : "");
        put_database(job, capture, is_list, "\n    ", out);
        buf_put_str(out, "\n}");
    }
    if (count)
        buf_put_str(out, is_list ? " );\n\n" : ";\n\n");
}

static void put_kafka(InitJob *job, const char *prefix, Buf *out)
{
    Arena *arena = &job->arena;
    const KafkaConfig *kafka = &job->config.kafka;
    buf_printf(out,
               "kafka = {\n"
               "    brokers = %s;\n"
               "    topic_prefix = %s;  # the Debezium connector's topic.prefix\n"
               "    %sschema_registry = %s;  # for Avro",
               conf_quoted(arena, job->brokers ? job->brokers : DEFAULT_BROKERS),
               conf_quoted(arena, prefix), job->registry ? "" : "# ",
               conf_quoted(arena, job->registry ? job->registry : "http://127.0.0.1:8081"));
    put_setting(arena, "\n    ", "transaction_topic", kafka->transaction_topic, out);
    put_setting(arena, "\n    ", "heartbeat_topic", kafka->heartbeat_topic, out);
    if (kafka->heartbeat_topic && kafka->max_silence_ms > DEFAULT_SILENCE_MS)
        buf_printf(out, "\n    max_silence = \"%lld ms\";", (long long)kafka->max_silence_ms);
    buf_put_str(out, "\n};\n\n");
}

const char *worker_file_text(InitJob *job)
{
    Arena *arena = &job->arena;
    const char *prefix = job->captures[0].prefix ? job->captures[0].prefix : "shop";
    const char *target = args_get(job->args, "target");
    Buf out = { 0 };
    buf_printf(&out,
               "# The worker file. Relative paths start from its folder.\n"
               "\n"
               "name = %s;\n"
               "definitions = [ \"sources.d\", \"tables.d\" ];\n",
               conf_quoted(arena, strlen(prefix) <= NAME_MAX_BYTES ? prefix : "freshet"));
    if (job->config.collation)
        buf_printf(&out, "collation = %s;  # the source database's default\n",
                   conf_quoted(arena, job->captures[0].found.collation));
    buf_put_byte(&out, '\n');
    put_kafka(job, prefix, &out);
    put_upstream(job, &out);
    buf_printf(
        &out,
        "# The database for the dynamic tables. For a password, add "
        "password=${env:TARGET_PASSWORD}.\n"
        "target = { conninfo = %s; };\n"
        "\n"
        "state = { dir = \"state\"; memory = \"1GB\"; };\n"
        "\n"
        "# For the console, and commands such as freshet sql. Kafka Connect usually has 8083.\n"
        "http = { listen = \"127.0.0.1:8084\"; };\n",
        conf_quoted(arena, target ? target : DEFAULT_TARGET));
    const char *text = arena_string(arena, buf_bytes(&out));
    buf_free(&out);
    return text;
}

static bool worker_has_database(const InitJob *job, const Capture *capture)
{
    const Config *config = &job->config;
    for (size_t i = 0; i < config->upstreams.count; i++) {
        const char *prefix = config->upstreams.items[i].topic_prefix;
        prefix = prefix ? prefix : config->kafka.topic_prefix;
        if (!prefix || strcmp(prefix, capture->prefix) == 0)
            return true;
    }
    return job->upstreams_unknown;
}

static void advise_on_database(InitJob *job, const Capture *capture)
{
    if (job->has_worker) {
        Buf group = { 0 };
        bool is_list = job->capture_count > 1 || job->config.upstreams.count;
        put_database(job, capture, is_list, " ", &group);
        log_write(LOG_WARNING,
                  "so that the worker can repair what Debezium does not report, add to \"%s\": "
                  "upstream = %s{%s }%s;",
                  job->worker_path, is_list ? "( ..., " : "", buf_str(&group), is_list ? " )" : "");
        buf_free(&group);
    }
    const char *end;
    if (capture->login.password)
        log_write(LOG_INFO,
                  "before freshet run, set the environment variable %s to the password of "
                  "the database behind \"%s\"",
                  capture_variable(job, capture, "UPSTREAM_PASSWORD"), capture->prefix);
    if (url_password(capture, &end))
        log_write(LOG_INFO,
                  "before freshet run, set the environment variable %s to Kafka Connect's "
                  "password, as it stands in the URL",
                  capture_variable(job, capture, "CONNECT_PASSWORD"));
}

void worker_file_advise(InitJob *job)
{
    EACH_CAPTURE (capture, job) {
        if (capture->login.conninfo && !worker_has_database(job, capture))
            advise_on_database(job, capture);
        else if (!capture->login.conninfo)
            log_write(LOG_INFO, "topics show neither partitions, nor generated columns, nor types "
                                "such as citext and inet. --from does, and lets the worker repair "
                                "what Debezium does not report");
    }
    if (!job->has_worker && !job->brokers)
        log_write(LOG_INFO, "check kafka.brokers: " DEFAULT_BROKERS " is only a default");
    if (!job->has_worker && !args_get(job->args, "target"))
        log_write(LOG_INFO, "check target.conninfo: " DEFAULT_TARGET " is only a default");
}
