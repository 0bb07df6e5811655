/*
 * Finds a worker's address and token, sends it requests, and turns its replies into values or
 * errors.
 */
#include "client.h"

#include <stdlib.h>

#include "cli/output/grid.h"
#include "freshet/base/clock.h"
#include "freshet/catalog/http.h"
#include "worker_args.h"

enum { START_WAIT_MS = 5000, START_POLL_MS = 50 };

static const char *from_environment(const char *name)
{
    const char *value = getenv(name);
    return value && *value ? value : NULL;
}

static const char *url_of_listener(Arena *arena, const HttpConfig *http)
{
    const char *host = strcmp(http->host, "0.0.0.0") == 0 ? "127.0.0.1"
                       : strcmp(http->host, "::") == 0    ? "::1"
                                                          : http->host;
    return arena_printf(arena, "%s://%s", http->certificate_file ? "https" : "http",
                        http_join_authority(arena, host, http->port));
}

/* The errors leave the URL out, since someone may have put a password in it. */
static bool set_url(Client *client, const char *url, Error *err)
{
    const char *separator = strstr(url, "://");
    const char *rest = separator ? separator + 3 : url;
    Bytes scheme = separator ? bytes_of(url, (size_t)(separator - url)) : bytes_str("http");
    int port;
    const char *host = http_split_authority(
        &client->arena, arena_string(&client->arena, bytes_of(rest, strcspn(rest, "/"))), &port);
    if (!host || strpbrk(rest, "?#@") ||
        !(bytes_equal(scheme, bytes_str("http")) || bytes_equal(scheme, bytes_str("https")))) {
        error_fill(err, SQLSTATE_INVALID_PARAMETER, "invalid URL of the worker");
        error_hint(err, "Write http://HOST:PORT or https://HOST:PORT. A token goes in the "
                        "environment variable FRESHET_TOKEN.");
        return false;
    }
    size_t len = strlen(rest);
    while (rest[len - 1] == '/')
        len--;
    client->url = arena_printf(&client->arena, "%.*s://%.*s", (int)scheme.len,
                               (const char *)scheme.data, (int)len, rest);
    client->options.direct |= http_is_loopback(host);
    return true;
}

/* Reads CLIENT_FLAGS; a failure is bad usage. Call client_close either way. */
static bool client_open(Client *client, const Args *args, Error *err)
{
    *client = (Client){ .options = { .bearer_token = from_environment("FRESHET_TOKEN"),
                                     .ca_file = from_environment("FRESHET_CA_FILE"),
                                     .stop = &client->stop } };
    const char *path = args_get(args, "config");
    const char *url = args_get(args, "url");
    if (!path && !url && !(url = from_environment("FRESHET_URL")) &&
        !(path = worker_args_path(args))) {
        error_fill(err, SQLSTATE_INVALID_PARAMETER, "no worker given");
        error_hint(err, "Give its file with -c FILE, or its address with --url or FRESHET_URL.");
        return false;
    }
    if (!config_load_for_client(&client->arena, path, &client->config, err))
        return false;

    const HttpConfig *http = client->config.http;
    if (http) {
        client->options.direct = !url;
        url = url ? url : url_of_listener(&client->arena, http);
        if (http->token)
            client->options.bearer_token = http->token;
        if (http->ca_file || !client->options.ca_file)
            client->options.ca_file = http->ca_file ? http->ca_file : http->certificate_file;
    }
    if (client->options.bearer_token && !http_check_token(client->options.bearer_token, err)) {
        error_context(err, "FRESHET_TOKEN");
        return false;
    }
    return !url || set_url(client, url, err);
}

static void client_close(Client *client)
{
    if (client->http)
        http_client_free(client->http);
    arena_free(&client->arena);
}

void client_allow_for_start(Client *client)
{
    if (client->config.path)
        client->start_deadline_ms = clock_steady_ms() + START_WAIT_MS;
}

const char *client_path(Client *client, const char *kind, const char *name, const char *action)
{
    Buf path = { 0 };
    buf_printf(&path, "/api/v1/%s/", kind);
    http_escape(&path, name);
    if (action)
        buf_printf(&path, "/%s", action);
    const char *text = arena_string(&client->arena, buf_bytes(&path));
    buf_free(&path);
    return text;
}

