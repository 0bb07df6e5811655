/*
 * Counts events, and stores the counts in a map by transaction.
 *
 * A stored value has one TableCount after another. In a state folder of format 1 it has only one,
 * which ends after `orders`.
 */
#include "event_counts.h"

#include "freshet/base/memory.h"

EventCounts event_counts_load(Map *open, uint64_t identity)
{
    EventCounts counts = { 0 };
    MapKey key = key_of_number(open, &identity);
    Bytes in;
    if (map_count(open) == 0 || !map_get(open, &key, &in))
        return counts;
    while (in.len) {
        TableCount *count = MEM_PUSH(counts.tables, counts.table_count);
        *count = (TableCount){ .run = take_varint(&in) };
        count->has_repeats = take_byte(&in);
        count->count = take_varint(&in);
        count->lowest = take_varint(&in);
        count->highest = take_varint(&in);
        offsets_decode(&count->orders, &in);
        count->highest_total = take_varint(&in);
        count->collections[0] = take_be64(&in);
        count->collections[1] = take_be64(&in);
    }
    return counts;
}

void event_counts_store(Map *open, uint64_t identity, const EventCounts *counts, Buf *scratch)
{
    scratch->len = 0;
    for (size_t i = 0; i < counts->table_count; i++) {
        const TableCount *count = &counts->tables[i];
        buf_put_varint(scratch, count->run);
        buf_put_byte(scratch, count->has_repeats);
        buf_put_varint(scratch, count->count);
        buf_put_varint(scratch, count->lowest);
        buf_put_varint(scratch, count->highest);
        offsets_encode(&count->orders, scratch);
        buf_put_varint(scratch, count->highest_total);
        buf_put_be64(scratch, count->collections[0]);
        buf_put_be64(scratch, count->collections[1]);
    }
    MapKey key = key_of_number(open, &identity);
    map_put(open, &key, buf_bytes(scratch));
}

void event_counts_free(EventCounts *counts)
{
    for (size_t i = 0; i < counts->table_count; i++)
        offsets_free(&counts->tables[i].orders);
    free(counts->tables);
}

/*
 * Finds or adds the table's count. If earlier events named no table, their count is given to the
 * first table that is named.
 */
static TableCount *count_for(EventCounts *counts, const UpstreamTable *table)
{
    size_t i = 0;
    while (table && i < counts->table_count && counts->tables[i].collections[0] &&
           counts->tables[i].collections[0] != table->collections[0])
        i++;
    if (i == counts->table_count)
        *MEM_PUSH(counts->tables, counts->table_count) = (TableCount){ 0 };
    TableCount *count = &counts->tables[i];
    if (table)
        memcpy(count->collections, table->collections, sizeof count->collections);
    return count;
}

void event_counts_add(EventCounts *counts, const Event *event)
{
    TableCount *count = count_for(counts, event->table);
    if (count->count && event->run != count->run)
        count->has_repeats = true;
    if (count->count && event->run < count->run)
        return;
    if (event->run > count->run) {
        count->run = event->run;
        count->count = count->highest = count->highest_total = count->orders.count = 0;
    }
    /*
     * An event may lack the header that identifies the connector's run. A repeat then shows as a
     * number that is no higher than the last one on its partition.
     */
    uint64_t order = event->collection_order ? event->collection_order : count->highest + 1;
    if (count->count && (int64_t)order <= offsets_get(&count->orders, (size_t)event->partition)) {
        count->has_repeats = true;
        return;
    }
    offsets_set(&count->orders, (size_t)event->partition, (int64_t)order);
    count->lowest = count->count++ ? MIN(count->lowest, order) : order;
    count->highest = MAX(count->highest, order);
    count->highest_total = MAX(count->highest_total, event->total_order);
}
