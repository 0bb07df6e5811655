/*
 * Sets up a dataflow on a private store, with the project's sources and the tables that are needed.
 *
 *   input.c ─▶ dataflow ─▶ sorted_rows.c        steps.c says when to build and publish
 */
#include "freshet/engine/replay.h"

#include "doubts.h"
#include "freshet/base/log.h"
#include "freshet/base/memory.h"
#include "freshet/cdc/schema_registry.h"
#include "input.h"
#include "target.h"

enum { LOGGED_FAILURES = 10 };

struct Replay {
    ReplayOptions options;
    Arena arena;
    Store *store;
    Registry *registry;
    Dataflow dataflow;
    ReplayedSource *sources; /* in the order of the project's */
    Steps steps;
};

/* A table comes after those that it reads, so one pass from the last finds them all. */
const bool *replay_needed(Arena *arena, const ReplayOptions *options)
{
    const Project *project = options->project;
    bool *needed = ARENA_NEW(arena, bool, project->table_count);
    for (size_t i = 0; i < options->shown_count; i++)
        needed[options->shown[i] - project->tables] = true;
    for (size_t i = project->table_count; i-- > 0;) {
        const ProjectTable *table = &project->tables[i];
        for (size_t n = 0; needed[i] && n < table->read_count; n++) {
            const ProjectTable *read = project_table_of(project, table->reads[n]);
            if (read)
                needed[read - project->tables] = true;
        }
        for (size_t n = 0; needed[i] && n < table->full_input_count; n++)
            needed[table->full_inputs[n]] = true;
    }
    return needed;
}

static void open_dataflow(Replay *replay)
{
    const Project *project = replay->options.project;
    Arena *arena = &replay->arena;
    const bool *needed = replay_needed(arena, &replay->options);
    size_t needed_count = 0;
    for (size_t i = 0; i < project->table_count; i++)
        needed_count += needed[i];

    dataflow_init(&replay->dataflow, replay->store, needed_count);
    replay->sources = ARENA_NEW(arena, ReplayedSource, project->source_count);
    for (size_t i = 0; i < project->source_count; i++)
        replayed_source_open(&replay->sources[i], &replay->dataflow, &project->sources[i],
                             arena_printf(arena, "source/%zu/", i), replay->registry);
    steps_init(&replay->steps, &replay->options, needed, &replay->dataflow);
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
    open_dataflow(replay);
    if (replay_copy_live_ids(&replay->steps, err))
        return replay;
    replay_free(replay);
    return NULL;
}

void replay_free(Replay *replay)
{
    dataflow_free(&replay->dataflow);
    steps_free(&replay->steps);
    for (size_t i = 0; i < replay->options.project->source_count; i++)
        replayed_source_close(&replay->sources[i]);
    registry_free(replay->registry);
    store_close(replay->store);
    arena_free(&replay->arena);
    free(replay);
}

static ReplayedSource *find_source(const Replay *replay, const SourceDef *def)
{
    return &replay->sources[def - replay->options.project->sources];
}

bool replay_file(Replay *replay, const SourceDef *source, const char *path, Error *err)
{
    return replayed_source_read_file(find_source(replay, source), &replay->steps, path, err);
}

bool replay_range(Replay *replay, BlockingReader *reader, const TopicRange *range, Error *err)
{
    return replayed_source_read_range(find_source(replay, range->source), &replay->steps, reader,
                                      range, err);
}

bool replay_reads(const Replay *replay, const SourceDef *source)
{
    for (size_t t = 0; t < replay->dataflow.table_count; t++) {
        const TableNode *node = replay->dataflow.tables[t];
        for (size_t i = 0; i < node->input_count; i++) {
            if (node->inputs[i].relation == source)
                return true;
        }
    }
    return false;
}

static void log_skipped_rows(const TableNode *node, Arena *arena)
{
    const char *name = node->spec->def.name.display;
    FailingRow *rows;
    size_t count = pipeline_failures(node->pipeline, LOGGED_FAILURES, arena, &rows);
    for (size_t i = 0; i < count; i++)
        log_write(LOG_WARNING, "table \"%s\": skipped row %s: %s", name, rows[i].row,
                  rows[i].message);
    uint64_t unlisted = pipeline_failure_count(node->pipeline) - count;
    if (unlisted)
        log_write(LOG_WARNING, "table \"%s\": skipped %llu more", name,
                  (unsigned long long)unlisted);
}

static bool check_failing_rows(Replay *replay, Error *err)
{
    for (size_t i = 0; i < replay->dataflow.table_count; i++) {
        const TableNode *node = replay->dataflow.tables[i];
        if (node->spec->def.on_error == ON_ERROR_SKIP) {
            log_skipped_rows(node, &replay->arena);
        } else if (!pipeline_check_failing_rows(node->pipeline, err)) {
            error_context(err, "table \"%s\"", node->spec->def.name.display);
            error_hint(err, "on_error = \"skip\" leaves such rows out.");
            return false;
        }
    }
    return true;
}

bool replay_finish(Replay *replay, Error *err)
{
    if (!replay_check_doubts(&replay->steps, err))
        return false;
    steps_finish(&replay->steps);
    return check_failing_rows(replay, err) && replay_check(replay, err) &&
           (!replay->options.replay_tables ||
            replay_use_target(&replay->steps, &replay->arena, err));
}

RowCursor replay_result(Replay *replay, const ProjectTable *table)
{
    const ReplayedTable *replayed = replay->steps.tables;
    while (replayed->node.spec != table)
        replayed++;
    return (RowCursor){ .table = replayed->output.table, .index = replayed->output.rows };
}

bool replay_check(Replay *replay, Error *err)
{
    return store_check(replay->store, err);
}
