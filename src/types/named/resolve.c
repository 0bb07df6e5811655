/* Finds the type that a name stands for. */
#include "freshet/base/suggest.h"
#include "freshet/types/named.h"
#include "types/scan.h"
#include "types/type_class.h"

enum { MAX_MODIFIERS = 8 };

/* PostgreSQL's own types that are carried. */
static const char *const catalog_types[] = {
    "aclitem",
    "box",
    "char",
    "cid",
    "circle",
    "datemultirange",
    "daterange",
    "int2vector",
    "int4multirange",
    "int4range",
    "int8multirange",
    "int8range",
    "jsonpath",
    "line",
    "lseg",
    "macaddr",
    "macaddr8",
    "name",
    "nummultirange",
    "numrange",
    "oid",
    "oidvector",
    "path",
    "pg_lsn",
    "pg_snapshot",
    "point",
    "polygon",
    "refcursor",
    "regclass",
    "regcollation",
    "regconfig",
    "regdictionary",
    "regnamespace",
    "regoper",
    "regoperator",
    "regproc",
    "regprocedure",
    "regrole",
    "regtype",
    "tid",
    "tsmultirange",
    "tsquery",
    "tsrange",
    "tstzmultirange",
    "tstzrange",
    "tsvector",
    "txid_snapshot",
    "xid",
    "xid8",
    "xml",
};

/* Types of common extensions, which are not to be taken for misspellings. */
static const char *const extension_types[] = {
    "box2d", "box3d",  "cube", "ean13",  "geography", "geometry", "halfvec", "hll",       "hstore",
    "isbn",  "isbn13", "issn", "lquery", "ltree",     "raster",   "seg",     "sparsevec", "vector",
};

/* What other databases call PostgreSQL's types. */
static const struct {
    const char *written, *meant;
} foreign_names[] = {
    { "binary", "bytea" },       { "blob", "bytea" },          { "clob", "text" },
    { "datetime", "timestamp" }, { "datetime2", "timestamp" }, { "double", "double precision" },
    { "long", "bigint" },        { "longblob", "bytea" },      { "longtext", "text" },
    { "mediumint", "integer" },  { "mediumtext", "text" },     { "number", "numeric" },
    { "nvarchar", "varchar" },   { "string", "text" },         { "tinyint", "smallint" },
    { "tinytext", "text" },      { "varbinary", "bytea" },     { "varchar2", "varchar" },
};

/* Names that the parser turns into others, and that a misspelling may be nearest to. */
static const char *const keywords[] = { "int", "decimal", "float", "serial", "bigserial" };

static bool is_listed(const char *name, const char *const *list, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        if (strcmp(name, list[i]) == 0)
            return true;
    }
    return false;
}

bool name_is_known_type(const char *name)
{
    return is_listed(name, catalog_types, COUNT_OF(catalog_types)) ||
           is_listed(name, extension_types, COUNT_OF(extension_types));
}

bool type_may_be_row(Type type)
{
    return type.id == TYPE_CARRIED && !name_is_known_type(type_definition(type)->name);
}

static bool find_built_in(const char *name, TypeId *out)
{
    for (*out = 0; *out < TYPE_ENUM; (*out)++) {
        if (strcmp(name, type_classes[*out]->name) == 0)
            return true;
    }
    return false;
}

static Suggestion nearest_type(const TypeSet *set, const char *name)
{
    Suggestion suggestion = { .typed = name };
    for (size_t i = 0; i < COUNT_OF(foreign_names); i++) {
        if (strcmp(name, foreign_names[i].written) == 0)
            return (Suggestion){ .typed = name, .best = foreign_names[i].meant };
    }
    for (TypeId id = TYPE_BOOL; id < TYPE_ENUM; id++) {
        suggestion_offer(&suggestion, type_classes[id]->sql_name);
        suggestion_offer(&suggestion, type_classes[id]->name);
    }
    for (size_t i = 0; i < COUNT_OF(keywords); i++)
        suggestion_offer(&suggestion, keywords[i]);
    for (size_t i = 0; set && i < set->count; i++)
        suggestion_offer(&suggestion, set->types[i].named->display);
    return suggestion;
}

static bool fail_unknown(const Suggestion *suggestion, Error *err)
{
    error_fill(err, SQLSTATE_UNDEFINED_OBJECT, "type \"%s\" does not exist", suggestion->typed);
    suggestion_hint(suggestion, err);
    return false;
}

static bool fail_modifier(const char *name, Error *err)
{
    return error_set(err, SQLSTATE_SYNTAX_ERROR, "type modifier is not allowed for type \"%s\"",
                     name);
}

