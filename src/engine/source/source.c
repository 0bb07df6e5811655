/* Reading one topic into its mirror, and making sure that none of its history is missing. */
#include "source.h"

#include "engine/graph/flow.h"
#include "engine/state/add_columns.h"
#include "engine/state/migrate_collated.h"
#include "engine/state/state_directory.h"
#include "freshet/base/clock.h"
#include "freshet/base/log.h"
#include "freshet/base/memory.h"

static void describe_topic(Feed *feed)
{
    mirror_set_topic(feed->mirror,
                     (TopicFacts){ .partitions = feed->partitions,
                                   .is_compacted = feed->compaction.cleanup.compacts,
                                   .lacks_events = rejects_standing(&feed->rejects) > 0 });
}

void feed_open(Feed *feed, Arena *arena)
{
    feed->prefix = ledger_source_prefix(arena, feed->source);
    feed->bad.offset = -1;
    mend_adopt(feed);
    feed->mend.replaced |= migrate_collated_mirror(feed->store, feed->source);
    Bytes in = { 0 };
    size_t width = ledger_get(feed->store, feed->prefix, &in)
                       ? 0
                       : widening_inherit(feed->store, feed->source, feed->prefix);
    if (ledger_get(feed->store, feed->prefix, &in)) {
        offsets_decode(&feed->offsets, &in);
        feed->source_time_ms = take_signed(&in);
        feed->kafka_time_ms = take_signed(&in);
        feed->partial = take_byte(&in);
        witnesses_decode(&feed->witnesses, &in);
        feed->is_thinned = take_byte(&in);
    }
    compaction_open(feed, &in);
    feed->doubts.is_empty = take_byte(&in);
    feed->incomplete = feed->partial && !feed->source->partial_history;
    feed->mirror = mirror_new(&(MirrorOptions){ .source = feed->source,
                                                .store = feed->store,
                                                .prefix = feed->prefix,
                                                .emit = readers_push,
                                                .context = &feed->readers });
    if (width) {
        log_write(LOG_INFO, "source \"%s\": keeping its rows, with NULL in the new columns",
                  feed->source->name.display);
        mirror_widen(feed->mirror, width);
        feed->mend.replaced = true;
    }
    mend_open(feed);
    rejects_open(&feed->rejects, feed->store, feed->prefix);
    census_open(&feed->census, feed->store, feed->prefix);
    feed->census.has_gaps |= feed->mend.replaced;
    describe_topic(feed);
}

void feed_save(Feed *feed)
{
    mirror_save(feed->mirror);
    mend_save(feed);
    rejects_save(&feed->rejects);
    census_save(&feed->census, feed->store, feed->prefix);
    Buf out = { 0 };
    offsets_encode(&feed->offsets, &out);
    buf_put_signed(&out, feed->source_time_ms);
    buf_put_signed(&out, feed->kafka_time_ms);
    buf_put_byte(&out, feed->partial);
    witnesses_encode(&feed->witnesses, &out);
    buf_put_byte(&out, feed->is_thinned || feed->compaction.gap_ms);
    compaction_save(&feed->compaction, &out);
    buf_put_byte(&out, feed->doubts.is_empty);
    ledger_put(feed->store, feed->prefix, buf_bytes(&out));
    buf_free(&out);
}

void feed_close(Feed *feed)
{
    free(feed->drift);
    mirror_free(feed->mirror);
    mend_close(feed);
    census_close(&feed->census);
    gate_free(&feed->gate);
    compaction_close(&feed->compaction);
    offsets_free(&feed->settling.end);
    offsets_free(&feed->surveyed_end);
    meter_close(&feed->meter);
    offsets_free(&feed->bookmark);
    arena_free(&feed->readers.scratch);
    free(feed->readers.list);
    free(feed->dependants);
    offsets_free(&feed->offsets);
    witnesses_free(&feed->witnesses);
    offsets_free(&feed->end);
    offsets_free(&feed->goal);
    error_clear(&feed->outage);
    error_clear(&feed->holdup);
    error_clear(&feed->failure);
}

void feed_pause(Feed *feed)
{
    if (feed->reading)
        reader_read(feed->reader, feed->index, ++feed->epoch, NULL, NULL, NULL);
    feed->reading = false;
}

static bool has_goal(const Feed *feed, const Offsets *goal)
{
    if (!goal || !feed->has_goal)
        return !goal && !feed->has_goal;
    return offsets_equal(&feed->goal, goal);
}

