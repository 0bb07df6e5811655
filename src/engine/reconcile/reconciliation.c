/*
 * A reconciliation goes through these stages. Events are applied all the while.
 *
 *   begin      waits for the events from before it began, since they may bring truncated rows
 *   hash       the database hashes its key ranges
 *   subtract   the mirror's rows are subtracted from those hashes
 *   fetch      the ranges that differ are fetched, and rows that the mirror lacks become candidates
 *   scan       so do the mirror's rows in those ranges that were not fetched
 *   ask        the candidates are fetched again by their keys           ◀─┐
 *   wait       for the events from before those answers                   │ while events have
 *   inspect    stops if the candidates' values look masked                │ changed candidates
 *   repair     candidates that no event has changed get their answers   ──┘
 *
 * Under live writes, most candidates are rows whose events are merely on their way. The last four
 * stages tell those from real differences, so a mirror that has lost nothing is never written to.
 */
#include "reconciliation.h"

#include "engine/source/source_repair.h"
#include "event_wait.h"
#include "freshet/base/clock.h"
#include "freshet/base/fault.h"
#include "freshet/base/log.h"
#include "freshet/base/memory.h"
#include "topic_check.h"

enum {
    MAX_ROUNDS = 3,
    MAX_KEYLESS_ROUNDS = 6, /* since a candidate that is left means starting again */
    /* How long no events must come, if nothing else shows that the connector has sent them all. */
    QUIET_AT_BEGIN_MS = 700,
    QUIET_IF_URGENT_MS = 2500,
    QUIET_MS = 5000,
    WAIT_POLL_MS = 150,
    MAX_ATTEMPTS = 4, /* at one step, since the table may be locked for a moment */
    RETRY_MS = 1000,
};

typedef enum Stage {
    STAGE_OPEN,
    STAGE_BEGIN,
    STAGE_HASH,
    STAGE_SUBTRACT,
    STAGE_FETCH,
    STAGE_SCAN,
    STAGE_ASK,
    STAGE_WAIT,
    STAGE_INSPECT,
    STAGE_REPAIR,
    STAGE_FINISH,
    STAGE_OVER
} Stage;

struct Reconciliation {
    SourceCall call;
    UpstreamTask *task;
    bool is_urgent;
    bool follows_change; /* the mirror was known to differ */
    uint64_t skipped_event_count;
    ReconciliationReport report;
    char *cause;

    Stage stage;
    size_t round;
    size_t failed_attempts;
    Comparison *comparison;
    EventWait wait;
    MapCursor cursor;
    size_t slice_rows;
    uint64_t candidate_count;
    bool awaits_copies; /* see difference_list_new_copies */
    MaskSigns *mask_signs;
    bool expects_new_values; /* the mirror was equal before a known change, so it is not masked */
    Error failure;

    /* For the present step. */
    ReconciliationStep step;
    Arena arena;
    Delta rows;
    FetchedRows fetched;
};

Reconciliation *reconciliation_new(UpstreamTask *task, Graph *graph, Source *source,
                                   DueReconciliation due)
{
    Reconciliation *run = MEM_NEW(Reconciliation, 1);
    *run = (Reconciliation){ .call = source_call_of(task->options.calls, graph, source),
                             .task = task,
                             .is_urgent = due.is_urgent,
                             .follows_change = source->upstream.record.change != NULL,
                             .skipped_event_count = source->rejects.count,
                             .cause = mem_strdup(due.cause),
                             .slice_rows = FIRST_SLICE_ROWS,
                             .mask_signs = mask_signs_new(source->def,
                                                          !source->upstream.record.proven_at_ms) };
    run->expects_new_values = run->follows_change && source->upstream.record.proven_at_ms;
    run->awaits_copies = run->follows_change && source->def->key_count == 0;
    run->report = (ReconciliationReport){ .cause = run->cause,
                                          .change_count = source->upstream.change_count,
                                          .began_at_ms = clock_wall_ms() };
    difference_begin(source->node.mirror, source_temporary_prefix(source, &run->arena));
    altered_values_begin_check(source->node.mirror);
    return run;
}

void reconciliation_free(Reconciliation *run)
{
    if (run->comparison)
        comparison_close(run->comparison);
    source_call_release(&run->call);
    error_clear(&run->failure);
    arena_free(&run->arena);
    mask_signs_free(run->mask_signs);
    free(run->cause);
    free(run);
}

const SourceCall *reconciliation_source(const Reconciliation *run)
{
    return &run->call;
}

bool reconciliation_is_urgent(const Reconciliation *run)
{
    return run->is_urgent;
}

/* The steps below this line, up to the stages, run on the engine's thread. */

