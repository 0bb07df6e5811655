/* Asks Kafka where topics end at this moment. It blocks, and makes a connection of its own. */
#pragma once

#include "freshet/catalog/config.h"
#include "freshet/kafka/partition_map.h"

/*
 * Sets `ends` for each source: the end of what is committed, or no offsets if there is no topic.
 * They start zeroed, and the caller frees them either way.
 */
bool end_offsets_of_sources(const KafkaConfig *config, const SourceDef *const *sources,
                            size_t count, NamedOffsets *ends, Error *err);
