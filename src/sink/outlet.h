/* A sink topic's producer, kept from one refresh to the next. One refresh uses it at a time. */
#pragma once

#include "freshet/kafka/browser.h"
#include "freshet/kafka/producer.h"

typedef struct Outlet {
    struct Outlet *next;
    char *topic;
    Producer *producer;
    Browser *browser;
    Extent extent;      /* of the topic, when it was last opened */
    int64_t refresh_id; /* the last that this producer is known to have committed; or 0 */
} Outlet;

typedef struct Outlets Outlets;

Outlets *outlets_new(const Config *config, const atomic_bool *stop);
void outlets_free(Outlets *outlets);

Outlet *outlets_find(Outlets *outlets, const char *topic);

/* Creates the topic if need be, ends whatever an earlier producer left open there, and measures it.
 */
bool outlet_open(Outlets *outlets, Outlet *outlet, Error *err);

/* After a failure, which it makes one that is tried again if it is Kafka's. */
bool outlet_fail(Outlet *outlet, Error *err);
