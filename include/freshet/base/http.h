/*
 * All of the program's HTTP requests go through this wrapper of libcurl. A client belongs to one
 * thread, and keeps its connection open between requests.
 */
#pragma once

#include <stdatomic.h>

#include "freshet/base/error.h"

typedef struct HttpClient HttpClient;

/* Any member may be zero. The strings must outlive the client. */
typedef struct HttpOptions {
    const char *user_password; /* "user:password", for basic authentication */
    const char *bearer_token;
    const char *ca_file;
    const char *certificate_file;
    const char *key_file;
    bool sends_forms;   /* request bodies are URL-encoded forms, not JSON */
    bool direct;        /* ignore the proxy that the environment names */
    int64_t timeout_ms; /* the limit for a whole request */
    size_t max_reply_bytes;
    const atomic_bool *stop; /* when it turns true, a request fails within a second */
} HttpOptions;

HttpClient *http_client_new(const HttpOptions *options);
void http_client_free(HttpClient *client);

/*
 * Sends a request, and replaces the contents of `reply`. `body` may be NULL. Redirects are not
 * followed. Any HTTP status is a success: the call fails only if no complete reply arrived. The
 * error never contains the URL, which may include a password.
 */
bool http_request(HttpClient *client, const char *method, const char *url, const char *body,
                  int *status, Buf *reply, Error *err);

/* Takes the body of a reply piece by piece, as it arrives. */
typedef struct HttpReceiver {
    bool (*take)(void *context, Bytes piece, Error *err);
    void *context;
    bool has_failed; /* set if the request's error comes from `take` */
} HttpReceiver;

/*
 * Like http_request, but the body of a reply with a 2xx status goes to the receiver, unless that is
 * NULL. If the receiver fails, the connection is closed.
 */
bool http_stream(HttpClient *client, const char *method, const char *url, const char *body,
                 HttpReceiver *receiver, int *status, Buf *reply, Error *err);

/* Whether any part of the last request was sent, so that the server may have acted on it. */
bool http_was_sent(const HttpClient *client);

/* Appends `text` percent-encoded, for use as one segment of a path or as a value in a query. */
void http_escape(Buf *out, const char *text);
