/*
 * Runs full-mode queries for `freshet replay`, and keeps results in the user's schema. A kept table
 * gets a comment, by which a later replay knows that it may replace the table.
 */
#include "freshet/sink/replay_tables.h"

#include <stdlib.h>

#include "freshet/base/memory.h"
#include "sink/destination/full_query.h"
#include "sink/publish/id_mappings.h"
#include "sink/rows/temp_table.h"
#include "sink/rows/text_rows.h"
#include "sink/types/target_types.h"

#define KEPT_TABLE_COMMENT "Written by freshet replay"

struct ReplayTables {
    Pg pg;
    const char *schema;
    const char **kept;
    size_t kept_count;
};

static bool check_schema(ReplayTables *tables, Error *err)
{
    static const char sql[] =
        "SELECT $1 IN ('freshet', 'freshet_data') OR EXISTS (SELECT FROM pg_class v"
        "  JOIN pg_rewrite r ON r.ev_class = v.oid JOIN pg_depend d ON d.objid = r.oid"
        "  JOIN pg_class s ON s.oid = d.refobjid AND s.relnamespace = "
        "to_regnamespace('freshet_data')"
        "  WHERE v.relnamespace = to_regnamespace(quote_ident($1))) AS is_live,"
        "  to_regnamespace(quote_ident($1)) IS NULL AS is_new";
    Pg *pg = &tables->pg;
    if (!PG_RUN(pg, sql, err, tables->schema))
        return false;
    if (pg_bool(pg, 0, "is_live"))
        return error_set(err, SQLSTATE_INVALID_PARAMETER,
                         "schema \"%s\" has live dynamic tables, so it is no scratch schema",
                         tables->schema);
    return !pg_bool(pg, 0, "is_new") ||
           pg_runf(pg, err, "CREATE SCHEMA %s", pg_identifier(pg, tables->schema));
}

ReplayTables *replay_tables_open(const char *conninfo, const char *schema, Error *err)
{
    if (!pg_check_conninfo(conninfo, err))
        return NULL;
    ReplayTables *tables = MEM_NEW(ReplayTables, 1);
    tables->schema = schema;
    Pg *pg = &tables->pg;
    pg_init(pg, conninfo, "replay", "freshet replay");
    pg->settings = "SET LOCAL idle_in_transaction_session_timeout = 0; SET LOCAL datestyle = ISO;"
                   "SET LOCAL extra_float_digits = 1; SET LOCAL intervalstyle = postgres";
    if (pg_connect(pg, err) && pg_check_encoding(pg, err) && pg_run(pg, "BEGIN", err) &&
        (!schema || check_schema(tables, err)))
        return tables;
    replay_tables_close(tables);
    return NULL;
}

void replay_tables_close(ReplayTables *tables)
{
    if (!tables)
        return;
    pg_finish(&tables->pg);
    pg_destroy(&tables->pg);
    free(tables->kept);
    free(tables);
}

static bool read_query(Pg *pg, const char *query, CellsVisitor *visit, void *context, Error *err)
{
    const char **cells = NULL;
    bool ok = pg_runf(pg, err, "DECLARE row_cursor NO SCROLL CURSOR FOR %s", query);
    while (ok && (ok = pg_run(pg, "FETCH 5000 FROM row_cursor", err)) && pg_rows(pg)) {
        const PGresult *result = pg->result;
        cells = cells ? cells : ARENA_NEW(&pg->arena, const char *, (size_t)PQnfields(result));
        for (int row = 0; ok && row < PQntuples(result); row++) {
            for (int i = 0; i < PQnfields(result); i++)
                cells[i] = PQgetisnull(result, row, i) ? NULL : PQgetvalue(result, row, i);
            ok = visit(context, cells, err);
        }
    }
    return ok && pg_run(pg, "CLOSE row_cursor", err);
}

typedef struct IdReader {
    IdVisitor *visit;
    void *context;
} IdReader;

static bool pass_id(void *context, const char *const *cells, Error *err)
{
    (void)err;
    const IdReader *reader = context;
    if (cells[0] && cells[1])
        reader->visit(reader->context, bytes_str(cells[0]), strtoll(cells[1], NULL, 10));
    return true;
}

bool replay_tables_read_ids(ReplayTables *tables, const IdMapping *mapping, IdVisitor *visit,
                            void *context, Error *err)
{
    const char *query;
    return id_mapping_query(&tables->pg, mapping, &query, err) &&
           (!query || read_query(&tables->pg, query, pass_id, &(IdReader){ visit, context }, err));
}