void feed_read(Feed *feed, const Offsets *goal)
{
    bool reads_keys = feed->compaction.check == KEYS_READING;
    const Offsets *from = reads_keys ? &feed->compaction.next : &feed->offsets;
    goal = reads_keys ? &feed->offsets : goal;
    bool is_counted = !feed->census.chronicle || feed->census.stage == CENSUS_COUNTING;
    if (feed->partitions == 0 || feed_is_stuck(feed) || feed->mend.restoring ||
        (!reads_keys && (!is_counted || feed->gate.is_done)) ||
        (goal && offsets_reach(from, goal))) {
        feed_pause(feed);
    } else if (!feed->reading || !has_goal(feed, goal)) {
        feed->reading = true;
        feed->has_goal = goal != NULL;
        if (goal)
            offsets_copy(&feed->goal, goal);
        reader_read(feed->reader, feed->index, ++feed->epoch, from, goal, &feed->witnesses);
    }
}

bool feed_is_stuck(const Feed *feed)
{
    return error_is_set(&feed->failure) || feed->topic_state == TOPIC_MISSING || feed->hold ||
           feed->is_away;
}

bool feed_is_settled(const Feed *feed)
{
    return feed->caught_up || feed_is_stuck(feed);
}

bool feed_has_state(const Feed *feed)
{
    return feed->mend.repaired || !offsets_reach(&(Offsets){ 0 }, &feed->offsets);
}

bool feed_may_publish(const Feed *feed)
{
    return !feed->incomplete && !feed->is_thinned && feed->partitions > 0 &&
           !mend_holds(&feed->mend) && mirror_is_whole(feed->mirror) && !doubt_holds(feed) &&
           !compaction_holds(&feed->compaction);
}

/* A worker that stops at the end reads no further, whatever has come since. */
bool feed_has_read_since(const Feed *feed, int64_t since_ms)
{
    return feed->caught_up && (feed->flow->stop_at_end || feed->settling.settled_ms > since_ms);
}

bool feed_steer(Feed *feed)
{
    if (feed->partitions == 0 || feed->is_away)
        return false;
    describe_topic(feed);
    settling_note(&feed->settling, &feed->offsets);
    compaction_steer(feed);
    doubt_steer(feed);
    return feed_is_busy(feed);
}

bool feed_is_busy(const Feed *feed)
{
    return !feed_is_stuck(feed) &&
           (compaction_holds(&feed->compaction) || doubt_wants_survey(feed));
}

/* There is nothing more to wait for, so what has been read is published now. */
static void hurry_dependants(Feed *feed)
{
    for (size_t i = 0; i < feed->dependant_count; i++) {
        if (feed->flow->stop_at_end || feed->dependants[i]->spec->def.freshness_ms)
            table_hurry(feed->dependants[i]);
    }
}

void feed_note_repair(Feed *feed)
{
    mend_note_change(&feed->mend);
    offsets_free(&feed->mend.backed_up);
    hurry_dependants(feed);
}

static void note_caught_up(Feed *feed)
{
    if (feed->caught_up || !offsets_reach(&feed->offsets, &feed->end))
        return;
    feed->caught_up = true;
    feed->is_thinned = false;
    ledger_keep_source(feed->store, feed->prefix);
    hurry_dependants(feed);
}

int feed_first_gap(const Feed *feed, const Offsets *low)
{
    for (size_t i = 0; i < low->count; i++) {
        int64_t next = offsets_get(&feed->offsets, i);
        if (next != OFFSET_BEGINNING && next < low->next[i])
            return (int)i;
    }
    return -1;
}

static bool check_within(Feed *feed, const Offsets *offsets, const Survey *survey,
                         const char *whose)
{
    for (size_t i = 0; i < offsets->count; i++) {
        if (offsets->next[i] <= offsets_get(&survey->high, i))
            continue;
        error_fill(&feed->failure, SQLSTATE_WRONG_STATE,
                   "topic \"%s\" partition %zu ends at offset %lld, but %s has reached offset %lld",
                   feed->source->topic, i, (long long)offsets_get(&survey->high, i), whose,
                   (long long)offsets->next[i]);
        consumer_explain_other_topic(&feed->failure);
        return false;
    }
    return true;
}

