/*
 * One pipeline's id encoding: the ids that it knows, and the rows that wait for others.
 *
 * Operators never touch the network, so a row that lacks an id is parked in state, and its value
 * joins a queue. The pipeline's owner fetches ids for the head of the queue when it suits it, and
 * supplies them, which sends the rows on their way. The output is whole once nothing is wanted.
 */
#pragma once

#include "freshet/ops/pipeline.h"

typedef struct IdEntry {
    Bytes mapping; /* its display name */
    Bytes value;
    int64_t id;
} IdEntry;

uint64_t pipeline_wanted_count(const Pipeline *pipeline);

/* Up to `limit` values in the order in which they were met, copied to `arena`. Some may repeat. */
size_t pipeline_wanted_ids(Pipeline *pipeline, size_t limit, Arena *arena, IdEntry **entries);

/* Takes those same entries back with their ids. Like a push, it needs a flush afterwards. */
void pipeline_supply_ids(Pipeline *pipeline, const IdEntry *entries, size_t count);

/* The entry with the highest id that was ever supplied for a mapping, in `arena`; if any was. */
bool pipeline_highest_id(Pipeline *pipeline, const char *mapping, Arena *arena, IdEntry *entry);
