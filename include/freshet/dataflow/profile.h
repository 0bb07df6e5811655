/* What a table's operators have done since its state was opened, over all of its shards. */
#pragma once

#include "freshet/sql/plan.h"
#include "freshet/state/usage.h"

typedef struct OpProfile {
    uint64_t rows_out; /* insertions and retractions */
    StoreUsage state;
    int64_t cpu_ns;
    bool is_on_first;  /* it runs on the first shard alone */
    bool has_exchange; /* rows move between shards on their way to it */
} OpProfile;

typedef struct TableProfile {
    size_t shard_count;
    PlanList nodes;
    OpProfile *ops; /* for each node */
    OpProfile rest; /* all that is no operator's: exchanges, pending changes and sealing */
} TableProfile;
