/* Reading one topic into its mirror, and making sure that none of its history is missing. */
#include "source.h"

#include "engine/graph/flow.h"
#include "engine/state/add_columns.h"
#include "engine/state/migrate_collated.h"
#include "engine/state/state_directory.h"
#include "freshet/base/clock.h"
#include "freshet/base/log.h"
#include "freshet/base/memory.h"

static void describe_topic(Source *source)
{
    mirror_set_topic(source->mirror,
                     (TopicFacts){ .partitions = source->partitions,
                                   .is_compacted = source->compaction.cleanup.compacts,
                                   .lacks_events = rejected_events_count(&source->rejects) > 0 });
}

void source_open(Source *source, Arena *arena)
{
    source->prefix = state_source_prefix(arena, source->def);
    source->bad.offset = -1;
    mend_adopt(source);
    source->mend.replaced |= migrate_collated_mirror(source->store, source->def);
    Bytes in = { 0 };
    size_t width = state_get_record(source->store, source->prefix, &in)
                       ? 0
                       : add_columns_inherit(source->store, source->def, source->prefix);
    if (state_get_record(source->store, source->prefix, &in)) {
        offsets_decode(&source->offsets, &in);
        source->source_time_ms = take_signed(&in);
        source->kafka_time_ms = take_signed(&in);
        source->partial = take_byte(&in);
        witnesses_decode(&source->witnesses, &in);
        source->is_thinned = take_byte(&in);
    }
    compaction_open(source, &in);
    source->doubts.is_empty = take_byte(&in);
    source->incomplete = source->partial && !source->def->partial_history;
    source->mirror = mirror_new(&(MirrorOptions){ .source = source->def,
                                                  .store = source->store,
                                                  .prefix = source->prefix,
                                                  .emit = readers_push,
                                                  .context = &source->readers });
    if (width) {
        log_write(LOG_INFO, "source \"%s\": keeping its rows, with NULL in the new columns",
                  source->def->name.display);
        mirror_widen(source->mirror, width);
        source->mend.replaced = true;
    }
    mend_open(source);
    rejected_events_open(&source->rejects, source->store, source->prefix);
    transaction_counter_open(&source->counter, source->store, source->prefix);
    source->counter.has_gaps |= source->mend.replaced;
    describe_topic(source);
}

void source_save(Source *source)
{
    mirror_save(source->mirror);
    mend_save(source);
    rejected_events_save(&source->rejects);
    transaction_counter_save(&source->counter, source->store, source->prefix);
    Buf out = { 0 };
    offsets_encode(&source->offsets, &out);
    buf_put_signed(&out, source->source_time_ms);
    buf_put_signed(&out, source->kafka_time_ms);
    buf_put_byte(&out, source->partial);
    witnesses_encode(&source->witnesses, &out);
    buf_put_byte(&out, source->is_thinned || source->compaction.gap_ms);
    compaction_save(&source->compaction, &out);
    buf_put_byte(&out, source->doubts.is_empty);
    state_put_record(source->store, source->prefix, buf_bytes(&out));
    buf_free(&out);
}

void source_close(Source *source)
{
    free(source->drift);
    mirror_free(source->mirror);
    mend_close(source);
    transaction_counter_close(&source->counter);
    gate_free(&source->gate);
    compaction_close(&source->compaction);
    offsets_free(&source->read_to_end.end);
    offsets_free(&source->surveyed_end);
    meter_close(&source->meter);
    offsets_free(&source->bookmark);
    arena_free(&source->readers.scratch);
    free(source->readers.list);
    free(source->dependants);
    offsets_free(&source->offsets);
    witnesses_free(&source->witnesses);
    offsets_free(&source->end);
    offsets_free(&source->goal);
    error_clear(&source->outage);
    error_clear(&source->holdup);
    error_clear(&source->failure);
}

void source_pause(Source *source)
{
    if (source->reading)
        reader_read(source->reader, source->index, ++source->epoch, NULL, NULL, NULL);
    source->reading = false;
}

static bool has_goal(const Source *source, const Offsets *goal)
{
    if (!goal || !source->has_goal)
        return !goal && !source->has_goal;
    return offsets_equal(&source->goal, goal);
}

