/*
 * Counts the events of one open transaction that have arrived on one topic. Debezium numbers the
 * events of each table separately, so there is a count for each table.
 */
#pragma once

#include "freshet/cdc/event.h"
#include "freshet/kafka/offsets.h"
#include "freshet/state/map.h"

/* The count of one table's events. It covers only the newest run of the connector that sent any. */
typedef struct TableCount {
    uint64_t collections[2];         /* as in UpstreamTable; zeros if the events name no table */
    uint64_t run;                    /* as in Event */
    bool has_repeats;                /* the connector has restarted, or has sent an event twice */
    uint64_t count, lowest, highest; /* by data_collection_order */
    uint64_t highest_total;          /* by total_order */
    Offsets orders;                  /* the latest data_collection_order on each partition */
} TableCount;

typedef struct EventCounts {
    TableCount *tables;
    size_t table_count;
} EventCounts;

static inline MapKey key_of_number(const Map *map, const uint64_t *number)
{
    return map_key(map, bytes_of(number, sizeof *number));
}

/*
 * `open` maps the identities of transactions to their counts. The result has no tables if the
 * transaction is not in the map.
 */
EventCounts event_counts_load(Map *open, uint64_t identity);
void event_counts_store(Map *open, uint64_t identity, const EventCounts *counts, Buf *scratch);
void event_counts_free(EventCounts *counts);

void event_counts_add(EventCounts *counts, const Event *event);

static inline bool count_is_of(const TableCount *count, uint64_t collection)
{
    return count->collections[0] == collection || count->collections[1] == collection;
}
