/*
 * Lists a source database's tables for `freshet init`. It knows which of PostgreSQL's types
 * Debezium sends, and which type a source should declare for each.
 */
#include "freshet/upstream/discover.h"

#include "freshet/catalog/name.h"
#include "freshet/pg/pg.h"

typedef enum ArraySupport {
    ARRAYS_UNSENT,
    ARRAYS_WITH_PLACEHOLDER, /* an unchanged TOAST value is sent as a placeholder */
    ARRAYS_NO_PLACEHOLDER    /* an unchanged TOAST value is sent as null */
} ArraySupport;

typedef struct TypeRule {
    const char *name;     /* in pg_type */
    const char *declared; /* NULL for the same type */
    ArraySupport arrays;
} TypeRule;

static const TypeRule type_rules[] = {
    { "bool", NULL, ARRAYS_NO_PLACEHOLDER },
    { "int2", NULL, ARRAYS_NO_PLACEHOLDER },
    { "int4", NULL, ARRAYS_WITH_PLACEHOLDER },
    { "int8", NULL, ARRAYS_WITH_PLACEHOLDER },
    { "float4", NULL, ARRAYS_NO_PLACEHOLDER },
    { "float8", NULL, ARRAYS_NO_PLACEHOLDER },
    { "numeric", NULL, ARRAYS_NO_PLACEHOLDER },
    { "text", NULL, ARRAYS_WITH_PLACEHOLDER },
    { "varchar", NULL, ARRAYS_WITH_PLACEHOLDER },
    { "bpchar", NULL, ARRAYS_WITH_PLACEHOLDER },
    { "bytea", NULL,
      ARRAYS_NO_PLACEHOLDER }, /* bytea and date arrays are marked only in some modes */
    { "date", NULL, ARRAYS_NO_PLACEHOLDER },
    { "time", NULL, ARRAYS_NO_PLACEHOLDER },
    { "timestamp", NULL, ARRAYS_NO_PLACEHOLDER },
    { "timestamptz", NULL, ARRAYS_NO_PLACEHOLDER },
    { "interval", NULL, ARRAYS_UNSENT },
    { "uuid", NULL, ARRAYS_WITH_PLACEHOLDER },
    { "json", NULL, ARRAYS_WITH_PLACEHOLDER },
    { "jsonb", NULL, ARRAYS_WITH_PLACEHOLDER },
    { "timetz", "time", ARRAYS_NO_PLACEHOLDER },
    { "money", "numeric(19,2)", ARRAYS_UNSENT },
    { "oid", "bigint", ARRAYS_NO_PLACEHOLDER },
    { "bit", "text", ARRAYS_UNSENT },
    { "varbit", "text", ARRAYS_UNSENT },
    { "char", "text", ARRAYS_UNSENT },
    { "name", "text", ARRAYS_UNSENT },
    { "xml", "text", ARRAYS_UNSENT },
    { "inet", "text", ARRAYS_NO_PLACEHOLDER },
    { "cidr", "text", ARRAYS_NO_PLACEHOLDER },
    { "macaddr", "text", ARRAYS_NO_PLACEHOLDER },
    { "macaddr8", "text", ARRAYS_NO_PLACEHOLDER },
    { "int4range", "text", ARRAYS_NO_PLACEHOLDER },
    { "int8range", "text", ARRAYS_NO_PLACEHOLDER },
    { "numrange", "text", ARRAYS_NO_PLACEHOLDER },
    { "daterange", "text", ARRAYS_NO_PLACEHOLDER },
    { "tsrange", "text", ARRAYS_NO_PLACEHOLDER },
    { "tstzrange", "text", ARRAYS_NO_PLACEHOLDER },
    { "point", "double precision[]", ARRAYS_UNSENT },
    { "citext", "text", ARRAYS_NO_PLACEHOLDER },
    { "ltree", "text", ARRAYS_NO_PLACEHOLDER },
    { "hstore", "jsonb", ARRAYS_UNSENT },
    { "geometry", "bytea", ARRAYS_UNSENT },
    { "geography", "bytea", ARRAYS_UNSENT },
    { "vector", "double precision[]", ARRAYS_UNSENT },
    { "halfvec", "real[]", ARRAYS_UNSENT },
};

/*
 * One row for each column. `column_types` follows domains down to their base type, and keeps the
 * nearest type modifier.
 */
