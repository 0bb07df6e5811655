/* Each watch has its own thread, so that reading one long topic does not hold up the others. */
#include "snapshot_watch.h"

#include <stdio.h>

#include "freshet/base/background.h"
#include "freshet/base/clock.h"
#include "freshet/base/log.h"
#include "freshet/base/memory.h"

enum { SEARCH_INTERVAL_MS = 400 };

struct SnapshotWatch {
    SnapshotFinder *finder; /* NULL if it could not be made */
    Offsets began;
    size_t partition_count; /* of the PartitionMap that it was given */
    Wakeup *engine_wakeup;
    Background thread;
    pthread_mutex_t mutex; /* guards `result` */
    SearchResult result;
};

static void search_until_found(void *context)
{
    SnapshotWatch *watch = context;
    SearchResult result = { 0 };
    do {
        Error err = { 0 };
        if (!snapshot_finder_search(watch->finder, HINT_NONE, &result, &err))
            snprintf(result.detail, sizeof result.detail, "Looking for a snapshot: %s",
                     err.message);
        error_clear(&err);
        pthread_mutex_lock(&watch->mutex);
        watch->result = result;
        pthread_mutex_unlock(&watch->mutex);
        wakeup_signal(watch->engine_wakeup);
    } while (result.state != SEARCH_FOUND &&
             background_wait(&watch->thread, clock_steady_ms() + SEARCH_INTERVAL_MS));
}

SnapshotWatch *snapshot_watch_of_source(const Config *config, const Source *source, Wakeup *wakeup)
{
    const SourceDef *def = source->def;
    const PartitionMap *partitions = &source->topic.partitions;
    const SnapshotSearch *search = &source->repair.search;
    SnapshotWatch *watch = MEM_NEW(SnapshotWatch, 1);
    watch->engine_wakeup = wakeup;
    watch->partition_count = partitions->count;
    offsets_copy(&watch->began, &search->began);
    background_init(&watch->thread);
    pthread_mutex_init(&watch->mutex, NULL);

    Error err = { 0 };
    watch->finder =
        snapshot_finder_new(config, def, partitions, search, &watch->thread.stopping, &err);
    if (watch->finder) {
        watch->result.state = SEARCH_SETTLING; /* an answer is on its way */
        background_start(&watch->thread, "snapshot", search_until_found, watch);
    } else {
        log_error(LOG_ERROR, &err, "source \"%s\": cannot look for a snapshot", def->name.display);
        error_clear(&err);
    }
    return watch;
}

void snapshot_watch_free(SnapshotWatch *watch)
{
    if (!watch)
        return;
    background_stop(&watch->thread);
    snapshot_finder_free(watch->finder);
    background_destroy(&watch->thread);
    offsets_free(&watch->result.from);
    offsets_free(&watch->began);
    pthread_mutex_destroy(&watch->mutex);
    free(watch);
}

bool snapshot_watch_is_current(const SnapshotWatch *watch, const Source *source)
{
    return watch->partition_count == source->topic.partitions.count &&
           offsets_equal(&watch->began, &source->repair.search.began);
}

SearchResult snapshot_watch_result(SnapshotWatch *watch)
{
    pthread_mutex_lock(&watch->mutex);
    SearchResult result = watch->result;
    pthread_mutex_unlock(&watch->mutex);
    return result;
}
