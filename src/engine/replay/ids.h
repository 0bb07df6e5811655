/* A replay's id mappings. They are maps in its own store, so the live ones do not change. */
#pragma once

#include "freshet/dataflow/table_node.h"

/* The mapping of that display name: from each value to its id, as buf_put_signed writes that. */
Map *replay_ids_mapping(Store *store, Bytes name);

void replay_ids_put(Store *store, Bytes mapping, Bytes value, int64_t id);

/* Gives the table the ids that it asks for, if it asks for any. New values get the next free id. */
bool replay_ids_supply(Store *store, TableNode *node);