static const char columns_sql[] =
    "WITH RECURSIVE tables AS ("
    "  SELECT c.*, n.nspname FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace"
    "  WHERE c.relkind IN ('r', 'p') AND n.nspname !~ '^pg_'"
    "    AND n.nspname NOT IN ('information_schema', 'freshet', 'freshet_data')"
    "    AND NOT EXISTS (SELECT FROM pg_depend"
    "      WHERE classid = 'pg_class'::regclass AND objid = c.oid AND deptype = 'e')"
    "), column_types AS ("
    "  SELECT attrelid, attnum, atttypid AS type, atttypmod AS mod,"
    "    pg_get_expr(adbin, adrelid) AS default_sql"
    "  FROM pg_attribute JOIN tables ON tables.oid = attrelid"
    "    LEFT JOIN pg_attrdef ON (adrelid, adnum) = (attrelid, attnum)"
    "  WHERE attnum > 0 AND NOT attisdropped"
    "  UNION ALL SELECT attrelid, attnum, typbasetype, greatest(mod, typtypmod),"
    "    coalesce(default_sql, pg_get_expr(typdefaultbin, 0))"
    "  FROM column_types JOIN pg_type ON pg_type.oid = type WHERE typtype = 'd'"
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
    "    WHERE number = a.attnum AND place <= k.indnkeyatts) AS key_ordinal "
    "FROM tables c JOIN column_types p ON p.attrelid = c.oid"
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

static const char *text_field(const CatalogRow *cursor, const char *column)
{
    const char *value = pg_text(cursor->pg, cursor->row, column);
    return value ? arena_strdup(cursor->arena, value) : NULL;
}

static bool field_equals(const CatalogRow *cursor, const char *column, const char *value)
{
    const char *actual = pg_text(cursor->pg, cursor->row, column);
    return actual && strcmp(actual, value) == 0;
}

static bool bool_field(const CatalogRow *cursor, const char *column)
{
    return pg_bool(cursor->pg, cursor->row, column);
}

static const TypeRule *find_rule(const CatalogRow *cursor)
{
    static const TypeRule enum_rule = { "", "text", ARRAYS_NO_PLACEHOLDER };
    const TypeRule *rule = field_equals(cursor, "typtype", "e") ? &enum_rule : NULL;
    bool is_composite_or_domain =
        field_equals(cursor, "typtype", "c") || field_equals(cursor, "typtype", "d");
    for (size_t i = 0; !rule && !is_composite_or_domain && i < COUNT_OF(type_rules); i++) {
        if (field_equals(cursor, "typname", type_rules[i].name))
            rule = &type_rules[i];
    }
    return rule && (rule->arrays != ARRAYS_UNSENT || !bool_field(cursor, "is_array")) ? rule : NULL;
}

static void choose_type(const CatalogRow *cursor, const TypeRule *rule, DiscoveredTable *table,
                        DiscoveredColumn *column)
{
    int64_t mod = pg_int(cursor->pg, cursor->row, "mod");
    column->type = !rule->declared ? text_field(cursor, "base")
                   : bool_field(cursor, "is_array")
                       ? arena_printf(cursor->arena, "%s[]", rule->declared)
                       : rule->declared;
    if (field_equals(cursor, "typname", "bit") && mod == 1)
        column->type = "boolean";
    else if ((field_equals(cursor, "typname", "bit") ||
              field_equals(cursor, "typname", "varbit")) &&
             mod > 0)
        column->encoding = arena_printf(cursor->arena, "bit(%d)", (int)mod);
    else if (field_equals(cursor, "typname", "varbit"))
        column->encoding = "varbit";

    if (field_equals(cursor, "typname", "varbit"))
        discovered_table_warn(cursor->arena, table,
                              "column \"%s\": Debezium does not send the length of a bit "
                              "string, so leading zeros can differ",
                              column->name);
    if (field_equals(cursor, "typname", "timetz"))
        discovered_table_warn(cursor->arena, table,
                              "column \"%s\": Debezium sends the time in UTC, without "
                              "its offset",
                              column->name);
    if (pg_int(cursor->pg, cursor->row, "attndims") > 1)
        discovered_table_warn(cursor->arena, table,
                              "column \"%s\": Debezium cannot send an array of several "
                              "dimensions",
                              column->name);
}

static void note_risks(const CatalogRow *cursor, const TypeRule *rule, DiscoveredColumn *column)
{
    int64_t mod = pg_int(cursor->pg, cursor->row, "mod");
    bool may_be_unsent =
        bool_field(cursor, "toastable") && !field_equals(cursor, "relreplident", "f");
    bool lacks_placeholder = bool_field(cursor, "is_array")
                                 ? rule->arrays == ARRAYS_NO_PLACEHOLDER
                                 : strncmp(rule->name, "geo", 3) == 0 || strstr(rule->name, "vec");
    column->default_sql = text_field(cursor, "default_sql");
    column->has_default = column->default_sql != NULL;
    column->null_if_toasted = may_be_unsent && lacks_placeholder;
    column->is_toasted_binary = may_be_unsent && field_equals(cursor, "typname", "bytea");
    column->is_decimal = field_equals(cursor, "typname", "numeric");
    column->is_lossy_interval = field_equals(cursor, "typname", "interval");
    column->has_microseconds =
        (field_equals(cursor, "typname", "time") || field_equals(cursor, "typname", "timestamp")) &&
        (mod < 0 || mod > 3);
}

