/*
 * Events are decoded into a slice, which is then applied as a whole. There are two slices, so that
 * the next one can be decoded on another thread meanwhile.
 */
#include "input.h"

#include "freshet/base/background.h"
#include "freshet/base/log.h"
#include "freshet/base/memory.h"
#include "freshet/base/progress.h"
#include "freshet/cdc/event_file.h"
#include "freshet/cdc/mirror_topics.h"
#include "freshet/cdc/recording.h"
#include "freshet/cdc/schema_registry.h"

enum { SLICE_EVENTS = 1024, LOGGED_SKIPS = 10 };

typedef struct Slice {
    Arena arena;
    uint64_t events_before; /* how many events the replay takes before these */
    size_t count;
    Event *events;
    uint64_t *lines; /* for each event of a file */
    Error *skipped;  /* why messages could not be decoded; their events are EVENT_NONE */
    size_t skipped_count;
} Slice;

/* The reading of one file, or of one range of a topic. */
typedef struct Reading {
    ReplayedSource *source;
    Steps *steps;
    Coverage coverage; /* its offsets have the source's own numbers */
    const char *topic; /* of a file's messages that name none; or NULL */
    Slice slices[2];
    Slice *filling;
    Progress progress;

    const char *path;      /* NULL for a topic */
    const json_t *heading; /* of a recording of rows; or NULL */
    EventFile *file;
    bool has_ended;   /* the file has been read to its end, or to `file_error` */
    Error file_error; /* it is reported after the errors of earlier events */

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

/* Adds to an error where the event at that place in the slice came from. */
static void locate(const Reading *reading, const Slice *slice, size_t place, Error *err)
{
    const SourceDef *def = reading->source->node.def;
    if (reading->path)
        error_context(err, "%s:%llu: source \"%s\"", reading->path,
                      (unsigned long long)slice->lines[place], def->name.display);
    else
        partition_map_locate(&reading->source->partitions, slice->events[place].partition,
                             slice->events[place].offset, err);
}

static bool may_skip(const Reading *reading, const Error *err)
{
    return reading->source->node.def->tolerates_errors && !registry_is_awaited(err);
}

/* Clears the error. */
static void note_skipped(ReplayedSource *source, Error *err)
{
    if (source->skipped_count++ < LOGGED_SKIPS)
        log_error(LOG_WARNING, err, "skipped an event");
    error_clear(err);
}

static void clear_slice(Slice *slice)
{
    for (size_t i = 0; i < slice->skipped_count; i++)
        error_clear(&slice->skipped[i]);
    arena_reset(&slice->arena);
    *slice = (Slice){ .arena = slice->arena };
}

/* Starts filling the other slice. */
static void start_slice(Reading *reading, uint64_t events_before)
{
    Slice *slice = reading->filling = &reading->slices[reading->filling == reading->slices];
    size_t capacity = MIN(SLICE_EVENTS, reading->steps->options->step_events);
    clear_slice(slice);
    slice->events_before = events_before;
    slice->events = arena_alloc(&slice->arena, capacity * sizeof *slice->events);
    slice->lines = arena_alloc(&slice->arena, capacity * sizeof *slice->lines);
}

static bool is_slice_full(const Reading *reading)
{
    const Slice *slice = reading->filling;
    return slice->count == SLICE_EVENTS ||
           (slice->count && steps_stop_at(reading->steps, slice->events_before + slice->count));
}

static bool decode(Reading *reading, const Message *message, Error *err)
{
    const ReplayedSource *source = reading->source;
    Slice *slice = reading->filling;
    Event *event = &slice->events[slice->count];
    slice->lines[slice->count] = reading->file ? event_file_line(reading->file) : 0;
    bool ok = reading->heading
                  ? recording_read_row(source->node.def, reading->heading, message->value,
                                       &slice->arena, event, err)
                  : decoder_decode(source->decoder, message, &slice->arena, event, err);
    if (!ok) {
        *event = (Event){ .partition = message->partition, .offset = message->offset };
        locate(reading, slice, slice->count, err);
        if (!may_skip(reading, err))
            return false;
        error_move(ARENA_PUSH(&slice->arena, slice->skipped, slice->skipped_count), err);
    }
    slice->count++;
    return true;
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

static void note_offsets(Reading *reading, const Event *events, size_t count)
{
    for (const Event *event = events; event < events + count; event++) {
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
static bool fail_for_rewind(Reading *reading, const Slice *slice, size_t place, Error *err)
{
    size_t kept = (size_t)slice->events[place].partition;
    for (size_t i = 0; i < reading->next.count; i++)
        reading->next.next[i] = i == kept ? reading->next.next[i] : reading->from.next[i];
    reading->must_reread = !reading->path;
    error_fill(err, SQLSTATE_DATA_EXCEPTION,
               "this TRUNCATE or snapshot of a keyless source comes after rows that followed it");
    error_hint(err, "Put the events in the order of the source's log.");
    locate(reading, slice, place, err);
    return false;
}

static bool apply_slice(Reading *reading, Slice *slice, Error *err)
{
    ReplayedSource *source = reading->source;
    for (size_t i = 0; i < slice->skipped_count; i++)
        note_skipped(source, &slice->skipped[i]);
    update_topic_facts(reading);
    reading->done += slice->count;
    for (size_t first = 0, applied; first < slice->count; first += applied) {
        Event *events = slice->events + first;
        MirrorOutcome outcome =
            source_node_apply(&source->node, events, slice->count - first, &applied, err);
        note_offsets(reading, events, applied);
        steps_note_events(reading->steps, events, applied);
        if (outcome == MIRROR_REWIND)
            return fail_for_rewind(reading, slice, first + applied - 1, err);
        if (outcome == MIRROR_APPLIED)
            break;
        locate(reading, slice, first + applied, err);
        if (!may_skip(reading, err))
            return false;
        note_skipped(source, err);
        events[applied].op = EVENT_NONE; /* the next round only moves past it */
    }
    return true;
}

/* Returns the slice that has been filling, and starts the other. */
static Slice *take_slice(Reading *reading)
{
    Slice *slice = reading->filling;
    start_slice(reading, reading->steps->event_count + slice->count);
    return slice;
}

static void show_progress(Reading *reading)
{
    uint64_t done = reading->done, total = reading->total;
    if (reading->file)
        event_file_progress(reading->file, &done, &total);
    if (!reading->steps->options->on_step)
        progress_update(&reading->progress, total ? MIN((double)done / (double)total, 1) : -1,
                        reading->steps->event_count);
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
    for (size_t i = 0; i < COUNT_OF(reading->slices); i++) {
        clear_slice(&reading->slices[i]);
        arena_free(&reading->slices[i].arena);
    }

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

/* Whether the mirror has the event already. In a keyless source it would otherwise count twice. */
static bool is_covered(const Reading *reading, const Message *message)
{
    return reading->from.count &&
           message->offset < offsets_get(&reading->source->reached, (size_t)message->partition);
}

/* With several topics, a file whose messages name none counts as a topic of its own. */
static bool next_message(Reading *reading, Message *message)
{
    if (!event_file_next(reading->file, message, &reading->file_error))
        return false;
    PartitionMap *partitions = &reading->source->partitions;
    if (!partitions->is_set)
        return true;
    if (!message->topic)
        message->topic = reading->topic ? reading->topic : "";
    message->topic_partition = message->partition;
    message->partition = (int32_t)partition_map_add(
        partitions, *message->topic ? message->topic : reading->path, message->partition);
    return true;
}

static void fill_from_file(void *context)
{
    Reading *reading = context;
    for (Message message; !reading->has_ended && !is_slice_full(reading);)
        reading->has_ended =
            !next_message(reading, &message) ||
            !(is_covered(reading, &message) || decode(reading, &message, &reading->file_error));
}

/*
 * A pipe is not read ahead, because waiting for its next line must not delay an error. Nor is a
 * file for several topics, because reading it can change the map that the mirror uses.
 */
static bool apply_file(Reading *reading, Error *err)
{
    uint64_t done, size;
    event_file_progress(reading->file, &done, &size);
    Background decoding;
    background_init(&decoding);
    start_slice(reading, reading->steps->event_count);
    bool ok;
    do {
        fill_from_file(reading);
        Slice *slice = take_slice(reading);
        if (size && !reading->source->partitions.is_set && slice->count == SLICE_EVENTS)
            background_start(&decoding, "decode", fill_from_file, reading);
        ok = apply_slice(reading, slice, err);
        background_join(&decoding);
        show_progress(reading);
    } while (ok && (reading->filling->count || !reading->has_ended));
    background_destroy(&decoding);

    if (ok && error_is_set(&reading->file_error))
        error_move(err, &reading->file_error);
    error_clear(&reading->file_error);
    return !error_is_set(err);
}

bool replayed_source_read_file(ReplayedSource *source, Steps *steps, const char *path, Error *err)
{
    EventFile *file = event_file_open(path, err);
    if (!file)
        return false;
    const json_t *heading = event_file_heading(file);
    Coverage coverage;
    Reading reading = { .source = source,
                        .steps = steps,
                        .path = strcmp(path, "-") == 0 ? "standard input" : path,
                        .heading = json_object_get(heading, "columns") ? heading : NULL,
                        .file = file };
    bool ok = recording_read_coverage(heading, &coverage, err);
    if (!ok)
        error_context(err, "%s", reading.path);
    ok = ok && begin_reading(&reading, &coverage, err) && apply_file(&reading, err);
    event_file_close(file);
    ok = end_reading(&reading, ok, err);
    coverage_free(&coverage);
    return ok;
}

static bool apply_filled(Reading *reading, Error *err)
{
    bool ok = apply_slice(reading, take_slice(reading), err);
    show_progress(reading);
    return ok;
}

static bool take_message(void *context, const Message *message, Error *err)
{
    Reading *reading = context;
    if (decode(reading, message, err))
        return !is_slice_full(reading) || apply_filled(reading, err);
    Error earlier = { 0 }; /* the error of an earlier event is reported instead */
    if (!apply_filled(reading, &earlier))
        error_move(err, &earlier);
    return false;
}

static bool apply_range(Reading *reading, BlockingReader *reader, Error *err)
{
    const Offsets *until = &reading->coverage.until;
    reading->total = offsets_distance(&reading->from, until);
    reading->source->partition_count = until->count + reading->source->partitions.is_set;
    bool ok;
    do {
        error_clear(err);
        reading->must_reread = false;
        start_slice(reading, reading->steps->event_count);
        ok = blocking_reader_read_mapped(reader, &reading->source->partitions, &reading->next,
                                         until, take_message, reading, err) &&
             apply_filled(reading, err);
    } while (reading->must_reread);
    return ok;
}

bool replayed_source_read_range(ReplayedSource *source, Steps *steps, BlockingReader *reader,
                                const TopicRange *range, Error *err)
{
    Reading reading = { .source = source, .steps = steps };
    bool ok = begin_reading(&reading, &range->coverage, err) && apply_range(&reading, reader, err);
    return end_reading(&reading, ok, err);
}