/* Whether the topic, seen for the first time, carries on from the state and from the target. */
static bool check_history(Feed *feed, const Survey *survey)
{
    Offsets *offsets = &feed->offsets;
    mend_void_floors(feed);
    bool starts_late = !feed_has_state(feed) && !offsets_reach(&(Offsets){ 0 }, &survey->low);
    if (starts_late && feed->source->partial_history) {
        feed->partial = true;
        for (size_t i = 0; i < survey->low.count; i++)
            offsets_set(offsets, i, OFFSET_BEGINNING);
    } else if (feed->incomplete || feed_first_gap(feed, &survey->low) >= 0) {
        mend_miss_events(feed, survey);
        return false;
    }
    bool ok = check_within(feed, offsets, survey, "the state folder");
    for (size_t i = 0; ok && i < feed->dependant_count; i++) {
        const Table *table = feed->dependants[i];
        const char *whose =
            arena_printf(&feed->readers.scratch, "table \"%s\"", table->spec->def.name.display);
        ok = check_within(feed, table_floor(table, feed), survey, whose);
    }
    return ok;
}

void feed_take_survey(Feed *feed, Survey *survey)
{
    if (feed->is_away)
        return;
    /* What comes back under the name may be another topic, which only a new read finds out. */
    if (survey->state != feed->topic_state && survey->state != TOPIC_UNREACHABLE)
        feed_pause(feed);
    feed->topic_state = survey->state;
    error_move(&feed->outage, &survey->error);
    if (survey->state == TOPIC_PRESENT) {
        meter_survey(feed, survey);
        settling_survey(&feed->settling, survey, &feed->offsets);
        compaction_take_survey(feed, survey);
    }
    if (feed->census.chronicle)
        census_take_survey(&feed->census, survey, gate_received(feed));
    /* The read finds such a gap first, but only a survey shows what is left to repair it from. */
    if (error_is_set(&feed->failure) && !feed->incomplete && survey->state == TOPIC_PRESENT &&
        feed->partitions && feed_first_gap(feed, &survey->low) >= 0)
        mend_miss_events(feed, survey);
    if (survey->state != TOPIC_PRESENT || survey->high.count <= feed->partitions ||
        error_is_set(&feed->failure))
        return;
    if (feed->partitions == 0) {
        if (!check_history(feed, survey))
            return;
        offsets_copy(&feed->end, &survey->high);
    }
    /* Offsets that Kafka no longer has are found by the read, which then fails. */
    Offsets *offsets = &feed->offsets;
    feed->partitions = survey->high.count;
    offsets_set(offsets, feed->partitions - 1, offsets_get(offsets, feed->partitions - 1));
    offsets->count = feed->partitions;
    feed_pause(feed);
    note_caught_up(feed);
}

/* Reads the other partitions again, as the mirror asks. */
static void rewind_others(Feed *feed, int32_t partition)
{
    Offsets *offsets = &feed->offsets;
    log_write(LOG_INFO, "source \"%s\": reading again the rows that followed a TRUNCATE",
              feed->source->name.display);
    for (size_t i = 0; i < offsets->count; i++) {
        offsets_set(&feed->end, i, MAX(offsets_get(&feed->end, i), offsets->next[i]));
        if (i != (size_t)partition)
            offsets->next[i] = OFFSET_BEGINNING;
    }
    feed->caught_up = false;
    feed_pause(feed);
    census_leave(&feed->census);
}

static void note_input(Feed *feed, int64_t received_ms)
{
    for (size_t i = 0; i < feed->dependant_count; i++)
        table_note_input(feed->dependants[i], received_ms);
}

static void advance(Feed *feed, const Event *events, size_t count, int64_t received_ms)
{
    if (count == 0)
        return;
    for (const Event *event = events; event < events + count; event++) {
        feed->is_thinned |=
            !feed->caught_up && event->offset > feed->offsets.next[event->partition];
        feed->offsets.next[event->partition] = event->offset + 1;
        feed->source_time_ms = MAX(feed->source_time_ms, event->time_ms);
    }
    census_count(&feed->census, events, count);
    doubt_note_events(feed, events, count);
    feed->meter.events += count;
    feed->received_ms = received_ms;
    if (mirror_is_whole(feed->mirror) || !feed->lacking_ms)
        feed->lacking_ms = mirror_is_whole(feed->mirror) ? 0 : received_ms;
    note_input(feed, received_ms);
}

static void stop(Feed *feed)
{
    feed_pause(feed);
    hurry_dependants(feed);
}

static void reject(Feed *feed, const Reject *event)
{
    enum { ALL_LOGGED = 10, THEN_ONE_IN = 1000 };
    rejects_add(&feed->rejects, event);
    uint64_t count = rejects_standing(&feed->rejects);
    if (count <= ALL_LOGGED || count % THEN_ONE_IN == 0)
        log_write(LOG_WARNING,
                  "source \"%s\": skipped an event, %llu so far: topic \"%s\" partition %d offset "
                  "%lld: %s",
                  feed->source->name.display, (unsigned long long)count, feed->source->topic,
                  event->partition, (long long)event->offset, event->cause);
}

