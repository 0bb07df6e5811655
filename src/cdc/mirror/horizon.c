/* Computes the horizon from the earliest of the partitions' times, leaving out idle partitions. */
#include "horizon.h"

#include "freshet/base/bytes.h"
#include "freshet/base/memory.h"

/* A longer wait between two batches counts as this long. */
enum { LONGEST_TICK_MS = 1000 };

void horizon_free(Horizon *horizon)
{
    free(horizon->partitions);
    *horizon = (Horizon){ 0 };
}

void horizon_copy(Horizon *to, const Horizon *from)
{
    HorizonPartition *partitions = to->partitions;
    *to = *from;
    to->partitions = partitions;
    for (to->count = 0; to->count < from->count;) {
        HorizonPartition partition = from->partitions[to->count];
        *MEM_PUSH(to->partitions, to->count) = partition;
    }
}

void horizon_note(Horizon *horizon, int32_t partition, int64_t time_ms)
{
    size_t i = 0;
    while (i < horizon->count && horizon->partitions[i].partition != partition)
        i++;
    if (i == horizon->count)
        *MEM_PUSH(horizon->partitions, horizon->count) =
            (HorizonPartition){ .partition = partition };
    horizon->partitions[i].time_ms = MAX(horizon->partitions[i].time_ms, time_ms);
    horizon->partitions[i].last_event_ms = horizon->busy_ms;
    horizon->has_new_events = true;
}

int64_t horizon_time_ms(Horizon *horizon, size_t topic_partitions, int64_t now_ms)
{
    if (horizon->has_new_events)
        horizon->busy_ms += MIN(now_ms - horizon->last_call_ms, LONGEST_TICK_MS);
    horizon->has_new_events = false;
    horizon->last_call_ms = now_ms;
    if (horizon->count == 0 || (horizon->count < topic_partitions && horizon->busy_ms < HORIZON_MS))
        return 0;

    int64_t least_ms = INT64_MAX;
    for (size_t i = 0; i < horizon->count; i++) {
        if (horizon->busy_ms - horizon->partitions[i].last_event_ms < HORIZON_MS)
            least_ms = MIN(least_ms, horizon->partitions[i].time_ms);
    }
    return least_ms - HORIZON_MS;
}
