/* Carries the metrics of sources and tables, by name, from a graph to the one that replaces it. */
#pragma once

#include "engine/graph/graph.h"

typedef struct SavedMetrics SavedMetrics;

SavedMetrics *saved_metrics_of(const Graph *graph, Arena *arena);
void saved_metrics_restore(const SavedMetrics *saved, Graph *graph);
