/*
 * Reads the upstream catalogs every few seconds, and gives each source what they say about its
 * tables. Each database is read by itself, so that one that is down does not hide the others.
 * While no events come, it also asks whether the connector is running.
 */
#include "connector_signs.h"
#include "engine/source/missing_topic.h"
#include "engine/source/source_repair.h"
#include "freshet/base/clock.h"
#include "freshet/base/log.h"
#include "freshet/types/named.h"
#include "source_call.h"
#include "upstream_task.h"

enum { INTERVAL_MS = 2000, RETRY_MS = 200, CONNECTOR_GRACE_MS = 60 * 1000 };

/* What is kept for a database between its readings. */
typedef struct DatabaseWatch {
    Error logged;         /* the last error that went to the log */
    int64_t newest_at_ms; /* of its connector's events */
    int64_t stopped_ms;   /* since when its connector has not been running; or 0 */
} DatabaseWatch;

/* One reading of one database. */
typedef struct CatalogReading {
    EngineCall call;
    UpstreamTask *task;
    const UpstreamConfig *config;
    DatabaseWatch *watch;
    int64_t newest_at_ms;
    Arena arena;
    SourceCall *sources;
    const SourceDef **defs;
    bool *was_at_label; /* before the reading, the source had stopped at an unknown enum label */
    TableFacts *facts;
    size_t count;
    Error outage;
} CatalogReading;

typedef struct ReadingDueCall {
    EngineCall call;
    int64_t due_ms;
} ReadingDueCall;

/* Tables wait for the first reading after a graph is opened, so that one is due at once. */
static bool step_await_due(EngineCall *call, Engine *engine, Error *err)
{
    (void)err;
    for (size_t i = 0; i < engine->graph->source_count; i++) {
        const UpstreamStatus *status = &engine->graph->sources[i].upstream;
        if (status->config && !status->has_facts && !error_is_set(&status->outage))
            return true;
    }
    return clock_steady_ms() >= ((ReadingDueCall *)call)->due_ms;
}

static bool step_list_sources(EngineCall *call, Engine *engine, Error *err)
{
    (void)err;
    CatalogReading *reading = (CatalogReading *)call;
    const Graph *graph = engine->graph;
    reading->newest_at_ms = connector_newest_event_at_ms(graph, reading->config);
    reading->sources = ARENA_NEW(&reading->arena, SourceCall, graph->source_count);
    reading->defs = ARENA_NEW(&reading->arena, const SourceDef *, graph->source_count);
    reading->was_at_label = ARENA_NEW(&reading->arena, bool, graph->source_count);
    reading->facts = ARENA_NEW(&reading->arena, TableFacts, graph->source_count);
    for (const Source *source = graph->sources; source < graph->sources + graph->source_count;
         source++) {
        if (source->upstream.config != reading->config)
            continue;
        reading->sources[reading->count] =
            source_call_of(reading->task->options.calls, graph, source);
        reading->was_at_label[reading->count] = source_has_stopped_at_label(source);
        reading->defs[reading->count++] = source->def;
    }
    return true;
}

/*
 * The column's enum, if it lacks an upstream label or has them in another order; or NULL. It may
 * have more labels, since older rows and events can have those.
 */
static const NamedType *outdated_enum(const SourceDef *def, const EnumLabels *upstream)
{
    Type type = def->schema.columns[upstream->column].type;
    if (!type_is_enum(type.id))
        return NULL;
    const NamedType *declared = type_definition(type);
    size_t found = 0;
    for (size_t i = 0; i < declared->label_count && found < upstream->count; i++)
        found += strcmp(declared->labels[i], upstream->labels[found]) == 0;
    return found == upstream->count ? NULL : declared;
}

static bool has_outdated_enum(const SourceDef *def, const TableFacts *facts)
{
    for (size_t i = 0; i < facts->enum_count; i++) {
        if (outdated_enum(def, &facts->enums[i]))
            return true;
    }
    return false;
}

static void take_facts(Source *source, TableFacts *facts, bool was_at_label,
                       WorkerRequests *requests)
{
    UpstreamStatus *status = &source->upstream;
    const char *name = source->def->name.display;
    if (error_is_set(&facts->obstacle) && !error_is_set(&status->obstacle))
        log_error(LOG_WARNING, &facts->obstacle,
                  "source \"%s\": cannot compare it with the upstream database", name);
    if (source->topic.is_assumed && !facts->is_empty && !facts->unreported_writes)
        facts->unreported_writes = "its table has rows but no topic";

    uint64_t change_count = status->change_count;
    upstream_status_take_facts(status, source->def, facts, source->node.mirror);
    upstream_status_set_obsolete_label(status,
                                       was_at_label && !has_outdated_enum(source->def, facts));
    if (status->change_count != change_count) {
        requests_set_checkpoint(requests, true);
        requests_set_report(requests, true);
    }
    if (facts->is_empty && upstream_status_can_ask(status) && source_lacks_topic(source))
        source_confirm_empty(source);
}

