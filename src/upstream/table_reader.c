/*
 * Reads an upstream table for `freshet source bootstrap`, through a cursor in one REPEATABLE READ
 * transaction.
 */
#include "freshet/upstream/table_reader.h"

#include "conninfo.h"
#include "freshet/base/clock.h"
#include "freshet/base/memory.h"
#include "freshet/catalog/name.h"
#include "freshet/pg/pg.h"
#include "freshet/types/row.h"
#include "freshet/upstream/value.h"

enum { FETCH_ROWS = 2048, FETCH_BYTES = 4 << 20, WRITERS_WAIT_MS = 2000 };

struct UpstreamReader {
    const SourceDef *source;
    Buf conninfo;
    Pg pg;
    const char *relation; /* quoted */
    bool partitioned;
    uint64_t oldest_lsn; /* the oldest that a connector may yet send; 0 without a connector */
    const char **other_columns;
    size_t other_column_count;
    size_t fetch_rows;
    Buf encoded;
};

static const char *name_by_topic(Pg *pg, const SourceDef *source)
{
    Name name = table_of_topic(&pg->arena, source->topic);
    return name.name ? pg_qualified(pg, name.schema, name.name) : NULL;
}

static bool find_table(UpstreamReader *reader, const char *given, Error *err)
{
    static const char sql[] =
        "SELECT oid::regclass AS name, relkind = 'p' AS partitioned,"
        "  (SELECT bool_and(to_jsonb(p)->>'rowfilter' IS NOT NULL) FROM pg_publication_tables p"
        "   WHERE to_regclass(format('%I.%I', schemaname, tablename)) = c.oid) AS filtered "
        "FROM pg_class c "
        "WHERE oid = coalesce(to_regclass($1), to_regclass($2)) AND relkind IN ('r', 'p')";
    Pg *pg = &reader->pg;
    const SourceDef *source = reader->source;
    const char *first = given ? given : name_by_topic(pg, source);
    const char *second = given ? arena_printf(&pg->arena, "public.%s", given)
                               : pg_qualified(pg, source->name.schema, source->name.name);
    if (!PG_RUN(pg, sql, err, first, given && strchr(given, '.') ? NULL : second))
        return false;
    if (pg_rows(pg) == 0) {
        error_fill(err, SQLSTATE_UNDEFINED_TABLE, "the source database has no table %s",
                   first ? first : second);
        error_hint(err, "Name it with --table SCHEMA.TABLE.");
        return false;
    }
    reader->relation = pg_text(pg, 0, "name");
    reader->partitioned = pg_bool(pg, 0, "partitioned");
    if (!pg_bool(pg, 0, "filtered"))
        return true;
    error_fill(err, SQLSTATE_WRONG_STATE, "table %s is published with a row filter",
               reader->relation);
    error_hint(err, "Use freshet source resync, with a snapshot that has the same filter.");
    return false;
}

static bool read_replication_state(UpstreamReader *reader, Error *err)
{
    static const char sql[] =
        "SELECT pg_is_in_recovery() AS standby, min(restart_lsn - '0/0') AS "
        "oldest FROM pg_replication_slots WHERE database = current_database()";
    Pg *pg = &reader->pg;
    if (!pg_run(pg, sql, err))
        return false;
    reader->oldest_lsn = (uint64_t)pg_int(pg, 0, "oldest");
    if (!pg_bool(pg, 0, "standby"))
        return true;
    error_fill(err, SQLSTATE_WRONG_STATE, "the source database is a standby");
    error_detail(err, "It may lack changes that Kafka already has.");
    error_hint(err, "Connect to the primary.");
    return false;
}

