/*
 * PostgreSQL can neither reorder an enum's labels nor change a domain's base type. Such a type is
 * replaced: the old one gets another name, and stays until the tables that have it are rebuilt.
 */
#include "named_type.h"

#define CREATED_COMMENT "Created by Freshet"
#define REPLACED_PREFIX "freshet_replaced_"

/* A type in the target's catalog. `name` is NULL if there is none. */
typedef struct PresentType {
    const char *name, *oid, *kind;
    const char *base; /* of a domain */
    bool is_ours;
} PresentType;

/* An extension's type may be in any schema. */
static bool find_type(Pg *pg, const NamedType *type, PresentType *out, Error *err)
{
    static const char sql[] =
        "SELECT format_type(t.oid, -1) AS name, t.oid, typtype,"
        "  format_type(typbasetype, typtypmod) AS base,"
        "  obj_description(t.oid, 'pg_type') = '" CREATED_COMMENT "' AS is_ours "
        "FROM pg_type t JOIN pg_namespace n ON n.oid = typnamespace "
        "WHERE typname = $2 AND (nspname = coalesce($1, 'public')"
        "  OR $1 IS NULL AND nspname = 'pg_catalog'"
        "  OR $3 AND EXISTS (SELECT FROM pg_depend"
        "    WHERE classid = 'pg_type'::regclass AND objid = t.oid AND deptype = 'e')) "
        "ORDER BY nspname <> 'pg_catalog', nspname <> coalesce($1, 'public'), nspname LIMIT 1";
    bool is_declared = type->kind == NAMED_ENUM || type->kind == NAMED_DOMAIN;
    *out = (PresentType){ 0 };
    if (!PG_RUN(pg, sql, err, type->schema, type->name, is_declared ? "f" : "t"))
        return false;
    if (pg_rows(pg))
        *out =
            (PresentType){ pg_text(pg, 0, "name"), pg_text(pg, 0, "oid"), pg_text(pg, 0, "typtype"),
                           pg_text(pg, 0, "base"), pg_bool(pg, 0, "is_ours") };
    return true;
}

static bool fail_missing(const NamedType *type, Error *err)
{
    error_fill(err, SQLSTATE_UNDEFINED_OBJECT, "the target lacks type \"%s\"", type->display);
    error_hint(err, "Create the type or its extension in the target. If it is an enum or a domain, "
                    "declare it in the definitions instead.");
    return false;
}

static bool fail_different(const NamedType *type, const char *difference, Error *err)
{
    error_fill(err, SQLSTATE_DATATYPE_MISMATCH, "the target's type \"%s\" %s", type->display,
               difference);
    error_hint(err, "Make it match the definition, or rename it so that Freshet creates its own.");
    return false;
}

static bool add_schema(Pg *pg, const char *schema, Error *err)
{
    return PG_RUN(pg, "SELECT FROM pg_namespace WHERE nspname = $1", err, schema) &&
           (pg_rows(pg) || pg_runf(pg, err, "CREATE SCHEMA %s", pg_identifier(pg, schema)));
}

/* `definition` is what follows AS. */
static bool create(Pg *pg, const NamedType *type, const PresentType *present,
                   const char *definition, Error *err)
{
    const char *kind = type->kind == NAMED_ENUM ? "TYPE" : "DOMAIN";
    if ((!present->name || pg_runf(pg, err, "ALTER TYPE %s RENAME TO " REPLACED_PREFIX "%s",
                                   present->name, present->oid)) &&
        add_schema(pg, type->schema, err) &&
        pg_runf(pg, err, "CREATE %s %s AS %s; COMMENT ON TYPE %s IS '" CREATED_COMMENT "'", kind,
                type->sql, definition, type->sql))
        return true;
    error_context(err, "cannot create type \"%s\" in the target", type->display);
    return false;
}

static bool may_replace(const PresentType *present, TypePolicy policy)
{
    return present->is_ours && policy >= TYPES_OWN;
}

static bool create_enum(Pg *pg, const NamedType *type, const PresentType *present, Error *err)
{
    return create(pg, type, present,
                  arena_printf(&pg->arena, "ENUM (%s)", enum_labels_sql(pg, type)), err);
}

/*
 * An enum of the user's that has labels of its own is not changed. It may be the upstream
 * database's very type, whose labels are newer than the definition's.
 */
