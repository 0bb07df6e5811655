/*
 * Each connection has a thread, which ends when the connection closes. One more thread, the
 * dispatcher, carries out what job_schedule.c decides. One mutex guards all that they share.
 *
 * A job is given only to a connection that is already open. So an attempt to connect that fails or
 * hangs harms no job while another connection works. If none does, the waiting jobs get its error.
 *
 * A connection whose job was interrupted is closed, since a late cancel request could hit its next.
 */
#include "job_pool.h"

#include "connection_limit.h"
#include "freshet/base/background.h"
#include "freshet/base/clock.h"
#include "freshet/base/memory.h"
#include "job_schedule.h"

enum { REVIEW_INTERVAL_MS = 20, CLOSE_IDLE_AFTER_MS = 5000, MAX_QUICK_WAITING = 128 };

typedef enum ConnectionState {
    CONNECTION_OPENING,
    CONNECTION_IDLE,
    CONNECTION_BUSY,
    CONNECTION_CLOSING, /* `pg` is for its own thread alone */
} ConnectionState;

typedef struct Connection {
    JobPool *pool;
    Pg pg;
    Background thread;
    ConnectionState state;
    int64_t idle_ms;     /* since when it is idle */
    ScheduledJob *entry; /* while it is busy */
    bool is_interrupted;
    bool is_cancelled; /* its job is not to be tried again */
} Connection;

struct JobPool {
    JobPoolOptions options;
    pthread_mutex_t mutex;
    Background dispatcher;
    JobSchedule schedule;
    Queue done;
    atomic_size_t done_count;
    ConnectionLimit limit;
    Connection **connections; /* the oldest first */
    size_t connection_count;
    ScheduledJob **chosen; /* the dispatcher's, with room for a job for each possible connection */
    bool is_full;          /* as job_pool_has_room last found */
};

static size_t count_in_state(const JobPool *pool, ConnectionState state)
{
    size_t count = 0;
    for (size_t i = 0; i < pool->connection_count; i++)
        count += pool->connections[i]->state == state;
    return count;
}

static size_t count_open(const JobPool *pool)
{
    return count_in_state(pool, CONNECTION_IDLE) + count_in_state(pool, CONNECTION_BUSY);
}

static void unlock_and_dispatch(JobPool *pool)
{
    pthread_mutex_unlock(&pool->mutex);
    wakeup_signal(&pool->dispatcher.wakeup);
}

static void hand_back(JobPool *pool, ScheduledJob *entry, int64_t now_ms)
{
    Job *job = entry->job;
    job->duration_ms = entry->started_ms ? now_ms - entry->started_ms : 0;
    job_schedule_remove(&pool->schedule, entry, now_ms);
    pool->done_count++;
    queue_push(&pool->done, &job->item);
}

static void fail_as_cancelled(Job *job)
{
    error_clear(&job->error);
    error_fill(&job->error, SQLSTATE_CANCELED, "the write to the target was cancelled");
}

static void note_failure_to_connect(Connection *connection, const Error *cause, int64_t now_ms)
{
    JobPool *pool = connection->pool;
    connection->state = CONNECTION_CLOSING;
    if (connection->is_interrupted)
        return;
    size_t open = count_open(pool);
    connection_limit_note_failure(&pool->limit, open, cause, now_ms);
    if (open > 0 || count_in_state(pool, CONNECTION_OPENING) > 0)
        return;
    while (pool->schedule.count > 0) {
        ScheduledJob *entry = pool->schedule.jobs[0];
        error_copy(&entry->job->error, cause);
        hand_back(pool, entry, now_ms);
    }
}

static void open_connection(Connection *connection)
{
    JobPool *pool = connection->pool;
    Error err = { 0 };
    bool ok = pg_connect(&connection->pg, &err);
    ServerRoom room = ok && pool->options.max_connections != 1
                          ? server_room_measure(&connection->pg)
                          : (ServerRoom){ 0 };
    pthread_mutex_lock(&pool->mutex);
    int64_t now_ms = connection->idle_ms = clock_steady_ms();
    if (ok) {
        size_t open = count_open(pool) + 1;
        connection_limit_note_success(&pool->limit, open, room, now_ms);
        connection->state = open <= pool->limit.present ? CONNECTION_IDLE : CONNECTION_CLOSING;
    } else {
        note_failure_to_connect(connection, &err, now_ms);
    }
    unlock_and_dispatch(pool);
    error_clear(&err);
}

