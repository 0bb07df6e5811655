/* Describes what a topic's settings let Kafka remove from it. */
#pragma once

#include "freshet/base/error.h"

typedef struct CleanupPolicy {
    bool known;    /* Kafka has answered DescribeConfigs; until then, all the rest is zero */
    bool compacts; /* cleanup.policy has "compact" */
    bool expires;  /* cleanup.policy has "delete", and retention.ms or retention.bytes is a limit */
    int64_t delete_retention_ms;
} CleanupPolicy;

/* For a topic that Freshet keeps rows in: fails if they expire. Unknown settings pass. */
bool cleanup_policy_check_keeps_rows(const CleanupPolicy *cleanup, const char *topic, Error *err);

/* What holds for two topics together: Kafka may remove from the two what it may from either. */
CleanupPolicy cleanup_policy_merge(CleanupPolicy a, CleanupPolicy b);
