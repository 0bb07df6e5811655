/*
 * Dropping or moving a partition takes an exclusive lock, and new readers queue behind whoever
 * waits for one. So upkeep first looks at who holds the relations. If one of them lingers, it asks
 * for nothing and comes back in the next round; otherwise it waits, but only for LOCK_WAIT.
 */
#include "upkeep.h"

#include <stdatomic.h>

#include "freshet/base/clock.h"
#include "freshet/base/log.h"
#include "freshet/base/memory.h"
#include "partition_set.h"

#define LOCK_WAIT "100ms"

enum { FAREWELL_MS = 3000 };

/* A copy of what a round needs, since definitions can go while it runs. */
typedef struct Subject {
    Name name;
    uint64_t build_id;
    Windows windows;
} Subject;

typedef struct Round {
    Arena arena;
    Subject *subjects;
    size_t count;
} Round;

struct Upkeep {
    Pg pg;
    pthread_t thread;
    Wakeup asked;
    Wakeup ended;
    _Atomic(Round *) next;
    atomic_bool stopping;
    atomic_bool stopped;
};

/* A partition that needs something. */
typedef struct Task {
    const char *storage_name;
    const char *value;
    const char *relation;
    const char *tablespace; /* where it belongs; NULL if it is hot */
    const char *delay;      /* why the last attempt failed, or NULL */
} Task;

/* In the order of their names the parent goes first, as it does for readers. */
static bool begin_exclusive(Pg *pg, const Task *task, bool with_parent, Error *err)
{
    static const char look[] =
        "SELECT freshet.lingering_readers(array_agg(to_regclass(name)::oid)) AS pids,"
        "  string_agg('ONLY ' || name, ', ' ORDER BY relation COLLATE \"C\") AS names "
        "FROM (SELECT relation FROM freshet.pieces WHERE storage_name = $1 AND value = $2"
        "      UNION ALL SELECT $1 WHERE $3) relations, format('freshet_data.%I', relation) name";
    if (!PG_RUN(pg, look, err, task->storage_name, task->value, with_parent ? "t" : "f"))
        return false;
    const char *pids = pg_text(pg, 0, "pids"), *names = pg_text(pg, 0, "names");
    if (pids)
        return error_set(err, SQLSTATE_LOCK_NOT_AVAILABLE, "waiting for the transaction of PID %s",
                         pids);
    return pg_run(pg, "BEGIN", err) &&
           (!with_parent || partitions_lock(pg, task->storage_name, err)) &&
           pg_runf(pg, err, "SET LOCAL lock_timeout = '" LOCK_WAIT "'; LOCK %s", names);
}

/* The retention may have been lengthened since the task was found. */
static bool drop(Pg *pg, const Task *task, Error *err)
{
    static const char is_expired[] =
        "SELECT FROM freshet.periods p JOIN freshet.partitionings w USING (storage_name) "
        "WHERE storage_name = $1 AND value = $2 AND ends_at <= cutoff";
    return begin_exclusive(pg, task, true, err) &&
           PG_RUN(pg, is_expired, err, task->storage_name, task->value) &&
           (!pg_rows(pg) ||
            partition_drop(pg, task->storage_name, task->value, task->relation, err)) &&
           pg_commit(pg, DURABLE_UPKEEP, err);
}

/* Moving gives a piece a new file node, which must not hide that it had been truncated. */
static bool move(Pg *pg, const Task *task, Error *err)
{
    static const char plan[] =
        "SELECT string_agg(format('ALTER TABLE %s SET TABLESPACE %I', file, space), ';') AS moves "
        "FROM freshet.pieces p, to_regclass(format('freshet_data.%I', relation)) AS piece,"
        "  LATERAL (SELECT piece UNION ALL"
        "           SELECT indexrelid FROM pg_index WHERE indrelid = piece) AS files (file),"
        "  coalesce($3, nullif(current_setting('default_tablespace'), ''),"
        "    (SELECT spcname FROM pg_tablespace t JOIN pg_database d ON dattablespace = t.oid"
        "     WHERE datname = current_database())) AS space "
        "WHERE storage_name = $1 AND value = $2 AND node <> 0 AND NOT EXISTS ("
        "  SELECT FROM freshet.lost_pieces WHERE storage_name = $1 AND value = $2)";
    static const char record[] =
        "UPDATE freshet.pieces SET tablespace = $3,"
        "  node = freshet.mark_storage(format('freshet_data.%I', relation)::regclass) "
        "WHERE storage_name = $1 AND value = $2 AND node <> 0";
    if (!begin_exclusive(pg, task, false, err) ||
        !PG_RUN(pg, plan, err, task->storage_name, task->value, task->tablespace))
        return false;
    const char *moves = pg_text(pg, 0, "moves");
    return (!moves || (pg_run(pg, moves, err) && PG_RUN(pg, record, err, task->storage_name,
                                                        task->value, task->tablespace))) &&
           pg_commit(pg, DURABLE_UPKEEP, err);
}

