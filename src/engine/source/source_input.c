/*
 * The path of a batch through a source:
 *
 *   gate ─▶ compaction ─▶ snapshot filter ─▶ dataflow ─▶ position, transaction counter, doubts
 */
#include "source_input.h"

#include "engine/state/add_columns.h"
#include "freshet/base/clock.h"
#include "freshet/base/log.h"

static void note_applied(Source *source, const Event *events, size_t count, int64_t received_ms)
{
    if (count == 0)
        return;
    position_pass_events(&source->position, events, count, received_ms);
    transaction_counter_count(&source->counter, events, count);
    doubt_note_events(&source->doubts, events, count, received_ms);
    source_note_input(source, count, received_ms);
}

/* What was read before the bad event is published now. */
static void stop_at(Source *source, Error *cause, RejectedEvent event)
{
    source_errors_fail_at(&source->errors, cause, event);
    source_stop_read(source);
    source_note_urgent(source);
}

/* The event at that offset of the partition with that number. */
static RejectedEvent event_at(const Source *source, int32_t number, int64_t offset)
{
    TopicPartition place = partition_map_get(&source->topic.partitions, (size_t)number);
    return (RejectedEvent){
        .topic = place.topic, .partition = place.partition, .number = number, .offset = offset
    };
}

static void reject(Source *source, const RejectedEvent *event)
{
    enum { ALL_LOGGED = 10, THEN_ONE_IN = 1000 };
    rejected_events_add(&source->rejects, event);
    uint64_t count = rejected_events_count(&source->rejects);
    if (count <= ALL_LOGGED || count % THEN_ONE_IN == 0)
        log_write(LOG_WARNING,
                  "source \"%s\": skipped an event, %llu so far: topic \"%s\" partition %d offset "
                  "%lld: %s",
                  source->def->name.display, (unsigned long long)count, event->topic,
                  event->partition, (long long)event->offset, event->cause);
}

/* See MIRROR_REWIND. */
static void rewind_other_partitions(Source *source, int32_t partition)
{
    log_write(LOG_INFO, "source \"%s\": reading again the rows that followed a TRUNCATE",
              source->def->name.display);
    position_rewind_others(&source->position, partition);
    source_stop_read(source);
    transaction_counter_leave(&source->counter);
}

/* Applies events up to the first one that the snapshot filter or the mirror refuses. */
static MirrorOutcome apply_until_refused(Source *source, Event *events, size_t count,
                                         size_t *applied, Error *err)
{
    Error refusal = { 0 };
    bool passed_all =
        snapshot_filter_apply(source->repair.snapshot_filter, events, &count, &refusal);
    MirrorOutcome outcome = source_node_apply(&source->node, events, count, applied, err);
    if (outcome == MIRROR_APPLIED && !passed_all) {
        error_move(err, &refusal);
        outcome = MIRROR_FAILED;
    }
    error_clear(&refusal);
    return outcome;
}

/* Returns false if it has stopped the read. The events that it has left are then read again. */
static bool apply_series(Source *source, Event *events, size_t count, int64_t received_ms)
{
    source_update_topic_facts(source);
    compaction_note_events(&source->compaction, events, count);
    upstream_status_filter(&source->upstream, events, count);
    for (size_t applied; count > 0; events += applied, count -= applied) {
        Error err = { 0 };
        MirrorOutcome outcome = apply_until_refused(source, events, count, &applied, &err);
        note_applied(source, events, applied, received_ms);
        if (outcome == MIRROR_REWIND) {
            rewind_other_partitions(source, events[applied - 1].partition);
            return false;
        }
        if (outcome == MIRROR_BUSY) {
            source_stop_read(source);
            source_check_caught_up(source);
            return false;
        }
        if (outcome == MIRROR_APPLIED)
            break;

        Event *event = &events[applied];
        RejectedEvent bad = event_at(source, event->partition, event->offset);
        bad.was_decoded = true;
        if (!source->def->tolerates_errors) {
            partition_map_locate(&source->topic.partitions, event->partition, event->offset, &err);
            stop_at(source, &err, bad);
            return false;
        }
        bad.cause = err.message;
        reject(source, &bad);
        error_clear(&err);
        event->op = EVENT_NONE; /* the next round only moves past it */
    }
    source_check_caught_up(source);
    return true;
}

/* A series ends with a TRUNCATE, so that the filters do not see events that must then wait. */
static void apply_events(Source *source, Event *events, size_t count, int64_t received_ms)
{
    size_t first = 0;
    for (size_t end = 1; end < count; end++) {
        if (events[end - 1].op != EVENT_TRUNCATE)
            continue;
        if (!apply_series(source, events + first, end - first, received_ms))
            return;
        first = end;
    }
    apply_series(source, first ? events + first : events, count - first, received_ms);
}

