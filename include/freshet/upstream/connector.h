/*
 * Interprets a Debezium connector's settings. They include passwords, so neither they nor Kafka
 * Connect's replies are ever printed.
 */
#pragma once

#include <jansson.h>
#include <stdatomic.h>

#include "freshet/catalog/definition.h"

/* A zeroed Connector is one whose settings are not known. It has Debezium's defaults. */
typedef struct Connector {
    json_t *settings;
    const char *url; /* in Kafka Connect's REST API; NULL for a file, or a URL with a query */
} Connector;

/*
 * Gets a document from Kafka Connect, and waits 2 seconds at most. Returns a new reference, or NULL
 * if no JSON came. `*status` is the HTTP status, or 0 if there was no answer.
 */
json_t *connector_fetch(const char *url, const atomic_bool *stop, int *status);

const char *connector_setting(const Connector *connector, const char *name, const char *fallback);

/* Compares a setting, or else its default, with `value`, ignoring case. */
bool connector_setting_is(const Connector *connector, const char *name, const char *fallback,
                          const char *value);

/* NULL also if the setting has a placeholder, which only Kafka Connect can expand. */
const char *connector_literal(const Connector *connector, const char *name);

/* "mysql" or "mariadb" for those connectors, and otherwise NULL. */
const char *connector_mysql_scheme(const Connector *connector);

/* Whether one of the list's regular expressions matches the whole name, ignoring case. */
bool list_matches(const char *list, const char *name);

/* Applies the settings KIND.include.list and KIND.exclude.list. */
bool connector_includes(const Connector *connector, const char *kind, const char *name);
bool connector_captures(const Connector *connector, Name table);

/*
 * Finds the first transform whose class name contains `class`. Returns the start of its settings'
 * names, "transforms.NAME.", or NULL.
 */
const char *connector_transform(Arena *arena, const Connector *connector, const char *class);

/*
 * How the connector makes a table's rows, or one of its columns, differ from the database's on
 * purpose. The result follows "the connector" in a sentence, and is NULL if it does not.
 */
const char *connector_alters_table(const Connector *connector, Name table);
const char *connector_alters_column(const Connector *connector, Name table, const char *column);

/* The topic that the connector's routing transforms make of this one. */
const char *connector_route(Arena *arena, const Connector *connector, const char *topic);

/* Whether a transform chooses topics in a way that connector_route cannot follow. */
bool connector_routes_otherwise(const Connector *connector);
