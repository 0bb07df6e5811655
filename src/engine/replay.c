/* The same decoder, mirror and pipelines as a worker's, with an index in place of the target. */
#include "freshet/engine/replay.h"

#include "freshet/base/log.h"
#include "freshet/base/memory.h"
#include "freshet/base/progress.h"
#include "freshet/cdc/decoder.h"
#include "freshet/cdc/event_file.h"
#include "freshet/cdc/mirror.h"
#include "freshet/cdc/registry.h"
#include "freshet/ops/bag.h"
#include "freshet/ops/ids.h"
#include "freshet/types/datetime.h"
#include "freshet/types/row.h"

enum { SLICE_EVENTS = 1024, LISTED_FAILURES = 10 };

typedef struct Result {
    Replay *replay;
    const ProjectTable *table;
    Pipeline *pipeline;
    Index *rows;    /* NULL for a table that is there only for others to read */
    Index *changes; /* of this step; NULL unless wanted */
    Buf encoded;
} Result;

typedef struct Input {
    Replay *replay;
    const SourceDef *source;
    Decoder *decoder;
    Mirror *mirror;
} Input;

struct Replay {
    ReplayOptions options;
    Arena arena;
    Store *store;
    Registry *registry;
    Result *results; /* each after those that it reads */
    size_t result_count;
    int64_t newest_ms;
    int64_t clock_us;
    Input **inputs;
    size_t input_count;
    uint64_t steps;
    uint64_t events;
    Progress progress;

    Arena slice_arena;
    Event slice[SLICE_EVENTS];
    uint64_t lines[SLICE_EVENTS];
};

static void push_to_readers(Replay *replay, const SourceDef *relation, const Delta *delta)
{
    for (size_t i = 0; i < replay->result_count; i++)
        pipeline_push(replay->results[i].pipeline, relation, delta);
}

static void take_output(void *context, const Delta *delta)
{
    Result *result = context;
    push_to_readers(result->replay, result->table->relation, delta);
    const Schema *schema = &result->table->plan->schema;
    Buf *encoded = &result->encoded;
    for (size_t i = 0; result->rows && i < delta->count; i++) {
        encoded->len = 0;
        for (size_t column = 0; column < schema->count; column++)
            key_encode(schema->columns[column].type, delta->columns[column][i], encoded);
        size_t order_len = encoded->len;
        delta_encode(delta, schema, i, encoded);
        IndexRow row = { .payload = buf_bytes(encoded), .weight = delta->weights[i] };
        row.order = take_bytes(&row.payload, order_len);
        index_add(result->rows, bytes_str(""), &row);
        if (result->changes)
            index_add(result->changes, bytes_str(""), &row);
    }
}

bool row_cursor_next(RowCursor *cursor, Value *row, int64_t *weight)
{
    IndexSeek seek = cursor->started ? INDEX_AFTER : INDEX_FIRST;
    cursor->started = true;
    if (!index_seek(cursor->index, bytes_str(""), seek, &cursor->at))
        return false;
    row_decode(&cursor->table->plan->schema, cursor->at.payload, row);
    *weight = cursor->at.weight;
    return true;
}

static void start_changes(Replay *replay)
{
    if (!replay->options.on_step)
        return;
    store_drop(replay->store, "changes/");
    for (size_t i = 0; i < replay->result_count; i++)
        replay->results[i].changes =
            store_index(replay->store, arena_printf(&replay->slice_arena, "changes/%zu", i));
}

static void add_result(Replay *replay, const ProjectTable *table, bool shown)
{
    Arena *arena = &replay->arena;
    const char *prefix = arena_printf(arena, "table/%zu/", replay->result_count);
    Result *result = &replay->results[replay->result_count++];
    *result = (Result){ .replay = replay, .table = table };
    if (shown)
        result->rows = store_index(replay->store, arena_printf(arena, "%sresult", prefix));
    result->pipeline = pipeline_new(&(PipelineOptions){ .plan = table->plan,
                                                        .zone = table->def.zone,
                                                        .store = replay->store,
                                                        .prefix = prefix,
                                                        .emit = take_output,
                                                        .context = result });
}

static void add_results(Replay *replay)
{
    const Project *project = replay->options.project;
    const ProjectTable *only = replay->options.only;
    bool *needed = ARENA_NEW(&replay->arena, bool, project->table_count);
    for (size_t i = project->table_count; i-- > 0;) {
        const ProjectTable *table = &project->tables[i];
        needed[i] |= !only || table == only;
        for (size_t n = 0; needed[i] && n < table->read_count; n++) {
            const ProjectTable *read = project_table_of(project, table->reads[n]);
            if (read)
                needed[read - project->tables] = true;
        }
    }
    replay->results = ARENA_NEW(&replay->arena, Result, project->table_count);
    for (size_t i = 0; i < project->table_count; i++) {
        if (needed[i])
            add_result(replay, &project->tables[i], !only || &project->tables[i] == only);
    }
}