UpstreamReader *upstream_open(const UpstreamOptions *options, Error *err)
{
    static const char settings[] = "SET LOCAL idle_in_transaction_session_timeout = '10min';"
                                   "SET LOCAL lock_timeout = '1min'; SET LOCAL timezone = 'UTC';"
                                   "SET LOCAL row_security = off";
    UpstreamReader *reader = MEM_NEW(UpstreamReader, 1);
    reader->source = options->source;
    reader->fetch_rows = 1;
    bool ok = upstream_build_conninfo(options, &reader->conninfo, err);
    Pg *pg = &reader->pg;
    pg_init(pg, buf_str(&reader->conninfo), NULL, "freshet bootstrap");
    pg->settings = settings;
    if (ok && !pg_connect(pg, err))
        error_context(err, "cannot connect to the source database");
    else if (ok && read_replication_state(reader, err) && find_table(reader, options->table, err))
        return reader;
    upstream_close(reader);
    return NULL;
}

void upstream_close(UpstreamReader *reader)
{
    if (!reader)
        return;
    pg_finish(&reader->pg);
    pg_destroy(&reader->pg);
    buf_free(&reader->conninfo);
    buf_free(&reader->encoded);
    free(reader);
}

/*
 * A commit that waits for a synchronous standby reaches the connector before other sessions can see
 * it. Such a writer cannot be told from one that is merely slow, so this gives all the table's
 * present writers a moment to finish.
 */
static bool await_writers(UpstreamReader *reader, Error *err)
{
    static const char sql[] = "SELECT array_agg(virtualtransaction) AS writers FROM pg_locks "
                              "WHERE mode = 'RowExclusiveLock' AND relation = $1::regclass"
                              "  AND ($2::text[] IS NULL OR virtualtransaction = ANY ($2))";
    Pg *pg = &reader->pg;
    const char *writers = NULL;
    for (int64_t deadline_ms = clock_steady_ms() + WRITERS_WAIT_MS;; clock_sleep_ms(20)) {
        if (!PG_RUN(pg, sql, err, reader->relation, writers))
            return false;
        writers = pg_text(pg, 0, "writers");
        if (!writers || clock_steady_ms() >= deadline_ms)
            return true;
    }
}

static bool read_bootstrap_snapshot(UpstreamReader *reader, Arena *arena,
                                    BootstrapSnapshot *snapshot, Error *err)
{
    static const char sql[] =
        "SELECT pg_current_wal_insert_lsn() - '0/0' AS lsn, txid_snapshot_xmax(s) AS next, running,"
        "  (extract(epoch FROM clock_timestamp()) * 1000)::bigint AS time_ms "
        "FROM txid_current_snapshot() s LEFT JOIN txid_snapshot_xip(s) running ON true";
    Pg *pg = &reader->pg;
    *snapshot = (BootstrapSnapshot){ 0 };
    if (!pg_run(pg, sql, err))
        return false;
    if (!reader->oldest_lsn)
        return true;
    *snapshot = (BootstrapSnapshot){ .oldest_lsn = reader->oldest_lsn,
                                     .end_lsn = (uint64_t)pg_int(pg, 0, "lsn"),
                                     .time_ms = pg_int(pg, 0, "time_ms"),
                                     .next_xid = (uint32_t)pg_int(pg, 0, "next") };
    for (size_t i = 0; i < pg_rows(pg) && pg_text(pg, i, "running"); i++)
        *ARENA_PUSH(arena, snapshot->running, snapshot->running_count) =
            (uint32_t)pg_int(pg, i, "running");
    return true;
}

/*
 * SQL that changes a value `v` of the upstream type as the connector does; NULL if the connector
 * sends it unchanged.
 */
