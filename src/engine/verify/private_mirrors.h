/*
 * Private copies of a worker's mirrors. They start from its newest checkpoint, or empty, and are
 * read forward from Kafka to whatever offsets are asked for.
 */
#pragma once

#include "engine/graph/graph.h"
#include "freshet/sink/audit.h"

typedef struct Shadow {
    const Config *config;
    int64_t timeout_ms; /* of a wait in which Kafka gives nothing */
    Wakeup wakeup;
    Store *store;
    Reader *reader;
    Graph graph;      /* its tables are never stepped, and only say what the worker's depend on */
    uint64_t version; /* rises whenever a mirror may have changed */
    Offsets *low;     /* for each source, at the last survey */
    Offsets *high;    /* likewise */
    const char **doubts; /* for each source, why its rows may not be the worker's; or NULL */
} Shadow;

/* Set the first two members and zero the rest. Close it even if this fails. */
bool shadow_open(Shadow *shadow, const Project *project, Error *err);
void shadow_close(Shadow *shadow);

/* Asks Kafka where the topics begin and end now. */
bool shadow_survey(Shadow *shadow, Error *err);

/* Whether the mirror is not past those offsets, or else can start over from the topic's beginning.
 */
bool shadow_can_reach(const Shadow *shadow, const Feed *feed, const Offsets *goal);

/* Brings the mirror to exactly those offsets, which the last survey must have seen. */
bool shadow_reach(Shadow *shadow, Feed *feed, const Offsets *goal, Error *err);

/* Gives each of the mirror's rows, once for each copy. */
bool shadow_scan(Shadow *shadow, Feed *feed, RowVisitor *visit, void *context, Error *err);
