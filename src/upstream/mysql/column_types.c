/* Finds Freshet's nearest type for each of MySQL's. */
#include "mysql_driver.h"

/* Any other type is sent as text. */
static const struct {
    const char *name;
    TypeId id;
} nearest_types[] = {
    { "tinyint", TYPE_INT8 },
    { "smallint", TYPE_INT8 },
    { "mediumint", TYPE_INT8 },
    { "int", TYPE_INT8 },
    { "bigint", TYPE_INT8 },
    { "year", TYPE_INT8 },
    { "decimal", TYPE_NUMERIC },
    { "float", TYPE_FLOAT4 },
    { "double", TYPE_FLOAT8 },
    { "bit", TYPE_BIT },
    { "date", TYPE_DATE },
    { "time", TYPE_TIME },
    { "datetime", TYPE_TIMESTAMP },
    { "timestamp", TYPE_TIMESTAMPTZ },
    { "enum", TYPE_ENUM },
    { "json", TYPE_JSONB },
    { "uuid", TYPE_UUID },
    { "binary", TYPE_BYTEA },
    { "varbinary", TYPE_BYTEA },
    { "tinyblob", TYPE_BYTEA },
    { "blob", TYPE_BYTEA },
    { "mediumblob", TYPE_BYTEA },
    { "longblob", TYPE_BYTEA },
    { "geometry", TYPE_CARRIED },
    { "point", TYPE_CARRIED },
    { "linestring", TYPE_CARRIED },
    { "polygon", TYPE_CARRIED },
    { "multipoint", TYPE_CARRIED },
    { "multipolygon", TYPE_CARRIED },
    { "multilinestring", TYPE_CARRIED },
    { "geomcollection", TYPE_CARRIED },
    { "geometrycollection", TYPE_CARRIED },
};

static Type nearest_type(MysqlSession *session, const char *name)
{
    Type type = type_of(TYPE_TEXT);
    for (size_t i = 0; i < COUNT_OF(nearest_types); i++) {
        if (strcmp(nearest_types[i].name, name) == 0)
            type.id = nearest_types[i].id;
    }
    int32_t digits[] = { (int32_t)mysql_session_int(session, "NUMERIC_PRECISION"),
                         (int32_t)mysql_session_int(session, "NUMERIC_SCALE") };
    Error ignored = { 0 };
    if (type.id == TYPE_NUMERIC)
        type_lookup("numeric", digits, COUNT_OF(digits), &type, &ignored);
    else if (type.id == TYPE_BIT)
        type.mod = digits[0];
    else if (type.id >= TYPE_TIME && type.id <= TYPE_TIMESTAMPTZ)
        type.mod = (int32_t)mysql_session_int(session, "DATETIME_PRECISION");
    error_clear(&ignored);
    return type;
}

/* `type` is such as enum('a','b''c'). */
size_t mysql_enum_labels(Arena *arena, const char *type, const char ***labels)
{
    size_t count = 0;
    *labels = NULL;
    for (const char *in = strchr(type, '\''); in; in = *in ? strchr(in + 1, '\'') : NULL) {
        char *out = arena_alloc(arena, strlen(in));
        *ARENA_PUSH(arena, *labels, count) = out;
        for (in++; *in && (*in != '\'' || in[1] == '\''); in++) {
            bool is_escape = *in == '\\' && in[1];
            in += is_escape || *in == '\'';
            *out++ = (char)(is_escape && *in == 'n' ? '\n' : is_escape && *in == 'r' ? '\r' : *in);
        }
        *out = '\0';
    }
    return count;
}

/* The connector sends a zero date as NULL, or else as the column's default, or else as the epoch.
 */
static const char *zero_date_as_sent(MysqlSession *session, TypeId id, Arena *arena)
{
    if (strcmp(mysql_session_text(session, "IS_NULLABLE"), "YES") == 0)
        return NULL;
    const char *given = mysql_session_text(session, "COLUMN_DEFAULT");
    given = given ? given + (*given == '\'') : "";
    size_t len = strspn(given, "0123456789-:. ");
    bool is_date = len >= strlen("YYYY-MM-DD") && strncmp(given, "0000", 4) != 0 &&
                   strncmp(given + 5, "00", 2) != 0 && strncmp(given + 8, "00", 2) != 0;
    if (is_date)
        return arena_string(arena, bytes_of(given, len));
    return id == TYPE_DATE ? "1970-01-01" : "1970-01-01 00:00:00";
}

CatalogColumn mysql_column_of_row(MysqlSession *session, const char *table, Arena *arena)
{
    const char *collation = mysql_session_text(session, "COLLATION_NAME");
    const char *charset = mysql_session_text(session, "CHARACTER_SET_NAME");
    CatalogColumn column = {
        .name = arena_strdup(arena, mysql_session_text(session, "COLUMN_NAME")),
        .type_name = arena_strdup(arena, mysql_session_text(session, "DATA_TYPE")),
        .type_text = arena_strdup(arena, mysql_session_text(session, "COLUMN_TYPE")),
        .charset = charset && collation ? arena_strdup(arena, charset) : NULL,
        .collation = collation ? arena_strdup(arena, collation) : NULL,
    };
    column.type = nearest_type(session, column.type_name);
    TypeId id = column.type.id;
    column.version = id == TYPE_TEXT || id == TYPE_ENUM ? column.type_name : column.type_text;
    if (id == TYPE_DATE || id == TYPE_TIMESTAMP || id == TYPE_TIMESTAMPTZ)
        column.zero_date = zero_date_as_sent(session, id, arena);
    if (id == TYPE_ENUM)
        column.label_count = mysql_enum_labels(arena, column.type_text, &column.labels);
    for (size_t i = 0; i < column.label_count; i++)
        facts_add(&column.facts, arena, FACT_LABEL,
                  arena_printf(arena, "%s.%s.%zu", table, column.name, i), column.labels[i]);
    /* The catalog shows a character beyond U+FFFF as "?", so such labels are not to be trusted. */
    if (strchr(column.type_text, '?'))
        column.label_count = 0;
    return column;
}
