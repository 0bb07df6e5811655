/* Creates, fills, checks and drops the child tables of partitioned and distributed tables. */
#include "child_tables.h"

#include "freshet/types/zone.h"

#define SQLSTATE_OUT_OF_MEMORY "53200"

const char *child_table_sql(Pg *pg, const char *name)
{
    return pg_qualified(pg, "freshet_data", name);
}

const char *child_tables_hash_columns(Pg *pg, const Partitioning *options)
{
    const char *list = NULL;
    for (size_t i = 0; i < options->distribution_count; i++) {
        const char *name = pg_identifier(pg, options->distribution[i]);
        list = list ? arena_printf(&pg->arena, "%s, %s", list, name) : name;
    }
    return list;
}

static bool ensure_table(const DestinationWrite *write, const ChildTable *child, const char *parent,
                         const char *hashed_by, Error *err)
{
    if (PG_RUN(write->pg, "CALL freshet.mend_piece($1, $2, $3, $4, $5, $6, $7)", err,
               write->record->storage_name, child->value, child->name, parent, child->bound,
               hashed_by, child->tablespace) &&
        PG_RUN(write->pg, "SELECT freshet.mark_storage($1)", err,
               child_table_sql(write->pg, child->name)))
        return true;
    if (error_is(err, SQLSTATE_OUT_OF_MEMORY))
        error_hint(err, "Each partition takes locks: raise max_locks_per_transaction in the "
                        "target, or make fewer partitions.");
    return false;
}

static bool ensure_buckets(const DestinationWrite *write, const ChildTable *parent, Error *err)
{
    Arena *arena = &write->pg->arena;
    int count = write->table->def->partitioning->buckets;
    bool ok = true;
    for (int i = 0; ok && i < count; i++) {
        ChildTable bucket = *parent;
        bucket.name = arena_printf(arena, "%s_h%d", parent->name, i);
        bucket.bound = arena_printf(arena, "WITH (MODULUS %d, REMAINDER %d)", count, i);
        ok = ensure_table(write, &bucket, parent->name, NULL, err);
    }
    return ok;
}

bool child_table_ensure(const DestinationWrite *write, const ChildTable *child, Error *err)
{
    if (!child->bound)
        return ensure_table(write, child, NULL, NULL, err);
    const char *hashed_by = child_tables_hash_columns(write->pg, write->table->def->partitioning);
    return ensure_table(write, child, write->record->storage_name, hashed_by, err) &&
           ensure_buckets(write, child, err);
}

bool child_tables_ensure_buckets(const DestinationWrite *write, Error *err)
{
    return ensure_buckets(write, &(ChildTable){ .name = write->record->storage_name }, err);
}

/* COPY cannot freeze through a parent, so each child table selects the rows within its bounds. */
bool child_tables_fill_frozen(DestinationWrite *write, Error *err)
{
    static const char sql[] =
        "SELECT name, pg_get_partition_constraintdef(name::regclass) AS admits "
        "FROM freshet.pieces, format('freshet_data.%I', relation) AS name "
        "WHERE storage_name = $1 AND is_attached AND node <> 0";
    Pg *pg = write->pg;
    if (!pg_run(pg, "SET LOCAL datestyle = ISO", err) ||
        !PG_RUN(pg, sql, err, write->record->storage_name))
        return false;
    size_t count = pg_rows(pg);
    const char **names = ARENA_NEW(&pg->arena, const char *, count);
    const char **queries = ARENA_NEW(&pg->arena, const char *, count);
    for (size_t i = 0; i < count; i++) {
        names[i] = pg_text(pg, i, "name");
        queries[i] = arena_printf(&pg->arena, "SELECT * FROM pg_temp.built WHERE %s",
                                  pg_text(pg, i, "admits"));
    }
    bool ok = true;
    for (size_t i = 0; ok && i < count; i++)
        ok = rows_select_frozen(write, names[i], queries[i], err);
    return ok;
}

const char *child_tables_layout(Pg *pg, const TableDef *def)
{
    Buf text = { 0 };
    partitioning_layout(def->partitioning, &text);
    if (def->partitioning->column.text)
        buf_printf(&text, "; in %s", zone_name(def->zone));
    const char *layout = arena_string(&pg->arena, buf_bytes(&text));
    buf_free(&text);
    return layout;
}

bool child_tables_are_intact(Pg *pg, const PublicationRecord *record, bool *intact, Error *err)
{
    static const char sql[] =
        "SELECT FROM freshet.lost_pieces WHERE storage_name = $1 UNION ALL "
        "SELECT FROM freshet.partitionings WHERE storage_name = $1 AND revived IS NOT NULL";
    if (!PG_RUN(pg, sql, err, record->storage_name))
        return false;
    *intact = pg_rows(pg) == 0;
    return true;
}

/* A child table that a user has detached is not dropped. */
bool child_tables_drop(Pg *pg, const PublicationRecord *record, Error *err)
{
    static const char forget[] =
        "WITH options AS (DELETE FROM freshet.partitionings WHERE storage_name = $1),"
        "  periods AS (DELETE FROM freshet.periods WHERE storage_name = $1),"
        "  pieces AS (DELETE FROM freshet.pieces WHERE storage_name = $1 RETURNING *)"
        "SELECT concat(string_agg(format('freshet_data.%I, ', relation), '')) AS others "
        "FROM pieces WHERE NOT is_attached";
    return PG_RUN(pg, forget, err, record->storage_name) &&
           pg_runf(pg, err, "DROP TABLE IF EXISTS %s%s", pg_text(pg, 0, "others"), record->storage);
}
