/*
 * SourceDef and TableDef are the definitions of a source and of a dynamic table, after their
 * options have been interpreted. They are the same whether written in a .conf file or as SQL.
 */
#pragma once

#include "freshet/types/value.h"

typedef struct Schedule Schedule; /* schedule.h */

typedef struct Name {
    const char *schema; /* "public" unless written */
    const char *name;
    const char *display; /* for messages and the catalog: qualified unless in public */
} Name;

typedef enum DecimalHandling { DECIMAL_PRECISE, DECIMAL_DOUBLE, DECIMAL_STRING } DecimalHandling;

typedef enum TimePrecision {
    TIME_ADAPTIVE,
    TIME_ADAPTIVE_MICROSECONDS,
    TIME_CONNECT,
    TIME_MICROSECONDS,
    TIME_NANOSECONDS,
    TIME_ISOSTRING,
    TIME_STRUCTURED
} TimePrecision;

typedef enum BinaryHandling {
    BINARY_BYTES,
    BINARY_BASE64,
    BINARY_BASE64_URL_SAFE,
    BINARY_HEX
} BinaryHandling;

typedef enum EventFormat { EVENTS_AUTO, EVENTS_JSON, EVENTS_AVRO } EventFormat;

typedef enum Envelope { ENVELOPE_DEBEZIUM, ENVELOPE_FLAT } Envelope;

/* What becomes of NUL and of invalid UTF-8, which PostgreSQL's text cannot hold. */
typedef enum InvalidText { INVALID_TEXT_FAIL, INVALID_TEXT_REPLACE } InvalidText;

/* How a column's values are encoded in events, where its declared type does not tell. */
typedef enum ColumnEncoding {
    ENCODING_DEFAULT,
    ENCODING_UNSIGNED, /* 64 bits, which Java prints as if they had a sign */
    ENCODING_BITS,
    ENCODING_MILLISECONDS,
    ENCODING_MICROSECONDS,
    ENCODING_NANOSECONDS,
    ENCODING_SIGNED /* a negative number is really negative, not a wrapped unsigned one */
} ColumnEncoding;

/* Where a column's values come from. */
typedef enum ColumnOrigin {
    COLUMN_FROM_EVENT,
    COLUMN_GENERATED,   /* queries compute it from the other columns; the mirror has NULL */
    COLUMN_TOPIC,       /* __topic: the topic of the row's last event */
    COLUMN_SOURCE_TABLE /* __source_table: that event's source.table */
} ColumnOrigin;

typedef struct ColumnHistory ColumnHistory; /* column_history.h */

typedef struct ColumnOptions {
    ColumnOrigin origin;
    const char *generated_as;    /* the SQL expression of a COLUMN_GENERATED */
    const struct Expr *computed; /* its value for queries, over the stored row */
    bool says_not_null; /* a generated column is declared NOT NULL, but is nullable in the schema */
    ColumnEncoding encoding;
    int bit_length;
    bool optional;                /* an event that lacks it means NULL */
    const char *sent_default;     /* as text, what a converter may send in place of NULL; or NULL */
    const ColumnHistory *history; /* how it was added or renamed, for older events; or NULL */
} ColumnOptions;

typedef struct TopicSet TopicSet; /* topic_set.h */

typedef struct SourceDef {
    Name name;
    /*
     * The topic's name, or the list or the pattern of `topics` as text. NULL only when there is
     * neither an option nor a topic prefix.
     */
    const char *topic;
    TopicSet *topics; /* NULL for a source with a single topic */
    Schema schema;
    size_t *key;      /* the primary key's columns */
    size_t key_count; /* 0 for a keyless source */
    DecimalHandling decimal_handling;
    TimePrecision time_precision;
    BinaryHandling binary_handling;
    EventFormat format;
    Envelope envelope;
    InvalidText invalid_text;
    /* round a value that has more digits than its column keeps, instead of failing */
    bool rounds_excess_digits;
    const char *unavailable_value; /* the TOAST placeholder; NULL for Debezium's own */
    ColumnOptions *column_options; /* one for each column, or NULL */
    bool partial_history;
    bool never_reconciled; /* the worker never compares it with the upstream database */
    bool tolerates_errors;
    const char *dead_letter_topic; /* or NULL */
    /*
     * The table's name in the transaction topic's END records: NULL to derive it from the topic, or
     * empty for none.
     */
    const char *collection;
} SourceDef;

static inline ColumnOptions source_column_options(const SourceDef *source, size_t column)
{
    return source->column_options ? source->column_options[column] : (ColumnOptions){ 0 };
}

/*
 * An id mapping is a table in the target that assigns integer ids to texts. The column names and
 * type here are the ones that Freshet uses if it has to create the table.
 */
typedef struct IdMapping {
    Name name;
    const char *value_column;
    const char *id_column;
    TypeId id_type;
} IdMapping;

typedef struct IdMappings {
    IdMapping *items;
    size_t count;
} IdMappings;

typedef enum RefreshMode { REFRESH_AUTO, REFRESH_INCREMENTAL, REFRESH_FULL } RefreshMode;

typedef enum OnError { ON_ERROR_FAIL, ON_ERROR_SKIP } OnError;

typedef enum SinkKind { SINK_POSTGRES, SINK_KAFKA } SinkKind;

typedef struct Partitioning Partitioning; /* partitioning.h */
typedef struct TableExtras TableExtras;   /* table_extras.h */

typedef struct TableDef {
    Name name;
    const char *query;
    const char *description;   /* or NULL */
    int64_t freshness_ms;      /* 0 for a table on a schedule, or one that follows downstream */
    const Schedule *schedule;  /* NULL for any other table */
    const char *schedule_text; /* likewise */
    bool downstream;           /* refreshed whenever a table that reads it is */
    const char *group;         /* or NULL; tables of one group publish together */
    RefreshMode refresh_mode;
    Name *externals; /* relations of the target that the query may read */
    size_t external_count;
    OnError on_error;
    IdMappings mappings; /* the id mappings that the query uses */
    const Zone *zone;
    bool manual;  /* auto_refresh = false: after its first rows, it refreshes only when told to */
    bool no_data; /* WITH NO DATA: it is created unpopulated, and filled by its first refresh */
    Partitioning *partitioning; /* NULL unless it is partitioned or distributed */
    TableExtras *extras;        /* column comments, indexes and grants; NULL without any */
    SinkKind sink;
    const char *sink_topic; /* for SINK_KAFKA */
    Name target_table;      /* the user's own table; its name is NULL for none */
    bool adopt;
} TableDef;

/*
 * Whether the table's rows go to a topic or to the user's own table, where there is no column for
 * Freshet's row key.
 */
static inline bool table_is_exported(const TableDef *def)
{
    return def->sink == SINK_KAFKA || def->target_table.name;
}
