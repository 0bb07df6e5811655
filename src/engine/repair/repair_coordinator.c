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
    SnapshotFinder *finder; /* NULL if it could not be made */
    Offsets began;
    Wakeup *engine_bell;
    Wakeup wakeup;
    atomic_bool stop;
    pthread_t thread;

    pthread_mutex_t mutex; /* guards the next two */
    SearchResult found;
    bool has_looked;
} Lookout;

struct RepairCoordinator {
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
    SearchResult found = { 0 };
    while (!lookout->stop && found.state != SEARCH_FOUND) {
        Error err = { 0 };
        if (!snapshot_finder_search(lookout->finder, HINT_NONE, &found, &err))
            snprintf(found.news, sizeof found.news, "Looking for a snapshot: %s", err.message);
        error_clear(&err);
        pthread_mutex_lock(&lookout->mutex);
        lookout->found = found;
        lookout->has_looked = true;
        pthread_mutex_unlock(&lookout->mutex);
        wakeup_signal(lookout->engine_bell);
        wakeup_wait(&lookout->wakeup, clock_steady_ms() + LOOK_INTERVAL_MS);
    }
    return NULL;
}

static Lookout *lookout_new(const RepairCoordinator *coordinator, const Source *source)
{
    Lookout *lookout = MEM_NEW(Lookout, 1);
    lookout->engine_bell = coordinator->wakeup;
    offsets_copy(&lookout->began, &source->mend.search.began);
    wakeup_init(&lookout->wakeup);
    pthread_mutex_init(&lookout->mutex, NULL);
    Error err = { 0 };
    lookout->finder = snapshot_finder_new(coordinator->config, source->def, &source->mend.search,
                                          &lookout->stop, &err);
    lookout->has_looked = !lookout->finder;
    if (lookout->finder)
        lookout->thread = thread_start("scout", keep_lookout, lookout);
    else
        log_error(LOG_ERROR, &err, "source \"%s\": cannot look for a snapshot",
                  source->def->name.display);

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
    if (lookout->finder)
        pthread_join(lookout->thread, NULL);
    snapshot_finder_free(lookout->finder);
    offsets_free(&lookout->found.from);
    offsets_free(&lookout->began);
    wakeup_destroy(&lookout->wakeup);
    pthread_mutex_destroy(&lookout->mutex);
    free(lookout);
    *place = NULL;
}

/* Its `from` may be used only once the snapshot is found, when the thread has done with it. */
static SearchResult last_sighting(Lookout *lookout)
{
    pthread_mutex_lock(&lookout->mutex);
    SearchResult found = lookout->found;
    if (!lookout->has_looked)
        found.state = SEARCH_SETTLING;
    pthread_mutex_unlock(&lookout->mutex);
    return found;
}

static void dismiss_all(RepairCoordinator *coordinator)
{
    for (size_t i = 0; coordinator->project && i < coordinator->project->source_count; i++)
        dismiss(&coordinator->lookouts[i]);
    free(coordinator->lookouts);
    project_free(coordinator->project);
}

RepairCoordinator *repair_coordinator_new(const Config *config, Store *store, Wakeup *wakeup)
{
    RepairCoordinator *coordinator = MEM_NEW(RepairCoordinator, 1);
    *coordinator = (RepairCoordinator){ .config = config,
                                        .wakeup = wakeup,
                                        .backup = backup_new(config, wakeup),
                                        .restorer = restorer_new(config, wakeup) };
    mirror_draft_drop_all(store);
    return coordinator;
}

void repair_coordinator_free(RepairCoordinator *coordinator)
{
    dismiss_all(coordinator);
    backup_free(coordinator->backup);
    restorer_free(coordinator->restorer);
    free(coordinator);
}

void repair_coordinator_attach(RepairCoordinator *coordinator, Graph *graph)
{
    if (coordinator->project != graph->project) {
        dismiss_all(coordinator);
        coordinator->project = project_hold(graph->project);
        coordinator->lookouts = MEM_NEW(Lookout *, graph->source_count + 1);
    }
    for (size_t i = 0; i < graph->source_count; i++) {
        if (graph->sources[i].mend.replaced)
            dismiss(&coordinator->lookouts[i]);
    }
    coordinator->cut_ms = 0;
    backup_attach(coordinator->backup, graph);
}