static const char *as_sent(const SourceDef *source, const char *type, bool has_modifier)
{
    bool numeric = strcmp(type, "numeric") == 0;
    if (strcmp(type, "money") == 0)
        return "v::numeric";
    if (numeric && source->decimal_handling == DECIMAL_DOUBLE)
        return "v::float8";
    if (numeric && source->decimal_handling == DECIMAL_STRING)
        return has_modifier ? NULL : "trim_scale(v)";
    if (numeric && has_modifier)
        return "nullif(v, 'NaN')";
    if (numeric)
        return "CASE WHEN v::text !~ '[NI]' THEN trim_scale(v) END";
    if (strcmp(type, "interval") == 0) /* a month counts as a twelfth of 365.25 days */
        return "(round((extract(epoch FROM v) + extract(month FROM v) * 37800) * 1e6) || ' us')"
               "::interval";
    if (source->time_precision == TIME_CONNECT && strcmp(type, "timestamp") == 0)
        return "date_trunc('milliseconds', v)";
    if (source->time_precision == TIME_CONNECT && strcmp(type, "time") == 0)
        return "date_trunc('milliseconds', v::interval)";
    return NULL;
}

/* The select-list item for the column that row `row` of the last result describes. */
static const char *select_item(UpstreamReader *reader, size_t row)
{
    Pg *pg = &reader->pg;
    const char *name = pg_identifier(pg, pg_text(pg, row, "name"));
    const char *sent =
        as_sent(reader->source, pg_text(pg, row, "type"), pg_bool(pg, row, "has_modifier"));
    if (!sent)
        return arena_printf(&pg->arena, "t.%s", name);
    if (!pg_bool(pg, row, "is_array"))
        return arena_printf(&pg->arena, "(SELECT %s FROM (SELECT t.%s) one (v))", sent, name);
    return arena_printf(&pg->arena,
                        "CASE WHEN t.%s IS NOT NULL THEN ARRAY(SELECT %s FROM unnest(t.%s) v) END",
                        name, sent, name);
}

static bool declare_cursor(UpstreamReader *reader, Error *err)
{
    static const char describe[] =
        "SELECT attname AS name, coalesce(e.typname, b.typname) AS type, e.oid > 0 AS is_array,"
        "  greatest(atttypmod, d.typtypmod) >= 0 AS has_modifier "
        "FROM pg_attribute JOIN pg_type d ON d.oid = atttypid"
        "  JOIN pg_type b ON b.oid = coalesce(nullif(d.typbasetype, 0), d.oid)"
        "  LEFT JOIN pg_type e ON e.typarray = b.oid "
        "WHERE attrelid = $1::regclass AND attnum > 0 AND NOT attisdropped";
    Pg *pg = &reader->pg;
    const Schema *schema = &reader->source->schema;
    if (!PG_RUN(pg, describe, err, reader->relation))
        return false;
    size_t count = pg_rows(pg);
    const char **names = ARENA_NEW(&pg->arena, const char *, count);
    for (size_t row = 0; row < count; row++)
        names[row] = pg_text(pg, row, "name");

    const char *list = "";
    bool *declared = ARENA_NEW(&pg->arena, bool, count);
    for (size_t i = 0; i < schema->count; i++) {
        size_t row = count;
        for (size_t n = 0; n < count; n++) {
            if (strcmp(names[n], schema->columns[i].name) == 0 ||
                (row == count && strcasecmp(names[n], schema->columns[i].name) == 0))
                row = n;
        }
        if (row == count && source_column_options(reader->source, i).optional) {
            list = arena_printf(&pg->arena, "%s%sNULL", list, i ? ", " : "");
            continue;
        }
        if (row == count)
            return error_set(err, SQLSTATE_UNDEFINED_COLUMN, "table %s has no column \"%s\"",
                             reader->relation, schema->columns[i].name);
        declared[row] = true;
        list = arena_printf(&pg->arena, "%s%s%s", list, i ? ", " : "", select_item(reader, row));
    }
    for (size_t row = 0; row < count; row++) {
        if (!declared[row])
            *ARENA_PUSH(&pg->arena, reader->other_columns, reader->other_column_count) = names[row];
    }
    /* The children of a table that is not partitioned have topics of their own. */
    return pg_run(pg,
                  arena_printf(&pg->arena,
                               "DECLARE row_cursor NO SCROLL CURSOR FOR SELECT %s FROM %s%s t",
                               list, reader->partitioned ? "" : "ONLY ", reader->relation),
                  err);
}

