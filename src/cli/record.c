/* `freshet record` saves events, or a mirror's rows, as files that `freshet replay` reads. */
#include <unistd.h>

#include "freshet/base/files.h"
#include "freshet/base/log.h"
#include "freshet/engine/recorder.h"
#include "freshet/engine/service.h"
#include "worker_args.h"

typedef struct Session {
    Arena arena;
    Config config;
    Project *project;
    const char *folder;
    bool takes_mirrors;
    Bound from, to;
    Range *ranges;
    size_t range_count;
    Browser *browser;
} Session;

static bool prepare(Session *session, const Args *args, Error *err)
{
    Arena *arena = &session->arena;
    session->folder = args_get(args, "output");
    session->takes_mirrors = args_get(args, "mirror") != NULL;
    if (!session->folder || !args_operand(args, 0))
        return error_set(err, SQLSTATE_INVALID_PARAMETER,
                         "usage: freshet record -c FILE SOURCE... -o DIR");
    if (session->takes_mirrors && (args_get(args, "from") || args_get(args, "to")))
        return error_set(err, SQLSTATE_INVALID_PARAMETER, "--mirror takes no range");
    if (!live_load_config(args, "record", arena, &session->config, err) ||
        !(session->project = service_load_project(&session->config, err)) ||
        !live_read_bounds(args, &session->config, session->project, arena, &session->from,
                          &session->to, err))
        return false;
    for (const char *name; (name = args_operand(args, session->range_count));) {
        const SourceDef *source = project_source(session->project, name, err);
        if (!source)
            return false;
        *ARENA_PUSH(arena, session->ranges, session->range_count) = (Range){ .source = source };
    }
    return true;
}

/* Writes a temporary file and renames it, so that no partial file is left under the real name. */
static bool save(Session *session, const Range *range, Error *err)
{
    Name name = range->source->name;
    char *stem = arena_strdup(&session->arena,
                              strcmp(name.schema, "public") == 0 ? name.name : name.display);
    for (char *slash; (slash = strchr(stem, '/'));)
        *slash = '_';
    const char *path = arena_printf(&session->arena, "%s/%s%s.jsonl", session->folder, stem,
                                    session->takes_mirrors ? ".rows" : "");
    const char *draft = arena_printf(&session->arena, "%s.part", path);
    FILE *out = fopen(draft, "we");
    if (!out)
        return error_system(err, "cannot write \"%s\"", draft);
    uint64_t count = 0;
    bool ok = session->takes_mirrors
                  ? record_mirror(&session->config, range->source, out, &count, err)
                  : record_range(&session->config, session->browser, range, out, &count, err);
    if ((fclose(out) != 0 || (ok && rename(draft, path) != 0)) && ok)
        ok = error_system(err, "cannot write \"%s\"", path);
    if (!ok) {
        unlink(draft);
        return false;
    }
    log_write(LOG_INFO, "source \"%s\": %llu %s", name.display, (unsigned long long)count,
              session->takes_mirrors ? "rows" : "events");
    puts(path);
    return true;
}

/* All ranges are fixed first, so that they end at about the same moment. */
static bool save_all(Session *session, Error *err)
{
    bool ok = dir_create(session->folder, err) &&
              (session->takes_mirrors ||
               (session->browser = browser_new(&session->config.kafka, NULL, err)));
    for (size_t i = 0; ok && session->browser && i < session->range_count; i++)
        ok = range_find(&session->config, session->browser, &session->from, &session->to,
                        &session->ranges[i], err);
    for (size_t i = 0; ok && i < session->range_count; i++)
        ok = save(session, &session->ranges[i], err);
    return ok;
}

static ExitStatus run(const Args *args, Error *err)
{
    Session session = { 0 };
    ExitStatus status = !prepare(&session, args, err) ? STATUS_USAGE
                        : save_all(&session, err)     ? STATUS_OK
                                                      : STATUS_FAILED;
    for (size_t i = 0; i < session.range_count; i++)
        range_free(&session.ranges[i]);
    browser_free(session.browser);
    project_free(session.project);
    arena_free(&session.arena);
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
