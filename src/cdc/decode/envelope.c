/* Reads the envelope's own fields, as the connectors of four databases and TiCDC write them. */
#include "envelope.h"

#include "cdc/snapshot/event_mark.h"
#include "freshet/base/hash.h"
#include "ticdc_ddl.h"

static const char *const field_names[FIELD_COUNT] = {
    [FIELD_OP] = "op",
    [FIELD_CREATED_NS] = "ts_ns",
    [FIELD_DDL] = "ddl",
    [FIELD_DELETED] = "deleted",
    [FIELD_TIME_MS] = "ts_ms",
    [FIELD_SNAPSHOT] = "snapshot",
    [FIELD_CONNECTOR] = "connector",
    [FIELD_SERVER] = "name",
    [FIELD_DATABASE] = "db",
    [FIELD_SCHEMA] = "schema",
    [FIELD_TABLE] = "table",
    [FIELD_LSN] = "lsn",
    [FIELD_XID] = "txId",
    [FIELD_SEQUENCE] = "sequence",
    [FIELD_FILE] = "file",
    [FIELD_POS] = "pos",
    [FIELD_ROW] = "row",
    [FIELD_COMMIT_TS] = "commit_ts",
    [FIELD_COMMIT_LSN] = "commit_lsn",
    [FIELD_CHANGE_LSN] = "change_lsn",
    [FIELD_EVENT_SERIAL_NO] = "event_serial_no",
    [FIELD_COMMIT_SCN] = "commit_scn",
    [FIELD_SCN] = "scn",
    [FIELD_TRANSACTION_ID] = "id",
    [FIELD_TOTAL_ORDER] = "total_order",
    [FIELD_COLLECTION_ORDER] = "data_collection_order",
};

static EnvelopeField field_among(EnvelopeField first, EnvelopeField last, Bytes name)
{
    for (EnvelopeField field = first; field <= last; field++)
        if (bytes_equal(name, bytes_str(field_names[field])))
            return field;
    return FIELD_UNUSED;
}

static bool take_prefix(Bytes *in, const char *prefix)
{
    if (!bytes_starts_with(*in, bytes_str(prefix)))
        return false;
    take_bytes(in, strlen(prefix));
    return true;
}

EnvelopeField field_named(EnvelopeBlock block, Bytes name)
{
    if (block == BLOCK_FLAT && !take_prefix(&name, "__"))
        return FIELD_UNUSED;
    if (block == BLOCK_SOURCE || (block == BLOCK_FLAT && take_prefix(&name, "source_")))
        return bytes_equal(name, bytes_str("rs_id")) ? FIELD_CHANGE_LSN
                                                     : field_among(FIELD_TIME_MS, FIELD_SCN, name);
    if (block == BLOCK_TRANSACTION || (block == BLOCK_FLAT && take_prefix(&name, "transaction_")))
        return field_among(FIELD_TRANSACTION_ID, FIELD_COLLECTION_ORDER, name);
    if (block == BLOCK_ENVELOPE)
        return field_among(FIELD_OP, FIELD_DDL, name);
    /* A transform that changes the case of the columns' names changes these too. */
    if (equals_ignoring_case(name, "op") || equals_ignoring_case(name, "deleted"))
        return name.len == 2 ? FIELD_OP : FIELD_DELETED;
    EnvelopeField field = field_among(FIELD_TIME_MS, FIELD_COUNT - 1, name);
    /* A bare ts_ms is the connector's clock, not the database's. */
    return field == FIELD_TIME_MS ? FIELD_UNUSED : field;
}

static bool refuse_op(Scalar op, Error *err)
{
    if (op.kind == SCALAR_TEXT) {
        Arena scratch = { 0 };
        error_fill(err, SQLSTATE_DATA_EXCEPTION, "field \"op\": unknown operation \"%s\"",
                   wire_label(op.text, &scratch));
        arena_free(&scratch);
        return false;
    }
    if (op.kind != SCALAR_NOTHING)
        return error_set(err, SQLSTATE_DATA_EXCEPTION, "field \"op\" is not a string");
    error_fill(err, SQLSTATE_DATA_EXCEPTION,
               "not a Debezium change event: field \"op\" is missing");
    error_hint(err, "For flattened events (ExtractNewRecordState), set envelope to flat.");
    return false;
}