/* For a stale partition that a wider window has made active again. */
static bool release(Pg *pg, const Task *task, Error *err)
{
    return pg_run(pg, "BEGIN", err) && partitions_lock(pg, task->storage_name, err) &&
           partition_release(pg, task->storage_name, task->value, task->relation, &(RowCounts){ 0 },
                             err) &&
           pg_commit(pg, DURABLE_UPKEEP, err);
}

typedef struct Chore {
    const char *verb;
    const char *due; /* SQL about a period, its windows, and the `tablespace` where it belongs */
    bool (*run)(Pg *pg, const Task *task, Error *err);
} Chore;

#define IS_EXPIRED "ends_at <= stored_cutoff"
#define IS_KEPT "(ends_at <= cutoff) IS NOT TRUE"

static const Chore chores[] = {
    { "drop", IS_EXPIRED, drop },
    { "refresh", IS_KEPT " AND stale_since IS NOT NULL AND (starts_at <= active_after) IS NOT TRUE",
      release },
    { "move",
      IS_KEPT " AND EXISTS (SELECT FROM freshet.pieces f WHERE f.storage_name = p.storage_name"
              "  AND f.value = p.value AND node <> 0 AND f.tablespace IS DISTINCT FROM due.space)",
      move },
};

/* A delay is logged when it begins or changes, and stays in freshet.partitions meanwhile. */
static bool note_outcome(Pg *pg, const Subject *subject, const Chore *chore, const Task *task,
                         const Error *failure, Error *err)
{
    const char *delay = NULL;
    if (error_is_set(failure)) {
        delay = arena_printf(&pg->arena, "cannot %s it yet: %s", chore->verb, failure->message);
        if (!pg_run(pg, "ROLLBACK", err))
            return false;
    }
    if (delay == task->delay || (delay && task->delay && strcmp(delay, task->delay) == 0))
        return true;
    if (delay)
        log_write(LOG_WARNING, "table \"%s\", partition \"%s\": %s", subject->name.display,
                  task->value, delay);
    return PG_RUN(
        pg, "UPDATE freshet.periods SET upkeep_delay = $3 WHERE storage_name = $1 AND value = $2",
        err, task->storage_name, task->value, delay);
}

static bool do_chore(Pg *pg, const Subject *subject, const char *storage_name, const Chore *chore,
                     size_t *found, Error *err)
{
    if (!pg_runf(pg, err,
                 "SELECT value, relation, space, upkeep_delay "
                 "FROM freshet.periods p JOIN freshet.partition_windows USING (storage_name),"
                 "  LATERAL (SELECT CASE WHEN ends_at <= hot_after THEN cold_tablespace END)"
                 "    AS due (space) "
                 "WHERE storage_name = %s AND %s ORDER BY value",
                 pg_literal(pg, storage_name), chore->due))
        return false;
    size_t count = pg_rows(pg);
    *found += count;
    Task *tasks = ARENA_NEW(&pg->arena, Task, count);
    for (size_t i = 0; i < count; i++)
        tasks[i] = (Task){ storage_name, pg_text(pg, i, "value"), pg_text(pg, i, "relation"),
                           pg_text(pg, i, "space"), pg_text(pg, i, "upkeep_delay") };

    /* Only users' objects are sure to be in the way of one partition and not of the next. */
    bool ok = true, go_on = true;
    for (size_t i = 0; ok && go_on && i < count; i++) {
        Error failure = { 0 };
        go_on = chore->run(pg, &tasks[i], &failure) || error_is(&failure, SQLSTATE_HAS_DEPENDANTS);
        ok = note_outcome(pg, subject, chore, &tasks[i], &failure, err);
        error_clear(&failure);
    }
    return ok;
}

/* The cutoff is committed before anything is dropped, and written only when it passes a period. */
static bool advance_cutoff(Pg *pg, const char *storage_name, Error *err)
{
    static const char passed[] =
        "SELECT FROM freshet.periods JOIN freshet.partition_windows USING (storage_name) "
        "WHERE storage_name = $1 AND ends_at <= cutoff AND (" IS_EXPIRED ") IS NOT TRUE LIMIT 1";
    return PG_RUN(pg, passed, err, storage_name) &&
           (!pg_rows(pg) || partitions_raise_cutoff(pg, storage_name, err));
}

