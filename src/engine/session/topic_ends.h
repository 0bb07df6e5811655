/*
 * Asks Kafka where the topics of a query's sources end.
 *
 * The call into librdkafka takes seconds if the brokers do not answer, and cannot be interrupted.
 * So it runs on a thread of its own, which a cancelled query leaves behind to be joined later.
 */
#pragma once

#include "execution.h"
#include "freshet/kafka/partition_map.h"

/*
 * Returns the ends for each of the sources, which belong to `project`. They are valid until the
 * statement has ended. Fails with NULL, and does so at once if the statement is cancelled.
 */
const NamedOffsets *topic_ends_fetch(Execution *run, const Project *project,
                                     const SourceDef **sources, size_t count);
