/* How a command talks to a running worker. */
#pragma once

#include "freshet/base/http.h"
#include "freshet/base/json_text.h"
#include "freshet/cli/command.h"

/* clang-format off */
#define CLIENT_FLAGS \
    { "config", 'c', "FILE", "The worker file, which gives the address and the token" }, \
    { "url", 0, "URL", "The worker's address, or set FRESHET_URL; the token is FRESHET_TOKEN" }
/* clang-format on */

typedef struct Client {
    Arena arena;
    Config config;    /* its path is NULL without -c */
    const char *url;  /* NULL if the worker file has no listener */
    bool answered;    /* whether the last call reached a worker */
    atomic_bool stop; /* makes the present call fail */
    HttpOptions options;
    HttpClient *http;
} Client;

/* "/api/v1/KIND/NAME/ACTION", with the name escaped. `action` may be NULL. */
const char *client_path(Client *client, const char *kind, const char *name, const char *action);

/* Takes over `body`, which may be NULL. The worker's error becomes `err`. */
json_t *client_call(Client *client, const char *method, const char *path, json_t *body, Error *err);

/* Bad usage if the fault lies in what was typed, and otherwise failure. */
ExitStatus client_status(const Error *err);

/* Opens a client, has `work` use it, and closes it. */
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
