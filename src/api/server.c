/*
 * The HTTP server.
 *
 * libmicrohttpd calls `serve` several times for a request: once with the headers, once for each
 * piece of the body, and once more when the body is complete. The guards run at the first call, so
 * the body of a refused request is never stored.
 *
 * Each connection has a thread, and each request a handler thread besides. So no request waits for
 * another. The handler of a long result goes on running while the connection's thread sends it.
 */
#include "freshet/api/server.h"

#include <microhttpd.h>
#include <netdb.h>
#include <poll.h>
#include <stdatomic.h>
#include <strings.h>
#include <unistd.h>

#include "forward.h"
#include "freshet/base/clock.h"
#include "freshet/base/files.h"
#include "freshet/base/log.h"
#include "freshet/base/memory.h"
#include "guard.h"
#include "handler_pool.h"
#include "reply_stream.h"
#include "route.h"

enum {
    MAX_CONNECTIONS = 256,
    IDLE_TIMEOUT_S = 30,
    STREAM_TIMEOUT_S = 600, /* a long result may be read through a pager */
    STREAM_BLOCK_BYTES = 64 * 1024,
    LINGER_MS = 2000,
    SHUTDOWN_WAIT_MS = 2000,
    SHUTDOWN_STREAM_WAIT_MS = 300, /* shorter, since a stream's client may have stopped reading */
    MAX_PEM_BYTES = 1024 * 1024,
    MAX_OVERRUN = 16, /* a chunked body of up to this many times the limit still gets a reply */
};

struct Server {
    Service *service;
    const HttpConfig *http;
    Arena arena;
    struct MHD_Daemon *daemon;
    HandlerPool *pool;
    atomic_size_t unanswered; /* requests that have reached their handlers */
    atomic_size_t streams;    /* those of them whose replies are being streamed */
    atomic_size_t queries;
};

/* A request, and whether it counts among the server's unanswered ones. */
typedef struct HttpExchange {
    ApiRequest request;
    bool handled;
    HandlerThread *streaming_handler; /* set once the reply's stream has started */
} HttpExchange;

/* Takes over `response`, which may be NULL. */
static enum MHD_Result send_response(ApiRequest *request, struct MHD_Response *response)
{
    const char *const headers[][2] = {
        { "Content-Type", request->content_type },
        { "Allow", request->allow },
        { "Location", request->location },
        { "WWW-Authenticate", request->status == MHD_HTTP_UNAUTHORIZED ? "Bearer" : NULL },
        { "Cache-Control", "no-store" },
        { "X-Content-Type-Options", "nosniff" },
        { "Content-Security-Policy",
          "default-src 'self'; frame-ancestors 'none'; base-uri 'none'; form-action 'none'; "
          "object-src 'none'; require-trusted-types-for 'script'" },
    };
    if (!response)
        return MHD_NO;
    for (size_t i = 0; i < COUNT_OF(headers); i++) {
        if (headers[i][1])
            MHD_add_response_header(response, headers[i][0], headers[i][1]);
    }
    enum MHD_Result result = MHD_queue_response(
        request->connection, request->status ? request->status : MHD_HTTP_OK, response);
    MHD_destroy_response(response);
    return result;
}

static enum MHD_Result send_reply(ApiRequest *request)
{
    return send_response(request,
                         MHD_create_response_from_buffer(request->reply.len, request->reply.data,
                                                         MHD_RESPMEM_PERSISTENT));
}

static void set_timeout(struct MHD_Connection *connection, unsigned timeout_s)
{
    MHD_set_connection_option(connection, MHD_CONNECTION_OPTION_TIMEOUT, timeout_s);
}

/*
 * The time spent waiting for rows is not the client's, so the timeout is off meanwhile. A failure
 * closes the connection without the last chunk, which every HTTP client reports as an error.
 */
