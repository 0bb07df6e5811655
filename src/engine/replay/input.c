/* Where a replay's events come from: files, or a range of the topics. */
#include "engine/read/reader.h"
#include "freshet/base/log.h"
#include "freshet/cdc/event_file.h"
#include "freshet/cdc/recording.h"
#include "freshet/cdc/registry.h"
#include "replay_internal.h"

enum { LISTED_SKIPS = 10 };

typedef struct Pass {
    Input *input;
    const char *path;      /* NULL for a topic */
    const json_t *heading; /* of a recording of rows; or NULL */
    EventFile *file;
    bool has_ended; /* the file, at its end or at... */
    Error fault;    /* ...this, which comes after the faults of earlier events */
    Slice *filling;
    uint64_t total; /* of a topic's events */
    uint64_t done;

    const Coverage *coverage;
    Offsets from, next; /* without partitions unless the coverage has them */
    bool has_gaps;
    bool rewinds; /* a keyless source asks to have the other partitions of a topic read again */
} Pass;

static void take_changes(void *context, const Delta *delta, const uint64_t *places)
{
    (void)places;
    const Input *input = context;
    replay_push(input->replay, input->source, delta, input->chore);
}

Input *replay_find_input(const Replay *replay, const SourceDef *source)
{
    for (size_t i = 0; i < replay->input_count; i++) {
        if (replay->inputs[i]->source == source)
            return replay->inputs[i];
    }
    return NULL;
}

static Input *input_for(Replay *replay, const SourceDef *source)
{
    Input *found = replay_find_input(replay, source);
    if (found)
        return found;
    Arena *arena = &replay->arena;
    Input *input = ARENA_NEW(arena, Input, 1);
    MirrorOptions mirror = { .source = source,
                             .store = replay->store,
                             .prefix = arena_printf(arena, "source/%zu/", replay->input_count),
                             .emit = take_changes,
                             .context = input };
    *input =
        (Input){ .replay = replay,
                 .source = source,
                 .decoder = decoder_new(source, (DecoderOptions){ .registry = replay->registry }),
                 .mirror = mirror_new(&mirror) };
    return *ARENA_PUSH(arena, replay->inputs, replay->input_count) = input;
}

/* Says where the event at that place in the slice came from. */
static void locate(const Pass *pass, const Slice *slice, size_t place, Error *err)
{
    const Input *input = pass->input;
    if (pass->path)
        error_context(err, "%s:%llu: source \"%s\"", pass->path,
                      (unsigned long long)slice->lines[place], input->source->name.display);
    else
        reader_blame(err, input->source, slice->events[place].partition,
                     slice->events[place].offset);
}

/* Returns whether the event may be skipped. */
static bool blame(Pass *pass, const Slice *slice, size_t place, Error *err)
{
    Input *input = pass->input;
    locate(pass, slice, place, err);
    if (!input->source->tolerates_errors || registry_is_awaited(err))
        return false;
    if (input->skipped++ < LISTED_SKIPS)
        log_error(LOG_WARNING, err, "skipped an event");
    error_clear(err);
    return true;
}

static bool ask_rewind(Pass *pass, const Slice *slice, size_t place, Error *err)
{
    size_t kept = (size_t)slice->events[place].partition;
    for (size_t i = 0; i < pass->next.count; i++)
        pass->next.next[i] = i == kept ? pass->next.next[i] : pass->from.next[i];
    pass->rewinds = !pass->path;
    error_fill(err, SQLSTATE_DATA_EXCEPTION,
               "this TRUNCATE or snapshot of a keyless source comes after rows that followed it");
    error_hint(err, "Put the events in the order of the source's log.");
    locate(pass, slice, place, err);
    return false;
}

static void show_progress(Pass *pass)
{
    Replay *replay = pass->input->replay;
    uint64_t done = pass->done, total = pass->total;
    if (pass->file)
        event_file_progress(pass->file, &done, &total);
    if (!replay->options.on_step)
        progress_update(&replay->progress, total ? MIN((double)done / (double)total, 1) : -1,
                        replay->events);
}

static void start_slice(Pass *pass, Slice *slice, uint64_t before)
{
    arena_reset(&slice->arena);
    slice->before = before;
    slice->count = 0;
    pass->filling = slice;
}

