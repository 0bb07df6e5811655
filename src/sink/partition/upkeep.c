/*
 * Drops, moves and catches up partitions in the background.
 *
 * Dropping or moving a partition takes an exclusive lock, and new readers queue behind whoever
 * waits for one. So upkeep first looks at who holds locks on the relations. If a holder stays for
 * more than a moment, upkeep requests no lock and tries again in the next round. Otherwise it
 * waits, but only for LOCK_WAIT.
 */
#include "upkeep.h"

#include <stdatomic.h>

#include "freshet/base/background.h"
#include "freshet/base/clock.h"
#include "freshet/base/log.h"
#include "freshet/base/memory.h"
#include "partition_set.h"

#define LOCK_WAIT "100ms"

enum { SHUTDOWN_WAIT_MS = 3000 };

/*
 * What a round needs to know of a table. It is a copy, since the definition can be freed meanwhile.
 */
typedef struct UpkeepTable {
    Name name;
    uint64_t build_id;
    AgeingOptions ageing;
} UpkeepTable;

typedef struct UpkeepRound {
    Arena arena;
    UpkeepTable *tables;
    size_t count;
} UpkeepRound;

struct Upkeep {
    Pg pg;
    Background background;
    _Atomic(UpkeepRound *) next;
    atomic_bool stopped; /* the thread has finished its last round... */
    Wakeup ended;        /* ...and then signals this */
};

/* A partition for which an action is due. */
typedef struct UpkeepPartition {
    const char *storage_name;
    const char *value;
    const char *relation;
    const char *tablespace; /* where it belongs; NULL if it is hot */
    const char *delay;      /* why the last attempt failed, or NULL */
} UpkeepPartition;

/*
 * Locks the partition's tables in the order of their names. That puts the parent first, as readers
 * do.
 */
static bool begin_exclusive(Pg *pg, const UpkeepPartition *partition, bool with_parent, Error *err)
{
    static const char find_readers[] =
        "SELECT freshet.lingering_readers(array_agg(to_regclass(name)::oid)) AS pids,"
        "  string_agg('ONLY ' || name, ', ' ORDER BY relation COLLATE \"C\") AS names "
        "FROM (SELECT relation FROM freshet.pieces WHERE storage_name = $1 AND value = $2"
        "      UNION ALL SELECT $1 WHERE $3) relations, format('freshet_data.%I', relation) name";
    if (!PG_RUN(pg, find_readers, err, partition->storage_name, partition->value,
                with_parent ? "t" : "f"))
        return false;
    const char *pids = pg_text(pg, 0, "pids"), *names = pg_text(pg, 0, "names");
    if (pids)
        return error_set(err, SQLSTATE_LOCK_NOT_AVAILABLE, "waiting for the transaction of PID %s",
                         pids);
    return pg_run(pg, "BEGIN", err) &&
           (!with_parent || partitions_lock(pg, partition->storage_name, err)) &&
           pg_runf(pg, err, "SET LOCAL lock_timeout = '" LOCK_WAIT "'; LOCK %s", names);
}

/* It checks again under the lock, since the retention may have been lengthened meanwhile. */
static bool drop(Pg *pg, const UpkeepPartition *partition, Error *err)
{
    static const char is_expired[] =
        "SELECT FROM freshet.periods p JOIN freshet.partitionings w USING (storage_name) "
        "WHERE storage_name = $1 AND value = $2 AND ends_at <= cutoff";
    return begin_exclusive(pg, partition, true, err) &&
           PG_RUN(pg, is_expired, err, partition->storage_name, partition->value) &&
           (!pg_rows(pg) || partition_drop(pg, partition->storage_name, partition->value,
                                           partition->relation, err)) &&
           pg_commit(pg, DURABLE_PARTITION_MAINTENANCE, err);
}

/*
 * Moving gives a table a new file node. A table that has lost its rows is not moved, since
 * recording the new node would hide the loss.
 */
static bool move(Pg *pg, const UpkeepPartition *partition, Error *err)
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
    if (!begin_exclusive(pg, partition, false, err) ||
        !PG_RUN(pg, plan, err, partition->storage_name, partition->value, partition->tablespace))
        return false;
    const char *moves = pg_text(pg, 0, "moves");
    return (!moves ||
            (pg_run(pg, moves, err) && PG_RUN(pg, record, err, partition->storage_name,
                                              partition->value, partition->tablespace))) &&
           pg_commit(pg, DURABLE_PARTITION_MAINTENANCE, err);
}

