/* The same decoder, mirror and pipelines as a worker's, with an index in place of the target. */
#include "freshet/engine/replay.h"

#include "freshet/base/log.h"
#include "freshet/base/memory.h"
#include "freshet/base/progress.h"
#include "freshet/catalog/name.h"
#include "freshet/cdc/decoder.h"
#include "freshet/cdc/mirror.h"
#include "freshet/cdc/registry.h"
#include "freshet/ops/bag.h"
#include "freshet/types/datetime.h"
#include "freshet/types/row.h"
#include "replay_internal.h"

enum { LISTED_FAILURES = 10 };

typedef struct Push {
    Replay *replay;
    const SourceDef *source;
    const Delta *delta;
    Chore chore;
} Push;

/* The chore comes first, since it is likely to take longest. */
static void push_apart(void *context, size_t index)
{
    const Push *push = context;
    if (index > 0)
        pipeline_push(push->replay->apart[index - 1]->pipeline, push->source, push->delta);
    else if (push->chore.run)
        push->chore.run(push->chore.context);
}

static void flush_apart(void *context, size_t index)
{
    const Replay *replay = context;
    pipeline_flush(replay->apart[index]->pipeline);
}

static void run_apart(Replay *replay, size_t count, ThreadPoolTask *task, void *context)
{
    store_pin(replay->store);
    thread_pool_run(replay->team, count, task, context);
    store_unpin(replay->store);
}

static void push_in_turn(Replay *replay, const SourceDef *relation, const Delta *delta)
{
    for (size_t i = 0; i < replay->result_count; i++) {
        if (!replay->results[i].is_apart)
            pipeline_push(replay->results[i].pipeline, relation, delta);
    }
}

void replay_push(Replay *replay, const SourceDef *source, const Delta *delta, Chore chore)
{
    replay->has_changes = true;
    run_apart(replay, replay->apart_count + 1, push_apart, &(Push){ replay, source, delta, chore });
    push_in_turn(replay, source, delta);
}

void result_add(Result *result, const Value *values, int64_t weight)
{
    const Schema *schema = &result->shape->plan->schema;
    Buf *encoded = &result->encoded;
    encoded->len = 0;
    for (size_t column = 0; column < schema->count; column++)
        key_encode(schema->columns[column].type, values[column], encoded);
    size_t order_len = encoded->len;
    row_encode(schema, values, encoded);

    IndexRow row = { .payload = buf_bytes(encoded), .weight = weight };
    row.order = take_bytes(&row.payload, order_len);
    index_add(result->rows, bytes_str(""), &row);
    if (result->changes)
        index_add(result->changes, bytes_str(""), &row);
}

