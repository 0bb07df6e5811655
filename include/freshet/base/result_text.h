/*
 * The text in which a query's result travels over HTTP. It is one JSON object with a line for each
 * row, so that neither side ever needs more than one row in memory:
 *
 *   {"command":"SELECT","columns":[{"name":"n","type":"bigint"}],"rows":[
 *   ["1"]
 *   ,[null]
 *   ]}
 *
 * The *head* is the object without its rows. If the query fails midway, the last line is
 * {"error":{...}} instead. The text is then not valid JSON, so no client can take it for a result.
 */
#pragma once

#include "freshet/base/json_text.h"

/* Receives a result: first its head, and then each row as the text of a JSON array. */
typedef struct RowSink {
    bool (*begin)(struct RowSink *sink, json_t *head, Error *err);
    bool (*put)(struct RowSink *sink, Bytes row, Error *err);
} RowSink;

/* Appends the text that comes before the first row, without a line break. */
void result_put_head(Buf *out, const json_t *head, size_t json_flags);

/* Each appends a whole line. */
void result_put_row(Buf *out, Bytes row, bool is_first);
void result_put_end(Buf *out);
void result_put_error(Buf *out, const Error *err);

/* Parses the reply to a statement as it arrives. Set `sink`, and zero the rest. */
typedef struct ResultReader {
    RowSink *sink;
    Buf line;     /* the text that has not been parsed yet */
    json_t *head; /* NULL until the sink has begun */
    bool has_ended;
} ResultReader;

/* Takes the next piece of the text. Fails with the query's error, or with the sink's. */
bool result_reader_feed(void *reader, Bytes piece, Error *err);

/*
 * Call it after the last piece. Returns the result without its rows, which the sink has been given.
 * If the statement returns no rows, the sink is never called.
 */
json_t *result_reader_finish(ResultReader *reader, Error *err);

void result_reader_free(ResultReader *reader);
