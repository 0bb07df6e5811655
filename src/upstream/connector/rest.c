/* Reads from Kafka Connect's REST API, for a worker that must not wait long for it. */
#include "freshet/base/http.h"
#include "freshet/upstream/connector.h"

enum { REPLY_MAX_BYTES = 1 << 20, TIMEOUT_MS = 2000 };

json_t *connector_fetch(const char *url, const atomic_bool *stop, int *status)
{
    HttpClient *http = http_client_new(&(HttpOptions){
        .timeout_ms = TIMEOUT_MS, .max_reply_bytes = REPLY_MAX_BYTES, .stop = stop });
    Buf reply = { 0 };
    Error ignored = { 0 };
    *status = 0;
    json_t *document = http_request(http, "GET", url, NULL, status, &reply, &ignored)
                           ? json_loads(buf_str(&reply), 0, NULL)
                           : NULL;
    error_clear(&ignored);
    buf_free(&reply);
    http_client_free(http);
    return document;
}
