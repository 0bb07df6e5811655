/*
 * The loop of the engine's thread. That thread applies batches to the mirrors, and starts builds,
 * refreshes and checkpoints. One round of the loop is a *turn*. Operators run on the thread pool,
 * and whatever can wait for the network happens on other threads. They all signal one wakeup.
 *
 *   topic watch, reader, engine calls ──▶ engine ──▶ tables, target connections, checkpoint
 *
 * Other tables change the running graph. Other sources, and some repairs, get a new graph, with new
 * connections, on the same store.
 */
#include "worker.h"

#include "background_tasks.h"
#include "checkpointer.h"
#include "claim.h"
#include "engine/graph/definition_swap.h"
#include "engine/graph/graph_flows.h"
#include "engine/graph/graph_input.h"
#include "engine/graph/transaction_gates.h"
#include "engine/monitor/saved_metrics.h"
#include "engine/read/reader.h"
#include "engine/repair/upstream_repairs.h"
#include "engine/source/source_transactions.h"
#include "freshet/base/clock.h"
#include "freshet/base/log.h"
#include "freshet/state/part.h"
#include "project_switch.h"
#include "publisher.h"
#include "reporter.h"
#include "shutdown.h"

enum {
    /* A turn takes many batches, since a slow, steady topic gives very short ones. */
    EVENTS_PER_TURN = 8192,
    BATCH_OVERHEAD = 64, /* the cost of a batch itself, counted in events */
    CALL_INTERVAL_MS = 50,
};

/* All that is opened anew with each graph. */
typedef struct WorkerRun {
    Target *target;
    TopicWatch *topic_watch;
    Reader *reader;
    Graph graph;
    WorkerRequests requests;
    Claimer claimer;
    Reporter reporter;
} WorkerRun;

typedef struct Worker {
    WorkerOptions options;
    ThreadPool *pool;
    BackgroundTasks tasks;
    WorkerHealth health;
    Checkpointer checkpointer;
    WorkerRun run;
    int64_t now_ms;  /* when this turn began */
    int64_t wake_ms; /* the earliest deadline that this turn has come across */
} Worker;

static bool open_clients(Worker *worker, Error *err)
{
    WorkerRun *run = &worker->run;
    const Config *config = worker->options.config;
    const Project *project = run->requests.project;
    Wakeup *wakeup = worker->options.wakeup;
    return (run->target = target_new(config, wakeup, err)) &&
           (run->topic_watch = topic_watch_of_sources(&config->kafka, project->sources,
                                                      project->source_count, wakeup, err)) &&
           (run->reader =
                reader_new(&config->kafka, project->sources, project->source_count, wakeup, err));
}

static bool open_run(Worker *worker, const PreviousTables *previous, Error *err)
{
    if (!open_clients(worker, err))
        return false;
    const WorkerOptions *options = &worker->options;
    WorkerRun *run = &worker->run;
    Graph *graph = &run->graph;
    reader_use_pool(run->reader, worker->pool);
    ClaimOptions claim = { .graph = graph,
                           .requests = &run->requests,
                           .target = run->target,
                           .calls = options->calls,
                           .wakeup = options->wakeup,
                           .stop = options->stop,
                           .cluster = options->cluster };
    const Project *project = run->requests.project;
    Arena arena = { 0 };
    const bool *remote = NULL;
    if (options->cluster) {
        cluster_subscribe(options->cluster, project);
        claim.epoch = member_epoch(cluster_member(options->cluster));
        remote = cluster_find_remote(options->cluster, project, &arena);
    }
    claimer_init(&run->claimer, &claim);

    graph_init(graph,
               &(GraphOptions){ .project = project,
                                .store = options->store,
                                .pool = worker->pool,
                                .wakeup = options->wakeup,
                                .memory_budget = options->config->state_memory,
                                .supplier = reader_as_supplier(run->reader),
                                .spool_dir = options->config->state_dir,
                                .transaction_topic = options->config->kafka.transaction_topic,
                                .remote = remote,
                                .stops_at_end = options->until_caught_up });
    arena_free(&arena);
    definition_swap_connect(graph, previous);
    graph_open_tables(graph);
    definition_swap_retire(graph);
    graph_form_flows(graph);
    background_tasks_attach(&worker->tasks, graph);
    reporter_init(&run->reporter, &(ReporterOptions){ .graph = graph,
                                                      .requests = &run->requests,
                                                      .target = run->target,
                                                      .health = &worker->health,
                                                      .tasks = &worker->tasks });
    return true;
}

