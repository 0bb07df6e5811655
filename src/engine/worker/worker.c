/*
 * The engine's thread. It alone touches state: it applies batches, builds, seals publications and
 * cuts checkpoints. Whatever can wait on the network or the disk happens on other threads, which
 * all ring one bell.
 *
 *   survey, read, errands ──▶ engine ──▶ publish (several), checkpoint
 *
 * New definitions get a new graph, with new connections, on the same store.
 */
#include "worker.h"

#include <malloc.h>

#include "freshet/base/clock.h"
#include "freshet/base/log.h"
#include "freshet/base/progress.h"

#include "background_tasks.h"
#include "claim.h"
#include "cluster.h"
#include "engine/graph/definition_swap.h"
#include "engine/monitor/status.h"
#include "engine/session/adhoc_query.h"

enum {
    /* A steady trickle comes in short batches, which must not each wait for a turn. */
    EVENTS_PER_TURN = 8192,
    BATCH_WEIGHT = 64, /* in events, beside those that it holds */
    REPORT_INTERVAL_MS = 1000,
    ERRAND_INTERVAL_MS = 50,
    FAREWELL_MS =
        3000, /* for the last publications, again for the last report, and for its backup */
    LAST_BACKUP_MS = 10 * 60 * 1000, /* when nobody has asked it to stop */
};

typedef struct Worker {
    WorkerOptions options;
    Staff staff;
    Project *project;
    Arena arena;
    Arena scratch;
    Target *target;
    Surveyor *surveyor;
    Reader *reader;
    Status *status;
    Graph graph;
    Takeover takeover;
    int64_t now_ms;
    int64_t wake_ms; /* the earliest deadline that this turn has come across */
    int64_t report_ms;
    int64_t checkpoint_ms;
    bool checkpointing;
    Progress progress;
    uint64_t backlog; /* the most that has been left to catch up with */
} Worker;

static bool worker_open(Worker *worker, const Heritage *heritage, Error *err)
{
    const Config *config = worker->options.config;
    const Project *project = worker->project;
    Wakeup *wakeup = worker->options.wakeup;
    const char **topics = ARENA_NEW(&worker->arena, const char *, project->source_count + 1);
    for (size_t i = 0; i < project->source_count; i++)
        topics[i] = project->sources[i].topic;

    topics[project->source_count] = config->kafka.transaction_topic;
    size_t topic_count = project->source_count + (config->kafka.transaction_topic != NULL);
    worker->target = target_new(config, wakeup, err);
    if (worker->target)
        worker->surveyor = surveyor_new(&config->kafka, topics, topic_count, wakeup, err);
    if (worker->surveyor)
        worker->reader =
            reader_new(&config->kafka, project->sources, project->source_count, wakeup, err);
    if (!worker->reader)
        return false;
    Takeover *takeover = &worker->takeover;
    *takeover = (Takeover){ .options = &worker->options,
                            .graph = &worker->graph,
                            .target = worker->target };
    Cluster *cluster = worker->options.cluster;
    if (cluster) {
        cluster_offer(cluster, project);
        takeover->epoch = member_epoch(cluster_member(cluster));
        takeover->remote = cluster_share(cluster, project, &worker->arena);
    }
    graph_open(&worker->graph,
               &(GraphOptions){ .project = project,
                                .remote = takeover->remote,
                                .url = config->advertised_url,
                                .store = worker->options.store,
                                .reader = worker->reader,
                                .spool_dir = config->state_dir,
                                .transaction_topic = config->kafka.transaction_topic,
                                .heritage = heritage,
                                .stop_at_end = worker->options.until_caught_up });
    worker->graph.health = &worker->staff.health;
    repair_coordinator_attach(worker->staff.coordinator, &worker->graph);
    worker->status = status_new(&worker->graph);
    return true;
}

static void worker_close(Worker *worker)
{
    progress_clear(&worker->progress);
    if (worker->target)
        target_free(worker->target);
    if (worker->surveyor)
        surveyor_free(worker->surveyor);
    if (worker->reader)
        reader_free(worker->reader);
    if (worker->status)
        status_free(worker->status);
    takeover_free(&worker->takeover);
    graph_close(&worker->graph);
    arena_free(&worker->scratch);

    arena_free(&worker->arena);
    project_free(worker->project);
}

/* Whether the time has come. If not, the worker will wake for it. */
static bool is_due(Worker *worker, int64_t due_ms)
{
    if (due_ms > worker->now_ms)
        worker->wake_ms = MIN(worker->wake_ms, due_ms);
    return due_ms <= worker->now_ms;
}

static void start_turn(Worker *worker)
{
    worker->now_ms = clock_steady_ms();
    worker->wake_ms = NEVER_MS;
}

