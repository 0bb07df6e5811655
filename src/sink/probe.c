/* What `freshet check` asks of the target. */
#include "freshet/sink/probe.h"

#include "jobs.h"
#include "visit.h"

/* libpq's least timeout for connecting is two seconds. */
enum { PATIENCE_S = 2 };

typedef struct Probe {
    Arena *arena;
    DefaultCollation *out;
} Probe;

static bool ask(Pg *pg, void *context, Error *err)
{
    /*
     * The order is tried rather than told from the name, which differs between systems. The column
     * that holds the name differs between versions of PostgreSQL.
     */
    static const char sql[] =
        "SELECT coalesce(d->>'datlocale', d->>'daticulocale', d->>'datcollate') AS locale,"
        "  'B' < 'a' AND 'a' < '~' AND 'a b' < 'aa' AND 'a-b' < 'aa' AND '10' < '9' AS bytewise "
        "FROM pg_database, to_jsonb(pg_database) d WHERE datname = current_database()";
    const Probe *probe = context;
    if (!pg_run(pg, sql, err))
        return false;
    *probe->out = (DefaultCollation){ arena_strdup(probe->arena, pg_text(pg, 0, "locale")),
                                      pg_bool(pg, 0, "bytewise") };
    return true;
}

bool probe_default_collation(const Config *config, Arena *arena, DefaultCollation *out, Error *err)
{
    return pg_visit(config, "freshet check", PATIENCE_S, ask, &(Probe){ arena, out }, err);
}

bool probe_worker(const Config *config, bool *live, Error *err)
{
    if (!pg_check_conninfo(config->conninfo, err))
        return false;
    Pg pg;
    pg_init(&pg, config->conninfo, config->name, "freshet source");
    bool installed;
    *live = false;
    bool ok = pg_connect(&pg, err) && catalog_is_installed(&pg, &installed, err) &&
              (!installed || catalog_find_worker(&pg, NULL, live, err));
    pg_finish(&pg);
    pg_destroy(&pg);
    return ok;
}
