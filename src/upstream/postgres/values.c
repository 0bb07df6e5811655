/*
 * Writes the SQL that turns PostgreSQL's values into those that the connector sends. A row is
 * hashed as the text of a record, which row_format prints in the same way.
 *
 * In the templates here, @ stands for a value.
 */
#include "freshet/catalog/name.h"
#include "freshet/types/row.h"
#include "postgres.h"

enum { PADDED_BITS_MAX = 1 << 20 };

/* PostgreSQL 12 has no trim_scale. */
#define TRIMMED "CASE WHEN scale(@) > 0 THEN rtrim(rtrim(@::text, '0'), '.')::numeric ELSE @ END"

/* The server's own text for money depends on its locale. */
#define MONEY_TEXT "to_char(@::numeric, 'FMMI\"$\"999,999,999,999,999,990.00')"

/* The carried types whose values the connector always sends. An array of the first few, too. */
static const char *const sent_types[] = {
    "oid",      "macaddr",   "macaddr8", "int4range", "int8range", "numrange", "daterange",
    "tsrange",  "tstzrange", "ltree",    "char",      "xml",       "point",    "hstore",
    "geometry", "geography", "vector",   "halfvec",   "tsvector",
};
enum { SENT_ARRAY_TYPES = 10 };

static bool is_integer(TypeId id)
{
    return id >= TYPE_INT2 && id <= TYPE_INT8;
}

static bool is_plain_text(TypeId id)
{
    return id == TYPE_TEXT || id == TYPE_VARCHAR;
}

static bool may_be_unsent(const CatalogColumn *column)
{
    TypeId id = ELEMENT_OF(column->type.id);
    bool is_array = type_is_array(column->type.id);
    if (is_array && (column->has_domain_elements || id == TYPE_MONEY || id == TYPE_BIT ||
                     id == TYPE_VARBIT || id == TYPE_INTERVAL))
        return true;
    for (size_t i = 0; i < (is_array ? SENT_ARRAY_TYPES : COUNT_OF(sent_types)); i++) {
        if (strcmp(column->type_name, sent_types[i]) == 0)
            return false;
    }
    return id == TYPE_CARRIED;
}

/* The connector drops trailing zeros unless it knows a scale, and has no way to send NaN. */
static const char *numeric_as_sent(const SourceDef *source, Type declared, Type upstream,
                                   bool is_exact)
{
    TypeId id = ELEMENT_OF(declared.id);
    DecimalHandling handling = source->decimal_handling;
    bool keeps_zeros = upstream.mod >= 0 && !is_integer(id) && handling != DECIMAL_DOUBLE;
    bool holds_all = !is_integer(id) && (declared.mod < 0 || upstream.mod >= 0);
    if ((is_exact && holds_all) || handling == DECIMAL_STRING)
        return keeps_zeros ? NULL : TRIMMED;
    if (handling == DECIMAL_DOUBLE)
        return "@::float8";
    return keeps_zeros ? "nullif(@, 'NaN')" : "CASE WHEN scale(@) IS NOT NULL THEN " TRIMMED " END";
}

/* The connector sends the bits as a number. Only a declared or a limited length restores zeros. */
static const char *bits_as_sent(Arena *arena, TypeId declared, int length)
{
    if (declared == TYPE_BIT || declared == TYPE_VARBIT || declared == TYPE_BOOL)
        return NULL;
    const char *digits = arena_printf(
        arena, "lpad(ltrim(@::text, '0'), greatest(length(ltrim(@::text, '0')), %d), '0')", length);
    if (declared == TYPE_BYTEA)
        return sql_fill(
            arena, "substr(varbit_send(lpad(@, (length(@) + 7) / 8 * 8, '0')::varbit), 5)", digits);
    if (type_is_collatable(declared))
        return digits;
    return "CASE WHEN @ IS NOT NULL THEN (SELECT round(coalesce(sum(2::numeric ^ (length(@) - i)), "
           "0)) FROM generate_series(1, length(@)) i WHERE get_bit(@, i - 1) = 1) END";
}

