/* Writes the files of `freshet init`. It replaces none that exists, unless --force is given. */
#include "init_internal.h"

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

enum { FILE_MAX_BYTES = 16 << 20 };

static const char example_source_text[] =
    "# An example of a source. freshet init --from CONNINFO writes one for each upstream table.\n"
    "\n"
    "name = \"orders\";\n"
    "\n"
    "# As in the upstream CREATE TABLE.\n"
    "columns = \"order_id integer PRIMARY KEY, \"\n"
    "          \"user_id integer NOT NULL, \"\n"
    "          \"price numeric(10,2) NOT NULL\";\n";

static const char example_table_text[] =
    "# An example of a dynamic table.\n"
    "\n"
    "name = \"spend_by_user\";\n"
    "freshness = \"5 seconds\";\n"
    "query = \"SELECT user_id, sum(price) AS spend FROM orders GROUP BY user_id\";\n";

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
    return path_beside(&job->arena, job->worker_path, name);
}

static bool write_worker(InitJob *job, Error *err)
{
    return job->has_worker || (make_folder(&job->arena, beside_worker(job, "sources.d"), err) &&
                               make_folder(&job->arena, beside_worker(job, "tables.d"), err) &&
                               write_file(job, job->worker_path, worker_file_text(job), err));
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

typedef struct DefinitionWriter {
    InitJob *job;
    const char *folder;
    const char **paths; /* those that are used so far */
    size_t path_count;
    TypeList types; /* those that are written so far */
    size_t source_count;
} DefinitionWriter;

/* Returns an unused path for a definition. Case is ignored, as some file systems ignore it. */
static const char *unique_path(DefinitionWriter *writer, Name name, const char *extension)
{
    Arena *arena = &writer->job->arena;
    const char *base = arena_printf(arena, "%s/%s", writer->folder, safe_name(arena, name.display));
    const char *path = arena_printf(arena, "%s%s", base, extension);
    for (size_t i = 0, copies = 1; i < writer->path_count; i++) {
        if (strcasecmp(writer->paths[i], path) == 0) {
            path = arena_printf(arena, "%s-%zu%s", base, ++copies, extension);
            i = SIZE_MAX; /* start again from the first name */
        }
    }
    return *ARENA_PUSH(arena, writer->paths, writer->path_count) = path;
}

static bool is_same_file(const char *a, const char *b)
{
    struct stat first, second;
    return stat(a, &first) == 0 && stat(b, &second) == 0 && first.st_dev == second.st_dev &&
           first.st_ino == second.st_ino;
}

/* `existing` is the document that defines the name already, or NULL. */
static bool write_definition(DefinitionWriter *writer, Name name, const char *extension,
                             const Document *existing, const char *text, Error *err)
{
    const char *path = unique_path(writer, name, extension);
    if (!existing || is_same_file(existing->path, path))
        return write_file(writer->job, path, text, err);
    log_write(LOG_INFO, "\"%s\" is defined already, in \"%s\"", name.display, existing->path);
    return true;
}

static bool write_types(DefinitionWriter *writer, const DiscoveredTable *table, Error *err)
{
    InitJob *job = writer->job;
    TypeList *types = &writer->types;
    size_t next = types->count;
    for (size_t i = 0; i < table->column_count; i++)
        type_list_add(&job->arena, types, table->columns[i].type);
    for (; next < types->count; next++) {
        const DiscoveredType *type = types->items[next];
        const RawType *raw_type = job->project ? project_raw_type(job->project, type->name) : NULL;
        bool is_written = false;
        for (size_t i = 0; i < next; i++)
            is_written |= name_equal(types->items[i]->name, type->name);
        if (!is_written && !write_definition(writer, type->name, ".type.sql",
                                             raw_type ? raw_type->place.document : NULL,
                                             type_file_text(&job->arena, type), err))
            return false;
    }
    return true;
}

static bool write_source(DefinitionWriter *writer, const Capture *capture, DiscoveredTable *table,
                         Error *err)
{
    InitJob *job = writer->job;
    const char *text =
        table->is_skipped ? NULL : source_file_text(&job->arena, &job->config, capture, table);
    for (size_t i = 0; i < table->warning_count; i++)
        log_write(LOG_WARNING, "table \"%s\": %s", table->name.display, table->warnings[i]);
    if (!text) {
        log_write(LOG_WARNING, "table \"%s\" gets no source", table->name.display);
        return true;
    }
    writer->source_count++;
    const RawDef *raw_def = job->project ? project_raw_def(job->project, table->name) : NULL;
    return write_types(writer, table, err) &&
           write_definition(writer, table->name, ".conf", raw_def ? raw_def->place.document : NULL,
                            text, err);
}

bool files_write_project(InitJob *job, Error *err)
{
    if (!write_worker(job, err))
        return false;
    DefinitionWriter writer = { .job = job, .folder = sources_folder(job) };
    if (!make_folder(&job->arena, writer.folder, err))
        return false;
    EACH_CAPTURE (capture, job) {
        EACH_TABLE (table, capture->found.tables) {
            if (!write_source(&writer, capture, table, err))
                return false;
        }
    }
    return writer.source_count ||
           error_set(err, SQLSTATE_UNDEFINED_TABLE, "no table could be made a source");
}

bool files_write_examples(InitJob *job, Error *err)
{
    if (!job->has_worker)
        return write_worker(job, err) &&
               write_file(job, beside_worker(job, "sources.d/orders.conf"), example_source_text,
                          err) &&
               write_file(job, beside_worker(job, "tables.d/spend_by_user.conf"),
                          example_table_text, err);
    log_write(LOG_WARNING,
              "\"%s\" exists, so there is nothing to start. For sources, give --from, "
              "--connector, or -c",
              job->worker_path);
    return true;
}
