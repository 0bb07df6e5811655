/* `freshet init` writes a worker file, and a source for each upstream table. */
#include "init_internal.h"

#include <unistd.h>

#include "cli/worker_args.h"
#include "freshet/base/log.h"
#include "freshet/catalog/placeholder.h"
#include "freshet/catalog/registry.h"

/* Whether a conninfo or a URL contains a password that is not a placeholder. */
static bool holds_password(const char *text)
{
    for (const char *at = text; (at = strcasestr(at, "password"));) {
        at += strlen("password");
        size_t gap = strspn(at, " ='");
        if (memchr(at, '=', gap) && strncmp(at + gap, "${", 2) != 0)
            return true;
    }
    const char *login = strstr(text, "://");
    const char *at_sign = login ? strrchr(login, '@') : NULL;
    const char *colon = at_sign ? memchr(login + 1, ':', (size_t)(at_sign - login)) : NULL;
    return colon && strncmp(colon, ":${", 3) != 0;
}

static bool check_worker_flags(const InitJob *job, Error *err)
{
    static const char *const flags[] = { "brokers", "registry", "target" };
    for (size_t i = 0; i < COUNT_OF(flags); i++) {
        const char *value = args_get(job->args, flags[i]);
        if (value && job->has_worker)
            log_write(LOG_WARNING, "--%s is ignored, since \"%s\" exists", flags[i],
                      job->worker_path);
        if (value && holds_password(value)) {
            error_fill(err, SQLSTATE_INVALID_PARAMETER,
                       "--%s holds a password, which would be written to the worker file",
                       flags[i]);
            error_hint(err, "Put ${env:NAME} in its place, in single quotes.");
            return false;
        }
    }
    return true;
}

/* The flag's value, or else the first of those settings that a connector has. NULL ends them. */
static const char *flag_or_setting(const InitJob *job, const char *flag, const char *const *names)
{
    if (args_get(job->args, flag))
        return args_get(job->args, flag);
    for (; *names; names++) {
        EACH_CAPTURE (capture, job) {
            const char *value = connector_literal(&capture->connector, *names);
            if (value && !strpbrk(value, "@?"))
                return value;
        }
    }
    return NULL;
}

/* Expands placeholders, as loading the new worker file will. Only reading topics needs that. */
static char *expanded(InitJob *job, const char *text)
{
    Error err = { 0 };
    const char *value =
        text ? placeholders_expand(&job->arena, &job->config, true, text, &err) : NULL;
    if (text && !value)
        log_error(LOG_WARNING, &err, "Kafka is not asked");
    error_clear(&err);
    return value ? arena_strdup(&job->arena, value) : NULL;
}

static void plan_kafka(InitJob *job)
{
    job->brokers =
        flag_or_setting(job, "brokers",
                        (const char *[]){ "producer.override.bootstrap.servers",
                                          "schema.history.internal.kafka.bootstrap.servers",
                                          "signal.kafka.bootstrap.servers", NULL });
    job->registry =
        flag_or_setting(job, "registry",
                        (const char *[]){ "value.converter.apicurio.registry.url",
                                          "value.converter.schema.registry.url", NULL });
    if (job->registry && !args_get(job->args, "registry"))
        job->registry =
            arena_string(&job->arena, bytes_of(job->registry, strcspn(job->registry, ",")));
    KafkaConfig *kafka = &job->config.kafka;
    kafka->brokers = expanded(job, job->brokers);
    char *url = expanded(job, job->registry);
    if (url) {
        for (size_t len = strlen(url); len && url[len - 1] == '/';)
            url[--len] = '\0';
        kafka->registry = ARENA_NEW(&job->arena, RegistryConfig, 1);
        kafka->registry->url = url;
    }
}

/* With databases on the command line, the worker file's own passwords need not be set. */
static bool load_worker(InitJob *job, Error *err)
{
    Config *config = &job->config;
    if (!config_load(&job->arena, job->worker_path, config, err)) {
        if (!job->capture_count)
            return false;
        error_clear(err);
        job->upstreams_unknown = true;
        if (!config_load_for_client(&job->arena, job->worker_path, config, err))
            return false;
    }
    Error broken = { 0 };
    job->project = config->definition_count ? args_project(NULL, config, &broken) : NULL;
    error_clear(&broken); /* tables may be invalid until the sources that they read are written */
    return true;
}

static bool check_fixable(const InitJob *job, Error *err)
{
    bool has_urls = job->capture_count > 0;
    EACH_CAPTURE (capture, job)
        has_urls &= capture->connector.url != NULL;
    if (has_urls || !args_get(job->args, "fix"))
        return true;
    error_fill(err, SQLSTATE_INVALID_PARAMETER, "--fix needs a running connector");
    error_hint(err, "Give --connector http://HOST:8083/connectors/NAME.");
    return false;
}

