/* Reads the settings of freshet/catalog/registry.h. */
#pragma once

#include "freshet/catalog/registry.h"

/* `name` is kafka.schema_registry, or that of a setting in the `registry` group. */
bool registry_config_set(Arena *arena, Config *config, const char *name, const char *text,
                         Error *err);

/* Checks the settings against each other, once the whole file is read. */
bool registry_config_finish(Arena *arena, Config *config, Error *err);
