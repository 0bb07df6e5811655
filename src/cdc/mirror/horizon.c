/* The least of the partitions' times, leaving out the idle ones. */
#include "horizon.h"

#include "freshet/base/bytes.h"
#include "freshet/base/memory.h"

/* A longer wait between two batches counts as this long. */
enum { LONGEST_TICK_MS = 1000 };

void horizon_free(Horizon *horizon)
{
    free(horizon->lanes);
    *horizon = (Horizon){ 0 };
}

void horizon_note(Horizon *horizon, int32_t partition, int64_t time_ms)
{
    size_t i = 0;
    while (i < horizon->count && horizon->lanes[i].partition != partition)
        i++;
    if (i == horizon->count)
        *MEM_PUSH(horizon->lanes, horizon->count) = (HorizonLane){ .partition = partition };
    horizon->lanes[i].time_ms = MAX(horizon->lanes[i].time_ms, time_ms);
    horizon->lanes[i].heard_ms = horizon->busy_ms;
    horizon->stirred = true;
}

int64_t horizon_time_ms(Horizon *horizon, size_t partitions, int64_t now_ms)
{
    if (horizon->stirred)
        horizon->busy_ms += MIN(now_ms - horizon->asked_ms, LONGEST_TICK_MS);
    horizon->stirred = false;
    horizon->asked_ms = now_ms;
    if (horizon->count == 0 || (horizon->count < partitions && horizon->busy_ms < HORIZON_MS))
        return 0;

    int64_t least_ms = INT64_MAX;
    for (size_t i = 0; i < horizon->count; i++) {
        if (horizon->busy_ms - horizon->lanes[i].heard_ms < HORIZON_MS)
            least_ms = MIN(least_ms, horizon->lanes[i].time_ms);
    }
    return least_ms - HORIZON_MS;
}