static bool provide_enum(Pg *pg, const NamedType *type, const PresentType *present,
                         TypePolicy policy, Error *err)
{
    if (!present->name || (*present->kind != 'e' && may_replace(present, policy)))
        return create_enum(pg, type, present, err);
    if (*present->kind != 'e')
        return fail_different(type, "is not an enum", err);
    EnumDifference difference;
    if (!enum_labels_compare(pg, type, present->name, &difference, err))
        return false;
    if (difference.is_reordered)
        return may_replace(present, policy)
                   ? create_enum(pg, type, present, err)
                   : fail_different(type, "has its labels in another order", err);
    if (!*difference.changes)
        return true;
    if (policy == TYPES_FIXED || (difference.has_more && !present->is_ours))
        return fail_different(type, "has other labels", err);
    if (policy == TYPES_TRIAL)
        return create_enum(pg, type, present, err);
    if (pg_run(pg, difference.changes, err))
        return true;
    error_context(err, "cannot change the labels of type \"%s\" in the target", type->display);
    return false;
}

/* The domain gets no constraints. The upstream database has checked the values. */
static bool provide_domain(Pg *pg, const NamedType *type, const PresentType *present,
                           TypePolicy policy, Error *err)
{
    const char *base = target_type_name(pg, type->base, policy, err);
    PresentType now = *present; /* the base type may just have been replaced */
    if (!base || (present->name && !find_type(pg, type, &now, err)))
        return false;
    if (now.name && *now.kind == 'd' && strcmp(now.base, base) == 0)
        return true;
    if (!now.name || may_replace(&now, policy) ||
        (policy == TYPES_TRIAL && strstr(now.base, REPLACED_PREFIX)))
        return create(pg, type, &now, base, err);
    return fail_different(type, arena_printf(&pg->arena, "is not a domain over %s", base), err);
}

/* These are trusted extensions, which need only the right to create objects in the database. */
static bool create_extension(Pg *pg, const NamedType *type, Error *err)
{
    static const char *const extensions[] = { "citext", "cube", "hstore", "ltree", "seg" };
    const char *schema = type->schema ? type->schema : "public";
    for (size_t i = 0; i < COUNT_OF(extensions); i++) {
        if (strcmp(type->name, extensions[i]) != 0)
            continue;
        if (add_schema(pg, schema, err) && pg_runf(pg, err, "CREATE EXTENSION %s SCHEMA %s",
                                                   type->name, pg_identifier(pg, schema)))
            return true;
        error_context(err, "the target lacks type \"%s\"", type->display);
        error_hint(err, "Run CREATE EXTENSION %s in the target, as a role that may.", type->name);
        return false;
    }
    return fail_missing(type, err);
}

static bool provide(Pg *pg, const NamedType *type, const PresentType *present, TypePolicy policy,
                    Error *err)
{
    if (!present->name && policy == TYPES_FIXED)
        return fail_missing(type, err);
    if (type->kind == NAMED_ENUM)
        return provide_enum(pg, type, present, policy, err);
    if (type->kind == NAMED_DOMAIN)
        return provide_domain(pg, type, present, policy, err);
    return present->name || create_extension(pg, type, err);
}

const char *named_type_provide(Pg *pg, const NamedType *type, TypePolicy policy, Error *err)
{
    PresentType present;
    if (!find_type(pg, type, &present, err) || !provide(pg, type, &present, policy, err) ||
        (!present.name && !find_type(pg, type, &present, err)))
        return NULL;
    if (!present.name)
        fail_missing(type, err);
    return present.name;
}

bool named_type_drop_replaced(Pg *pg, Error *err)
{
    static const char sql[] =
        "SELECT string_agg(format('DROP TYPE %s', t.oid::regtype), ';') AS drops FROM pg_type t "
        "WHERE typname = '" REPLACED_PREFIX "' || t.oid AND pg_has_role(typowner, 'USAGE')"
        "  AND NOT EXISTS (SELECT FROM pg_depend WHERE refclassid = 'pg_type'::regclass"
        "    AND refobjid IN (t.oid, typarray) AND deptype <> 'i')";
    if (!pg_run(pg, sql, err))
        return false;
    const char *drops = pg_text(pg, 0, "drops");
    return !drops || pg_run(pg, drops, err);
}
