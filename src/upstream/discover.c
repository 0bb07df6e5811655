/*
 * Lists a source database's tables for `freshet init`. It knows which of PostgreSQL's types
 * Debezium sends, and which type a source should declare for each.
 */
#include "freshet/upstream/discover.h"

#include "freshet/catalog/name.h"
#include "freshet/pg/pg.h"

typedef enum ArraySupport {
    ARRAYS_UNSENT,
    ARRAYS_MARKED,  /* an unchanged TOAST value is sent as a placeholder */
    ARRAYS_UNMARKED /* an unchanged TOAST value is sent as null */
} ArraySupport;

typedef struct TypeRule {
    const char *name;     /* in pg_type */
    const char *declared; /* NULL for the same type */
    ArraySupport arrays;
} TypeRule;

static const TypeRule type_rules[] = {
    { "bool", NULL, ARRAYS_UNMARKED },
    { "int2", NULL, ARRAYS_UNMARKED },
    { "int4", NULL, ARRAYS_MARKED },
    { "int8", NULL, ARRAYS_MARKED },
    { "float4", NULL, ARRAYS_UNMARKED },
    { "float8", NULL, ARRAYS_UNMARKED },
    { "numeric", NULL, ARRAYS_UNMARKED },
    { "text", NULL, ARRAYS_MARKED },
    { "varchar", NULL, ARRAYS_MARKED },
    { "bpchar", NULL, ARRAYS_MARKED },
    { "bytea", NULL, ARRAYS_UNMARKED }, /* bytea and date arrays are marked only in some modes */
    { "date", NULL, ARRAYS_UNMARKED },
    { "time", NULL, ARRAYS_UNMARKED },
    { "timestamp", NULL, ARRAYS_UNMARKED },
    { "timestamptz", NULL, ARRAYS_UNMARKED },
    { "interval", NULL, ARRAYS_UNSENT },
    { "uuid", NULL, ARRAYS_MARKED },
    { "json", NULL, ARRAYS_MARKED },
    { "jsonb", NULL, ARRAYS_MARKED },
    { "timetz", "time", ARRAYS_UNMARKED },
    { "money", "numeric(19,2)", ARRAYS_UNSENT },
    { "oid", "bigint", ARRAYS_UNMARKED },
    { "bit", "text", ARRAYS_UNSENT },
    { "varbit", "text", ARRAYS_UNSENT },
    { "char", "text", ARRAYS_UNSENT },
    { "name", "text", ARRAYS_UNSENT },
    { "xml", "text", ARRAYS_UNSENT },
    { "inet", "text", ARRAYS_UNMARKED },
    { "cidr", "text", ARRAYS_UNMARKED },
    { "macaddr", "text", ARRAYS_UNMARKED },
    { "macaddr8", "text", ARRAYS_UNMARKED },
    { "int4range", "text", ARRAYS_UNMARKED },
    { "int8range", "text", ARRAYS_UNMARKED },
    { "numrange", "text", ARRAYS_UNMARKED },
    { "daterange", "text", ARRAYS_UNMARKED },
    { "tsrange", "text", ARRAYS_UNMARKED },
    { "tstzrange", "text", ARRAYS_UNMARKED },
    { "point", "double precision[]", ARRAYS_UNSENT },
    { "citext", "text", ARRAYS_UNMARKED },
    { "ltree", "text", ARRAYS_UNMARKED },
    { "hstore", "jsonb", ARRAYS_UNSENT },
    { "geometry", "bytea", ARRAYS_UNSENT },
    { "geography", "bytea", ARRAYS_UNSENT },
    { "vector", "double precision[]", ARRAYS_UNSENT },
    { "halfvec", "real[]", ARRAYS_UNSENT },
};

/*
 * One row for each column. `peeled` follows domains down to their base type, and keeps the nearest
 * type modifier.
 */
