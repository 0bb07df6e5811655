/* Keeps a connection for each upstream database. */
#include "catalog/topic_names.h"
#include "connections.h"
#include "freshet/base/memory.h"
#include "freshet/upstream/conninfo.h"

Databases *databases_new(const UpstreamConfigs *configs)
{
    Databases *databases = MEM_NEW(Databases, 1);
    databases->configs = configs;
    databases->connections = MEM_NEW(Connection *, configs->count + 1);
    pthread_mutex_init(&databases->mutex, NULL);
    return databases;
}

void databases_free(Databases *databases)
{
    if (!databases)
        return;
    for (size_t i = 0; i < databases->configs->count; i++) {
        Connection *connection = databases->connections[i];
        if (connection) {
            connector_settings_free(&connection->connector);
            connection->driver->close(connection);
        }
    }
    pthread_mutex_destroy(&databases->mutex);
    free(databases->connections);
    free(databases);
}

void databases_cancel(Databases *databases)
{
    pthread_mutex_lock(&databases->mutex);
    databases->is_cancelled = true;
    for (size_t i = 0; i < databases->configs->count; i++) {
        if (databases->connections[i])
            databases->connections[i]->driver->cancel(databases->connections[i]);
    }
    pthread_mutex_unlock(&databases->mutex);
}

Connection *databases_connection(Databases *databases, size_t index, Error *err)
{
    const UpstreamConfig *config = &databases->configs->items[index];
    const Driver *driver = conninfo_is_mysql(config->conninfo) ? &mysql_driver : &postgres_driver;
    Connection *connection = NULL;
    pthread_mutex_lock(&databases->mutex);
    if (databases->is_cancelled)
        error_fill(err, SQLSTATE_SHUTTING_DOWN, "the worker is stopping");
    else if (!(connection = databases->connections[index]))
        connection = databases->connections[index] =
            driver->open(config, databases->untrusted, err);
    pthread_mutex_unlock(&databases->mutex);
    if (connection)
        connector_settings_refresh(&connection->connector, config->connector_url,
                                   &databases->is_cancelled);
    return connection;
}

const UpstreamConfig *upstream_config_of(const UpstreamConfigs *configs, const SourceDef *source)
{
    for (size_t i = 0; i < configs->count; i++) {
        if (config_fits_source(configs, i, source))
            return &configs->items[i];
    }
    return NULL;
}

static bool read_progress(Connection *connection, LogProgress *progress, Error *err)
{
    const Driver *driver = connection->driver;
    bool ok = driver->begin(connection, PATIENCE_BRIEF, NULL, 0, err) &&
              driver->read_progress(connection, progress, err);
    driver->end(connection);
    return ok;
}

bool databases_read_progress(Databases *databases, const SourceDef *source, LogProgress *progress,
                             Error *err)
{
    *progress = (LogProgress){ 0 };
    size_t asked_count = 0;
    for (size_t i = 0; i < databases->configs->count; i++) {
        if (!config_fits_source(databases->configs, i, source))
            continue;
        LogProgress own = { 0 };
        Connection *connection = databases_connection(databases, i, err);
        if (!connection || !read_progress(connection, &own, err))
            return false;
        /* Positions in different logs cannot be compared. */
        if (asked_count++)
            own.end_position = own.delivered_position = 0;
        own.time_ms = MAX(own.time_ms, progress->time_ms);
        own.is_connector_absent |= progress->is_connector_absent;
        *progress = own;
    }
    return true;
}
