/*
 * Opens, saves and closes a source, starts its read, and judges its state.
 *
 * A source's record in the state directory has its position, then its compaction state, and last
 * whether it is known to be empty. Whatever is missing from the end of a record reads as zeros.
 */
#include "source.h"

#include "engine/state/mirror_inherit.h"
#include "engine/state/reused_names.h"
#include "engine/state/state_directory.h"
#include "freshet/base/clock.h"
#include "freshet/cdc/mirror_topics.h"
#include "freshet/state/part.h"

void source_update_topic_facts(Source *source)
{
    mirror_set_partition_map(source->node.mirror, &source->topic.partitions);
    mirror_set_topic(source->node.mirror,
                     (TopicFacts){ .partitions = source->position.partition_count,
                                   .is_compacted = source->topic.cleanup.compacts,
                                   .lacks_events = rejected_events_count(&source->rejects) > 0 });
}

static void load_record(Source *source, bool stops_at_end, Arena *arena)
{
    Bytes record = { 0 };
    if (state_get_record(source->node.store, source->node.prefix, &record))
        record = arena_copy(arena, record);
    position_open(&source->position, &record, stops_at_end);
    compaction_open(
        &source->compaction,
        (CompactionContext){ &source->node, &source->position, &source->topic, &source->read },
        &record);
    doubt_init(&source->doubts, &source->node, &source->position, take_byte(&record));
}

void source_open(Source *source, const SourceOptions *options, Arena *arena)
{
    const SourceDef *def = options->def;
    Store *store = options->dataflow->store;
    const char *prefix = state_source_prefix(arena, def);
    *source = (Source){ .def = def,
                        .index = options->index,
                        .is_remote = options->is_remote,
                        .activity.received_ms = NEVER_MS };
    topic_read_init(&source->read, options->supplier, options->index);
    bool is_replaced = mirror_inherit(
        store, def, prefix, (TopicFollower){ source_topic_can_follow, source_topic_adopt });
    dataflow_add_source(options->dataflow, &source->node, def, prefix);
    source_topic_open(&source->topic, def, store, prefix);
    load_record(source, options->stops_at_end, arena);
    source_errors_init(&source->errors, source->position.is_partial && !def->partial_history);
    repair_state_open(&source->repair, def, store, prefix, is_replaced);
    if (!source_has_state(source))
        reused_names_note_empty_mirror(store, prefix, def);
    upstream_status_open(&source->upstream, def, store, prefix, is_replaced);
    if (source->repair.wants_resync)
        source_errors_fail_for_resync(&source->errors, def, source->repair.missing_row_count);
    rejected_events_open(&source->rejects, &source->topic.partitions, store, prefix);

    /* An empty transaction_collection turns whole transactions off for the source. */
    bool counts_transactions = !def->collection || *def->collection;
    transaction_counter_open(&source->counter,
                             &(CounterOptions){ .log = counts_transactions ? options->log : NULL,
                                                .source = options->index,
                                                .topic = def->topics ? "" : def->topic,
                                                .store = store,
                                                .prefix = prefix,
                                                .has_gaps = is_replaced });
    source_update_topic_facts(source);
}

void source_save(Source *source)
{
    Store *store = source->node.store;
    const char *prefix = source->node.prefix;
    mirror_save(source->node.mirror);
    source_topic_save(&source->topic, store, prefix);
    repair_state_save(&source->repair, store, prefix);
    upstream_status_save(&source->upstream, store, prefix);
    rejected_events_save(&source->rejects);
    transaction_counter_save(&source->counter, store, prefix);

    Buf record = { 0 };
    position_save(&source->position, source->compaction.gap_ms != 0, &record);
    compaction_save(&source->compaction, &record);
    buf_put_byte(&record, source->doubts.is_known_empty);
    state_put_record(store, prefix, buf_bytes(&record));
    buf_free(&record);
}

void source_close(Source *source)
{
    topic_read_free(&source->read);
    source_topic_free(&source->topic);
    position_close(&source->position);
    source_errors_free(&source->errors);
    compaction_close(&source->compaction);
    transaction_counter_close(&source->counter);
    gate_free(&source->gate);
    repair_state_close(&source->repair);
    upstream_status_close(&source->upstream);
    backup_status_free(&source->backup);
    source_lag_free(&source->metrics.lag);
}

/* Each part that has a map under the source's prefix must open it again. */
void source_start_over(Source *source)
{
    Store *store = source->node.store;
    const char *prefix = source->node.prefix;
    repair_state_close(&source->repair);
    upstream_status_close(&source->upstream);
    source_node_clear(&source->node);
    upstream_status_open(&source->upstream, source->def, store, prefix, true);
    repair_state_open(&source->repair, source->def, store, prefix, true);
    rejected_events_open(&source->rejects, &source->topic.partitions, store, prefix);
    position_rewind_all(&source->position);
}

void source_stop_read(Source *source)
{
    if (gate_has_events(&source->gate, &source->read))
        transaction_counter_forget_received(&source->counter);
    topic_read_stop(&source->read);
}

/* New events can be applied only once the counter can assign them to transactions. */
static bool can_take_events(const Source *source)
{
    const TransactionCounter *counter = &source->counter;
    return (!counter->log || counter->stage == COUNTER_COUNTING) &&
           !source->gate.is_at_last_boundary && !source->upstream.pause.until_ms;
}

