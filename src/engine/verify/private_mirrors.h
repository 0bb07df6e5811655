/*
 * Private copies of a worker's mirrors. They start from its newest checkpoint, or empty, and are
 * read forward from Kafka to whatever offsets are asked for.
 */
#pragma once

#include "engine/graph/graph.h"
#include "engine/read/reader.h"
#include "freshet/sink/verify_session.h"

typedef struct PrivateMirrors {
    const Config *config;
    int64_t timeout_ms; /* how long to wait while Kafka sends nothing */
    Wakeup wakeup;
    Store *store;
    Reader *reader;
    Graph graph;      /* its tables are never opened; they only show which sources each one reads */
    uint64_t version; /* rises whenever a mirror may have changed */
    Offsets *low;     /* for each source, where its topic began when Kafka was last asked */
    Offsets *high;    /* likewise, where it ended */
    bool *has_answer; /* for each source, whether Kafka has answered the current query */
    const char **doubts; /* for each source, why its rows may differ from the worker's; or NULL */
} PrivateMirrors;

/* Set `config` and `timeout_ms` first, and zero the rest. Close the mirrors even if this fails. */
bool private_mirrors_open(PrivateMirrors *mirrors, const Project *project, Error *err);
void private_mirrors_close(PrivateMirrors *mirrors);

/* Asks Kafka where the topics begin and end now. */
bool private_mirrors_query_topics(PrivateMirrors *mirrors, Error *err);

/*
 * Whether the mirror can be brought to `goal`. It can if it has not passed those offsets, or if it
 * can start over: Kafka still has the topic's beginning, and no repair has changed the rows.
 */
bool private_mirrors_can_reach(const PrivateMirrors *mirrors, const Source *source,
                               const Offsets *goal);

/*
 * Brings the mirror to exactly those offsets. They must not be past the topic's end, as
 * private_mirrors_query_topics last found it.
 */
bool private_mirrors_reach(PrivateMirrors *mirrors, Source *source, const Offsets *goal,
                           Error *err);

/* Calls `visitor` for each row of the mirror, and once for each copy of a duplicate row. */
bool private_mirrors_scan(PrivateMirrors *mirrors, Source *source, RowVisitor *visitor,
                          void *context, Error *err);