static void close_run(Worker *worker)
{
    WorkerRun *run = &worker->run;
    if (run->target)
        target_free(run->target);
    if (run->topic_watch)
        topic_watch_free(run->topic_watch);
    if (run->reader)
        reader_free(run->reader);
    reporter_free(&run->reporter);
    worker_health_note_report_ended(&worker->health, NULL);
    claimer_free(&run->claimer);
    graph_close(&run->graph);
    requests_free(&run->requests);
}

static void init_run(Worker *worker, const Project *project, bool is_committing)
{
    worker->run = (WorkerRun){ 0 };
    requests_init(&worker->run.requests, project, is_committing);
}

static void start_turn(Worker *worker)
{
    worker->now_ms = clock_steady_ms();
    worker->wake_ms = NEVER_MS;
}

/* Says what the engine is doing, for the case that it gets stuck. */
static void note(const Worker *worker, const char *activity)
{
    engine_watch_note(engine_calls_watch(worker->options.calls), activity);
}

static void wake_at(Worker *worker, int64_t time_ms)
{
    worker->wake_ms = MIN(worker->wake_ms, time_ms);
}

static bool finish_refresh(Worker *worker, Group *group, Error *err)
{
    WorkerRequests *requests = &worker->run.requests;
    /* The end of a build is reported at once. */
    if (table_is_building(group->tables[0]) && !error_is_set(&group->refresh.job.error))
        requests_set_report(requests, true);
    requests_set_checkpoint(requests, true);
    return graph_finish_refresh(&worker->run.graph, group, worker->now_ms, err);
}

static bool take_finished_jobs(Worker *worker, Error *err)
{
    bool ok = true;
    for (Job *job; ok && (job = target_take_finished(worker->run.target));) {
        if (job->kind == JOB_REFRESH)
            ok = finish_refresh(worker, job->owner, err);
        else if (job->kind == JOB_ALLOCATE_IDS)
            id_requests_finish(job->owner, worker->now_ms);
        else if (job->kind == JOB_CLAIM)
            ok = claimer_finish_job(&worker->run.claimer, worker->now_ms, err);
        else
            ok = reporter_finish_job(&worker->run.reporter, job, worker->now_ms, err);
    }
    if (ok && definition_swap_retire(&worker->run.graph))
        requests_set_checkpoint(&worker->run.requests, true);
    return ok;
}

/*
 * Repairs are polled before Kafka's answers, so that a source looks for its backup before its topic
 * is judged. They are polled again afterwards, for the sources that those answers have stopped.
 */
static void poll_sources(Worker *worker)
{
    WorkerRun *run = &worker->run;
    RepairCoordinator *repairs = worker->tasks.repairs;
    repair_coordinator_poll(repairs, &run->graph, &run->requests, worker->now_ms);
    for (TopicStatus *topic_status; (topic_status = topic_watch_take(run->topic_watch));
         topic_status_free(topic_status)) {
        /* The first answer about a topic tells whether its tables are current. */
        if (graph_take_topic_status(&run->graph, topic_status))
            requests_set_report(&run->requests, true);
    }
    topic_watch_set_urgent(run->topic_watch, graph_poll_sources(&run->graph));
    repair_coordinator_poll(repairs, &run->graph, &run->requests, worker->now_ms);
    upstream_repairs_poll(&run->graph, &run->requests, worker->now_ms, &worker->wake_ms);
}

/* Returns whether any table, or any ad-hoc query, has been given rows. */
static bool build(WorkerRun *run)
{
    for (size_t i = 0; i < run->graph.all_count; i++) {
        if (table_node_is_scanning(&run->graph.all_tables[i]->node))
            requests_set_checkpoint(&run->requests, true);
    }
    return dataflow_build(&run->graph.dataflow);
}

static bool wants_batch(const void *context, size_t topic)
{
    const Graph *graph = context;
    return graph_wants_batch(graph, topic) &&
           (topic == graph->source_count || !graph->flow_of_source[topic]->is_stalled);
}

/* Applies the batches that the reader has ready. Returns whether there were any. */
static bool take_batches(Worker *worker)
{
    WorkerRun *run = &worker->run;
    for (size_t i = 0; i < run->graph.flow_count; i++)
        flow_poll(&run->graph.flows[i]);

    bool must_wait = store_is_full(worker->options.store);
    size_t cost = 0;
    for (Batch *batch; !must_wait && cost < EVENTS_PER_TURN &&
                       (batch = reader_take_wanted(run->reader, wants_batch, &run->graph));
         reader_give_back(run->reader, batch)) {
        cost += BATCH_OVERHEAD + batch->count;
        graph_take_batch(&run->graph, batch);
        if (batch->count)
            requests_set_checkpoint(&run->requests, true);
    }
    return cost > 0;
}

