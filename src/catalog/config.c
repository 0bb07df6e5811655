/* The settings of the worker file: a function that checks and stores each, and their table. */
#include "freshet/catalog/config.h"

#include <stdlib.h>

#include <unistd.h>

#include "config_settings.h"
#include "enum_value.h"
#include "freshet/base/suggest.h"
#include "freshet/catalog/http.h"
#include "freshet/catalog/name.h"
#include "freshet/catalog/placeholder.h"
#include "freshet/types/zone.h"
#include "registry_internal.h"
#include "upstream_settings.h"

static bool require_text(const char *text, Error *err)
{
    return *text || error_set(err, SQLSTATE_INVALID_PARAMETER, "the value cannot be empty");
}

static bool set_name(ConfigLoader *loader, const char *text, Error *err)
{
    loader->config->name = text;
    return topic_check("name", text, NAME_MAX_BYTES, err);
}

static bool add_definitions(ConfigLoader *loader, const char *text, Error *err)
{
    Config *config = loader->config;
    const char *path = path_beside(loader->arena, config->path, text);
    *ARENA_PUSH(loader->arena, config->definitions, config->definition_count) = path;
    if (!require_text(text, err))
        return false;
    if (access(path, R_OK) != 0) {
        error_fill_system(err, "cannot open \"%s\"", path);
        error_hint(err, "It must be a file or a folder. A relative path starts from the worker "
                        "file's folder.");
        return false;
    }
    return true;
}

static bool set_timezone(ConfigLoader *loader, const char *text, Error *err)
{
    return zone_load(loader->arena, text, &loader->config->zone, err);
}

static bool set_collation(ConfigLoader *loader, const char *text, Error *err)
{
    return collation_open(loader->arena, text, &loader->config->collation, err);
}

bool config_parse_threads(const char *text, size_t *threads, Error *err)
{
    char *end;
    long count = strtol(text, &end, 10);
    if (*end || count < 1 || count > MAX_THREADS) {
        error_fill(err, SQLSTATE_INVALID_PARAMETER, "invalid number of threads \"%.80s\"", text);
        error_hint(err, "Give a whole number from 1 to %d, or leave it out to use every core.",
                   MAX_THREADS);
        return false;
    }
    *threads = (size_t)count;
    return true;
}

static bool set_threads(ConfigLoader *loader, const char *text, Error *err)
{
    return config_parse_threads(text, &loader->config->threads, err);
}

static bool set_brokers(ConfigLoader *loader, const char *text, Error *err)
{
    loader->config->kafka.brokers = text;
    return require_text(text, err);
}

static bool set_topic_prefix(ConfigLoader *loader, const char *text, Error *err)
{
    loader->config->kafka.topic_prefix = text;
    return topic_check("topic prefix", text, TOPIC_MAX_BYTES, err);
}

static bool set_transaction_topic(ConfigLoader *loader, const char *text, Error *err)
{
    loader->config->kafka.transaction_topic = text;
    return topic_check("transaction topic", text, TOPIC_MAX_BYTES, err);
}

static bool set_heartbeat_topic(ConfigLoader *loader, const char *text, Error *err)
{
    loader->config->kafka.heartbeat_topic = text;
    return topic_check("heartbeat topic", text, TOPIC_MAX_BYTES, err);
}

static bool set_max_silence(ConfigLoader *loader, const char *text, Error *err)
{
    return config_parse_duration(text, &loader->config->kafka.max_silence_ms, err);
}

