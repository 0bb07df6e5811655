/*
 * A heartbeat shows as a topic that has grown, and is timed by our own clock. Only the one that was
 * last when the watch began has to go by Kafka's timestamp.
 */
#include "freshet/kafka/pulse.h"

#include "freshet/base/background.h"
#include "freshet/base/clock.h"
#include "freshet/base/log.h"
#include "freshet/base/memory.h"
#include "freshet/kafka/tail.h"

enum { LOOKS_PER_SILENCE = 4, LONGEST_INTERVAL_MS = 1000 };

struct Pulse {
    const KafkaConfig *config;
    Browser *browser;
    Background thread;
    pthread_mutex_t mutex;
    Heard shared; /* under the mutex */

    Heard heard;
    bool has_looked;
    Offsets ends;
};

static bool note_last(void *context, const Message *message, Error *err)
{
    (void)err;
    Heard *heard = context;
    int64_t time_ms = message_time_ms(message);
    time_ms = time_ms ? MIN(time_ms, clock_wall_ms()) : clock_wall_ms();
    heard->since_ms = heard->ever ? MAX(heard->since_ms, time_ms) : time_ms;
    heard->ever = true;
    return true;
}

/* Without the right to read the topic, its growth still shows the heartbeats from now on. */
static bool read_last(Pulse *pulse, const Extent *extent, Error *err)
{
    return tail_read(pulse->browser, pulse->config->heartbeat_topic, extent, note_last,
                     &pulse->heard, err) ||
           error_is(err, SQLSTATE_INSUFFICIENT_PRIVILEGE);
}

static bool look(Pulse *pulse, Error *err)
{
    const char *topic = pulse->config->heartbeat_topic;
    int64_t asked_ms = clock_wall_ms();
    Extent extent = { 0 };
    bool ok = browser_measure(pulse->browser, topic, &extent, err) &&
              (pulse->has_looked || read_last(pulse, &extent, err));
    if (ok) {
        if (pulse->has_looked && offsets_distance(&pulse->ends, &extent.high))
            pulse->heard = (Heard){ .since_ms = clock_wall_ms(), .ever = true };
        pulse->heard.silence_ms = MAX(asked_ms - pulse->heard.since_ms, 0);
        pulse->has_looked = true;
        offsets_copy(&pulse->ends, &extent.high);
    }
    extent_free(&extent);
    return ok;
}

static void pulse_main(void *context)
{
    Pulse *pulse = context;
    int64_t interval_ms =
        MIN(pulse->config->max_silence_ms / LOOKS_PER_SILENCE, LONGEST_INTERVAL_MS);
    bool was_denied = false;
    do {
        Error err = { 0 };
        /* A topic that may not be read is as good as a silent one. */
        bool is_denied = !look(pulse, &err) && error_is(&err, SQLSTATE_INSUFFICIENT_PRIVILEGE);
        if (is_denied)
            pulse->heard.silence_ms = clock_wall_ms() - pulse->heard.since_ms;
        if (is_denied && !was_denied)
            log_error(LOG_WARNING, &err, "cannot see the connector's heartbeats");
        was_denied = is_denied;
        error_clear(&err);
        pthread_mutex_lock(&pulse->mutex);
        pulse->shared = pulse->heard;
        pthread_mutex_unlock(&pulse->mutex);
    } while (background_wait(&pulse->thread, clock_steady_ms() + interval_ms));
}

Pulse *pulse_new(const KafkaConfig *config, Error *err)
{
    Pulse *pulse = MEM_NEW(Pulse, 1);
    pulse->config = config;
    pulse->browser = browser_new(config, &pulse->thread.stopping, err);
    if (!pulse->browser) {
        free(pulse);
        return NULL;
    }
    pulse->heard.since_ms = clock_wall_ms();
    background_init(&pulse->thread);
    pthread_mutex_init(&pulse->mutex, NULL);
    background_start(&pulse->thread, "heartbeat-watch", pulse_main, pulse);
    return pulse;
}

void pulse_free(Pulse *pulse)
{
    background_destroy(&pulse->thread);
    browser_free(pulse->browser);
    pthread_mutex_destroy(&pulse->mutex);
    offsets_free(&pulse->ends);
    free(pulse);
}

Heard pulse_heard(Pulse *pulse)
{
    pthread_mutex_lock(&pulse->mutex);
    Heard heard = pulse->shared;
    pthread_mutex_unlock(&pulse->mutex);
    return heard;
}