/* Returns whether there may be more to do at once. */
static bool take_input(Worker *worker)
{
    WorkerRun *run = &worker->run;
    note(worker, "checking the sources");
    poll_sources(worker);
    note(worker, "reading events into the mirrors");
    wake_at(worker, graph_poll_backlogs(&run->graph, worker->now_ms));
    bool is_busy = build(run);
    is_busy |= take_batches(worker);
    if (dead_letter_poll(worker->tasks.dead_letters, &run->graph, worker->now_ms))
        requests_set_checkpoint(&run->requests, true);
    return is_busy;
}

static bool step_calls(Worker *worker, Error *err)
{
    WorkerRun *run = &worker->run;
    Engine engine = { .config = worker->options.config,
                      .graph = &run->graph,
                      .requests = &run->requests,
                      .health = &worker->health };
    requests_set_boundary(&run->requests, false);
    if (engine_calls_step(worker->options.calls, &engine))
        wake_at(worker, worker->now_ms + CALL_INTERVAL_MS);
    graph_update_deadlines(&run->graph);
    return store_check(worker->options.store, err);
}

static void change_project(Worker *worker)
{
    WorkerRun *run = &worker->run;
    ProjectSwitch context = { .graph = &run->graph,
                              .requests = &run->requests,
                              .target = run->target,
                              .claimer = &run->claimer,
                              .status = run->reporter.status,
                              .repairs = worker->tasks.repairs,
                              .cluster = worker->options.cluster };
    wake_at(worker, project_switch_poll(&context, worker->now_ms));
}

static bool publish(Worker *worker, Error *err)
{
    WorkerRun *run = &worker->run;
    note(worker, "starting refreshes");
    transaction_gates_poll(&run->graph, run->requests.wants_boundary, worker->now_ms,
                           &worker->wake_ms);
    return run->requests.jobs_suspended ||
           publisher_submit_due(&run->graph, run->target, worker->now_ms, &worker->wake_ms, err);
}

/* For --until-caught-up: whether all has been done that can be done without help. */
static bool has_caught_up(const Worker *worker)
{
    const Graph *graph = &worker->run.graph;
    if (requests_have_change(&worker->run.requests) ||
        repair_coordinator_is_busy(worker->tasks.repairs, graph) ||
        dead_letter_is_sending(worker->tasks.dead_letters))
        return false;
    for (size_t i = 0; i < graph->source_count; i++) {
        const Source *source = &graph->sources[i];
        bool seeks_boundary = source->counter.log && !source->gate.is_at_last_boundary &&
                              !source_is_stuck(source) && !source_is_stuck_in_transaction(source);
        if (!source_is_caught_up_or_stuck(source) || seeks_boundary ||
            source_is_being_asked_about(graph, source, worker->now_ms))
            return false;
    }
    return !publisher_has_work(graph);
}

/* Returns true when the worker is to stop, or to go on with another graph. */
static bool run_turns(Worker *worker, Error *err)
{
    const WorkerOptions *options = &worker->options;
    WorkerRun *run = &worker->run;
    EngineWatch *watch = engine_calls_watch(options->calls);
    topic_watch_start(run->topic_watch);
    while (!*options->stop) {
        start_turn(worker);
        engine_watch_begin_turn(watch, worker->now_ms);
        if (!take_finished_jobs(worker, err))
            return false;
        wake_at(worker, claimer_poll(&run->claimer, worker->now_ms));
        bool is_busy = take_input(worker);
        reporter_update_lag(&run->reporter, worker->now_ms);
        if (!step_calls(worker, err))
            return false;
        change_project(worker);
        if (run->requests.next_project)
            break;
        if (!publish(worker, err))
            return false;
        if (options->until_caught_up && has_caught_up(worker))
            break;
        note(worker, "reporting its status");
        wake_at(worker, reporter_poll(&run->reporter, worker->now_ms));
        note(worker, "starting a checkpoint, or writing state to disk");
        wake_at(worker, checkpointer_poll(&worker->checkpointer, &run->graph, &run->requests,
                                          worker->now_ms));
        is_busy |= graph_sources_have_work(&run->graph);
        is_busy |= store_maintain(options->store, !is_busy);
        engine_watch_end_turn(watch);
        if (!is_busy)
            wakeup_wait(options->wakeup, worker->wake_ms);
    }
    return true;
}

