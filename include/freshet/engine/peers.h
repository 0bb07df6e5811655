/*
 * The other workers of a service's cluster. Outside a cluster there are none, and all is local.
 * Calls block. A path's query gets "local", which has the peer answer for itself alone.
 */
#pragma once

#include <jansson.h>

#include "freshet/engine/service.h"

/*
 * The address of the worker that runs the source or table; NULL if this one does, or if there is no
 * such definition. While none does, it waits for a while.
 */
bool peers_find_owner(Service *service, Name name, Arena *arena, const char **url, Error *err);

/* An array of their addresses. */
json_t *peers_list(Service *service);

typedef struct PeerCall {
    const char *url;
    const char *method;
    const char *path;
    const json_t *body; /* or NULL */
    int64_t timeout_ms; /* 0 for none */
} PeerCall;

/* Fails only if no answer came. */
bool peers_send(Service *service, const PeerCall *call, int *status, Buf *reply, Error *err);

/* The same for JSON, with the peer's error as the error. */
json_t *peers_call(Service *service, const PeerCall *call, Error *err);

/* Takes up the definitions that another worker has stored or dropped. */
bool peers_follow(Service *service, Error *err);
