/*
 * Reads the columns of a PostgreSQL database's tables, with the enums and domains that they use. It
 * knows which of PostgreSQL's types Debezium sends, and how.
 */
#include "discover_internal.h"

#include <stdlib.h>

#include "freshet/catalog/name.h"

typedef enum ArraySupport {
    ARRAYS_UNSENT,
    ARRAYS_WITH_PLACEHOLDER, /* an unchanged TOAST value is sent as a placeholder */
    ARRAYS_NO_PLACEHOLDER    /* an unchanged TOAST value is sent as null */
} ArraySupport;

typedef struct SentType {
    const char *name; /* in pg_type */
    ArraySupport arrays;
    HandlingMode mode;
} SentType;

static const SentType sent_types[] = {
    { "bool", .arrays = ARRAYS_NO_PLACEHOLDER },
    { "int2", .arrays = ARRAYS_NO_PLACEHOLDER },
    { "int4", .arrays = ARRAYS_WITH_PLACEHOLDER },
    { "int8", .arrays = ARRAYS_WITH_PLACEHOLDER },
    { "float4", .arrays = ARRAYS_NO_PLACEHOLDER },
    { "float8", .arrays = ARRAYS_NO_PLACEHOLDER },
    { "numeric", ARRAYS_NO_PLACEHOLDER, MODE_DECIMAL },
    { "money", ARRAYS_UNSENT, MODE_DECIMAL },
    { "text", .arrays = ARRAYS_WITH_PLACEHOLDER },
    { "varchar", .arrays = ARRAYS_WITH_PLACEHOLDER },
    { "bpchar", .arrays = ARRAYS_WITH_PLACEHOLDER },
    /* Arrays of bytea and of date have a placeholder only in some modes. */
    { "bytea", .arrays = ARRAYS_NO_PLACEHOLDER },
    { "date", ARRAYS_NO_PLACEHOLDER, MODE_TIME },
    { "time", ARRAYS_NO_PLACEHOLDER, MODE_TIME },
    { "timestamp", ARRAYS_NO_PLACEHOLDER, MODE_TIME },
    { "timestamptz", .arrays = ARRAYS_NO_PLACEHOLDER },
    { "timetz", .arrays = ARRAYS_NO_PLACEHOLDER },
    { "interval", ARRAYS_UNSENT, MODE_INTERVAL },
    { "uuid", .arrays = ARRAYS_WITH_PLACEHOLDER },
    { "json", .arrays = ARRAYS_WITH_PLACEHOLDER },
    { "jsonb", .arrays = ARRAYS_WITH_PLACEHOLDER },
    { "oid", .arrays = ARRAYS_NO_PLACEHOLDER },
    { "bit", .arrays = ARRAYS_UNSENT },
    { "varbit", .arrays = ARRAYS_UNSENT },
    { "char", .arrays = ARRAYS_UNSENT },
    { "name", .arrays = ARRAYS_UNSENT },
    { "xml", .arrays = ARRAYS_UNSENT },
    { "inet", .arrays = ARRAYS_NO_PLACEHOLDER },
    { "cidr", .arrays = ARRAYS_NO_PLACEHOLDER },
    { "macaddr", .arrays = ARRAYS_NO_PLACEHOLDER },
    { "macaddr8", .arrays = ARRAYS_NO_PLACEHOLDER },
    { "int4range", .arrays = ARRAYS_NO_PLACEHOLDER },
    { "int8range", .arrays = ARRAYS_NO_PLACEHOLDER },
    { "numrange", .arrays = ARRAYS_NO_PLACEHOLDER },
    { "daterange", .arrays = ARRAYS_NO_PLACEHOLDER },
    { "tsrange", .arrays = ARRAYS_NO_PLACEHOLDER },
    { "tstzrange", .arrays = ARRAYS_NO_PLACEHOLDER },
    { "tsvector", .arrays = ARRAYS_UNSENT },
    { "point", .arrays = ARRAYS_UNSENT },
    { "box", .arrays = ARRAYS_UNSENT },
    { "circle", .arrays = ARRAYS_UNSENT },
    { "line", .arrays = ARRAYS_UNSENT },
    { "lseg", .arrays = ARRAYS_UNSENT },
    { "path", .arrays = ARRAYS_UNSENT },
    { "polygon", .arrays = ARRAYS_UNSENT },
    { "citext", .arrays = ARRAYS_NO_PLACEHOLDER },
    { "ltree", .arrays = ARRAYS_NO_PLACEHOLDER },
    { "isbn", .arrays = ARRAYS_UNSENT },
    { "hstore", .arrays = ARRAYS_UNSENT },
    { "geometry", .arrays = ARRAYS_UNSENT },
    { "geography", .arrays = ARRAYS_UNSENT },
    { "vector", .arrays = ARRAYS_UNSENT },
    { "halfvec", .arrays = ARRAYS_UNSENT },
    { "sparsevec", .arrays = ARRAYS_UNSENT },
};

