/*
 * A flow reads its topic in legs. After a crash the target is ahead of the checkpoint, so a leg
 * ends exactly at each table's published offsets, where the table checks itself against the target.
 * The last leg has no end.
 */
#include "flow.h"

#include "freshet/base/clock.h"
#include "freshet/base/log.h"
#include "ledger.h"

enum { LONGEST_HOLD_MS = 200 };

static void take_changes(void *context, const Delta *delta, const uint64_t *places)
{
    Flow *flow = context;
    for (size_t i = 0; i < flow->table_count; i++) {
        table_push(flow->tables[i], delta, places, &flow->scratch);
        arena_reset(&flow->scratch);
    }
}

void flow_open(Flow *flow, const FlowOptions *options, Arena *arena)
{
    *flow =
        (Flow){ .options = *options, .frontier.caught_up = !options->source, .stall_ms = NEVER_MS };
    if (!options->source)
        return;
    flow->prefix = ledger_source_prefix(arena, options->source);
    Bytes in;
    if (ledger_get(options->store, flow->prefix, &in)) {
        offsets_decode(&flow->frontier.offsets, &in);
        flow->frontier.source_time_ms = take_signed(&in);
        flow->frontier.kafka_time_ms = take_signed(&in);
        flow->partial = take_byte(&in);
    }
    flow->frontier.incomplete = flow->partial && !options->source->partial_history;
    flow->mirror = mirror_new(&(MirrorOptions){ .source = options->source,
                                                .store = options->store,
                                                .prefix = flow->prefix,
                                                .emit = take_changes,
                                                .context = flow });
}

void flow_save(Flow *flow)
{
    if (!flow->mirror)
        return;
    mirror_save(flow->mirror);
    Buf out = { 0 };
    offsets_encode(&flow->frontier.offsets, &out);
    buf_put_signed(&out, flow->frontier.source_time_ms);
    buf_put_signed(&out, flow->frontier.kafka_time_ms);
    buf_put_byte(&out, flow->partial);
    ledger_put(flow->options.store, flow->prefix, buf_bytes(&out));
    buf_free(&out);
}

void flow_close(Flow *flow)
{
    if (flow->mirror)
        mirror_free(flow->mirror);
    arena_free(&flow->scratch);
    offsets_free(&flow->frontier.offsets);
    offsets_free(&flow->end);
    offsets_free(&flow->goal);
    error_clear(&flow->outage);
    error_clear(&flow->failure);
}

void flow_hurry(Flow *flow)
{
    for (size_t i = 0; i < flow->table_count; i++) {
        if (flow->options.stop_at_end || !flow->tables[i]->spec->def.schedule)
            table_hurry(flow->tables[i]);
    }
}

static void stop_reading(Flow *flow)
{
    reader_read(flow->options.reader, flow->options.index, ++flow->epoch, NULL, NULL);
}

/* Stops the source, for the reason in `flow->failure`. What came before still gets published. */
static void stop(Flow *flow)
{
    stop_reading(flow);
    flow_hurry(flow);
}

/* The floor that is nearest among the tables that are recovering, or NULL. */
static const Offsets *next_floor(Flow *flow)
{
    const Offsets *offsets = &flow->frontier.offsets, *nearest = NULL;
    for (size_t i = 0; i < flow->table_count; i++) {
        Table *table = flow->tables[i];
        if (table->recovering && offsets_reach(offsets, &table->floor))
            table_arrive(table);
        if (table->recovering && (!nearest || offsets_distance(offsets, &table->floor) <
                                                  offsets_distance(offsets, nearest)))
            nearest = &table->floor;
    }
    return nearest;
}

static void start_leg(Flow *flow)
{
    const Offsets *goal = next_floor(flow);
    flow->paused = goal && offsets_reach(&flow->frontier.offsets, goal);
    if (flow->paused) {
        stop_reading(flow);
        return;
    }
    if (!goal && flow->options.stop_at_end)
        goal = &flow->end;
    flow->has_goal = goal != NULL;
    if (goal)
        offsets_copy(&flow->goal, goal);
    reader_read(flow->options.reader, flow->options.index, ++flow->epoch, &flow->frontier.offsets,
                goal);
}