/* For a column that is declared with the built-in type which its events suit. */
static const char *carried_as_sent(const char *name, TypeId declared)
{
    if (strcmp(name, "hstore") == 0 && (declared == TYPE_JSON || declared == TYPE_JSONB))
        return "to_jsonb(@)";
    if (strcmp(name, "point") == 0 && type_is_array(declared))
        return "translate(@::text, '()', '{}')";
    if ((strcmp(name, "vector") == 0 || strcmp(name, "halfvec") == 0) && type_is_array(declared))
        return "translate(@::text, '[]', '{}')";
    if (strncmp(name, "geo", 3) == 0 && declared == TYPE_BYTEA)
        return "decode(@::text, 'hex')";
    return NULL;
}

/* The template for a value, or for an array's element. NULL if the connector sends it unchanged. */
static const char *as_sent(Arena *arena, const SourceDef *source, size_t column,
                           const CatalogColumn *upstream, bool is_exact)
{
    Type whole = source->schema.columns[column].type;
    TypeId declared = ELEMENT_OF(whole.id);
    int32_t mod = upstream->type.mod;
    bool is_coarse = source->time_precision == TIME_CONNECT &&
                     !(is_exact && keeps_fractions(whole, upstream->type));
    switch (ELEMENT_OF(upstream->type.id)) {
    case TYPE_BOOL:
        return declared == TYPE_BOOL ? NULL : "@::int";
    case TYPE_MONEY:
        return "@::numeric";
    case TYPE_NUMERIC:
        return numeric_as_sent(source, whole, upstream->type, is_exact);
    case TYPE_TIMESTAMP:
        return is_coarse ? "date_trunc('milliseconds', @)" : NULL;
    case TYPE_TIME:
        return is_coarse ? "date_trunc('milliseconds', @::interval)" : NULL;
    case TYPE_TIMETZ:
        if (declared == TYPE_TIME)
            return "timezone('UTC', @)::time";
        return is_exact || source->time_precision == TIME_STRUCTURED ? NULL : "timezone('UTC', @)";
    case TYPE_BIT:
    case TYPE_VARBIT:
        if (declared == TYPE_VARBIT && source->key_count == 0)
            return "ltrim(@::text, '0')";
        return bits_as_sent(arena, declared,
                            mod > 0 && mod <= PADDED_BITS_MAX
                                ? mod
                                : source_column_options(source, column).bit_length);
    case TYPE_CARRIED:
        return type_is_array(upstream->type.id) ? NULL
                                                : carried_as_sent(upstream->type_name, whole.id);
    default:
        return NULL;
    }
}

static const char *fill_elements(Arena *arena, const char *template, const char *array)
{
    return arena_printf(arena,
                        "CASE WHEN %s IS NOT NULL THEN ARRAY(SELECT %s FROM unnest(%s) v) END",
                        array, sql_fill(arena, template, "v"), array);
}

static const char *type_sql(Arena *arena, Type type)
{
    Buf name = { 0 };
    type_format((Type){ .id = type.id, .mod = type.mod }, &name);
    const char *sql = arena_string(arena, buf_bytes(&name));
    buf_free(&name);
    /* Without a length, these would mean a length of one. */
    if (type.mod < 0 && ELEMENT_OF(type.id) == TYPE_BPCHAR)
        return type_is_array(type.id) ? "bpchar[]" : "bpchar";
    return sql;
}

/* Whether the text of a sent value may differ from that of the value in its declared type. */
static bool needs_cast(Type declared, Type upstream, bool is_converted)
{
    TypeId id = ELEMENT_OF(declared.id);
    if (is_plain_text(id) || id == TYPE_JSON || id >= TYPE_BIT ||
        (is_integer(id) && is_integer(ELEMENT_OF(upstream.id))))
        return false;
    return is_converted || declared.id != upstream.id ||
           (declared.mod >= 0 && declared.mod != upstream.mod);
}

