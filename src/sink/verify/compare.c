/*
 * Decides whether a published table is right. The table is compared with two things. One is
 * PostgreSQL's own result for the query. The other is the checksum that the worker recorded, which
 * shows a change made by hand even where PostgreSQL's result is not conclusive.
 */
#include "freshet/types/row.h"
#include "freshet/types/zone.h"
#include "session_internal.h"
#include "sink/partition/partitioned_table.h"

/*
 * Finds the missing and the extra rows. Rows with the same text cancel out first, which leaves few.
 * Those are paired by SQL's equality, so that 1.0 matches 1.00. Columns in `floats` are left out of
 * the pairing, and need only agree within the relative error in `bounds`.
 */
static const char difference_sql[] =
    "WITH unequal AS ("
    "  SELECT text, sum(side) AS weight FROM ("
    "    SELECT ROW(t.*)::text COLLATE \"C\" AS text, 1 AS side FROM %1$s t UNION ALL"
    "    SELECT ROW(t.*)::text COLLATE \"C\", -1 FROM %2$s t) AS sides"
    "  GROUP BY text HAVING sum(side) <> 0),"
    "typed AS MATERIALIZED (SELECT *, text::%1$s AS r FROM unequal),"
    "copies AS (SELECT text, weight > 0 AS missing, dense_rank() OVER (%3$s) AS kind,"
    "             ARRAY[%4$s]::numeric[] AS floats FROM typed, generate_series(1, abs(weight))),"
    "numbered AS (SELECT *, row_number() OVER (PARTITION BY kind, missing ORDER BY floats) AS n"
    "             FROM copies),"
    "unpaired AS ("
    "  SELECT m.text AS missing, e.text AS extra FROM (SELECT * FROM numbered WHERE missing) m"
    "    FULL JOIN (SELECT * FROM numbered WHERE NOT missing) e USING (kind, n)"
    "  WHERE m.text IS NULL OR e.text IS NULL OR EXISTS ("
    "    SELECT FROM unnest(m.floats, e.floats, ARRAY[%5$s]::numeric[]) AS pair (a, b, bound)"
    "    WHERE a IS DISTINCT FROM b AND (abs(a - b) < bound * greatest(abs(a), abs(b))) IS NOT "
    "TRUE))"
    "(SELECT true AS is_missing, missing AS text, count(*) OVER () FROM unpaired"
    "   WHERE missing IS NOT NULL ORDER BY 2 LIMIT %6$d) UNION ALL "
    "(SELECT false, extra, count(*) OVER () FROM unpaired WHERE extra IS NOT NULL ORDER BY 2 "
    "   LIMIT %6$d)";

static const char columns_sql[] =
    "SELECT coalesce(string_agg(attname, ', ' ORDER BY attnum), '') AS names,"
    "  concat('ORDER BY ' || string_agg(CASE WHEN has_spellings THEN field"
    "    ELSE field || '::text COLLATE \"C\"' END, ', ') FILTER (WHERE NOT is_loose)) AS ordering,"
    "  concat(string_agg(field, ', ' ORDER BY attnum) FILTER (WHERE is_loose)) AS floats,"
    "  concat(string_agg(CASE t.typname WHEN 'float4' THEN '1e-4' ELSE '1e-9' END, ', '"
    "    ORDER BY attnum) FILTER (WHERE is_loose)) AS bounds "
    "FROM pg_attribute JOIN pg_type d ON d.oid = atttypid"
    "  JOIN pg_type t ON t.oid = coalesce(nullif(d.typbasetype, 0), d.oid),"
    "  LATERAL (SELECT format('(r).%I', attname) AS field,"
    "    $2 AND t.typname IN ('float4', 'float8') AS is_loose,"
    "    t.typname ~ '^_?(numeric|float4|float8|interval|jsonb|citext)$' AS has_spellings) AS "
    "facts "
    "WHERE attrelid = $1::regclass AND attnum > 0 AND NOT attisdropped";

static bool find_differences(Pg *pg, Recomputed *expected, const char *view, Arena *arena,
                             VerifyFinding *finding, Error *err)
{
    if (!PG_RUN(pg, columns_sql, err, expected->relation, expected->sums_floats ? "t" : "f"))
        return false;
    if (!expected->caveat && *pg_text(pg, 0, "floats"))
        expected->caveat = "the query " CAVEAT_FLOATS;
    finding->columns = arena_strdup(arena, pg_text(pg, 0, "names"));
    const char *sql = arena_printf(&pg->arena, difference_sql, expected->relation, view,
                                   pg_text(pg, 0, "ordering"), pg_text(pg, 0, "floats"),
                                   pg_text(pg, 0, "bounds"), SAMPLE_ROWS);
    if (!pg_run(pg, sql, err))
        return false;
    for (size_t i = 0; i < pg_rows(pg); i++) {
        RowSample *sample = pg_bool(pg, i, "is_missing") ? &finding->missing : &finding->extra;
        sample->count = pg_int(pg, i, "count");
        *ARENA_PUSH(arena, sample->rows, sample->row_count) =
            arena_strdup(arena, pg_text(pg, i, "text"));
    }
    return true;
}

typedef struct ChecksumCounter {
    const Schema *schema;
    Buf encoded;
    Checksum checksum;
} ChecksumCounter;

static void count_row(void *context, const Value *row)
{
    ChecksumCounter *counter = context;
    counter->encoded.len = 0;
    row_encode(counter->schema, row, &counter->encoded);
    checksum_add(&counter->checksum, buf_bytes(&counter->encoded), 1);
}

