/*
 * The engine's thread. It alone touches state: it applies batches, builds, seals publications and
 * cuts checkpoints. Whatever can wait on the network or the disk happens on other threads, which
 * all ring one bell.
 *
 *   survey, read ──▶ engine ──▶ publish (several), checkpoint
 */
#include "freshet/engine/worker.h"

#include <malloc.h>

#include "freshet/base/clock.h"
#include "freshet/base/log.h"
#include "freshet/base/progress.h"
#include "ledger.h"
#include "status.h"

enum {
    BATCHES_PER_TURN = 8,
    REPORT_INTERVAL_MS = 1000,
    FAREWELL_MS = 3000, /* for the last publications, and again for the last report */
};

typedef struct Worker {
    WorkerOptions options;
    Arena arena;
    Target *target;
    Surveyor *surveyor;
    Reader *reader;
    Status *status;
    Flow *flows; /* one for each source, then the one without */
    size_t flow_count;
    Table *tables;
    size_t table_count;
    Claim claim;

    int64_t now_ms;
    int64_t wake_ms; /* the earliest deadline that this turn has come across */
    int64_t report_ms;
    bool reporting;
    int64_t checkpoint_ms;
    bool checkpointing;
    bool changed; /* since the last checkpoint was cut */
    Progress progress;
    uint64_t backlog; /* the most that has been left to catch up with */
} Worker;

static const SourceDef *source_of(const PlanNode *plan)
{
    while (plan->input_count)
        plan = plan->inputs[0];
    return plan->kind == PLAN_SCAN ? plan->source : NULL;
}

static void open_flows(Worker *worker)
{
    const WorkerOptions *options = &worker->options;
    const Project *project = options->project;
    Arena *arena = &worker->arena;
    worker->flow_count = project->source_count + 1;
    worker->flows = ARENA_NEW(arena, Flow, worker->flow_count);
    for (size_t i = 0; i < worker->flow_count; i++) {
        FlowOptions flow = { .source = i < project->source_count ? &project->sources[i] : NULL,
                             .index = i,
                             .store = options->store,
                             .reader = worker->reader,
                             .stop_at_end = options->until_caught_up };
        flow_open(&worker->flows[i], &flow, arena);
    }

    worker->table_count = project->table_count;
    worker->tables = ARENA_NEW(arena, Table, worker->table_count);
    const char **prefixes = ARENA_NEW(arena, const char *, worker->table_count);
    for (size_t i = 0; i < worker->table_count; i++) {
        const SourceDef *source = source_of(project->tables[i].plan);
        Flow *flow =
            &worker->flows[source ? (size_t)(source - project->sources) : project->source_count];
        TableOptions table = { .spec = &project->tables[i],
                               .source = source,
                               .frontier = &flow->frontier,
                               .store = options->store,
                               .spool_dir = options->config->state_dir };
        table_open(&worker->tables[i], &table, arena);
        *ARENA_PUSH(arena, flow->tables, flow->table_count) = &worker->tables[i];
        prefixes[i] = worker->tables[i].prefix;
    }
    ledger_keep_tables(options->store, prefixes, worker->table_count);
    worker->status = status_new(worker->flows, worker->flow_count);
}

static bool worker_open(Worker *worker, Error *err)
{
    const Config *config = worker->options.config;
    const Project *project = worker->options.project;
    Bell *bell = worker->options.bell;
    const char **topics = ARENA_NEW(&worker->arena, const char *, project->source_count);
    for (size_t i = 0; i < project->source_count; i++)
        topics[i] = project->sources[i].topic;

    worker->target = target_new(config, bell, err);
    if (worker->target)
        worker->surveyor = surveyor_new(&config->kafka, topics, project->source_count, bell, err);
    if (worker->surveyor)
        worker->reader =
            reader_new(&config->kafka, project->sources, project->source_count, bell, err);
    if (worker->reader)
        open_flows(worker);
    return worker->reader != NULL;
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
    for (size_t i = 0; i < worker->table_count; i++)
        table_close(&worker->tables[i]);
    for (size_t i = 0; i < worker->flow_count; i++)
        flow_close(&worker->flows[i]);
    for (size_t i = 0; i < worker->claim.count; i++)
        offsets_free(&worker->claim.published[i].offsets);
    error_clear(&worker->claim.job.error);
    arena_free(&worker->arena);
}