/* Not a table that another worker has taken, nor the old rows of one that is being built anew. */
static bool keep_table(Pg *pg, const Subject *subject, Error *err)
{
    static const char find[] =
        "SELECT storage_name FROM freshet.publications "
        "WHERE schema_name = $1 AND table_name = $2 AND instance = $3 AND build_id = $4";
    static const char forget_delays[] = "UPDATE freshet.periods SET upkeep_delay = NULL "
                                        "WHERE storage_name = $1 AND upkeep_delay IS NOT NULL";
    if (!pg_connect(pg, err) || !PG_RUN(pg, find, err, subject->name.schema, subject->name.name,
                                        pg->instance, pg_number(pg, (int64_t)subject->build_id)))
        return false;
    if (pg_rows(pg) == 0)
        return true;
    const char *storage_name = pg_text(pg, 0, "storage_name");
    size_t found = 0;
    bool ok = windows_store(pg, storage_name, &subject->windows, err) &&
              advance_cutoff(pg, storage_name, err);
    for (size_t i = 0; ok && i < COUNT_OF(chores); i++)
        ok = do_chore(pg, subject, storage_name, &chores[i], &found, err);
    return ok && (found || PG_RUN(pg, forget_delays, err, storage_name));
}

static void round_free(Round *round)
{
    if (round)
        arena_free(&round->arena);
    free(round);
}

/* An outage, or a catalog that is not there, is for the heartbeat to report and to mend. */
static void run_round(Pg *pg, const Round *round)
{
    for (size_t i = 0; i < round->count; i++) {
        Error err = { 0 };
        if (!keep_table(pg, &round->subjects[i], &err) && !target_error_is_transient(&err) &&
            !error_is(&err, SQLSTATE_UNDEFINED_TABLE))
            log_error(LOG_WARNING, &err, "table \"%s\": cannot look after its partitions",
                      round->subjects[i].name.display);
        error_clear(&err);
        pg_finish(pg);
    }
}

static void *upkeep_main(void *context)
{
    Upkeep *upkeep = context;
    for (bool stopping = false; !stopping;) {
        wakeup_wait(&upkeep->asked, NEVER_MS);
        stopping = upkeep->stopping;
        Round *round = atomic_exchange(&upkeep->next, NULL);
        if (round)
            run_round(&upkeep->pg, round);
        round_free(round);
    }
    upkeep->stopped = true;
    wakeup_signal(&upkeep->ended);
    return NULL;
}

Upkeep *upkeep_new(const char *conninfo, const char *worker, const char *instance)
{
    Upkeep *upkeep = MEM_NEW(Upkeep, 1);
    pg_init(&upkeep->pg, conninfo, worker, instance);
    wakeup_init(&upkeep->asked);
    wakeup_init(&upkeep->ended);
    upkeep->thread = thread_start("upkeep", upkeep_main, upkeep);
    return upkeep;
}

void upkeep_free(Upkeep *upkeep)
{
    upkeep->stopping = true;
    wakeup_signal(&upkeep->asked);
    wakeup_wait(&upkeep->ended, clock_steady_ms() + FAREWELL_MS);
    if (!upkeep->stopped)
        pg_interrupt(&upkeep->pg);
    pthread_join(upkeep->thread, NULL);
    pg_destroy(&upkeep->pg);
    wakeup_destroy(&upkeep->asked);
    wakeup_destroy(&upkeep->ended);
    free(upkeep);
}

static const char *copy(Arena *arena, const char *text)
{
    return text ? arena_strdup(arena, text) : NULL;
}

void upkeep_ask(Upkeep *upkeep, const Report *report)
{
    Round *round = MEM_NEW(Round, 1);
    Arena *arena = &round->arena;
    for (size_t i = 0; i < report->table_count; i++) {
        const TargetTable *table = report->tables[i].table;
        if (destination_for(table->def) != &partitioned_destination)
            continue;
        Name name = table->def->name;
        Windows windows = windows_of(table->def);
        *ARENA_PUSH(arena, round->subjects, round->count) = (Subject){
            { copy(arena, name.schema), copy(arena, name.name), copy(arena, name.display) },
            table->build_id,
            { copy(arena, windows.zone), copy(arena, windows.active),
              copy(arena, windows.retention), copy(arena, windows.hot),
              copy(arena, windows.cold_tablespace) },
        };
    }
    round_free(atomic_exchange(&upkeep->next, round));
    wakeup_signal(&upkeep->asked);
}
