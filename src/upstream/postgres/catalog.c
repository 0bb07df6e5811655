/*
 * Reads PostgreSQL's catalog. No statement here locks a user's table, so none waits for DDL or
 * delays it. Columns that not every version has are read through to_jsonb.
 */
#include <stdlib.h>

#include "freshet/catalog/name.h"
#include "postgres.h"

static const char list_sql[] =
    "SELECT c.oid, nspname, relname, relkind, inhparent "
    "FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace"
    "  LEFT JOIN pg_inherits i ON inhrelid = c.oid AND relispartition"
    "    AND to_jsonb(i)->>'inhdetachpending' IS DISTINCT FROM 'true' "
    "WHERE relkind IN ('r', 'p', 'f', 'v', 'm') AND relpersistence <> 't'"
    "  AND nspname NOT IN ('pg_catalog', 'information_schema') ORDER BY c.oid";

static const char tables_sql[] =
    "SELECT oid, relfilenode, relpersistence = 'u' AS is_unlogged, reltuples > 1000 AS is_large,"
    "  has_table_privilege(oid, 'SELECT') AND has_schema_privilege(relnamespace, 'USAGE')"
    "    AS is_granted, row_security_active(oid) AS has_policies "
    "FROM pg_class WHERE oid = ANY ($1::oid[])";

/*
 * `types` follows domains and arrays down to the type of the values, and keeps the nearest
 * modifier. A column has a row for each label of its enum.
 */
static const char columns_sql[] =
    "WITH RECURSIVE types AS ("
    "  SELECT attrelid, attnum, attname, attcollation, atttypid, atttypmod, atttypid AS type,"
    "    atttypmod AS mod, false AS is_array, false AS has_domain_elements"
    "  FROM pg_attribute WHERE attrelid = ANY ($1::oid[]) AND attnum > 0 AND NOT attisdropped"
    "  UNION ALL SELECT attrelid, attnum, attname, attcollation, atttypid, atttypmod,"
    "    CASE typtype WHEN 'd' THEN typbasetype ELSE typelem END, greatest(mod, typtypmod),"
    "    is_array OR typtype <> 'd', has_domain_elements OR is_array"
    "  FROM types JOIN pg_type t ON t.oid = type WHERE typtype = 'd' OR typcategory = 'A'"
    ") SELECT attrelid, attnum, attname, nullif(attcollation, 0) AS collation, type, mod, is_array,"
    "  has_domain_elements, typname, typtype, format_type(atttypid, atttypmod) AS type_text,"
    "  e.oid AS label_oid, enumlabel "
    "FROM types JOIN pg_type t ON t.oid = type AND typtype <> 'd' AND typcategory <> 'A'"
    "  LEFT JOIN pg_enum e ON enumtypid = type ORDER BY attrelid, attnum, enumsortorder";

static const char indexes_sql[] =
    "SELECT indrelid, indisprimary, attname, place "
    "FROM pg_index, unnest(indkey::int2[]) WITH ORDINALITY k (number, place), pg_attribute "
    "WHERE indrelid = ANY ($1::oid[]) AND indisunique AND indisvalid AND indpred IS NULL"
    "  AND indexprs IS NULL AND place <= indnkeyatts AND (attrelid, attnum) = (indrelid, number) "
    "ORDER BY indexrelid, place";

static int compare_id(const void *id, const void *table)
{
    uint64_t left = *(const uint64_t *)id, right = ((const CatalogTable *)table)->id;
    return (left > right) - (left < right);
}

CatalogTable *postgres_table_at(const Catalog *catalog, const Pg *pg, size_t row,
                                const char *column)
{
    uint64_t id = (uint64_t)pg_int(pg, row, column);
    return bsearch(&id, catalog->tables, catalog->table_count, sizeof(CatalogTable), compare_id);
}

static const char *copy_text(const Catalog *catalog, Pg *pg, size_t row, const char *column)
{
    const char *text = pg_text(pg, row, column);
    return text ? arena_strdup(catalog->arena, text) : NULL;
}

bool postgres_list_tables(Connection *connection, Catalog *catalog, Error *err)
{
    Pg *pg = postgres_of(connection);
    if (!pg_run(pg, list_sql, err))
        return false;
    catalog->default_schema = "public";
    catalog->is_standby = pg->is_read_only;
    catalog->table_count = pg_rows(pg);
    catalog->tables = ARENA_NEW(catalog->arena, CatalogTable, catalog->table_count);
    for (size_t row = 0; row < catalog->table_count; row++) {
        char kind = *pg_text(pg, row, "relkind");
        catalog->tables[row] = (CatalogTable){
            .id = (uint64_t)pg_int(pg, row, "oid"),
            .name = name_of(catalog->arena, copy_text(catalog, pg, row, "nspname"),
                            copy_text(catalog, pg, row, "relname")),
            .kind = kind == 'r'   ? TABLE_PLAIN
                    : kind == 'p' ? TABLE_PARTITIONED
                                  : TABLE_VIEW,
            .is_divided = kind == 'p',
        };
    }
    for (size_t row = 0; row < catalog->table_count; row++) {
        CatalogTable *parent = postgres_table_at(catalog, pg, row, "inhparent");
        catalog->tables[row].parent = parent;
        if (parent)
            *ARENA_PUSH(catalog->arena, parent->partitions, parent->partition_count) =
                &catalog->tables[row];
    }
    return true;
}

