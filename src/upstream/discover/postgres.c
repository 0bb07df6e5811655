/* Lists a PostgreSQL database's tables and their partitions, and checks what it logs of them. */
#include "discover_internal.h"

#include "freshet/base/log.h"
#include "freshet/catalog/name.h"
#include "freshet/upstream/conninfo.h"
#include "upstream/conninfo.h"

/*
 * Some C libraries ignore locales, so the server is asked how it sorts. pg_database's row is read
 * through JSON because its columns differ between versions.
 */
static const char database_sql[] =
    "SELECT datname, current_setting('wal_level') AS wal_level, CASE"
    "  WHEN d->>'datlocprovider' = 'i'"
    "    THEN replace(coalesce(d->>'datlocale', d->>'daticulocale'), '_', '-') || '-x-icu'"
    "  WHEN 'a'::text < 'B' THEN datcollate::text"
    "  WHEN coalesce(d->>'datlocale', datctype) IN ('C', 'POSIX') THEN 'C'"
    "  ELSE 'C.utf8' END AS collation "
    "FROM pg_database, to_jsonb(pg_database) d WHERE datname = current_database()";

/* One row for each table that is no partition, followed by its partitions that hold rows. */
static const char tables_sql[] = WITH_TABLES_SQL
    "SELECT c.oid::int8, c.nspname, c.relname, c.relkind, c.relispartition, c.relpersistence,"
    "  c.relreplident, k.indimmediate, k.indisreplident, key.names::text AS key,"
    "  c.oid IN (SELECT oid FROM published) AS is_published,"
    "  EXISTS (SELECT FROM publications) AS has_publication,"
    "  c.relkind = 'r' AND EXISTS (SELECT FROM pg_inherits WHERE inhparent = c.oid) AS has_heirs,"
    "  above.is_listed AND pg_get_expr(c.relpartbound, c.oid) <> 'DEFAULT' AS is_listed,"
    "  above.names <@ key.names AS key_has_partition_key "
    "FROM tables c LEFT JOIN pg_index k ON k.indrelid = c.oid AND k.indisprimary,"
    "  LATERAL (SELECT array_agg(attname ORDER BY attname) AS names FROM pg_attribute"
    "    WHERE attrelid = c.oid AND attnum = ANY (k.indkey[0:k.indnkeyatts - 1])) key,"
    "  LATERAL (SELECT bool_or(partstrat = 'l') AS is_listed, array_agg(attname) AS names"
    "    FROM pg_partition_ancestors(c.oid) JOIN pg_partitioned_table ON partrelid = relid"
    "      CROSS JOIN unnest(partattrs::int2[]) number"
    "      LEFT JOIN pg_attribute ON (attrelid, attnum) = (partrelid, number)) above "
    "WHERE c.relkind = 'r' OR NOT c.relispartition "
    "ORDER BY coalesce(pg_partition_root(c.oid)::oid, c.oid), c.relispartition, c.nspname,"
    "  c.relname";

static Name name_field(const CatalogRow *cursor)
{
    return name_of(cursor->arena, text_field(cursor, "nspname"), text_field(cursor, "relname"));
}

static const char *identity_fault(const CatalogRow *cursor, bool has_key)
{
    if (field_equals(cursor, "relreplident", "f"))
        return NULL;
    if (!has_key)
        return "it has no primary key";
    if (field_equals(cursor, "relreplident", "n"))
        return "its replica identity is NOTHING";
    if (field_equals(cursor, "relreplident", "i") && !bool_field(cursor, "indisreplident"))
        return "its replica identity is another index than its primary key";
    return bool_field(cursor, "indimmediate") ? NULL : "its primary key is deferrable";
}

/* Checks the rows from the cursor's up to `end`, which are the tables that hold the rows. */
static void check_identity(CatalogRow cursor, size_t end, bool has_key, DiscoveredTable *table,
                           TableIdentity *found)
{
    const char *fault = NULL;
    found->logs_old_rows = cursor.row < end;
    for (; cursor.row < end; cursor.row++) {
        found->logs_old_rows &= field_equals(&cursor, "relreplident", "f");
        if (fault || !(fault = identity_fault(&cursor, has_key)))
            continue;
        Name name = name_field(&cursor);
        discovered_table_warn(cursor.arena, table,
                              "%s, so its updates and deletes do not say which row they change. "
                              "Run ALTER TABLE %s REPLICA IDENTITY FULL%s",
                              fault, pg_qualified(cursor.pg, name.schema, name.name),
                              table->partition_count > 1 ? ", and the same for each partition"
                                                         : "");
    }
}

