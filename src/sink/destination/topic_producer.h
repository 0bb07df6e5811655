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

    /* Also for the thread that watches the topics. Amounts are sums of first offsets. */
    atomic_bool expires;
    _Atomic uint64_t trimmed;  /* by now */
    _Atomic uint64_t compared; /* when a build last made the topic whole */
} Outlet;

typedef struct Outlets Outlets;

Outlets *outlets_new(const Config *config, const atomic_bool *stop);
void outlets_free(Outlets *outlets);

/* From the first call on, the topic's settings and beginning are looked at every few seconds. */
Outlet *outlets_find(Outlets *outlets, const char *topic);

/*
 * Creates the topic if need be, ends whatever an earlier producer left open there, and measures it.
 * It refuses a topic whose rows expire.
 */
bool outlet_open(Outlets *outlets, Outlet *outlet, Error *err);

/* Whether Kafka has deleted records since the last build, or is set to. It does not block. */
bool outlet_loses_rows(const Outlet *outlet);

/* A build has made the topic whole, as it was when it was last opened. */
void outlet_note_whole(Outlet *outlet);

/* After a failure, which it makes one that is tried again if it is Kafka's. */
bool outlet_fail(Outlet *outlet, Error *err);