Replay *replay_new(const ReplayOptions *options, Error *err)
{
    Store *store = store_open(&(StoreOptions){ .memory_budget = options->memory_budget }, err);
    if (!store)
        return NULL;
    Replay *replay = MEM_NEW(Replay, 1);
    replay->options = *options;
    replay->store = store;
    replay->registry = registry_new(&(RegistryOptions){ .config = options->registry });
    replay->progress.label = "replaying";
    add_results(replay);
    start_changes(replay);
    return replay;
}

void replay_free(Replay *replay)
{
    for (size_t i = 0; i < replay->result_count; i++) {
        pipeline_free(replay->results[i].pipeline);
        buf_free(&replay->results[i].encoded);
    }
    for (size_t i = 0; i < replay->input_count; i++) {
        decoder_free(replay->inputs[i]->decoder);
        mirror_free(replay->inputs[i]->mirror);
    }
    registry_free(replay->registry);
    store_close(replay->store);
    arena_free(&replay->slice_arena);
    arena_free(&replay->arena);
    free(replay);
}

static void take_changes(void *context, const Delta *delta, const uint64_t *places)
{
    (void)places;
    const Input *input = context;
    push_to_readers(input->replay, input->source, delta);
}

static Input *input_for(Replay *replay, const SourceDef *source)
{
    for (size_t i = 0; i < replay->input_count; i++) {
        if (replay->inputs[i]->source == source)
            return replay->inputs[i];
    }
    Arena *arena = &replay->arena;
    Input *input = ARENA_NEW(arena, Input, 1);
    MirrorOptions mirror = { .source = source,
                             .store = replay->store,
                             .prefix = arena_printf(arena, "source/%zu/", replay->input_count),
                             .emit = take_changes,
                             .context = input };
    *input = (Input){ replay, source,
                      decoder_new(source, (DecoderOptions){ .registry = replay->registry }),
                      mirror_new(&mirror) };
    return *ARENA_PUSH(arena, replay->inputs, replay->input_count) = input;
}

/* Replay's own mappings: each counts from 1, in the order in which values are met. */
static void give_id(Replay *replay, IdEntry *entry, Arena *arena, Buf *scratch)
{
    Map *mapping =
        store_map(replay->store, arena_printf(arena, "ids/%.*s", BYTES_ARGS(entry->mapping)));
    MapKey key = map_key(mapping, entry->value);
    Bytes stored;
    if (map_get(mapping, &key, &stored)) {
        entry->id = take_signed(&stored);
    } else {
        entry->id = (int64_t)map_count(mapping) + 1;
        count_add_stored(mapping, &key, entry->id, scratch);
    }
}

/* Returns whether any were wanted. */
static bool supply_ids(Replay *replay, Pipeline *pipeline)
{
    Arena arena = { 0 };
    Buf scratch = { 0 };
    bool any = false;
    IdEntry *entries;
    while (pipeline_wanted_count(pipeline)) {
        size_t count = pipeline_wanted_ids(pipeline, SLICE_EVENTS, &arena, &entries);
        for (size_t i = 0; i < count; i++)
            give_id(replay, &entries[i], &arena, &scratch);
        pipeline_supply_ids(pipeline, entries, count);
        arena_reset(&arena);
        any = true;
    }
    arena_free(&arena);
    buf_free(&scratch);
    return any;
}

static void move_clock(Replay *replay)
{
    const int64_t latest_ms = INT64_C(253402300800000); /* the year 10000 */
    const int64_t *fixed_us = replay->options.now_us;
    int64_t now_us =
        fixed_us ? *fixed_us : MIN(replay->newest_ms, latest_ms) * 1000 - UNIX_EPOCH_US;
    if (replay->steps > 1 && now_us == replay->clock_us)
        return;
    for (size_t i = 0; i < replay->result_count; i++)
        pipeline_move_clock(replay->results[i].pipeline,
                            replay->steps > 1 ? replay->clock_us : NO_CLOCK, now_us);
    replay->clock_us = now_us;
}

static void end_step(Replay *replay)
{
    const ReplayOptions *options = &replay->options;
    replay->steps++;
    move_clock(replay);
    for (Result *result = replay->results; result < replay->results + replay->result_count;
         result++) {
        do
            pipeline_flush(result->pipeline);
        while (supply_ids(replay, result->pipeline));
        if (options->on_step && result->rows)
            options->on_step(options->context, replay->steps,
                             (RowCursor){ .table = result->table, .index = result->changes });
    }
    start_changes(replay);
}

