/*
 * Writes spooled rows in PostgreSQL's binary format, or else as text_rows.h says. New rows go by
 * COPY. Changed and deleted rows go a chunk at a time, as one array parameter that a set-based
 * statement joins to the storage table. That needs no staging table, and works for columns of any
 * type.
 */
#include "rows.h"

#include "columns.h"
#include "freshet/types/row.h"
#include "text_rows.h"

static size_t begin_field(Buf *out)
{
    buf_put_be32(out, UINT32_MAX); /* -1 is NULL */
    return out->len;
}

static void end_field(Buf *out, size_t start)
{
    buf_patch_be32(out, start - 4, (uint32_t)(out->len - start));
}

/* A composite value names each field's type; a COPY tuple does not. */
static void put_fields(const Schema *schema, Bytes key, Bytes row, bool typed, Buf *out)
{
    if (typed)
        buf_put_be32(out, type_oid(TYPE_BYTEA));
    pg_put_field(out, key);
    for (size_t i = 0; i < schema->count; i++) {
        Type type = schema->columns[i].type;
        if (typed)
            buf_put_be32(out, type_oid(type.id));
        size_t start = begin_field(out);
        Value value = value_decode(type, &row);
        if (!value.null) {
            value_send(type, value, out);
            end_field(out, start);
        }
    }
}

static bool check_count(uint64_t written, const Spool *rows, Error *err)
{
    return written == rows->record_count ||
           error_set(err, SQLSTATE_DIVERGED, "a write affected %llu rows instead of %llu",
                     (unsigned long long)written, (unsigned long long)rows->record_count);
}

static void put_tuples(const Schema *schema, Bytes records, Buf *out)
{
    while (records.len) {
        Bytes key = take_sized(&records);
        buf_put_be16(out, (uint16_t)(schema->count + 1));
        put_fields(schema, key, take_sized(&records), false, out);
    }
}

static bool copy_in(Pg *pg, const char *relation, const Schema *schema, const Spool *rows,
                    bool frozen, Error *err)
{
    static const char header[19] = "PGCOPY\n\377\r\n"; /* then no flags, and no extension */
    if (rows->record_count == 0)
        return true;
    bool binary = schema_is_standard(schema);
    const char *sql = arena_printf(&pg->arena, "COPY %s (%s) FROM STDIN (FORMAT %s%s)", relation,
                                   columns_names(pg, schema, true), binary ? "binary" : "text",
                                   frozen ? ", FREEZE" : "");
    bool ok = (binary || text_rows_begin(pg, err)) && pg_run(pg, sql, err) &&
              (!binary || pg_copy_put(pg, bytes_of(header, sizeof header), err));

    Buf scratch = { 0 }, out = { 0 };
    Bytes records;
    for (size_t chunk = 0; ok && chunk < rows->chunk_count; chunk++) {
        ok = spool_read(rows, chunk, &scratch, &records, err);
        out.len = 0;
        if (ok)
            (binary ? put_tuples : text_rows_put_lines)(schema, records, &out);
        ok = ok && pg_copy_put(pg, buf_bytes(&out), err);
    }
    buf_free(&scratch);
    buf_free(&out);
    return ok && (!binary || pg_copy_put(pg, bytes_str("\377\377"), err)) && pg_copy_end(pg, err) &&
           check_count(pg_affected(pg), rows, err) && (binary || text_rows_end(pg, err));
}

bool rows_copy(Pg *pg, const char *relation, const Schema *schema, const Spool *rows, Error *err)
{
    return copy_in(pg, relation, schema, rows, false, err);
}

bool rows_copy_frozen(Pg *pg, const char *relation, const Schema *schema, const Spool *rows,
                      Error *err)
{
    return copy_in(pg, relation, schema, rows, true, err);
}

static void spool_line(void *spool, Bytes line)
{
    spool_put(spool, (Bytes){ 0 }, line);
}

/* Only COPY FROM can freeze, so the rows are copied out to this process and back in. */
bool rows_select_frozen(DestinationWrite *write, const char *relation, const char *query,
                        Error *err)
{
    Pg *pg = write->pg;
    Spool lines = { .dir = write->publication->added.dir };
    Buf scratch = { 0 };
    bool ok = pg_runf(pg, err,
                      "SET LOCAL extra_float_digits = 1; SET LOCAL datestyle = ISO;"
                      "COPY (%s) TO STDOUT",
                      query) &&
              pg_copy_get(pg, spool_line, &lines, err) &&
              pg_runf(pg, err, "COPY %s FROM STDIN (FREEZE)", relation);
    for (size_t chunk = 0; ok && chunk < lines.chunk_count; chunk++) {
        Bytes records;
        ok = spool_read(&lines, chunk, &scratch, &records, err);
        while (ok && records.len) {
            take_sized(&records);
            ok = pg_copy_put(pg, take_sized(&records), err);
        }
    }
    write->counts.inserted += lines.record_count;
    spool_free(&lines);
    buf_free(&scratch);
    return ok && pg_copy_end(pg, err);
}

bool rows_stage_built(DestinationWrite *write, Error *err)
{
    return pg_runf(write->pg, err, "CREATE TEMP TABLE built (%s)", write->columns.definitions) &&
           rows_copy(write->pg, "pg_temp.built", write->table->schema, &write->publication->added,
                     err);
}

