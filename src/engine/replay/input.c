/*
 * Applies the chunks that decoding.c makes. Their sizes depend on the number of threads, so nothing
 * here may depend on where a chunk ends.
 */
#include "input.h"

#include <inttypes.h>

#include "decoding.h"
#include "freshet/base/log.h"
#include "freshet/base/progress.h"
#include "freshet/cdc/mirror_topics.h"
#include "freshet/cdc/recording.h"

enum { LOGGED_SKIPS = 10 };

/* The reading of one file, or of one range of a topic. */
typedef struct Reading {
    ReplayedSource *source;
    Steps *steps;
    Coverage coverage; /* its offsets have the source's own numbers */
    const char *path;  /* NULL for a topic */
    const char *topic; /* of a file's messages that name none; or NULL */
    Progress progress;

    uint64_t total; /* of a topic's events */
    uint64_t done;
    Offsets from, next; /* without partitions unless the coverage has them */
    bool has_gaps;
    bool must_reread; /* the other partitions of a topic: see MIRROR_REWIND */
} Reading;

void replayed_source_open(ReplayedSource *source, Dataflow *dataflow, const SourceDef *def,
                          const char *prefix, Registry *registry)
{
    *source =
        (ReplayedSource){ .decoder = decoder_new(def, (DecoderOptions){ .registry = registry }),
                          .partitions = partition_map_new(def) };
    dataflow_add_source(dataflow, &source->node, def, prefix);
    mirror_set_partition_map(source->node.mirror, &source->partitions);
}

void replayed_source_close(ReplayedSource *source)
{
    decoder_free(source->decoder);
    partition_map_free(&source->partitions);
    offsets_free(&source->reached);
}

/* Adds to an error where the event at that place in the chunk came from. */
static void locate(const Reading *reading, const EventChunk *chunk, size_t place, Error *err)
{
    const SourceDef *def = reading->source->node.def;
    if (reading->path)
        error_context(err, "%s:%" PRIu64 ": source \"%s\"", reading->path,
                      chunk->line_base + chunk->lines[place], def->name.display);
    else
        partition_map_locate(&reading->source->partitions, chunk->events[place].partition,
                             chunk->events[place].offset, err);
}

static void update_topic_facts(const Reading *reading)
{
    const ReplayedSource *source = reading->source;
    mirror_set_topic(
        source->node.mirror,
        (TopicFacts){ .partitions = source->partition_count,
                      .is_compacted = reading->coverage.is_compacted,
                      .lacks_events = source->skipped_count || reading->steps->options->partial });
}

/* Clears the error. */
static void note_skipped(const Reading *reading, const EventChunk *chunk, size_t place, Error *err)
{
    if (reading->source->skipped_count++ < LOGGED_SKIPS) {
        locate(reading, chunk, place, err);
        log_error(LOG_WARNING, err, "skipped an event");
        update_topic_facts(reading);
    }
    error_clear(err);
}

static void note_offsets(Reading *reading, const Event *events, size_t count)
{
    for (const Event *event = events; reading->next.count && event < events + count; event++) {
        if ((size_t)event->partition >= reading->next.count)
            continue;
        reading->has_gaps |= event->offset > reading->next.next[event->partition];
        reading->next.next[event->partition] = event->offset + 1;
        if (reading->has_gaps && reading->coverage.is_compacted &&
            event->kafka_key == KAFKA_KEY_OTHER)
            mirror_doubt_compacted_keys(reading->source->node.mirror);
    }
}

/*
 * Handles MIRROR_REWIND, and always fails. For a topic it sets `must_reread`, so that the caller
 * tries again. A file cannot be read again.
 */
static bool fail_for_rewind(Reading *reading, const EventChunk *chunk, size_t place, Error *err)
{
    size_t kept = (size_t)chunk->events[place].partition;
    for (size_t i = 0; i < reading->next.count; i++)
        reading->next.next[i] = i == kept ? reading->next.next[i] : reading->from.next[i];
    reading->must_reread = !reading->path;
    error_fill(err, SQLSTATE_DATA_EXCEPTION,
               "this TRUNCATE or snapshot of a keyless source comes after rows that followed it");
    error_hint(err, "Put the events in the order of the source's log.");
    locate(reading, chunk, place, err);
    return false;
}

/* Gives the source's own numbers to the partitions that the chunk has added to its map. */
static void number_partitions(const Reading *reading, EventChunk *chunk)
{
    const PartitionMap *own = &chunk->partitions;
    if (own->count <= chunk->format->partitions.count)
        return;
    int32_t *numbers = ARENA_NEW(&chunk->arena, int32_t, own->count);
    bool are_same = true;
    for (size_t i = 0; i < own->count; i++) {
        numbers[i] = (int32_t)partition_map_add(&reading->source->partitions, own->list[i].topic,
                                                own->list[i].partition);
        are_same &= (size_t)numbers[i] == i;
    }
    for (size_t i = 0; !are_same && i < chunk->count; i++)
        chunk->events[i].partition = numbers[chunk->events[i].partition];
}