/* A partitioned table with no primary key takes that of its partitions, if they all have one. */
static bool take_partitions_key(CatalogRow cursor, size_t end, TableIdentity *found)
{
    const char *key = cursor.row < end ? text_field(&cursor, "key") : NULL;
    int64_t oid = key ? int_field(&cursor, "oid") : 0;
    bool is_unique = true;
    for (; key && cursor.row < end; cursor.row++) {
        is_unique &= bool_field(&cursor, "key_has_partition_key");
        key = field_equals(&cursor, "key", key) ? key : NULL;
    }
    if (key) {
        found->key_oid = oid;
        found->key_needs_table = !is_unique;
    }
    return key != NULL;
}

/* Reads the table at the cursor, and its partitions. Returns the row that follows them. */
static size_t read_table(const CatalogRow *root, bool via_root, DiscoveredTable *table,
                         TableIdentity *found)
{
    Arena *arena = root->arena;
    bool is_partitioned = field_equals(root, "relkind", "p");
    bool is_published = bool_field(root, "is_published");
    *found = (TableIdentity){ .oid = int_field(root, "oid"), .key_oid = int_field(root, "oid") };
    *table = (DiscoveredTable){ .upstream = name_field(root),
                                .name = name_field(root),
                                .sends_by_partition = is_partitioned && !via_root && !is_published,
                                .is_skipped = field_equals(root, "relpersistence", "u") };
    CatalogRow first = *root, next = *root;
    for (next.row++; next.row < pg_rows(root->pg) && bool_field(&next, "relispartition");
         next.row++) {
        *ARENA_PUSH(arena, table->partitions, table->partition_count) =
            (DiscoveredPartition){ name_field(&next), bool_field(&next, "is_listed") };
        is_published |= bool_field(&next, "is_published");
    }
    if (table->is_skipped) {
        discovered_table_warn(arena, table, "it is unlogged, so Debezium cannot see its changes");
        return next.row;
    }
    first.row += is_partitioned;
    bool has_key = pg_text(root->pg, root->row, "key") ||
                   (table->sends_by_partition && take_partitions_key(first, next.row, found));
    check_identity(first, next.row, has_key, table, found);
    if (!is_published && first.row < next.row && bool_field(root, "has_publication"))
        discovered_table_warn(arena, table,
                              "it is not in the connector's publication, so its changes send no "
                              "events. Add it with ALTER PUBLICATION");
    if (bool_field(root, "has_heirs")) {
        /* Under the table's own name, a query would silently give another answer than upstream. */
        table->name =
            name_of(arena, table->name.schema, arena_printf(arena, "only_%s", table->name.name));
        discovered_table_warn(arena, table,
                              "it has the rows of ONLY %s, since the tables that inherit from that "
                              "one have topics of their own. Read them all with UNION ALL",
                              table->upstream.display);
    }
    return next.row;
}

static bool read_catalog(Pg *pg, const DiscoveryOptions *options, Arena *arena,
                         Discovery *discovery, Error *err)
{
    CatalogRow cursor = { .pg = pg, .arena = arena };
    if (!pg_run(pg,
                "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY; SET LOCAL jit = off;"
                "SET LOCAL search_path = pg_catalog",
                err) ||
        !pg_use_plain_formats(pg, err) || !pg_run(pg, database_sql, err))
        return false;
    discovery->database = text_field(&cursor, "datname");
    discovery->collation = text_field(&cursor, "collation");
    if (!field_equals(&cursor, "wal_level", "logical"))
        log_write(LOG_WARNING, "the database's wal_level is %s, and Debezium needs logical",
                  text_field(&cursor, "wal_level"));
    if (!PG_RUN(pg, tables_sql, err, options->publication))
        return false;
    DiscoveredTables *tables = &discovery->tables;
    TableIdentity *found = ARENA_NEW(arena, TableIdentity, pg_rows(pg));
    while (cursor.row < pg_rows(pg)) {
        DiscoveredTable *table = ARENA_PUSH(arena, tables->items, tables->count);
        cursor.row = read_table(&cursor, options->via_root, table, &found[tables->count - 1]);
    }
    return discover_postgres_columns(pg, options->publication, found, arena, tables, err);
}

bool discover_tables(const DiscoveryOptions *options, Arena *arena, Discovery *discovery,
                     Error *err)
{
    *discovery = (Discovery){ 0 };
    if (conninfo_is_mysql(options->login.conninfo))
        return discover_mysql(&options->login, arena, discovery, err);
    Buf conninfo = { 0 };
    UpstreamOptions login = { .conninfo = options->login.conninfo,
                              .password = options->login.password };
    bool ok = upstream_build_conninfo(&login, &conninfo, err);
    if (ok) {
        Pg pg;
        pg_init(&pg, buf_str(&conninfo), "freshet", "freshet init");
        ok = pg_connect(&pg, err) && read_catalog(&pg, options, arena, discovery, err);
        discovery->used_password = ok && PQconnectionUsedPassword(pg.conn);
        pg_finish(&pg);
        pg_destroy(&pg);
    }
    buf_free(&conninfo);
    return ok;
}
