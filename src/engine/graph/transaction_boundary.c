/*
 * An event cannot pass those before it in its partition. They go with it, which opens their
 * transactions too; so the gate moves the boundary on until it finds one that offsets can express.
 */
#include "transaction_boundary.h"

#include "freshet/base/clock.h"
#include "freshet/base/memory.h"
#include "graph.h"

enum {
    MOST_WAITING_BYTES = 8 << 20, /* of one feed; more are applied, and the boundary moves on */
    PATIENCE_MS = 10000,
    QUIET_MS = 5000,           /* after which a transaction that ends late is taken to be whole */
    QUIET_WITH_GAP_MS = 20000, /* likewise, if the events that it lacks may be of unread tables */
};

static void drop_lines(Gate *gate)
{
    arena_reset(&gate->arena);
    gate->lines = NULL;
    gate->line_count = gate->size = 0;
}

void gate_free(Gate *gate)
{
    arena_free(&gate->arena);
    offsets_free(&gate->reached);
    witnesses_free(&gate->witnesses);
}

/* A read that has been stopped or restarted brings them again. */
static bool has_lines(const Source *source)
{
    return source->gate.lines && source->gate.epoch == source->epoch;
}

const Offsets *gate_received(const Source *source)
{
    return has_lines(source) ? &source->gate.reached : &source->offsets;
}

static void let_through(Source *source, Line *line, size_t until)
{
    if (has_lines(source) && until > line->first)
        source_apply(source, line->events + line->first, until - line->first,
                     source->gate.received_ms);
    line->first = MAX(line->first, until);
}

static void release(Source *source)
{
    Gate *gate = &source->gate;
    for (size_t i = 0; i < gate->line_count; i++)
        let_through(source, &gate->lines[i], gate->lines[i].count);
    if (has_lines(source))
        source_arrive(source, &gate->reached, &gate->witnesses, gate->received_ms);
    drop_lines(gate);
}

static void enqueue(Source *source, const Event *event)
{
    Gate *gate = &source->gate;
    Arena *arena = &gate->arena;
    Line *line = &gate->lines[event->partition];
    *ARENA_PUSH(arena, line->events, line->count) =
        event_copy(arena, event, source->def->schema.count);
    gate->size += sizeof *event + event->key.len + event->row.len + event->before.len;
}

bool gate_take(Source *source, const Batch *batch)
{
    Gate *gate = &source->gate;
    if (source->counter.log)
        transaction_log_note_events(source->counter.log, batch);
    if (!gate->closed || error_is_set(&batch->error) || batch->unread_count ||
        gate->size > MOST_WAITING_BYTES) {
        if (gate->lines)
            release(source);
        return batch->epoch != source->epoch;
    }
    if (!has_lines(source)) {
        drop_lines(gate);
        gate->line_count = source->partitions;
        gate->lines = ARENA_NEW(&gate->arena, Line, gate->line_count);
        gate->epoch = source->epoch;
        gate->received_ms = batch->received_ms;
    }
    for (size_t i = 0; i < batch->count; i++)
        enqueue(source, &batch->events[i]);
    offsets_copy(&gate->reached, &batch->reached);
    witnesses_copy(&gate->witnesses, &batch->witnesses);
    return true;
}

/* Lets through the awaited transaction's events, and those at the front that are of none. */
static void admit(Source *source, uint64_t identity)
{
    Gate *gate = &source->gate;
    for (Line *line = gate->lines; has_lines(source) && line < gate->lines + gate->line_count;
         line++) {
        size_t until = line->first;
        for (size_t i = gate->sought == identity ? MAX(line->searched, until) : until;
             i < line->count; i++) {
            const Event *event = &line->events[i];
            if (event->transaction == identity || (i == until && !event->transaction)) {
                until = i + 1;
            } else if (!gate->searches && !transaction_counter_ignores(&source->counter, event)) {
                break;
            }
            line->searched = i + 1;
        }
        let_through(source, line, until);
    }
    gate->sought = identity;
}

static bool takes_part(const Source *source)
{
    return source->counter.log && source->partitions && !source_is_stuck(source);
}

/* The last transaction that any of the flow's tables may have seen something of. */
static uint64_t last_shown(const Flow *flow)
{
    uint64_t last = 0;
    for (size_t i = 0; i < flow->source_count; i++) {
        if (takes_part(flow->sources[i]))
            last = MAX(last, flow->sources[i]->counter.last);
    }
    return last;
}

static bool is_at(const Source *source, uint64_t last)
{
    const TransactionCounter *counter = &source->counter;
    return counter->stage == COUNTER_COUNTING && !transaction_counter_has_open(counter) &&
           counter->next > last && offsets_reach(&source->offsets, &counter->history);
}

