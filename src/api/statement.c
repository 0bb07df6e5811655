/* Connects a session to the request's reply stream. */
#include "statement.h"

#include "forward.h"
#include "freshet/engine/session.h"
#include "reply_stream.h"

typedef struct HttpSessionClient {
    SessionClient client;
    ReplyStream *stream;
    json_t *settings;
    Buf line;
    bool has_head, has_rows;
} HttpSessionClient;

static bool put_line(HttpSessionClient *self, Error *err)
{
    bool ok = reply_stream_put(self->stream, buf_bytes(&self->line), self->client.stop, err);
    self->line.len = 0;
    return ok;
}

static bool begin_rows(RowSink *sink, json_t *head, Error *err)
{
    HttpSessionClient *self = (HttpSessionClient *)sink;
    if (self->settings)
        json_object_set(head, "settings", self->settings);
    result_put_head(&self->line, head, JSON_COMPACT);
    buf_put_byte(&self->line, '\n');
    self->has_head = true;
    return put_line(self, err);
}

static bool put_row(RowSink *sink, Bytes row, Error *err)
{
    HttpSessionClient *self = (HttpSessionClient *)sink;
    result_put_row(&self->line, row, !self->has_rows);
    self->has_rows = true;
    return put_line(self, err);
}

static bool flush(SessionClient *client, Error *err)
{
    return reply_stream_flush(((HttpSessionClient *)client)->stream, client->stop, err);
}

static bool is_gone(SessionClient *client)
{
    return reply_stream_is_abandoned(((HttpSessionClient *)client)->stream);
}

bool reply_statement(ApiRequest *request, const char *sql, json_t *settings, Error *err)
{
    HttpSessionClient self = { .client = { .rows = { begin_rows, put_row },
                                           .flush = flush,
                                           .is_gone = is_gone,
                                           .arena = &request->arena,
                                           .query_count = request->query_count },
                               .stream = request->stream,
                               .settings = settings };
    SessionRequest statement = { .sql = sql,
                                 .settings =
                                     settings ? settings : request_keep(request, json_object()),
                                 .is_local = request_is_local(request),
                                 .client = request->stream ? &self.client : NULL };
    request->content_type = "application/json";
    json_t *result = session_execute(request->service, &statement, err);
    buf_free(&self.line);
    if (self.has_head) {
        request_keep(request, result);
        return result != NULL;
    }
    if (result && settings)
        json_object_set(result, "settings", settings);
    return reply_json(request, result);
}
