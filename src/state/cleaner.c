/*
 * The cleaner is a thread for the work that no user of the store should wait for. It frees large
 * discarded maps, deletes discarded maps from the disk, and evicts from parts that nobody holds. It
 * is started when there first is such work.
 */
#include "freshet/base/clock.h"
#include "freshet/base/memory.h"
#include "store_internal.h"

enum { RETRY_MS = 20, QUICK_TO_FREE = 4 << 20 };

struct Discarded {
    SLIST_ENTRY(Discarded) link;
    MapBody body; /* without ranges once they are freed */
    uint64_t id;
    bool on_disk;
    uint64_t needed_by; /* the number of a checkpoint, or 0 */
};

static void push(StoreShared *shared, Discarded *discarded)
{
    pthread_mutex_lock(&shared->mutex);
    SLIST_INSERT_HEAD(&shared->discarded, discarded, link);
    pthread_mutex_unlock(&shared->mutex);
}

void cleaner_discard(const Store *store, MapBody *body)
{
    Discarded discarded = { .id = body->ranges->id, .on_disk = body_is_on_disk(body) };
    if (discarded.on_disk && checkpoint_holds(store)) {
        discarded.needed_by = store->frozen_in;
        checkpoint_list_body(body);
    } else if (body_memory(body) <= QUICK_TO_FREE) {
        body_free(body);
        if (!discarded.on_disk)
            return;
    }
    discarded.body = *body;
    push(store->shared, memcpy(MEM_NEW(Discarded, 1), &discarded, sizeof discarded));
    cleaner_wake(store->shared);
}

static Discarded *take_all(StoreShared *shared)
{
    pthread_mutex_lock(&shared->mutex);
    Discarded *first = SLIST_FIRST(&shared->discarded);
    SLIST_INIT(&shared->discarded);
    pthread_mutex_unlock(&shared->mutex);
    return first;
}

bool cleaner_purge(StoreShared *shared)
{
    bool is_stalled = false;
    for (Discarded *discarded = take_all(shared), *next; discarded; discarded = next) {
        next = SLIST_NEXT(discarded, link);
        if (discarded->needed_by > shared->checkpoints_ended) {
            push(shared, discarded);
            continue;
        }
        if (discarded->body.ranges)
            body_free(&discarded->body);
        if (discarded->on_disk && !is_stalled)
            is_stalled = !disk_drop(shared->disk, discarded->id, discarded->id + 1);
        if (discarded->on_disk && is_stalled)
            push(shared, discarded);
        else
            free(discarded);
    }
    return !is_stalled;
}

static void clean(void *context)
{
    StoreShared *shared = context;
    int64_t deadline_ms, reminder_ms = 0;
    do {
        bool is_done = cleaner_purge(shared) && !budget_is_exceeded(shared);
        bool has_evicted = budget_is_exceeded(shared) && budget_evict_idle_part(shared);
        int64_t now_ms = clock_steady_ms();
        if (shared->wakeup && shared->root->is_asked) {
            is_done = false;
            if (now_ms >= reminder_ms) {
                store_wake_root(shared);
                reminder_ms = now_ms + RETRY_MS;
            }
        }
        deadline_ms = is_done ? NEVER_MS : now_ms + RETRY_MS;
        if (has_evicted)
            deadline_ms = now_ms;
    } while (background_wait(&shared->cleaner, deadline_ms));
}

void cleaner_wake(StoreShared *shared)
{
    pthread_mutex_lock(&shared->mutex);
    if (!shared->cleaner.started)
        background_start(&shared->cleaner, "state-cleaner", clean, shared);
    pthread_mutex_unlock(&shared->mutex);
    wakeup_signal(&shared->cleaner.wakeup);
}

void cleaner_stop(StoreShared *shared)
{
    background_stop(&shared->cleaner);
    for (Discarded *discarded = take_all(shared), *next; discarded; discarded = next) {
        next = SLIST_NEXT(discarded, link);
        if (discarded->body.ranges)
            body_free(&discarded->body);
        free(discarded);
    }
}
