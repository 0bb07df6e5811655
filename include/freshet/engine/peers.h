/*
 * The other workers of a service's cluster. Outside a cluster there are none, and all is local.
 * Calls block. A path's query gets "local", which has the peer answer for itself alone.
 */
#pragma once

#include <jansson.h>

#include "freshet/engine/service_state.h"

/* How long a request waits for a flow that is between two workers. */
enum { PEERS_HANDOVER_MS = 30000 };

/* `url` is NULL if this worker runs the source or table, or if there is no such definition. */
typedef bool OwnerTask(void *context, const char *url, Error *err);

/* Runs the task for the worker that runs `name`; anew, for a while, if that is
 * SQLSTATE_ON_OTHER_WORKER.
 */
bool peers_at_owner(Service *service, Name name, OwnerTask *task, void *context, Error *err);

/* Whether what failed is worth another try. If so, it has paused and cleared the error. */
bool peers_await_handover(Service *service, int64_t deadline_ms, Error *err);

/* An array of their addresses. */
json_t *peers_list(Service *service);

/* How many sources and tables no worker of the cluster runs. */
size_t peers_count_unassigned(Service *service);

typedef struct PeerCall {
    const char *url;
    const char *method;
    const char *path;
    const json_t *body; /* or NULL */
    int64_t timeout_ms; /* 0 for none */
    bool is_repeatable; /* like a GET, it does no harm if it arrives twice */
} PeerCall;

/* Fails only if no answer came: with SQLSTATE_ON_OTHER_WORKER, if it is safe to send it again. */
bool peers_send(Service *service, const PeerCall *call, int *status, Buf *reply, Error *err);

/* The same for JSON, with the peer's error as the error. */
json_t *peers_call(Service *service, const PeerCall *call, Error *err);

/* Takes up the definitions that another worker has stored or dropped. */
bool peers_follow(Service *service, Error *err);
