/* `freshet init` writes a worker file, and a source for each upstream table. */
#include "init_internal.h"

#include <ctype.h>
#include <errno.h>
#include <libgen.h>
#include <stdio.h>
#include <strings.h>
#include <sys/stat.h>
#include <unistd.h>

#include "freshet/base/files.h"
#include "freshet/base/log.h"
#include "freshet/catalog/name.h"
#include "freshet/catalog/placeholder.h"
#include "freshet/catalog/registry.h"
#include "freshet/cli/command.h"
#include "freshet/upstream/discover.h"

enum { FILE_MAX_BYTES = 16 << 20 };

typedef struct InitJob {
    const Args *args;
    Arena arena;
    const char *worker_path;
    const char *folder; /* the folder of the worker file */
    bool has_worker;
    WorkerFile worker; /* the settings for a new worker file, if none exists */
    Config config;
    json_t *connector;
    const char **named; /* the operands, followed by NULL */
    DiscoveredTables tables;
    const char **stems; /* the file names, without ".conf", that are used so far */
    size_t stem_count;
} InitJob;

static const char *flag_or(const InitJob *job, const char *name, const char *fallback)
{
    return args_get(job->args, name) ? args_get(job->args, name) : fallback;
}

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

static const char *connector_registry(const json_t *connector)
{
    const char *url = connector_setting(connector, "value.converter.schema.registry.url", NULL);
    url = connector_setting(connector, "value.converter.apicurio.registry.url", url);
    return url && !strpbrk(url, "@,$?") ? url : NULL;
}

static bool plan_worker(InitJob *job, Error *err)
{
    static const char *const flags[] = { "brokers", "topic-prefix", "registry", "target" };
    for (size_t i = 0; i < COUNT_OF(flags); i++) {
        const char *value = args_get(job->args, flags[i]);
        if (value && job->has_worker)
            log_write(LOG_WARNING, "--%s is ignored, since \"%s\" exists", flags[i],
                      job->worker_path);
        if (value && holds_password(value)) {
            error_fill(err, SQLSTATE_INVALID_PARAMETER,
                       "--%s holds a password, which would be "
                       "written to the worker file",
                       flags[i]);
            error_hint(err, "Put ${env:NAME} in its place, in single quotes.");
            return false;
        }
    }
    if (job->has_worker)
        return config_load(&job->arena, job->worker_path, &job->config, err);

    WorkerFile *worker = &job->worker;
    *worker = (WorkerFile){
        .brokers = flag_or(job, "brokers", "127.0.0.1:9092"),
        .topic_prefix =
            flag_or(job, "topic-prefix", connector_setting(job->connector, "topic.prefix", NULL)),
        .target = flag_or(job, "target", "dbname=analytics"),
        .registry = flag_or(job, "registry", connector_registry(job->connector)),
    };
    if (!config_load(&job->arena, NULL, &job->config, err))
        return false;
    KafkaConfig *kafka = &job->config.kafka;
    *kafka = (KafkaConfig){ .brokers = worker->brokers, .topic_prefix = worker->topic_prefix };
    if (worker->registry) {
        char *url = arena_strdup(&job->arena, worker->registry);
        for (size_t len = strlen(url); len && url[len - 1] == '/';)
            url[--len] = '\0';
        kafka->registry = ARENA_NEW(&job->arena, RegistryConfig, 1);
        kafka->registry->url = url;
    }
    return !worker->topic_prefix ||
           topic_check("topic prefix", worker->topic_prefix, TOPIC_MAX_BYTES, err);
}

static bool prepare(InitJob *job, Error *err)
{
    Arena *arena = &job->arena;
    const char *dir = args_get(job->args, "output"), *location = args_get(job->args, "connector");
    job->worker_path =
        flag_or(job, "config", dir ? arena_printf(arena, "%s/freshet.conf", dir) : "freshet.conf");
    job->folder = dirname(arena_strdup(arena, job->worker_path));
    job->has_worker = access(job->worker_path, F_OK) == 0;
    size_t count = 0;
    do
        *ARENA_PUSH(arena, job->named, count) = NULL;
    while ((job->named[count - 1] = args_operand(job->args, count - 1)));
    return (!location || (job->connector = connector_load(location, err))) && plan_worker(job, err);
}

/*
 * Replaces the characters that a file or topic name cannot hold, and a leading dot or dash, with
 * "_".
 */
static char *safe_name(Arena *arena, const char *name)
{
    char *text = arena_strdup(arena, name);
    for (char *at = text; *at; at++) {
        if (!isalnum((unsigned char)*at) && (at == text || !strchr(".-", *at)))
            *at = '_';
    }
    return text;
}