bool upstream_begin(UpstreamReader *reader, Arena *arena, BootstrapSnapshot *snapshot, Error *err)
{
    /* Lock first: after a TRUNCATE or a rewrite, an older snapshot would find the table empty. */
    Pg *pg = &reader->pg;
    const char *begin = arena_printf(
        &pg->arena, "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY; LOCK %s IN ACCESS SHARE MODE",
        reader->relation);
    return await_writers(reader, err) && pg_run(pg, begin, err) &&
           read_bootstrap_snapshot(reader, arena, snapshot, err) && pg_use_plain_formats(pg, err) &&
           declare_cursor(reader, err);
}

size_t upstream_other_columns(const UpstreamReader *reader, const char *const **names)
{
    *names = reader->other_columns;
    return reader->other_column_count;
}

static bool read_value(const SourceDef *source, const PGresult *result, int row, int field,
                       Arena *arena, Value *out, Error *err)
{
    const Column *column = &source->schema.columns[field];
    *out = VALUE_NULL;
    if (PQgetisnull(result, row, field))
        return column->nullable || error_set(err, SQLSTATE_NOT_NULL_VIOLATION,
                                             "null in a column that is declared NOT NULL");
    Type bare = type_of(column->type.id);
    Value sent;
    if (!upstream_value_parse(source, result, row, field, bare, arena, &sent, err))
        return false;
    *out = sent;
    if (column->type.mod < 0)
        return true;
    return value_apply_typmod(column->type, false, arena, out, err) &&
           (source->rounds_excess_digits || value_compare(bare, sent, *out) == 0 ||
            error_set(err, SQLSTATE_DATA_EXCEPTION, "a value would be cut short to fit"));
}

static bool read_event(UpstreamReader *reader, int number, Value *row, Arena *arena, Event *out,
                       Error *err)
{
    const SourceDef *source = reader->source;
    const PGresult *result = reader->pg.result;
    for (int i = 0; i < (int)source->schema.count; i++) {
        const Column *column = &source->schema.columns[i];
        if (!read_value(source, result, number, i, arena, &row[i], err)) {
            error_context(err, "column \"%s\" of table %s", column->name, reader->relation);
            error_hint(err, "Declare the column as it is upstream.");
            return false;
        }
    }
    Buf *encoded = &reader->encoded;
    encoded->len = 0;
    row_encode(&source->schema, row, encoded);
    *out = (Event){ .op = EVENT_INSERT, .row = arena_copy(arena, buf_bytes(encoded)) };
    encoded->len = 0;
    for (size_t i = 0; i < source->key_count; i++)
        key_encode(source->schema.columns[source->key[i]].type, row[source->key[i]], encoded);
    out->key = arena_copy(arena, buf_bytes(encoded));
    return true;
}

bool upstream_read(UpstreamReader *reader, Arena *arena, Event **events, size_t *count, Error *err)
{
    Pg *pg = &reader->pg;
    if (!pg_run(pg, arena_printf(arena, "FETCH %zu FROM row_cursor", reader->fetch_rows), err))
        return false;
    *count = pg_rows(pg);
    *events = ARENA_NEW(arena, Event, *count);
    Value *row = ARENA_NEW(arena, Value, reader->source->schema.count);
    for (size_t i = 0; i < *count; i++) {
        if (!read_event(reader, (int)i, row, arena, &(*events)[i], err))
            return false;
    }
    /* Size the next fetch by this one, so that wide rows come a few at a time. */
    size_t fitting = *count * FETCH_BYTES / (PQresultMemorySize(pg->result) + 1);
    reader->fetch_rows = MAX(MIN(MIN(fitting, 2 * *count), FETCH_ROWS), 1);
    return true;
}
