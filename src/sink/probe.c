/* Asks on a thread of its own, so that the caller can stop a server that has fallen silent. */
#include "freshet/sink/probe.h"

#include "freshet/base/clock.h"
#include "freshet/base/queue.h"
#include "pg.h"

/* libpq's least timeout for connecting is two seconds. */
enum { PATIENCE_S = 2 };

typedef struct Probe {
    Pg pg;
    Bell done;
    bool ok;
    Error *err;
} Probe;

static void *ask(void *context)
{
    /*
     * The order is tried rather than told from the name, which differs between systems. The column
     * that holds the name differs between versions of PostgreSQL.
     */
    static const char sql[] =
        "SELECT coalesce(d->>'datlocale', d->>'daticulocale', d->>'datcollate') AS locale,"
        "  'B' < 'a' AND 'a' < '~' AND 'a b' < 'aa' AND 'a-b' < 'aa' AND '10' < '9' AS bytewise "
        "FROM pg_database, to_jsonb(pg_database) d WHERE datname = current_database()";
    Probe *probe = context;
    probe->ok = pg_connect(&probe->pg, probe->err) && pg_run(&probe->pg, sql, probe->err);
    bell_ring(&probe->done);
    return NULL;
}

bool probe_default_collation(const Config *config, Arena *arena, DefaultCollation *out, Error *err)
{
    if (!pg_check_conninfo(config->conninfo, err))
        return false;
    Probe probe = { .err = err };
    pg_init(&probe.pg, config->conninfo, config->name, "freshet check");
    probe.pg.connect_timeout_s = pg_number(&probe.pg, PATIENCE_S);
    bell_init(&probe.done);
    pthread_t thread = thread_start("probe", ask, &probe);
    bell_wait(&probe.done, clock_steady_ms() + INT64_C(1000) * PATIENCE_S);
    pg_interrupt(&probe.pg);
    pthread_join(thread, NULL);
    if (probe.ok)
        *out = (DefaultCollation){ arena_strdup(arena, pg_text(&probe.pg, 0, "locale")),
                                   pg_bool(&probe.pg, 0, "bytewise") };
    pg_finish(&probe.pg);
    pg_destroy(&probe.pg);
    bell_destroy(&probe.done);
    return probe.ok;
}

bool probe_worker(const Config *config, bool *live, Error *err)
{
    static const char installed[] = "SELECT WHERE to_regclass('freshet.workers') IS NOT NULL";
    static const char connected[] = "SELECT FROM freshet.workers JOIN pg_stat_activity "
                                    "ON application_name = instance::name WHERE name = $1";
    if (!pg_check_conninfo(config->conninfo, err))
        return false;
    Pg pg;
    pg_init(&pg, config->conninfo, config->name, "freshet source");
    bool ok = pg_connect(&pg, err) && pg_run(&pg, installed, err) &&
              (pg_rows(&pg) == 0 || PG_RUN(&pg, connected, err, config->name));
    *live = ok && pg_rows(&pg) > 0;
    pg_finish(&pg);
    pg_destroy(&pg);
    return ok;
}