static bool read_database(InitJob *job, const char *conninfo, Error *err)
{
    const char *via_root = connector_setting(job->connector, "publish.via.partition.root", "");
    Discovery found = { .via_root = strcasecmp(via_root, "true") == 0 };
    if (!discover_tables(conninfo, &job->arena, &found, err))
        return false;
    if (strcmp(found.wal_level, "logical") != 0)
        log_write(LOG_WARNING, "the database's wal_level is %s, and Debezium needs logical",
                  found.wal_level);
    for (size_t i = 0; i < found.tables.count; i++) {
        if (connector_captures(job->connector, found.tables.items[i].name))
            *ARENA_PUSH(&job->arena, job->tables.items, job->tables.count) = found.tables.items[i];
    }
    if (!job->has_worker && !job->worker.topic_prefix) {
        job->worker.topic_prefix = safe_name(&job->arena, found.database);
        log_write(LOG_WARNING, "check kafka.topic_prefix: \"%s\" is only the database's name",
                  job->worker.topic_prefix);
    }
    return true;
}

/* Expands placeholders, as loading the new worker file will. */
static bool expand(InitJob *job, const char **text, Error *err)
{
    return (*text = placeholders_expand(&job->arena, &job->config, true, *text, err)) != NULL;
}

static bool read_topics(InitJob *job, Error *err)
{
    KafkaConfig *kafka = &job->config.kafka;
    if (!job->has_worker && !(expand(job, &kafka->brokers, err) &&
                              (!kafka->registry || expand(job, &kafka->registry->url, err))))
        return false;
    if (kafka->brokers && (kafka->topic_prefix || job->named[0]))
        return discover_topics(kafka, job->named, &job->arena, &job->tables, err);
    error_fill(err, SQLSTATE_INVALID_PARAMETER, "there are no topics to take columns from");
    error_hint(err, "Give the brokers, and the topic prefix or some topics' names; or use --from.");
    return false;
}

static bool is_named(Arena *arena, const DiscoveredTable *table, const char *typed)
{
    const char *qualified = arena_printf(arena, "%s.%s", table->name.schema, table->name.name);
    Name name;
    Error err = { 0 };
    bool is_sql = name_parse(arena, typed, &name, &err);
    error_clear(&err);
    return (is_sql && name_equal(name, table->name)) || strcmp(typed, table->name.display) == 0 ||
           strcmp(typed, qualified) == 0 || (table->topic && strcmp(typed, table->topic) == 0);
}

static bool keep_named(InitJob *job, Error *err)
{
    DiscoveredTables kept = { 0 };
    for (const char **typed = job->named; *typed; typed++) {
        size_t i = 0;
        while (i < job->tables.count && !is_named(&job->arena, &job->tables.items[i], *typed))
            i++;
        if (i == job->tables.count)
            return error_set(err, SQLSTATE_UNDEFINED_TABLE, "found no table \"%s\"", *typed);
        bool is_repeat = false;
        for (size_t k = 0; k < kept.count; k++)
            is_repeat |= name_equal(kept.items[k].name, job->tables.items[i].name);
        if (!is_repeat)
            *ARENA_PUSH(&job->arena, kept.items, kept.count) = job->tables.items[i];
    }
    if (job->named[0])
        job->tables = kept;
    if (job->tables.count)
        return true;
    if (args_get(job->args, "from"))
        return error_set(err, SQLSTATE_UNDEFINED_TABLE, "the database has no tables to capture");
    return error_set(err, SQLSTATE_UNDEFINED_TABLE,
                     "no topic whose name begins \"%s.\" has change events",
                     job->config.kafka.topic_prefix);
}

static bool write_file(InitJob *job, const char *path, const char *text, Error *err)
{
    FILE *file = fopen(path, args_get(job->args, "force") ? "we" : "wxe");
    if (!file && errno == EEXIST) {
        Bytes old;
        if (!file_read(&job->arena, path, FILE_MAX_BYTES, &old, err))
            return false;
        if (!bytes_equal(old, bytes_str(text)))
            log_write(LOG_WARNING, "\"%s\" exists, and is kept; --force replaces it", path);
        return true;
    }
    bool ok = file && fputs(text, file) >= 0;
    if ((file && fclose(file) != 0) || !ok)
        return error_system(err, "cannot write \"%s\"", path);
    puts(path);
    return true;
}

/*
 * The folders are not private, because definitions hold no secrets and the worker may run as
 * another user.
 */
static bool make_folder(Arena *arena, const char *path, Error *err)
{
    const char *parent = dirname(arena_strdup(arena, path));
    return access(path, F_OK) == 0 ||
           (strcmp(parent, path) != 0 && !make_folder(arena, parent, err)
                ? false
                : mkdir(path, 0777) == 0 || error_system(err, "cannot create \"%s\"", path));
}

static const char *beside_worker(InitJob *job, const char *name)
{
    return strcmp(job->folder, ".") == 0 ? name
                                         : arena_printf(&job->arena, "%s/%s", job->folder, name);
}

static bool write_worker(InitJob *job, Error *err)
{
    if (!job->worker.topic_prefix)
        job->worker.topic_prefix = "shop";
    return job->has_worker ||
           (make_folder(&job->arena, beside_worker(job, "sources.d"), err) &&
            make_folder(&job->arena, beside_worker(job, "tables.d"), err) &&
            write_file(job, job->worker_path, worker_file_text(&job->arena, &job->worker), err));
}

