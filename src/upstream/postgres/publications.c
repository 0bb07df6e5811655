/*
 * Works out how each table is published. It does not use pg_publication_tables, which locks every
 * published table in some versions.
 *
 * If the connector's publication is not known, all that have the table are considered. Where one
 * must be chosen, it is the one with Debezium's default name.
 */
#include "postgres.h"

enum { VERSION_WITH_SCHEMA_PUBLICATIONS = 150000 };

#define COLUMN_SEPARATOR "\x1f"

/*
 * One row for each table and each publication that has it, through itself or an ancestor. `version`
 * changes with the publication's options, and if the table is taken out and put back.
 */
static const char memberships_sql[] =
    "SELECT * FROM (SELECT DISTINCT ON (c.oid, p.oid) c.oid, p.oid AS publication, pubname,"
    "  CASE WHEN via_root THEN a.oid ELSE c.oid END AS published_as,"
    "  pubinsert, pubupdate, pubdelete, to_jsonb(r)->>'prqual' IS NOT NULL AS is_filtered,"
    "  concat_ws(':', p.oid, p.xmin, r.oid, schema_member) AS version,"
    "  (SELECT string_agg(attname, '" COLUMN_SEPARATOR "') FROM pg_attribute WHERE attrelid = a.oid"
    "    AND to_jsonb(r)->'prattrs' @> to_jsonb(attnum)) AS columns "
    "FROM pg_class c CROSS JOIN LATERAL (SELECT c.oid, 0::int8 UNION ALL"
    "    SELECT * FROM pg_partition_ancestors(c.oid) WITH ORDINALITY) up (relid, height)"
    "  JOIN pg_class a ON a.oid = up.relid CROSS JOIN pg_publication p"
    "  LEFT JOIN pg_publication_rel r ON (prpubid, prrelid) = (p.oid, a.oid),"
    "  LATERAL (SELECT to_jsonb(p)->>'pubviaroot' = 'true', %s) x (via_root, schema_member) "
    "WHERE c.oid = ANY ($1::oid[]) AND c.relkind = 'r' AND c.relpersistence = 'p'"
    "  AND (puballtables OR r.oid IS NOT NULL OR schema_member IS NOT NULL)"
    "  AND (pubname = $2 OR NOT EXISTS (SELECT FROM pg_publication WHERE pubname = $2)) "
    "ORDER BY c.oid, p.oid, CASE WHEN via_root THEN -height ELSE height END"
    ") memberships ORDER BY oid, pubname <> 'dbz_publication', publication";

static const char schema_member_sql[] = "(SELECT oid FROM pg_publication_namespace"
                                        " WHERE (pnpubid, pnnspid) = (p.oid, a.relnamespace))";

/* Debezium's other decoding plugins send every table, with no publication. */
static const char usage_sql[] =
    "SELECT count(*) FILTER (WHERE plugin IN ('decoderbufs', 'wal2json')) = 0"
    "  AND (count(*) FILTER (WHERE plugin = 'pgoutput') > 0 OR EXISTS (SELECT FROM pg_publication))"
    "  AS is_used, min(restart_lsn - '0/0') AS oldest_lsn "
    "FROM pg_replication_slots WHERE database = current_database()";

static void add_published_columns(Arena *arena, CatalogTable *table, const char *names)
{
    char *rest = arena_strdup(arena, names);
    for (const char *name; (name = strsep(&rest, COLUMN_SEPARATOR));)
        *ARENA_PUSH(arena, table->published_columns, table->published_column_count) = name;
}

/* Reads the rows of one table, from `first` on, and returns the row after them. */
static size_t describe_memberships(Catalog *catalog, Pg *pg, size_t first)
{
    Arena *arena = catalog->arena;
    CatalogTable *table = postgres_table_at(catalog, pg, first, "oid");
    table->published_as = postgres_table_at(catalog, pg, first, "published_as");
    table->is_filtered = true;
    bool has_all_columns = false, has_all_operations = false;
    const char *version = "";
    size_t row = first;
    for (; row < pg_rows(pg) && (uint64_t)pg_int(pg, row, "oid") == table->id; row++) {
        table->is_filtered &= pg_bool(pg, row, "is_filtered");
        table->may_be_filtered |= pg_bool(pg, row, "is_filtered");
        has_all_operations |= pg_bool(pg, row, "pubinsert") && pg_bool(pg, row, "pubupdate") &&
                              pg_bool(pg, row, "pubdelete");
        const char *columns = pg_text(pg, row, "columns");
        has_all_columns |= !columns;
        if (columns)
            add_published_columns(arena, table, columns);
        version = arena_printf(arena, "%s %s", version, pg_text(pg, row, "version"));
    }
    if (has_all_columns) {
        table->published_columns = NULL;
        table->published_column_count = 0;
    }
    if (!has_all_operations)
        table->unreported_writes =
            "is in a publication that leaves out inserts, updates or deletes";
    facts_add(&table->facts, arena, FACT_PUBLICATION, table_label(arena, table), version);
    return row;
}

bool postgres_describe_publications(Connection *connection, Catalog *catalog, const char *oids,
                                    Error *err)
{
    Pg *pg = postgres_of(connection);
    if (!pg_run(pg, usage_sql, err))
        return false;
    bool is_used = pg_bool(pg, 0, "is_used");
    ((PostgresConnection *)connection)->oldest_lsn = (uint64_t)pg_int(pg, 0, "oldest_lsn");
    bool has_schemas = PQserverVersion(pg->conn) >= VERSION_WITH_SCHEMA_PUBLICATIONS;
    const char *sql =
        arena_printf(&pg->arena, memberships_sql, has_schemas ? schema_member_sql : "NULL::oid");
    if (!PG_RUN(pg, sql, err, oids, connection->connector.publication))
        return false;
    for (size_t row = 0; row < pg_rows(pg);)
        row = describe_memberships(catalog, pg, row);
    for (size_t i = 0; is_used && i < catalog->table_count; i++) {
        CatalogTable *table = &catalog->tables[i];
        if (!table->published_as && !table->unreported_writes)
            table->unreported_writes = connection->connector.publication
                                           ? "is not in the connector's publication"
                                           : "is not in any publication";
    }
    return true;
}