/* One that began before a change would end too early to release the tables, so it makes way. */
static bool may_go_on(const Reconciliation *run, const Source *source, Error *err)
{
    bool is_overtaken = source->upstream.change_count != run->report.change_count;
    return (source_is_comparable(source) && !is_overtaken) ||
           error_set(err, SQLSTATE_INTERRUPTED, "the source has changed meanwhile");
}

static void step_scan_mirror(SourceCall *call, Engine *engine, Source *source, Error *err)
{
    (void)engine;
    Reconciliation *run = (Reconciliation *)call;
    if (may_go_on(run, source, err))
        run->rows = mirror_scan(source->node.mirror, &run->cursor, run->slice_rows, &run->arena);
}

static void step_add_candidates(SourceCall *call, Engine *engine, Source *source, Error *err)
{
    (void)engine;
    Reconciliation *run = (Reconciliation *)call;
    if (!may_go_on(run, source, err))
        return;
    difference_add_upstream(source->node.mirror, run->fetched.events, run->fetched.count);
    difference_add_mirrored(source->node.mirror, &run->rows);
}

static void step_ask(SourceCall *call, Engine *engine, Source *source, Error *err)
{
    (void)engine;
    Reconciliation *run = (Reconciliation *)call;
    if (!may_go_on(run, source, err))
        return;
    run->rows = difference_ask(source->node.mirror, &run->cursor, run->slice_rows, &run->arena);
    run->candidate_count = difference_count(source->node.mirror);
}

static void step_answer(SourceCall *call, Engine *engine, Source *source, Error *err)
{
    (void)engine;
    Reconciliation *run = (Reconciliation *)call;
    UpstreamAnswer answer = { run->rows, run->fetched.events, run->fetched.count };
    difference_answer(source->node.mirror, &answer, err);
    run->candidate_count = difference_count(source->node.mirror);
}

/* An event from before the change, that comes only now, could be missed by the stages that follow.
 */
static void step_note_begin(SourceCall *call, Engine *engine, Source *source, Error *err)
{
    (void)engine;
    Reconciliation *run = (Reconciliation *)call;
    if (may_go_on(run, source, err) && run->follows_change)
        upstream_status_note_read_through(&source->upstream, run->wait.moment.time_ms);
    difference_list_new_copies(source->node.mirror, run->awaits_copies);
}

static void step_inspect(SourceCall *call, Engine *engine, Source *source, Error *err)
{
    (void)engine;
    Reconciliation *run = (Reconciliation *)call;
    if (!may_go_on(run, source, err))
        return;
    run->awaits_copies = false;
    difference_list_new_copies(source->node.mirror, false);
    difference_inspect(source->node.mirror, &run->cursor, run->slice_rows, run->mask_signs);
}

static void step_repair(SourceCall *call, Engine *engine, Source *source, Error *err)
{
    Reconciliation *run = (Reconciliation *)call;
    if (!may_go_on(run, source, err))
        return;
    Mirror *mirror = source->node.mirror;
    uint64_t before = row_repairs_total(run->report.repairs);
    difference_repair(mirror, &run->cursor, run->slice_rows, &run->report.repairs);
    run->candidate_count = difference_count(mirror);
    uint64_t row_count = row_repairs_total(run->report.repairs) - before;
    if (row_count == 0)
        return;
    upstream_status_note_repairs(&source->upstream, &run->report, row_count);
    upstream_status_note_read_through(&source->upstream, run->wait.moment.time_ms);
    source_note_upstream_repair(source);
    requests_set_checkpoint(engine->requests, true);
}

static void log_outcome(const Reconciliation *run)
{
    RowRepairs repairs = run->report.repairs;
    const char *name = run->call.def->name.display;
    if (row_repairs_total(repairs))
        log_write(LOG_WARNING,
                  "source \"%s\": repaired from the upstream database: %llu rows inserted, %llu "
                  "updated and %llu deleted, because %s",
                  name, (unsigned long long)repairs.inserted, (unsigned long long)repairs.updated,
                  (unsigned long long)repairs.deleted, run->cause);
    else if (run->follows_change && run->report.is_proof)
        log_write(LOG_INFO, "source \"%s\": it equals the upstream table, although %s", name,
                  run->cause);
}

static void note_altered_values(const Reconciliation *run, Mirror *mirror)
{
    for (size_t column = 0; column < run->call.def->schema.count; column++) {
        bool were_altered = altered_values_are_known(mirror, column);
        altered_values_end_check(
            mirror, column, comparison_has_altered_values(run->comparison, column, were_altered));
    }
}