/* In a cluster, being fenced off means only that a flow has moved to another worker. */
static bool claim_and_run(Worker *worker, Error *err)
{
    WorkerRequests *requests = &worker->run.requests;
    if (!claimer_run(&worker->run.claimer, err))
        return requests->next_project != NULL;
    worker_health_note_claim(&worker->health);
    bool ok = run_turns(worker, err);
    engine_watch_end_turn(engine_calls_watch(worker->options.calls));
    if (ok)
        return true;
    if (!worker->options.cluster || !error_is(err, SQLSTATE_FENCED))
        return false;
    log_write(LOG_INFO, "%s", err->message);
    error_clear(err);
    requests_reopen(requests);
    return true;
}

static bool switch_to_next_project(Worker *worker, Error *err)
{
    WorkerRun *run = &worker->run;
    engine_calls_detach(worker->options.calls, &run->graph);
    checkpointer_detach(&worker->checkpointer, &run->graph);
    graph_save_before_close(&run->graph);
    repair_coordinator_detach(worker->tasks.repairs, &run->graph);
    Arena arena = { 0 };
    PreviousTables previous = previous_tables_of(&run->graph);
    const SavedMetrics *metrics = saved_metrics_of(&run->graph, &arena);
    Project *project = project_retain(run->requests.next_project);
    bool is_committing = run->requests.is_committing;

    close_run(worker);
    init_run(worker, project, is_committing);
    project_free(project);
    bool ok = open_run(worker, &previous, err);
    saved_metrics_restore(metrics, &run->graph);
    requests_set_checkpoint(&run->requests, true);
    previous_tables_free(&previous);
    arena_free(&arena);
    return ok;
}

/* Publishes what is due and awaits the answers, but only briefly: the checkpoint keeps the rest. */
static bool drain(Worker *worker, bool (*await)(ShutdownWait *), Error *err)
{
    ShutdownWait wait = { .graph = &worker->run.graph,
                          .target = worker->run.target,
                          .wakeup = worker->options.wakeup,
                          .is_urgent = *worker->options.stop };
    do {
        start_turn(worker);
        dataflow_poll(&worker->run.graph.dataflow, worker->now_ms);
        if (!take_finished_jobs(worker, err) || !publish(worker, err))
            return false;
    } while (await(&wait));
    return true;
}

static bool publish_and_report_last(Worker *worker, Error *err)
{
    WorkerRun *run = &worker->run;
    requests_set_jobs_suspended(&run->requests, false);
    for (size_t i = 0; i < run->graph.table_count; i++) {
        Table *table = graph_table(&run->graph, i);
        if (table->spec->def.freshness_ms && table_is_behind(table))
            table_make_due_if_behind(table);
    }
    if (!drain(worker, shutdown_await_jobs, err))
        return false;
    reporter_send_last(&run->reporter, worker->now_ms);
    group_offsets_finish(worker->tasks.group_offsets, &run->graph);
    return drain(worker, shutdown_await_report, err);
}

static bool checkpoint_and_back_up(Worker *worker, Error *err)
{
    WorkerRun *run = &worker->run;
    if (!checkpointer_finish(&worker->checkpointer, &run->graph, &run->requests, err))
        return false;
    shutdown_back_up(worker->tasks.repairs, &run->graph, *worker->options.stop);
    engine_watch_note_saved(engine_calls_watch(worker->options.calls));
    return true;
}

bool worker_run(const WorkerOptions *options, Error *err)
{
    Worker worker = { .options = *options, .pool = thread_pool_new(options->config->threads) };
    init_run(&worker, options->project, false);
    bool ok = background_tasks_start(&worker.tasks, options->config, options->store,
                                     options->wakeup, err);
    checkpointer_init(&worker.checkpointer, options->store, worker.tasks.repairs, &worker.health,
                      options->config->checkpoint_interval_ms);
    ok = ok && open_run(&worker, &(PreviousTables){ 0 }, err) && claim_and_run(&worker, err);
    while (ok && worker.run.requests.next_project)
        ok = switch_to_next_project(&worker, err) && claim_and_run(&worker, err);

    engine_calls_detach(options->calls, &worker.run.graph);
    engine_calls_close(options->calls);
    if (ok && !publish_and_report_last(&worker, err) && options->cluster &&
        error_is(err, SQLSTATE_FENCED))
        error_clear(err);
    if (!error_is_set(err) && checkpoint_and_back_up(&worker, err) && options->until_caught_up &&
        !*options->stop)
        status_check(worker.run.reporter.status, err);
    checkpointer_detach(&worker.checkpointer, &worker.run.graph);
    background_tasks_stop(&worker.tasks);
    close_run(&worker);
    thread_pool_free(worker.pool);
    worker_health_free(&worker.health);
    return !error_is_set(err);
}
