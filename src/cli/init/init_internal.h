/* The parts of `freshet init`. */
#pragma once

#include <jansson.h>

#include "freshet/catalog/config.h"
#include "freshet/catalog/sketch.h"

/* init_connector.c. A connector is its settings, or NULL if they are not known. */

/* From Kafka Connect's URL for one, or from a JSON file. */
json_t *connector_load(const char *place, Error *err);

const char *connector_setting(const json_t *connector, const char *name, const char *fallback);
bool connector_captures(const json_t *connector, Name table);

/* Leaves out the columns that the connector does, and warns of the values that it loses. */
void connector_review_table(const json_t *connector, Arena *arena, Sketch *table);

/* Logs what it loses of every table. */
void connector_review(const json_t *connector);

/* init_topics.c */

/* Samples the topics that begin with the prefix, and those among `named`, which ends with NULL. */
bool sketch_topics(const KafkaConfig *kafka, const char *const *named, Arena *arena, Sketches *out,
                   Error *err);

/* init_text.c. The texts live in `arena`. */

/* NULL, with a warning, if Freshet would not accept the source. */
const char *source_file_text(Arena *arena, const Config *config, const json_t *connector,
                             Sketch *table);

typedef struct WorkerFile {
    const char *brokers, *topic_prefix, *target;
    const char *registry; /* or NULL */
} WorkerFile;

const char *worker_file_text(Arena *arena, const WorkerFile *worker);

extern const char starter_source_text[], starter_table_text[];
