/* Makes blocking HTTP requests with libcurl. */
#include "freshet/base/http.h"

#include <ctype.h>
#include <curl/curl.h>

#include "freshet/base/memory.h"

enum { CONNECT_TIMEOUT_MS = 10000 };

struct HttpClient {
    HttpOptions options;
    CURL *curl;
    struct curl_slist *headers;
    Buf *reply;
    bool too_long;
    HttpReceiver *receiver; /* or NULL */
    Error *err;
};

static int reply_status(const HttpClient *client)
{
    long status = 0;
    curl_easy_getinfo(client->curl, CURLINFO_RESPONSE_CODE, &status);
    return (int)status;
}

static size_t append_reply(char *data, size_t size, size_t count, void *context)
{
    HttpClient *client = context;
    HttpReceiver *receiver = client->receiver;
    if (receiver && reply_status(client) / 100 == 2) {
        receiver->has_failed =
            !receiver->take(receiver->context, bytes_of(data, size * count), client->err);
        return receiver->has_failed ? 0 : size * count;
    }
    size_t limit = client->options.max_reply_bytes;
    client->too_long = limit && client->reply->len + size * count > limit;
    if (client->too_long)
        return 0;
    buf_put(client->reply, data, size * count);
    return size * count;
}

static int should_stop(void *context, curl_off_t a, curl_off_t b, curl_off_t c, curl_off_t d)
{
    (void)a, (void)b, (void)c, (void)d;
    const HttpClient *client = context;
    return client->options.stop && *client->options.stop;
}

static void set_credentials(CURL *curl, const HttpOptions *options)
{
    if (options->user_password)
        curl_easy_setopt(curl, CURLOPT_USERPWD, options->user_password);
    if (options->bearer_token) {
        curl_easy_setopt(curl, CURLOPT_HTTPAUTH, CURLAUTH_BEARER);
        curl_easy_setopt(curl, CURLOPT_XOAUTH2_BEARER, options->bearer_token);
    }
    if (options->ca_file)
        curl_easy_setopt(curl, CURLOPT_CAINFO, options->ca_file);
    curl_easy_setopt(curl, CURLOPT_SSLCERT, options->certificate_file);
    curl_easy_setopt(curl, CURLOPT_SSLKEY, options->key_file);
}

HttpClient *http_client_new(const HttpOptions *options)
{
    HttpClient *client = MEM_NEW(HttpClient, 1);
    client->options = *options;
    if (!options->sends_forms) /* a form is libcurl's default content type */
        client->headers = curl_slist_append(NULL, "Content-Type: application/json");
    client->headers = curl_slist_append(client->headers, "Expect:");
    CURL *curl = client->curl = curl_easy_init();
    if (!curl || !client->headers)
        abort();
    curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(curl, CURLOPT_PROTOCOLS_STR, "http,https");
    curl_easy_setopt(curl, CURLOPT_CONNECTTIMEOUT_MS, (long)CONNECT_TIMEOUT_MS);
    curl_easy_setopt(curl, CURLOPT_TIMEOUT_MS, (long)options->timeout_ms);
    curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, append_reply);
    curl_easy_setopt(curl, CURLOPT_WRITEDATA, client);
    curl_easy_setopt(curl, CURLOPT_XFERINFOFUNCTION, should_stop);
    curl_easy_setopt(curl, CURLOPT_XFERINFODATA, client);
    curl_easy_setopt(curl, CURLOPT_NOPROGRESS, 0L);
    if (options->direct)
        curl_easy_setopt(curl, CURLOPT_PROXY, "");
    set_credentials(curl, options);
    return client;
}

void http_client_free(HttpClient *client)
{
    curl_easy_cleanup(client->curl);
    curl_slist_free_all(client->headers);
    free(client);
}

bool http_request(HttpClient *client, const char *method, const char *url, const char *body,
                  int *status, Buf *reply, Error *err)
{
    return http_stream(client, method, url, body, NULL, status, reply, err);
}

bool http_stream(HttpClient *client, const char *method, const char *url, const char *body,
                 HttpReceiver *receiver, int *status, Buf *reply, Error *err)
{
    CURL *curl = client->curl;
    client->receiver = receiver;
    client->err = err;
    client->reply = reply;
    client->too_long = false;
    reply->len = 0;
    curl_easy_setopt(curl, CURLOPT_URL, url);
    if (body)
        curl_easy_setopt(curl, CURLOPT_POSTFIELDS, body);
    else
        curl_easy_setopt(curl, CURLOPT_HTTPGET, 1L);
    curl_easy_setopt(curl, CURLOPT_HTTPHEADER, body ? client->headers : NULL);
    curl_easy_setopt(curl, CURLOPT_CUSTOMREQUEST, method);

    CURLcode code = curl_easy_perform(curl);
    if (receiver && receiver->has_failed)
        return false;
    if (client->too_long)
        return error_set(err, SQLSTATE_LIMIT_EXCEEDED, "the answer is longer than %zu bytes",
                         client->options.max_reply_bytes);
    if (code != CURLE_OK)
        return error_set(err, SQLSTATE_CONNECTION_FAILURE, "%s", curl_easy_strerror(code));
    *status = reply_status(client);
    return true;
}

bool http_was_sent(const HttpClient *client)
{
    long size = 0;
    curl_easy_getinfo(client->curl, CURLINFO_REQUEST_SIZE, &size);
    return size > 0;
}

void http_escape(Buf *out, const char *text)
{
    for (const unsigned char *at = (const unsigned char *)text; *at; at++) {
        if ((*at < 128 && isalnum(*at)) || strchr("-._~", *at))
            buf_put_byte(out, *at);
        else
            buf_printf(out, "%%%02X", *at);
    }
}
