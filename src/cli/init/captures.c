/* Finds out which databases and topic prefixes `freshet init` is about, and reads their tables. */
#include "init_internal.h"

#include <stdlib.h>

#include "freshet/base/log.h"
#include "freshet/catalog/name.h"
#include "freshet/catalog/placeholder.h"

static size_t count_flag(const InitJob *job, const char *name)
{
    size_t count = 0;
    while (args_get_nth(job->args, name, count))
        count++;
    return count;
}

static bool check_prefixes(const InitJob *job, const Capture *capture, Error *err)
{
    for (const Capture *other = job->captures; other < capture; other++) {
        if (other->prefix && strcmp(other->prefix, capture->prefix) == 0) {
            error_fill(err, SQLSTATE_INVALID_PARAMETER,
                       "two databases have the topic prefix \"%s\"", capture->prefix);
            error_hint(err, "Give a --topic-prefix or a --connector for each --from.");
            return false;
        }
    }
    return topic_check("topic prefix", capture->prefix, TOPIC_MAX_BYTES, err);
}

static bool read_flags(InitJob *job, size_t nth, Capture *capture, Error *err)
{
    const char *from = args_get_nth(job->args, "from", nth);
    const char *location = args_get_nth(job->args, "connector", nth);
    *capture = (Capture){ .prefix = args_get_nth(job->args, "topic-prefix", nth) };
    if (location && strstr(location, "${")) {
        capture->typed_url = strstr(location, "://") ? location : NULL;
        if (!(location = placeholders_expand(&job->arena, &job->config, true, location, err)))
            return false;
    }
    if ((from && !login_split(&job->arena, from, &capture->login, err)) ||
        (location && !connector_load(&job->arena, location, &capture->connector, err)))
        return false;
    if (!capture->prefix)
        capture->prefix = connector_literal(&capture->connector, "topic.prefix");
    if (!capture->prefix) /* its name before Debezium 2.0 */
        capture->prefix = connector_literal(&capture->connector, "database.server.name");
    return !capture->prefix || check_prefixes(job, capture, err);
}

bool captures_from_flags(InitJob *job, Error *err)
{
    static const char *const flags[] = { "from", "connector", "topic-prefix" };
    size_t count = 0;
    for (size_t i = 0; i < COUNT_OF(flags); i++) {
        size_t given = count_flag(job, flags[i]);
        if (given && count && given != count) {
            error_fill(err, SQLSTATE_INVALID_PARAMETER,
                       "--%s is given %zu time%s, for %zu database%s", flags[i], given,
                       given == 1 ? "" : "s", count, count == 1 ? "" : "s");
            error_hint(err, "Give each of --from, --connector and --topic-prefix once for every "
                            "database, in the same order, or not at all.");
            return false;
        }
        count = MAX(count, given);
    }
    for (size_t i = 0; i < count; i++) {
        if (!read_flags(job, i, ARENA_PUSH(&job->arena, job->captures, job->capture_count), err))
            return false;
    }
    return true;
}

void captures_from_worker(InitJob *job)
{
    const UpstreamConfigs *upstreams = &job->config.upstreams;
    for (size_t i = 0; i < upstreams->count; i++) {
        const UpstreamConfig *upstream = &upstreams->items[i];
        Capture *capture = ARENA_PUSH(&job->arena, job->captures, job->capture_count);
        *capture = (Capture){ .prefix = upstream->topic_prefix,
                              .login = { upstream->conninfo, upstream->password },
                              .connector.url = upstream->connector_url,
                              .in_worker_file = true };
    }
    if (!job->capture_count)
        *ARENA_PUSH(&job->arena, job->captures, job->capture_count) = (Capture){ 0 };
}

const char *capture_variable(InitJob *job, const Capture *capture, const char *name)
{
    size_t ordinal = (size_t)(capture - job->captures) + 1;
    bool adds_one = job->has_worker && !capture->in_worker_file;
    ordinal += adds_one ? job->config.upstreams.count : 0;
    return job->capture_count > 1 || ordinal > 1
               ? arena_printf(&job->arena, "%s_%zu", name, ordinal)
               : name;
}