static bool prepare(InitJob *job, Error *err)
{
    const Args *args = job->args;
    Arena *arena = &job->arena;
    const char *dir = args_get(args, "output"), *path = args_get(args, "config");
    job->worker_path = path  ? path
                       : dir ? arena_printf(arena, "%s/" DEFAULT_WORKER_FILE, dir)
                             : DEFAULT_WORKER_FILE;
    job->has_worker = access(job->worker_path, F_OK) == 0;
    size_t count = 0;
    do
        *ARENA_PUSH(arena, job->named, count) = NULL;
    while ((job->named[count - 1] = args_operand(args, count - 1)));
    if (!check_worker_flags(job, err) || !captures_from_flags(job, err) ||
        !(job->has_worker ? load_worker(job, err) : config_load(arena, NULL, &job->config, err)))
        return false;
    if (!job->has_worker)
        plan_kafka(job);
    if (!job->capture_count)
        captures_from_worker(job);
    return check_fixable(job, err);
}

static bool wants_sources(const InitJob *job)
{
    const Args *args = job->args;
    return args_get(args, "from") || args_get(args, "connector") || args_get(args, "brokers") ||
           args_get(args, "fix") || job->named[0] || (job->has_worker && args_get(args, "config"));
}

/* --fix can correct most settings without knowing the tables. */
static bool fix_without_tables(InitJob *job, Error *err)
{
    log_error(LOG_WARNING, err, "no files are written, and no handling mode is checked");
    error_clear(err);
    EACH_CAPTURE (capture, job) {
        capture->found.tables.count = 0;
        if (!capture_fix(job, capture, err))
            return false;
    }
    return true;
}

static bool describe_sources(InitJob *job, Error *err)
{
    bool fixes = args_get(job->args, "fix") != NULL;
    EACH_CAPTURE (capture, job) {
        if (capture_find_tables(job, capture, err))
            continue;
        return fixes && !args_get(job->args, "from") && args_get(job->args, "connector") &&
               fix_without_tables(job, err);
    }
    /* A fix must suit all of the connector's tables, but is made only if the operands are right. */
    Capture *unfiltered =
        arena_memdup(&job->arena, job->captures, job->capture_count * sizeof *job->captures);
    if (!sources_keep_named(job, err))
        return false;
    for (size_t i = 0; fixes && i < job->capture_count; i++) {
        if (!capture_fix(job, &unfiltered[i], err))
            return false;
        job->captures[i].connector = unfiltered[i].connector;
    }
    if (!job->has_worker)
        worker_file_plan(job);
    sources_choose_names(job);
    if (!files_write_project(job, err))
        return false;
    EACH_CAPTURE (capture, job)
        losses_report(&job->arena, capture, fixes);
    worker_file_advise(job);
    return true;
}

static ExitStatus run(const Args *args, Error *err)
{
    InitJob job = { .args = args };
    ExitStatus status = STATUS_USAGE;
    if (prepare(&job, err)) {
        bool ok = (wants_sources(&job) ? describe_sources : files_write_examples)(&job, err);
        status = ok                                          ? STATUS_OK
                 : error_is(err, SQLSTATE_INVALID_PARAMETER) ? STATUS_USAGE
                                                             : STATUS_FAILED;
    }
    if (job.project)
        project_free(job.project);
    arena_free(&job.arena);
    return status;
}

static const Flag flags[] = {
    { "from", 0, "CONNINFO",
      "take the tables from this PostgreSQL, mysql:// or mariadb:// database" },
    { "connector", 0, "URL|FILE", "follow and check this Debezium connector's settings" },
    { "fix", 0, NULL, "change the connector's settings that lose data" },
    { "topic-prefix", 0, "PREFIX",
      "the connector's topic.prefix; repeat these for more databases" },
    { "config", 'c', "FILE",
      "the worker file; if it exists, its databases or topics give the tables" },
    { "output", 'o', "DIR", "where to write; by default, here or beside the worker file" },
    { "brokers", 0, "LIST", "for a new worker file; with no database, the topics give the tables" },
    { "registry", 0, "URL", "for a new worker file: the schema registry" },
    { "target", 0, "CONNINFO", "for a new worker file: the database for dynamic tables" },
    { "force", 0, NULL, "replace the files of sources that exist" },
    { 0 },
};

const Command command_init = {
    .name = "init",
    .operands = "[TABLE...]",
    .summary = "Write a worker file, and a source for each upstream table",
    .flags = flags,
    .run = run,
};