void source_read(Source *source, const Offsets *goal)
{
    const ReadPosition *position = &source->position;
    bool reads_keys = source->compaction.check == KEY_CHECK_READING;
    const Offsets *from = reads_keys ? &source->compaction.next : &position->offsets;
    const Offsets *until = reads_keys ? &position->offsets : goal;
    bool can_read = position->partition_count && !source_is_stuck(source) &&
                    !source->topic.is_assumed && !source->backup.is_restoring &&
                    (reads_keys || can_take_events(source));
    if (can_read && !(until && offsets_reach(from, until)))
        topic_read_start(&source->read, &source->topic.partitions, from, until,
                         &position->fingerprint);
    else
        source_stop_read(source);
}

void source_note_lost_topic(Source *source)
{
    repair_state_note_seek(&source->repair, false);
    repair_state_note_change(&source->repair);
    backup_status_note_repair(&source->backup);
    source_note_urgent(source);
}

void source_set_read(Source *source, bool is_read)
{
    source->is_read = is_read;
}

void source_set_hold(Source *source, Hold hold)
{
    source->hold = hold;
}

void source_set_silence(Source *source, HeartbeatStatus silence)
{
    source->silence = silence;
}

void source_inherit_metrics(Source *source, const SourceMetrics *previous)
{
    source->metrics.event_count = previous->event_count;
    source_lag_inherit(&source->metrics.lag, &previous->lag);
}

void source_note_input(Source *source, size_t event_count, int64_t received_ms)
{
    source->metrics.event_count += event_count;
    source->activity.received_ms = MIN(source->activity.received_ms, received_ms);
}

void source_note_urgent(Source *source)
{
    source->activity.is_urgent = true;
}

/*
 * The mirrors of the source's earlier definitions are kept until it catches up, in case the user
 * goes back to one of them.
 */
void source_check_caught_up(Source *source)
{
    if (!position_check_caught_up(&source->position))
        return;
    state_keep_source(source->node.store, source->node.prefix);
    reused_names_raise_doubts(source->node.store, source->node.prefix, source->def,
                              source->node.mirror);
    source_note_urgent(source);
}

SourceActivity source_take_activity(Source *source)
{
    SourceActivity activity = source->activity;
    source->activity = (SourceActivity){ .received_ms = NEVER_MS };
    return activity;
}

void source_update_lag(Source *source, int64_t now_ms)
{
    bool is_following = !error_is_set(&source->topic.outage) &&
                        !error_is_set(&source->errors.failure) && !source->silence.silence_ms &&
                        !source_is_repairing(source);
    source_lag_update(&source->metrics.lag, &source->position, &source->topic, is_following,
                      now_ms);
}

/* While the other sources wait at their gates for this one, it cannot wait for a slow table. */
bool source_wants_batch(const Source *source)
{
    const SourceNode *node = &source->node;
    bool must_go_on = source->gate.is_awaited && node->demand == DEMAND_PAUSE_IF_ALL;
    return !mirror_is_busy(node->mirror) && (!node->is_full || must_go_on);
}

bool source_has_work(const Source *source)
{
    const SourceNode *node = &source->node;
    return mirror_is_busy(node->mirror) && !node->is_full && !store_is_full(node->store);
}

bool source_is_stuck(const Source *source)
{
    return error_is_set(&source->errors.failure) || source->topic.state == TOPIC_MISSING ||
           source->hold || source->is_remote;
}

bool source_is_unused(const Source *source)
{
    return !source->is_read && source->topic.state == TOPIC_MISSING && !source_has_state(source) &&
           !error_is_set(&source->errors.failure);
}

bool source_is_caught_up_or_stuck(const Source *source)
{
    return source->position.caught_up || source_is_stuck(source);
}

bool source_is_checking(const Source *source)
{
    if (mirror_is_busy(source->node.mirror))
        return true;
    if (source->topic.state == TOPIC_MISSING)
        return source->missing.is_undecided && !source->hold &&
               !error_is_set(&source->errors.failure);
    return !source_is_stuck(source) &&
           (compaction_holds(&source->compaction) || doubt_wants_topic_end(&source->doubts));
}

bool source_is_repairing(const Source *source)
{
    return source->repair.is_unsaved || source->repair.is_rereading ||
           source->backup.is_restoring || mirror_is_busy(source->node.mirror);
}

bool source_awaits_snapshot(const Source *source)
{
    return source->errors.is_incomplete && error_is_set(&source->errors.failure);
}

bool source_has_state(const Source *source)
{
    return source->repair.is_repaired || !offsets_are_at_start(&source->position.offsets);
}

bool source_may_publish(const Source *source)
{
    return !source->errors.is_incomplete && !source->position.has_skipped_offsets &&
           source->position.partition_count > 0 && !source_is_repairing(source) &&
           mirror_has_all_values(source->node.mirror) && !doubt_holds(&source->doubts) &&
           !compaction_holds(&source->compaction) && !upstream_status_holds(&source->upstream);
}

int64_t source_behind_since_ms(const Source *source)
{
    return source_lag_start_ms(&source->metrics.lag, &source->position);
}

int64_t source_end_offset(const Source *source, size_t partition)
{
    return MAX(offsets_get(&source->topic.high, partition),
               offsets_get(&source->position.offsets, partition));
}

uint64_t source_offsets_left(const Source *source, const Offsets *offsets)
{
    uint64_t left = 0;
    for (size_t i = 0; i < MAX(source->topic.high.count, source->position.offsets.count); i++) {
        int64_t distance = source_end_offset(source, i) - MAX(offsets_get(offsets, i), 0);
        left += (uint64_t)MAX(distance, 0);
    }
    return left;
}