static bool conclude_refresh(Worker *worker, Group *group, Error *err)
{
    /* The end of a build is worth telling at once. */
    if (group->tables[0]->whole && !error_is_set(&group->refresh.job.error))
        worker->graph.newsworthy = true;
    worker->graph.changed = true;
    return group_conclude(group, worker->now_ms, err);
}

static bool take_outcomes(Worker *worker, Error *err)
{
    bool ok = true;
    for (Job *job; ok && (job = target_take(worker->target));) {
        if (job->kind == JOB_REFRESH) {
            ok = conclude_refresh(worker, job->owner, err);
        } else if (job->kind == JOB_ALLOCATE) {
            table_take_ids(job->owner, worker->now_ms);
        } else {
            worker->graph.telling = false;
            if (!error_is_set(&job->error))
                repair_coordinator_note_ownership(worker->staff.coordinator, worker->now_ms);
            ok = status_conclude(worker->status, err);
        }
    }
    if (ok && worker->graph.outgoing_count)
        succession_retire(&worker->graph);
    return ok;
}

/* The first survey of a topic tells whether its tables are current. */
static void take_survey(Graph *graph, Survey *survey)
{
    Source *source = &graph->sources[survey->topic];
    bool was_surveyed = source->meter.lag.is_surveyed;
    source_take_survey(source, survey);
    graph->newsworthy |= source->meter.lag.is_surveyed && !was_surveyed;
}

/* Returns whether there may be more to do at once. */
static bool take_input(Worker *worker)
{
    Graph *graph = &worker->graph;
    repair_coordinator_poll(worker->staff.coordinator, graph, worker->now_ms);
    for (Survey *survey; (survey = surveyor_take(worker->surveyor)); survey_free(survey)) {
        if (survey->topic == graph->source_count)
            gates_take_survey(graph, survey);
        else
            take_survey(graph, survey);
    }
    surveyor_hurry(worker->surveyor,
                   repair_coordinator_poll(worker->staff.coordinator, graph, worker->now_ms));

    bool busy = false, held = false;
    for (size_t i = 0; i < graph->outgoing_count + graph->table_count; i++)
        busy |= table_build(graph_table_at(graph, i), &worker->scratch);
    worker->graph.changed |= busy;
    busy |= visits_build(graph, &worker->scratch);
    for (size_t i = 0; i < graph->flow_count; i++)
        held |= flow_steer(&graph->flows[i], worker->now_ms, &worker->wake_ms);

    Batch *batch;
    for (size_t taken = 0;
         !held && taken < EVENTS_PER_TURN && (batch = reader_take(worker->reader));) {
        taken += BATCH_WEIGHT + batch->count;
        if (batch->source == graph->source_count)
            transaction_log_take_batch(graph->log, batch);
        else
            source_take_batch(&graph->sources[batch->source], batch);
        worker->graph.changed |= batch->count > 0;
        reader_give_back(worker->reader, batch);
        busy = true;
    }
    if (busy)
        graph_keep_pace(graph);
    dead_letter_poll(worker->staff.sender, graph, worker->now_ms);
    return busy;
}

/* What has waited longest for a connection: a group's refresh, or a table's ids. */
typedef struct Next {
    int64_t due_ms;
    Group *group;
    Table *table;
} Next;

static Next find_next(Graph *graph)
{
    Next next = { .due_ms = NEVER_MS };
    for (size_t i = 0; i < graph->outgoing_count + graph->table_count; i++) {
        Table *table = graph_table_at(graph, i);
        int64_t due_ms = table_ids_due_ms(table);
        if (due_ms < next.due_ms)
            next = (Next){ .due_ms = due_ms, .table = table };
    }
    for (Group *group = graph->groups; group < graph->groups + graph->group_count; group++) {
        int64_t due_ms = group_due_ms(group);
        if (due_ms < next.due_ms)
            next = (Next){ .due_ms = due_ms, .group = group };
    }
    return next;
}

static bool publish(Worker *worker, Error *err)
{
    gates_steer(&worker->graph, worker->now_ms, &worker->wake_ms);
    while (!worker->graph.held && target_can_publish(worker->target)) {
        Next next = find_next(&worker->graph);
        if (!is_due(worker, next.due_ms))
            break;
        Job *job =
            next.group ? group_next_job(next.group, worker->now_ms) : table_request_ids(next.table);
        if (!store_check(worker->options.store, err))
            return false;
        if (job)
            target_submit(worker->target, job);
        worker->wake_ms = 0; /* a stall may have ended */
    }
    return true;
}

static void update_lag(Worker *worker)
{
    lag_update(&worker->graph, health_target_is_away(&worker->graph), worker->now_ms);
}

