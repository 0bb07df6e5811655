/* Finds and loads the worker file, and parses the --from and --to flags. */
#include "worker_args.h"

#include <unistd.h>

const char *worker_args_path(const Args *args)
{
    const char *path = args_get(args, "config");
    return path || access(DEFAULT_WORKER_FILE, F_OK) != 0 ? path : DEFAULT_WORKER_FILE;
}

static bool missing(const Config *config, const char *setting, Error *err)
{
    return error_set(err, SQLSTATE_CONFIG_FILE_ERROR, "%s: a worker needs the setting %s",
                     config->path, setting);
}

bool worker_args_load_config(const Args *args, const char *command, Arena *arena, Config *config,
                             Error *err)
{
    const char *path = worker_args_path(args);
    if (!path)
        return error_set(err, SQLSTATE_INVALID_PARAMETER, "freshet %s needs a worker file: -c FILE",
                         command);
    return config_load(arena, path, config, err) &&
           (config->kafka.brokers || missing(config, "kafka.brokers", err)) &&
           (config->conninfo || missing(config, "target.conninfo", err));
}

static bool read_bound(const Args *args, const char *flag, const char *fallback,
                       const Config *config, const Project *project, Arena *arena, RangeBound *out,
                       Error *err)
{
    const char *text = args_get(args, flag);
    if (range_bound_parse(arena, text ? text : fallback, config->zone, out, err) &&
        range_bound_check(out, project->sources, project->source_count, err))
        return true;
    error_context(err, "--%s", flag);
    return false;
}

bool worker_args_read_bounds(const Args *args, const Config *config, const Project *project,
                             Arena *arena, RangeBound *from, RangeBound *to, Error *err)
{
    return read_bound(args, "from", "beginning", config, project, arena, from, err) &&
           read_bound(args, "to", "end", config, project, arena, to, err);
}
