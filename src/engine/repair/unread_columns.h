/*
 * A column that is declared late has values in events that were read without it. With no upstream
 * database to ask for those, the topic is read again, if it still has all its events.
 */
#pragma once

#include "engine/graph/graph.h"
#include "engine/graph/requests.h"

/* Whether a table of the graph is held because it reads such a column of the source. */
bool unread_columns_hold_table(const Graph *graph, const Source *source);

/*
 * Has the source start over at its topic's beginning, if that gives all its rows. Returns false if
 * that cannot be told or done yet.
 */
bool unread_columns_read_again(const Source *source, WorkerRequests *requests);
