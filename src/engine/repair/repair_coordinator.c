/* Each scout has a thread, since reading a long topic must not hold up the others. */
#include "repair_coordinator.h"

#include "engine/backup/backup.h"
#include "engine/backup/restore.h"
#include "freshet/base/clock.h"
#include "freshet/base/log.h"
#include "freshet/base/memory.h"
#include "snapshot_finder.h"

enum { LOOK_INTERVAL_MS = 400, CHECKPOINT_RETRY_MS = 1000 };

typedef struct Lookout {
    Scout *scout; /* NULL if it could not be made */
    Offsets began;
    Wakeup *engine_bell;
    Wakeup wakeup;
    atomic_bool stop;
    pthread_t thread;

    pthread_mutex_t mutex; /* guards the next two */
    Sighting sighting;
    bool has_looked;
} Lookout;

struct Mender {
    const Config *config;
    Wakeup *wakeup;
    Backup *backup;
    Restorer *restorer;
    Project *project;   /* held, for the scouts */
    Lookout **lookouts; /* by source */
    int64_t cut_ms;
};

static void *keep_lookout(void *context)
{
    Lookout *lookout = context;
    Sighting sighting = { 0 };
    while (!lookout->stop && sighting.prospect != PROSPECT_FOUND) {
        Error err = { 0 };
        if (!scout_look(lookout->scout, ASSURED_NOTHING, &sighting, &err))
            snprintf(sighting.news, sizeof sighting.news, "Looking for a snapshot: %s",
                     err.message);
        error_clear(&err);
        pthread_mutex_lock(&lookout->mutex);
        lookout->sighting = sighting;
        lookout->has_looked = true;
        pthread_mutex_unlock(&lookout->mutex);
        wakeup_signal(lookout->engine_bell);
        wakeup_wait(&lookout->wakeup, clock_steady_ms() + LOOK_INTERVAL_MS);
    }
    return NULL;
}

static Lookout *lookout_new(const Mender *mender, const Feed *feed)
{
    Lookout *lookout = MEM_NEW(Lookout, 1);
    lookout->engine_bell = mender->wakeup;
    offsets_copy(&lookout->began, &feed->mend.search.began);
    wakeup_init(&lookout->wakeup);
    pthread_mutex_init(&lookout->mutex, NULL);
    Error err = { 0 };
    lookout->scout =
        scout_new(mender->config, feed->source, &feed->mend.search, &lookout->stop, &err);
    lookout->has_looked = !lookout->scout;
    if (lookout->scout)
        lookout->thread = thread_start("scout", keep_lookout, lookout);
    else
        log_error(LOG_ERROR, &err, "source \"%s\": cannot look for a snapshot",
                  feed->source->name.display);

    error_clear(&err);
    return lookout;
}

static void dismiss(Lookout **place)
{
    Lookout *lookout = *place;
    if (!lookout)
        return;
    lookout->stop = true;
    wakeup_signal(&lookout->wakeup);
    if (lookout->scout)
        pthread_join(lookout->thread, NULL);
    scout_free(lookout->scout);
    offsets_free(&lookout->sighting.from);
    offsets_free(&lookout->began);
    wakeup_destroy(&lookout->wakeup);
    pthread_mutex_destroy(&lookout->mutex);
    free(lookout);
    *place = NULL;
}

/* Its `from` may be used only once the snapshot is found, when the thread has done with it. */
static Sighting last_sighting(Lookout *lookout)
{
    pthread_mutex_lock(&lookout->mutex);
    Sighting sighting = lookout->sighting;
    if (!lookout->has_looked)
        sighting.prospect = PROSPECT_SETTLING;
    pthread_mutex_unlock(&lookout->mutex);
    return sighting;
}

static void dismiss_all(Mender *mender)
{
    for (size_t i = 0; mender->project && i < mender->project->source_count; i++)
        dismiss(&mender->lookouts[i]);
    free(mender->lookouts);
    project_free(mender->project);
}

Mender *mender_new(const Config *config, Store *store, Wakeup *wakeup)
{
    Mender *mender = MEM_NEW(Mender, 1);
    *mender = (Mender){ .config = config,
                        .wakeup = wakeup,
                        .backup = backup_new(config, wakeup),
                        .restorer = restorer_new(config, wakeup) };
    mend_drop_drafts(store);
    return mender;
}

void mender_free(Mender *mender)
{
    dismiss_all(mender);
    backup_free(mender->backup);
    restorer_free(mender->restorer);
    free(mender);
}