static bool exchange(Client *client, const char *method, const char *path, const json_t *body,
                     HttpReceiver *receiver, int *status, Buf *reply, Error *err)
{
    if (!client->url) {
        error_fill(err, SQLSTATE_CONFIG_FILE_ERROR, "%s: the worker has no listener",
                   client->config.path);
        error_hint(err, "Add http = { listen = \"127.0.0.1:8084\"; }; and restart it.");
        return false;
    }
    if (!client->http)
        client->http = http_client_new(&client->options);
    Buf url = { 0 };
    Buf text = { 0 };
    buf_printf(&url, "%s%s", client->url, path);
    if (body)
        json_put(&text, body, JSON_COMPACT);
    bool ok;
    while (!(ok = http_stream(client->http, method, buf_str(&url), body ? buf_str(&text) : NULL,
                              receiver, status, reply, err)) &&
           !http_was_sent(client->http) && clock_steady_ms() < client->start_deadline_ms) {
        error_clear(err);
        clock_sleep_ms(START_POLL_MS);
    }
    client->start_deadline_ms = 0;
    buf_free(&url);
    buf_free(&text);
    if (!ok && !(receiver && receiver->has_failed)) {
        error_context(err, "no answer from the worker at %s", client->url);
        error_hint(err, "Is freshet run running, and is that its http.listen?");
    }
    return ok;
}

static json_t *read_reply(Client *client, int status, Buf *reply, Error *err)
{
    json_t *value = json_loadb(buf_str(reply), reply->len, 0, NULL);
    client->answered = true;
    if (json_is_object(value) && status / 100 == 2)
        return value;
    if (!error_from_json(value, err)) {
        client->answered = false;
        error_fill(err, SQLSTATE_CONNECTION_FAILURE,
                   "what answers at %s, with HTTP status %d, is not a Freshet worker", client->url,
                   status);
    }
    json_decref(value);
    return NULL;
}

json_t *client_call(Client *client, const char *method, const char *path, json_t *body, Error *err)
{
    Buf reply = { 0 };
    int status;
    client->answered = false;
    json_t *value = exchange(client, method, path, body, NULL, &status, &reply, err)
                        ? read_reply(client, status, &reply, err)
                        : NULL;
    json_decref(body);
    buf_free(&reply);
    return value;
}

json_t *client_run_statement(Client *client, json_t *body, RowSink *sink, Error *err)
{
    ResultReader reader = { .sink = sink };
    HttpReceiver receiver = { .take = result_reader_feed, .context = &reader };
    Buf refusal = { 0 };
    int status;
    json_t *result = NULL;
    if (exchange(client, "POST", "/api/v1/sql", body, &receiver, &status, &refusal, err))
        result = status / 100 == 2 ? result_reader_finish(&reader, err)
                                   : read_reply(client, status, &refusal, err);
    json_decref(body);
    buf_free(&refusal);
    result_reader_free(&reader);
    return result;
}

ExitStatus client_status(const Error *err)
{
    static const char *const usage_sqlstates[] = {
        "42", "54", "0A", "F0", SQLSTATE_INVALID_PARAMETER, SQLSTATE_INVALID_CHARACTER,
    };
    for (size_t i = 0; i < COUNT_OF(usage_sqlstates); i++) {
        if (bytes_starts_with(bytes_str(err->sqlstate), bytes_str(usage_sqlstates[i])))
            return error_is(err, SQLSTATE_INSUFFICIENT_PRIVILEGE) ? STATUS_FAILED : STATUS_USAGE;
    }
    return STATUS_FAILED;
}

ExitStatus client_run(const Args *args, ExitStatus (*work)(Client *, const Args *, Error *),
                      Error *err)
{
    Client client;
    ExitStatus status = client_open(&client, args, err) ? work(&client, args, err) : STATUS_USAGE;
    client_close(&client);
    return status;
}

ExitStatus client_post_to_tables(Client *client, const Args *args, const char *action,
                                 const char *label, json_t *body, Error *err)
{
    bool ok = args_operand(args, 0) ||
              error_set(err, SQLSTATE_INVALID_PARAMETER, "freshet %s needs a table's name", action);
    for (size_t i = 0; ok && args_operand(args, i); i++) {
        const char *path = client_path(client, "tables", args_operand(args, i), action);
        json_t *reply = client_call(client, "POST", path, json_incref(body), err);
        ok = reply != NULL;
        if (ok)
            print_line(stdout, label, args_operand(args, i));
        json_decref(reply);
    }
    json_decref(body);
    return ok ? STATUS_OK : client_status(err);
}

bool client_check_timeout(const Args *args, Error *err)
{
    int64_t timeout_ms;
    const char *timeout = args_get(args, "timeout");
    return !timeout || config_parse_duration(timeout, &timeout_ms, err);
}