static void describe_table(Catalog *catalog, Pg *pg, size_t row)
{
    Arena *arena = catalog->arena;
    CatalogTable *table = postgres_table_at(catalog, pg, row, "oid");
    const char *label = table_label(arena, table);
    facts_add(&table->facts, arena, table->parent ? FACT_PARTITION : FACT_TABLE, label,
              copy_text(catalog, pg, row, "oid"));
    facts_add(&table->facts, arena, FACT_STORAGE, label,
              copy_text(catalog, pg, row, "relfilenode"));
    table->has_many_rows = pg_bool(pg, row, "is_large");
    if (!pg_bool(pg, row, "is_granted"))
        table->unreadable = "cannot be read: the user needs SELECT on it, and USAGE on its schema";
    else if (pg_bool(pg, row, "has_policies"))
        table->unreadable = "has row security, which hides rows from a user without BYPASSRLS";
    if (pg_bool(pg, row, "is_unlogged"))
        table->unreported_writes = "is unlogged";
}

static Type nearest_type(Pg *pg, size_t row)
{
    uint32_t oid = (uint32_t)pg_int(pg, row, "type");
    TypeId id = TYPE_BOOL;
    while (id < TYPE_CITEXT && type_oid(id) != oid)
        id++;
    if (id == TYPE_CITEXT && strcmp(pg_text(pg, row, "typname"), "citext") != 0)
        id = *pg_text(pg, row, "typtype") == 'e' ? TYPE_ENUM : TYPE_CARRIED;
    return (Type){ .id = pg_bool(pg, row, "is_array") ? ARRAY_OF(id) : id,
                   .mod = (int32_t)pg_int(pg, row, "mod") };
}

static void add_column(Catalog *catalog, CatalogTable *table, Pg *pg, size_t row)
{
    Type type = nearest_type(pg, row);
    /* Another length changes no text, unless the table is rewritten. */
    int32_t mod = ELEMENT_OF(type.id) == TYPE_VARCHAR ? -1 : type.mod;
    *ARENA_PUSH(catalog->arena, table->columns, table->column_count) = (CatalogColumn){
        .name = copy_text(catalog, pg, row, "attname"),
        .type = type,
        .type_name = copy_text(catalog, pg, row, "typname"),
        .type_text = copy_text(catalog, pg, row, "type_text"),
        .version = arena_printf(catalog->arena, "%s %s %d", pg_text(pg, row, "attnum"),
                                pg_text(pg, row, "type"), (int)mod),
        .collation = copy_text(catalog, pg, row, "collation"),
        .has_domain_elements = pg_bool(pg, row, "has_domain_elements"),
    };
}

static void describe_column(Catalog *catalog, Pg *pg, size_t row)
{
    CatalogTable *table = postgres_table_at(catalog, pg, row, "attrelid");
    if (table->column_count == 0 || pg_int(pg, row, "attnum") != pg_int(pg, row - 1, "attnum"))
        add_column(catalog, table, pg, row);
    CatalogColumn *column = &table->columns[table->column_count - 1];
    const char *label = copy_text(catalog, pg, row, "enumlabel");
    if (!label)
        return;
    *ARENA_PUSH(catalog->arena, column->labels, column->label_count) = label;
    facts_add(&column->facts, catalog->arena, FACT_LABEL, copy_text(catalog, pg, row, "label_oid"),
              label);
}

static void describe_index(Catalog *catalog, Pg *pg, size_t row)
{
    CatalogTable *table = postgres_table_at(catalog, pg, row, "indrelid");
    if (pg_int(pg, row, "place") == 1)
        *ARENA_PUSH(catalog->arena, table->indexes, table->index_count) =
            (UniqueIndex){ .is_primary = pg_bool(pg, row, "indisprimary") };
    UniqueIndex *index = &table->indexes[table->index_count - 1];
    *ARENA_PUSH(catalog->arena, index->columns, index->count) =
        copy_text(catalog, pg, row, "attname");
}

static const char *wanted_oids(const Catalog *catalog, bool only_roots)
{
    Buf list = { 0 };
    for (size_t i = 0; i < catalog->table_count; i++) {
        const CatalogTable *table = &catalog->tables[i];
        if (table->is_wanted && !(only_roots && table->parent))
            buf_printf(&list, "%s%u", list.len ? "," : "", (unsigned)table->id);
    }
    const char *array = arena_printf(catalog->arena, "{%s}", buf_str(&list));
    buf_free(&list);
    return array;
}

static bool describe(Catalog *catalog, Pg *pg, const char *sql, const char *oids,
                     void (*take_row)(Catalog *catalog, Pg *pg, size_t row), Error *err)
{
    if (!PG_RUN(pg, sql, err, oids))
        return false;
    for (size_t row = 0; row < pg_rows(pg); row++)
        take_row(catalog, pg, row);
    return true;
}

bool postgres_describe_tables(Connection *connection, Catalog *catalog, Error *err)
{
    Pg *pg = postgres_of(connection);
    const char *oids = wanted_oids(catalog, false);
    return describe(catalog, pg, tables_sql, oids, describe_table, err) &&
           describe(catalog, pg, columns_sql, wanted_oids(catalog, true), describe_column, err) &&
           describe(catalog, pg, indexes_sql, oids, describe_index, err) &&
           postgres_describe_publications(connection, catalog, oids, err);
}