static bool compare_checksum(VerifySession *verify_session, const TargetTable *table,
                             const PublicationRecord *record, VerifyFinding *finding, bool *intact,
                             Error *err)
{
    ChecksumCounter counter = { .schema = table->schema };
    bool ok = verify_session_read_rows(verify_session, table->def->name, table->schema, count_row,
                                       &counter, err);
    buf_free(&counter.encoded);
    finding->row_count = counter.checksum.count;
    *intact = checksum_equal(counter.checksum, record->published.checksum);
    return ok;
}

/* A full-mode table has no checksum, but each row's key begins with a digest of the row. */
static bool check_digests(Pg *pg, const TargetTable *table, const PublicationRecord *record,
                          const char *view, VerifyFinding *finding, bool *intact, Error *err)
{
    const char *sql = arena_printf(
        &pg->arena,
        "SELECT (SELECT count(*) FROM %1$s) AS row_count, NOT EXISTS ("
        "  SELECT substr(sha256(textsend(ROW(t.*)::text)), 1, 16) FROM %1$s t EXCEPT ALL"
        "  SELECT substr(freshet_key, 1, 16) FROM %2$s) AS intact",
        view, partitioned_rows(pg, record));
    if (!PG_RUN(pg, "SELECT set_config('timezone', $1, true)", err, zone_name(table->def->zone)) ||
        !pg_run(pg, sql, err))
        return false;
    finding->row_count = pg_int(pg, 0, "row_count");
    *intact = pg_bool(pg, 0, "intact");
    return true;
}

/*
 * Locks the table, and fails if it was truncated or replaced after the snapshot was taken, since it
 * would then look empty.
 */
static bool lock_storage(Pg *pg, const PublicationRecord *record, const char *view, Error *err)
{
    if (!pg_run(pg, arena_printf(&pg->arena, "SELECT FROM %s LIMIT 0", view), err) ||
        !PG_RUN(pg,
                "SELECT FROM freshet.publications "
                "WHERE id = $1 AND coalesce(pg_relation_filenode(to_regclass($2)), 0) IN ("
                "  storage_node, (SELECT relfilenode FROM pg_class WHERE oid = to_regclass($2)))",
                err, record->id, record->storage))
        return false;
    return pg_rows(pg) ||
           error_set(err, SQLSTATE_WRONG_STATE, "it has just been truncated or replaced");
}

static void decide_verdict(const Recomputed *expected, bool intact, Arena *arena,
                           VerifyFinding *finding)
{
    if (!intact) {
        finding->verdict = VERDICT_DIFFERENT;
        finding->reason = "it does not hold the rows that the worker wrote";
    } else if (!expected->relation || finding->missing.count || finding->extra.count) {
        finding->verdict = expected->caveat ? VERDICT_INCONCLUSIVE : VERDICT_DIFFERENT;
        finding->reason = expected->caveat ? arena_strdup(arena, expected->caveat) : NULL;
    }
}

/*
 * Takes stale and expired partitions out of both sides. The record's checksum includes them, so it
 * cannot be compared then.
 */
static bool exclude_rows(Pg *pg, const ExcludedRows *excluded, const char *expected,
                         const char **view, Error *err)
{
    *view = arena_printf(&pg->arena, "(SELECT * FROM %s t WHERE %s IS NOT TRUE)", *view,
                         excluded->condition);
    return !expected ||
           pg_runf(pg, err, "DELETE FROM %s t WHERE %s", expected, excluded->condition);
}

static bool compare(VerifySession *verify_session, const TableComparison *comparison, Arena *arena,
                    VerifyFinding *finding, Error *err)
{
    Pg *pg = &verify_session->pg;
    const TargetTable *table = comparison->table;
    const char *view = pg_qualified(pg, table->def->name.schema, table->def->name.name);
    PublicationRecord record;
    Recomputed expected;
    ExcludedRows excluded;
    bool intact;
    if (!publication_record_read(pg, table->def->name, &record, err) ||
        !lock_storage(pg, &record, view, err) ||
        !(table->full ? check_digests(pg, table, &record, view, finding, &intact, err)
                      : compare_checksum(verify_session, table, &record, finding, &intact, err)) ||
        !verify_recompute(verify_session, comparison, record.published.clock_us, &expected, err) ||
        !partitioned_excluded_rows(pg, table->def, &record, expected.relation, &excluded, err) ||
        (excluded.condition && !exclude_rows(pg, &excluded, expected.relation, &view, err)) ||
        (expected.relation && !(pg_use_plain_formats(pg, err) &&
                                find_differences(pg, &expected, view, arena, finding, err))))
        return false;
    decide_verdict(&expected, intact || (excluded.condition && !table->full), arena, finding);
    if (excluded.condition)
        finding->reason = finding->reason
                              ? arena_printf(arena, "%s; %s", finding->reason, excluded.note)
                              : arena_strdup(arena, excluded.note);
    return true;
}

/* Rolling back drops temporary tables, settings and locks, and keeps the snapshot. */
static bool drop_sources(VerifySession *verify_session, Error *err)
{
    verify_session->kept_count = 0;
    return pg_run(&verify_session->pg, "ROLLBACK TO sources", err);
}

bool verify_session_compare(VerifySession *verify_session, const TableComparison *comparison,
                            Arena *arena, VerifyFinding *finding, Error *err)
{
    Pg *pg = &verify_session->pg;
    *finding = (VerifyFinding){ 0 };
    bool ok = (!comparison->sources_moved || drop_sources(verify_session, err)) &&
              verify_stage_sources(verify_session, comparison, err) &&
              pg_run(pg, "SAVEPOINT comparison", err) &&
              compare(verify_session, comparison, arena, finding, err) &&
              pg_run(pg, "ROLLBACK TO comparison; RELEASE comparison", err);
    Error ignored = { 0 };
    if (!ok)
        drop_sources(verify_session, &ignored);
    error_clear(&ignored);
    arena_reset(&pg->arena);
    return ok;
}
