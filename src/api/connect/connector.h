/* Sources and dynamic tables as Kafka Connect's connectors. */
#pragma once

#include "api/request.h"
#include "freshet/sink/target.h"

#define CLASS_SOURCE "Source"
#define CLASS_TABLE "DynamicTable"

/* Without SQL's quotes, unless it has a dot. */
const char *connector_name(const Draft *draft);

/* NULL if there is none; an id mapping is none. */
const Draft *connector_find(const Project *project, const char *name);

/* The one that the path names; or NULL, as a 404. */
const Draft *connector_of(Request *request, Error *err);

/* Takes a class by its name, with or without a package before it. */
bool connector_kind(const char *class, DraftKind *kind, Error *err);

/* A copy in which every value is a string. Nulls are left out. */
json_t *connector_normalise(const json_t *config, Error *err);

/* Whether it is one of Kafka Connect's own settings, which mean nothing here. */
bool connector_ignores(const char *setting);

/* Freshet's name for a setting. */
const char *connector_option(const char *setting);

/* The CREATE statement, from which connector_config gives back that very config. */
const char *connector_statement(Arena *arena, const json_t *config, bool replaces, Error *err);
json_t *connector_config(const Draft *draft);

/* {"name", "config", "tasks", "type"}, and {"name", "connector", "tasks", "type"}. */
json_t *connector_info(const Draft *draft, const json_t *summary);
json_t *connector_status(const Draft *draft, const json_t *summary);

/* What describe.h gives of it. It is valid as long as the request. */
const json_t *connector_describe(Request *request, const Draft *draft, Error *err);

bool connector_is_stopped(const json_t *summary);

/* routes_tasks.c */
bool connector_hold(Request *request, const Draft *draft, Hold hold, Error *err);
