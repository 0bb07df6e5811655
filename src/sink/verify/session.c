/*
 * Opens the connection and the snapshot of `freshet verify`, and reads the catalog and relations.
 */
#include "freshet/base/memory.h"
#include "session_internal.h"
#include "sink/catalog/catalog.h"
#include "sink/catalog/publication_record.h"
#include "sink/rows/columns.h"

VerifySession *verify_session_open(const char *conninfo, const char *setting, Error *err)
{
    /* The transaction stays open, and idle, for as long as Kafka is being read. */
    static const char settings[] = "SET LOCAL idle_in_transaction_session_timeout = 0;"
                                   "SET LOCAL lock_timeout = '1min'";
    if (!pg_check_conninfo(conninfo, err)) {
        error_fill(err, SQLSTATE_CONFIG_FILE_ERROR, "%s is not a libpq connection string", setting);
        return NULL;
    }
    VerifySession *verify_session = MEM_NEW(VerifySession, 1);
    pg_init(&verify_session->pg, conninfo, NULL, "freshet verify");
    verify_session->pg.settings = settings;
    if (pg_connect(&verify_session->pg, err))
        return verify_session;
    error_context(err, "cannot connect to %s", setting);
    verify_session_close(verify_session);
    return NULL;
}

void verify_session_close(VerifySession *verify_session)
{
    if (!verify_session)
        return;
    pg_finish(&verify_session->pg);
    pg_destroy(&verify_session->pg);
    free(verify_session->staged);
    free(verify_session);
}

bool verify_session_begin(VerifySession *verify_session, Error *err)
{
    pg_finish(&verify_session->pg);
    verify_session->kept_count = 0;
    return pg_connect(&verify_session->pg, err) &&
           pg_run(&verify_session->pg,
                  "BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT; SAVEPOINT sources", err);
}

void verify_session_end(VerifySession *verify_session)
{
    pg_finish(&verify_session->pg);
}

bool verify_session_read_published(VerifySession *verify_session, const TargetTable *table,
                                   StoredTableState *published, bool *has_worker, Error *err)
{
    Pg *pg = &verify_session->pg;
    PublicationRecord record = { 0 };
    bool installed;
    if (!catalog_is_installed(pg, &installed, err) ||
        (installed && !publication_record_read(pg, table->def->name, &record, err)))
        return false;
    if (!publication_record_read_state(pg, &record, table, published, err))
        return false;
    *has_worker = false;
    return !record.id || catalog_find_worker(pg, record.instance, has_worker, err);
}

/* A table without a recorded file node counts as truncated. */
bool verify_session_request_rebuild(VerifySession *verify_session, Name table, Error *err)
{
    pg_finish(&verify_session->pg);
    return pg_connect(&verify_session->pg, err) &&
           PG_RUN(&verify_session->pg,
                  "UPDATE freshet.publications SET storage_node = NULL "
                  "WHERE schema_name = $1 AND table_name = $2",
                  err, table.schema, table.name);
}

static bool parse_row(const Pg *pg, int number, const Schema *schema, Arena *arena, Value *row,
                      Error *err)
{
    for (int i = 0; i < (int)schema->count; i++) {
        row[i] = VALUE_NULL;
        if (!PQgetisnull(pg->result, number, i) &&
            !value_parse(schema->columns[i].type, bytes_str(PQgetvalue(pg->result, number, i)),
                         NULL, arena, &row[i], err)) {
            error_context(err, "column \"%s\"", schema->columns[i].name);
            return false;
        }
    }
    return true;
}

bool verify_session_read_rows(VerifySession *verify_session, Name relation, const Schema *schema,
                              RowVisitor *visit, void *context, Error *err)
{
    /* With row_security off, a policy causes an error instead of silently hiding rows. */
    Pg *pg = &verify_session->pg;
    const char *open = arena_printf(&pg->arena,
                                    "SET LOCAL timezone = 'UTC'; SET LOCAL row_security = off;"
                                    "SET LOCAL lc_monetary = 'C';"
                                    "DECLARE row_cursor NO SCROLL CURSOR FOR SELECT %s FROM %s",
                                    columns_names(pg, schema, false),
                                    pg_qualified(pg, relation.schema, relation.name));
    bool ok = pg_use_plain_formats(pg, err) && pg_run(pg, open, err);
    Arena arena = { 0 };
    while (ok && (ok = pg_run(pg, "FETCH 2000 FROM row_cursor", err)) && pg_rows(pg)) {
        Value *row = ARENA_NEW(&arena, Value, schema->count);
        for (int i = 0; ok && i < (int)pg_rows(pg); i++) {
            ok = parse_row(pg, i, schema, &arena, row, err);
            if (ok)
                visit(context, row);
        }
        arena_reset(&arena);
    }
    arena_free(&arena);
    return ok && pg_run(pg, "CLOSE row_cursor", err);
}