static void describe_topic(const Pass *pass)
{
    const Input *input = pass->input;
    mirror_set_topic(input->mirror, (TopicFacts){ .partitions = input->partitions,
                                                  .is_compacted = pass->coverage->is_compacted,
                                                  .lacks_events = input->skipped ||
                                                                  input->replay->options.partial });
}

static void note_offsets(Pass *pass, const Event *events, size_t count)
{
    for (const Event *event = events; event < events + count; event++) {
        if ((size_t)event->partition >= pass->next.count)
            continue;
        pass->has_gaps |= event->offset > pass->next.next[event->partition];
        pass->next.next[event->partition] = event->offset + 1;
    }
}

/* Takes the slice that has been filling, and starts the other. */
static bool apply_slice(Pass *pass, Error *err)
{
    Replay *replay = pass->input->replay;
    Slice *slice = pass->filling;
    start_slice(pass, &replay->slices[slice == replay->slices], replay->events + slice->count);
    bool ok = true;
    describe_topic(pass);
    for (size_t first = 0, applied; ok && first < slice->count; first += applied) {
        Event *events = slice->events + first;
        MirrorOutcome outcome =
            mirror_apply(pass->input->mirror, events, slice->count - first, &applied, err);
        note_offsets(pass, events, applied);
        replay_advance(replay, events, applied);
        if (outcome == MIRROR_REWIND)
            ok = ask_rewind(pass, slice, first + applied - 1, err);
        else if (outcome == MIRROR_FAILED && (ok = blame(pass, slice, first + applied, err)))
            events[applied].op = EVENT_NONE;
    }
    pass->done += slice->count;
    show_progress(pass);
    return ok;
}

static bool decode(Pass *pass, const Message *message, Error *err)
{
    const Input *input = pass->input;
    Slice *slice = pass->filling;
    Event *event = &slice->events[slice->count];
    slice->lines[slice->count] = pass->file ? event_file_line(pass->file) : 0;
    if (!(pass->heading ? recording_read_row(input->source, pass->heading, message->value,
                                             &slice->arena, event, err)
                        : decoder_decode(input->decoder, message, &slice->arena, event, err))) {
        *event = (Event){ .partition = message->partition, .offset = message->offset };
        if (!blame(pass, slice, slice->count, err))
            return false;
    }
    slice->count++;
    return true;
}

static bool slice_is_full(const Pass *pass)
{
    const Slice *slice = pass->filling;
    uint64_t step_events = pass->input->replay->options.step_events;
    return slice->count == SLICE_EVENTS ||
           (slice->count && (slice->before + slice->count) % step_events == 0);
}

static bool take_message(void *context, const Message *message, Error *err)
{
    Pass *pass = context;
    if (decode(pass, message, err))
        return !slice_is_full(pass) || apply_slice(pass, err);
    Error earlier = { 0 }; /* an earlier event's fault comes first */
    if (!apply_slice(pass, &earlier))
        error_move(err, &earlier);
    return false;
}

/* A later range that reaches the topic's end makes up for one that does not. */
static void note_coverage(Pass *pass)
{
    Input *input = pass->input;
    const Coverage *coverage = pass->coverage;
    bool is_thinned =
        coverage->is_compacted && (pass->has_gaps || !offsets_reach(&pass->next, &coverage->until));
    input->is_thinned = (input->is_thinned || is_thinned) && coverage->is_cut_short;
    input->may_lack_deletes |=
        is_thinned && input->reached.count &&
        coverage->time_ms - coverage->delete_retention_ms > input->reached_ms;
    if (coverage->until.count) {
        offsets_copy(&input->reached, &coverage->until);
        input->reached_ms = coverage->time_ms;
    }
    offsets_free(&pass->from);
    offsets_free(&pass->next);
}

static bool finish_pass(Pass *pass, bool ok, Error *err)
{
    Input *input = pass->input;
    note_coverage(pass);
    describe_topic(pass);
    const char *name = input->source->name.display;
    progress_clear(&input->replay->progress);
    input->has_start = true;
    if (input->skipped > LISTED_SKIPS)
        log_write(LOG_WARNING, "source \"%s\": skipped %llu events in all", name,
                  (unsigned long long)input->skipped);
    if (ok && decoder_drift(input->decoder))
        log_write(LOG_WARNING, "source \"%s\" has schema drift: %s", name,
                  decoder_drift(input->decoder));
    if (!ok || mirror_check(input->mirror, err))
        return ok;
    error_context(err, "%s: source \"%s\"", pass->path ? pass->path : input->source->topic, name);
    return false;
}