static ssize_t read_stream(void *context, uint64_t position, char *space, size_t size)
{
    (void)position;
    ApiRequest *request = context;
    set_timeout(request->connection, 0);
    ssize_t count = reply_stream_take(request->stream, space, size);
    set_timeout(request->connection, STREAM_TIMEOUT_S);
    return count == REPLY_STREAM_ENDED    ? MHD_CONTENT_READER_END_OF_STREAM
           : count == REPLY_STREAM_FAILED ? MHD_CONTENT_READER_END_WITH_ERROR
                                          : count;
}

static enum MHD_Result send_error(ApiRequest *request, Error *err)
{
    reply_error(request, err);
    error_clear(err);
    return send_reply(request);
}

static bool run_guards(const Server *server, ApiRequest *request, const char *method,
                       const char *path, Error *err)
{
    if (!guard_origin(request, server->http, method, err))
        return false;
    /* A client without the token does not even learn which routes exist. */
    bool found = route_find(request, method, path, err);
    if (!(found && request->route->needs_no_token) && !guard_token(request, server->http, err)) {
        request->allow = NULL;
        return false;
    }
    return found && guard_body(request, server->http, err);
}

/* No reply can be sent in the middle of a body, so one that proves too long is read and dropped. */
static bool append_upload(const Server *server, ApiRequest *request, const char *piece, size_t size)
{
    request->upload_size += size;
    if (request->upload_size <= server->http->max_body_bytes)
        buf_put(&request->upload, piece, size);
    return request->upload_size / MAX_OVERRUN <= server->http->max_body_bytes;
}

static bool parse_body(ApiRequest *request, Error *err)
{
    json_error_t fault = { 0 };
    request->body = request->upload.len
                        ? json_loadb(buf_str(&request->upload), request->upload.len,
                                     JSON_REJECT_DUPLICATES | JSON_DECODE_ANY, &fault)
                        : json_object();
    if (request->body)
        return json_is_object(request->body) ||
               error_set(err, SQLSTATE_INVALID_PARAMETER, "the request's body must be an object");
    if (json_error_code(&fault) == json_error_stack_overflow)
        return error_set(err, SQLSTATE_TOO_COMPLEX,
                         "the request's body is nested more than %d deep", JSON_PARSER_MAX_DEPTH);
    /* jansson goes on to quote the text, which may hold a password. */
    const char *quote = strstr(fault.text, " near ");
    return error_set(err, SQLSTATE_INVALID_TEXT, "invalid JSON at line %d, column %d: %.*s",
                     fault.line, fault.column, quote ? (int)(quote - fault.text) : INT16_MAX,
                     fault.text);
}

static void handle(void *context)
{
    ApiRequest *request = context;
    Error err = { 0 };
    bool ok = parse_body(request, &err) && forward_or_handle(request, &err);
    if (!reply_stream_end(request->stream, ok ? NULL : &err, &request->reply) && !ok)
        reply_error(request, &err);
    error_clear(&err);
}

static int socket_of(struct MHD_Connection *connection)
{
    return MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd;
}

static enum MHD_Result answer(Server *server, HttpExchange *exchange)
{
    ApiRequest *request = &exchange->request;
    request->query_count = &server->queries;
    request->stream = reply_stream_new(service_config(server->service)->state_dir,
                                       socket_of(request->connection));
    HandlerThread *handler = handler_pool_start(server->pool, handle, request);
    if (!reply_stream_await_start(request->stream)) {
        handler_pool_join(server->pool, handler);
        return send_reply(request);
    }
    exchange->streaming_handler = handler;
    server->streams++;
    return send_response(request,
                         MHD_create_response_from_callback(MHD_SIZE_UNKNOWN, STREAM_BLOCK_BYTES,
                                                           read_stream, request, NULL));
}