bool rows_stage_changes(DestinationWrite *write, const char **new_rows, const char **old_rows,
                        Error *err)
{
    Pg *pg = write->pg;
    const Publication *publication = write->publication;
    const Schema *schema = write->table->schema;
    const char *columns =
        columns_definitions(pg, schema, (ColumnRules){ .types = TYPES_FIXED }, err);
    unsigned long long build_id = write->table->build_id;
    *new_rows = arena_printf(&pg->arena, "pg_temp.new_rows_%s_%llx", write->record->id, build_id);
    *old_rows = arena_printf(&pg->arena, "pg_temp.old_rows_%s_%llx", write->record->id, build_id);
    const char *on_commit = pg->is_pooled ? "DROP" : "DELETE ROWS";
    return columns &&
           pg_runf(pg, err,
                   "SET LOCAL client_min_messages = warning;"
                   "CREATE TEMP TABLE IF NOT EXISTS %s (%s) ON COMMIT %s;"
                   "CREATE TEMP TABLE IF NOT EXISTS %s (%s) ON COMMIT %s",
                   *new_rows, columns, on_commit, *old_rows, columns, on_commit) &&
           rows_copy(pg, *new_rows, schema, &publication->added, err) &&
           rows_copy(pg, *new_rows, schema, &publication->changed, err) &&
           rows_copy(pg, *old_rows, schema, &publication->gone, err) &&
           rows_copy(pg, *old_rows, schema, &publication->former, err);
}

static bool count_into(const Pg *pg, uint64_t *count)
{
    *count += pg_affected(pg);
    return true;
}

/* record_image_ne tells 1.0 from 1.00, and takes NULL as equal to NULL. */
bool rows_merge(DestinationWrite *write, const char *relation, const char *wanted, Error *err)
{
    Pg *pg = write->pg;
    const char *names = write->columns.names;
    return pg_runf(pg, err,
                   "ANALYZE %s (freshet_key); DELETE FROM %s s"
                   "  WHERE NOT EXISTS (SELECT FROM %s n WHERE n.freshet_key = s.freshet_key)",
                   wanted, relation, wanted) &&
           count_into(pg, &write->counts.deleted) &&
           pg_runf(pg, err,
                   "UPDATE %s s SET (freshet_key%s%s) = ROW(n.*) FROM %s n"
                   "  WHERE n.freshet_key = s.freshet_key AND record_image_ne(s.*, n.*)",
                   relation, *names ? ", " : "", names, wanted) &&
           count_into(pg, &write->counts.updated) &&
           pg_runf(pg, err,
                   "INSERT INTO %s SELECT * FROM %s n"
                   "  WHERE NOT EXISTS (SELECT FROM %s s WHERE s.freshet_key = n.freshet_key)",
                   relation, wanted, relation) &&
           count_into(pg, &write->counts.inserted);
}

/* Writes an array of the records' keys or, given a schema, of their whole rows. */
static void put_array(Bytes records, uint32_t element_type, const Schema *schema, Buf *out)
{
    pg_array_begin(out, element_type);
    uint32_t length = 0;
    for (; records.len; length++) {
        Bytes key = take_sized(&records);
        Bytes row = take_sized(&records);
        if (schema) {
            size_t start = begin_field(out);
            buf_put_be32(out, (uint32_t)schema->count + 1);
            put_fields(schema, key, row, true, out);
            end_field(out, start);
        } else {
            pg_put_field(out, key);
        }
    }
    pg_array_end(out, length);
}

bool rows_run(Pg *pg, const char *sql, uint32_t element_type, const Schema *schema,
              const Spool *rows, Error *err)
{
    Buf scratch = { 0 }, array = { 0 };
    uint64_t written = 0;
    bool as_text = schema && rows->record_count && !schema_is_standard(schema);
    bool ok = !as_text || text_rows_begin(pg, err);
    for (size_t chunk = 0; ok && chunk < rows->chunk_count; chunk++) {
        Bytes records;
        ok = spool_read(rows, chunk, &scratch, &records, err);
        if (!ok)
            break;
        array.len = 0;
        if (as_text)
            text_rows_put_array(schema, records, &array);
        else
            put_array(records, element_type, schema, &array);
        ok = as_text ? PG_RUN(pg, sql, err, buf_str(&array))
                     : pg_run_binary(pg, sql, buf_bytes(&array), err);
        written += pg_affected(pg);
    }
    buf_free(&scratch);
    buf_free(&array);
    return ok && check_count(written, rows, err) && (!as_text || text_rows_end(pg, err));
}

/*
 * With more than a few rows the planner would hash the whole table for every chunk, so it is made
 * to use the index.
 */
bool rows_update(Pg *pg, const char *relation, const PublicationRecord *record,
                 const Schema *schema, const Spool *rows, Error *err)
{
    const char *sql = arena_printf(&pg->arena,
                                   "UPDATE %s s SET (%s) = ROW(n.*) FROM unnest($1::%s[]) n "
                                   "WHERE s.freshet_key = n.freshet_key",
                                   relation, columns_names(pg, schema, true), record->storage);
    enum { FEW_ROWS = 50 };
    bool forces_index_scan = rows->record_count > FEW_ROWS;
    return (!forces_index_scan ||
            pg_run(pg, "SET LOCAL enable_hashjoin = off; SET LOCAL enable_mergejoin = off", err)) &&
           rows_run(pg, sql, record->row_type, schema, rows, err) &&
           (!forces_index_scan ||
            pg_run(pg,
                   "SET LOCAL enable_hashjoin TO DEFAULT; SET LOCAL enable_mergejoin TO DEFAULT",
                   err));
}

bool rows_delete(Pg *pg, const char *relation, const Spool *rows, Error *err)
{
    const char *sql =
        arena_printf(&pg->arena, "DELETE FROM %s WHERE freshet_key = ANY($1::bytea[])", relation);
    return rows_run(pg, sql, type_oid(TYPE_BYTEA), NULL, rows, err);
}
