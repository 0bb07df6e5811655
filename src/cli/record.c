/* `freshet record` saves events, or a mirror's rows, as files that `freshet replay` reads. */
#include <unistd.h>

#include "freshet/base/files.h"
#include "freshet/base/log.h"
#include "freshet/engine/recorder.h"
#include "freshet/engine/service.h"
#include "worker_args.h"

typedef struct RecordJob {
    Arena arena;
    Config config;
    Project *project;
    const char *folder;
    bool takes_mirrors;
    RangeBound from, to;
    TopicRange *ranges;
    size_t range_count;
    BlockingReader *blocking_reader;
} RecordJob;

static bool prepare(RecordJob *job, const Args *args, Error *err)
{
    Arena *arena = &job->arena;
    job->folder = args_get(args, "output");
    job->takes_mirrors = args_get(args, "mirror") != NULL;
    if (!job->folder || !args_operand(args, 0))
        return error_set(err, SQLSTATE_INVALID_PARAMETER,
                         "usage: freshet record -c FILE SOURCE... -o DIR");
    if (job->takes_mirrors && (args_get(args, "from") || args_get(args, "to")))
        return error_set(err, SQLSTATE_INVALID_PARAMETER, "--mirror takes no range");
    if (!worker_args_load_config(args, "record", arena, &job->config, err) ||
        !(job->project = service_load_project(&job->config, err)) ||
        !worker_args_read_bounds(args, &job->config, job->project, arena, &job->from, &job->to,
                                 err))
        return false;
    for (const char *name; (name = args_operand(args, job->range_count));) {
        const SourceDef *source = project_source(job->project, name, err);
        if (!source)
            return false;
        *ARENA_PUSH(arena, job->ranges, job->range_count) = (TopicRange){ .source = source };
    }
    return true;
}

/* Writes a temporary file and renames it, so that no partial file is left under the real name. */
static bool save(RecordJob *job, const TopicRange *range, Error *err)
{
    Name name = range->source->name;
    char *stem =
        arena_strdup(&job->arena, strcmp(name.schema, "public") == 0 ? name.name : name.display);
    for (char *slash; (slash = strchr(stem, '/'));)
        *slash = '_';
    const char *path = arena_printf(&job->arena, "%s/%s%s.jsonl", job->folder, stem,
                                    job->takes_mirrors ? ".rows" : "");
    const char *temporary_path = arena_printf(&job->arena, "%s.part", path);
    FILE *out = fopen(temporary_path, "we");
    if (!out)
        return error_system(err, "cannot write \"%s\"", temporary_path);
    uint64_t count = 0;
    bool ok = job->takes_mirrors
                  ? record_mirror(&job->config, range->source, out, &count, err)
                  : record_range(&job->config, job->blocking_reader, range, out, &count, err);
    if ((fclose(out) != 0 || (ok && rename(temporary_path, path) != 0)) && ok)
        ok = error_system(err, "cannot write \"%s\"", path);
    if (!ok) {
        unlink(temporary_path);
        return false;
    }
    log_write(LOG_INFO, "source \"%s\": %llu %s", name.display, (unsigned long long)count,
              job->takes_mirrors ? "rows" : "events");
    puts(path);
    return true;
}

/* All ranges are fixed first, so that they end at about the same moment. */
static bool save_all(RecordJob *job, Error *err)
{
    bool ok = dir_create(job->folder, err) &&
              (job->takes_mirrors ||
               (job->blocking_reader = blocking_reader_new(&job->config.kafka, NULL, err)));
    for (size_t i = 0; ok && job->blocking_reader && i < job->range_count; i++)
        ok = topic_range_find(&job->config, job->blocking_reader, &job->from, &job->to,
                              &job->ranges[i], err);
    for (size_t i = 0; ok && i < job->range_count; i++)
        ok = save(job, &job->ranges[i], err);
    return ok;
}

static ExitStatus run(const Args *args, Error *err)
{
    RecordJob job = { 0 };
    ExitStatus status = !prepare(&job, args, err) ? STATUS_USAGE
                        : save_all(&job, err)     ? STATUS_OK
                                                  : STATUS_FAILED;
    for (size_t i = 0; i < job.range_count; i++)
        topic_range_free(&job.ranges[i]);
    blocking_reader_free(job.blocking_reader);
    project_free(job.project);
    arena_free(&job.arena);
    return status;
}

const Command command_record = {
    .name = "record",
    .operands = "SOURCE...",
    .summary = "Save a range of the topics, or the mirrors' rows, as files that replay reads",
    .flags =
        (const Flag[]){
            { "config", 'c', "FILE", "The worker file" },
            { "output", 'o', "DIR", "The folder for the files" },
            RANGE_FLAGS,
            { "mirror", 0, NULL, "The rows of the newest checkpoint, in place of events" },
            { 0 },
        },
    .run = run,
};
