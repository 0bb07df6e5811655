/* Relates a source's topics to databases and tables, by Debezium's PREFIX.SCHEMA.TABLE. */
#pragma once

#include "catalog.h"
#include "freshet/catalog/upstream_config.h"

/* The number of the config with the longest prefix that fits the topic; or else their count. */
size_t config_of_topic(const UpstreamConfigs *configs, const char *topic);

/* Whether some of the source's topics can come from the database of that number. */
bool config_fits_source(const UpstreamConfigs *configs, size_t index, const SourceDef *source);

/* The source's topics, if it names them; a pattern has none. */
size_t source_named_topics(const SourceDef *source, const char *const **topics);

/* Returns the table's topic if the source reads it, and otherwise NULL. */
const char *table_topic_in_source(Arena *arena, const char *prefix, const CatalogTable *table,
                                  const SourceDef *source);

/*
 * For a database whose prefix is not configured: returns the prefix under which the source reads
 * one of the catalog's tables, or NULL if there is none.
 */
const char *guess_topic_prefix(const Catalog *catalog, const SourceDef *source);
