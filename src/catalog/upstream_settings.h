/* Reads the worker file's `upstream` settings, for config.c. */
#pragma once

#include "freshet/catalog/config.h"

/* Adds a database with the default settings. upstream_config_set then applies to it. */
void upstream_config_add(Arena *arena, UpstreamConfigs *configs);

/* `setting` is a full name, such as "upstream.conninfo". */
bool upstream_config_set(UpstreamConfigs *configs, const char *setting, const char *text,
                         Error *err);

/* Checks the settings together, once the whole file has been read. */
bool upstream_config_finish(const Config *config, Error *err);