/* The server may have closed the connection while it was idle, and then it is opened again. */
static void run_job(Connection *connection, Job *job)
{
    JobPool *pool = connection->pool;
    Error unreachable = { 0 };
    bool has_run = pg_connect(&connection->pg, &unreachable);
    if (has_run)
        pool->options.run(pool->options.context, &connection->pg, job);
    pg_finish(&connection->pg);

    pthread_mutex_lock(&pool->mutex);
    int64_t now_ms = connection->idle_ms = clock_steady_ms();
    bool has_succeeded = has_run && !error_is_set(&job->error);
    if (!has_succeeded && connection->is_cancelled) {
        fail_as_cancelled(job);
        hand_back(pool, connection->entry, now_ms);
    } else if (!has_succeeded && (connection->is_interrupted || !has_run)) {
        error_clear(&job->error);
        job_schedule_put_back(&pool->schedule, connection->entry, now_ms);
    } else {
        hand_back(pool, connection->entry, now_ms);
    }
    connection->entry = NULL;
    connection->state =
        connection->pg.conn && !connection->is_interrupted ? CONNECTION_IDLE : CONNECTION_CLOSING;
    if (!has_run)
        note_failure_to_connect(connection, &unreachable, now_ms);
    unlock_and_dispatch(pool);
    error_clear(&unreachable);
}

/* Returns NULL once the connection is to close. */
static Job *await_job(Connection *connection)
{
    pthread_mutex_t *mutex = &connection->pool->mutex;
    pthread_mutex_lock(mutex);
    while (connection->state == CONNECTION_IDLE && !connection->thread.stopping) {
        pthread_mutex_unlock(mutex);
        background_wait(&connection->thread, NEVER_MS);
        pthread_mutex_lock(mutex);
    }
    Job *job = connection->entry ? connection->entry->job : NULL;
    if (!job)
        connection->state = CONNECTION_CLOSING;
    pthread_mutex_unlock(mutex);
    return job;
}

static void serve(void *context)
{
    Connection *connection = context;
    open_connection(connection);
    for (Job *job; (job = await_job(connection));)
        run_job(connection, job);
    pg_destroy(&connection->pg);
}

static void add_connection(JobPool *pool)
{
    const Config *config = pool->options.config;
    Connection *connection = MEM_NEW(Connection, 1);
    connection->pool = pool;
    pg_init(&connection->pg, config->conninfo, config->name, pool->options.instance);
    background_init(&connection->thread);
    *MEM_PUSH(pool->connections, pool->connection_count) = connection;
    background_start_job(&connection->thread, "publish", serve, connection,
                         &pool->dispatcher.wakeup);
}

static void free_connection(Connection *connection)
{
    background_destroy(&connection->thread);
    free(connection);
}

static void interrupt(Connection *connection)
{
    const JobPoolOptions *options = &connection->pool->options;
    connection->is_interrupted = true;
    pg_interrupt(&connection->pg);
    if (connection->entry)
        options->set_interrupted(options->context, connection->entry->job, true);
}

/* Takes the oldest connections, which leaves the newer ones to go idle. Returns how many started.
 */
static size_t start_jobs(JobPool *pool, size_t chosen_count, int64_t now_ms)
{
    size_t started = 0;
    for (size_t i = 0; i < pool->connection_count && started < chosen_count; i++) {
        Connection *connection = pool->connections[i];
        if (connection->state != CONNECTION_IDLE)
            continue;
        connection->state = CONNECTION_BUSY;
        connection->entry = pool->chosen[started++];
        job_schedule_note_start(connection->entry, now_ms);
        pool->options.set_interrupted(pool->options.context, connection->entry->job, false);
        wakeup_signal(&connection->thread.wakeup);
    }
    return started;
}

/* Returns how many of `wanted` jobs can expect a connection that is being opened. */
static size_t open_more(JobPool *pool, size_t wanted, int64_t now_ms)
{
    size_t open = count_open(pool), opening = count_in_state(pool, CONNECTION_OPENING);
    for (; opening < wanted && connection_limit_allows(&pool->limit, open + opening, now_ms);
         opening++)
        add_connection(pool);
    return MIN(opening, wanted);
}

/* Returns when the next connection may have been idle for long enough. */
static int64_t close_idle(JobPool *pool, int64_t now_ms)
{
    int64_t next_ms = NEVER_MS;
    size_t open = count_open(pool);
    for (size_t i = pool->connection_count; i-- > 0;) {
        Connection *connection = pool->connections[i];
        int64_t close_ms = connection->idle_ms + CLOSE_IDLE_AFTER_MS;
        bool is_extra = connection->state == CONNECTION_IDLE && open > USUAL_CONNECTIONS;
        if (is_extra && now_ms >= close_ms) {
            connection->state = CONNECTION_CLOSING;
            wakeup_signal(&connection->thread.wakeup);
            open--;
        } else if (is_extra) {
            next_ms = MIN(next_ms, close_ms);
        } else if (background_collect(&connection->thread)) {
            ARRAY_REMOVE(pool->connections, pool->connection_count, connection);
            free_connection(connection);
        }
    }
    return next_ms;
}

