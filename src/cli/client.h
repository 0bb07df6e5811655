/* Commands use a Client to call the HTTP API of a running worker. */
#pragma once

#include "freshet/base/http.h"
#include "freshet/base/result_text.h"
#include "freshet/cli/command.h"

/* clang-format off */
#define CLIENT_FLAGS \
    { "config", 'c', "FILE", "The worker file, which gives the address and the token" }, \
    { "url", 0, "URL", "The worker's address, or set FRESHET_URL; the token is FRESHET_TOKEN" }
/* clang-format on */

typedef struct Client {
    Arena arena;
    Config config;             /* its path is NULL without a worker file */
    const char *url;           /* NULL if the worker file has no listener */
    bool answered;             /* whether the last call reached a worker */
    atomic_bool stop;          /* setting it cancels the current call */
    int64_t start_deadline_ms; /* until when the next call waits for the worker to listen */
    HttpOptions options;
    HttpClient *http;
} Client;

/*
 * Has the next call wait a few seconds for the worker of a worker file to listen, since it may have
 * been started just before, in the background.
 */
void client_allow_for_start(Client *client);

/* Returns "/api/v1/KIND/NAME/ACTION", with the name escaped. `action` may be NULL. */
const char *client_path(Client *client, const char *kind, const char *name, const char *action);

/*
 * Sends a request, and returns the reply. Takes ownership of `body`, which may be NULL. If the
 * worker replies with an error, that becomes `err`.
 */
json_t *client_call(Client *client, const char *method, const char *path, json_t *body, Error *err);

/* Like client_call, for a statement. Its rows go to the sink as they arrive, not to the result. */
json_t *client_run_statement(Client *client, json_t *body, RowSink *sink, Error *err);

/* Returns STATUS_USAGE if the error is in what the user typed, and otherwise STATUS_FAILED. */
ExitStatus client_status(const Error *err);

/* Opens a client, calls `work` with it, and closes it. */
ExitStatus client_run(const Args *args, ExitStatus (*work)(Client *, const Args *, Error *),
                      Error *err);

/*
 * Posts `body` to the `action` route of each table that the operands name, and prints `label` and
 * the table's name after each success. Stops at the first failure. Takes ownership of `body`.
 */
ExitStatus client_post_to_tables(Client *client, const Args *args, const char *action,
                                 const char *label, json_t *body, Error *err);

/* Checks that --timeout, if it is given, is a valid duration. */
bool client_check_timeout(const Args *args, Error *err);