/* For a stale partition that has become active again because the active window was widened. */
static bool apply_held(Pg *pg, const UpkeepPartition *partition, Error *err)
{
    return pg_run(pg, "BEGIN", err) && partitions_lock(pg, partition->storage_name, err) &&
           partition_apply_held(pg, partition->storage_name, partition->value, partition->relation,
                                &(WriteCounts){ 0 }, err) &&
           pg_commit(pg, DURABLE_PARTITION_MAINTENANCE, err);
}

typedef struct UpkeepAction {
    const char *verb;
    const char *due; /* an SQL condition over a period, its age limits, and `due.space` */
    bool (*run)(Pg *pg, const UpkeepPartition *partition, Error *err);
} UpkeepAction;

#define IS_EXPIRED "ends_at <= stored_cutoff"
#define IS_KEPT "(ends_at <= cutoff) IS NOT TRUE"

static const UpkeepAction actions[] = {
    { "drop", IS_EXPIRED, drop },
    { "refresh", IS_KEPT " AND stale_since IS NOT NULL AND (starts_at <= active_after) IS NOT TRUE",
      apply_held },
    { "move",
      IS_KEPT " AND EXISTS (SELECT FROM freshet.pieces f WHERE f.storage_name = p.storage_name"
              "  AND f.value = p.value AND node <> 0 AND f.tablespace IS DISTINCT FROM due.space)",
      move },
};

/* A delay is logged when it begins or changes, and shows in freshet.partitions while it lasts. */
static bool record_delay(Pg *pg, const UpkeepTable *table, const UpkeepAction *action,
                         const UpkeepPartition *partition, const Error *failure, Error *err)
{
    const char *delay = NULL;
    if (error_is_set(failure)) {
        delay = arena_printf(&pg->arena, "cannot %s it yet: %s", action->verb, failure->message);
        if (!pg_run(pg, "ROLLBACK", err))
            return false;
    }
    if (delay == partition->delay ||
        (delay && partition->delay && strcmp(delay, partition->delay) == 0))
        return true;
    if (delay)
        log_write(LOG_WARNING, "table \"%s\", partition \"%s\": %s", table->name.display,
                  partition->value, delay);
    return PG_RUN(
        pg, "UPDATE freshet.periods SET upkeep_delay = $3 WHERE storage_name = $1 AND value = $2",
        err, partition->storage_name, partition->value, delay);
}

static bool run_action(Pg *pg, const UpkeepTable *table, const char *storage_name,
                       const UpkeepAction *action, size_t *found, Error *err)
{
    if (!pg_runf(pg, err,
                 "SELECT value, relation, space, upkeep_delay "
                 "FROM freshet.periods p JOIN freshet.partition_windows USING (storage_name),"
                 "  LATERAL (SELECT CASE WHEN ends_at <= hot_after THEN cold_tablespace END)"
                 "    AS due (space) "
                 "WHERE storage_name = %s AND %s ORDER BY value",
                 pg_literal(pg, storage_name), action->due))
        return false;
    size_t count = pg_rows(pg);
    *found += count;
    UpkeepPartition *partitions = ARENA_NEW(&pg->arena, UpkeepPartition, count);
    for (size_t i = 0; i < count; i++)
        partitions[i] =
            (UpkeepPartition){ storage_name, pg_text(pg, i, "value"), pg_text(pg, i, "relation"),
                               pg_text(pg, i, "space"), pg_text(pg, i, "upkeep_delay") };

    /*
     * A failure ends the loop, since it would probably repeat. The exception is a user's object
     * that depends on one partition.
     */
    bool ok = true, proceed = true;
    for (size_t i = 0; ok && proceed && i < count; i++) {
        Error failure = { 0 };
        proceed = action->run(pg, &partitions[i], &failure) ||
                  error_is(&failure, SQLSTATE_HAS_DEPENDANTS);
        ok = record_delay(pg, table, action, &partitions[i], &failure, err);
        error_clear(&failure);
    }
    return ok;
}

/*
 * The cutoff is committed before anything is dropped. It is written only when a period has newly
 * expired.
 */
static bool advance_cutoff(Pg *pg, const char *storage_name, Error *err)
{
    static const char passed[] =
        "SELECT FROM freshet.periods JOIN freshet.partition_windows USING (storage_name) "
        "WHERE storage_name = $1 AND ends_at <= cutoff AND (" IS_EXPIRED ") IS NOT TRUE LIMIT 1";
    return PG_RUN(pg, passed, err, storage_name) &&
           (!pg_rows(pg) || partitions_raise_cutoff(pg, storage_name, err));
}