/* While the last report has had no answer, all but writing the next one goes on. */
static void report(Worker *worker, bool is_last)
{
    Graph *graph = &worker->graph;
    if (graph->held ||
        !((graph->newsworthy && !graph->telling) || is_due(worker, worker->report_ms)))
        return;
    worker->report_ms = worker->now_ms + REPORT_INTERVAL_MS;
    worker->wake_ms = MIN(worker->wake_ms, worker->report_ms);
    staff_do_rounds(&worker->staff, graph, worker->now_ms);
    if (!is_last)
        health_review(graph);
    status_log(worker->status);
    graph->newsworthy = graph->telling;
    if (graph->telling)
        return;
    target_submit(worker->target, status_report(worker->status, is_last));
    graph->telling = true;
    graph->health->reporting_ms = worker->now_ms;
}

static void start_checkpoint(Worker *worker)
{
    graph_save(&worker->graph);
    repair_coordinator_note_cut(worker->staff.coordinator, &worker->graph);
    store_checkpoint_start(worker->options.store);
    worker->checkpointing = true;
    worker->graph.changed = false;
}

/* A checkpoint that fails costs only a longer recovery, so the worker carries on. */
static void poll_checkpoint(Worker *worker, bool wait)
{
    Error err = { 0 };
    CheckpointState state = store_checkpoint_poll(worker->options.store, wait, &err);
    if (state == CHECKPOINT_DONE) {
        repair_coordinator_note_checkpoint(worker->staff.coordinator, &worker->graph);
        error_clear(&worker->staff.health.checkpoint_failure);
    }
    if (state == CHECKPOINT_FAILED) {
        log_error(LOG_WARNING, &err, "a checkpoint failed");
        error_move(&worker->staff.health.checkpoint_failure, &err);
        worker->graph.changed = true;
    }
    if (worker->checkpointing && state != CHECKPOINT_RUNNING) {
        worker->checkpointing = false;
        worker->checkpoint_ms = worker->now_ms + worker->options.config->checkpoint_interval_ms;
        malloc_trim(0);
    }
}

static void checkpoint(Worker *worker)
{
    poll_checkpoint(worker, false);
    if (!worker->checkpointing &&
        (repair_coordinator_wants_checkpoint(worker->staff.coordinator, &worker->graph,
                                             worker->now_ms) ||
         (worker->graph.changed && is_due(worker, worker->checkpoint_ms))))
        start_checkpoint(worker);
}

static void show_progress(Worker *worker)
{
    uint64_t left = 0;
    for (size_t i = 0; i < worker->graph.source_count; i++) {
        const Source *source = &worker->graph.sources[i];
        if (!source_is_settled(source))
            left += offsets_distance(&source->offsets, &source->end);
    }
    worker->backlog = left ? MAX(worker->backlog, left) : 0;
    uint64_t done = worker->backlog - left;
    if (left)
        progress_update(&worker->progress, (double)done / (double)worker->backlog, done);
    else
        progress_clear(&worker->progress);
}

/* Whether a job is under way, or wanted, that can be expected to work. */
static bool is_at_work(const Attempts *attempts, int64_t due_ms)
{
    return attempts->in_flight || (due_ms != NEVER_MS && !retry_is_refused(attempts));
}

static bool has_caught_up(const Worker *worker)
{
    const Graph *graph = &worker->graph;
    if (repair_coordinator_is_busy(worker->staff.coordinator, graph) ||
        dead_letter_is_sending(worker->staff.sender))
        return false;
    for (size_t i = 0; i < graph->source_count; i++) {
        const Source *source = &graph->sources[i];
        bool seeks_boundary = source->counter.log && !source->gate.is_done &&
                              !source_is_stuck(source) && !gate_is_stuck(source);
        if (!source_is_settled(source) || seeks_boundary)
            return false;
    }
    for (const Table *table = graph->tables; table < graph->tables + graph->table_count; table++) {
        const Group *group = table->group;
        if (!table_is_built(table) || group->flow->recovering ||
            is_at_work(&table->allocating, table_ids_due_ms(table)) ||
            is_at_work(&group->refreshing, group_due_ms(group)))
            return false;
    }
    return true;
}

static bool any_in_flight(const Worker *worker)
{
    return !target_is_idle(worker->target);
}

static bool run_errands(Worker *worker, Error *err)
{
    worker->graph.quiet = !any_in_flight(worker);
    worker->graph.wants_boundary = false;
    if (engine_calls_step(worker->options.calls, &worker->graph))
        worker->wake_ms = MIN(worker->wake_ms, worker->now_ms + ERRAND_INTERVAL_MS);
    return store_check(worker->options.store, err);
}