/* Describes the type `used.type` with the modifier `used.mod`. */
#define TYPE_USE_SQL                                                                               \
    "LATERAL (SELECT e.oid::int8 AS element_oid, e.oid <> u.oid AS is_array,"                      \
    "    format_type(e.oid, used.mod) AS spelled"                                                  \
    "  FROM pg_type u JOIN pg_type e ON e.oid = CASE WHEN u.typcategory = 'A' AND u.typtype = 'b'" \
    "    THEN u.typelem ELSE u.oid END WHERE u.oid = used.type) type_use"

/* A collation that a user has created goes by the name of its locale. */
#define COLLATION_NAME_SQL                                                                         \
    "CASE WHEN k.collname = 'default' THEN NULL"                                                   \
    "  WHEN k.collnamespace = 'pg_catalog'::regnamespace THEN k.collname::text"                    \
    "  WHEN k.collprovider = 'i' THEN replace(coalesce(to_jsonb(k)->>'colllocale',"                \
    "    to_jsonb(k)->>'colliculocale', k.collcollate), '_', '-') || '-x-icu'"                     \
    "  ELSE coalesce(k.collcollate::text, k.collname::text) END"

static const char types_sql[] =
    "SELECT t.oid::int8, nspname, t.typname, t.typtype, type_use.*,"
    "  (SELECT coalesce(string_agg(quote_literal(enumlabel), ', ' ORDER BY enumsortorder), '')"
    "    FROM pg_enum WHERE enumtypid = t.oid) AS labels,"
    "  concat(' COLLATE ' || quote_ident(" COLLATION_NAME_SQL "),"
    "    CASE WHEN t.typnotnull THEN ' NOT NULL' END,"
    "    (SELECT string_agg(' ' || pg_get_constraintdef(oid), '' ORDER BY conname)"
    "      FROM pg_constraint WHERE contypid = t.oid AND contype = 'c' AND convalidated)"
    "  ) AS clauses "
    "FROM pg_type t JOIN pg_namespace n ON n.oid = t.typnamespace"
    "  LEFT JOIN pg_collation k ON k.oid = t.typcollation"
    "  CROSS JOIN LATERAL (SELECT t.typbasetype AS type, t.typtypmod AS mod) used"
    "  LEFT JOIN " TYPE_USE_SQL " ON true "
    "WHERE t.typtype IN ('e', 'd') ORDER BY t.oid";

/*
 * One row for each column. `bases` follows domains down to their base type, and keeps the nearest
 * type modifier and default. $2 has the tables' oids, and $3 the oids of those that give their
 * keys.
 */
static const char columns_sql[] = WITH_TABLES_SQL
    ", wanted AS ("
    "  SELECT * FROM unnest($2::oid[], $3::oid[]) WITH ORDINALITY u (oid, key_oid, place)"
    "), bases AS ("
    "  SELECT attrelid, attnum, atttypid AS type, atttypmod AS mod,"
    "    pg_get_expr(adbin, adrelid) AS default_sql"
    "  FROM pg_attribute JOIN wanted ON wanted.oid = attrelid"
    "    LEFT JOIN pg_attrdef ON (adrelid, adnum) = (attrelid, attnum)"
    "  WHERE attnum > 0 AND NOT attisdropped"
    "  UNION ALL SELECT attrelid, attnum, typbasetype, greatest(mod, typtypmod),"
    "    coalesce(default_sql, pg_get_expr(typdefaultbin, 0))"
    "  FROM bases JOIN pg_type ON pg_type.oid = type WHERE typtype = 'd'"
    "), lists AS ("
    "  SELECT oid, jsonb_agg(attnames) AS names FROM published GROUP BY oid"
    "  HAVING bool_and(coalesce(jsonb_typeof(attnames) = 'array', false))"
    ") SELECT w.place, a.attname, a.attnotnull, a.attgenerated <> '' AS is_generated, a.attndims,"
    "  a.attcollation = (SELECT oid FROM pg_collation WHERE collprovider = 'd') AS "
    "has_default_collation,"
    "  a.attstorage <> 'p' AS toastable, format_type(a.atttypid, a.atttypmod) AS upstream,"
    "  type_use.*, b.mod, e.oid <> t.oid AS holds_array, e.typname, e.typtype,"
    "  CASE WHEN e.typtype = 'e' AND a.attgenerated = ''"
    "    THEN regexp_replace(b.default_sql, '''\\)*::[^'']*$', '''') ELSE b.default_sql"
    "  END AS default_sql,"
    "  " COLLATION_NAME_SQL " AS collation, NOT k.collisdeterministic AS is_nondeterministic,"
    "  NOT lists.names @> jsonb_build_array(jsonb_build_array(a.attname)) AS is_unpublished,"
    "  (SELECT key.place FROM pg_index, unnest(indkey::int2[]) WITH ORDINALITY key (number, place),"
    "      pg_attribute ka"
    "    WHERE indrelid = w.key_oid AND indisprimary AND key.place <= indnkeyatts"
    "      AND (ka.attrelid, ka.attnum, ka.attname) = (indrelid, number, a.attname)) AS "
    "key_ordinal "
    "FROM wanted w JOIN bases b ON b.attrelid = w.oid"
    "  JOIN pg_attribute a ON (a.attrelid, a.attnum) = (b.attrelid, b.attnum)"
    "  JOIN pg_type t ON t.oid = b.type AND t.typtype <> 'd'"
    "  JOIN pg_type e ON e.oid = CASE t.typcategory WHEN 'A' THEN t.typelem ELSE t.oid END"
    "  LEFT JOIN pg_collation k ON k.oid = a.attcollation AND k.oid <>"
    "    (SELECT typcollation FROM pg_type WHERE oid = a.atttypid)"
    "  LEFT JOIN lists ON lists.oid = w.oid"
    "  CROSS JOIN LATERAL (SELECT a.atttypid AS type, a.atttypmod AS mod) used"
    "  CROSS JOIN " TYPE_USE_SQL " "
    "ORDER BY w.place, a.attnum";