/* Returns the finished job; or NULL, at the deadline or when told to stop. */
static Job *await_job(Worker *worker, int64_t deadline_ms)
{
    Job *job;
    while (!(job = target_take(worker->target)) && !*worker->options.stop &&
           clock_steady_ms() < deadline_ms)
        bell_wait(worker->options.bell, deadline_ms);
    return job;
}

/* Nothing is read before this: only the target knows where recovery must pass. */
static bool claim_tables(Worker *worker, Error *err)
{
    Claim *claim = &worker->claim;
    *claim = (Claim){ .job.kind = JOB_CLAIM,
                      .tables = ARENA_NEW(&worker->arena, TargetTable *, worker->table_count),
                      .published = ARENA_NEW(&worker->arena, Published, worker->table_count),
                      .count = worker->table_count };
    for (size_t i = 0; i < worker->table_count; i++)
        claim->tables[i] = &worker->tables[i].target;

    for (Backoff backoff = { 0 }; !*worker->options.stop;) {
        target_submit(worker->target, &claim->job);
        Error *outcome = &claim->job.error;
        if (!await_job(worker, NEVER_MS))
            break;
        if (!error_is_set(outcome)) {
            for (size_t i = 0; i < worker->table_count; i++)
                table_recover(&worker->tables[i], &claim->published[i]);
            return true;
        }
        if (!target_error_is_transient(outcome)) {
            error_move(err, outcome);
            error_context(err, "cannot claim the tables in the target");
            break;
        }
        log_error(LOG_WARNING, outcome, "cannot claim the tables in the target; retrying");
        error_clear(outcome);
        await_job(worker, clock_steady_ms() + backoff_next_ms(&backoff));
    }
    return false;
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

static bool take_outcomes(Worker *worker, Error *err)
{
    for (Job *job; (job = target_take(worker->target));) {
        if (job->kind == JOB_REPORT) {
            worker->reporting = false;
            if (!status_conclude(worker->status, err))
                return false;
            continue;
        }
        Table *table = job->owner;
        bool was_whole = table->whole;
        if (!table_conclude(table, job, worker->now_ms, err))
            return false;
        worker->changed |= !table->sealed;
        if (table->whole != was_whole)
            worker->report_ms = 0;
    }
    return true;
}

/* Returns whether there may be more to do at once. */
static bool take_input(Worker *worker)
{
    for (Survey *survey; (survey = surveyor_take(worker->surveyor)); survey_free(survey))
        flow_take_survey(&worker->flows[survey->topic], survey);

    bool busy = false, held = false;
    for (Flow *flow = worker->flows; flow < worker->flows + worker->flow_count; flow++) {
        busy |= flow_build(flow);
        held |= flow_holds_input(flow, worker->now_ms, &worker->wake_ms);
    }
    worker->changed |= busy;

    Batch *batch;
    for (size_t i = 0; !held && i < BATCHES_PER_TURN && (batch = reader_take(worker->reader));
         i++) {
        flow_take_batch(&worker->flows[batch->source], batch);
        worker->changed |= batch->count > 0;
        reader_give_back(worker->reader, batch);
        busy = true;
    }
    return busy;
}

/* Starts the publications that are due, the most overdue first. */
static bool publish(Worker *worker, Error *err)
{
    while (target_can_publish(worker->target)) {
        Table *first = NULL;
        int64_t first_ms = NEVER_MS;
        for (Table *table = worker->tables; table < worker->tables + worker->table_count; table++) {
            int64_t due_ms = table_due_ms(table);
            if (due_ms < first_ms) {
                first = table;
                first_ms = due_ms;
            }
        }
        if (!first || !is_due(worker, first_ms))
            break;
        Job *job = table_next_job(first, worker->now_ms);
        if (!store_check(worker->options.store, err))
            return false;
        if (job)
            target_submit(worker->target, job);
        worker->wake_ms = 0; /* a stall may have ended */
    }
    return true;
}

static void report(Worker *worker)
{
    if (worker->reporting || !is_due(worker, worker->report_ms))
        return;
    status_log(worker->status);
    target_submit(worker->target, status_report(worker->status));
    worker->reporting = true;
    worker->report_ms = worker->now_ms + REPORT_INTERVAL_MS;
}

static void start_checkpoint(Worker *worker)
{
    for (size_t i = 0; i < worker->table_count; i++)
        table_save(&worker->tables[i]);
    for (size_t i = 0; i < worker->flow_count; i++)
        flow_save(&worker->flows[i]);
    store_checkpoint_start(worker->options.store);
    worker->checkpointing = true;
    worker->changed = false;
}

/* A checkpoint that fails costs only a longer recovery, so the worker carries on. */
static void poll_checkpoint(Worker *worker, bool wait)
{
    Error err = { 0 };
    CheckpointState state = store_checkpoint_poll(worker->options.store, wait, &err);
    if (state == CHECKPOINT_FAILED) {
        log_error(LOG_WARNING, &err, "a checkpoint failed");
        error_clear(&err);
        worker->changed = true;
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
    if (worker->changed && !worker->checkpointing && is_due(worker, worker->checkpoint_ms))
        start_checkpoint(worker);
}

static void show_progress(Worker *worker)
{
    uint64_t left = 0;
    for (const Flow *flow = worker->flows; flow < worker->flows + worker->flow_count; flow++) {
        if (!flow_is_settled(flow))
            left += offsets_distance(&flow->frontier.offsets, &flow->end);
    }
    worker->backlog = left ? MAX(worker->backlog, left) : 0;
    uint64_t done = worker->backlog - left;
    if (left)
        progress_update(&worker->progress, (double)done / (double)worker->backlog, done);
    else
        progress_clear(&worker->progress);
}

/* Whether the table has a publication under way, or wants one now, that can be expected to work. */
static bool is_publishing(const Table *table)
{
    return table->in_flight || (!table_is_refused(table) && table_due_ms(table) != NEVER_MS);
}

static bool has_caught_up(const Worker *worker)
{
    for (size_t i = 0; i < worker->flow_count; i++) {
        if (!flow_is_settled(&worker->flows[i]) || worker->flows[i].paused)
            return false;
    }
    for (size_t i = 0; i < worker->table_count; i++) {
        if (!worker->tables[i].build.done || is_publishing(&worker->tables[i]))
            return false;
    }
    return true;
}

static bool work(Worker *worker, Error *err)
{
    const WorkerOptions *options = &worker->options;
    surveyor_start(worker->surveyor);
    worker->checkpoint_ms = clock_steady_ms() + options->config->checkpoint_interval_ms;
    while (!*options->stop) {
        start_turn(worker);
        if (!take_outcomes(worker, err))
            return false;
        bool busy = take_input(worker);
        if (!store_check(options->store, err) || !publish(worker, err))
            return false;
        if (options->until_caught_up && has_caught_up(worker))
            break;
        report(worker);
        checkpoint(worker);
        show_progress(worker);
        busy |= store_maintain(options->store, !busy);
        if (!busy)
            bell_wait(options->bell, worker->wake_ms);
    }
    return true;
}

static bool any_in_flight(const Worker *worker)
{
    for (size_t i = 0; i < worker->table_count; i++) {
        if (worker->tables[i].in_flight)
            return true;
    }
    return worker->reporting;
}

/* Publishes what is due and awaits the answers, for a short while: the checkpoint keeps the rest.
 */
static bool drain(Worker *worker, Error *err)
{
    int64_t deadline_ms = clock_steady_ms() + FAREWELL_MS;
    for (;;) {
        start_turn(worker);
        if (!take_outcomes(worker, err) || !publish(worker, err))
            return false;
        if (!any_in_flight(worker) || worker->now_ms >= deadline_ms)
            return true;
        bell_wait(worker->options.bell, deadline_ms);
    }
}

static bool finish(Worker *worker, Error *err)
{
    for (size_t i = 0; i < worker->flow_count; i++)
        flow_hurry(&worker->flows[i]);
    if (!drain(worker, err))
        return false;
    worker->report_ms = 0;
    report(worker);
    if (!drain(worker, err))
        return false;

    poll_checkpoint(worker, true);
    if (!worker->changed)
        return true;
    start_checkpoint(worker);
    return store_checkpoint_poll(worker->options.store, true, err) == CHECKPOINT_DONE;
}

bool worker_run(const WorkerOptions *options, Error *err)
{
    Worker worker = { .options = *options, .progress.label = "catching up" };
    if (worker_open(&worker, err) && claim_tables(&worker, err) && work(&worker, err) &&
        finish(&worker, err) && options->until_caught_up && !*options->stop)
        status_check(worker.status, err);
    worker_close(&worker);
    return !error_is_set(err);
}