static bool is_full(const JobPool *pool)
{
    return pool->schedule.count >= MAX_QUICK_WAITING &&
           job_schedule_count_quick_waiting(&pool->schedule) >= MAX_QUICK_WAITING;
}

/* Returns when it must be called again at the latest. */
static int64_t dispatch(JobPool *pool, int64_t now_ms)
{
    size_t limit = pool->limit.present;
    size_t count = job_schedule_choose(&pool->schedule, limit, now_ms, pool->chosen);
    size_t served = start_jobs(pool, count, now_ms);
    served += open_more(pool, count - served, now_ms);
    job_schedule_review(&pool->schedule, limit, pool->chosen + served, count - served, now_ms);
    for (size_t i = 0; i < pool->connection_count; i++) {
        Connection *connection = pool->connections[i];
        if (connection->entry && connection->entry->is_interrupted && !connection->is_interrupted)
            interrupt(connection);
    }
    if (pool->is_full && !(pool->is_full = is_full(pool)))
        wakeup_signal(pool->options.wakeup);
    int64_t close_ms = close_idle(pool, now_ms);
    return job_schedule_is_unsettled(&pool->schedule) ? now_ms + REVIEW_INTERVAL_MS : close_ms;
}

static void run_dispatcher(void *context)
{
    JobPool *pool = context;
    for (int64_t wake_ms = NEVER_MS; background_wait(&pool->dispatcher, wake_ms);) {
        pthread_mutex_lock(&pool->mutex);
        wake_ms = dispatch(pool, clock_steady_ms());
        pthread_mutex_unlock(&pool->mutex);
    }
}

JobPool *job_pool_new(const JobPoolOptions *options)
{
    JobPool *pool = MEM_NEW(JobPool, 1);
    pool->options = *options;
    pool->limit = connection_limit_of(options->max_connections);
    pool->chosen = MEM_NEW(ScheduledJob *, pool->limit.most);
    pthread_mutex_init(&pool->mutex, NULL);
    queue_init(&pool->done, options->wakeup);
    background_init(&pool->dispatcher);
    background_start(&pool->dispatcher, "dispatch", run_dispatcher, pool);
    return pool;
}

void job_pool_stop(JobPool *pool)
{
    background_stop(&pool->dispatcher);
    pthread_mutex_lock(&pool->mutex);
    for (size_t i = 0; i < pool->connection_count; i++) {
        Connection *connection = pool->connections[i];
        if (connection->state == CONNECTION_OPENING || connection->state == CONNECTION_BUSY)
            interrupt(connection);
        background_request_stop(&connection->thread);
    }
    pthread_mutex_unlock(&pool->mutex);
}

/* A connection's thread looks at the other connections, so all end before any is freed. */
void job_pool_free(JobPool *pool)
{
    for (size_t i = 0; i < pool->connection_count; i++)
        background_join(&pool->connections[i]->thread);
    for (size_t i = 0; i < pool->connection_count; i++)
        free_connection(pool->connections[i]);
    background_destroy(&pool->dispatcher);
    queue_destroy(&pool->done);
    job_schedule_free(&pool->schedule);
    pthread_mutex_destroy(&pool->mutex);
    free(pool->connections);
    free(pool->chosen);
    free(pool);
}

void job_pool_submit(JobPool *pool, Job *job)
{
    pthread_mutex_lock(&pool->mutex);
    job_schedule_add(&pool->schedule, job, clock_steady_ms());
    unlock_and_dispatch(pool);
}

void job_pool_cancel(JobPool *pool, const Job *job)
{
    pthread_mutex_lock(&pool->mutex);
    ScheduledJob *entry = job_schedule_find(&pool->schedule, job);
    for (size_t i = 0; entry && i < pool->connection_count; i++) {
        if (pool->connections[i]->entry == entry) {
            pool->connections[i]->is_cancelled = true;
            interrupt(pool->connections[i]);
        }
    }
    if (entry && !entry->started_ms) {
        fail_as_cancelled(entry->job);
        hand_back(pool, entry, clock_steady_ms());
    }
    unlock_and_dispatch(pool);
}

Job *job_pool_take_finished(JobPool *pool)
{
    Job *job = queue_pop(&pool->done);
    if (job)
        pool->done_count--;
    return job;
}

bool job_pool_expects_end(JobPool *pool, int64_t patience_ms)
{
    pthread_mutex_lock(&pool->mutex);
    bool expects_end = job_schedule_expects_end(&pool->schedule, patience_ms, clock_steady_ms());
    pthread_mutex_unlock(&pool->mutex);
    return expects_end || pool->done_count > 0;
}

bool job_pool_has_room(JobPool *pool)
{
    pthread_mutex_lock(&pool->mutex);
    bool has_room = !(pool->is_full = is_full(pool));
    pthread_mutex_unlock(&pool->mutex);
    return has_room;
}
