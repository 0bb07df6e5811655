/* Asks Kafka where topics end at this moment. It blocks, and makes a connection of its own. */
#pragma once

#include "freshet/catalog/config.h"
#include "freshet/kafka/offsets.h"

/* Sets one Offsets for each topic: the end of what is committed, or none if there is no topic. */
bool end_offsets_query(const KafkaConfig *config, const char *const *topics, size_t count,
                       Offsets *ends, Error *err);