static void pass_batch_end(Source *source, const Offsets *reached,
                           const TopicFingerprint *fingerprint, int64_t received_ms)
{
    compaction_note_batch_end(&source->compaction, reached);
    if (position_pass_batch(&source->position, reached, fingerprint))
        source_note_input(source, 0, received_ms);
    source_check_caught_up(source);
}

/* Applying events can stop the read. The events still at the gate are then out of date. */
static bool has_buffered_events(const Source *source)
{
    return gate_has_events(&source->gate, &source->read);
}

static void apply_buffered(Source *source, EventSpan span)
{
    if (span.count)
        apply_events(source, span.events, span.count, source->gate.received_ms);
}

void source_release_buffered(Source *source)
{
    Gate *gate = &source->gate;
    if (!gate->partitions)
        return;
    for (size_t i = 0; i < gate->partition_count && has_buffered_events(source); i++)
        apply_buffered(source, gate_take_all(gate, i));
    if (has_buffered_events(source))
        pass_batch_end(source, &gate->reached, &gate->fingerprint, gate->received_ms);
    gate_clear(gate);
}

void source_release_transaction(Source *source, uint64_t identity, bool searches_all)
{
    Gate *gate = &source->gate;
    for (size_t i = 0; i < gate->partition_count && has_buffered_events(source); i++)
        apply_buffered(source,
                       gate_take_transaction(gate, i, identity, &source->counter, searches_all));
    gate_end_search(gate, identity);
}

/* Rejects the batch's undecodable events, except those that the source stopped before reaching. */
static void reject_undecoded(Source *source, const Batch *batch)
{
    for (size_t i = 0; i < batch->undecoded_count; i++) {
        const Event *event = &batch->events[batch->undecoded[i].index];
        if (event->offset >= source->position.offsets.next[event->partition])
            continue;
        RejectedEvent bad = event_at(source, event->partition, event->offset);
        bad.cause = batch->undecoded[i].cause;
        reject(source, &bad);
        transaction_counter_note_rejected(&source->counter);
    }
}

static void apply_batch(Source *source, Batch *batch)
{
    apply_events(source, batch->events, batch->count, batch->received_ms);
    reject_undecoded(source, batch);
    if (!topic_read_owns(&source->read, batch) || batch->will_retry)
        return;
    if (error_is_set(&batch->error))
        stop_at(source, &batch->error, event_at(source, batch->bad_partition, batch->bad_offset));
    else
        pass_batch_end(source, &batch->reached, &batch->fingerprint, batch->received_ms);
}

static void note_drift(const Source *source)
{
    const char *drift = source->errors.drift;
    add_columns_note_drift(source->node.store, source->node.prefix, drift);
    log_write(LOG_WARNING, "source \"%s\" has schema drift: %s", source->def->name.display, drift);
}

bool source_wants_events(const Source *source, const Batch *batch)
{
    return topic_read_owns(&source->read, batch) && source->compaction.check != KEY_CHECK_READING;
}

void source_take_batch(Source *source, Batch *batch)
{
    if (!topic_read_owns(&source->read, batch))
        return;
    if (source->compaction.check == KEY_CHECK_READING) {
        Error err = { 0 };
        if (!compaction_take_keys(&source->compaction, batch, &err))
            source_errors_fail(&source->errors, &err);
        return;
    }

    if (source_errors_note_batch(&source->errors, batch))
        note_drift(source);
    position_note_kafka_time(&source->position, batch->kafka_time_ms);
    if (gate_should_buffer(&source->gate, batch)) {
        gate_buffer(&source->gate, batch, source->position.offsets.count,
                    source->def->schema.count);
        return;
    }
    source_release_buffered(source);
    if (topic_read_owns(&source->read, batch))
        apply_batch(source, batch);
}

void source_skip_bad_event(Source *source)
{
    /* The failure's message begins with the event's place, which the cause leaves out. */
    const char *message = source->errors.failure.message, *colon = strstr(message, ": ");
    RejectedEvent bad = source->errors.bad_event;
    bad.cause = colon ? colon + 2 : message;
    reject(source, &bad);
    transaction_counter_note_rejected(&source->counter);
    note_applied(source, &(Event){ .partition = bad.number, .offset = bad.offset }, 1,
                 clock_steady_ms());
    source_errors_clear_failure(&source->errors);
    source_check_caught_up(source);
}
