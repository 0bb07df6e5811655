/* The work has a thread of its own, so that the caller can stop a server that has fallen silent. */
#include "freshet/pg/short_connection.h"

#include "freshet/base/clock.h"
#include "freshet/base/queue.h"

typedef struct Visit {
    Pg pg;
    bool (*work)(Pg *pg, void *context, Error *err);
    void *context;
    Wakeup done;
    bool ok;
    Error *err;
} Visit;

static void *run(void *context)
{
    Visit *visit = context;
    visit->ok =
        pg_connect(&visit->pg, visit->err) && visit->work(&visit->pg, visit->context, visit->err);
    wakeup_signal(&visit->done);
    return NULL;
}

bool pg_visit(const Config *config, const char *application, int patience_s,
              bool (*work)(Pg *pg, void *context, Error *err), void *context, Error *err)
{
    if (!pg_check_conninfo(config->conninfo, err))
        return false;
    Visit visit = { .work = work, .context = context, .err = err };
    pg_init(&visit.pg, config->conninfo, config->name, application);
    visit.pg.connect_timeout_s = pg_number(&visit.pg, patience_s);
    wakeup_init(&visit.done);
    int64_t deadline_ms = clock_steady_ms() + INT64_C(1000) * patience_s;
    pthread_t thread = thread_start("visit", run, &visit);
    wakeup_wait(&visit.done, deadline_ms);
    bool late = clock_steady_ms() >= deadline_ms;
    if (late)
        pg_interrupt(&visit.pg);
    pthread_join(thread, NULL);
    if (late && !visit.ok)
        error_fill(err, SQLSTATE_CONNECTION_FAILURE, "PostgreSQL did not answer within %d seconds",
                   patience_s);
    pg_finish(&visit.pg);
    pg_destroy(&visit.pg);
    wakeup_destroy(&visit.done);
    return visit.ok;
}