void mender_attach(Mender *mender, Graph *graph)
{
    if (mender->project != graph->project) {
        dismiss_all(mender);
        mender->project = project_hold(graph->project);
        mender->lookouts = MEM_NEW(Lookout *, graph->feed_count + 1);
    }
    for (size_t i = 0; i < graph->feed_count; i++) {
        if (graph->feeds[i].mend.replaced)
            dismiss(&mender->lookouts[i]);
    }
    mender->cut_ms = 0;
    backup_attach(mender->backup, graph);
}

static bool awaits_snapshot(const Feed *feed)
{
    return feed->incomplete && error_is_set(&feed->failure) && !feed->mend.restoring;
}

static void follow_lookout(Mender *mender, Graph *graph, Feed *feed)
{
    Lookout **lookout = &mender->lookouts[feed->index];
    const Offsets *began = &feed->mend.search.began;
    if (*lookout && (feed->partitions > 0 && !feed->incomplete))
        dismiss(lookout);
    if (!awaits_snapshot(feed))
        return;
    if (*lookout && !offsets_equal(began, &(*lookout)->began))
        dismiss(lookout);
    if (!*lookout)
        *lookout = lookout_new(mender, feed);

    Sighting sighting = last_sighting(*lookout);
    const char *told = feed->failure.detail;
    if (sighting.news[0] && (!told || strcmp(told, sighting.news) != 0))
        error_detail(&feed->failure, "%s", sighting.news);
    if (sighting.prospect != PROSPECT_FOUND || !mend_can_reopen(graph))
        return;
    if (feed->mend.asked)
        mend_from_snapshot(graph, feed, &sighting.from);
    else
        mend_skip_to_snapshot(graph, feed, &sighting.from, sighting.may_be_filtered);
    dismiss(lookout);
}

/* A converter that keeps NULLs in one topic does so in all of that run of its connector. */
static void share_proofs(Graph *graph)
{
    for (Feed *to = graph->feeds; to < graph->feeds + graph->feed_count; to++) {
        if (!mirror_wants_proof(to->mirror))
            continue;
        for (size_t i = 0; i < graph->feed_count; i++)
            mirror_share_proof(graph->feeds[i].mirror, to->mirror);
    }
}

bool mender_steer(Mender *mender, Graph *graph, int64_t now_ms)
{
    bool wants_survey = false;
    restorer_steer(mender->restorer, graph);
    backup_steer(mender->backup, graph, now_ms);
    for (Feed *feed = graph->feeds; feed < graph->feeds + graph->feed_count; feed++) {
        mend_steer(feed);
        follow_lookout(mender, graph, feed);
        wants_survey |= feed_steer(feed);
    }
    share_proofs(graph);
    doubt_find_unreached(graph->feeds, graph->feed_count);
    return wants_survey;
}

bool mender_is_busy(const Mender *mender, const Graph *graph)
{
    for (const Feed *feed = graph->feeds; feed < graph->feeds + graph->feed_count; feed++) {
        Lookout *lookout = mender->lookouts[feed->index];
        if (feed->mend.restoring || feed->mend.provisional || feed_is_busy(feed) ||
            (lookout && awaits_snapshot(feed) &&
             last_sighting(lookout).prospect != PROSPECT_AWAITED))
            return true;
    }
    return false;
}

void mender_note_ownership(Mender *mender, int64_t now_ms)
{
    backup_note_ownership(mender->backup, now_ms);
}

static bool wants_saving(const Feed *feed)
{
    return feed->mend.provisional && feed_is_settled(feed);
}

bool mender_wants_checkpoint(const Mender *mender, const Graph *graph, int64_t now_ms)
{
    if (now_ms < mender->cut_ms + CHECKPOINT_RETRY_MS)
        return false;
    for (size_t i = 0; i < graph->feed_count; i++) {
        if (wants_saving(&graph->feeds[i]))
            return true;
    }
    return backup_wants_checkpoint(mender->backup, graph);
}

void mender_note_cut(Mender *mender, Graph *graph)
{
    mender->cut_ms = clock_steady_ms();
    for (size_t i = 0; i < graph->feed_count; i++)
        graph->feeds[i].mend.saving = wants_saving(&graph->feeds[i]);
    backup_note_cut(mender->backup, graph);
}

void mender_note_checkpoint(Mender *mender, Graph *graph)
{
    for (Feed *feed = graph->feeds; feed < graph->feeds + graph->feed_count; feed++) {
        if (feed->mend.saving) {
            feed->mend.provisional = feed->mend.saving = false;
            wakeup_signal(mender->wakeup);
        }
    }
    backup_note_checkpoint(mender->backup);
}

void mender_finish(Mender *mender, Graph *graph, int64_t deadline_ms)
{
    backup_finish(mender->backup, graph, deadline_ms);
}
