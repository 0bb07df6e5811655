/*
 * The repairs that let a source go on without fetching any rows: skipping an event or a
 * transaction, forgetting skipped events, and accepting a mirror as it is.
 */
#include "engine/monitor/condition.h"
#include "engine/source/missing_topic.h"
#include "engine/source/several_topics.h"
#include "engine/source/source_input.h"
#include "engine/source/source_repair.h"
#include "freshet/base/memory.h"
#include "repair_call.h"

typedef struct SkipCall {
    RepairCall repair;
    long partition;
    long long offset;
} SkipCall;

/* A repair that takes no arguments, and whose result is a count. */
typedef struct CountingCall {
    RepairCall repair;
    uint64_t count;
} CountingCall;

static bool step_skip_event(RepairCall *repair, Engine *engine, Source *source, Error *err)
{
    (void)engine;
    const SkipCall *skip = (SkipCall *)repair;
    const char *name = source->def->name.display;
    if (!source_is_caught_up_or_stuck(source) || source->backup.is_restoring)
        return false;
    if (source->errors.bad_event.offset < 0 || source->errors.is_incomplete) {
        error_fill(err, SQLSTATE_WRONG_STATE, "source \"%s\" has not stopped at a bad event", name);
    } else if (source->errors.bad_event.partition != skip->partition ||
               source->errors.bad_event.offset != skip->offset) {
        error_fill(err, SQLSTATE_WRONG_STATE,
                   "source \"%s\" has stopped at %d:%lld, not at %ld:%lld", name,
                   source->errors.bad_event.partition, (long long)source->errors.bad_event.offset,
                   skip->partition, skip->offset);
    } else {
        source_skip_bad_event(source);
        repair_state_note_change(&source->repair);
    }
    return true;
}

static bool step_skip_transaction(RepairCall *repair, Engine *engine, Source *source, Error *err)
{
    (void)repair, (void)engine;
    if (!source->counter.log) {
        error_fill(err, SQLSTATE_WRONG_STATE, "source \"%s\" does not wait for transactions",
                   source->def->name.display);
        return true;
    }
    transaction_counter_leave(&source->counter);
    repair_state_note_change(&source->repair);
    return true;
}

static bool parse_position(const char *text, SkipCall *skip, Error *err)
{
    char *colon, *end = NULL;
    skip->partition = strtol(text, &colon, 10);
    if (colon > text && *colon == ':')
        skip->offset = strtoll(colon + 1, &end, 10);
    return (end && end > colon + 1 && !*end) ||
           error_set(err, SQLSTATE_INVALID_PARAMETER,
                     "\"%.40s\" is neither PARTITION:OFFSET nor \"transaction\"", text);
}

bool repair_skip(Service *service, const char *source, const char *position, Error *err)
{
    SkipCall skip = { 0 };
    bool is_event = strcmp(position, "transaction") != 0;
    bool ok = repair_begin(&skip.repair, service, source, err) &&
              (!is_event || parse_position(position, &skip, err)) &&
              repair_run(&skip.repair, is_event ? step_skip_event : step_skip_transaction, err) &&
              repair_await_checkpoint(&skip.repair, err);
    repair_end(&skip.repair);
    return ok;
}

static bool step_forget_skipped(RepairCall *repair, Engine *engine, Source *source, Error *err)
{
    (void)engine, (void)err;
    if (mirror_is_busy(source->node.mirror))
        return false;
    ((CountingCall *)repair)->count = rejected_events_count(&source->rejects);
    if (rejected_events_count(&source->rejects))
        mirror_accept_losses(source->node.mirror);
    rejected_events_forget(&source->rejects);
    source_note_repair(source);
    return true;
}

/* Runs a step that sets a CountingCall's count, and waits until a checkpoint has its changes. */
static bool run_counting(Service *service, const char *source, RepairStep *step, uint64_t *count,
                         Error *err)
{
    CountingCall call = { 0 };
    bool ok = repair_begin(&call.repair, service, source, err) &&
              repair_run(&call.repair, step, err) && repair_await_checkpoint(&call.repair, err);
    *count = call.count;
    repair_end(&call.repair);
    return ok;
}

bool repair_forget_skipped(Service *service, const char *source, uint64_t *count, Error *err)
{
    return run_counting(service, source, step_forget_skipped, count, err);
}

/* Values in doubt are accepted only in the columns that some table reads. */
static bool accept_doubts(const Graph *graph, Source *source)
{
    size_t width = source->def->schema.count;
    bool *columns = MEM_NEW(bool, width);
    for (size_t t = 0; t < graph->dataflow.table_count; t++) {
        const TableNode *table = graph->dataflow.tables[t];
        for (const ScannedInput *input = table->inputs; input < table->inputs + table->input_count;
             input++) {
            for (size_t i = 0; input->from.source == &source->node && i < width; i++)
                columns[i] |= input->columns[i];
        }
    }
    bool was_held = doubt_accept(&source->doubts, columns);
    was_held |= upstream_status_accept(&source->upstream);
    free(columns);
    return was_held;
}

/*
 * The user accepts the source as it is at the end of its topic, so this first waits for it to get
 * there.
 */
static bool step_accept_mirror(RepairCall *repair, Engine *engine, Source *source, Error *err)
{
    CountingCall *call = (CountingCall *)repair;
    if (source->backup.is_restoring || !requests_can_reopen(engine->requests))
        return false;
    if (source->topic.state == TOPIC_MISSING && !error_is_set(&source->errors.failure) &&
        (source_lacks_topic(source) || source->def->topics)) {
        call->count = true;
        if (!source_lacks_topic(source))
            several_topics_forget_all(source);
        else
            source_accept_missing_topic(source);
        return false;
    }
    if (!source_is_caught_up_or_stuck(source) || source_is_checking(source))
        return false;
    if (error_is_set(&source->errors.failure) &&
        (!source->errors.is_incomplete || source->repair.wants_resync)) {
        Condition condition = source_condition(source);
        error_move(err, &condition.reason);
        error_context(err, "source \"%s\" is not in doubt, but has stopped",
                      source->def->name.display);
        return true;
    }
    call->count |= accept_doubts(engine->graph, source) || source->errors.is_incomplete;
    if (source->errors.is_incomplete) {
        source_skip_gap(source);
        requests_reopen(engine->requests);
    } else if (call->count) {
        source_note_repair(source);
    }
    return true;
}

bool repair_accept(Service *service, const char *source, bool *was_held, Error *err)
{
    uint64_t count;
    bool ok = run_counting(service, source, step_accept_mirror, &count, err);
    *was_held = count > 0;
    return ok;
}
