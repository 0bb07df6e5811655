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
static bool has_lines(const Feed *feed)
{
    return feed->gate.lines && feed->gate.epoch == feed->epoch;
}

const Offsets *gate_received(const Feed *feed)
{
    return has_lines(feed) ? &feed->gate.reached : &feed->offsets;
}

static void let_through(Feed *feed, Line *line, size_t until)
{
    if (has_lines(feed) && until > line->first)
        feed_apply(feed, line->events + line->first, until - line->first, feed->gate.received_ms);
    line->first = MAX(line->first, until);
}

static void release(Feed *feed)
{
    Gate *gate = &feed->gate;
    for (size_t i = 0; i < gate->line_count; i++)
        let_through(feed, &gate->lines[i], gate->lines[i].count);
    if (has_lines(feed))
        feed_arrive(feed, &gate->reached, &gate->witnesses, gate->received_ms);
    drop_lines(gate);
}

static void enqueue(Feed *feed, const Event *event)
{
    Gate *gate = &feed->gate;
    Arena *arena = &gate->arena;
    Line *line = &gate->lines[event->partition];
    *ARENA_PUSH(arena, line->events, line->count) =
        event_copy(arena, event, feed->source->schema.count);
    gate->size += sizeof *event + event->key.len + event->row.len + event->before.len;
}

bool gate_take(Feed *feed, const Batch *batch)
{
    Gate *gate = &feed->gate;
    if (feed->census.chronicle)
        chronicle_note_events(feed->census.chronicle, batch);
    if (!gate->closed || error_is_set(&batch->error) || batch->unread_count ||
        gate->size > MOST_WAITING_BYTES) {
        if (gate->lines)
            release(feed);
        return batch->epoch != feed->epoch;
    }
    if (!has_lines(feed)) {
        drop_lines(gate);
        gate->line_count = feed->partitions;
        gate->lines = ARENA_NEW(&gate->arena, Line, gate->line_count);
        gate->epoch = feed->epoch;
        gate->received_ms = batch->received_ms;
    }
    for (size_t i = 0; i < batch->count; i++)
        enqueue(feed, &batch->events[i]);
    offsets_copy(&gate->reached, &batch->reached);
    witnesses_copy(&gate->witnesses, &batch->witnesses);
    return true;
}

/* Lets through the awaited transaction's events, and those at the front that are of none. */
static void admit(Feed *feed, uint64_t identity)
{
    Gate *gate = &feed->gate;
    for (Line *line = gate->lines; has_lines(feed) && line < gate->lines + gate->line_count;
         line++) {
        size_t until = line->first;
        for (size_t i = gate->sought == identity ? MAX(line->searched, until) : until;
             i < line->count; i++) {
            const Event *event = &line->events[i];
            if (event->transaction == identity || (i == until && !event->transaction)) {
                until = i + 1;
            } else if (!gate->searches && !census_ignores(&feed->census, event)) {
                break;
            }
            line->searched = i + 1;
        }
        let_through(feed, line, until);
    }
    gate->sought = identity;
}

static bool takes_part(const Feed *feed)
{
    return feed->census.chronicle && feed->partitions && !feed_is_stuck(feed);
}

/* The last transaction that any of the flow's tables may have seen something of. */
static uint64_t last_shown(const Flow *flow)
{
    uint64_t last = 0;
    for (size_t i = 0; i < flow->feed_count; i++) {
        if (takes_part(flow->feeds[i]))
            last = MAX(last, flow->feeds[i]->census.last);
    }
    return last;
}

static bool is_at(const Feed *feed, uint64_t last)
{
    const Census *census = &feed->census;
    return census->stage == CENSUS_COUNTING && !census_has_open(census) && census->next > last &&
           offsets_reach(&feed->offsets, &census->history);
}

/*
 * Mostly a transaction's events are at the front of the lines, so the rest is searched only if that
 * was not enough. Returns whether the census has moved.
 */
static bool advance(Feed *feed, uint64_t last, int64_t now_ms)
{
    Census *census = &feed->census;
    Gate *gate = &feed->gate;
    if (!offsets_reach(&feed->offsets, &census->history) && has_lines(feed))
        release(feed);
    const Transaction *next = chronicle_at(census->chronicle, census->next);
    if (!has_lines(feed) || !next)
        return census_step(census, now_ms, true);
    if (is_at(feed, last))
        return false;
    gate->searches = false;
    admit(feed, next->identity);
    if (census_step(census, now_ms, false))
        return true;
    gate->searches = true;
    admit(feed, next->identity);
    return census_step(census, now_ms, true);
}

