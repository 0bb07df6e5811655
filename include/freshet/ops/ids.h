/*
 * Tracks a pipeline's id encoding: the ids that it knows, and the rows that wait for unknown ids.
 *
 * Operators never use the network, so a row that needs an unknown id is parked in state, and its
 * value is added to a queue. The pipeline's owner fetches the ids for the head of the queue when
 * convenient, and supplies them, which releases the parked rows. The pipeline's output is complete
 * once the queue is empty.
 */
#pragma once

#include "freshet/ops/pipeline.h"

/* How many ids are fetched at a time. */
enum { IDS_PER_BATCH = 8192 };

typedef struct IdEntry {
    Bytes mapping; /* the id mapping's display name */
    Bytes value;
    int64_t id;
} IdEntry;

uint64_t pipeline_wanted_count(const Pipeline *pipeline);

/* Copies up to `limit` values from the head of the queue to `arena`. Values may repeat. */
size_t pipeline_wanted_ids(Pipeline *pipeline, size_t limit, Arena *arena, IdEntry **entries);

/*
 * Supplies the ids for the entries that pipeline_wanted_ids returned. Pass those same entries, with
 * `id` filled in. As after a push, the pipeline must then be flushed.
 */
void pipeline_supply_ids(Pipeline *pipeline, const IdEntry *entries, size_t count);

/*
 * Copies to `arena` the entry with the highest id ever supplied for a mapping. False if none was.
 */
bool pipeline_highest_id(Pipeline *pipeline, const char *mapping, Arena *arena, IdEntry *entry);
