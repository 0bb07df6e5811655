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
    ThreadPool *pool; /* the caller's thread is one of its threads */
    Wakeup wakeup;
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

/* New ids are given out in the order in which values come, and only one thread keeps that order. */
static size_t choose_thread_count(const ReplayOptions *options, const bool *needed)
{
    for (size_t i = 0; i < options->project->table_count; i++) {
        if (needed[i] && options->project->tables[i].def.mappings.count)
            return 1;
    }
    return options->threads;
}

static void open_dataflow(Replay *replay)
{
    const Project *project = replay->options.project;
    Arena *arena = &replay->arena;
    const bool *needed = replay_needed(arena, &replay->options);
    replay->pool = thread_pool_new(choose_thread_count(&replay->options, needed));
    thread_pool_enter(replay->pool);
    wakeup_init(&replay->wakeup);
    dataflow_init(&replay->dataflow,
                  &(DataflowOptions){ .store = replay->store,
                                      .pool = replay->pool,
                                      .wakeup = &replay->wakeup,
                                      .spill_dir = replay->options.spool_dir,
                                      .memory_budget = replay->options.memory_budget,
                                      .has_ids_at_hand = true });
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
    thread_pool_leave(replay->pool);
    dataflow_close(&replay->dataflow);
    steps_free(&replay->steps);
    dataflow_free(&replay->dataflow);
    for (size_t i = 0; i < replay->options.project->source_count; i++)
        replayed_source_close(&replay->sources[i]);
    thread_pool_free(replay->pool);
    wakeup_destroy(&replay->wakeup);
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
    size_t count = table_node_failures(node, LOGGED_FAILURES, arena, &rows);
    for (size_t i = 0; i < count; i++)
        log_write(LOG_WARNING, "table \"%s\": skipped row %s: %s", name, rows[i].row,
                  rows[i].message);
    uint64_t unlisted = table_node_failure_count(node) - count;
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
        } else if (!table_node_check_failing_rows(node, err)) {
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
    return row_cursor_of(&replayed->output);
}

bool replay_check(Replay *replay, Error *err)
{
    for (size_t i = 0; i < replay->dataflow.table_count; i++) {
        const TableNode *node = replay->dataflow.tables[i];
        if (node->backlog.failure) {
            error_copy(err, node->backlog.failure);
            error_context(err, "table \"%s\"", node->spec->def.name.display);
            return false;
        }
    }
    return store_check(replay->store, err);
}