static void take_output(void *context, const Delta *delta)
{
    Result *result = context;
    if (result->is_read)
        push_in_turn(result->replay, result->table->relation, delta);
    for (size_t i = 0; result->rows && i < delta->count; i++) {
        delta_get(delta, i, result->values);
        result_add(result, result->values, delta->weights[i]);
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
    Arena names = { 0 };
    for (size_t i = 0; i < replay->result_count; i++)
        replay->results[i].changes =
            store_index(replay->store, arena_printf(&names, "changes/%zu", i));
    arena_free(&names);
}

static void add_result(Replay *replay, const ProjectTable *table, bool shown)
{
    Arena *arena = &replay->arena;
    const char *prefix = arena_printf(arena, "table/%zu/", replay->result_count);
    Result *result = &replay->results[replay->result_count++];
    *result = (Result){ .replay = replay,
                        .table = table,
                        .shape = table,
                        .is_shown = shown,
                        .values = ARENA_NEW(arena, Value, table->plan->schema.count) };
    for (size_t i = 0; i < table->def.mappings.count; i++) {
        size_t count = replay->mappings.count;
        id_mappings_add(arena, &replay->mappings, table->def.mappings.items[i].name);
        if (replay->mappings.count > count)
            replay->mappings.items[count] = table->def.mappings.items[i];
    }
    if (shown || table->hidden)
        result->rows = store_index(replay->store, arena_printf(arena, "%sresult", prefix));
    result->pipeline = pipeline_new(&(PipelineOptions){ .plan = table->plan,
                                                        .zone = table->def.zone,
                                                        .store = replay->store,
                                                        .prefix = prefix,
                                                        .emit = take_output,
                                                        .context = result });
}

static bool is_shown(const ReplayOptions *options, const ProjectTable *table)
{
    for (size_t i = 0; i < options->shown_count; i++) {
        if (options->shown[i] == table)
            return true;
    }
    return false;
}

const bool *replay_needed(Arena *arena, const ReplayOptions *options)
{
    const Project *project = options->project;
    bool *needed = ARENA_NEW(arena, bool, project->table_count);
    for (size_t i = project->table_count; i-- > 0;) {
        const ProjectTable *table = &project->tables[i];
        needed[i] |= is_shown(options, table);
        for (size_t n = 0; needed[i] && n < table->read_count; n++) {
            const ProjectTable *read = project_table_of(project, table->reads[n]);
            if (read)
                needed[read - project->tables] = true;
        }
        for (size_t n = 0; needed[i] && n < table->follow_count; n++)
            needed[table->follows[n]] = true;
    }
    return needed;
}

static void add_results(Replay *replay)
{
    const Project *project = replay->options.project;
    const bool *needed = replay_needed(&replay->arena, &replay->options);
    replay->results = ARENA_NEW(&replay->arena, Result, project->table_count);
    for (size_t i = 0; i < project->table_count; i++) {
        if (needed[i])
            add_result(replay, &project->tables[i],
                       is_shown(&replay->options, &project->tables[i]));
    }
}

bool replay_reads(const Replay *replay, const SourceDef *source)
{
    for (size_t i = 0; i < replay->result_count; i++) {
        const ProjectTable *table = replay->results[i].table;
        for (size_t n = 0; n < table->read_count; n++) {
            if (table->reads[n] == source)
                return true;
        }
    }
    return false;
}

static void form_team(Replay *replay)
{
    for (Result *result = replay->results; result < replay->results + replay->result_count;
         result++) {
        const ProjectTable *table = result->table;
        result->is_read = table->relation && replay_reads(replay, table->relation);
        result->is_apart =
            !result->is_read && !table->def.mappings.count && pipeline_is_modest(result->pipeline);
        for (size_t i = 0; i < table->read_count; i++)
            result->is_apart &= !project_table_of(replay->options.project, table->reads[i]);
        if (result->is_apart)
            *ARENA_PUSH(&replay->arena, replay->apart, replay->apart_count) = result;
    }
    replay->team = thread_pool_new(replay->apart_count + 1);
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
    form_team(replay);
    start_changes(replay);
    if (replay_copy_ids(replay, err))
        return replay;
    replay_free(replay);
    return NULL;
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
        offsets_free(&replay->inputs[i]->reached);
    }
    thread_pool_free(replay->team);
    registry_free(replay->registry);
    store_close(replay->store);
    for (size_t i = 0; i < COUNT_OF(replay->slices); i++)
        arena_free(&replay->slices[i].arena);
    arena_free(&replay->brief);
    arena_free(&replay->arena);
    free(replay);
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
    replay->has_changes = false;
    move_clock(replay);
    run_apart(replay, replay->apart_count, flush_apart, replay);
    for (Result *result = replay->results; result < replay->results + replay->result_count;
         result++) {
        do
            pipeline_flush(result->pipeline);
        while (replay_supply_ids(replay, result->pipeline));
        if (options->on_step && result->is_shown)
            options->on_step(options->context, replay->steps,
                             (RowCursor){ .table = result->table, .index = result->changes });
    }
    start_changes(replay);
}

void replay_advance(Replay *replay, const Event *events, size_t count)
{
    replay->events += count;
    for (size_t i = 0; i < count; i++)
        replay->newest_ms = MAX(replay->newest_ms, events[i].time_ms);
    for (size_t i = 0; i < replay->result_count; i++)
        replay_supply_ids(replay, replay->results[i].pipeline);
    if (count && replay->events % replay->options.step_events == 0)
        end_step(replay);
    store_maintain(replay->store, false);
}

static void log_skipped(Replay *replay, const Result *result)
{
    const char *name = result->table->def.name.display;
    FailingRow *rows;
    size_t count = pipeline_failures(result->pipeline, LISTED_FAILURES, &replay->brief, &rows);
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
    if (!replay_settle(replay, err))
        return false;
    if (replay->events == 0 || replay->events % replay->options.step_events || replay->has_changes)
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
    return replay_check(replay, err) &&
           (!replay->options.scratch || replay_use_target(replay, err));
}

RowCursor replay_result(Replay *replay, const ProjectTable *table)
{
    const Result *result = replay->results;
    while (result->table != table)
        result++;
    return (RowCursor){ .table = result->shape, .index = result->rows };
}

bool replay_check(Replay *replay, Error *err)
{
    return store_check(replay->store, err);
}
