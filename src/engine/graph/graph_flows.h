/* Keeps a graph's groups and flows. */
#pragma once

#include "graph.h"

/* Gives a group to each of the project's tables that has none, and forms all the flows anew. */
void graph_form_flows(Graph *graph);

/* Adds an empty interim group for `main_group`. */
Group *graph_add_interim(Graph *graph, Group *main_group);

/* Frees a group, and its interim group. They must have no job in the target. */
void graph_remove_group(Graph *graph, Group *group);

/* Calls group_finish_job, and removes the interim group if that has ended it. */
bool graph_finish_refresh(Graph *graph, Group *group, int64_t now_ms, Error *err);

/* Undoes group_stop for all the groups. */
void graph_resume_groups(Graph *graph);

Flow *graph_flow_of_group(const Graph *graph, const Group *group);
