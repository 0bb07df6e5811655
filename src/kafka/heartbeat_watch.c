/*
 * Detects a heartbeat by the growth of the topic, and times it by Freshet's own clock. Only the
 * last heartbeat from before the watch began is timed by Kafka's timestamp.
 */
#include "freshet/kafka/heartbeat_watch.h"

#include "freshet/base/background.h"
#include "freshet/base/clock.h"
#include "freshet/base/log.h"
#include "freshet/base/memory.h"
#include "freshet/kafka/tail.h"

enum { CHECKS_PER_SILENCE = 4, LONGEST_INTERVAL_MS = 1000 };

struct HeartbeatWatch {
    const KafkaConfig *config;
    BlockingReader *reader;
    Background thread;
    pthread_mutex_t mutex;
    HeartbeatStatus shared; /* a copy of `status` for other threads, under the mutex */

    HeartbeatStatus status;
    bool has_checked;
    Offsets ends;
};

static bool note_last(void *context, const Message *message, Error *err)
{
    (void)err;
    HeartbeatStatus *status = context;
    int64_t time_ms = message_time_ms(message);
    time_ms = time_ms ? MIN(time_ms, clock_wall_ms()) : clock_wall_ms();
    status->since_ms = status->has_heartbeat ? MAX(status->since_ms, time_ms) : time_ms;
    status->has_heartbeat = true;
    return true;
}

/* Without the right to read the topic, its growth still shows the heartbeats from now on. */
static bool read_last(HeartbeatWatch *watch, const Watermarks *watermarks, Error *err)
{
    return tail_read(watch->reader, watch->config->heartbeat_topic, watermarks, note_last,
                     &watch->status, err) ||
           error_is(err, SQLSTATE_INSUFFICIENT_PRIVILEGE);
}

static bool check_topic(HeartbeatWatch *watch, Error *err)
{
    const char *topic = watch->config->heartbeat_topic;
    int64_t asked_ms = clock_wall_ms();
    Watermarks watermarks = { 0 };
    bool ok = blocking_reader_watermarks(watch->reader, topic, &watermarks, err) &&
              (watch->has_checked || read_last(watch, &watermarks, err));
    if (ok) {
        if (watch->has_checked && offsets_distance(&watch->ends, &watermarks.high))
            watch->status = (HeartbeatStatus){ .since_ms = clock_wall_ms(), .has_heartbeat = true };
        watch->status.silence_ms = MAX(asked_ms - watch->status.since_ms, 0);
        watch->has_checked = true;
        offsets_copy(&watch->ends, &watermarks.high);
    }
    watermarks_free(&watermarks);
    return ok;
}

static void watch_main(void *context)
{
    HeartbeatWatch *watch = context;
    int64_t interval_ms =
        MIN(watch->config->max_silence_ms / CHECKS_PER_SILENCE, LONGEST_INTERVAL_MS);
    bool was_denied = false;
    do {
        Error err = { 0 };
        /* A topic that Kafka's ACLs hide counts as silent. */
        bool is_denied =
            !check_topic(watch, &err) && error_is(&err, SQLSTATE_INSUFFICIENT_PRIVILEGE);
        if (is_denied)
            watch->status.silence_ms = clock_wall_ms() - watch->status.since_ms;
        if (is_denied && !was_denied)
            log_error(LOG_WARNING, &err, "cannot see the connector's heartbeats");
        was_denied = is_denied;
        error_clear(&err);
        pthread_mutex_lock(&watch->mutex);
        watch->shared = watch->status;
        pthread_mutex_unlock(&watch->mutex);
    } while (background_wait(&watch->thread, clock_steady_ms() + interval_ms));
}

HeartbeatWatch *heartbeat_watch_new(const KafkaConfig *config, Error *err)
{
    HeartbeatWatch *watch = MEM_NEW(HeartbeatWatch, 1);
    watch->config = config;
    watch->reader = blocking_reader_new(config, &watch->thread.stopping, err);
    if (!watch->reader) {
        free(watch);
        return NULL;
    }
    watch->status.since_ms = clock_wall_ms();
    background_init(&watch->thread);
    pthread_mutex_init(&watch->mutex, NULL);
    background_start(&watch->thread, "heartbeat-watch", watch_main, watch);
    return watch;
}

void heartbeat_watch_free(HeartbeatWatch *watch)
{
    background_destroy(&watch->thread);
    blocking_reader_free(watch->reader);
    pthread_mutex_destroy(&watch->mutex);
    offsets_free(&watch->ends);
    free(watch);
}

HeartbeatStatus heartbeat_watch_status(HeartbeatWatch *watch)
{
    pthread_mutex_lock(&watch->mutex);
    HeartbeatStatus status = watch->shared;
    pthread_mutex_unlock(&watch->mutex);
    return status;
}