/*
 * The candidates that are left were changed by an event in every round. For a keyed row, those
 * events have brought the whole row. A keyless row's count may be as wrong as it was.
 */
static void step_finish(SourceCall *call, Engine *engine, Source *source, Error *err)
{
    Reconciliation *run = (Reconciliation *)call;
    if (!may_go_on(run, source, err))
        return;
    Mirror *mirror = source->node.mirror;
    bool is_keyed = source->def->key_count > 0;
    if (is_keyed && run->follows_change)
        difference_doubt_kept_values(mirror);
    if (!is_keyed)
        note_altered_values(run, mirror);
    run->report.is_proof = is_keyed || difference_count(mirror) == 0;
    run->report.cost.range_count = comparison_range_count(run->comparison);
    run->report.cost.differing_count = comparison_differing_count(run->comparison);
    difference_end(mirror);
    upstream_status_note_reconciled(&source->upstream, &run->report, clock_steady_ms());
    if (run->report.is_proof && source->rejects.count == run->skipped_event_count)
        rejected_events_forget(&source->rejects);
    if (run->follows_change)
        source_note_repair(source);
    requests_set_checkpoint(engine->requests, true);
    requests_set_report(engine->requests, true);
    log_outcome(run);
}

static void step_give_up(SourceCall *call, Engine *engine, Source *source, Error *err)
{
    (void)engine, (void)err;
    Reconciliation *run = (Reconciliation *)call;
    UpstreamStatus *status = &source->upstream;
    difference_end(source->node.mirror);
    upstream_status_await_topic_end(status, false);
    if (error_is_interruption(&run->failure))
        return;
    if (!error_is_set(&status->problem) ||
        strcmp(status->problem.message, run->failure.message) != 0)
        log_error(LOG_WARNING, &run->failure,
                  "source \"%s\": cannot compare it with the upstream database",
                  source->def->name.display);
    upstream_status_note_failure(status, &run->report, &run->failure, clock_steady_ms());
}

/* The stages. Each does one step, and can do it again if it has failed. */

static bool enter(Reconciliation *run, Stage stage)
{
    run->stage = stage;
    run->cursor = (MapCursor){ 0 };
    return true;
}

static bool poll_wait(Reconciliation *run, Error *err)
{
    UpstreamTask *task = run->task;
    bool ok = event_wait_poll(&run->wait, &run->call, task->databases, &task->thread.stopping, err);
    run->step.next_ms = run->wait.is_over ? 0 : clock_steady_ms() + WAIT_POLL_MS;
    return ok;
}

static bool open_comparison(Reconciliation *run, Error *err)
{
    Databases *databases = run->task->databases;
    return event_wait_begin(&run->wait, &run->call, databases, QUIET_AT_BEGIN_MS, false, err) &&
           (run->comparison = comparison_open(databases, run->call.def, err)) &&
           enter(run, STAGE_BEGIN);
}

static bool begin(Reconciliation *run, Error *err)
{
    if (!poll_wait(run, err))
        return false;
    return !run->wait.is_over ||
           (source_call_run(&run->call, step_note_begin, err) && enter(run, STAGE_HASH));
}

static bool hash(Reconciliation *run, Error *err)
{
    ComparisonStep done;
    if (!comparison_hash_next(run->comparison, &done, err))
        return false;
    run->step.rows_read = done.rows_read;
    return !done.is_done || enter(run, STAGE_SUBTRACT);
}

static bool scan_mirror(Reconciliation *run, Error *err)
{
    if (!source_call_run(&run->call, step_scan_mirror, err))
        return false;
    if (run->rows.count)
        run->slice_rows = next_slice_rows(run->rows.count, &run->arena);
    return true;
}

static bool subtract(Reconciliation *run, Error *err)
{
    if (!scan_mirror(run, err))
        return false;
    comparison_subtract(run->comparison, &run->rows);
    mask_signs_add_mirrored(run->mask_signs, &run->rows);
    return !run->cursor.done ||
           enter(run, comparison_differing_count(run->comparison) ? STAGE_FETCH : STAGE_ASK);
}

static bool fetch(Reconciliation *run, Error *err)
{
    ComparisonStep done;
    if (!comparison_fetch_next(run->comparison, &run->arena, &run->fetched, &done, err) ||
        !source_call_run(&run->call, step_add_candidates, err))
        return false;
    run->step.rows_read = done.rows_read;
    run->report.cost.fetched_rows += run->fetched.count;
    return !done.is_done || enter(run, STAGE_SCAN);
}

