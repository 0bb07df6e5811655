/* Interprets the settings of each upstream database. Errors never quote a conninfo or a URL. */
#include "upstream_settings.h"

#include <stdlib.h>
#include <strings.h>

#include "freshet/catalog/name.h"

enum {
    DEFAULT_RECONCILE_MS = 24 * 60 * 60 * 1000,
    DEFAULT_ROWS_PER_SECOND = 100000,
    LEAST_ROWS_PER_SECOND = 100
};

void upstream_config_add(Arena *arena, UpstreamConfigs *configs)
{
    *ARENA_PUSH(arena, configs->items, configs->count) =
        (UpstreamConfig){ .reconcile_every_ms = DEFAULT_RECONCILE_MS,
                          .rows_per_second = DEFAULT_ROWS_PER_SECOND };
}

static bool set_reconcile_every(UpstreamConfig *upstream, const char *text, Error *err)
{
    upstream->reconcile_every_ms = RECONCILE_NEVER;
    if (strcasecmp(text, "never") == 0 ||
        config_parse_duration(text, &upstream->reconcile_every_ms, err))
        return true;
    error_hint(err, "Write a duration, such as \"24 hours\", or \"never\".");
    return false;
}

static bool set_rate(UpstreamConfig *upstream, const char *text, Error *err)
{
    char *end;
    upstream->rows_per_second = strtoll(text, &end, 10);
    return (!*end && upstream->rows_per_second >= LEAST_ROWS_PER_SECOND) ||
           error_set(err, SQLSTATE_INVALID_PARAMETER,
                     "upstream.rows_per_second must be a whole number of at least %d",
                     LEAST_ROWS_PER_SECOND);
}

bool upstream_config_set(UpstreamConfigs *configs, const char *setting, const char *text,
                         Error *err)
{
    UpstreamConfig *upstream = &configs->items[configs->count - 1];
    const char *name = name_last_part(setting);
    if (strcmp(name, "reconcile_every") == 0)
        return set_reconcile_every(upstream, text, err);
    if (strcmp(name, "rows_per_second") == 0)
        return set_rate(upstream, text, err);
    if (strcmp(name, "topic_prefix") == 0) {
        upstream->topic_prefix = text;
        return topic_check("topic prefix", text, TOPIC_MAX_BYTES, err);
    }
    if (strcmp(name, "password") == 0) {
        upstream->password = text;
        return true;
    }
    *(strcmp(name, "connector") == 0 ? &upstream->connector_url : &upstream->conninfo) = text;
    return *text || error_set(err, SQLSTATE_INVALID_PARAMETER, "%s cannot be empty", setting);
}

static bool check_database(const UpstreamConfigs *configs, size_t index, Error *err)
{
    const UpstreamConfig *upstream = &configs->items[index];
    if (!upstream->conninfo)
        return error_set(err, SQLSTATE_CONFIG_FILE_ERROR, "upstream.conninfo is missing");
    if (configs->count > 1 && !upstream->topic_prefix)
        return error_set(err, SQLSTATE_CONFIG_FILE_ERROR,
                         "with several upstream databases, each needs a topic_prefix");
    for (size_t i = 0; i < index; i++) {
        if (strcmp(configs->items[i].topic_prefix, upstream->topic_prefix) == 0)
            return error_set(err, SQLSTATE_CONFIG_FILE_ERROR,
                             "two upstream databases have the topic_prefix \"%s\"",
                             upstream->topic_prefix);
    }
    return true;
}

bool upstream_config_finish(const Config *config, Error *err)
{
    for (size_t i = 0; i < config->upstreams.count; i++) {
        if (!check_database(&config->upstreams, i, err)) {
            error_context(err, "%s", config->path);
            return false;
        }
    }
    return true;
}