static uint8_t letter_of(Scalar op)
{
    return op.kind == SCALAR_TEXT && op.text.len == 1 ? op.text.data[0] : 0;
}

static bool read_op(Scalar op, EventOp *out, Error *err)
{
    /* A table and not a switch, because the next operation cannot be predicted. */
    static const uint8_t ops[256] = { ['r'] = EVENT_INSERT,
                                      ['c'] = EVENT_INSERT,
                                      ['u'] = EVENT_UPDATE,
                                      ['d'] = EVENT_DELETE,
                                      ['t'] = EVENT_TRUNCATE };
    *out = ops[letter_of(op)];
    return *out != EVENT_NONE || letter_of(op) == 'm' || refuse_op(op, err);
}

static bool is_word(Scalar scalar, const char *word)
{
    return scalar.kind == SCALAR_TEXT && bytes_equal(scalar.text, bytes_str(word));
}

DatabaseKind database_of_fields(const Scalar *fields, unsigned sent)
{
    static const struct {
        const char *connector;
        DatabaseKind database;
    } connectors[] = {
        { "mysql", DATABASE_MYSQL },         { "TiCDC", DATABASE_TIDB },
        { "mariadb", DATABASE_MYSQL },       { "sqlserver", DATABASE_SQL_SERVER },
        { "postgresql", DATABASE_POSTGRES }, { "oracle", DATABASE_ORACLE },
    };
    if (fields[FIELD_LSN].kind == SCALAR_INTEGER)
        return DATABASE_POSTGRES;
    for (size_t i = 0; sent & 1U << FIELD_CONNECTOR && i < COUNT_OF(connectors); i++) {
        if (is_word(fields[FIELD_CONNECTOR], connectors[i].connector))
            return connectors[i].database;
    }
    if (sent & 1U << FIELD_EVENT_SERIAL_NO)
        return DATABASE_SQL_SERVER;
    if (sent & 1U << FIELD_SCN)
        return DATABASE_ORACLE;
    if (sent & 1U << FIELD_COMMIT_LSN)
        return DATABASE_OTHER;
    return sent & 1U << FIELD_FILE ? DATABASE_MYSQL : DATABASE_UNKNOWN;
}

Truth scalar_truth(Scalar scalar)
{
    static const char *const words[][2] = {
        { "false", "true" }, { "f", "t" }, { "0", "1" }, { "no", "yes" }, { "n", "y" }
    };
    if (scalar.kind == SCALAR_NOTHING || is_word(scalar, "false"))
        return TRUTH_FALSE;
    if (scalar.kind == SCALAR_BOOL || scalar.kind == SCALAR_INTEGER)
        return (uint64_t)scalar.integer <= 1 ? (Truth)scalar.integer : TRUTH_NEITHER;
    for (size_t i = 0; scalar.kind == SCALAR_TEXT && i < COUNT_OF(words); i++) {
        for (Truth truth = TRUTH_FALSE; truth <= TRUTH_TRUE; truth++) {
            if (equals_ignoring_case(scalar.text, words[i][truth]))
                return truth;
        }
    }
    return TRUTH_NEITHER;
}

/* Reads a flat event's operation. With a primary key, it is enough to recognise deletes. */
static bool read_flat_op(const SourceDef *source, const Scalar *fields, EventOp *out, Error *err)
{
    Truth deleted = scalar_truth(fields[FIELD_DELETED]);
    if (deleted == TRUTH_NEITHER)
        return error_set(err, SQLSTATE_DATA_EXCEPTION,
                         "field \"__deleted\" is neither true nor false");
    *out = deleted == TRUTH_TRUE ? EVENT_DELETE : EVENT_INSERT;
    if (*out == EVENT_DELETE)
        return true;
    bool has_op = fields[FIELD_OP].kind != SCALAR_NOTHING;
    if (has_op && !read_op(fields[FIELD_OP], out, err))
        return false;
    if (source->key_count || (has_op && *out != EVENT_UPDATE))
        return true;
    error_fill(err, SQLSTATE_DATA_EXCEPTION,
               "a flattened %s, which a source without a primary key needs",
               has_op ? "update has no old row" : "event lacks field \"__op\"");
    error_hint(err, "Declare the primary key. A table that is never updated can do without, given "
                    "add.fields=op, the default add.fields.prefix and "
                    "delete.tombstone.handling.mode=rewrite in the transform.");
    return false;
}

