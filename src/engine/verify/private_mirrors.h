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
    int64_t timeout_ms; /* of a wait in which Kafka gives nothing */
    Wakeup wakeup;
    Store *store;
    Reader *reader;
    Graph graph; /* its tables are not opened; they only say what the worker's tables depend on */
    uint64_t version;    /* rises whenever a mirror may have changed */
    Offsets *low;        /* for each source, at the last survey */
    Offsets *high;       /* likewise */
    bool *has_answer;    /* for each source, whether Kafka has answered the present survey */
    const char **doubts; /* for each source, why its rows may not be the worker's; or NULL */
} PrivateMirrors;

/* Set the first two members and zero the rest. Close it even if this fails. */
bool private_mirrors_open(PrivateMirrors *mirrors, const Project *project, Error *err);
void private_mirrors_close(PrivateMirrors *mirrors);

/* Asks Kafka where the topics begin and end now. */
bool private_mirrors_survey(PrivateMirrors *mirrors, Error *err);

/* Whether the mirror is not past those offsets, or else can start over from the topic's beginning.
 */
bool private_mirrors_can_reach(const PrivateMirrors *mirrors, const Source *source,
                               const Offsets *goal);

/* Brings the mirror to exactly those offsets, which the last survey must have seen. */
bool private_mirrors_reach(PrivateMirrors *mirrors, Source *source, const Offsets *goal,
                           Error *err);

/* Gives each of the mirror's rows, once for each copy. */
bool private_mirrors_scan(PrivateMirrors *mirrors, Source *source, RowVisitor *visit, void *context,
                          Error *err);
