/* Keeps the lag of every source and table up to date. source_lag.h and table_lag.h define it. */
#pragma once

#include "engine/graph/graph.h"

/* Call it every turn, after the batches. While the target is down, no table is current. */
void lag_update(Graph *graph, bool target_is_down, int64_t now_ms);
