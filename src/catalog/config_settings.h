/* The table of the worker file's settings, for config_load.c. */
#pragma once

#include "conf_file.h"
#include "freshet/catalog/config.h"

typedef struct ConfigLoader {
    Arena *arena;
    Config *config;
    const ConfNode *current_node; /* the node being read */
    const char *setting;          /* that node's full name */
    bool is_for_client;
} ConfigLoader;

typedef struct ConfigSetting {
    const char *name; /* "group.name" for one in a group */
    /* Called for the value, or for each value of a list. NULL for a group. */
    bool (*set)(ConfigLoader *loader, const char *text, Error *err);
    ConfKind kind;
    bool secret;
} ConfigSetting;

/* Returns NULL if no setting has that full name. */
const ConfigSetting *config_find_setting(const char *name);

/*
 * The setting that a misspelt name may mean, or NULL. Groups are ignored, so that a setting in the
 * wrong one is found too.
 */
const ConfigSetting *config_nearest_setting(const char *name);