/* A value that the declared type would round is hashed as it is, so that it is seen to differ. */
static const char *hashed_sql(Arena *arena, const SourceDef *source, Type declared, Type upstream,
                              const char *sent, bool is_converted)
{
    if (ELEMENT_OF(declared.id) == TYPE_MONEY)
        return type_is_array(declared.id) ? fill_elements(arena, MONEY_TEXT, sent)
                                          : sql_fill(arena, MONEY_TEXT, sent);
    if (!needs_cast(declared, upstream, is_converted))
        return sent;
    const char *cast = arena_printf(arena, "%s::text::%s", sent, type_sql(arena, declared));
    if (declared.mod < 0 || declared.mod == upstream.mod || source->rounds_excess_digits)
        return cast;
    const char *exact =
        arena_printf(arena, "%s::text::%s", sent, type_sql(arena, type_of(declared.id)));
    return arena_printf(arena, "CASE WHEN %s = %s THEN %s ELSE %s END", cast, exact, cast, exact);
}

/* Whether the column has the declared type, so that an index finds a value of that type. */
static bool is_directly_comparable(TypeId declared, TypeId upstream)
{
    if (is_integer(declared))
        return is_integer(upstream);
    return declared == upstream && declared < TYPE_CITEXT && declared != TYPE_JSON &&
           declared != TYPE_MONEY && declared != TYPE_INTERVAL && declared != TYPE_TIMETZ &&
           declared != TYPE_VARBIT;
}

static bool is_spelt_as_sent(TypeId id)
{
    return is_plain_text(id) || id == TYPE_CITEXT || id == TYPE_ENUM || id == TYPE_CARRIED;
}

static const char *matched_sql(Arena *arena, const SourceDef *source, Type declared, Type upstream,
                               const char *column)
{
    if (is_spelt_as_sent(declared.id) && is_spelt_as_sent(upstream.id) &&
        upstream.id != TYPE_CARRIED)
        return sql_fill(arena, "@::text", column);
    bool may_round = declared.mod >= 0 && declared.mod != upstream.mod;
    bool is_coarse = (upstream.id == TYPE_NUMERIC && source->decimal_handling == DECIMAL_DOUBLE) ||
                     ((upstream.id == TYPE_TIME || upstream.id == TYPE_TIMESTAMP) &&
                      source->time_precision == TIME_CONNECT);
    return is_directly_comparable(declared.id, upstream.id) && !is_coarse &&
                   !(may_round && source->rounds_excess_digits)
               ? column
               : NULL;
}

/* The condition that a value loses something which the declared type could hold; or NULL. */
static const char *altered_sql(Arena *arena, const SourceDef *source, size_t column,
                               const CatalogColumn *upstream, const char *name, const char *sent)
{
    Type declared = source->schema.columns[column].type;
    if (declared.id == TYPE_INTERVAL && upstream->type.id == TYPE_INTERVAL)
        return sql_fill(arena, "date_trunc('day', @)::text <> '00:00:00'", name);
    const char *lossy = as_sent(arena, source, column, upstream, false);
    const char *exact = as_sent(arena, source, column, upstream, true);
    if (!lossy || (exact && strcmp(lossy, exact) == 0))
        return NULL;
    return arena_printf(arena, "%s::text::%s IS DISTINCT FROM %s", sent,
                        type_sql(arena, type_of(upstream->type.id)), name);
}