static bool is_digit(uint8_t byte)
{
    return (uint8_t)(byte - '0') <= 9;
}

/* Wraps as Java's signed long does, which is how an unsigned position is printed. */
static uint64_t take_number(Bytes *in)
{
    bool negative = in->len && in->data[0] == '-';
    size_t len = negative;
    uint64_t number = 0;
    for (; len < in->len && is_digit(in->data[len]); len++)
        number = number * 10 + (in->data[len] - '0');
    take_bytes(in, len);
    return negative ? 0 - number : number;
}

static uint64_t number_of(Scalar scalar)
{
    if (scalar.kind == SCALAR_INTEGER)
        return (uint64_t)scalar.integer;
    return scalar.kind == SCALAR_TEXT ? take_number(&scalar.text) : 0;
}

/* Chooses the rules that order the events, by the kind of log position that the event has. */
static DatabaseKind database_of_position(const Scalar *fields)
{
    if (fields[FIELD_LSN].kind == SCALAR_INTEGER)
        return DATABASE_POSTGRES;
    if (fields[FIELD_FILE].kind == SCALAR_TEXT)
        return DATABASE_MYSQL;
    if (fields[FIELD_COMMIT_LSN].kind || is_word(fields[FIELD_CONNECTOR], "sqlserver"))
        return DATABASE_SQL_SERVER;
    if (fields[FIELD_SCN].kind || is_word(fields[FIELD_CONNECTOR], "oracle"))
        return DATABASE_ORACLE;
    return DATABASE_UNKNOWN;
}

/*
 * An envelope without source.snapshot is not from a converter of Kafka Connect. TiCDC always writes
 * "false" there, whether or not it sends a NULL as the column's default.
 */
static NullHandling null_handling(const SourceDef *source, const ParsedRecord *envelope,
                                  SnapshotMark mark)
{
    if (!(envelope->sent & 1U << FIELD_SNAPSHOT))
        return source->envelope == ENVELOPE_FLAT ? NULLS_UNKNOWN : NULLS_KEPT;
    if (mark != SNAPSHOT_NONE || envelope->database == DATABASE_TIDB)
        return NULLS_UNKNOWN;
    return envelope->fields[FIELD_SNAPSHOT].kind == SCALAR_NOTHING ? NULLS_KEPT : NULLS_REPLACED;
}

/* The number that ends "binlog.000123". */
static uint64_t binlog_number(Bytes name)
{
    size_t start = name.len;
    while (start > 0 && is_digit(name.data[start - 1]))
        start--;
    uint64_t number = 0;
    for (size_t i = start; i < name.len; i++)
        number = MIN(number * 10 + (name.data[i] - '0'), UINT32_MAX);
    return number;
}

typedef struct LogSequence {
    uint64_t block;
    uint64_t slot; /* 16 bits */
} LogSequence;

/* Parses an LSN of SQL Server, such as "0000002a:000001f0:0003". Anything else gives zeros. */
static LogSequence log_sequence_of(Scalar lsn)
{
    enum { BLOCK_CHARACTERS = 17, CHARACTERS = 22 };
    LogSequence result = { 0 };
    if (lsn.kind != SCALAR_TEXT || lsn.text.len != CHARACTERS)
        return result;
    for (size_t i = 0; i < CHARACTERS; i++) {
        uint8_t byte = lsn.text.data[i];
        uint64_t *part = i < BLOCK_CHARACTERS ? &result.block : &result.slot;
        if (byte != ':')
            *part = *part << 4 | ((is_digit(byte) ? byte : byte + 9) & 0xf);
    }
    return result;
}

