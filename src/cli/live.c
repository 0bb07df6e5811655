/* Loading the worker file, and a range of the topics. */
#include "live.h"

static bool missing(const Config *config, const char *setting, Error *err)
{
    return error_set(err, SQLSTATE_CONFIG_FILE_ERROR, "%s: a worker needs the setting %s",
                     config->path, setting);
}

bool live_load_config(const Args *args, const char *command, Arena *arena, Config *config,
                      Error *err)
{
    const char *path = args_get(args, "config");
    if (!path)
        return error_set(err, SQLSTATE_INVALID_PARAMETER, "freshet %s needs a worker file: -c FILE",
                         command);
    return config_load(arena, path, config, err) &&
           (config->kafka.brokers || missing(config, "kafka.brokers", err)) &&
           (config->conninfo || missing(config, "target.conninfo", err));
}

bool live_read_bounds(const Args *args, const Config *config, const Project *project, Arena *arena,
                      Bound *from, Bound *to, Error *err)
{
    const char *first = args_get(args, "from"), *last = args_get(args, "to");
    return bound_parse(arena, first ? first : "beginning", config->zone, from, err) &&
           bound_parse(arena, last ? last : "end", config->zone, to, err) &&
           bound_check(from, project->sources, project->source_count, err) &&
           bound_check(to, project->sources, project->source_count, err);
}