/* How many more events may be applied before a step ends, or the tables start. */
static uint64_t events_until_stop(const Steps *steps)
{
    const ReplayOptions *options = steps->options;
    uint64_t left = options->step_events - steps->event_count % options->step_events;
    return steps->event_count < options->build_after
               ? MIN(left, options->build_after - steps->event_count)
               : left;
}

/* Applies the events from `first` up to `end`, except those that the mirror refuses. */
static bool apply_events(Reading *reading, EventChunk *chunk, size_t first, size_t end, Error *err)
{
    ReplayedSource *source = reading->source;
    for (size_t applied; first < end; first += applied) {
        Event *events = chunk->events + first;
        size_t count = MIN(end - first, events_until_stop(reading->steps));
        MirrorOutcome outcome = source_node_apply(&source->node, events, count, &applied, err);
        note_offsets(reading, events, applied);
        steps_note_events(reading->steps, events, applied);
        if (outcome == MIRROR_REWIND)
            return fail_for_rewind(reading, chunk, first + applied - 1, err);
        if (outcome == MIRROR_APPLIED)
            continue;
        if (!source->node.def->tolerates_errors) {
            locate(reading, chunk, first + applied, err);
            return false;
        }
        note_skipped(reading, chunk, first + applied, err);
        events[applied].op = EVENT_NONE; /* the next round only moves past it */
    }
    return true;
}

static void show_progress(Reading *reading, const EventChunk *chunk)
{
    reading->done += chunk->count;
    double fraction =
        reading->total ? (double)reading->done / (double)reading->total : chunk->progress;
    if (!reading->steps->options->on_step)
        progress_update(&reading->progress, MIN(fraction, 1), reading->steps->event_count);
}

/* The events before a message that was skipped are applied before it is logged or counted. */
static bool apply_chunk(void *context, EventChunk *chunk, Error *err)
{
    Reading *reading = context;
    size_t first = 0;
    number_partitions(reading, chunk);
    for (size_t i = 0; i < chunk->skipped_count; i++) {
        SkippedMessage *skipped = &chunk->skipped[i];
        if (!apply_events(reading, chunk, first, skipped->index, err))
            return false;
        note_skipped(reading, chunk, skipped->index, &skipped->cause);
        first = skipped->index;
    }
    if (!apply_events(reading, chunk, first, chunk->count, err))
        return false;
    show_progress(reading, chunk);
    if (chunk->has_bad_message)
        locate(reading, chunk, chunk->count, &chunk->error);
    error_move(err, &chunk->error);
    return !error_is_set(err);
}

static bool check_start(const Reading *reading, Error *err)
{
    const ReplayedSource *source = reading->source;
    const SourceDef *def = source->node.def;
    bool lacks_rows = reading->coverage.is_bootstrapped && !source->has_input;
    if (reading->steps->options->partial || def->partial_history ||
        (source->has_input && source->reached.count == 0) ||
        (offsets_reach(&source->reached, &reading->coverage.from) && !lacks_rows))
        return true;
    error_fill(err, SQLSTATE_INVALID_PARAMETER,
               "the events of source \"%s\" %s, so rows that last changed before would be missing",
               def->name.display,
               lacks_rows ? "lack what a bootstrap gave it" : "start in mid-topic");
    error_hint(err,
               "Give those with --initial %s=FILE, from freshet record --mirror; or accept it with "
               "--partial.",
               def->name.display);
    return false;
}

/* A recording of one topic can be part of the input of a source that has several. */
static bool take_coverage(Reading *reading, const Coverage *given, Error *err)
{
    ReplayedSource *source = reading->source;
    Coverage *own = &reading->coverage;
    *own = *given;
    own->partitions = (PartitionMap){ 0 };
    own->from = own->until = (Offsets){ 0 };
    if (given->partitions.is_set && !source->partitions.is_set)
        return error_set(err, SQLSTATE_INVALID_PARAMETER,
                         "%s is a recording of several topics, but source \"%s\" has only one",
                         reading->path, source->node.def->name.display);
    reading->topic = given->partitions.only_topic;
    PartitionMap one_topic = { .is_set = true };
    for (size_t i = 0; reading->topic && i < given->until.count; i++)
        partition_map_add(&one_topic, reading->topic, (int32_t)i);
    const PartitionMap *numbers = reading->topic ? &one_topic : &given->partitions;
    offsets_copy(&own->from, &given->from);
    offsets_copy(&own->until, &given->until);
    partition_map_translate(numbers, &source->partitions, &own->from);
    partition_map_translate(numbers, &source->partitions, &own->until);
    partition_map_free(&one_topic);
    return true;
}