/* Takes the database's address and user from the connector. Returns false if it has none. */
static bool take_connectors_login(InitJob *job, Capture *capture)
{
    const Connector *connector = &capture->connector;
    const char *scheme = connector_mysql_scheme(connector);
    const char *databases = connector_literal(connector, "database.include.list");
    const json_t *port = json_object_get(connector->settings, "database.port");
    DatabaseAddress address = {
        .mysql_scheme = scheme,
        .host = connector_literal(connector, "database.hostname"),
        .port = json_is_integer(port) ? arena_printf(&job->arena, "%lld", json_integer_value(port))
                                      : connector_literal(connector, "database.port"),
        .user = connector_literal(connector, "database.user"),
        .database = connector_literal(connector, "database.dbname"),
        .ssl_mode = connector_literal(connector, "database.sslmode"),
    };
    if (scheme) {
        const char *mode = connector_setting(connector, "database.ssl.mode", "");
        address.database = databases && !strpbrk(databases, ",\\.*+?[](){}|^$ ") ? databases : NULL;
        address.ssl_mode = strncmp(mode, "verify", strlen("verify")) == 0 ? "verify_identity"
                           : list_matches("required,trust", mode)         ? "required"
                                                                          : NULL;
    } else if (!strcasestr(connector_setting(connector, "connector.class", ""), "postgres") ||
               !address.database) {
        return false;
    }
    if (!address.host || !address.user)
        return false;
    const char *password = getenv(capture_variable(job, capture, "UPSTREAM_PASSWORD"));
    capture->login =
        (Login){ login_conninfo_of(&job->arena, &address),
                 password ? password : connector_literal(connector, "database.password") };
    return true;
}

static bool is_captured(const Connector *connector, const DiscoveredTable *table)
{
    bool found = connector_captures(connector, table->upstream);
    for (size_t i = 0; !found && table->sends_by_partition && i < table->partition_count; i++)
        found = connector_captures(connector, table->partitions[i].name);
    return found;
}

static bool read_database(InitJob *job, Capture *capture, Error *err)
{
    const Connector *connector = &capture->connector;
    DiscoveryOptions options = {
        .login = capture->login,
        .via_root = connector_setting_is(connector, "publish.via.partition.root", "", "true"),
    };
    if (connector->settings && connector_setting_is(connector, "plugin.name", "", "pgoutput"))
        options.publication = connector_setting(connector, "publication.name", "dbz_publication");
    else if (connector->settings)
        options.publication = ""; /* other plugins use none */
    if (!capture->in_worker_file)
        options.login.conninfo =
            placeholders_expand(&job->arena, &job->config, true, capture->login.conninfo, err);
    if (!options.login.conninfo || !discover_tables(&options, &job->arena, &capture->found, err))
        return false;
    DiscoveredTables captured = { 0 };
    capture->all_tables = capture->found.tables;
    EACH_TABLE (table, capture->all_tables) {
        if (is_captured(connector, table))
            *ARENA_PUSH(&job->arena, captured.items, captured.count) = *table;
    }
    capture->found.tables = captured;
    return true;
}

/* Adds what precedes the table's name in each of the topics that end with it. */
static void add_prefixes(Arena *arena, const TopicNames *topics, Name table, json_t *counts)
{
    const char *ending = topic_of_table(arena, "", table);
    for (size_t i = 0; i < topics->count; i++) {
        size_t len = strlen(topics->items[i]);
        if (len <= strlen(ending) || strcmp(topics->items[i] + len - strlen(ending), ending) != 0)
            continue;
        const char *prefix = arena_string(arena, bytes_of(topics->items[i], len - strlen(ending)));
        json_object_set_new(counts, prefix,
                            json_integer(json_integer_value(json_object_get(counts, prefix)) + 1));
    }
}