/*
 * Mostly a transaction's events are at the front of the lines, so the rest is searched only if that
 * was not enough. Returns whether the census has moved.
 */
static bool advance(Source *source, uint64_t last, int64_t now_ms)
{
    TransactionCounter *counter = &source->counter;
    Gate *gate = &source->gate;
    if (!offsets_reach(&source->offsets, &counter->history) && has_lines(source))
        release(source);
    const Transaction *next = transaction_log_at(counter->log, counter->next);
    if (!has_lines(source) || !next)
        return transaction_counter_step(counter, now_ms, true);
    if (is_at(source, last))
        return false;
    gate->searches = false;
    admit(source, next->identity);
    if (transaction_counter_step(counter, now_ms, false))
        return true;
    gate->searches = true;
    admit(source, next->identity);
    return transaction_counter_step(counter, now_ms, true);
}

/* For how long the flow's topics and the connector are known to have been without its events. */
static int64_t measure_quiet_ms(const TransactionLog *log, const Flow *flow,
                                const OpenTransaction *begun)
{
    int64_t until_ms = log->read_to_end.reached_ms;
    if (log->has_heartbeat)
        until_ms = MIN(until_ms, log->heartbeat_ms);
    for (size_t i = 0; i < flow->source_count; i++) {
        const TransactionCounter *counter = &flow->sources[i]->counter;
        if (takes_part(flow->sources[i]))
            until_ms = MIN(
                until_ms, counter->stage == COUNTER_COUNTING ? counter->read_to_end.reached_ms : 0);
    }
    return until_ms - begun->active_ms;
}

/* Whether total_order shows events that no source has had, though every table seems to be read. */
static bool lacks_events(const Graph *graph, uint64_t identity)
{
    uint64_t events = 0, highest = 0;
    for (const Source *source = graph->sources; source < graph->sources + graph->source_count;
         source++) {
        ReceivedEvents received = source->counter.log
                                      ? transaction_counter_received(&source->counter, identity)
                                      : (ReceivedEvents){ 0 };
        events += received.events;
        highest = MAX(highest, received.highest_total);
    }
    return events < highest && !graph->log->has_unread_tables;
}

/* Lets all of the transaction's events through. Returns whether a table's numbers have no gap. */
static bool admit_all(Flow *flow, uint64_t identity)
{
    bool has_gap = false;
    for (size_t i = 0; i < flow->source_count; i++) {
        Source *source = flow->sources[i];
        if (!takes_part(source))
            continue;
        source->gate.searches = true;
        admit(source, identity);
        has_gap |= transaction_counter_received(&source->counter, identity).has_gap;
    }
    return !has_gap;
}

/*
 * SQL Server's connector may send an END only with the next transaction. It reads only committed
 * ones, and writes each without a pause. So one is taken to be whole once its events have stopped
 * coming, and their numbers show none to be missing.
 */
static void steer_late_end(const Graph *graph, Flow *flow, const OpenTransaction *begun,
                           int64_t now_ms)
{
    const TransactionLog *log = graph->log;
    bool is_awaited = false;
    for (size_t i = 0; i < flow->source_count; i++)
        is_awaited |= takes_part(flow->sources[i]) &&
                      transaction_counter_awaits_end(&flow->sources[i]->counter, begun->identity);
    if (!is_awaited)
        return;
    int64_t quiet_ms = measure_quiet_ms(log, flow, begun);
    if (quiet_ms >= QUIET_MS && !admit_all(flow, begun->identity))
        return;
    bool is_whole = quiet_ms >= QUIET_WITH_GAP_MS ||
                    (quiet_ms >= QUIET_MS && !lacks_events(graph, begun->identity));
    for (size_t i = 0; i < flow->source_count; i++) {
        Source *source = flow->sources[i];
        if (takes_part(source) && is_whole)
            transaction_counter_presume_whole(&source->counter, begun);
        /* This wait is not a fault, for as long as the connector is heard from. */
        if (source->counter.next == log->end && !source->silence.silence_ms)
            source->counter.moved_ms = now_ms;
    }
}

