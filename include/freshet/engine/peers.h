/*
 * Sends requests to the other workers of a service's cluster, which are its peers. A service that
 * is not in a cluster has no peers, and runs everything itself.
 *
 * These calls block. Each request gets the query parameter "local", which tells the peer to answer
 * only for itself and not to forward the request.
 */
#pragma once

#include <jansson.h>

#include "freshet/base/http.h"
#include "freshet/engine/service_state.h"

/* How long a request waits for a flow that is moving from one worker to another. */
enum { PEERS_HANDOVER_MS = 30000 };

/*
 * Work to be done at the *owner* of a source or table, which is the worker that runs it. `url` is
 * the owner's address. It is NULL if this worker is the owner, or if there is no such definition.
 */
typedef bool OwnerTask(void *context, const char *url, Error *err);

/*
 * Finds the owner of `name`, and runs the task. While there is no owner, or the task fails with
 * SQLSTATE_ON_OTHER_WORKER, it tries again for up to PEERS_HANDOVER_MS.
 */
bool peers_run_at_owner(Service *service, Name name, OwnerTask *task, void *context, Error *err);

/* The same, but it tries no more once `stop` is true. */
bool peers_run_at_owner_until(Service *service, Name name, OwnerTask *task, void *context,
                              const atomic_bool *stop, Error *err);

/*
 * Returns whether a request that failed with `err` should be tried again, because its flow may be
 * moving between workers. If so, this sleeps briefly and clears the error first.
 */
bool peers_await_handover(Service *service, int64_t deadline_ms, Error *err);

/* Returns an array of the peers' addresses. */
json_t *peers_list(Service *service);

/* Counts the sources and tables that no worker of the cluster runs. */
size_t peers_count_unassigned(Service *service);

typedef struct PeerCall {
    const char *url;
    const char *method;
    const char *path;
    const json_t *body;      /* or NULL */
    int64_t timeout_ms;      /* 0 for no limit */
    bool is_repeatable;      /* as with a GET, it does no harm if the request arrives twice */
    HttpReceiver *receiver;  /* NULL, or what takes the body of a successful reply */
    const atomic_bool *stop; /* NULL, or a flag that ends the call in place of the service's */
} PeerCall;

/*
 * Sends the request, and fails only if no answer came. The error is SQLSTATE_ON_OTHER_WORKER if it
 * is safe to send the request again.
 */
bool peers_send(Service *service, const PeerCall *call, int *status, Buf *reply, Error *err);

/* Like peers_send, but parses the reply as JSON. An error from the peer is returned in `err`. */
json_t *peers_call(Service *service, const PeerCall *call, Error *err);

/* Applies the changes that another worker has made to the stored definitions. */
bool peers_follow(Service *service, Error *err);
