/* Reports the binder's errors, and names the SQL constructs that it does not support. */
#include "binder.h"
#include "freshet/types/collation.h"
#include "freshet/types/named.h"

typedef struct Construct {
    const char *key; /* a kind of node, or a field of one */
    const char *name;
} Construct;

static const Construct constructs[] = {
    { "CurrentOfExpr", "CURRENT OF" },
    { "DeleteStmt", "DELETE" },
    { "InsertStmt", "INSERT" },
    { "MergeStmt", "MERGE" },
    { "NamedArgExpr", "a named argument" },
    { "ParamRef", "a parameter" },
    { "RangeTableFunc", "XMLTABLE" },
    { "RangeTableSample", "TABLESAMPLE" },
    { "RowExpr", "a row constructor" },
    { "SetToDefault", "DEFAULT" },
    { "UpdateStmt", "UPDATE" },
    { "XmlExpr", "XML" },
    { "XmlSerialize", "XML" },
    { "catalogname", "a cross-database reference" },
    { "coldeflist", "a column definition list" },
    { "cycle_clause", "CYCLE" },
    { "func_variadic", "VARIADIC" },
    { "intoClause", "SELECT INTO" },
    { "is_rowsfrom", "ROWS FROM" },
    { "lockingClause", "FOR UPDATE or FOR SHARE" },
    { "search_clause", "SEARCH" },
    { "useOp", "ORDER BY with USING" },
};

static const char *construct_name(const char *key)
{
    for (size_t i = 0; i < COUNT_OF(constructs); i++) {
        if (strcmp(constructs[i].key, key) == 0)
            return constructs[i].name;
    }
    return key;
}

void *bind_fail(const Scope *scope, size_t position, const char *sqlstate, const char *format, ...)
{
    Buf message = { 0 };
    va_list args;
    va_start(args, format);
    buf_vprintf(&message, format, args);
    va_end(args);
    error_fill(scope->cx->err, sqlstate, "%s", buf_str(&message));
    scope->cx->err->position = position;
    buf_free(&message);
    return NULL;
}

void *bind_refuse(const Scope *scope, size_t position, const char *construct)
{
    return bind_fail(scope, position, SQLSTATE_FEATURE_NOT_SUPPORTED, "%s is not supported",
                     construct);
}

void *bind_refuse_node(const Scope *scope, const json_t *node)
{
    /* A join has no position of its own, and its left side is not what is refused. */
    const json_t *joined = json_object_get(node_as(node, "JoinExpr"), "rarg");
    size_t position = field_position(node_fields(node));
    return bind_refuse(scope, position ? position : node_start(joined ? joined : node),
                       construct_name(node_kind(node)));
}

static bool check_comparable(const Scope *scope, const Expr *expr, size_t position,
                             const char *needed)
{
    if (!collation_check(expr->type.collation, "string comparison", scope->cx->err)) {
        scope->cx->err->position = position;
        return false;
    }
    if (type_is_comparable(expr->type.id))
        return true;
    if (type_is_carried(expr->type.id)) {
        type_refuse_carried(expr->type, scope->cx->err);
        scope->cx->err->position = position;
        return false;
    }
    bind_fail(scope, position, SQLSTATE_UNDEFINED_FUNCTION,
              "could not identify an %s operator for type %s", needed, type_name(expr->type.id));
    error_hint(scope->cx->err, "Cast it to jsonb or to text.");
    return false;
}

bool bind_check_equality(const Scope *scope, const Expr *expr, size_t position)
{
    return check_comparable(scope, expr, position, "equality");
}

bool bind_check_ordering(const Scope *scope, const Expr *expr, size_t position)
{
    return check_comparable(scope, expr, position, "ordering");
}

static bool has_word(const char *words, const char *word)
{
    size_t len = strlen(word);
    for (const char *at = strstr(words, word); at; at = strstr(at + 1, word)) {
        if ((at == words || at[-1] == ' ') && (at[len] == ' ' || at[len] == '\0'))
            return true;
    }
    return false;
}

bool bind_only_fields(const Scope *scope, const json_t *fields, const char *known)
{
    json_t *object = (json_t *)fields; /* only read */
    for (void *at = json_object_iter(object); at; at = json_object_iter_next(object, at)) {
        const char *key = json_object_iter_key(at);
        if (strcmp(key, "location") == 0 || has_word(known, key))
            continue;
        size_t position = node_start(json_object_iter_value(at));
        bind_refuse(scope, position ? position : node_start(fields), construct_name(key));
        return false;
    }
    return true;
}
