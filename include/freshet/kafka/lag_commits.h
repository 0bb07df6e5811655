/* Commits offsets to a consumer group, for tools that show lag. Freshet never reads them back. */
#pragma once

#include "freshet/catalog/config.h"
#include "freshet/kafka/partition_map.h"

typedef struct LagCommits LagCommits;

LagCommits *lag_commits_new(const KafkaConfig *config, const char *group, Error *err);
void lag_commits_free(LagCommits *commits);

/*
 * Sends a commit without waiting for Kafka. Commit a topic again only after a flush has succeeded:
 * librdkafka may retry an unanswered commit after a newer one, and the older offsets would then
 * stay.
 */
void lag_commits_send(LagCommits *commits, const PartitionMap *partitions, const Offsets *offsets);

/* Whether a flush has found a failed commit since the last call. */
bool lag_commits_take_failure(LagCommits *commits);

/*
 * Waits until `deadline_ms` for Kafka to answer the commits. Returns whether it has answered all.
 */
bool lag_commits_flush(LagCommits *commits, int64_t deadline_ms);
