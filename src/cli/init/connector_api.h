/* Loads and changes a connector's settings. */
#pragma once

#include "freshet/upstream/connector.h"

/* Loads the settings from a URL or a JSON file. They live as long as `arena`. */
bool connector_load(Arena *arena, const char *location, Connector *connector, Error *err);

/* Sets the members of `changes` on the running connector, and keeps its other settings. */
bool connector_change(Arena *arena, Connector *connector, json_t *changes, Error *err);
