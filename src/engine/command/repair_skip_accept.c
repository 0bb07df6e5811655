/* Errands on a feed, and the repairs that need nothing else. */
#include "engine/monitor/condition.h"
#include "engine/source/source_input.h"
#include "engine/source/source_repair.h"
#include "freshet/base/memory.h"
#include "repair_call.h"

typedef struct Skip {
    Repair repair;
    long partition;
    long long offset;
    uint64_t count;
} Skip;

static bool skip_event(Repair *repair, Engine *engine, Source *source, Error *err)
{
    (void)engine;
    const Skip *skip = (Skip *)repair;
    const char *name = source->def->name.display;
    if (!source_is_settled(source) || source->backup.is_restoring)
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

static bool skip_transaction(Repair *repair, Engine *engine, Source *source, Error *err)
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

static bool parse_place(const char *text, Skip *skip, Error *err)
{
    char *colon, *end = NULL;
    skip->partition = strtol(text, &colon, 10);
    if (colon > text && *colon == ':')
        skip->offset = strtoll(colon + 1, &end, 10);
    return (end && end > colon + 1 && !*end) ||
           error_set(err, SQLSTATE_INVALID_PARAMETER,
                     "\"%.40s\" is neither PARTITION:OFFSET nor \"transaction\"", text);
}

bool repair_skip(Service *service, const char *source, const char *place, Error *err)
{
    Skip skip = { 0 };
    bool is_event = strcmp(place, "transaction") != 0;
    bool ok = repair_begin(&skip.repair, service, source, err) &&
              (!is_event || parse_place(place, &skip, err)) &&
              repair_run(&skip.repair, is_event ? skip_event : skip_transaction, err) &&
              repair_await_saving(&skip.repair, err);
    repair_end(&skip.repair);
    return ok;
}

static bool forgive(Repair *repair, Engine *engine, Source *source, Error *err)
{
    (void)engine, (void)err;
    ((Skip *)repair)->count = rejected_events_count(&source->rejects);
    if (rejected_events_count(&source->rejects))
        mirror_accept_losses(source->node.mirror);
    rejected_events_forget(&source->rejects);
    source_note_repair(source);
    return true;
}

/* Runs a step that sets the count, and waits until a checkpoint has what it did. */
static bool run_counting(Service *service, const char *source, RepairStep *step, uint64_t *count,
                         Error *err)
{
    Skip skip = { 0 };
    bool ok = repair_begin(&skip.repair, service, source, err) &&
              repair_run(&skip.repair, step, err) && repair_await_saving(&skip.repair, err);
    *count = skip.count;
    repair_end(&skip.repair);
    return ok;
}

bool repair_forget(Service *service, const char *source, uint64_t *count, Error *err)
{
    return run_counting(service, source, forgive, count, err);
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
    free(columns);
    return was_held;
}

/* The user has seen the source as it is at the topic's end, and so accepts that. */
static bool accept_mirror(Repair *repair, Engine *engine, Source *source, Error *err)
{
    Skip *skip = (Skip *)repair;
    if (!source_is_settled(source) || source->backup.is_restoring || source_is_checking(source) ||
        !requests_can_reopen(engine->requests))
        return false;
    if (error_is_set(&source->errors.failure) &&
        (!source->errors.is_incomplete || source->repair.wants_resync)) {
        Condition condition = source_condition(source);
        error_move(err, &condition.reason);
        error_context(err, "source \"%s\" is not in doubt, but has stopped",
                      source->def->name.display);
        return true;
    }
    skip->count = accept_doubts(engine->graph, source) || source->errors.is_incomplete;
    if (source->errors.is_incomplete) {
        source_skip_gap(source);
        requests_reopen(engine->requests);
    } else if (skip->count) {
        source_note_repair(source);
    }
    return true;
}

bool repair_accept(Service *service, const char *source, bool *was_held, Error *err)
{
    uint64_t count;
    bool ok = run_counting(service, source, accept_mirror, &count, err);
    *was_held = count > 0;
    return ok;
}
