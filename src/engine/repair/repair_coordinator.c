/* Passes the worker's turns and checkpoints on to the backup, the restorer and snapshot watches. */
#include "repair_coordinator.h"

#include "engine/backup/backup.h"
#include "engine/backup/restore.h"
#include "engine/source/source_repair.h"
#include "engine/state/mirror_draft.h"
#include "freshet/base/clock.h"
#include "freshet/base/memory.h"
#include "mirror_replace.h"
#include "snapshot_watch.h"
#include "unread_columns.h"

enum { CHECKPOINT_RETRY_MS = 1000 };

struct RepairCoordinator {
    const Config *config;
    Wakeup *wakeup;
    Backup *backup;
    Restorer *restorer;
    Project *project;        /* a base; retained, since the watches use its definitions */
    SnapshotWatch **watches; /* for each source; NULL unless it waits for a snapshot */
    bool *may_read_again;    /* for each source: see unread_columns.h */
    int64_t checkpoint_ms;   /* when the last checkpoint started */
    bool is_written;         /* that checkpoint has succeeded */
};

static void end_watch(SnapshotWatch **watch)
{
    snapshot_watch_free(*watch);
    *watch = NULL;
}

static void end_all_watches(RepairCoordinator *coordinator)
{
    for (size_t i = 0; coordinator->project && i < coordinator->project->source_count; i++)
        end_watch(&coordinator->watches[i]);
    free(coordinator->watches);
    free(coordinator->may_read_again);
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
    end_all_watches(coordinator);
    backup_free(coordinator->backup);
    restorer_free(coordinator->restorer);
    free(coordinator);
}

void repair_coordinator_note_tables(RepairCoordinator *coordinator, const Graph *graph)
{
    for (size_t i = 0; i < graph->source_count; i++)
        coordinator->may_read_again[i] = coordinator->config->upstreams.count == 0 &&
                                         unread_columns_hold_table(graph, &graph->sources[i]);
}

void repair_coordinator_attach(RepairCoordinator *coordinator, Graph *graph)
{
    if (coordinator->project != graph->project->base) {
        end_all_watches(coordinator);
        coordinator->project = project_retain(graph->project->base);
        coordinator->watches = MEM_NEW(SnapshotWatch *, graph->source_count + 1);
        coordinator->may_read_again = MEM_NEW(bool, graph->source_count + 1);
    }
    for (size_t i = 0; i < graph->source_count; i++) {
        if (graph->sources[i].repair.is_replaced)
            end_watch(&coordinator->watches[i]);
    }
    repair_coordinator_note_tables(coordinator, graph);
    coordinator->checkpoint_ms = 0;
    backup_attach(coordinator->backup, graph);
}

/* A backup may make the snapshot unnecessary, so that is looked for first. */
static bool needs_watch(const Source *source)
{
    return source_awaits_snapshot(source) && !source->backup.is_restoring;
}

static void go_on_at_snapshot(Source *source, WorkerRequests *requests, const SearchResult *found)
{
    if (source->repair.wants_resync) {
        mirror_replace_from_snapshot(requests, source, &found->from);
    } else {
        source_skip_to_snapshot(source, &found->from, found->may_be_filtered);
        requests_reopen(requests);
    }
}

static void poll_watch(RepairCoordinator *coordinator, Source *source, WorkerRequests *requests)
{
    SnapshotWatch **watch = &coordinator->watches[source->index];
    if (source->position.partition_count > 0 && !source->errors.is_incomplete)
        end_watch(watch);
    if (!needs_watch(source))
        return;
    if (*watch && !snapshot_watch_is_current(*watch, source))
        end_watch(watch);
    if (!*watch)
        *watch = snapshot_watch_of_source(coordinator->config, source, coordinator->wakeup);

    SearchResult result = snapshot_watch_result(*watch);
    if (result.detail[0])
        source_errors_set_detail(&source->errors, result.detail);
    if (result.state == SEARCH_FOUND && requests_can_reopen(requests)) {
        go_on_at_snapshot(source, requests, &result);
        end_watch(watch);
    }
}

void repair_coordinator_poll(RepairCoordinator *coordinator, Graph *graph, WorkerRequests *requests,
                             int64_t now_ms)
{
    restorer_poll(coordinator->restorer, graph, requests);
    backup_poll(coordinator->backup, graph, now_ms);
    for (size_t i = 0; i < graph->source_count; i++) {
        poll_watch(coordinator, &graph->sources[i], requests);
        if (coordinator->may_read_again[i])
            coordinator->may_read_again[i] =
                !unread_columns_read_again(&graph->sources[i], requests);
    }
}

bool repair_coordinator_is_busy(const RepairCoordinator *coordinator, const Graph *graph)
{
    for (size_t i = 0; i < graph->source_count; i++) {
        const Source *source = &graph->sources[i];
        SnapshotWatch *watch = coordinator->watches[i];
        if (source->backup.is_restoring || source->repair.is_unsaved ||
            source_is_checking(source) ||
            (watch && needs_watch(source) && snapshot_watch_result(watch).state != SEARCH_WAITING))
            return true;
    }
    return false;
}

void repair_coordinator_detach(RepairCoordinator *coordinator, const Graph *graph)
{
    backup_detach(coordinator->backup, graph);
}

void repair_coordinator_note_ownership(RepairCoordinator *coordinator, int64_t now_ms)
{
    backup_note_ownership(coordinator->backup, now_ms);
}

bool repair_coordinator_wants_checkpoint(const RepairCoordinator *coordinator, const Graph *graph,
                                         int64_t now_ms)
{
    bool is_recent = now_ms < coordinator->checkpoint_ms + CHECKPOINT_RETRY_MS;
    if (is_recent && !coordinator->is_written)
        return false;
    for (size_t i = 0; i < graph->source_count; i++) {
        if (graph->sources[i].repair.is_unsaved && source_is_caught_up_or_stuck(&graph->sources[i]))
            return true;
    }
    return !is_recent && backup_wants_checkpoint(coordinator->backup, graph);
}

void repair_coordinator_note_checkpoint_start(RepairCoordinator *coordinator, Graph *graph)
{
    coordinator->checkpoint_ms = clock_steady_ms();
    coordinator->is_written = false;
    for (size_t i = 0; i < graph->source_count; i++)
        repair_state_note_checkpoint_start(&graph->sources[i].repair,
                                           source_is_caught_up_or_stuck(&graph->sources[i]));
    backup_note_checkpoint_start(coordinator->backup, graph);
}

void repair_coordinator_note_checkpoint_end(RepairCoordinator *coordinator, Graph *graph)
{
    for (size_t i = 0; i < graph->source_count; i++) {
        if (repair_state_note_checkpoint_end(&graph->sources[i].repair))
            wakeup_signal(coordinator->wakeup);
    }
    coordinator->is_written = true;
    backup_note_checkpoint_end(coordinator->backup);
}

void repair_coordinator_finish(RepairCoordinator *coordinator, Graph *graph, int64_t wait_ms,
                               int64_t patience_ms)
{
    backup_finish(coordinator->backup, graph, wait_ms, patience_ms);
}