static const char columns_sql[] =
    "WITH RECURSIVE tables AS ("
    "  SELECT c.*, n.nspname FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace"
    "  WHERE c.relkind IN ('r', 'p') AND n.nspname !~ '^pg_'"
    "    AND n.nspname NOT IN ('information_schema', 'freshet', 'freshet_data')"
    "    AND NOT EXISTS (SELECT FROM pg_depend"
    "      WHERE classid = 'pg_class'::regclass AND objid = c.oid AND deptype = 'e')"
    "), peeled AS ("
    "  SELECT attrelid, attnum, atttypid AS type, atttypmod AS mod,"
    "    pg_get_expr(adbin, adrelid) AS default_sql"
    "  FROM pg_attribute JOIN tables ON tables.oid = attrelid"
    "    LEFT JOIN pg_attrdef ON (adrelid, adnum) = (attrelid, attnum)"
    "  WHERE attnum > 0 AND NOT attisdropped"
    "  UNION ALL SELECT attrelid, attnum, typbasetype, greatest(mod, typtypmod),"
    "    coalesce(default_sql, pg_get_expr(typdefaultbin, 0))"
    "  FROM peeled JOIN pg_type ON pg_type.oid = type WHERE typtype = 'd'"
    ") SELECT c.oid::int8, c.nspname, c.relname, c.relreplident, c.relpersistence, c.relkind,"
    "  c.relispartition, k.indimmediate, k.indisreplident,"
    "  coalesce(pg_partition_root(c.oid), c.oid) IN (SELECT format('%I.%I', schemaname,"
    "    tablename)::regclass FROM pg_publication_tables"
    "    WHERE has_schema_privilege(schemaname, 'USAGE')) AS root_published,"
    "  a.attname, a.attnotnull, a.attgenerated <> '' AS generated, a.attndims, p.mod,"
    "  p.default_sql, a.attstorage <> 'p' AS toastable,"
    "  format_type(a.atttypid, a.atttypmod) AS upstream, format_type(p.type, p.mod) AS base,"
    "  e.oid <> t.oid AS is_array, e.typname, e.typtype,"
    "  (SELECT collname FROM pg_collation WHERE oid = a.attcollation"
    "    AND collname <> 'default') AS collation,"
    "  (SELECT place FROM unnest(k.indkey::int2[]) WITH ORDINALITY u (number, place)"
    "    WHERE number = a.attnum AND place <= k.indnkeyatts) AS key_place "
    "FROM tables c JOIN peeled p ON p.attrelid = c.oid"
    "  JOIN pg_attribute a ON (a.attrelid, a.attnum) = (p.attrelid, p.attnum)"
    "  JOIN pg_type t ON t.oid = p.type AND t.typtype <> 'd'"
    "  JOIN pg_type e ON e.oid = CASE t.typcategory WHEN 'A' THEN t.typelem ELSE t.oid END"
    "  LEFT JOIN pg_index k ON k.indrelid = c.oid AND k.indisprimary "
    "ORDER BY c.nspname, c.relname, a.attnum";

typedef struct CatalogRow {
    Pg *pg;
    size_t row;
    Arena *arena;
} CatalogRow;

static const char *text_field(const CatalogRow *at, const char *column)
{
    const char *value = pg_text(at->pg, at->row, column);
    return value ? arena_strdup(at->arena, value) : NULL;
}

static bool field_equals(const CatalogRow *at, const char *column, const char *value)
{
    const char *actual = pg_text(at->pg, at->row, column);
    return actual && strcmp(actual, value) == 0;
}

static bool bool_field(const CatalogRow *at, const char *column)
{
    return pg_bool(at->pg, at->row, column);
}

static const TypeRule *find_rule(const CatalogRow *at)
{
    static const TypeRule enum_rule = { "", "text", ARRAYS_UNMARKED };
    const TypeRule *rule = field_equals(at, "typtype", "e") ? &enum_rule : NULL;
    bool is_own = field_equals(at, "typtype", "c") || field_equals(at, "typtype", "d");
    for (size_t i = 0; !rule && !is_own && i < COUNT_OF(type_rules); i++) {
        if (field_equals(at, "typname", type_rules[i].name))
            rule = &type_rules[i];
    }
    return rule && (rule->arrays != ARRAYS_UNSENT || !bool_field(at, "is_array")) ? rule : NULL;
}

static void choose_type(const CatalogRow *at, const TypeRule *rule, DiscoveredTable *table,
                        DiscoveredColumn *column)
{
    int64_t mod = pg_int(at->pg, at->row, "mod");
    column->type = !rule->declared              ? text_field(at, "base")
                   : bool_field(at, "is_array") ? arena_printf(at->arena, "%s[]", rule->declared)
                                                : rule->declared;
    if (field_equals(at, "typname", "bit") && mod == 1)
        column->type = "boolean";
    else if ((field_equals(at, "typname", "bit") || field_equals(at, "typname", "varbit")) &&
             mod > 0)
        column->encoding = arena_printf(at->arena, "bit(%d)", (int)mod);
    else if (field_equals(at, "typname", "varbit"))
        column->encoding = "varbit";

    if (field_equals(at, "typname", "varbit"))
        discovered_table_warn(at->arena, table,
                              "column \"%s\": Debezium does not send the length of a bit "
                              "string, so leading zeros can differ",
                              column->name);
    if (field_equals(at, "typname", "timetz"))
        discovered_table_warn(at->arena, table,
                              "column \"%s\": Debezium sends the time in UTC, without "
                              "its offset",
                              column->name);
    if (pg_int(at->pg, at->row, "attndims") > 1)
        discovered_table_warn(at->arena, table,
                              "column \"%s\": Debezium cannot send an array of several "
                              "dimensions",
                              column->name);
}

static void note_risks(const CatalogRow *at, const TypeRule *rule, DiscoveredColumn *column)
{
    int64_t mod = pg_int(at->pg, at->row, "mod");
    bool may_be_unsent = bool_field(at, "toastable") && !field_equals(at, "relreplident", "f");
    bool unmarked = bool_field(at, "is_array")
                        ? rule->arrays == ARRAYS_UNMARKED
                        : strncmp(rule->name, "geo", 3) == 0 || strstr(rule->name, "vec");
    column->default_sql = text_field(at, "default_sql");
    column->has_default = column->default_sql != NULL;
    column->null_if_toasted = may_be_unsent && unmarked;
    column->is_toasted_binary = may_be_unsent && field_equals(at, "typname", "bytea");
    column->is_decimal = field_equals(at, "typname", "numeric");
    column->is_lossy_interval = field_equals(at, "typname", "interval");
    column->has_microseconds =
        (field_equals(at, "typname", "time") || field_equals(at, "typname", "timestamp")) &&
        (mod < 0 || mod > 3);
}