/* For how long the flow's topics and the connector are known to have been without its events. */
static int64_t measure_quiet_ms(const Chronicle *chronicle, const Flow *flow, const Begun *begun)
{
    int64_t until_ms = chronicle->settling.settled_ms;
    if (chronicle->has_heartbeat)
        until_ms = MIN(until_ms, chronicle->heartbeat_ms);
    for (size_t i = 0; i < flow->feed_count; i++) {
        const Census *census = &flow->feeds[i]->census;
        if (takes_part(flow->feeds[i]))
            until_ms =
                MIN(until_ms, census->stage == CENSUS_COUNTING ? census->settling.settled_ms : 0);
    }
    return until_ms - begun->active_ms;
}

/* Whether total_order shows events that no source has had, though every table seems to be read. */
static bool lacks_events(const Graph *graph, uint64_t identity)
{
    uint64_t events = 0, highest = 0;
    for (const Feed *feed = graph->feeds; feed < graph->feeds + graph->feed_count; feed++) {
        Received received =
            feed->census.chronicle ? census_received(&feed->census, identity) : (Received){ 0 };
        events += received.events;
        highest = MAX(highest, received.highest_total);
    }
    return events < highest && !graph->chronicle->has_unread_tables;
}

/* Lets all of the transaction's events through. Returns whether a table's numbers have no gap. */
static bool admit_all(Flow *flow, uint64_t identity)
{
    bool has_gap = false;
    for (size_t i = 0; i < flow->feed_count; i++) {
        Feed *feed = flow->feeds[i];
        if (!takes_part(feed))
            continue;
        feed->gate.searches = true;
        admit(feed, identity);
        has_gap |= census_received(&feed->census, identity).has_gap;
    }
    return !has_gap;
}

/*
 * SQL Server's connector may send an END only with the next transaction. It reads only committed
 * ones, and writes each without a pause. So one is taken to be whole once its events have stopped
 * coming, and their numbers show none to be missing.
 */
static void steer_late_end(const Graph *graph, Flow *flow, const Begun *begun, int64_t now_ms)
{
    const Chronicle *chronicle = graph->chronicle;
    bool is_awaited = false;
    for (size_t i = 0; i < flow->feed_count; i++)
        is_awaited |= takes_part(flow->feeds[i]) &&
                      census_awaits_end(&flow->feeds[i]->census, begun->identity);
    if (!is_awaited)
        return;
    int64_t quiet_ms = measure_quiet_ms(chronicle, flow, begun);
    if (quiet_ms >= QUIET_MS && !admit_all(flow, begun->identity))
        return;
    bool is_whole = quiet_ms >= QUIET_WITH_GAP_MS ||
                    (quiet_ms >= QUIET_MS && !lacks_events(graph, begun->identity));
    for (size_t i = 0; i < flow->feed_count; i++) {
        Feed *feed = flow->feeds[i];
        if (takes_part(feed) && is_whole)
            census_presume_whole(&feed->census, begun);
        /* This wait is not a fault, for as long as the connector is heard from. */
        if (feed->census.next == chronicle->end && !feed->silence.silence_ms)
            feed->census.moved_ms = now_ms;
    }
}