/* Takes the prefix under which Kafka has the most of the tables. The database's name wins a tie. */
static void guess_prefix(Arena *arena, Capture *capture, const TopicNames *topics)
{
    json_t *counts = json_object(), *count;
    EACH_TABLE (table, capture->found.tables) {
        add_prefixes(arena, topics, table->upstream, counts);
        for (size_t i = 0; i < table->partition_count; i++)
            add_prefixes(arena, topics, table->partitions[i].name, counts);
    }
    const char *database = capture->found.database ? capture->found.database : "mysql";
    const char *fallback = safe_name(arena, database), *best = fallback, *prefix;
    json_int_t most = json_integer_value(json_object_get(counts, best));
    bool is_tied = false;
    json_object_foreach(counts, prefix, count)
    {
        if (json_integer_value(count) < most || strcmp(prefix, fallback) == 0)
            continue;
        is_tied = json_integer_value(count) == most;
        best = is_tied ? best : arena_strdup(arena, prefix);
        most = json_integer_value(count);
    }
    capture->prefix = best;
    if (!most)
        log_write(LOG_WARNING, "check the topic prefix: \"%s\" is only the database's name", best);
    else if (is_tied)
        log_write(LOG_WARNING, "check the topic prefix: \"%s\" is one of several that fit", best);
    else
        log_write(LOG_INFO, "the tables' topics have the prefix \"%s\"", best);
    json_decref(counts);
}

/* Kafka is asked only for what it can add: the prefix, and the topics of former partitions. */
static TopicNames list_topics_if_useful(InitJob *job, const Capture *capture)
{
    bool is_useful = !capture->prefix;
    EACH_TABLE (table, capture->found.tables)
        is_useful |= table->sends_by_partition;
    TopicNames topics = { 0 };
    Error err = { 0 };
    if (is_useful && job->config.kafka.brokers &&
        !topics_list(&job->config.kafka, &job->arena, &topics, &err))
        log_error(LOG_WARNING, &err, "cannot list the topics");
    error_clear(&err);
    return topics;
}

static bool read_topics(InitJob *job, Capture *capture, Error *err)
{
    capture->login = (Login){ 0 };
    capture->found = (Discovery){ 0 };
    if (job->config.kafka.brokers && (capture->prefix || job->named[0]))
        return discover_topics(&job->config.kafka, capture->prefix, job->named, &job->arena,
                               &capture->found.tables, err);
    error_fill(err, SQLSTATE_INVALID_PARAMETER, "there are no topics to take columns from");
    error_hint(err, "Give the brokers, and the topic prefix or some topics' names; or use --from.");
    return false;
}

bool capture_find_tables(InitJob *job, Capture *capture, Error *err)
{
    Connector *connector = &capture->connector;
    if (connector->url && !connector->settings &&
        !connector_load(&job->arena, connector->url, connector, err))
        return false;
    if (!capture->prefix && job->capture_count == 1)
        capture->prefix = job->config.kafka.topic_prefix;
    bool is_given = capture->login.conninfo != NULL;
    if (!is_given && !take_connectors_login(job, capture))
        return read_topics(job, capture, err);
    if (!read_database(job, capture, err)) {
        if (is_given)
            return false;
        error_context(err, "the connector's database");
        error_hint(err, "Give its address as seen from here with --from, or its password in %s.",
                   capture_variable(job, capture, "UPSTREAM_PASSWORD"));
        if (!job->config.kafka.brokers)
            return false;
        log_error(LOG_WARNING, err, "taking the columns from the topics, which tell less");
        error_clear(err);
        return read_topics(job, capture, err);
    }
    if (!is_given && !capture->found.used_password)
        capture->login.password = NULL;
    TopicNames topics = list_topics_if_useful(job, capture);
    if (!capture->prefix)
        guess_prefix(&job->arena, capture, &topics);
    capture_apply_column_lists(&job->arena, capture);
    capture_choose_topics(&job->arena, capture, &topics);
    return check_prefixes(job, capture, err);
}