static bool add_property(ConfigLoader *loader, const char *text, Error *err)
{
    KafkaConfig *kafka = &loader->config->kafka;
    const char *name = text + strspn(text, " ");
    size_t len = strspn(name, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-");
    const char *sign = name + len + strspn(name + len, " ");
    if (len == 0 || *sign != '=') {
        error_fill(err, SQLSTATE_INVALID_PARAMETER, "invalid entry in kafka.properties");
        error_hint(err, "Write each as \"name=value\".");
        return false;
    }
    *ARENA_PUSH(loader->arena, kafka->properties, kafka->property_count) = (KafkaProperty){
        .name = arena_string(loader->arena, bytes_of(name, len)),
        /* Spaces are padding in "name = value", but in "name= value" they belong to the value. */
        .value = sign + 1 + (sign == name + len ? 0 : strspn(sign + 1, " ")),
    };
    if (!kafka->token) {
        kafka->token = ARENA_NEW(loader->arena, KafkaToken, 1);
        pthread_mutex_init(&kafka->token->mutex, NULL);
    }
    return true;
}

/* librdkafka accepts both sasl.mechanism and sasl.mechanisms. */
const char *kafka_sasl_mechanism(const KafkaConfig *config)
{
    for (size_t i = config->property_count; i-- > 0;) {
        if (bytes_starts_with(bytes_str(config->properties[i].name), bytes_str("sasl.mechanism")))
            return config->properties[i].value;
    }
    return NULL;
}

static bool set_registry(ConfigLoader *loader, const char *text, Error *err)
{
    return registry_config_set(loader->arena, loader->config, loader->setting, text, err);
}

static bool set_conninfo(ConfigLoader *loader, const char *text, Error *err)
{
    (void)err;
    loader->config->conninfo = text;
    return true;
}

static bool set_upstream(ConfigLoader *loader, const char *text, Error *err)
{
    return upstream_config_set(&loader->config->upstreams, loader->setting, text, err);
}

static bool read_count(const ConfigLoader *loader, const char *text, long min, long max,
                       size_t *count, Error *err)
{
    char *end;
    long number = strtol(text, &end, 10);
    *count = (size_t)number;
    return (!*end && number >= min && number <= max) ||
           error_set(err, SQLSTATE_INVALID_PARAMETER, "%s must be a number from %ld to %ld",
                     loader->setting, min, max);
}

static bool set_history_size(ConfigLoader *loader, const char *text, Error *err)
{
    return read_count(loader, text, 1, 1000000, &loader->config->history_size, err);
}

static bool set_refresh_connections(ConfigLoader *loader, const char *text, Error *err)
{
    return read_count(loader, text, 2, 1000, &loader->config->refresh_connections, err);
}

static bool set_state_dir(ConfigLoader *loader, const char *text, Error *err)
{
    loader->config->state_dir = path_beside(loader->arena, loader->config->path, text);
    return require_text(text, err);
}

static bool set_state_memory(ConfigLoader *loader, const char *text, Error *err)
{
    return config_parse_size(text, &loader->config->state_memory, err);
}

static bool set_checkpoint_interval(ConfigLoader *loader, const char *text, Error *err)
{
    return config_parse_duration(text, &loader->config->checkpoint_interval_ms, err);
}

static bool set_backup(ConfigLoader *loader, const char *text, Error *err)
{
    static const EnumValues choices = { .words = { "auto", "on", "off" } };
    int index;
    if (!enum_value_parse(&choices, "state.backup", text, &index, err))
        return false;
    loader->config->backup = (BackupMode)index;
    return true;
}

static HttpConfig *http_of(ConfigLoader *loader)
{
    if (!loader->config->http)
        loader->config->http = http_config_new(loader->arena);
    return loader->config->http;
}

static bool set_listen(ConfigLoader *loader, const char *text, Error *err)
{
    return http_set_listen(loader->arena, http_of(loader), text, err);
}

static bool set_token(ConfigLoader *loader, const char *text, Error *err)
{
    http_of(loader)->token = text;
    return http_check_token(text, err);
}

static bool set_http_certificate(ConfigLoader *loader, const char *text, Error *err)
{
    http_of(loader)->certificate_file = path_beside(loader->arena, loader->config->path, text);
    return require_text(text, err);
}

static bool set_http_key(ConfigLoader *loader, const char *text, Error *err)
{
    http_of(loader)->key_file = path_beside(loader->arena, loader->config->path, text);
    return require_text(text, err);
}

static bool set_http_ca(ConfigLoader *loader, const char *text, Error *err)
{
    http_of(loader)->ca_file = path_beside(loader->arena, loader->config->path, text);
    return require_text(text, err);
}

static bool add_allowed_host(ConfigLoader *loader, const char *text, Error *err)
{
    return http_allow_host(loader->arena, http_of(loader), text, err);
}

static bool add_allowed_placeholder(ConfigLoader *loader, const char *text, Error *err)
{
    return http_allow_placeholder(loader->arena, http_of(loader), text, err);
}

static bool set_max_body(ConfigLoader *loader, const char *text, Error *err)
{
    return config_parse_size(text, &http_of(loader)->max_body_bytes, err);
}

static bool set_cluster(ConfigLoader *loader, const char *text, Error *err)
{
    return boolean_parse("cluster.enable", text, &loader->config->cluster, err);
}

static bool set_advertise(ConfigLoader *loader, const char *text, Error *err)
{
    int port = 0;
    loader->config->advertised_url = text;
    return (http_split_authority(loader->arena, text, &port) && port) ||
           error_set(err, SQLSTATE_INVALID_PARAMETER, "cluster.advertise must be HOST:PORT");
}

static bool set_log_format(ConfigLoader *loader, const char *text, Error *err)
{
    static const EnumValues choices = { .words = { "text", "json" } };
    int index = 0;
    bool ok = enum_value_parse(&choices, "log.format", text, &index, err);
    loader->config->logs_json = index == 1;
    return ok;
}

static bool set_log_level(ConfigLoader *loader, const char *text, Error *err)
{
    return log_parse_level(text, &loader->config->log_level, err);
}

static const ConfigSetting settings[] = {
    { .name = "name", .set = set_name },
    { .name = "definitions", .set = add_definitions, .kind = CONF_LIST },
    { .name = "timezone", .set = set_timezone },
    { .name = "collation", .set = set_collation },
    { .name = "threads", .set = set_threads },
    { .name = "kafka", .kind = CONF_GROUP },
    { .name = "kafka.brokers", .set = set_brokers },
    { .name = "kafka.topic_prefix", .set = set_topic_prefix },
    { .name = "kafka.properties", .set = add_property, .kind = CONF_LIST, .secret = true },
    { .name = "kafka.schema_registry", .set = set_registry, .secret = true },
    { .name = "kafka.transaction_topic", .set = set_transaction_topic },
    { .name = "kafka.heartbeat_topic", .set = set_heartbeat_topic },
    { .name = "kafka.max_silence", .set = set_max_silence },
    { .name = "registry", .kind = CONF_GROUP },
    { .name = "registry.user", .set = set_registry, .secret = true },
    { .name = "registry.password", .set = set_registry, .secret = true },
    { .name = "registry.token", .set = set_registry, .secret = true },
    { .name = "registry.ca_file", .set = set_registry },
    { .name = "registry.certificate_file", .set = set_registry },
    { .name = "registry.key_file", .set = set_registry },
    { .name = "registry.id_kind", .set = set_registry },
    { .name = "registry.id_bytes", .set = set_registry },
    { .name = "target", .kind = CONF_GROUP },
    { .name = "target.conninfo", .set = set_conninfo, .secret = true },
    { .name = "target.history_size", .set = set_history_size },
    { .name = "target.refresh_connections", .set = set_refresh_connections },
    { .name = "upstream", .kind = CONF_GROUP },
    { .name = "upstream.conninfo", .set = set_upstream, .secret = true },
    { .name = "upstream.password", .set = set_upstream, .secret = true },
    { .name = "upstream.connector", .set = set_upstream, .secret = true },
    { .name = "upstream.topic_prefix", .set = set_upstream },
    { .name = "upstream.reconcile_every", .set = set_upstream },
    { .name = "upstream.rows_per_second", .set = set_upstream },
    { .name = "state", .kind = CONF_GROUP },
    { .name = "state.dir", .set = set_state_dir },
    { .name = "state.memory", .set = set_state_memory },
    { .name = "state.checkpoint_interval", .set = set_checkpoint_interval },
    { .name = "state.backup", .set = set_backup },
    { .name = "http", .kind = CONF_GROUP },
    { .name = "http.listen", .set = set_listen },
    { .name = "http.token", .set = set_token, .secret = true },
    { .name = "http.certificate_file", .set = set_http_certificate },
    { .name = "http.key_file", .set = set_http_key },
    { .name = "http.ca_file", .set = set_http_ca },
    { .name = "http.allowed_hosts", .set = add_allowed_host, .kind = CONF_LIST },
    { .name = "http.allowed_placeholders", .set = add_allowed_placeholder, .kind = CONF_LIST },
    { .name = "http.max_body", .set = set_max_body },
    { .name = "cluster", .kind = CONF_GROUP },
    { .name = "cluster.enable", .set = set_cluster },
    { .name = "cluster.advertise", .set = set_advertise },
    { .name = "log", .kind = CONF_GROUP },
    { .name = "log.format", .set = set_log_format },
    { .name = "log.level", .set = set_log_level },
};

const ConfigSetting *config_find_setting(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(settings); i++) {
        if (strcmp(settings[i].name, name) == 0)
            return &settings[i];
    }
    return NULL;
}

const ConfigSetting *config_nearest_setting(const char *name)
{
    Suggestion suggestion = { .typed = name_last_part(name) };
    const ConfigSetting *nearest = NULL;
    for (size_t i = 0; i < COUNT_OF(settings); i++) {
        suggestion_offer(&suggestion, name_last_part(settings[i].name));
        if (suggestion.best == name_last_part(settings[i].name))
            nearest = &settings[i];
    }
    return nearest;
}
