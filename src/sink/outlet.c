/* The transactional id is the topic's, so that whoever writes it next fences the last writer. */
#include "outlet.h"

#include <pthread.h>

#include "freshet/base/memory.h"

struct Outlets {
    const Config *config;
    const atomic_bool *stop;
    pthread_mutex_t mutex;
    Outlet *first;
};

Outlets *outlets_new(const Config *config, const atomic_bool *stop)
{
    Outlets *outlets = MEM_NEW(Outlets, 1);
    outlets->config = config;
    outlets->stop = stop;
    pthread_mutex_init(&outlets->mutex, NULL);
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
    for (Outlet *outlet; (outlet = outlets->first); free(outlet)) {
        outlets->first = outlet->next;
        drop_producer(outlet);
        browser_free(outlet->browser);
        extent_free(&outlet->extent);
        free(outlet->topic);
    }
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
        *outlet = (Outlet){ .next = outlets->first, .topic = mem_strdup(topic) };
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
    return outlet->producer && outlet->browser &&
           producer_create_topic(outlet->producer,
                                 &(TopicSpec){ .name = outlet->topic, .compacted = true }, err) &&
           producer_begin(outlet->producer, err) && producer_commit(outlet->producer, err) &&
           browser_measure(outlet->browser, outlet->topic, &outlet->extent, err) &&
           (outlet->extent.high.count || error_set(err, SQLSTATE_CONNECTION_FAILURE,
                                                   "topic \"%s\" is not ready yet", outlet->topic));
}

bool outlet_fail(Outlet *outlet, Error *err)
{
    outlet->refresh_id = 0;
    drop_producer(outlet);
    if (error_is(err, SQLSTATE_PRODUCER_FENCED))
        memcpy(err->sqlstate, SQLSTATE_CONNECTION_FAILURE, sizeof err->sqlstate);
    return false;
}
