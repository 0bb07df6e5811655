/*
 * Writes the SQL that turns MySQL's values into those that the connector sends, as text that suits
 * the declared type. In the templates here, @ stands for a value.
 */
#include "freshet/base/hex.h"
#include "freshet/cdc/debezium_types.h"
#include "freshet/types/numeric.h"
#include "mysql_driver.h"

#define AS_TEXT "CAST(@ AS CHAR CHARACTER SET utf8mb4)"
#define REPLACEMENT_CHARACTER "\xef\xbf\xbd"

/* What the connector's modes lose of a column's values. */
typedef struct Losses {
    bool decimal_digits;
    bool microseconds;
    bool year_zero; /* it is sent as 1900 */
} Losses;

static bool is_float(TypeId id)
{
    return id == TYPE_FLOAT4 || id == TYPE_FLOAT8;
}

static bool is_exact_number(TypeId id)
{
    return (id >= TYPE_INT2 && id <= TYPE_INT8) || id == TYPE_NUMERIC;
}

static bool has_date(TypeId id)
{
    return id == TYPE_DATE || id == TYPE_TIMESTAMP || id == TYPE_TIMESTAMPTZ;
}

/* Adding zero drops the padding of ZEROFILL. A FLOAT would be printed with only six digits. */
static const char *number_as_sent(Losses losses, TypeId declared, const CatalogColumn *upstream)
{
    int precision, scale = 0;
    bool is_decimal = type_numeric_limits(upstream->type, &precision, &scale);
    if (declared == TYPE_BOOL)
        return "(@ <> 0)";
    if (losses.year_zero && strcmp(upstream->type_name, "year") == 0)
        return "IF(@ + 0 = 0, 1900, @ + 0)";
    if (is_float(declared) || is_float(upstream->type.id) || (is_decimal && losses.decimal_digits))
        return "(@ + 0e0)";
    return upstream->type.id == TYPE_BIT ? "CAST(@ AS UNSIGNED)" : "(@ + 0)";
}

static const char *bits_as_sent(Arena *arena, Losses losses, TypeId declared,
                                const CatalogColumn *upstream)
{
    int length = upstream->type.mod;
    if (declared == TYPE_BYTEA)
        return arena_printf(arena, "UNHEX(LPAD(HEX(@ + 0), %d, '0'))", (length + 7) / 8 * 2);
    if (declared == TYPE_BIT || declared == TYPE_VARBIT || type_is_collatable(declared))
        return arena_printf(arena, "LPAD(BIN(@ + 0), %d, '0')", length);
    return number_as_sent(losses, declared, upstream);
}

static const char *time_as_sent(Arena *arena, Losses losses, TypeId declared,
                                const CatalogColumn *upstream)
{
    TypeId id = upstream->type.id;
    const char *text = "TIME_FORMAT(@, '%H:%i:%s.%f')";
    if (id != TYPE_TIME)
        text = arena_printf(arena, "DATE_FORMAT(IF(YEAR(@) * MONTH(@) * DAY(@) = 0, %s, @), '%s')",
                            upstream->zero_date ? arena_printf(arena, "'%s'", upstream->zero_date)
                                                : "NULL",
                            declared == TYPE_DATE ? "%Y-%m-%d" : "%Y-%m-%d %H:%i:%s.%f");
    if (losses.microseconds && (id == TYPE_TIME || id == TYPE_TIMESTAMP))
        return sql_fill(arena, "CONCAT(LEFT(@, LENGTH(@) - 3), '000')", text);
    return text;
}

static const char *as_sent(Arena *arena, Losses losses, TypeId declared,
                           const CatalogColumn *upstream)
{
    switch (upstream->type.id) {
    case TYPE_INT8:
    case TYPE_NUMERIC:
    case TYPE_FLOAT4:
    case TYPE_FLOAT8:
        return number_as_sent(losses, declared, upstream);
    case TYPE_BIT:
        return bits_as_sent(arena, losses, declared, upstream);
    case TYPE_DATE:
    case TYPE_TIME:
    case TYPE_TIMESTAMP:
    case TYPE_TIMESTAMPTZ:
        return time_as_sent(arena, losses, declared, upstream);
    case TYPE_BYTEA:
        return "@";
    /* A geometry is stored as four bytes of SRID, and then its well-known binary. */
    case TYPE_CARRIED:
        return type_is_array(declared) ? "CONCAT('{', ST_X(@), ',', ST_Y(@), '}')"
                                       : "SUBSTRING(@, 5)";
    case TYPE_TEXT:
        return upstream->collation ? "CONVERT(@ USING utf8mb4)" : AS_TEXT;
    default:
        return AS_TEXT;
    }
}