void source_read(Source *source, const Offsets *goal)
{
    bool reads_keys = source->compaction.check == KEYS_READING;
    const Offsets *from = reads_keys ? &source->compaction.next : &source->offsets;
    goal = reads_keys ? &source->offsets : goal;
    bool is_counted = !source->counter.log || source->counter.stage == COUNTER_COUNTING;
    if (source->partitions == 0 || source_is_stuck(source) || source->mend.restoring ||
        (!reads_keys && (!is_counted || source->gate.is_done)) ||
        (goal && offsets_reach(from, goal))) {
        source_pause(source);
    } else if (!source->reading || !has_goal(source, goal)) {
        source->reading = true;
        source->has_goal = goal != NULL;
        if (goal)
            offsets_copy(&source->goal, goal);
        reader_read(source->reader, source->index, ++source->epoch, from, goal, &source->witnesses);
    }
}

bool source_is_stuck(const Source *source)
{
    return error_is_set(&source->failure) || source->topic_state == TOPIC_MISSING || source->hold ||
           source->is_remote;
}

bool source_is_settled(const Source *source)
{
    return source->caught_up || source_is_stuck(source);
}

bool source_has_state(const Source *source)
{
    return source->mend.repaired || !offsets_reach(&(Offsets){ 0 }, &source->offsets);
}

bool source_may_publish(const Source *source)
{
    return !source->incomplete && !source->is_thinned && source->partitions > 0 &&
           !mend_holds(&source->mend) && mirror_is_whole(source->mirror) && !doubt_holds(source) &&
           !compaction_holds(&source->compaction);
}

/* A worker that stops at the end reads no further, whatever has come since. */
bool source_has_read_since(const Source *source, int64_t since_ms)
{
    return source->caught_up &&
           (source->flow->stop_at_end || source->read_to_end.reached_ms > since_ms);
}

bool source_poll(Source *source)
{
    if (source->partitions == 0 || source->is_remote)
        return false;
    describe_topic(source);
    read_to_end_note_offsets(&source->read_to_end, &source->offsets);
    compaction_steer(source);
    doubt_steer(source);
    return source_is_busy(source);
}

bool source_is_busy(const Source *source)
{
    return !source_is_stuck(source) &&
           (compaction_holds(&source->compaction) || doubt_wants_survey(source));
}

/* There is nothing more to wait for, so what has been read is published now. */
static void hurry_dependants(Source *source)
{
    for (size_t i = 0; i < source->dependant_count; i++) {
        if (source->flow->stop_at_end || source->dependants[i]->spec->def.freshness_ms)
            table_hurry(source->dependants[i]);
    }
}

void source_note_repair(Source *source)
{
    mend_note_change(&source->mend);
    offsets_free(&source->mend.backed_up);
    hurry_dependants(source);
}

static void note_caught_up(Source *source)
{
    if (source->caught_up || !offsets_reach(&source->offsets, &source->end))
        return;
    source->caught_up = true;
    source->is_thinned = false;
    state_keep_source(source->store, source->prefix);
    hurry_dependants(source);
}

int source_first_gap(const Source *source, const Offsets *low)
{
    for (size_t i = 0; i < low->count; i++) {
        int64_t next = offsets_get(&source->offsets, i);
        if (next != OFFSET_BEGINNING && next < low->next[i])
            return (int)i;
    }
    return -1;
}

static bool check_within(Source *source, const Offsets *offsets, const Survey *survey,
                         const char *whose)
{
    for (size_t i = 0; i < offsets->count; i++) {
        if (offsets->next[i] <= offsets_get(&survey->high, i))
            continue;
        error_fill(&source->failure, SQLSTATE_WRONG_STATE,
                   "topic \"%s\" partition %zu ends at offset %lld, but %s has reached offset %lld",
                   source->def->topic, i, (long long)offsets_get(&survey->high, i), whose,
                   (long long)offsets->next[i]);
        consumer_explain_other_topic(&source->failure);
        return false;
    }
    return true;
}

/* Whether the topic, seen for the first time, carries on from the state and from the target. */
static bool check_history(Source *source, const Survey *survey)
{
    Offsets *offsets = &source->offsets;
    mend_void_floors(source);
    bool starts_late = !source_has_state(source) && !offsets_reach(&(Offsets){ 0 }, &survey->low);
    if (starts_late && source->def->partial_history) {
        source->partial = true;
        for (size_t i = 0; i < survey->low.count; i++)
            offsets_set(offsets, i, OFFSET_BEGINNING);
    } else if (source->incomplete || source_first_gap(source, &survey->low) >= 0) {
        mend_miss_events(source, survey);
        return false;
    }
    bool ok = check_within(source, offsets, survey, "the state folder");
    for (size_t i = 0; ok && i < source->dependant_count; i++) {
        const Table *table = source->dependants[i];
        const char *whose =
            arena_printf(&source->readers.scratch, "table \"%s\"", table->spec->def.name.display);
        ok = check_within(source, table_floor(table, source), survey, whose);
    }
    return ok;
}