/* Decodes up to the end of the step or of the slice. On failure, `*line` says where. */
static size_t read_slice(Input *input, EventFile *file, uint64_t *line, Error *err)
{
    Replay *replay = input->replay;
    size_t step_events = replay->options.step_events;
    size_t wanted = MIN(SLICE_EVENTS, step_events - replay->events % step_events);
    size_t count = 0;
    arena_reset(&replay->slice_arena);
    for (Message message; count < wanted && event_file_next(file, &message, err); count++) {
        replay->lines[count] = event_file_line(file);
        if (!decoder_decode(input->decoder, &message, &replay->slice_arena, &replay->slice[count],
                            err)) {
            *line = replay->lines[count];
            break;
        }
    }
    return count;
}

static void apply_slice(Input *input, size_t count, uint64_t *line, Error *err)
{
    Replay *replay = input->replay;
    size_t applied;
    MirrorOutcome outcome = mirror_apply(input->mirror, replay->slice, count, &applied, err);
    if (outcome == MIRROR_FAILED) {
        *line = replay->lines[applied];
    } else if (outcome == MIRROR_REWIND) {
        *line = replay->lines[applied - 1];
        error_fill(
            err, SQLSTATE_DATA_EXCEPTION,
            "this TRUNCATE or snapshot of a keyless source comes after rows that followed it");
        error_hint(err, "Put the events in the order of the source's log.");
    }
    replay->events += applied;
    for (size_t i = 0; i < applied; i++)
        replay->newest_ms = MAX(replay->newest_ms, replay->slice[i].time_ms);
    for (size_t i = 0; i < replay->result_count; i++)
        supply_ids(replay, replay->results[i].pipeline);
}

bool replay_file(Replay *replay, const SourceDef *source, const char *path, Error *err)
{
    EventFile *file = event_file_open(path, err);
    if (!file)
        return false;
    Input *input = input_for(replay, source);
    uint64_t line = 0;
    for (size_t count; !error_is_set(err) && (count = read_slice(input, file, &line, err));) {
        apply_slice(input, count, &line, err);
        if (replay->events % replay->options.step_events == 0 && !error_is_set(err))
            end_step(replay);
        store_maintain(replay->store, false);

        uint64_t read, total;
        event_file_progress(file, &read, &total);
        if (!replay->options.on_step)
            progress_update(&replay->progress, total ? (double)read / (double)total : -1,
                            replay->events);
    }
    progress_clear(&replay->progress);
    event_file_close(file);
    if (!error_is_set(err) && !mirror_check(input->mirror, err))
        error_context(err, "%s: source \"%s\"", strcmp(path, "-") == 0 ? "stdin" : path,
                      source->name.display);
    if (line)
        error_context(err, "%s:%llu: source \"%s\"", strcmp(path, "-") == 0 ? "stdin" : path,
                      (unsigned long long)line, source->name.display);
    return !error_is_set(err);
}

static void log_skipped(Replay *replay, const Result *result)
{
    const char *name = result->table->def.name.display;
    FailingRow *rows;
    size_t count =
        pipeline_failures(result->pipeline, LISTED_FAILURES, &replay->slice_arena, &rows);
    for (size_t i = 0; i < count; i++)
        log_write(LOG_WARNING, "table \"%s\": skipped row %s: %s", name, rows[i].row,
                  rows[i].message);
    uint64_t unlisted = pipeline_failure_count(result->pipeline) - count;
    if (unlisted)
        log_write(LOG_WARNING, "table \"%s\": skipped %llu more", name,
                  (unsigned long long)unlisted);
}

bool replay_finish(Replay *replay, Error *err)
{
    if (replay->events == 0 || replay->events % replay->options.step_events)
        end_step(replay);
    for (size_t i = 0; i < replay->result_count; i++) {
        const Result *result = &replay->results[i];
        if (result->table->def.on_error == ON_ERROR_SKIP) {
            log_skipped(replay, result);
        } else if (!pipeline_check(result->pipeline, err)) {
            error_context(err, "table \"%s\"", result->table->def.name.display);
            error_hint(err, "on_error = \"skip\" leaves such rows out.");
            return false;
        }
    }
    return replay_check(replay, err);
}

RowCursor replay_result(Replay *replay, const ProjectTable *table)
{
    const Result *result = replay->results;
    while (result->table != table)
        result++;
    return (RowCursor){ .table = table, .index = result->rows };
}

bool replay_check(Replay *replay, Error *err)
{
    return store_check(replay->store, err);
}
