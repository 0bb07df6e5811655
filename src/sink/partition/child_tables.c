/* The relations of divided tables, and the destination that is divided by hash alone. */
#include "child_tables.h"

#include "freshet/types/zone.h"

#define SQLSTATE_OUT_OF_MEMORY "53200"

const char *piece_sql(Pg *pg, const char *name)
{
    return pg_qualified(pg, "freshet_data", name);
}

/* The columns that choose a bucket, quoted and with commas between. */
static const char *pieces_hashed_by(Pg *pg, const Partitioning *options)
{
    const char *list = NULL;
    for (size_t i = 0; i < options->distribution_count; i++) {
        const char *name = pg_name(pg, options->distribution[i]);
        list = list ? arena_printf(&pg->arena, "%s, %s", list, name) : name;
    }
    return list;
}

static bool mend(const Write *write, const Piece *piece, const char *parent, const char *hashed_by,
                 Error *err)
{
    if (PG_RUN(write->pg, "CALL freshet.mend_piece($1, $2, $3, $4, $5, $6, $7)", err,
               write->record->storage_name, piece->value, piece->name, parent, piece->bound,
               hashed_by, piece->tablespace) &&
        PG_RUN(write->pg, "SELECT freshet.mark_storage($1)", err,
               piece_sql(write->pg, piece->name)))
        return true;
    if (error_is(err, SQLSTATE_OUT_OF_MEMORY))
        error_hint(err, "Each partition takes locks: raise max_locks_per_transaction in the "
                        "target, or make fewer partitions.");
    return false;
}

static bool mend_buckets(const Write *write, const Piece *parent, Error *err)
{
    Arena *arena = &write->pg->arena;
    int count = write->table->def->partitioning->buckets;
    bool ok = true;
    for (int i = 0; ok && i < count; i++) {
        Piece bucket = *parent;
        bucket.name = arena_printf(arena, "%s_h%d", parent->name, i);
        bucket.bound = arena_printf(arena, "WITH (MODULUS %d, REMAINDER %d)", count, i);
        ok = mend(write, &bucket, parent->name, NULL, err);
    }
    return ok;
}

bool piece_mend(const Write *write, const Piece *piece, Error *err)
{
    if (!piece->bound)
        return mend(write, piece, NULL, NULL, err);
    const char *hashed_by = pieces_hashed_by(write->pg, write->table->def->partitioning);
    return mend(write, piece, write->record->storage_name, hashed_by, err) &&
           mend_buckets(write, piece, err);
}

static bool pieces_mend_buckets(const Write *write, Error *err)
{
    return mend_buckets(write, &(Piece){ .name = write->record->storage_name }, err);
}

/* COPY cannot freeze through a parent, so each piece selects the rows that its bounds admit. */
bool pieces_fill_frozen(Write *write, Error *err)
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

const char *pieces_layout(Pg *pg, const TableDef *def)
{
    Buf text = { 0 };
    partitioning_layout(def->partitioning, &text);
    if (def->partitioning->column.text)
        buf_printf(&text, "; in %s", zone_name(def->zone));
    const char *layout = arena_string(&pg->arena, buf_bytes(&text));
    buf_free(&text);
    return layout;
}

bool pieces_are_intact(Pg *pg, const Record *record, bool *intact, Error *err)
{
    static const char sql[] =
        "SELECT FROM freshet.lost_pieces WHERE storage_name = $1 UNION ALL "
        "SELECT FROM freshet.partitionings WHERE storage_name = $1 AND revived IS NOT NULL";
    if (!PG_RUN(pg, sql, err, record->storage_name))
        return false;
    *intact = pg_rows(pg) == 0;
    return true;
}

/* A piece that someone has detached is left to them. */
bool pieces_drop(Pg *pg, const Record *record, Error *err)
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

static bool adopt(Write *write, Error *err)
{
    Pg *pg = write->pg;
    const char *storage = write->record->storage;
    if (write->fresh)
        return pg_runf(pg, err, "CREATE TABLE %s (%s) PARTITION BY HASH (%s)", storage,
                       write->columns.definitions,
                       pieces_hashed_by(pg, write->table->def->partitioning)) &&
               pieces_mend_buckets(write, err) && pieces_fill_frozen(write, err) &&
               pg_runf(pg, err, "ANALYZE %s", storage);
    bool intact;
    return pieces_are_intact(pg, write->record, &intact, err) &&
           (intact || pieces_mend_buckets(write, err)) &&
           rows_merge(write, storage, "pg_temp.built", err);
}

static bool replace(Write *write, Error *err)
{
    return rows_stage(write, err) && adopt(write, err);
}

static bool apply(Write *write, Error *err)
{
    return plain_destination.apply(write, err);
}

const Destination distributed_destination = {
    .kind = "distributed",
    .has_storage = true,
    .layout = pieces_layout,
    .replace = replace,
    .adopt = adopt,
    .apply = apply,
    .is_intact = pieces_are_intact,
    .drop = pieces_drop,
};