/* The reading starts after what earlier recordings have covered. */
static bool begin_reading(Reading *reading, const Coverage *coverage, Error *err)
{
    if (!take_coverage(reading, coverage, err))
        return false;
    const Offsets *from = &reading->coverage.from;
    for (size_t i = 0; i < from->count; i++)
        offsets_set(&reading->from, i,
                    MAX(from->next[i], offsets_get(&reading->source->reached, i)));
    offsets_copy(&reading->next, &reading->from);
    reading->progress.label = "replaying";
    return check_start(reading, err);
}

/* A later range that reaches the topic's end makes up for one that does not. */
static void note_coverage(const Reading *reading)
{
    ReplayedSource *source = reading->source;
    const Coverage *coverage = &reading->coverage;
    bool has_gaps = coverage->is_compacted &&
                    (reading->has_gaps || !offsets_reach(&reading->next, &coverage->until));
    source->ends_after_gap = (source->ends_after_gap || has_gaps) && coverage->is_cut_short;
    source->may_lack_deletes |=
        has_gaps && source->reached.count &&
        coverage->time_ms - coverage->delete_retention_ms > source->reached_ms;
    for (size_t i = 0; i < coverage->until.count; i++) {
        offsets_set(&source->reached, i,
                    MAX(offsets_get(&source->reached, i), coverage->until.next[i]));
        source->reached_ms = coverage->time_ms;
    }
    source->has_input = true;
}

static bool end_reading(Reading *reading, bool ok, Error *err)
{
    ReplayedSource *source = reading->source;
    const SourceDef *def = source->node.def;
    note_coverage(reading);
    update_topic_facts(reading);
    progress_clear(&reading->progress);
    coverage_free(&reading->coverage);
    offsets_free(&reading->from);
    offsets_free(&reading->next);

    if (source->skipped_count > LOGGED_SKIPS)
        log_write(LOG_WARNING, "source \"%s\": skipped %llu events in all", def->name.display,
                  (unsigned long long)source->skipped_count);
    if (ok && decoder_drift(source->decoder))
        log_write(LOG_WARNING, "source \"%s\" has schema drift: %s", def->name.display,
                  decoder_drift(source->decoder));
    if (!ok || mirror_check_values(source->node.mirror, err))
        return ok;
    error_context(err, "%s: source \"%s\"", reading->path ? reading->path : def->topic,
                  def->name.display);
    return false;
}

/* Free it with end_decoding. */
static Decoding begin_decoding(Reading *reading)
{
    const ReplayedSource *source = reading->source;
    Decoding decoding = {
        .format = { .source = source->node.def, .path = reading->path, .topic = reading->topic },
        .decoder = source->decoder,
        .pool = reading->steps->dataflow->pool,
        .apply = apply_chunk,
        .context = reading,
    };
    partition_map_copy(&decoding.format.partitions, &source->partitions);
    update_topic_facts(reading);
    return decoding;
}

static void end_decoding(Decoding *decoding)
{
    partition_map_free(&decoding->format.partitions);
    offsets_free(&decoding->format.covered);
}

static bool apply_file(Reading *reading, EventFile *file, Error *err)
{
    const json_t *heading = event_file_heading(file);
    Decoding decoding = begin_decoding(reading);
    decoding.format.row_heading = json_object_get(heading, "columns") ? heading : NULL;
    if (reading->from.count)
        offsets_copy(&decoding.format.covered, &reading->source->reached);
    bool ok = decoding_read_file(&decoding, file, err);
    end_decoding(&decoding);
    return ok;
}

bool replayed_source_read_file(ReplayedSource *source, Steps *steps, const char *path, Error *err)
{
    EventFile *file = event_file_open(path, err);
    if (!file)
        return false;
    Coverage coverage;
    Reading reading = { .source = source,
                        .steps = steps,
                        .path = strcmp(path, "-") == 0 ? "standard input" : path };
    bool ok = recording_read_coverage(event_file_heading(file), &coverage, err);
    if (!ok)
        error_context(err, "%s", reading.path);
    ok = ok && begin_reading(&reading, &coverage, err) && apply_file(&reading, file, err);
    event_file_close(file);
    ok = end_reading(&reading, ok, err);
    coverage_free(&coverage);
    return ok;
}

static bool apply_range(Reading *reading, BlockingReader *reader, Error *err)
{
    const Offsets *until = &reading->coverage.until;
    reading->total = offsets_distance(&reading->from, until);
    reading->source->partition_count = until->count + reading->source->partitions.is_set;
    Decoding decoding = begin_decoding(reading);
    bool ok;
    do {
        error_clear(err);
        reading->must_reread = false;
        ok = decoding_read_range(&decoding, reader, &reading->next, until, err);
    } while (reading->must_reread);
    end_decoding(&decoding);
    return ok;
}

bool replayed_source_read_range(ReplayedSource *source, Steps *steps, BlockingReader *reader,
                                const TopicRange *range, Error *err)
{
    Reading reading = { .source = source, .steps = steps };
    bool ok = begin_reading(&reading, &range->coverage, err) && apply_range(&reading, reader, err);
    return end_reading(&reading, ok, err);
}