static enum MHD_Result serve(void *context, struct MHD_Connection *connection, const char *path,
                             const char *method, const char *version, const char *piece,
                             size_t *piece_size, void **slot)
{
    (void)version;
    Server *server = context;
    Error err = { 0 };
    bool first = *slot == NULL;
    HttpExchange *exchange = first ? MEM_NEW(HttpExchange, 1) : *slot;
    ApiRequest *request = &exchange->request;
    if (first) {
        *slot = exchange;
        request->service = server->service;
        request->connection = connection;
        request->refused_early = !run_guards(server, request, method, path, &err);
        return request->refused_early ? send_error(request, &err) : MHD_YES;
    }
    if (*piece_size) {
        bool more = append_upload(server, request, piece, *piece_size);
        *piece_size = 0;
        return more ? MHD_YES : MHD_NO;
    }
    /* libmicrohttpd calls again if the reply could not be queued because the server is stopping. */
    if (exchange->handled || request->refused_early)
        return MHD_NO;
    exchange->handled = true;
    server->unanswered++;
    if (!guard_size(request, server->http, request->upload_size, &err))
        return send_error(request, &err);
    return answer(server, exchange);
}

/* Closing on unread data resets the connection, and a client still sending would miss the reply. */
static void drain_input(struct MHD_Connection *connection)
{
    struct pollfd peer = { .fd = socket_of(connection), .events = POLLIN };
    char unread[16384];
    int64_t deadline_ms = clock_steady_ms() + LINGER_MS;
    for (int64_t left_ms = LINGER_MS; left_ms > 0; left_ms = deadline_ms - clock_steady_ms()) {
        if (poll(&peer, 1, (int)left_ms) <= 0 || read(peer.fd, unread, sizeof unread) <= 0)
            return;
    }
}

static void finish(void *context, struct MHD_Connection *connection, void **slot,
                   enum MHD_RequestTerminationCode code)
{
    Server *server = context;
    HttpExchange *exchange = *slot;
    if (!exchange)
        return;
    ApiRequest *request = &exchange->request;
    if (request->refused_early && code == MHD_REQUEST_TERMINATED_COMPLETED_OK &&
        (request_header(request, "Content-Length") || request_header(request, "Transfer-Encoding")))
        drain_input(connection);
    if (exchange->streaming_handler) {
        reply_stream_abandon(request->stream);
        handler_pool_join(server->pool, exchange->streaming_handler);
        set_timeout(connection, IDLE_TIMEOUT_S);
        server->streams--;
    }
    if (request->stream)
        reply_stream_free(request->stream);
    server->unanswered -= exchange->handled;
    json_decref(request->body);
    buf_free(&request->upload);
    buf_free(&request->reply);
    arena_free(&request->arena);
    free(exchange);
    *slot = NULL;
}

static size_t leave_escaped(void *context, struct MHD_Connection *connection, char *text)
{
    (void)context, (void)connection;
    return strlen(text);
}