static bool check_start(const Input *input, const Coverage *coverage, Error *err)
{
    const SourceDef *source = input->source;
    bool lacks_rows = coverage->is_bootstrapped && !input->has_start;
    if (input->replay->options.partial || source->partial_history ||
        (input->has_start && input->reached.count == 0) ||
        (offsets_reach(&input->reached, &coverage->from) && !lacks_rows))
        return true;
    error_fill(err, SQLSTATE_INVALID_PARAMETER,
               "the events of source \"%s\" %s, so rows that last changed before would be missing",
               source->name.display,
               lacks_rows ? "lack what a bootstrap gave it" : "start in mid-topic");
    error_hint(err,
               "Give those with --initial %s=FILE, from freshet record --mirror; or accept it with "
               "--partial.",
               source->name.display);
    return false;
}

/* It leaves out what earlier recordings have covered. */
static bool start_pass(Pass *pass, Error *err)
{
    const Offsets *from = &pass->coverage->from;
    for (size_t i = 0; i < from->count; i++)
        offsets_set(&pass->from, i, MAX(from->next[i], offsets_get(&pass->input->reached, i)));
    offsets_copy(&pass->next, &pass->from);
    return check_start(pass->input, pass->coverage, err);
}

/* Without this, events that the rows hold already would count twice in a keyless source. */
static bool is_covered(const Pass *pass, const Message *message)
{
    return pass->from.count &&
           message->offset < offsets_get(&pass->input->reached, (size_t)message->partition);
}

static void fill_from_file(void *context)
{
    Pass *pass = context;
    for (Message message; !pass->has_ended && !slice_is_full(pass);)
        pass->has_ended = !event_file_next(pass->file, &message, &pass->fault) ||
                          !(is_covered(pass, &message) || decode(pass, &message, &pass->fault));
}

/* The next slice is decoded beside the pipelines, unless a pipe could hold up their results. */
static bool take_file(Pass *pass, Error *err)
{
    Input *input = pass->input;
    uint64_t done, size;
    event_file_progress(pass->file, &done, &size);
    input->chore = (Chore){ size ? fill_from_file : NULL, pass };
    start_slice(pass, input->replay->slices, input->replay->events);
    bool ok;
    do {
        fill_from_file(pass);
        ok = apply_slice(pass, err);
    } while (ok && (pass->filling->count || !pass->has_ended));
    input->chore = (Chore){ 0 };
    if (ok && error_is_set(&pass->fault))
        error_move(err, &pass->fault);
    error_clear(&pass->fault);
    return !error_is_set(err);
}

bool replay_file(Replay *replay, const SourceDef *source, const char *path, Error *err)
{
    Pass pass = { .input = input_for(replay, source),
                  .path = strcmp(path, "-") == 0 ? "standard input" : path,
                  .file = event_file_open(path, err) };
    if (!pass.file)
        return false;
    const json_t *heading = event_file_heading(pass.file);
    pass.heading = json_object_get(heading, "columns") ? heading : NULL;
    Coverage coverage;
    recording_read_coverage(heading, &coverage);
    pass.coverage = &coverage;
    bool ok = start_pass(&pass, err) && take_file(&pass, err);
    event_file_close(pass.file);
    ok = finish_pass(&pass, ok, err);
    coverage_free(&coverage);
    return ok;
}

static bool take_range(Pass *pass, Browser *browser, Error *err)
{
    Replay *replay = pass->input->replay;
    const Offsets *until = &pass->coverage->until;
    pass->total = offsets_distance(&pass->from, until);
    pass->input->partitions = until->count;
    bool ok;
    do {
        error_clear(err);
        pass->rewinds = false;
        start_slice(pass, replay->slices, replay->events);
        ok = browser_read(browser, pass->input->source->topic, &pass->next, until, take_message,
                          pass, err) &&
             apply_slice(pass, err);
    } while (pass->rewinds);
    return ok;
}

bool replay_range(Replay *replay, Browser *browser, const Range *range, Error *err)
{
    Pass pass = { .input = input_for(replay, range->source), .coverage = &range->coverage };
    return finish_pass(&pass, start_pass(&pass, err) && take_range(&pass, browser, err), err);
}