static const char *hashed_sql(Arena *arena, const SourceDef *source, Type declared, Type upstream,
                              const char *sent)
{
    int precision, scale;
    if (upstream.id == TYPE_TEXT && source->invalid_text == INVALID_TEXT_REPLACE)
        sent = sql_fill(arena, "REPLACE(@, _utf8mb4 X'00', _utf8mb4 X'EFBFBD')", sent);
    if (declared.id == TYPE_BPCHAR)
        sent = sql_fill(arena, "RTRIM(@)", sent);
    if (is_exact_number(declared.id) && type_numeric_limits(upstream, &precision, &scale) && scale)
        sent = sql_fill(arena,
                        "IF(LOCATE('.', @), TRIM(TRAILING '.' FROM TRIM(TRAILING '0' FROM @)), @)",
                        sql_fill(arena, "CONCAT(@)", sent));
    return mysql_hashed_sql(arena, declared, sent);
}

/* Whether the value in the mirror is the column's own, so that a literal of it finds the row. */
static bool is_unchanged(const SourceDef *source, Type declared, const CatalogColumn *upstream)
{
    TypeId id = upstream->type.id;
    if (source->rounds_excess_digits && declared.mod >= 0 && declared.mod != upstream->type.mod)
        return false;
    if (id == TYPE_INT8 || id == TYPE_NUMERIC)
        return is_exact_number(declared.id) &&
               (id == TYPE_INT8 || source->decimal_handling != DECIMAL_DOUBLE);
    if (has_date(id))
        return declared.id == id &&
               (source->time_precision != TIME_CONNECT || upstream->type.mod <= 3);
    if (id == TYPE_TEXT || id == TYPE_ENUM)
        return declared.id == TYPE_ENUM ||
               (type_is_collatable(declared.id) && !type_is_array(declared.id));
    return declared.id == id && (id == TYPE_BYTEA || id == TYPE_UUID);
}

ColumnSql mysql_column_sql(Arena *arena, const SourceDef *source, size_t column,
                           const CatalogColumn *upstream, bool is_exact)
{
    if (!upstream)
        return (ColumnSql){ .sent = "NULL", .hashed = "NULL" };
    Type declared = source->schema.columns[column].type;
    const char *name = arena_printf(arena, "t.%s", mysql_quote_name(arena, upstream->name));
    Losses losses = {
        .decimal_digits =
            source->decimal_handling == DECIMAL_DOUBLE && !(is_exact && declared.mod >= 0),
        .microseconds = source->time_precision == TIME_CONNECT &&
                        !(is_exact && keeps_fractions(declared, upstream->type)),
        .year_zero = !is_exact,
    };
    const char *sent = sql_fill(arena, as_sent(arena, losses, declared.id, upstream), name);
    bool is_own = is_unchanged(source, declared, upstream);
    return (ColumnSql){
        .sent = sent,
        .hashed = hashed_sql(arena, source, declared, upstream->type, sent),
        .matched = is_own ? name : NULL,
        .is_order_known = is_own && (is_exact_number(declared.id) || has_date(declared.id) ||
                                     declared.id == TYPE_BYTEA),
    };
}

/* MySQL's partitions have no names in events, so there is only one text. */
ColumnSql mysql_text_sql(Arena *arena, const PartitionText *texts, size_t count)
{
    const char *text = mysql_quote_text(arena, bytes_str(count ? texts[0].text : ""));
    return (ColumnSql){ .sent = text, .hashed = mysql_hashed_sql(arena, type_of(TYPE_TEXT), text) };
}