static const char *sources_folder(InitJob *job)
{
    if (args_get(job->args, "config") && args_get(job->args, "output"))
        return args_get(job->args, "output");
    for (size_t i = 0; i < job->config.definition_count; i++) {
        struct stat status;
        if (stat(job->config.definitions[i], &status) == 0 && S_ISDIR(status.st_mode))
            return job->config.definitions[i];
    }
    if (job->has_worker)
        log_write(LOG_WARNING, "add \"sources.d\" to the definitions in \"%s\"", job->worker_path);
    return beside_worker(job, "sources.d");
}

/* Returns an unused file name for a source. Case is ignored, as some file systems ignore it. */
static const char *unique_stem(InitJob *job, Name name)
{
    const char *base = safe_name(&job->arena, name.display), *stem = base;
    for (size_t i = 0, copies = 1; i < job->stem_count; i++) {
        if (strcasecmp(job->stems[i], stem) == 0) {
            stem = arena_printf(&job->arena, "%s-%zu", base, ++copies);
            i = SIZE_MAX; /* start again from the first name */
        }
    }
    return *ARENA_PUSH(&job->arena, job->stems, job->stem_count) = stem;
}

static bool is_same_file(const char *a, const char *b)
{
    struct stat first, second;
    return stat(a, &first) == 0 && stat(b, &second) == 0 && first.st_dev == second.st_dev &&
           first.st_ino == second.st_ino;
}

static bool write_source(InitJob *job, const Project *project, const char *folder,
                         DiscoveredTable *table, size_t *usable, Error *err)
{
    Arena *arena = &job->arena;
    const char *path = arena_printf(arena, "%s/%s.conf", folder, unique_stem(job, table->name));
    connector_review_table(job->connector, arena, table);
    const char *text =
        table->is_skipped ? NULL : source_file_text(arena, &job->config, job->connector, table);
    for (size_t i = 0; i < table->warning_count; i++)
        log_write(LOG_WARNING, "table \"%s\": %s", table->name.display, table->warnings[i]);
    if (!text) {
        log_write(LOG_WARNING, "table \"%s\" gets no source", table->name.display);
        return true;
    }
    ++*usable;
    const RawDef *raw_def = project ? project_raw_def(project, table->name) : NULL;
    if (!raw_def || is_same_file(raw_def->place.document->path, path))
        return write_file(job, path, text, err);
    log_write(LOG_INFO, "\"%s\" is defined already, in \"%s\"", table->name.display,
              raw_def->place.document->path);
    return true;
}

static bool write_sources(InitJob *job, Error *err)
{
    const Config *config = &job->config;
    const char *folder = sources_folder(job);
    Error broken = { 0 };
    Project *project = config->definition_count ? args_project(NULL, config, &broken) : NULL;
    error_clear(&broken); /* tables may be invalid until the sources that they read are written */
    size_t usable = 0;
    bool ok = make_folder(&job->arena, folder, err);
    for (size_t i = 0; ok && i < job->tables.count; i++)
        ok = write_source(job, project, folder, &job->tables.items[i], &usable, err);
    if (project)
        project_free(project);
    connector_review(job->connector);
    return ok &&
           (usable || error_set(err, SQLSTATE_UNDEFINED_TABLE, "no table could be made a source"));
}

static bool write_examples(InitJob *job, Error *err)
{
    if (!job->has_worker)
        return write_worker(job, err) &&
               write_file(job, beside_worker(job, "sources.d/orders.conf"), example_source_text,
                          err) &&
               write_file(job, beside_worker(job, "tables.d/spend_by_user.conf"),
                          example_table_text, err);
    log_write(LOG_WARNING,
              "\"%s\" exists, so there is nothing to start. For sources, give --from, or "
              "-c to read the topics",
              job->worker_path);
    return true;
}

static ExitStatus run(const Args *args, Error *err)
{
    InitJob job = { .args = args };
    ExitStatus status = STATUS_USAGE;
    if (prepare(&job, err)) {
        const char *from = args_get(args, "from");
        bool from_topics = (job.has_worker && args_get(args, "config")) ||
                           args_get(args, "brokers") || job.named[0];
        bool ok = !from && !from_topics
                      ? write_examples(&job, err)
                      : (from ? read_database(&job, from, err) : read_topics(&job, err)) &&
                            keep_named(&job, err) && write_worker(&job, err) &&
                            write_sources(&job, err);
        status = ok                                          ? STATUS_OK
                 : error_is(err, SQLSTATE_INVALID_PARAMETER) ? STATUS_USAGE
                                                             : STATUS_FAILED;
    }
    json_decref(job.connector);
    arena_free(&job.arena);
    return status;
}

static const Flag flags[] = {
    { "from", 0, "CONNINFO", "take the tables from this PostgreSQL database" },
    { "config", 'c', "FILE", "the worker file; if it exists, its topics give the tables" },
    { "output", 'o', "DIR", "where to write; by default, here or beside the worker file" },
    { "connector", 0, "URL|FILE", "check and follow this Debezium connector's settings" },
    { "brokers", 0, "LIST", "for a new worker file; without --from, the topics give the tables" },
    { "topic-prefix", 0, "PREFIX", "for a new worker file: the connector's topic.prefix" },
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