static void steer_flow(const Graph *graph, Flow *flow, int64_t wanted_ms, int64_t now_ms,
                       int64_t *wake_ms)
{
    bool has_ended = flow->stop_at_end;
    for (size_t i = 0; i < flow->table_count; i++)
        wanted_ms = MIN(wanted_ms, group_wanted_ms(flow->tables[i]->group));
    for (size_t i = 0; i < flow->feed_count; i++)
        has_ended &= feed_is_settled(flow->feeds[i]);
    if (wanted_ms > now_ms)
        *wake_ms = MIN(*wake_ms, wanted_ms);

    for (size_t i = 0; i < flow->feed_count; i++) {
        Feed *feed = flow->feeds[i];
        feed->gate.closed =
            takes_part(feed) && !feed->flow->recovering && (wanted_ms <= now_ms || has_ended);
        if (!feed->gate.closed && feed->gate.lines)
            release(feed);
        settling_note(&feed->census.settling, gate_received(feed));
    }
    for (size_t i = 0; i < graph->chronicle->begun_count; i++) {
        if (graph->chronicle->begun[i].ends_late)
            steer_late_end(graph, flow, &graph->chronicle->begun[i], now_ms);
    }
    for (bool moved = true; moved;) {
        moved = false;
        uint64_t last = last_shown(flow);
        for (size_t i = 0; i < flow->feed_count; i++) {
            while (takes_part(flow->feeds[i]) && advance(flow->feeds[i], last, now_ms))
                moved = true;
        }
    }
    uint64_t last = last_shown(flow);
    for (size_t i = 0; i < flow->feed_count; i++) {
        Feed *feed = flow->feeds[i];
        /* A long turn of the engine's own says nothing about the connector. */
        bool was_busy = now_ms - feed->gate.steered_ms > PATIENCE_MS / 2;
        if (!takes_part(feed) || is_at(feed, last) || !feed->gate.closed || was_busy)
            feed->census.moved_ms = now_ms;
        feed->gate.steered_ms = now_ms;
        feed->gate.is_done = has_ended && takes_part(feed) && is_at(feed, last);
    }
}

/* A feed that is stopped, or still reading its history, must not hold up the others for ever. */
static void trim_chronicle(Graph *graph)
{
    Chronicle *chronicle = graph->chronicle;
    uint64_t needed = chronicle->end;
    for (Feed *feed = graph->feeds; feed < graph->feeds + graph->feed_count; feed++) {
        Census *census = &feed->census;
        if (!census->chronicle || census->stage == CENSUS_OUT)
            continue;
        bool is_absent = feed_is_stuck(feed) || !offsets_reach(&feed->offsets, &census->history);
        if (is_absent && chronicle_is_full(chronicle) &&
            census->next <= chronicle->first + CHRONICLE_LOOK_BACK)
            census_leave(census);
        else
            needed = MIN(needed, census->next);
    }
    chronicle_steer(chronicle, needed);
}

void gates_steer(Graph *graph, int64_t now_ms, int64_t *wake_ms)
{
    if (!graph->chronicle)
        return;
    if (graph->wants_boundary) {
        Flow all = { .feeds = MEM_NEW(Feed *, graph->feed_count + 1) };
        for (; all.feed_count < graph->feed_count; all.feed_count++)
            all.feeds[all.feed_count] = &graph->feeds[all.feed_count];
        steer_flow(graph, &all, 0, now_ms, wake_ms);
        free(all.feeds);
    }
    for (size_t i = 0; !graph->wants_boundary && i < graph->flow_count; i++)
        steer_flow(graph, &graph->flows[i], NEVER_MS, now_ms, wake_ms);
    trim_chronicle(graph);
}

void gates_take_survey(Graph *graph, Survey *survey)
{
    Offsets wanted = { 0 };
    for (const Feed *feed = graph->feeds; feed < graph->feeds + graph->feed_count; feed++) {
        const Offsets *resume = &feed->census.resume;
        for (size_t i = 0; feed->census.stage == CENSUS_RESUMING && i < resume->count; i++)
            offsets_set(&wanted, i,
                        i < wanted.count ? MIN(wanted.next[i], resume->next[i]) : resume->next[i]);
    }
    if (chronicle_take_survey(graph->chronicle, survey, &wanted)) {
        for (size_t i = 0; i < graph->feed_count; i++) {
            census_leave(&graph->feeds[i].census);
            offsets_free(&graph->feeds[i].census.resume);
        }
    }
    offsets_free(&wanted);
}

bool gates_are_between(Table *const *tables, size_t count)
{
    uint64_t last = 0, next = UINT64_MAX;
    for (size_t t = 0; t < count; t++) {
        for (size_t i = 0; i < tables[t]->target.source_count; i++) {
            const Feed *feed = tables[t]->feeds[i];
            if (!feed->census.chronicle || feed->topic_state == TOPIC_MISSING)
                continue;
            if (!is_at(feed, 0))
                return false;
            last = MAX(last, feed->census.last);
            next = MIN(next, feed->census.next);
        }
    }
    return next > last;
}

bool gate_is_stuck(const Feed *feed)
{
    return feed->census.chronicle && feed->caught_up &&
           feed->gate.steered_ms > feed->census.moved_ms + PATIENCE_MS;
}