/* The database's enums and domains, in the order of their oids. */
typedef struct DefinedTypes {
    int64_t *oids;
    DiscoveredType *items;
    size_t count;
} DefinedTypes;

static int compare_oids(const void *a, const void *b)
{
    return (*(const int64_t *)a > *(const int64_t *)b) -
           (*(const int64_t *)a < *(const int64_t *)b);
}

static TypeUse type_use_field(const CatalogRow *cursor, const DefinedTypes *types)
{
    int64_t oid = int_field(cursor, "element_oid");
    const int64_t *found = bsearch(&oid, types->oids, types->count, sizeof oid, compare_oids);
    return (TypeUse){ .builtin = found ? NULL : text_field(cursor, "spelled"),
                      .defined = found ? &types->items[found - types->oids] : NULL,
                      .is_array = bool_field(cursor, "is_array") };
}

static bool read_types(Pg *pg, Arena *arena, DefinedTypes *types, Error *err)
{
    if (!pg_run(pg, types_sql, err))
        return false;
    size_t count = pg_rows(pg);
    *types = (DefinedTypes){ ARENA_NEW(arena, int64_t, count),
                             ARENA_NEW(arena, DiscoveredType, count), count };
    for (size_t row = 0; row < count; row++)
        types->oids[row] = pg_int(pg, row, "oid");
    for (CatalogRow cursor = { pg, 0, arena }; cursor.row < count; cursor.row++) {
        DiscoveredType *type = &types->items[cursor.row];
        type->name = name_of(arena, text_field(&cursor, "nspname"), text_field(&cursor, "typname"));
        if (field_equals(&cursor, "typtype", "e")) {
            type->labels = text_field(&cursor, "labels");
        } else {
            type->base = type_use_field(&cursor, types);
            type->clauses = text_field(&cursor, "clauses");
        }
    }
    return true;
}

/* Returns NULL if Debezium leaves a column of this type out of its events. */
static const SentType *find_sent_type(const CatalogRow *cursor)
{
    static const SentType any_enum = { "", .arrays = ARRAYS_NO_PLACEHOLDER };
    const SentType *sent = field_equals(cursor, "typtype", "e") ? &any_enum : NULL;
    bool is_composite_or_domain =
        field_equals(cursor, "typtype", "c") || field_equals(cursor, "typtype", "d");
    for (size_t i = 0; !sent && !is_composite_or_domain && i < COUNT_OF(sent_types); i++) {
        if (field_equals(cursor, "typname", sent_types[i].name))
            sent = &sent_types[i];
    }
    return sent && (sent->arrays != ARRAYS_UNSENT || !bool_field(cursor, "holds_array")) ? sent
                                                                                         : NULL;
}

static void warn_of_type(const CatalogRow *cursor, DiscoveredTable *table, const char *column)
{
    const struct {
        bool applies;
        const char *text;
    } warnings[] = {
        { field_equals(cursor, "typname", "varbit"),
          "Debezium does not send the length of a bit string, so the worker reads short values "
          "from the database" },
        { field_equals(cursor, "typname", "timetz"),
          "Debezium sends the time in UTC, so the worker reads its offset from the database, if "
          "the table has a primary key" },
        { int_field(cursor, "attndims") > 1,
          "Debezium cannot send an array of several dimensions" },
        { bool_field(cursor, "is_nondeterministic"),
          "its collation makes different texts equal, and in Freshet they stay different. If it "
          "only ignores case, declare the column as citext" },
    };
    for (size_t i = 0; i < COUNT_OF(warnings); i++) {
        if (warnings[i].applies)
            discovered_table_warn(cursor->arena, table, "column \"%s\": %s", column,
                                  warnings[i].text);
    }
}