static void steer_flow(const Graph *graph, Flow *flow, int64_t wanted_ms, int64_t now_ms,
                       int64_t *wake_ms)
{
    bool has_ended = flow->stop_at_end;
    for (size_t i = 0; i < flow->table_count; i++)
        wanted_ms = MIN(wanted_ms, group_wanted_ms(flow->tables[i]->group));
    for (size_t i = 0; i < flow->source_count; i++)
        has_ended &= source_is_settled(flow->sources[i]);
    if (wanted_ms > now_ms)
        *wake_ms = MIN(*wake_ms, wanted_ms);

    for (size_t i = 0; i < flow->source_count; i++) {
        Source *source = flow->sources[i];
        source->gate.closed =
            takes_part(source) && !source->flow->recovering && (wanted_ms <= now_ms || has_ended);
        if (!source->gate.closed && source->gate.lines)
            release(source);
        read_to_end_note_offsets(&source->counter.read_to_end, gate_received(source));
    }
    for (size_t i = 0; i < graph->log->begun_count; i++) {
        if (graph->log->begun[i].ends_late)
            steer_late_end(graph, flow, &graph->log->begun[i], now_ms);
    }
    for (bool moved = true; moved;) {
        moved = false;
        uint64_t last = last_shown(flow);
        for (size_t i = 0; i < flow->source_count; i++) {
            while (takes_part(flow->sources[i]) && advance(flow->sources[i], last, now_ms))
                moved = true;
        }
    }
    uint64_t last = last_shown(flow);
    for (size_t i = 0; i < flow->source_count; i++) {
        Source *source = flow->sources[i];
        /* A long turn of the engine's own says nothing about the connector. */
        bool was_busy = now_ms - source->gate.steered_ms > PATIENCE_MS / 2;
        if (!takes_part(source) || is_at(source, last) || !source->gate.closed || was_busy)
            source->counter.moved_ms = now_ms;
        source->gate.steered_ms = now_ms;
        source->gate.is_done = has_ended && takes_part(source) && is_at(source, last);
    }
}

/* A feed that is stopped, or still reading its history, must not hold up the others for ever. */
static void trim_chronicle(Graph *graph)
{
    TransactionLog *log = graph->log;
    uint64_t needed = log->end;
    for (Source *source = graph->sources; source < graph->sources + graph->source_count; source++) {
        TransactionCounter *counter = &source->counter;
        if (!counter->log || counter->stage == COUNTER_OUT)
            continue;
        bool is_absent =
            source_is_stuck(source) || !offsets_reach(&source->offsets, &counter->history);
        if (is_absent && transaction_log_is_full(log) &&
            counter->next <= log->first + TRANSACTION_LOG_LOOK_BACK)
            transaction_counter_leave(counter);
        else
            needed = MIN(needed, counter->next);
    }
    transaction_log_steer(log, needed);
}

void gates_steer(Graph *graph, int64_t now_ms, int64_t *wake_ms)
{
    if (!graph->log)
        return;
    if (graph->wants_boundary) {
        Flow all = { .sources = MEM_NEW(Source *, graph->source_count + 1) };
        for (; all.source_count < graph->source_count; all.source_count++)
            all.sources[all.source_count] = &graph->sources[all.source_count];
        steer_flow(graph, &all, 0, now_ms, wake_ms);
        free(all.sources);
    }
    for (size_t i = 0; !graph->wants_boundary && i < graph->flow_count; i++)
        steer_flow(graph, &graph->flows[i], NEVER_MS, now_ms, wake_ms);
    trim_chronicle(graph);
}

void gates_take_survey(Graph *graph, Survey *survey)
{
    Offsets wanted = { 0 };
    for (const Source *source = graph->sources; source < graph->sources + graph->source_count;
         source++) {
        const Offsets *resume = &source->counter.resume;
        for (size_t i = 0; source->counter.stage == COUNTER_RESUMING && i < resume->count; i++)
            offsets_set(&wanted, i,
                        i < wanted.count ? MIN(wanted.next[i], resume->next[i]) : resume->next[i]);
    }
    if (transaction_log_take_survey(graph->log, survey, &wanted)) {
        for (size_t i = 0; i < graph->source_count; i++) {
            transaction_counter_leave(&graph->sources[i].counter);
            offsets_free(&graph->sources[i].counter.resume);
        }
    }
    offsets_free(&wanted);
}

bool gates_are_between(Table *const *tables, size_t count)
{
    uint64_t last = 0, next = UINT64_MAX;
    for (size_t t = 0; t < count; t++) {
        for (size_t i = 0; i < tables[t]->target.source_count; i++) {
            const Source *source = tables[t]->sources[i];
            if (!source->counter.log || source->topic_state == TOPIC_MISSING)
                continue;
            if (!is_at(source, 0))
                return false;
            last = MAX(last, source->counter.last);
            next = MIN(next, source->counter.next);
        }
    }
    return next > last;
}

bool gate_is_stuck(const Source *source)
{
    return source->counter.log && source->caught_up &&
           source->gate.steered_ms > source->counter.moved_ms + PATIENCE_MS;
}