static void note_caught_up(Flow *flow)
{
    if (flow->frontier.caught_up || !offsets_reach(&flow->frontier.offsets, &flow->end))
        return;
    flow->frontier.caught_up = true;
    ledger_keep_source(flow->options.store, flow->prefix);
    flow_hurry(flow);
}

static bool fail_incomplete(Flow *flow)
{
    flow->frontier.incomplete = true;
    error_fill(&flow->failure, SQLSTATE_WRONG_STATE,
               "the history of topic \"%s\" is incomplete: its beginning is gone from Kafka",
               flow->options.source->topic);
    error_detail(&flow->failure, "Rows that last changed before the oldest remaining event would "
                                 "be missing, so the tables that read it are left as they are.");
    error_hint(&flow->failure,
               "Restore the state folder; or have Debezium take a new snapshot, and set history = "
               "\"partial\" on the source to accept what the topic then holds.");
    return false;
}

static bool check_within(Flow *flow, const Offsets *offsets, const Survey *survey,
                         const char *whose)
{
    for (size_t i = 0; i < offsets->count; i++) {
        if (offsets->next[i] <= offsets_get(&survey->high, i))
            continue;
        error_fill(&flow->failure, SQLSTATE_WRONG_STATE,
                   "topic \"%s\" partition %zu ends at offset %lld, but %s has reached offset %lld",
                   flow->options.source->topic, i, (long long)offsets_get(&survey->high, i), whose,
                   (long long)offsets->next[i]);
        error_detail(&flow->failure, "The topic was created again, or is on another cluster.");
        error_hint(&flow->failure, "To start over from this topic, delete the state folder and "
                                   "drop the views of the tables that read it.");
        return false;
    }
    return true;
}

/* Whether the topic, seen for the first time, carries on from the state and from the target. */
static bool check_history(Flow *flow, const Survey *survey)
{
    Offsets *offsets = &flow->frontier.offsets;
    const Offsets start = { 0 };
    if (offsets_reach(&start, offsets) && !offsets_reach(&start, &survey->low)) {
        if (!flow->options.source->partial_history)
            return fail_incomplete(flow);
        flow->partial = true;
        for (size_t i = 0; i < survey->low.count; i++)
            offsets_set(offsets, i, OFFSET_BEGINNING);
    }
    if (flow->frontier.incomplete)
        return fail_incomplete(flow);

    bool ok = check_within(flow, offsets, survey, "the state folder");
    for (size_t i = 0; ok && i < flow->table_count; i++) {
        const Table *table = flow->tables[i];
        const char *whose =
            arena_printf(&flow->scratch, "table \"%s\"", table->spec->def.name.display);
        ok = check_within(flow, &table->floor, survey, whose);
    }
    return ok;
}

void flow_take_survey(Flow *flow, Survey *survey)
{
    flow->topic_state = survey->state;
    error_move(&flow->outage, &survey->error);
    if (survey->state != TOPIC_PRESENT || survey->high.count <= flow->partitions ||
        error_is_set(&flow->failure))
        return;
    if (flow->partitions == 0) {
        if (!check_history(flow, survey))
            return;
        offsets_copy(&flow->end, &survey->high);
    }
    /* Offsets that Kafka no longer has are found by the read, which then fails. */
    Offsets *offsets = &flow->frontier.offsets;
    flow->partitions = survey->high.count;
    offsets_set(offsets, flow->partitions - 1, offsets_get(offsets, flow->partitions - 1));
    offsets->count = flow->partitions;
    start_leg(flow);
    note_caught_up(flow);
}