static void add_column(const CatalogRow *cursor, DiscoveredTable *table)
{
    DiscoveredColumn *column = ARENA_PUSH(cursor->arena, table->columns, table->column_count);
    *column =
        (DiscoveredColumn){ .name = text_field(cursor, "attname"),
                            .upstream = text_field(cursor, "upstream"),
                            .collation = text_field(cursor, "collation"),
                            .key_ordinal = (size_t)pg_int(cursor->pg, cursor->row, "key_ordinal"),
                            .not_null = bool_field(cursor, "attnotnull") };
    const TypeRule *rule = find_rule(cursor);
    if (bool_field(cursor, "generated")) {
        discovered_table_warn(cursor->arena, table,
                              "column \"%s\" is left out: PostgreSQL does not log the "
                              "values of generated columns",
                              column->name);
    } else if (!rule) {
        discovered_table_warn(cursor->arena, table,
                              "column \"%s\" is left out: its type, %s, is not one that "
                              "Debezium sends and Freshet reads",
                              column->name, column->upstream);
    } else {
        choose_type(cursor, rule, table, column);
        note_risks(cursor, rule, column);
    }
}

static void check_identity(const CatalogRow *cursor, DiscoveredTable *table)
{
    bool has_key = pg_text(cursor->pg, cursor->row, "indimmediate") != NULL;
    const char *fault = NULL;
    if (field_equals(cursor, "relreplident", "f") || field_equals(cursor, "relkind", "p"))
        return;
    if (!has_key)
        fault = "it has no primary key";
    else if (field_equals(cursor, "relreplident", "n"))
        fault = "its replica identity is NOTHING";
    else if (field_equals(cursor, "relreplident", "i") && !bool_field(cursor, "indisreplident"))
        fault = "its replica identity is another index than its primary key";
    else if (!bool_field(cursor, "indimmediate"))
        fault = "its primary key is deferrable";
    if (fault)
        discovered_table_warn(
            cursor->arena, table,
            "%s, so its updates and deletes do not say which row they change. Run ALTER "
            "TABLE %s REPLICA IDENTITY FULL",
            fault, pg_qualified(cursor->pg, table->name.schema, table->name.name));
}

/* Returns NULL for a table whose changes appear under another's name. */
static DiscoveredTable *add_table(const CatalogRow *cursor, Discovery *discovery)
{
    bool via_root = discovery->via_root || bool_field(cursor, "root_published");
    if (bool_field(cursor, "relispartition") && (via_root || field_equals(cursor, "relkind", "p")))
        return NULL;
    DiscoveredTable *table =
        ARENA_PUSH(cursor->arena, discovery->tables.items, discovery->tables.count);
    *table = (DiscoveredTable){ .name = name_of(cursor->arena, text_field(cursor, "nspname"),
                                                text_field(cursor, "relname")) };
    table->is_skipped = field_equals(cursor, "relpersistence", "u") ||
                        (field_equals(cursor, "relkind", "p") && !via_root);
    if (!table->is_skipped)
        check_identity(cursor, table);
    else if (field_equals(cursor, "relkind", "p"))
        discovered_table_warn(cursor->arena, table,
                              "each of its partitions has a topic, and so a source, of its "
                              "own. For one, set publish.via.partition.root=true on the connector");
    else
        discovered_table_warn(cursor->arena, table,
                              "it is unlogged, so Debezium cannot see its changes");
    return table->is_skipped ? NULL : table;
}

static bool read_catalog(Pg *pg, Arena *arena, Discovery *discovery, Error *err)
{
    CatalogRow cursor = { .pg = pg, .arena = arena };
    if (!pg_run(pg, "SELECT current_database() AS name, current_setting('wal_level') AS level",
                err))
        return false;
    discovery->database = text_field(&cursor, "name");
    discovery->wal_level = text_field(&cursor, "level");
    if (!pg_run(pg, columns_sql, err))
        return false;
    DiscoveredTable *table = NULL;
    for (; cursor.row < pg_rows(pg); cursor.row++) {
        if (cursor.row == 0 || pg_int(pg, cursor.row, "oid") != pg_int(pg, cursor.row - 1, "oid"))
            table = add_table(&cursor, discovery);
        if (table)
            add_column(&cursor, table);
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
