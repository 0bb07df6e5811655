/*
 * Each wait may last for seconds, so that a healthy worker finishes its work even on a busy
 * machine. A stop is quick all the same, because nothing is awaited once it is known to be slow.
 */
#include "shutdown.h"

#include "freshet/base/clock.h"
#include "freshet/base/load.h"
#include "publisher.h"

enum {
    WAIT_MS = 3000,
    PATIENCE_MS = 600,
    UNHURRIED_BACKUP_MS = 10 * 60 * 1000,
    CHECK_INTERVAL_MS = 20,
};

static int64_t update_patience(ShutdownWait *wait)
{
    wait->patience_ms = MAX(wait->patience_ms, load_stretch_ms(PATIENCE_MS));
    return wait->is_urgent ? wait->patience_ms : NEVER_MS;
}

static bool sleep_briefly(ShutdownWait *wait)
{
    int64_t now_ms = clock_steady_ms();
    if (!wait->deadline_ms)
        wait->deadline_ms = now_ms + WAIT_MS;
    if (now_ms >= wait->deadline_ms)
        return false;
    wakeup_wait(wait->wakeup, now_ms + CHECK_INTERVAL_MS);
    return true;
}

bool shutdown_await_jobs(ShutdownWait *wait)
{
    return (publisher_is_sealing(wait->graph) ||
            target_expects_end(wait->target, update_patience(wait))) &&
           sleep_briefly(wait);
}

bool shutdown_await_report(ShutdownWait *wait)
{
    return target_expects_report(wait->target, update_patience(wait)) && sleep_briefly(wait);
}

void shutdown_back_up(RepairCoordinator *repairs, Graph *graph, bool is_urgent)
{
    repair_coordinator_finish(repairs, graph, is_urgent ? WAIT_MS : UNHURRIED_BACKUP_MS,
                              is_urgent ? PATIENCE_MS : UNHURRIED_BACKUP_MS);
}