/*
 * Skips a table that another worker has claimed, and the old storage of one that is being rebuilt.
 */
static bool upkeep_table(Pg *pg, const UpkeepTable *table, Error *err)
{
    static const char find[] =
        "SELECT storage_name FROM freshet.publications "
        "WHERE schema_name = $1 AND table_name = $2 AND instance = $3 AND build_id = $4";
    static const char forget_delays[] = "UPDATE freshet.periods SET upkeep_delay = NULL "
                                        "WHERE storage_name = $1 AND upkeep_delay IS NOT NULL";
    if (!pg_connect(pg, err) || !PG_RUN(pg, find, err, table->name.schema, table->name.name,
                                        pg->instance, pg_number(pg, (int64_t)table->build_id)))
        return false;
    if (pg_rows(pg) == 0)
        return true;
    const char *storage_name = pg_text(pg, 0, "storage_name");
    size_t found = 0;
    bool ok = ageing_options_store(pg, storage_name, &table->ageing, err) &&
              advance_cutoff(pg, storage_name, err);
    for (size_t i = 0; ok && i < COUNT_OF(actions); i++)
        ok = run_action(pg, table, storage_name, &actions[i], &found, err);
    return ok && (found || PG_RUN(pg, forget_delays, err, storage_name));
}

static void round_free(UpkeepRound *round)
{
    if (round)
        arena_free(&round->arena);
    free(round);
}

/* An outage or a missing catalog is not logged here, since the status report deals with both. */
static void run_round(Pg *pg, const UpkeepRound *round)
{
    for (size_t i = 0; i < round->count; i++) {
        Error err = { 0 };
        if (!upkeep_table(pg, &round->tables[i], &err) && !target_error_is_transient(&err) &&
            !error_is(&err, SQLSTATE_UNDEFINED_TABLE))
            log_error(LOG_WARNING, &err, "table \"%s\": cannot look after its partitions",
                      round->tables[i].name.display);
        error_clear(&err);
        pg_finish(pg);
    }
}

static void run_rounds(void *context)
{
    Upkeep *upkeep = context;
    for (bool stopping = false; !stopping;) {
        /* A round that was requested before the stop still runs. */
        stopping = !background_wait(&upkeep->background, NEVER_MS);
        UpkeepRound *round = atomic_exchange(&upkeep->next, NULL);
        if (round)
            run_round(&upkeep->pg, round);
        round_free(round);
    }
    upkeep->stopped = true;
    wakeup_signal(&upkeep->ended);
}

Upkeep *upkeep_new(const char *conninfo, const char *worker, const char *instance)
{
    Upkeep *upkeep = MEM_NEW(Upkeep, 1);
    pg_init(&upkeep->pg, conninfo, worker, instance);
    background_init(&upkeep->background);
    wakeup_init(&upkeep->ended);
    background_start(&upkeep->background, "upkeep", run_rounds, upkeep);
    return upkeep;
}

void upkeep_free(Upkeep *upkeep)
{
    /* Not background_stop, which would wait for the round without a limit. */
    upkeep->background.stopping = true;
    wakeup_signal(&upkeep->background.wakeup);
    wakeup_wait(&upkeep->ended, clock_steady_ms() + SHUTDOWN_WAIT_MS);
    if (!upkeep->stopped)
        pg_interrupt(&upkeep->pg);
    background_destroy(&upkeep->background);
    pg_destroy(&upkeep->pg);
    wakeup_destroy(&upkeep->ended);
    free(upkeep);
}

static const char *copy(Arena *arena, const char *text)
{
    return text ? arena_strdup(arena, text) : NULL;
}

void upkeep_request_round(Upkeep *upkeep, const StatusReport *report)
{
    UpkeepRound *round = MEM_NEW(UpkeepRound, 1);
    Arena *arena = &round->arena;
    for (size_t i = 0; i < report->table_count; i++) {
        const TargetTable *table = report->tables[i].table;
        if (destination_for(table->def) != &partitioned_destination)
            continue;
        Name name = table->def->name;
        AgeingOptions ageing = ageing_options_of(table->def);
        *ARENA_PUSH(arena, round->tables, round->count) = (UpkeepTable){
            { copy(arena, name.schema), copy(arena, name.name), copy(arena, name.display) },
            table->build_id,
            { copy(arena, ageing.zone), copy(arena, ageing.active), copy(arena, ageing.retention),
              copy(arena, ageing.hot), copy(arena, ageing.cold_tablespace) },
        };
    }
    round_free(atomic_exchange(&upkeep->next, round));
    wakeup_signal(&upkeep->background.wakeup);
}