ColumnSql postgres_column_sql(Arena *arena, const SourceDef *source, size_t column,
                              const CatalogColumn *upstream, bool is_exact)
{
    if (!upstream)
        return (ColumnSql){ .sent = "NULL", .hashed = "NULL" };
    Type declared = source->schema.columns[column].type;
    const char *name = arena_printf(arena, "t.%s", name_quoted_part(arena, upstream->name));
    const char *template = as_sent(arena, source, column, upstream, is_exact);
    ColumnSql sql = { .sent = name, .may_be_unsent = may_be_unsent(upstream) };
    if (template)
        sql.sent = sql_fill(arena, "(@)",
                            type_is_array(upstream->type.id) ? fill_elements(arena, template, name)
                                                             : sql_fill(arena, template, name));
    sql.hashed = hashed_sql(arena, source, declared, upstream->type, sql.sent, template != NULL);
    /* The connector counts a month as a twelfth of 365.25 days. */
    if (declared.id == TYPE_INTERVAL && !is_exact)
        sql.hashed_flat =
            sql_fill(arena,
                     "(@ - date_trunc('day', @) + ((extract(year FROM @) * 12 + extract(month FROM "
                     "@))::int8 "
                     "* 2629800 + extract(day FROM @)::int8 * 86400 || ' s')::interval)",
                     sql_fill(arena, "(@)::interval", sql.hashed));
    if (source->key_count == 0)
        sql.is_altered = altered_sql(arena, source, column, upstream, name, sql.sent);
    sql.matched = matched_sql(arena, source, declared, upstream->type, name);
    sql.is_order_known = sql.matched && !type_is_collatable(declared.id) &&
                         declared.id != TYPE_ENUM && declared.id != TYPE_JSONB;
    /* No index serves this, but it spares sending the whole table. */
    if (!sql.matched && is_spelt_as_sent(declared.id))
        sql.matched = sql_fill(arena, "concat(@)", sql.sent);
    return sql;
}

static void put_literal(Bytes text, Buf *out)
{
    buf_put_byte(out, '\'');
    for (size_t i = 0; i < text.len; i++) {
        if (text.data[i] == '\'')
            buf_put_byte(out, '\'');
        buf_put_byte(out, text.data[i]);
    }
    buf_put_byte(out, '\'');
}

ColumnSql postgres_text_sql(Arena *arena, const PartitionText *texts, size_t count)
{
    Buf sql = { 0 };
    buf_put_str(&sql, "CASE t.tableoid WHEN 0 THEN ''");
    for (size_t i = 0; i < count; i++) {
        buf_printf(&sql, " WHEN '%u' THEN ", (unsigned)texts[i].partition->id);
        put_literal(bytes_str(texts[i].text), &sql);
    }
    const char *text = arena_printf(arena, "%s ELSE '' END", buf_str(&sql));
    buf_free(&sql);
    return (ColumnSql){ .sent = text, .hashed = text };
}

bool postgres_parse_value(const SourceDef *source, size_t column, Bytes field, Arena *arena,
                          Value *out, Error *err)
{
    Type type = source->schema.columns[column].type;
    type.mod = -1;
    return value_parse(type, field, NULL, arena, out, err);
}

const char *postgres_hash_sql(Arena *arena, const char *const *hashed, size_t count)
{
    Buf list = { 0 };
    for (size_t i = 0; i < count; i++)
        buf_printf(&list, "%s%s", i ? ", " : "", hashed[i]);
    const char *sql = arena_printf(
        arena,
        "('x' || encode(substr(sha256(convert_to(ROW(%s)::text, 'UTF8')), 1, 8), 'hex'))"
        "::bit(%d)::int8",
        buf_str(&list), ROW_HASH_BITS);
    buf_free(&list);
    return sql;
}

void postgres_format_row(const Schema *schema, const Value *row, Buf *out)
{
    row_format(schema, row, NULL, out);
}

bool postgres_literal(const CatalogColumn *upstream, Type type, Value value, Buf *out)
{
    Buf text = { 0 };
    value_format(type, value, NULL, &text);
    put_literal(buf_bytes(&text), out);
    buf_free(&text);
    if (is_spelt_as_sent(type.id))
        buf_put_str(out, "::text");
    else if (is_integer(type.id))
        buf_put_str(out, "::int8");
    else
        buf_printf(out, "::\"%s\"", upstream->type_name);
    return true;
}

const char *postgres_bound_sql(Arena *arena, const CatalogColumn *upstream)
{
    return arena_printf(arena, "t.%s", name_quoted_part(arena, upstream->name));
}

const char *postgres_bound_literal(Arena *arena, const CatalogColumn *upstream, Bytes field)
{
    (void)upstream;
    Buf sql = { 0 };
    put_literal(field, &sql);
    const char *literal = arena_string(arena, buf_bytes(&sql));
    buf_free(&sql);
    return literal;
}