static void add_column(const CatalogRow *at, DiscoveredTable *table)
{
    DiscoveredColumn *column = ARENA_PUSH(at->arena, table->columns, table->column_count);
    *column = (DiscoveredColumn){ .name = text_field(at, "attname"),
                                  .upstream = text_field(at, "upstream"),
                                  .collation = text_field(at, "collation"),
                                  .key_ordinal = (size_t)pg_int(at->pg, at->row, "key_place"),
                                  .not_null = bool_field(at, "attnotnull") };
    const TypeRule *rule = find_rule(at);
    if (bool_field(at, "generated")) {
        discovered_table_warn(at->arena, table,
                              "column \"%s\" is left out: PostgreSQL does not log the "
                              "values of generated columns",
                              column->name);
    } else if (!rule) {
        discovered_table_warn(at->arena, table,
                              "column \"%s\" is left out: its type, %s, is not one that "
                              "Debezium sends and Freshet reads",
                              column->name, column->upstream);
    } else {
        choose_type(at, rule, table, column);
        note_risks(at, rule, column);
    }
}

static void check_identity(const CatalogRow *at, DiscoveredTable *table)
{
    bool has_key = pg_text(at->pg, at->row, "indimmediate") != NULL;
    const char *fault = NULL;
    if (field_equals(at, "relreplident", "f") || field_equals(at, "relkind", "p"))
        return;
    if (!has_key)
        fault = "it has no primary key";
    else if (field_equals(at, "relreplident", "n"))
        fault = "its replica identity is NOTHING";
    else if (field_equals(at, "relreplident", "i") && !bool_field(at, "indisreplident"))
        fault = "its replica identity is another index than its primary key";
    else if (!bool_field(at, "indimmediate"))
        fault = "its primary key is deferrable";
    if (fault)
        discovered_table_warn(
            at->arena, table,
            "%s, so its updates and deletes do not say which row they change. Run ALTER "
            "TABLE %s REPLICA IDENTITY FULL",
            fault, pg_qualified(at->pg, table->name.schema, table->name.name));
}

/* Returns NULL for a table whose changes appear under another's name. */
static DiscoveredTable *add_table(const CatalogRow *at, Discovery *discovery)
{
    bool via_root = discovery->via_root || bool_field(at, "root_published");
    if (bool_field(at, "relispartition") && (via_root || field_equals(at, "relkind", "p")))
        return NULL;
    DiscoveredTable *table =
        ARENA_PUSH(at->arena, discovery->tables.items, discovery->tables.count);
    *table = (DiscoveredTable){ .name = name_of(at->arena, text_field(at, "nspname"),
                                                text_field(at, "relname")) };
    table->is_skipped =
        field_equals(at, "relpersistence", "u") || (field_equals(at, "relkind", "p") && !via_root);
    if (!table->is_skipped)
        check_identity(at, table);
    else if (field_equals(at, "relkind", "p"))
        discovered_table_warn(at->arena, table,
                              "each of its partitions has a topic, and so a source, of its "
                              "own. For one, set publish.via.partition.root=true on the connector");
    else
        discovered_table_warn(at->arena, table,
                              "it is unlogged, so Debezium cannot see its changes");
    return table->is_skipped ? NULL : table;
}

static bool read_catalog(Pg *pg, Arena *arena, Discovery *discovery, Error *err)
{
    CatalogRow at = { .pg = pg, .arena = arena };
    if (!pg_run(pg, "SELECT current_database() AS name, current_setting('wal_level') AS level",
                err))
        return false;
    discovery->database = text_field(&at, "name");
    discovery->wal_level = text_field(&at, "level");
    if (!pg_run(pg, columns_sql, err))
        return false;
    DiscoveredTable *table = NULL;
    for (; at.row < pg_rows(pg); at.row++) {
        if (at.row == 0 || pg_int(pg, at.row, "oid") != pg_int(pg, at.row - 1, "oid"))
            table = add_table(&at, discovery);
        if (table)
            add_column(&at, table);
    }
    return true;
}

bool discover_tables(const char *conninfo, Arena *arena, Discovery *discovery, Error *err)
{
    if (!pg_check_conninfo(conninfo, err))
        return error_set(err, SQLSTATE_INVALID_PARAMETER,
                         "--from is neither keyword=value pairs nor a postgresql:// URI");
    Pg pg;
    pg_init(&pg, conninfo, "freshet", "freshet init");
    bool ok = pg_connect(&pg, err) && read_catalog(&pg, arena, discovery, err);
    pg_finish(&pg);
    pg_destroy(&pg);
    return ok;
}
