/* The transactional id is the topic's, so that whoever writes it next fences the last writer. */
#include "topic_producer.h"

#include <pthread.h>

#include "freshet/base/clock.h"
#include "freshet/base/memory.h"

enum { WATCH_INTERVAL_MS = 3000 };

struct Outlets {
    const Config *config;
    const atomic_bool *stop;
    pthread_mutex_t mutex;
    Outlet *first;
    pthread_t watcher; /* started with the first outlet */
    Wakeup wakeup;
    atomic_bool closing;
};

static uint64_t count_trimmed(const Extent *extent)
{
    return offsets_distance(&(Offsets){ 0 }, &extent->low);
}

static bool look(Outlet *outlet, Browser *browser, Cleanup *cleanup, Extent *extent, Error *err)
{
    if (!browser_cleanup(browser, outlet->topic, cleanup, err) ||
        !browser_measure(browser, outlet->topic, extent, err))
        return false;
    outlet->expires = cleanup->expires;
    outlet->trimmed = count_trimmed(extent);
    return true;
}

/* A table that does not change never opens its topic. Kafka's failures are left to refreshes. */
static void *watch_topics(void *context)
{
    Outlets *outlets = context;
    Error ignored = { 0 };
    Cleanup cleanup;
    Extent extent = { 0 };
    Browser *browser = browser_new(&outlets->config->kafka, &outlets->closing, &ignored);
    while (browser && !outlets->closing) {
        pthread_mutex_lock(&outlets->mutex);
        Outlet *first = outlets->first;
        pthread_mutex_unlock(&outlets->mutex);
        for (Outlet *outlet = first; outlet; outlet = outlet->next)
            look(outlet, browser, &cleanup, &extent, &ignored);
        wakeup_wait(&outlets->wakeup, clock_steady_ms() + WATCH_INTERVAL_MS);
    }
    browser_free(browser);
    extent_free(&extent);
    error_clear(&ignored);
    return NULL;
}

Outlets *outlets_new(const Config *config, const atomic_bool *stop)
{
    Outlets *outlets = MEM_NEW(Outlets, 1);
    outlets->config = config;
    outlets->stop = stop;
    pthread_mutex_init(&outlets->mutex, NULL);
    wakeup_init(&outlets->wakeup);
    return outlets;
}

static void drop_producer(Outlet *outlet)
{
    if (outlet->producer)
        producer_free(outlet->producer);
    outlet->producer = NULL;
}

void outlets_free(Outlets *outlets)
{
    outlets->closing = true;
    wakeup_signal(&outlets->wakeup);
    if (outlets->first)
        pthread_join(outlets->watcher, NULL);
    for (Outlet *outlet; (outlet = outlets->first); free(outlet)) {
        outlets->first = outlet->next;
        drop_producer(outlet);
        browser_free(outlet->browser);
        extent_free(&outlet->extent);
        free(outlet->topic);
    }
    wakeup_destroy(&outlets->wakeup);
    pthread_mutex_destroy(&outlets->mutex);
    free(outlets);
}

Outlet *outlets_find(Outlets *outlets, const char *topic)
{
    pthread_mutex_lock(&outlets->mutex);
    Outlet *outlet = outlets->first;
    while (outlet && strcmp(outlet->topic, topic) != 0)
        outlet = outlet->next;
    if (!outlet) {
        outlet = MEM_NEW(Outlet, 1);
        outlet->next = outlets->first;
        outlet->topic = mem_strdup(topic);
        if (!outlets->first)
            outlets->watcher = thread_start("sink-watch", watch_topics, outlets);
        outlets->first = outlet;
    }
    pthread_mutex_unlock(&outlets->mutex);
    return outlet;
}

bool outlet_open(Outlets *outlets, Outlet *outlet, Error *err)
{
    const KafkaConfig *kafka = &outlets->config->kafka;
    outlet->refresh_id = 0;
    drop_producer(outlet);
    Buf id = { 0 };
    buf_printf(&id, "%s-sink-%s", outlets->config->name, outlet->topic);
    outlet->producer = producer_new(&(ProducerOptions){ kafka, buf_str(&id), outlets->stop }, err);
    buf_free(&id);
    if (outlet->producer && !outlet->browser)
        outlet->browser = browser_new(kafka, outlets->stop, err);
    Cleanup cleanup;
    return outlet->producer && outlet->browser &&
           producer_create_topic(outlet->producer,
                                 &(TopicSpec){ .name = outlet->topic, .compacted = true }, err) &&
           producer_begin(outlet->producer, err) && producer_commit(outlet->producer, err) &&
           look(outlet, outlet->browser, &cleanup, &outlet->extent, err) &&
           cleanup_check_keeps_rows(&cleanup, outlet->topic, err) &&
           (outlet->extent.high.count || error_set(err, SQLSTATE_CONNECTION_FAILURE,
                                                   "topic \"%s\" is not ready yet", outlet->topic));
}

bool outlet_loses_rows(const Outlet *outlet)
{
    return outlet->expires || outlet->trimmed > outlet->compared;
}

void outlet_note_whole(Outlet *outlet)
{
    outlet->compared = count_trimmed(&outlet->extent);
}

bool outlet_fail(Outlet *outlet, Error *err)
{
    outlet->refresh_id = 0;
    drop_producer(outlet);
    if (error_is(err, SQLSTATE_PRODUCER_FENCED))
        memcpy(err->sqlstate, SQLSTATE_CONNECTION_FAILURE, sizeof err->sqlstate);
    return false;
}
