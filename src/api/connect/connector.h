/*
 * Presents sources and dynamic tables as Kafka Connect's connectors, and maps a connector's config
 * to and from a definition.
 */
#pragma once

#include "api/request.h"
#include "freshet/sink/target.h"

#define CLASS_SOURCE "Source"
#define CLASS_TABLE "DynamicTable"

/*
 * The connector's name: the bare name if the schema is public and the name has no dot, and
 * otherwise the name as SQL displays it.
 */
const char *connector_name(const RawDef *raw_def);

/* The definition with that connector name, or NULL. An id mapping is not a connector. */
const RawDef *connector_find(const Project *project, const char *name);

/*
 * The connector that the request's path names. Returns NULL, and sets status 404, if there is none.
 */
const RawDef *connector_of(ApiRequest *request, Error *err);

/* Finds the kind for a `connector.class`, which may have a Java package before it. */
bool connector_kind(const char *class, DefKind *kind, Error *err);

/* Returns a copy of the config in which every value is a string. Nulls are left out. */
json_t *connector_normalise(const json_t *config, Error *err);

/* Whether it is one of Kafka Connect's own settings, which mean nothing here. */
bool connector_ignores(const char *setting);

/* Freshet's name for a setting. */
const char *connector_option(const char *setting);

/* The CREATE statement for a config. connector_config gives exactly that config back from it. */
const char *connector_statement(Arena *arena, const json_t *config, bool replaces, Error *err);
json_t *connector_config(const RawDef *raw_def);

/*
 * These return {"name", "config", "tasks", "type"} and {"name", "connector", "tasks", "type"}.
 * `summary` is the engine's report on the source or table.
 */
json_t *connector_info(const RawDef *raw_def, const json_t *summary);
json_t *connector_status(const RawDef *raw_def, const json_t *summary);

/* The engine's report on the source or table. It is valid as long as the request. */
const json_t *connector_describe(ApiRequest *request, const RawDef *raw_def, Error *err);

bool connector_is_stopped(const json_t *summary);

/* Pauses, stops or resumes the source or table. It is defined in routes_tasks.c. */
bool connector_hold(ApiRequest *request, const RawDef *raw_def, Hold hold, Error *err);
