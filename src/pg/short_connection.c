/*
 * Runs work on a connection with a deadline. The work has its own thread, so that the caller can
 * interrupt it if the server stops answering.
 */
#include "freshet/pg/short_connection.h"

#include "freshet/base/background.h"
#include "freshet/base/clock.h"

typedef struct ShortConnection {
    Pg pg;
    bool (*work)(Pg *pg, void *context, Error *err);
    void *context;
    Wakeup done;
    bool ok;
    Error *err;
} ShortConnection;

static void run(void *context)
{
    ShortConnection *connection = context;
    connection->ok = pg_connect(&connection->pg, connection->err) &&
                     connection->work(&connection->pg, connection->context, connection->err);
    wakeup_signal(&connection->done);
}

bool pg_with_short_connection(const Config *config, const char *application, int timeout_s,
                              bool (*work)(Pg *pg, void *context, Error *err), void *context,
                              Error *err)
{
    if (!pg_check_conninfo(config->conninfo, err))
        return false;
    ShortConnection connection = { .work = work, .context = context, .err = err };
    pg_init(&connection.pg, config->conninfo, config->name, application);
    connection.pg.connect_timeout_s = pg_number(&connection.pg, timeout_s);
    wakeup_init(&connection.done);
    int64_t deadline_ms = clock_steady_ms() + INT64_C(1000) * timeout_s;
    Background thread;
    background_init(&thread);
    background_start(&thread, "short-query", run, &connection);
    wakeup_wait(&connection.done, deadline_ms);
    bool late = clock_steady_ms() >= deadline_ms;
    if (late)
        pg_interrupt(&connection.pg);
    background_destroy(&thread);
    if (late && !connection.ok)
        error_fill(err, SQLSTATE_CONNECTION_FAILURE, "PostgreSQL did not answer within %d seconds",
                   timeout_s);
    pg_finish(&connection.pg);
    pg_destroy(&connection.pg);
    wakeup_destroy(&connection.done);
    return connection.ok;
}