/* Reads the other partitions again, as the mirror asks. */
static void rewind_others(Flow *flow, int32_t partition)
{
    Offsets *offsets = &flow->frontier.offsets;
    log_write(LOG_INFO, "source \"%s\": reading again the rows that followed a TRUNCATE",
              flow->options.source->name.display);
    for (size_t i = 0; i < offsets->count; i++) {
        offsets_set(&flow->end, i, MAX(offsets_get(&flow->end, i), offsets->next[i]));
        if (i != (size_t)partition)
            offsets->next[i] = OFFSET_BEGINNING;
    }
    flow->frontier.caught_up = false;
    start_leg(flow);
}

static void advance(Flow *flow, const Batch *batch, size_t applied)
{
    Frontier *frontier = &flow->frontier;
    bool moved = applied > 0;
    for (const Event *event = batch->events; event < batch->events + applied; event++) {
        frontier->offsets.next[event->partition] = event->offset + 1;
        frontier->source_time_ms = MAX(frontier->source_time_ms, event->time_ms);
    }
    if (applied == batch->count && !error_is_set(&batch->error)) {
        moved |= !offsets_reach(&frontier->offsets, &batch->reached);
        offsets_copy(&frontier->offsets, &batch->reached);
    }
    frontier->kafka_time_ms = MAX(frontier->kafka_time_ms, batch->kafka_time_ms);
    for (size_t i = 0; moved && i < flow->table_count; i++)
        table_note_input(flow->tables[i], batch->received_ms);
}

void flow_take_batch(Flow *flow, Batch *batch)
{
    if (batch->epoch != flow->epoch)
        return;
    size_t applied;
    MirrorOutcome outcome =
        mirror_apply(flow->mirror, batch->events, batch->count, &applied, &flow->failure);
    advance(flow, batch, applied);

    if (outcome == MIRROR_REWIND) {
        rewind_others(flow, batch->events[applied - 1].partition);
    } else if (outcome == MIRROR_FAILED) {
        const Event *event = &batch->events[applied];
        reader_blame(&flow->failure, flow->options.source, event->partition, event->offset);
        stop(flow);
    } else if (error_is_set(&batch->error)) {
        error_move(&flow->failure, &batch->error);
        stop(flow);
    } else if (flow->has_goal && offsets_reach(&flow->frontier.offsets, &flow->goal)) {
        start_leg(flow);
    }
    note_caught_up(flow);
}

static bool is_stalled(const Flow *flow)
{
    for (size_t i = 0; i < flow->table_count; i++) {
        const Table *table = flow->tables[i];
        bool can_arrive = table->recovering && pipeline_wanted_count(table->pipeline) == 0;
        if (table->stalled && !can_arrive && !table_is_refused(table))
            return true;
    }
    return false;
}

bool flow_holds_input(Flow *flow, int64_t now_ms, int64_t *until_ms)
{
    if (flow->partitions == 0 || error_is_set(&flow->failure))
        return false;
    if (!is_stalled(flow)) {
        flow->stall_ms = NEVER_MS;
        if (flow->paused)
            start_leg(flow);
        return false;
    }
    flow->stall_ms = MIN(flow->stall_ms, now_ms);
    if (!flow->paused && now_ms >= flow->stall_ms + LONGEST_HOLD_MS) {
        stop_reading(flow);
        flow->paused = true;
    }
    if (!flow->paused)
        *until_ms = MIN(*until_ms, flow->stall_ms + LONGEST_HOLD_MS);
    return !flow->paused;
}

bool flow_build(Flow *flow)
{
    bool any = false;
    for (size_t i = 0; i < flow->table_count; i++) {
        if (!flow->tables[i]->build.done) {
            table_build(flow->tables[i], flow->mirror, &flow->scratch);
            any = true;
        }
    }
    return any;
}

bool flow_is_settled(const Flow *flow)
{
    return flow->frontier.caught_up || error_is_set(&flow->failure) ||
           flow->topic_state == TOPIC_MISSING;
}