static void note_risks(const CatalogRow *cursor, const SentType *sent, bool logs_old_rows,
                       DiscoveredColumn *column)
{
    int64_t mod = int_field(cursor, "mod");
    bool may_be_unsent = bool_field(cursor, "toastable") && !logs_old_rows;
    bool is_vector = strstr(sent->name, "vec") && strcmp(sent->name, "tsvector") != 0;
    bool lacks_placeholder = bool_field(cursor, "holds_array")
                                 ? sent->arrays == ARRAYS_NO_PLACEHOLDER
                                 : strncmp(sent->name, "geo", 3) == 0 || is_vector;
    column->mode = sent->mode;
    column->default_sql = text_field(cursor, "default_sql");
    column->has_default = column->default_sql != NULL;
    column->null_if_toasted = may_be_unsent && lacks_placeholder;
    column->is_toasted_binary = may_be_unsent && field_equals(cursor, "typname", "bytea");
    column->may_be_nan = field_equals(cursor, "typname", "numeric");
    column->has_microseconds =
        sent->mode == MODE_TIME && !field_equals(cursor, "typname", "date") && (mod < 0 || mod > 3);
}

/* Such a column is declared where Freshet can do without its values, until a query reads it. */
static void note_unsent(const CatalogRow *cursor, DiscoveredTable *table, DiscoveredColumn *column)
{
    const char *reason = arena_printf(cursor->arena, "Debezium does not send its type, %s",
                                      text_field(cursor, "upstream"));
    if (column->key_ordinal || field_equals(cursor, "typname", "interval"))
        discovered_table_leave_out(cursor->arena, table, column, reason);
    else if (field_equals(cursor, "typname", "money") || field_equals(cursor, "typname", "bit") ||
             field_equals(cursor, "typname", "varbit"))
        discovered_table_warn(
            cursor->arena, table,
            "column \"%s\" has values only where the worker reads them from the database: %s",
            column->name, reason);
    else
        column->is_unknown = true;
}

static void add_column(const CatalogRow *cursor, const DefinedTypes *types,
                       const TableIdentity *found, DiscoveredTable *table)
{
    Arena *arena = cursor->arena;
    DiscoveredColumn *column = ARENA_PUSH(arena, table->columns, table->column_count);
    *column = (DiscoveredColumn){ .name = text_field(cursor, "attname"),
                                  .type = type_use_field(cursor, types),
                                  .collation = text_field(cursor, "collation"),
                                  .key_ordinal = (size_t)int_field(cursor, "key_ordinal"),
                                  .not_null = bool_field(cursor, "attnotnull") };
    column->has_default_collation = bool_field(cursor, "has_default_collation");
    const SentType *sent = find_sent_type(cursor);
    if (bool_field(cursor, "is_generated")) {
        column->generated = text_field(cursor, "default_sql");
    } else if (bool_field(cursor, "is_unpublished")) {
        discovered_table_leave_out(arena, table, column, "the publication does not list it");
    } else if (!sent) {
        note_unsent(cursor, table, column);
    } else {
        warn_of_type(cursor, table, column->name);
        note_risks(cursor, sent, found->logs_old_rows, column);
    }
}

bool discover_postgres_columns(Pg *pg, const char *publication, const TableIdentity *found,
                               Arena *arena, DiscoveredTables *tables, Error *err)
{
    Buf oids = { 0 }, key_oids = { 0 };
    for (size_t i = 0; i < tables->count; i++) {
        buf_printf(&oids, "%s%lld", i ? "," : "", (long long)found[i].oid);
        buf_printf(&key_oids, "%s%lld", i ? "," : "", (long long)found[i].key_oid);
    }
    DefinedTypes types;
    bool ok = read_types(pg, arena, &types, err) &&
              PG_RUN(pg, columns_sql, err, publication, arena_printf(arena, "{%s}", buf_str(&oids)),
                     arena_printf(arena, "{%s}", buf_str(&key_oids)));
    buf_free(&oids);
    buf_free(&key_oids);
    for (CatalogRow cursor = { pg, 0, arena }; ok && cursor.row < pg_rows(pg); cursor.row++) {
        size_t index = (size_t)int_field(&cursor, "place") - 1;
        if (!tables->items[index].is_skipped)
            add_column(&cursor, &types, &found[index], &tables->items[index]);
    }
    for (size_t i = 0; ok && i < tables->count; i++) {
        if (found[i].key_needs_table)
            discovered_table_extend_key(arena, &tables->items[i], "__source_table");
    }
    return ok;
}