void source_take_survey(Source *source, Survey *survey)
{
    if (source->is_remote)
        return;
    /* What comes back under the name may be another topic, which only a new read finds out. */
    if (survey->state != source->topic_state && survey->state != TOPIC_UNREACHABLE)
        source_pause(source);
    source->topic_state = survey->state;
    error_move(&source->outage, &survey->error);
    if (survey->state == TOPIC_PRESENT) {
        meter_survey(source, survey);
        read_to_end_note_survey(&source->read_to_end, survey, &source->offsets);
        compaction_take_survey(source, survey);
    }
    if (source->counter.log)
        transaction_counter_take_survey(&source->counter, survey, gate_received(source));
    /* The read finds such a gap first, but only a survey shows what is left to repair it from. */
    if (error_is_set(&source->failure) && !source->incomplete && survey->state == TOPIC_PRESENT &&
        source->partitions && source_first_gap(source, &survey->low) >= 0)
        mend_miss_events(source, survey);
    if (survey->state != TOPIC_PRESENT || survey->high.count <= source->partitions ||
        error_is_set(&source->failure))
        return;
    if (source->partitions == 0) {
        if (!check_history(source, survey))
            return;
        offsets_copy(&source->end, &survey->high);
    }
    /* Offsets that Kafka no longer has are found by the read, which then fails. */
    Offsets *offsets = &source->offsets;
    source->partitions = survey->high.count;
    offsets_set(offsets, source->partitions - 1, offsets_get(offsets, source->partitions - 1));
    offsets->count = source->partitions;
    source_pause(source);
    note_caught_up(source);
}

/* Reads the other partitions again, as the mirror asks. */
static void rewind_others(Source *source, int32_t partition)
{
    Offsets *offsets = &source->offsets;
    log_write(LOG_INFO, "source \"%s\": reading again the rows that followed a TRUNCATE",
              source->def->name.display);
    for (size_t i = 0; i < offsets->count; i++) {
        offsets_set(&source->end, i, MAX(offsets_get(&source->end, i), offsets->next[i]));
        if (i != (size_t)partition)
            offsets->next[i] = OFFSET_BEGINNING;
    }
    source->caught_up = false;
    source_pause(source);
    transaction_counter_leave(&source->counter);
}

static void note_input(Source *source, int64_t received_ms)
{
    for (size_t i = 0; i < source->dependant_count; i++)
        table_note_input(source->dependants[i], received_ms);
}

static void advance(Source *source, const Event *events, size_t count, int64_t received_ms)
{
    if (count == 0)
        return;
    for (const Event *event = events; event < events + count; event++) {
        source->is_thinned |=
            !source->caught_up && event->offset > source->offsets.next[event->partition];
        source->offsets.next[event->partition] = event->offset + 1;
        source->source_time_ms = MAX(source->source_time_ms, event->time_ms);
    }
    transaction_counter_count(&source->counter, events, count);
    doubt_note_events(source, events, count);
    source->meter.events += count;
    source->received_ms = received_ms;
    if (mirror_is_whole(source->mirror) || !source->lacking_ms)
        source->lacking_ms = mirror_is_whole(source->mirror) ? 0 : received_ms;
    note_input(source, received_ms);
}

static void stop(Source *source)
{
    source_pause(source);
    hurry_dependants(source);
}

static void reject(Source *source, const Reject *event)
{
    enum { ALL_LOGGED = 10, THEN_ONE_IN = 1000 };
    rejected_events_add(&source->rejects, event);
    uint64_t count = rejected_events_count(&source->rejects);
    if (count <= ALL_LOGGED || count % THEN_ONE_IN == 0)
        log_write(LOG_WARNING,
                  "source \"%s\": skipped an event, %llu so far: topic \"%s\" partition %d offset "
                  "%lld: %s",
                  source->def->name.display, (unsigned long long)count, source->def->topic,
                  event->partition, (long long)event->offset, event->cause);
}

