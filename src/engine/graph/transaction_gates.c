/*
 * Opens and closes gates, and chooses the events that pass them.
 *
 * A partition's events are applied in order. So letting one event through also lets through those
 * before it, whose transactions must then be completed too. This repeats until no transaction is
 * partly applied.
 */
#include "transaction_gates.h"

#include "engine/source/source_input.h"
#include "engine/source/source_transactions.h"
#include "freshet/base/clock.h"

enum {
    /* A transaction whose END comes late is taken to be whole after this long without an event. */
    QUIET_MS = 5000,
    /* The same if events seem to be missing, which may be of tables that no source reads. */
    QUIET_WITH_GAP_MS = 20000,
};

/* Sources that must stand between the same two transactions. */
typedef struct SourceSet {
    Source *const *sources;
    size_t count;
} SourceSet;

static bool takes_part(const Source *source)
{
    return source->counter.log && source->position.partition_count && !source_is_stuck(source);
}

/* The last transaction of which any of the sources may have applied an event. */
static uint64_t last_applied(SourceSet set)
{
    uint64_t last = 0;
    for (size_t i = 0; i < set.count; i++) {
        if (takes_part(set.sources[i]))
            last = MAX(last, set.sources[i]->counter.last);
    }
    return last;
}

/*
 * Takes the source past its next transaction, if it needs to and can. Returns whether it did.
 * Usually that transaction's events are the first at the gate, so the rest are searched only if
 * those were not enough.
 */
static bool pass_next_transaction(Source *source, uint64_t last, int64_t now_ms)
{
    TransactionCounter *counter = &source->counter;
    if (!offsets_reach(&source->position.offsets, &counter->history) &&
        gate_has_events(&source->gate, &source->read))
        source_release_buffered(source);
    const Transaction *next = transaction_log_at(counter->log, counter->next);
    if (!gate_has_events(&source->gate, &source->read) || !next)
        return transaction_counter_step(counter, now_ms, true);
    if (source_is_past_transaction(source, last))
        return false;
    source_release_transaction(source, next->identity, false);
    if (transaction_counter_step(counter, now_ms, false))
        return true;
    source_release_transaction(source, next->identity, true);
    return transaction_counter_step(counter, now_ms, true);
}

/* For how long the topics and the connector are known to have had no event of the transaction. */
static int64_t measure_quiet_ms(const TransactionLog *log, SourceSet set,
                                const OpenTransaction *open)
{
    int64_t until_ms = log->read_to_end.reached_ms;
    if (log->has_heartbeat)
        until_ms = MIN(until_ms, log->heartbeat_ms);
    for (size_t i = 0; i < set.count; i++) {
        const TransactionCounter *counter = &set.sources[i]->counter;
        if (takes_part(set.sources[i]))
            until_ms = MIN(
                until_ms, counter->stage == COUNTER_COUNTING ? counter->read_to_end.reached_ms : 0);
    }
    return until_ms - open->active_ms;
}

/* Whether total_order shows events that no source has had, though every table seems to be read. */
static bool lacks_events(const Graph *graph, uint64_t identity)
{
    uint64_t events = 0, highest = 0;
    for (size_t i = 0; i < graph->source_count; i++) {
        const TransactionCounter *counter = &graph->sources[i].counter;
        if (!counter->log)
            continue;
        ReceivedEvents received = transaction_counter_received(counter, identity);
        events += received.events;
        highest = MAX(highest, received.highest_total);
    }
    return events < highest && !graph->log->has_unread_tables;
}

/* Lets all of the transaction's events through. Returns false if their numbers have a gap. */
static bool release_all_of(SourceSet set, uint64_t identity)
{
    bool has_gap = false;
    for (size_t i = 0; i < set.count; i++) {
        Source *source = set.sources[i];
        if (!takes_part(source))
            continue;
        source_release_transaction(source, identity, true);
        has_gap |= transaction_counter_received(&source->counter, identity).has_gap;
    }
    return !has_gap;
}

/*
 * SQL Server's connector may send a transaction's END only with the next transaction. It reads only
 * committed transactions, and writes each without a pause. So a transaction is taken to be whole
 * once its events have stopped coming, and their numbers show none to be missing.
 */
static void poll_late_end(const Graph *graph, SourceSet set, const OpenTransaction *open,
                          int64_t now_ms)
{
    bool is_awaited = false;
    for (size_t i = 0; i < set.count; i++)
        is_awaited |= takes_part(set.sources[i]) &&
                      transaction_counter_awaits_end(&set.sources[i]->counter, open->identity);
    if (!is_awaited)
        return;

    int64_t quiet_ms = measure_quiet_ms(graph->log, set, open);
    if (quiet_ms >= QUIET_MS && !release_all_of(set, open->identity))
        return;
    bool is_whole = quiet_ms >= QUIET_WITH_GAP_MS ||
                    (quiet_ms >= QUIET_MS && !lacks_events(graph, open->identity));
    for (size_t i = 0; i < set.count; i++) {
        Source *source = set.sources[i];
        if (takes_part(source) && is_whole)
            transaction_counter_presume_whole(&source->counter, open);
        /* This wait is not a fault, for as long as the connector is heard from. */
        if (source->counter.next == graph->log->end && !source->silence.silence_ms)
            transaction_counter_reset_wait(&source->counter, now_ms);
    }
}

static void pass_transactions(SourceSet set, int64_t now_ms)
{
    for (bool moved = true; moved;) {
        moved = false;
        uint64_t last = last_applied(set);
        for (size_t i = 0; i < set.count; i++) {
            while (takes_part(set.sources[i]) &&
                   pass_next_transaction(set.sources[i], last, now_ms))
                moved = true;
        }
    }
}