bool type_lookup(const char *name, const int32_t *mods, size_t mod_count, Type *out, Error *err)
{
    TypeId id;
    if (!find_built_in(name, &id)) {
        if (is_listed(name, catalog_types, COUNT_OF(catalog_types)))
            return error_set(err, SQLSTATE_FEATURE_NOT_SUPPORTED, "type \"%s\" is not supported",
                             name);
        Suggestion suggestion = nearest_type(NULL, name);
        return fail_unknown(&suggestion, err);
    }
    *out = type_of(id);
    if (mod_count == 0)
        return true;
    if (!type_classes[id]->parse_typmod)
        return fail_modifier(name, err);
    return type_classes[id]->parse_typmod(out, mods, mod_count, err);
}

static bool read_integer(const char *text, int32_t *out)
{
    Bytes rest = bytes_str(text);
    bool negative = scan_minus(&rest);
    Bytes digits = scan_while(&rest, is_digit);
    uint64_t magnitude = digits_value(digits);
    if (!digits.len || rest.len || magnitude > INT32_MAX)
        return false;
    *out = negative ? -(int32_t)magnitude : (int32_t)magnitude;
    return true;
}

static bool resolve_built_in(const WrittenType *written, Type *out, Error *err)
{
    int32_t mods[MAX_MODIFIERS] = { 0 };
    if (written->modifier_count > MAX_MODIFIERS)
        return error_set(err, SQLSTATE_INVALID_PARAMETER, "invalid type modifier");
    for (size_t i = 0; i < written->modifier_count; i++) {
        if (!read_integer(written->modifiers[i], &mods[i]))
            return error_set(err, SQLSTATE_SYNTAX_ERROR, "type modifiers must be integers");
    }
    return type_lookup(written->name, mods, written->modifier_count, out, err);
}

static bool is_plain_in_modifier(int c)
{
    return is_alphanumeric(c) || c == '_';
}

/* Modifiers go into the target's SQL, so only words and whole numbers are accepted. */
static bool resolve_carried(Arena *arena, const char *schema, const WrittenType *written, Type *out,
                            Error *err)
{
    const char *list = "";
    for (size_t i = 0; i < written->modifier_count; i++) {
        Bytes rest = bytes_str(written->modifiers[i]);
        scan_char(&rest, '-');
        if (!scan_while(&rest, is_plain_in_modifier).len || rest.len)
            return error_set(err, SQLSTATE_SYNTAX_ERROR,
                             "type modifiers must be simple constants or identifiers");
        list = arena_printf(arena, "%s%c%s%s", list, i ? ',' : '(', written->modifiers[i],
                            i + 1 == written->modifier_count ? ")" : "");
    }
    *out = type_new_carried(arena, schema, written->name, list);
    return true;
}

static bool resolve_element(Arena *arena, const TypeSet *set, const WrittenType *written, Type *out,
                            Error *err)
{
    const char *schema = written->schema, *name = written->name;
    bool in_catalog = schema && strcmp(schema, "pg_catalog") == 0;
    TypeId id;
    bool is_built_in = find_built_in(name, &id);
    if (!schema || in_catalog) {
        if (is_listed(name, catalog_types, COUNT_OF(catalog_types)))
            return resolve_carried(arena, NULL, written, out, err);
        if (in_catalog || (is_built_in && id != TYPE_CITEXT))
            return resolve_built_in(written, out, err);
    }
    const Type *declared = type_set_find(set, schema, name);
    if (declared) {
        *out = *declared;
        return written->modifier_count == 0 || fail_modifier(name, err);
    }
    /* An extension can be installed in any schema. */
    if (is_built_in && id == TYPE_CITEXT)
        return resolve_built_in(written, out, err);
    if (!schema && !is_listed(name, extension_types, COUNT_OF(extension_types))) {
        Suggestion suggestion = nearest_type(set, name);
        if (suggestion.best) {
            fail_unknown(&suggestion, err);
            error_detail(err, "If the database has a type of this name, write it with its schema.");
            return false;
        }
    }
    return resolve_carried(arena, schema, written, out, err);
}

bool type_resolve(Arena *arena, const TypeSet *set, const WrittenType *written, Type *out,
                  Error *err)
{
    if (!resolve_element(arena, set, written, out, err))
        return false;
    if (!written->is_array)
        return true;
    if (out->id == TYPE_UNKNOWN)
        return error_set(err, SQLSTATE_UNDEFINED_OBJECT, "type \"unknown[]\" does not exist");
    /* The elements of an array cannot be arrays in Freshet, as a domain's can in PostgreSQL. */
    if (type_is_array(out->id))
        *out = type_new_carried(arena, out->named->schema, out->named->name, NULL);
    *out = type_array(*out);
    return true;
}
