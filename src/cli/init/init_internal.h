/* Declares what the files of `freshet init` share. */
#pragma once

#include <jansson.h>

#include "freshet/catalog/config.h"
#include "freshet/catalog/discovered_table.h"

/* connector.c. A `connector` is the JSON object of its settings, or NULL if they are not known. */

/* Loads a connector's settings from its URL in Kafka Connect, or from a JSON file. */
json_t *connector_load(const char *location, Error *err);

const char *connector_setting(const json_t *connector, const char *name, const char *fallback);
bool connector_captures(const json_t *connector, Name table);

/* Leaves out the columns that the connector excludes, and warns of values that it would lose. */
void connector_review_table(const json_t *connector, Arena *arena, DiscoveredTable *table);

/* Logs a warning for each setting that loses data from every table. */
void connector_review(const json_t *connector);

/* topics.c */

/* Samples the topics that begin with the prefix, and those among `named`, which ends with NULL. */
bool discover_topics(const KafkaConfig *kafka, const char *const *named, Arena *arena,
                     DiscoveredTables *out, Error *err);

/* file_text.c. The texts are allocated in `arena`. */

/* Returns a source's .conf file; or NULL, with a warning, if Freshet would not accept it. */
const char *source_file_text(Arena *arena, const Config *config, const json_t *connector,
                             DiscoveredTable *table);

typedef struct WorkerFile {
    const char *brokers, *topic_prefix, *target;
    const char *registry; /* or NULL */
} WorkerFile;

const char *worker_file_text(Arena *arena, const WorkerFile *worker);

extern const char example_source_text[], example_table_text[];