static bool step_take_reading(EngineCall *call, Engine *engine, Error *err)
{
    (void)err;
    CatalogReading *reading = (CatalogReading *)call;
    int64_t stopped_ms = reading->watch->stopped_ms;
    int64_t silence_ms = engine->config->kafka.max_silence_ms;
    int64_t grace_ms = silence_ms ? MIN(silence_ms, CONNECTOR_GRACE_MS) : CONNECTOR_GRACE_MS;
    bool is_stopped = stopped_ms && clock_steady_ms() >= stopped_ms + grace_ms;
    for (size_t i = 0; i < reading->count; i++) {
        Source *source = source_call_find(&reading->sources[i], engine->graph);
        if (source)
            upstream_status_set_connector_stopped(&source->upstream, is_stopped);
        if (source && error_is_set(&reading->outage))
            upstream_status_note_outage(&source->upstream, &reading->outage, clock_steady_ms());
        else if (source)
            take_facts(source, &reading->facts[i], reading->was_at_label[i], engine->requests);
    }
    return true;
}

typedef struct FollowFailureCall {
    SourceCall call;
    const Error *cause;
} FollowFailureCall;

static void step_note_failure(SourceCall *call, Engine *engine, Source *source, Error *err)
{
    (void)engine, (void)err;
    upstream_status_set_problem(&source->upstream, ((FollowFailureCall *)call)->cause);
}

static bool follow_enum(const UpstreamTaskOptions *options, const SourceCall *source,
                        const NamedType *declared, const EnumLabels *upstream, Error *err)
{
    if (options->follow_enum(options->follow_context, declared->schema, declared->name,
                             upstream->labels, upstream->count, err))
        return true;
    Error interruption = { 0 };
    source_call_run(&(FollowFailureCall){ *source, err }.call, step_note_failure, &interruption);
    error_clear(&interruption);
    return false;
}

/* Following an enum replaces the graph, so any other is left to the reading that comes next. */
static bool follow_an_enum(const CatalogReading *reading, Error *err)
{
    const UpstreamTaskOptions *options = &reading->task->options;
    for (size_t i = 0; i < reading->count; i++) {
        const TableFacts *facts = &reading->facts[i];
        for (size_t n = 0; n < facts->enum_count; n++) {
            const EnumLabels *upstream = &facts->enums[n];
            const NamedType *declared = outdated_enum(reading->defs[i], upstream);
            if (declared)
                return follow_enum(options, &reading->sources[i], declared, upstream, err);
        }
    }
    return true;
}

static bool run_call(CatalogReading *reading, bool (*step)(EngineCall *, Engine *, Error *),
                     Error *err)
{
    reading->call = (EngineCall){ .step = step };
    return engine_calls_send(reading->task->options.calls, &reading->call, err);
}

/* An event outweighs the other signs, since the idle slots may be those of other programs. */
static void watch_connector(const CatalogReading *reading)
{
    DatabaseWatch *watch = reading->watch;
    UpstreamTask *task = reading->task;
    LogProgress progress;
    Error ignored = { 0 };
    bool is_stopped =
        reading->newest_at_ms == watch->newest_at_ms &&
        databases_read_progress(task->databases, reading->defs[0], &progress, &ignored) &&
        connector_seems_stopped(reading->config, &progress, &task->thread.stopping);
    if (!is_stopped || !watch->stopped_ms)
        watch->stopped_ms = is_stopped ? clock_steady_ms() : 0;
    watch->newest_at_ms = reading->newest_at_ms;
    error_clear(&ignored);
}

static void log_if_new(Error *logged, const Error *err, const char *what)
{
    if (error_is_set(err) && (!error_is_set(logged) || strcmp(logged->message, err->message) != 0))
        log_error(LOG_WARNING, err, "%s", what);
    error_copy(logged, err);
}

static void read_database(UpstreamTask *task, const UpstreamConfig *config, DatabaseWatch *watch)
{
    CatalogReading reading = { .task = task, .config = config, .watch = watch };
    Error err = { 0 };
    if (run_call(&reading, step_list_sources, &err) && reading.count) {
        bool has_answer = table_facts_read(task->databases, reading.defs, reading.count,
                                           &reading.arena, reading.facts, &reading.outage);
        bool is_taken = run_call(&reading, step_take_reading, &err);
        if (is_taken && has_answer)
            follow_an_enum(&reading, &err);
        if (has_answer)
            watch_connector(&reading);
        if (is_taken && !error_is(&err, SQLSTATE_SHUTTING_DOWN))
            log_if_new(&watch->logged, has_answer ? &err : &reading.outage,
                       has_answer ? "cannot follow the labels of an upstream enum"
                                  : "cannot read the upstream database");
    }
    for (size_t i = 0; i < reading.count; i++) {
        table_facts_clear(&reading.facts[i]);
        source_call_release(&reading.sources[i]);
    }
    error_clear(&err);
    error_clear(&reading.outage);
    arena_free(&reading.arena);
}

void catalog_watch_run(void *context)
{
    UpstreamTask *task = context;
    const UpstreamConfigs *configs = task->options.configs;
    Arena arena = { 0 };
    DatabaseWatch *watches = ARENA_NEW(&arena, DatabaseWatch, configs->count);
    Error err = { 0 };
    for (int64_t due_ms = 0; !task->thread.stopping; error_clear(&err)) {
        ReadingDueCall due = { { .step = step_await_due, .is_patient = true }, due_ms };
        if (!engine_calls_send(task->options.calls, &due.call, &err)) {
            background_wait(&task->thread, clock_steady_ms() + RETRY_MS);
            continue;
        }
        for (size_t i = 0; i < configs->count; i++)
            read_database(task, &configs->items[i], &watches[i]);
        due_ms = clock_steady_ms() + INTERVAL_MS;
    }
    for (size_t i = 0; i < configs->count; i++)
        error_clear(&watches[i].logged);
    arena_free(&arena);
}