void source_skip(Source *source)
{
    /* The message begins with the event's place. */
    const char *cause = strstr(source->failure.message, ": ");
    source->bad.cause = cause ? cause + 2 : source->failure.message;
    reject(source, &source->bad);
    source->counter.excused++;
    advance(source, &(Event){ .partition = source->bad.partition, .offset = source->bad.offset }, 1,
            clock_steady_ms());
    source->bad = (Reject){ .offset = -1 };
    error_clear(&source->failure);
    note_caught_up(source);
}

/* Applies events up to the first that cannot be, which leaves `failure` set. */
static MirrorOutcome apply_some(Source *source, Event *events, size_t count, size_t *applied)
{
    Error doubt = { 0 };
    bool sifted = sieve_sift(source->mend.sieve, events, &count, &doubt);
    MirrorOutcome outcome = mirror_apply(source->mirror, events, count, applied, &source->failure);
    if (outcome == MIRROR_APPLIED && !sifted) {
        error_move(&source->failure, &doubt);
        outcome = MIRROR_FAILED;
    }
    error_clear(&doubt);
    return outcome;
}

void source_apply(Source *source, Event *events, size_t count, int64_t received_ms)
{
    describe_topic(source);
    compaction_note_events(source, events, count);
    for (size_t applied; count > 0; events += applied, count -= applied) {
        MirrorOutcome outcome = apply_some(source, events, count, &applied);
        advance(source, events, applied, received_ms);
        if (outcome == MIRROR_REWIND) {
            rewind_others(source, events[applied - 1].partition);
            return;
        }
        if (outcome == MIRROR_APPLIED)
            break;
        Event *event = &events[applied];
        Reject bad = { event->partition, event->offset, .was_decoded = true };
        if (!source->def->tolerates_errors) {
            source->bad = bad;
            reader_blame(&source->failure, source->def, event->partition, event->offset);
            stop(source);
            return;
        }
        bad.cause = source->failure.message;
        reject(source, &bad);
        error_clear(&source->failure);
        event->op = EVENT_NONE;
    }
    note_caught_up(source);
}

void source_arrive(Source *source, const Offsets *reached, const Witnesses *witnesses,
                   int64_t received_ms)
{
    bool moved = !offsets_reach(&source->offsets, reached);
    source->is_thinned |= moved && !source->caught_up;
    compaction_note_arrival(source, reached);
    offsets_copy(&source->offsets, reached);
    witnesses_copy(&source->witnesses, witnesses);
    if (moved)
        note_input(source, received_ms);
    note_caught_up(source);
}

static void note_drift(Source *source, const char *drift)
{
    if (!drift || (source->drift && strcmp(drift, source->drift) == 0))
        return;
    free(source->drift);
    source->drift = mem_strdup(drift);
    add_columns_note_fields(source->store, source->prefix, drift);
    log_write(LOG_WARNING, "source \"%s\" has schema drift: %s", source->def->name.display, drift);
}

void source_take_batch(Source *source, Batch *batch)
{
    if (batch->epoch != source->epoch)
        return;
    if (source->compaction.check == KEYS_READING) {
        compaction_take_batch(source, batch);
        return;
    }
    note_drift(source, batch->drift);
    error_clear(&source->holdup);
    if (batch->is_held && (error_is(&batch->error, SQLSTATE_CONNECTION_FAILURE) ||
                           error_is(&batch->error, SQLSTATE_INSUFFICIENT_PRIVILEGE)))
        error_copy(&source->holdup, &batch->error);
    source->kafka_time_ms = MAX(source->kafka_time_ms, batch->kafka_time_ms);
    if (gate_take(source, batch))
        return;

    source_apply(source, batch->events, batch->count, batch->received_ms);
    for (size_t i = 0; i < batch->unread_count; i++) {
        const Event *event = &batch->events[batch->unread[i].index];
        if (event->offset >= source->offsets.next[event->partition])
            continue;
        reject(source,
               &(Reject){ event->partition, event->offset, .cause = batch->unread[i].cause });
        source->counter.excused++;
    }
    if (batch->epoch != source->epoch || batch->is_held)
        return;
    if (!error_is_set(&batch->error)) {
        source_arrive(source, &batch->reached, &batch->witnesses, batch->received_ms);
        return;
    }
    error_move(&source->failure, &batch->error);
    source->bad = (Reject){ .partition = batch->bad_partition, .offset = batch->bad_offset };
    stop(source);
}
