/* Chooses the types of columns in the target, and has them created at the right time. */
#include "named_type.h"
#include "sink/catalog/catalog.h"

#define STAND_IN "refcursor"
#define STAND_IN_HINT                                                                              \
    "The target lacks the column's type, or has another type of its name. Create the type or its " \
    "extension there."

/* Only the type's own code can check its modifiers, and knows how they are printed. */
static const char *with_modifiers(Pg *pg, const char *name, const char *modifiers, Error *err)
{
    if (!pg_runf(pg, err, "SELECT NULL::%s%s", name, modifiers))
        return NULL;
    const char *number = pg_number(pg, PQfmod(pg->result, 0));
    return PG_RUN(pg, "SELECT format_type($1::regtype, $2) AS name", err, name, number)
               ? pg_text(pg, 0, "name")
               : NULL;
}

const char *target_type_name(Pg *pg, Type type, TypePolicy policy, Error *err)
{
    if (type_is_standard(type)) {
        Buf text = { 0 };
        type_format(type, &text);
        const char *name = arena_string(&pg->arena, buf_bytes(&text));
        buf_free(&text);
        return name;
    }
    type = type_with_folding(&pg->arena, type, NULL); /* so that citext has a NamedType too */
    const char *name = named_type_provide(pg, type.named, policy, err);
    if (name && *type.named->modifiers)
        name = with_modifiers(pg, name, type.named->modifiers, err);
    bool has_brackets = type_is_array(type.id) && type_element(type).named == type.named;
    return name && has_brackets ? arena_printf(&pg->arena, "%s[]", name) : name;
}

/* Goes on after a statement that was refused. Fails if the error may pass by itself. */
static bool undo_attempt(Pg *pg, Error *err)
{
    if (target_error_is_transient(err) && !error_is(err, SQLSTATE_READ_ONLY))
        return false;
    error_clear(err);
    return pg_run(pg, "ROLLBACK TO type_attempt; RELEASE type_attempt", err);
}

static bool is_scalar_domain(Type type)
{
    return type.named && type.named->kind == NAMED_DOMAIN && !type_is_array_of_domain(type);
}

static const char *nullable_type_name(Pg *pg, Type type, TypePolicy policy, Error *err)
{
    const char *name = target_type_name(pg, type, policy, err);
    if (!name || !is_scalar_domain(type) ||
        pg_runf(pg, err, "SAVEPOINT type_attempt; SELECT NULL::%s; RELEASE type_attempt", name))
        return name;
    return undo_attempt(pg, err) ? nullable_type_name(pg, type.named->base, policy, err) : NULL;
}

const char *target_column_type(Pg *pg, const Column *column, TypePolicy policy, bool is_input,
                               Error *err)
{
    if (!is_input || type_is_standard(column->type)) {
        const char *name = (column->nullable ? nullable_type_name
                                             : target_type_name)(pg, column->type, policy, err);
        if (!name)
            error_context(err, "column \"%s\"", column->name);
        return name;
    }
    if (!pg_run(pg, "SAVEPOINT type_attempt", err))
        return NULL;
    const char *name = nullable_type_name(pg, column->type, policy, err);
    if (name)
        return pg_run(pg, "RELEASE type_attempt", err) ? name : NULL;
    return undo_attempt(pg, err) ? STAND_IN : NULL;
}

bool target_type_is_stand_in(const char *name)
{
    return strcmp(name, STAND_IN) == 0;
}

bool target_types_check_result(Pg *pg, const char *relation, Error *err)
{
    if (!PG_RUN(pg,
                "SELECT attname FROM pg_attribute WHERE attrelid = $1::regclass"
                "  AND atttypid = ANY ('{" STAND_IN "," STAND_IN "[]}'::regtype[]) ORDER BY attnum",
                err, relation))
        return false;
    if (!pg_rows(pg))
        return true;
    error_fill(err, SQLSTATE_UNDEFINED_OBJECT, "column \"%s\" cannot have its type in the target",
               pg_text(pg, 0, "attname"));
    error_hint(err, STAND_IN_HINT);
    return false;
}

bool target_types_explain(Error *err)
{
    if (strstr(err->message, STAND_IN)) {
        error_detail(err, "Here " STAND_IN " stands in for the type of a source's column.");
        error_hint(err, STAND_IN_HINT);
    }
    return false;
}

bool target_types_provide(Pg *pg, const TypeSet *types, TypePolicy policy, Error *err)
{
    for (size_t i = 0; types && i < types->count; i++) {
        if (!target_type_name(pg, types->types[i], policy, err))
            return false;
    }
    return true;
}

static bool commit_types(Pg *pg, const Schema *schema, bool is_input, const TypeSet *casts,
                         TypePolicy policy, Error *err)
{
    if (schema_is_standard(schema) && !(casts && casts->count))
        return true;
    bool ok = catalog_begin(pg, err) && (policy != TYPES_OWN || named_type_drop_replaced(pg, err));
    for (size_t i = 0; ok && i < schema->count; i++)
        ok = target_column_type(pg, &schema->columns[i], policy, is_input, err);
    return ok && target_types_provide(pg, casts, policy, err) && pg_run(pg, "COMMIT", err);
}

bool target_types_extend(Pg *pg, const Schema *inputs, const TypeSet *casts, Error *err)
{
    return commit_types(pg, inputs, true, casts, TYPES_EXTEND, err);
}

bool target_table_is_copy(const TargetTable *table)
{
    return strcmp(table->def->name.schema, "freshet_data") == 0;
}

bool target_types_install(Pg *pg, const TargetTable *table, Error *err)
{
    return commit_types(pg, table->schema, target_table_is_copy(table),
                        table->full ? table->full->types : NULL, TYPES_OWN, err);
}

bool target_types_find_operators(Pg *pg, Error *err)
{
    return pg_run(pg,
                  "SELECT pg_catalog.set_config('search_path', pg_catalog.concat_ws(', ',"
                  "  pg_catalog.current_setting('search_path'), "
                  "extnamespace::pg_catalog.regnamespace), true) "
                  "FROM pg_catalog.pg_extension WHERE extname OPERATOR(pg_catalog.=) 'citext'",
                  err);
}