bool mysql_parse_value(const SourceDef *source, size_t column, Bytes field, Arena *arena,
                       Value *out, Error *err)
{
    Type type = source->schema.columns[column].type;
    type.mod = -1;
    if (type.id == TYPE_BYTEA) {
        *out = value_of_bytes(field);
        return true;
    }
    if (type.id >= TYPE_INT2 && type.id <= TYPE_INT8 && memchr(field.data, '.', field.len)) {
        WireType wire = { .source = source, .type = type };
        return wire_read_digits(&wire, field, arena, out, err);
    }
    return wire_clean_text(&(WireType){ .source = source }, &field, arena, err) &&
           value_parse(type, field, NULL, arena, out, err);
}

/* In a list of rows, the server does not convert text to the column's character set by itself. */
static void put_string(const CatalogColumn *upstream, Bytes text, Buf *out)
{
    if (upstream->charset)
        buf_put_str(out, "CONVERT(");
    buf_put_str(out, upstream->type.id == TYPE_BYTEA ? "X'" : "_utf8mb4 X'");
    hex_put(out, text);
    buf_put_byte(out, '\'');
    if (upstream->charset)
        buf_printf(out, " USING %s) COLLATE %s", upstream->charset, upstream->collation);
}

/* Some older character sets have several codes for one character, or none that Unicode knows. */
static bool converts_back(const char *charset, const char *text)
{
    if (!charset || strncmp(charset, "utf", 3) == 0 || strcmp(charset, "latin1") == 0)
        return true;
    while (*text && *text != '?' && *text != '\\' && (uint8_t)*text < 0x80)
        text++;
    return !*text;
}

/* A value that may stand for another in the database has no literal. */
bool mysql_literal(const CatalogColumn *upstream, Type type, Value value, Buf *out)
{
    Buf text = { 0 };
    mysql_format_value(type, value, &text);
    const char *plain = buf_str(&text);
    bool is_sure = true;
    if (is_exact_number(type.id)) {
        is_sure = (type.id != TYPE_NUMERIC || numeric_is_finite(value)) &&
                  !(strcmp(upstream->type_name, "year") == 0 && strcmp(plain, "1900") == 0);
        buf_put_str(out, plain);
    } else if (has_date(type.id)) {
        is_sure = !upstream->zero_date ||
                  strncmp(plain, upstream->zero_date, strlen(upstream->zero_date)) != 0;
        buf_printf(out, "'%s'", plain);
    } else if (type.id == TYPE_BYTEA) {
        put_string(upstream, buf_bytes(&text), out);
    } else {
        /* A char(n) may have been padded, and a NUL replaced. */
        is_sure = !strstr(plain, REPLACEMENT_CHARACTER) &&
                  converts_back(upstream->charset, plain) &&
                  (type.id != TYPE_BPCHAR || strcmp(upstream->type_name, "char") == 0);
        put_string(upstream, buf_bytes(&text), out);
    }
    buf_free(&text);
    return is_sure;
}

/* An enum and a set are ordered by their numbers, and compared by them only with a number. */
static bool is_bound_by_number(const CatalogColumn *upstream)
{
    TypeId id = upstream->type.id;
    return is_exact_number(id) || id == TYPE_ENUM || id == TYPE_BIT ||
           strcmp(upstream->type_name, "set") == 0;
}

const char *mysql_bound_sql(Arena *arena, const CatalogColumn *upstream)
{
    return arena_printf(arena, "t.%s%s", mysql_quote_name(arena, upstream->name),
                        is_float(upstream->type.id)    ? " + 0e0"
                        : is_bound_by_number(upstream) ? " + 0"
                                                       : "");
}

const char *mysql_bound_literal(Arena *arena, const CatalogColumn *upstream, Bytes field)
{
    const char *text = arena_string(arena, field);
    bool is_number = field.len && strspn(text, "0123456789.-e") == field.len;
    if (is_number && is_float(upstream->type.id))
        return arena_printf(arena, "%s%s", text, strchr(text, 'e') ? "" : "e0");
    if (is_number && is_bound_by_number(upstream))
        return text;
    Buf sql = { 0 };
    put_string(upstream, field, &sql);
    text = arena_string(arena, buf_bytes(&sql));
    buf_free(&sql);
    return text;
}