static LogPosition position_of(const Scalar *fields)
{
    if (fields[FIELD_LSN].kind == SCALAR_INTEGER)
        return (LogPosition){ .major = number_of(fields[FIELD_LSN]) };
    if (fields[FIELD_FILE].kind == SCALAR_TEXT && fields[FIELD_POS].kind == SCALAR_INTEGER)
        return (LogPosition){ .major = binlog_number(fields[FIELD_FILE].text) << 32 |
                                       MIN(number_of(fields[FIELD_POS]), UINT32_MAX),
                              .middle = number_of(fields[FIELD_ROW]) };
    if (fields[FIELD_COMMIT_LSN].kind == SCALAR_TEXT) {
        LogSequence commit = log_sequence_of(fields[FIELD_COMMIT_LSN]);
        LogSequence change = log_sequence_of(fields[FIELD_CHANGE_LSN]);
        uint64_t serial = MIN(number_of(fields[FIELD_EVENT_SERIAL_NO]), UINT32_MAX);
        return (LogPosition){ commit.block, commit.slot << 48 | change.block >> 16,
                              change.block << 48 | change.slot << 32 | serial };
    }
    uint64_t scn = number_of(fields[FIELD_SCN]), commit_scn = number_of(fields[FIELD_COMMIT_SCN]);
    return (LogPosition){ .major = commit_scn ? commit_scn : scn, .middle = scn };
}

uint64_t transaction_identity(Bytes id)
{
    /* Only PostgreSQL's ids are two decimal numbers: SQL Server's have three parts. */
    Bytes rest = id;
    take_number(&rest);
    size_t len = id.len - rest.len;
    if (len && take_prefix(&rest, ":")) {
        take_number(&rest);
        if (rest.len == 0)
            id.len = len;
    }
    uint64_t hash = hash_bytes(id, 0);
    return hash ? hash : 1;
}

static bool read_operation(const SourceDef *source, const ParsedRecord *envelope, EventOp *out,
                           Error *err)
{
    const Scalar *fields = envelope->fields;
    if (source->envelope == ENVELOPE_FLAT)
        return read_flat_op(source, fields, out, err);
    if (envelope->database == DATABASE_TIDB && fields[FIELD_DDL].kind == SCALAR_TEXT) {
        bool has_table = fields[FIELD_TABLE].kind == SCALAR_TEXT && fields[FIELD_TABLE].text.len;
        return ticdc_ddl_read(fields[FIELD_DDL].text, has_table, out, err);
    }
    return read_op(fields[FIELD_OP], out, err);
}

bool envelope_read(const SourceDef *source, const ParsedRecord *envelope, Event *out, Error *err)
{
    const Scalar *fields = envelope->fields;
    if (!read_operation(source, envelope, &out->op, err))
        return false;
    if (!envelope->after.cells && (out->op == EVENT_INSERT || out->op == EVENT_UPDATE))
        return error_set(err, SQLSTATE_DATA_EXCEPTION, "the %s has no row in \"after\"",
                         out->op == EVENT_INSERT ? "insert" : "update");
    out->snapshot = snapshot_mark_read(fields[FIELD_SNAPSHOT], letter_of(fields[FIELD_OP]) == 'r');
    out->time_ms = (int64_t)number_of(fields[FIELD_TIME_MS]);
    out->created_ns = number_of(fields[FIELD_CREATED_NS]);
    /* TiCDC has MySQL's fields too, but leaves them empty. */
    if (envelope->database == DATABASE_TIDB) {
        out->key_position.major = number_of(fields[FIELD_COMMIT_TS]);
    } else {
        out->key_position = position_of(fields);
        out->database = database_of_position(fields);
    }
    /* Oracle's address of the redo record has no order, but tells changes with one SCN apart. */
    if (out->database == DATABASE_ORACLE && source->key_count == 0 &&
        fields[FIELD_CHANGE_LSN].kind == SCALAR_TEXT)
        out->key_position.minor = hash_bytes(fields[FIELD_CHANGE_LSN].text, 0);
    out->position = out->key_position.major;
    out->nulls = null_handling(source, envelope, out->snapshot);
    out->has_before = envelope->before.cells != NULL;
    out->is_unordered = out->database == DATABASE_ORACLE && !fields[FIELD_COMMIT_SCN].kind;
    if (out->snapshot != SNAPSHOT_NONE && out->database == DATABASE_POSTGRES)
        out->cause = snapshot_cause_read(fields[FIELD_SEQUENCE]);
    if (fields[FIELD_XID].kind == SCALAR_INTEGER)
        out->xid = (uint32_t)fields[FIELD_XID].integer;
    if (fields[FIELD_TRANSACTION_ID].kind == SCALAR_TEXT) {
        out->transaction = transaction_identity(fields[FIELD_TRANSACTION_ID].text);
        out->total_order = number_of(fields[FIELD_TOTAL_ORDER]);
        out->collection_order = number_of(fields[FIELD_COLLECTION_ORDER]);
    }
    return true;
}