static int bind_to(const struct addrinfo *address, const char *shown, Error *err)
{
    int listener = socket(address->ai_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (listener >= 0 &&
        setsockopt(listener, SOL_SOCKET, SO_REUSEADDR, &(int){ 1 }, sizeof(int)) == 0 &&
        bind(listener, address->ai_addr, address->ai_addrlen) == 0 &&
        listen(listener, SOMAXCONN) == 0)
        return listener;
    error_fill_system(err, "cannot listen on %s", shown);
    error_hint(err, "Stop what has that port, or change http.listen.");
    if (listener >= 0)
        close(listener);
    return -1;
}

/* The socket is made here, since libmicrohttpd does not return why it could not make one. */
static int open_listener(Server *server, const char *shown, Error *err)
{
    const HttpConfig *http = server->http;
    /* "localhost" is not resolved, so that a listener without a token always stays on loopback. */
    const char *host = strcasecmp(http->host, "localhost") == 0 ? "127.0.0.1" : http->host;
    struct addrinfo *address;
    int code = getaddrinfo(host, arena_printf(&server->arena, "%d", http->port),
                           &(struct addrinfo){ .ai_socktype = SOCK_STREAM }, &address);
    if (code != 0) {
        error_fill(err, SQLSTATE_CONFIG_FILE_ERROR, "cannot listen on %s: %s", shown,
                   gai_strerror(code));
        return -1;
    }
    int listener = bind_to(address, shown, err);
    freeaddrinfo(address);
    return listener;
}

static bool start_daemon(Server *server, const char *shown, Error *err)
{
    const HttpConfig *http = server->http;
    Bytes certificate = { 0 };
    Bytes key = { 0 };
    bool tls = http->certificate_file != NULL;
    if (tls &&
        !(file_read(&server->arena, http->certificate_file, MAX_PEM_BYTES, &certificate, err) &&
          file_read(&server->arena, http->key_file, MAX_PEM_BYTES, &key, err)))
        return false;
    int listener = open_listener(server, shown, err);
    if (listener < 0)
        return false;

    struct MHD_OptionItem tls_options[] = {
        { tls ? MHD_OPTION_HTTPS_MEM_CERT : MHD_OPTION_END, 0, (void *)certificate.data },
        { MHD_OPTION_HTTPS_MEM_KEY, 0, (void *)key.data },
        { MHD_OPTION_HTTPS_PRIORITIES, 0, "NORMAL:-VERS-TLS1.0:-VERS-TLS1.1" },
        { MHD_OPTION_END, 0, NULL },
    };
    unsigned flags = MHD_USE_THREAD_PER_CONNECTION | MHD_USE_POLL_INTERNAL_THREAD | MHD_USE_ITC |
                     (tls ? MHD_USE_TLS : 0);
    server->daemon =
        MHD_start_daemon(flags, 0, NULL, NULL, serve, server, MHD_OPTION_LISTEN_SOCKET, listener,
                         MHD_OPTION_CONNECTION_LIMIT, (unsigned)MAX_CONNECTIONS,
                         MHD_OPTION_CONNECTION_TIMEOUT, (unsigned)IDLE_TIMEOUT_S,
                         MHD_OPTION_NOTIFY_COMPLETED, finish, server, MHD_OPTION_UNESCAPE_CALLBACK,
                         leave_escaped, NULL, MHD_OPTION_ARRAY, tls_options, MHD_OPTION_END);
    if (server->daemon)
        return true;
    if (!tls)
        return error_set(err, SQLSTATE_IO_ERROR, "cannot start the listener on %s", shown);
    error_fill(err, SQLSTATE_CONFIG_FILE_ERROR, "cannot serve TLS with \"%s\" and \"%s\"",
               http->certificate_file, http->key_file);
    error_hint(err, "They must be a certificate and its key, in PEM, without a passphrase.");
    return false;
}

Server *server_start(Service *service, Error *err)
{
    const HttpConfig *http = service_config(service)->http;
    Server *server = MEM_NEW(Server, 1);
    server->service = service;
    server->http = http;
    server->pool = handler_pool_new();
    const char *shown = http_join_authority(&server->arena, http->host, http->port);
    if (!start_daemon(server, shown, err)) {
        server_stop(server);
        return NULL;
    }
    log_write(LOG_INFO, "listening on %s://%s", http->certificate_file ? "https" : "http", shown);
    if (!http->certificate_file && !http_is_loopback(http->host))
        log_write(LOG_WARNING, "the token crosses the network in the clear; set "
                               "http.certificate_file and http.key_file, or put TLS in front");
    return server;
}

void server_stop(Server *server)
{
    if (!server)
        return;
    /*
     * Stopping cuts connections, so first give the requests in progress time to send their errors.
     */
    for (int64_t start_ms = clock_steady_ms(); server->unanswered; clock_sleep_ms(5)) {
        bool only_streams = server->unanswered <= server->streams;
        if (clock_steady_ms() - start_ms >=
            (only_streams ? SHUTDOWN_STREAM_WAIT_MS : SHUTDOWN_WAIT_MS))
            break;
    }
    if (server->daemon)
        MHD_stop_daemon(server->daemon);
    handler_pool_free(server->pool);
    arena_free(&server->arena);
    free(server);
}