/*
 * A new label cannot be used in the transaction that adds it. So if the results are kept, another
 * connection commits their types first.
 */
static bool provide_types(ReplayTables *tables, const Schema *inputs, const TypeSet *casts,
                          Error *err)
{
    if (!tables->schema)
        return target_types_provide(&tables->pg, casts, TYPES_TRIAL, err);
    if (schema_is_standard(inputs) && !(casts && casts->count))
        return true;
    Pg pg;
    pg_init(&pg, tables->pg.conninfo, tables->pg.worker, tables->pg.instance);
    bool ok = pg_connect(&pg, err) && target_types_extend(&pg, inputs, casts, err);
    pg_finish(&pg);
    pg_destroy(&pg);
    return ok;
}

bool replay_tables_stage(ReplayTables *tables, const char *name, const Schema *schema,
                         const SourceDef *source, const Spool *rows, Error *err)
{
    StagedTable staged = { .name = name,
                           .schema = schema,
                           .key = source ? source->key : NULL,
                           .key_count = source ? source->key_count : 0,
                           .rows = *rows,
                           .is_trial = !tables->schema };
    return provide_types(tables, schema, NULL, err) && temp_table_stage(&tables->pg, &staged, err);
}

bool replay_tables_compute(ReplayTables *tables, const char *name, const ProjectTable *table,
                           const char *sql, Error *err)
{
    Pg *pg = &tables->pg;
    return provide_types(tables, &(Schema){ 0 }, table->full->types, err) &&
           full_query_run_into(pg, name, table, sql, err);
}

/* An array is read as text, since it may have more dimensions than Freshet's arrays do. */
static Type type_with_oid(Oid oid)
{
    for (TypeId id = TYPE_BOOL; type_is_standard(type_of(id)); id++) {
        if (type_oid(id) == oid)
            return type_of(id);
    }
    return type_of(TYPE_TEXT);
}

bool replay_tables_describe(ReplayTables *tables, const char *name, Arena *arena, Schema *out,
                            Error *err)
{
    Pg *pg = &tables->pg;
    if (!pg_runf(pg, err, "TABLE pg_temp.%s LIMIT 0", name))
        return false;
    *out = (Schema){ 0 };
    for (int i = 0; i < PQnfields(pg->result); i++)
        *ARENA_PUSH(arena, out->columns, out->count) =
            (Column){ .name = arena_strdup(arena, PQfname(pg->result, i)),
                      .type = type_with_oid(PQftype(pg->result, i)),
                      .nullable = true };
    return true;
}

bool replay_tables_read(ReplayTables *tables, const char *name, CellsVisitor *visit, void *context,
                        Error *err)
{
    Pg *pg = &tables->pg;
    return text_rows_begin(pg, err) &&
           read_query(pg, arena_printf(&pg->arena, "TABLE pg_temp.%s", name), visit, context,
                      err) &&
           text_rows_end(pg, err);
}

bool replay_tables_keep(ReplayTables *tables, const char *name, Name as, Error *err)
{
    static const char sql[] = "SELECT obj_description(oid, 'pg_class') = '" KEPT_TABLE_COMMENT
                              "' AS is_ours FROM pg_class WHERE oid = to_regclass($1)";
    Pg *pg = &tables->pg;
    const char *table = pg_qualified(pg, tables->schema, as.name);
    for (size_t i = 0; i < tables->kept_count; i++) {
        if (strcmp(tables->kept[i], table) == 0)
            return error_set(err, SQLSTATE_DUPLICATE_TABLE,
                             "two tables would both be %s; choose one with --table", table);
    }
    *MEM_PUSH(tables->kept, tables->kept_count) = table;
    if (!target_types_check_result(pg, arena_printf(&pg->arena, "pg_temp.%s", name), err) ||
        !PG_RUN(pg, sql, err, table))
        return false;
    if (pg_rows(pg) && !pg_bool(pg, 0, "is_ours"))
        return error_set(err, SQLSTATE_DUPLICATE_TABLE,
                         "relation %s exists, and no replay wrote it", table);
    return (!pg_rows(pg) || pg_runf(pg, err, "DROP TABLE %s", table)) &&
           pg_runf(
               pg, err,
               "CREATE TABLE %s AS TABLE pg_temp.%s; COMMENT ON TABLE %s IS '" KEPT_TABLE_COMMENT
               "'",
               table, name, table);
}

bool replay_tables_commit(ReplayTables *tables, Error *err)
{
    return pg_run(&tables->pg, tables->schema ? "COMMIT" : "ROLLBACK", err);
}