static bool work(Worker *worker, Error *err)
{
    const WorkerOptions *options = &worker->options;
    surveyor_start(worker->surveyor);
    while (!*options->stop) {
        start_turn(worker);
        if (!take_outcomes(worker, err))
            return false;
        takeover_watch(&worker->takeover);
        bool busy = take_input(worker);
        update_lag(worker);
        if (!run_errands(worker, err))
            return false;
        if (worker->graph.next)
            break;
        if (!publish(worker, err))
            return false;
        if (options->until_caught_up && has_caught_up(worker))
            break;
        report(worker, false);
        checkpoint(worker);
        show_progress(worker);
        busy |= store_maintain(options->store, !busy);
        if (!busy)
            wakeup_wait(options->wakeup, worker->wake_ms);
    }
    return true;
}

static bool is_reporting(const Worker *worker)
{
    return worker->graph.telling;
}

/* Publishes what is due and awaits answers, for a short while: the checkpoint keeps the rest. */
static bool drain(Worker *worker, bool (*is_waiting)(const Worker *), Error *err)
{
    int64_t deadline_ms = clock_steady_ms() + FAREWELL_MS;
    for (;;) {
        start_turn(worker);
        if (!take_outcomes(worker, err) || !publish(worker, err))
            return false;
        if (!is_waiting(worker) || worker->now_ms >= deadline_ms)
            return true;
        wakeup_wait(worker->options.wakeup, deadline_ms);
    }
}

static bool finish(Worker *worker, Error *err)
{
    worker->graph.held = false;
    for (Table *table = worker->graph.tables;
         table < worker->graph.tables + worker->graph.table_count; table++) {
        if (table->spec->def.freshness_ms && table_is_behind(table))
            table_hurry(table);
    }
    if (!drain(worker, any_in_flight, err))
        return false;
    staff_finish(&worker->staff, &worker->graph);
    worker->report_ms = 0;
    update_lag(worker);
    report(worker, true);
    return drain(worker, is_reporting, err);
}

static bool leave_checkpoint(Worker *worker, Error *err)
{
    poll_checkpoint(worker, true);
    start_checkpoint(worker);
    if (store_checkpoint_poll(worker->options.store, true, err) != CHECKPOINT_DONE)
        return false;
    RepairCoordinator *coordinator = worker->staff.coordinator;
    repair_coordinator_note_checkpoint(coordinator, &worker->graph);
    repair_coordinator_finish(coordinator, &worker->graph,
                              clock_steady_ms() +
                                  (*worker->options.stop ? FAREWELL_MS : LAST_BACKUP_MS));
    return true;
}

/* A job that is still running is broken off, and the claim finds out what became of it. */
static bool go_on_with_next(Worker *worker, Error *err)
{
    Graph *graph = &worker->graph;
    graph_save(graph);
    Heritage heritage = succession_bequeath(graph);
    bool held = graph->left_held;
    Arena arena = { 0 };
    SavedMeters *meters = meter_save(graph, &arena);
    Worker next = { .options = worker->options,
                    .staff = worker->staff,
                    .project = project_hold(graph->next),
                    .checkpoint_ms = worker->checkpoint_ms,
                    .checkpointing = worker->checkpointing,
                    .progress.label = worker->progress.label };
    worker_close(worker);
    *worker = next;
    bool ok = worker_open(worker, &heritage, err);
    heritage_free(&heritage);
    meter_restore(graph, meters);
    arena_free(&arena);
    graph->held = held;
    graph->changed = true;
    return ok;
}

/* In a cluster, being fenced off means only that a flow has moved. */
static bool serve(Worker *worker, Error *err)
{
    if (!takeover_run(&worker->takeover, err))
        return false;
    if (worker->graph.next || work(worker, err))
        return true;
    if (!worker->options.cluster || !error_is(err, SQLSTATE_FENCED))
        return false;
    log_write(LOG_INFO, "%s", err->message);
    error_clear(err);
    worker->graph.left_held = worker->graph.held;
    mend_reopen(&worker->graph);
    return true;
}

bool worker_run(const WorkerOptions *options, Error *err)
{
    Worker worker = { .options = *options,
                      .project = project_hold(options->project),
                      .checkpoint_ms = clock_steady_ms() + options->config->checkpoint_interval_ms,
                      .progress.label = "catching up" };
    bool ok = staff_hire(&worker.staff, options->config, options->store, options->wakeup, err) &&
              worker_open(&worker, NULL, err) && serve(&worker, err);
    while (ok && worker.graph.next)
        ok = go_on_with_next(&worker, err) && serve(&worker, err);
    engine_calls_close(options->calls);
    if (ok && !finish(&worker, err) && options->cluster && error_is(err, SQLSTATE_FENCED))
        error_clear(err);
    if (!error_is_set(err) && leave_checkpoint(&worker, err) && options->until_caught_up &&
        !*options->stop)
        status_check(worker.status, err);
    staff_dismiss(&worker.staff);
    worker_close(&worker);
    return !error_is_set(err);
}