static bool awaits_snapshot(const Source *source)
{
    return source->incomplete && error_is_set(&source->failure) && !source->mend.restoring;
}

static void follow_lookout(RepairCoordinator *coordinator, Graph *graph, Source *source)
{
    Lookout **lookout = &coordinator->lookouts[source->index];
    const Offsets *began = &source->mend.search.began;
    if (*lookout && (source->partitions > 0 && !source->incomplete))
        dismiss(lookout);
    if (!awaits_snapshot(source))
        return;
    if (*lookout && !offsets_equal(began, &(*lookout)->began))
        dismiss(lookout);
    if (!*lookout)
        *lookout = lookout_new(coordinator, source);

    SearchResult found = last_sighting(*lookout);
    const char *told = source->failure.detail;
    if (found.news[0] && (!told || strcmp(told, found.news) != 0))
        error_detail(&source->failure, "%s", found.news);
    if (found.state != SEARCH_FOUND || !mend_can_reopen(graph))
        return;
    if (source->mend.asked)
        mend_from_snapshot(graph, source, &found.from);
    else
        mend_skip_to_snapshot(graph, source, &found.from, found.may_be_filtered);
    dismiss(lookout);
}

/* A converter that keeps NULLs in one topic does so in all of that run of its connector. */
static void share_proofs(Graph *graph)
{
    for (Source *to = graph->sources; to < graph->sources + graph->source_count; to++) {
        if (!mirror_wants_proof(to->mirror))
            continue;
        for (size_t i = 0; i < graph->source_count; i++)
            mirror_share_proof(graph->sources[i].mirror, to->mirror);
    }
}

bool repair_coordinator_poll(RepairCoordinator *coordinator, Graph *graph, int64_t now_ms)
{
    bool wants_survey = false;
    restorer_poll(coordinator->restorer, graph);
    backup_poll(coordinator->backup, graph, now_ms);
    for (Source *source = graph->sources; source < graph->sources + graph->source_count; source++) {
        mend_steer(source);
        follow_lookout(coordinator, graph, source);
        wants_survey |= source_poll(source);
    }
    share_proofs(graph);
    doubt_find_unreached(graph->sources, graph->source_count);
    return wants_survey;
}

bool repair_coordinator_is_busy(const RepairCoordinator *coordinator, const Graph *graph)
{
    for (const Source *source = graph->sources; source < graph->sources + graph->source_count;
         source++) {
        Lookout *lookout = coordinator->lookouts[source->index];
        if (source->mend.restoring || source->mend.provisional || source_is_busy(source) ||
            (lookout && awaits_snapshot(source) && last_sighting(lookout).state != SEARCH_WAITING))
            return true;
    }
    return false;
}

void repair_coordinator_note_ownership(RepairCoordinator *coordinator, int64_t now_ms)
{
    backup_note_ownership(coordinator->backup, now_ms);
}

static bool wants_saving(const Source *source)
{
    return source->mend.provisional && source_is_settled(source);
}

bool repair_coordinator_wants_checkpoint(const RepairCoordinator *coordinator, const Graph *graph,
                                         int64_t now_ms)
{
    if (now_ms < coordinator->cut_ms + CHECKPOINT_RETRY_MS)
        return false;
    for (size_t i = 0; i < graph->source_count; i++) {
        if (wants_saving(&graph->sources[i]))
            return true;
    }
    return backup_wants_checkpoint(coordinator->backup, graph);
}

void repair_coordinator_note_cut(RepairCoordinator *coordinator, Graph *graph)
{
    coordinator->cut_ms = clock_steady_ms();
    for (size_t i = 0; i < graph->source_count; i++)
        graph->sources[i].mend.saving = wants_saving(&graph->sources[i]);
    backup_note_cut(coordinator->backup, graph);
}

void repair_coordinator_note_checkpoint(RepairCoordinator *coordinator, Graph *graph)
{
    for (Source *source = graph->sources; source < graph->sources + graph->source_count; source++) {
        if (source->mend.saving) {
            source->mend.provisional = source->mend.saving = false;
            wakeup_signal(coordinator->wakeup);
        }
    }
    backup_note_checkpoint(coordinator->backup);
}

void repair_coordinator_finish(RepairCoordinator *coordinator, Graph *graph, int64_t deadline_ms)
{
    backup_finish(coordinator->backup, graph, deadline_ms);
}
