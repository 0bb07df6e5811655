/* Asks Kafka where topics end at this moment. It blocks, and makes a connection of its own. */
#pragma once

#include "freshet/catalog/config.h"
#include "freshet/kafka/partition_map.h"

/* Sets one Offsets for each topic: the end of what is committed, or none if there is no topic. */
bool end_offsets_query(const KafkaConfig *config, const char *const *topics, size_t count,
                       Offsets *ends, Error *err);

/* The same for the topics of sources. `ends` starts zeroed, and the caller frees it either way. */
bool end_offsets_of_sources(const KafkaConfig *config, const SourceDef *const *sources,
                            size_t count, NamedOffsets *ends, Error *err);
