/*
 * Overloads are chosen by type ids, which do not tell one enum, domain or carried type from
 * another. These functions supply what the ids leave out.
 */
#include "expr_internal.h"
#include "freshet/types/named.h"

bool check_not_carried(const Expr *const *args, size_t count, Error *err)
{
    for (size_t i = 0; i < count; i++) {
        if (type_is_carried(args[i]->type.id))
            return type_refuse_carried(args[i]->type, err);
    }
    return true;
}

Type type_among(TypeId id, const Expr *const *args, size_t count)
{
    Type type = type_of(id);
    for (size_t i = 0; i < count && !type.named; i++) {
        if (ELEMENT_OF(args[i]->type.id) == ELEMENT_OF(id))
            type.named = type_base(args[i]->type).named;
    }
    return type;
}

Type expr_use_type(ExprContext *cx, Type type)
{
    return ELEMENT_OF(type.id) == TYPE_CITEXT
               ? type_with_folding(cx->arena, type, expr_use_collation(cx, NULL))
               : type;
}

bool named_equal(const NamedType *a, const NamedType *b)
{
    return a == b || (a && b && strcmp(a->display, b->display) == 0 &&
                      strcmp(a->modifiers, b->modifiers) == 0);
}

bool fail_two_types(Error *err, const char *sqlstate, const char *before, Type a,
                    const char *between, Type b)
{
    Buf text = { 0 };
    buf_put_str(&text, before);
    type_put_name(a, &text);
    buf_put_str(&text, between);
    type_put_name(b, &text);
    error_fill(err, sqlstate, "%s", buf_str(&text));
    buf_free(&text);
    return false;
}

bool check_carried_conversion(const Expr *arg, Type type, Error *err)
{
    if (!type_is_carried(arg->type.id) && !type_is_carried(type.id))
        return true;
    return is_null_literal(arg) ||
           (arg->type.id == type.id &&
            named_equal(type_definition(arg->type), type_definition(type))) ||
           type_refuse_carried(type_is_carried(type.id) ? type : arg->type, err);
}

bool check_domain_cast(const Expr *arg, Type type, Error *err)
{
    const NamedType *domain = type.named;
    if (!domain || domain->kind != NAMED_DOMAIN || !(domain->constrained || type.collation) ||
        named_equal(arg->type.named, domain))
        return true;
    return error_set(err, SQLSTATE_FEATURE_NOT_SUPPORTED,
                     "a cast to domain %s, which has %s, is not supported", domain->display,
                     domain->constrained ? "constraints" : "a collation");
}
