/* Loading the worker file, for `run` and `verify`. */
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