void feed_skip(Feed *feed)
{
    /* The message begins with the event's place. */
    const char *cause = strstr(feed->failure.message, ": ");
    feed->bad.cause = cause ? cause + 2 : feed->failure.message;
    reject(feed, &feed->bad);
    feed->census.excused++;
    advance(feed, &(Event){ .partition = feed->bad.partition, .offset = feed->bad.offset }, 1,
            clock_steady_ms());
    feed->bad = (Reject){ .offset = -1 };
    error_clear(&feed->failure);
    note_caught_up(feed);
}

/* Applies events up to the first that cannot be, which leaves `failure` set. */
static MirrorOutcome apply_some(Feed *feed, Event *events, size_t count, size_t *applied)
{
    Error doubt = { 0 };
    bool sifted = sieve_sift(feed->mend.sieve, events, &count, &doubt);
    MirrorOutcome outcome = mirror_apply(feed->mirror, events, count, applied, &feed->failure);
    if (outcome == MIRROR_APPLIED && !sifted) {
        error_move(&feed->failure, &doubt);
        outcome = MIRROR_FAILED;
    }
    error_clear(&doubt);
    return outcome;
}

void feed_apply(Feed *feed, Event *events, size_t count, int64_t received_ms)
{
    describe_topic(feed);
    compaction_note_events(feed, events, count);
    for (size_t applied; count > 0; events += applied, count -= applied) {
        MirrorOutcome outcome = apply_some(feed, events, count, &applied);
        advance(feed, events, applied, received_ms);
        if (outcome == MIRROR_REWIND) {
            rewind_others(feed, events[applied - 1].partition);
            return;
        }
        if (outcome == MIRROR_APPLIED)
            break;
        Event *event = &events[applied];
        Reject bad = { event->partition, event->offset, .was_decoded = true };
        if (!feed->source->tolerates_errors) {
            feed->bad = bad;
            reader_blame(&feed->failure, feed->source, event->partition, event->offset);
            stop(feed);
            return;
        }
        bad.cause = feed->failure.message;
        reject(feed, &bad);
        error_clear(&feed->failure);
        event->op = EVENT_NONE;
    }
    note_caught_up(feed);
}

void feed_arrive(Feed *feed, const Offsets *reached, const Witnesses *witnesses,
                 int64_t received_ms)
{
    bool moved = !offsets_reach(&feed->offsets, reached);
    feed->is_thinned |= moved && !feed->caught_up;
    compaction_note_arrival(feed, reached);
    offsets_copy(&feed->offsets, reached);
    witnesses_copy(&feed->witnesses, witnesses);
    if (moved)
        note_input(feed, received_ms);
    note_caught_up(feed);
}

static void note_drift(Feed *feed, const char *drift)
{
    if (!drift || (feed->drift && strcmp(drift, feed->drift) == 0))
        return;
    free(feed->drift);
    feed->drift = mem_strdup(drift);
    widening_note_fields(feed->store, feed->prefix, drift);
    log_write(LOG_WARNING, "source \"%s\" has schema drift: %s", feed->source->name.display, drift);
}

void feed_take_batch(Feed *feed, Batch *batch)
{
    if (batch->epoch != feed->epoch)
        return;
    if (feed->compaction.check == KEYS_READING) {
        compaction_take_batch(feed, batch);
        return;
    }
    note_drift(feed, batch->drift);
    error_clear(&feed->holdup);
    if (batch->is_held && (error_is(&batch->error, SQLSTATE_CONNECTION_FAILURE) ||
                           error_is(&batch->error, SQLSTATE_INSUFFICIENT_PRIVILEGE)))
        error_copy(&feed->holdup, &batch->error);
    feed->kafka_time_ms = MAX(feed->kafka_time_ms, batch->kafka_time_ms);
    if (gate_take(feed, batch))
        return;

    feed_apply(feed, batch->events, batch->count, batch->received_ms);
    for (size_t i = 0; i < batch->unread_count; i++) {
        const Event *event = &batch->events[batch->unread[i].index];
        if (event->offset >= feed->offsets.next[event->partition])
            continue;
        reject(feed, &(Reject){ event->partition, event->offset, .cause = batch->unread[i].cause });
        feed->census.excused++;
    }
    if (batch->epoch != feed->epoch || batch->is_held)
        return;
    if (!error_is_set(&batch->error)) {
        feed_arrive(feed, &batch->reached, &batch->witnesses, batch->received_ms);
        return;
    }
    error_move(&feed->failure, &batch->error);
    feed->bad = (Reject){ .partition = batch->bad_partition, .offset = batch->bad_offset };
    stop(feed);
}
