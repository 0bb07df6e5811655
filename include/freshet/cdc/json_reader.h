/*
 * Takes apart one source's JSON keys, or its values: by a learned layout if one fits, otherwise by
 * a general scan, which it then learns from. Either way the outcome is the same.
 */
#pragma once

#include "freshet/cdc/decoder.h"
#include "freshet/cdc/json_column.h"

typedef enum RecordKind { RECORD_KEY, RECORD_ENVELOPE } RecordKind;

/* The envelope's fields that matter. From FIELD_TIME_MS on, they are those of `source`. */
typedef enum Field {
    FIELD_UNUSED,
    FIELD_OP,
    FIELD_TIME_MS,
    FIELD_LSN,
    FIELD_FILE,
    FIELD_POS,
    FIELD_COUNT
} Field;

/* A row as it was sent: a token and a Wire for each declared column. */
typedef struct Image {
    const char *name;    /* for messages */
    const Token *tokens; /* NULL if the record has no such row */
    const Wire *wires;
} Image;

typedef struct Record {
    bool present;        /* false for every spelling of null */
    bool described;      /* whether it has a schema */
    const Token *fields; /* by Field */
    Image before;        /* may lack any column */
    Image after;         /* has every column; a key is here too, and has exactly the key's */
} Record;

typedef struct JsonReader JsonReader;

JsonReader *json_reader_new(const SourceDef *source, RecordKind kind, DecoderPath path);
void json_reader_free(JsonReader *reader);

/* `out` points into `text` and the reader, until the next call. */
bool json_reader_read(JsonReader *reader, Bytes text, Record *out, Error *err);

/* How many messages no layout has fitted. */
uint64_t json_reader_scans(const JsonReader *reader);