static bool scan(Reconciliation *run, Error *err)
{
    if (!scan_mirror(run, err))
        return false;
    uint32_t *chosen = ARENA_NEW(&run->arena, uint32_t, run->rows.count);
    size_t count = 0;
    for (uint32_t i = 0; i < run->rows.count; i++) {
        if (comparison_range_differs(run->comparison, &run->rows, i))
            chosen[count++] = i;
    }
    run->rows = delta_select(&run->arena, &run->rows, chosen, count);
    return (count == 0 || source_call_run(&run->call, step_add_candidates, err)) &&
           (!run->cursor.done || enter(run, STAGE_ASK));
}

static bool ask_slice(Reconciliation *run, Error *err)
{
    if (!source_call_run(&run->call, step_ask, err))
        return false;
    if (run->rows.count == 0)
        return true;
    if (!comparison_fetch_rows(run->comparison, &run->rows, &run->arena, &run->fetched, err))
        return false;
    run->step.rows_read = run->rows.count;
    run->report.cost.fetched_rows += run->fetched.count;
    run->slice_rows = next_slice_rows(run->rows.count, &run->arena);
    return source_call_run(&run->call, step_answer, err);
}

static bool begin_wait(Reconciliation *run, Error *err)
{
    int64_t quiet_ms = run->is_urgent ? QUIET_IF_URGENT_MS : QUIET_MS;
    return topics_check_compared(&run->call, run->comparison, err) &&
           event_wait_begin(&run->wait, &run->call, run->task->databases, quiet_ms, true, err) &&
           enter(run, STAGE_WAIT);
}

static bool ask(Reconciliation *run, Error *err)
{
    MapCursor start = run->cursor;
    if (run->cursor.done)
        return run->candidate_count || run->awaits_copies ? begin_wait(run, err)
                                                          : enter(run, STAGE_FINISH);
    if (ask_slice(run, err))
        return true;
    run->cursor = start;
    return false;
}

static bool wait_for_events(Reconciliation *run, Error *err)
{
    return poll_wait(run, err) && (!run->wait.is_over || enter(run, STAGE_INSPECT));
}

static bool inspect(Reconciliation *run, Error *err)
{
    if (!run->cursor.done)
        return source_call_run(&run->call, step_inspect, err);
    return (run->expects_new_values || mask_signs_check(run->mask_signs, err)) &&
           enter(run, STAGE_REPAIR);
}

static bool repair(Reconciliation *run, Error *err)
{
    uint64_t before = row_repairs_total(run->report.repairs);
    if (!source_call_run(&run->call, step_repair, err))
        return false;
    if (row_repairs_total(run->report.repairs) > before)
        fault_after(DURABLE_REPAIR);
    size_t max_rounds = run->call.def->key_count ? MAX_ROUNDS : MAX_KEYLESS_ROUNDS;
    return !run->cursor.done ||
           enter(run, run->candidate_count && ++run->round < max_rounds ? STAGE_ASK : STAGE_FINISH);
}

static bool finish(Reconciliation *run, Error *err)
{
    return source_call_run(&run->call, step_finish, err) && enter(run, STAGE_OVER);
}

static bool (*const stages[])(Reconciliation *run, Error *err) = {
    [STAGE_OPEN] = open_comparison,
    [STAGE_BEGIN] = begin,
    [STAGE_HASH] = hash,
    [STAGE_SUBTRACT] = subtract,
    [STAGE_FETCH] = fetch,
    [STAGE_SCAN] = scan,
    [STAGE_ASK] = ask,
    [STAGE_WAIT] = wait_for_events,
    [STAGE_INSPECT] = inspect,
    [STAGE_REPAIR] = repair,
    [STAGE_FINISH] = finish,
};

static void handle_failure(Reconciliation *run)
{
    bool may_pass =
        !error_is_interruption(&run->failure) && !error_is(&run->failure, SQLSTATE_MASKED);
    if (may_pass && ++run->failed_attempts < MAX_ATTEMPTS) {
        run->step.next_ms = clock_steady_ms() + RETRY_MS;
        error_clear(&run->failure);
        return;
    }
    Error interruption = { 0 };
    source_call_run(&run->call, step_give_up, &interruption);
    error_clear(&interruption);
    run->stage = STAGE_OVER;
}

ReconciliationStep reconciliation_step(Reconciliation *run)
{
    arena_reset(&run->arena);
    run->step = (ReconciliationStep){ 0 };
    run->rows = (Delta){ 0 };
    run->fetched = (FetchedRows){ 0 };
    int64_t began_ms = clock_steady_ms();
    if (stages[run->stage](run, &run->failure))
        run->failed_attempts = 0;
    else
        handle_failure(run);
    run->report.cost.busy_ms += clock_steady_ms() - began_ms;
    run->step.has_ended = run->stage == STAGE_OVER;
    return run->step;
}