static void end_poll(SourceSet set, bool is_at_end, int64_t now_ms)
{
    uint64_t last = last_applied(set);
    for (size_t i = 0; i < set.count; i++) {
        Source *source = set.sources[i];
        bool is_at_boundary = takes_part(source) && source_is_past_transaction(source, last);
        /* If the engine's thread was busy, the long wait is not the connector's fault. */
        bool was_busy = now_ms - source->gate.polled_ms > TRANSACTION_WAIT_MS / 2;
        if (!takes_part(source) || is_at_boundary || !source->gate.is_closed || was_busy ||
            !source_wants_batch(source))
            transaction_counter_reset_wait(&source->counter, now_ms);
        gate_end_poll(&source->gate, is_at_boundary, is_at_end, now_ms);
    }
}

/* `is_at_end`: the worker runs --until-caught-up, and is looking for the boundary to stop at. */
static void poll_sources(const Graph *graph, SourceSet set, bool wants_boundary, bool is_at_end,
                         int64_t now_ms)
{
    for (size_t i = 0; i < set.count; i++) {
        Source *source = set.sources[i];
        bool is_recovering = graph->flow_of_source[source->index]->clock.is_stopped;
        gate_set_closed(&source->gate,
                        takes_part(source) && !is_recovering && (wants_boundary || is_at_end));
        if (!source->gate.is_closed)
            source_release_buffered(source);
        transaction_counter_note_received(&source->counter, source_received(source));
    }
    for (size_t i = 0; i < graph->log->begun_count; i++) {
        if (graph->log->begun[i].ends_late)
            poll_late_end(graph, set, &graph->log->begun[i], now_ms);
    }
    pass_transactions(set, now_ms);
    end_poll(set, is_at_end, now_ms);
}

static void poll_flow(const Graph *graph, const Flow *flow, int64_t now_ms, int64_t *wake_ms)
{
    int64_t wanted_ms = NEVER_MS;
    for (size_t i = 0; i < flow->table_count; i++)
        wanted_ms = MIN(wanted_ms, group_wants_boundary_ms(flow->tables[i]->group));
    if (wanted_ms > now_ms)
        *wake_ms = MIN(*wake_ms, wanted_ms);
    bool is_at_end = flow->stops_at_end;
    for (size_t i = 0; i < flow->source_count; i++)
        is_at_end &= source_is_caught_up_or_stuck(flow->sources[i]);
    poll_sources(graph, (SourceSet){ flow->sources, flow->source_count }, wanted_ms <= now_ms,
                 is_at_end, now_ms);
}

static void poll_all_as_one(const Graph *graph, int64_t now_ms)
{
    Arena arena = { 0 };
    Source **sources = ARENA_NEW(&arena, Source *, graph->source_count);
    for (size_t i = 0; i < graph->source_count; i++)
        sources[i] = &graph->sources[i];
    poll_sources(graph, (SourceSet){ sources, graph->source_count }, true, false, now_ms);
    arena_free(&arena);
}

/* Whether a source that could go on has events of transactions that the log has not reached. */
static bool is_log_awaited(const Graph *graph)
{
    for (const Source *source = graph->sources; source < graph->sources + graph->source_count;
         source++) {
        if (takes_part(source) && !source->node.is_full &&
            source->counter.next == graph->log->end &&
            transaction_counter_has_open(&source->counter))
            return true;
    }
    return false;
}

/*
 * Lets the log forget the transactions that every source has passed. Once the log is full, a source
 * is left behind if it is stopped or still reading its history, so that it does not hold up the
 * rest. So is one that waits for slow tables, if another source needs the room.
 */
static void trim_log(Graph *graph)
{
    TransactionLog *log = graph->log;
    uint64_t needed = log->end;
    for (size_t i = 0; i < graph->source_count; i++) {
        Source *source = &graph->sources[i];
        TransactionCounter *counter = &source->counter;
        if (!counter->log || counter->stage == COUNTER_NOT_JOINED)
            continue;
        bool is_absent = source_is_stuck(source) ||
                         !offsets_reach(&source->position.offsets, &counter->history) ||
                         (source->node.demand == DEMAND_PAUSE_IF_ALL && is_log_awaited(graph));
        if (is_absent && transaction_log_is_full(log) &&
            counter->next <= log->first + TRANSACTION_LOG_LOOK_BACK)
            transaction_counter_leave(counter);
        else
            needed = MIN(needed, counter->next);
    }
    transaction_log_poll(log, needed);
}

void transaction_gates_poll(Graph *graph, bool closes_all, int64_t now_ms, int64_t *wake_ms)
{
    if (!graph->log)
        return;
    if (closes_all)
        poll_all_as_one(graph, now_ms);
    for (size_t i = 0; !closes_all && i < graph->flow_count; i++)
        poll_flow(graph, &graph->flows[i], now_ms, wake_ms);
    trim_log(graph);
    graph_update_deadlines(graph);
}

/* The log must start at the earliest place from which a source resumes counting. */
void transaction_gates_take_topic_status(Graph *graph, TopicStatus *topic_status)
{
    Offsets earliest = { 0 };
    for (size_t n = 0; n < graph->source_count; n++) {
        const TransactionCounter *counter = &graph->sources[n].counter;
        const Offsets *resume = &counter->resume;
        for (size_t i = 0; counter->stage == COUNTER_RESUMING && i < resume->count; i++)
            offsets_set(&earliest, i,
                        i < earliest.count ? MIN(earliest.next[i], resume->next[i])
                                           : resume->next[i]);
    }
    if (transaction_log_take_topic_status(graph->log, topic_status, &earliest)) {
        for (size_t i = 0; i < graph->source_count; i++)
            transaction_counter_restart(&graph->sources[i].counter);
    }
    offsets_free(&earliest);
}
