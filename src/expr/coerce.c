/* Decides which types convert to which, and finds the common type of several expressions. */
#include "expr_internal.h"
#include "freshet/types/named.h"

static const struct {
    TypeCategory category;
    bool preferred;
} traits[TYPE_COUNT] = {
    [TYPE_BOOL] = { CATEGORY_BOOLEAN, true },
    [TYPE_INT2] = { CATEGORY_NUMBER, false },
    [TYPE_INT4] = { CATEGORY_NUMBER, false },
    [TYPE_INT8] = { CATEGORY_NUMBER, false },
    [TYPE_FLOAT4] = { CATEGORY_NUMBER, false },
    [TYPE_FLOAT8] = { CATEGORY_NUMBER, true },
    [TYPE_NUMERIC] = { CATEGORY_NUMBER, false },
    [TYPE_TEXT] = { CATEGORY_STRING, true },
    [TYPE_VARCHAR] = { CATEGORY_STRING, false },
    [TYPE_BPCHAR] = { CATEGORY_STRING, false },
    [TYPE_BYTEA] = { CATEGORY_OTHER, false },
    [TYPE_DATE] = { CATEGORY_DATETIME, false },
    [TYPE_TIME] = { CATEGORY_DATETIME, false },
    [TYPE_TIMESTAMP] = { CATEGORY_DATETIME, false },
    [TYPE_TIMESTAMPTZ] = { CATEGORY_DATETIME, true },
    [TYPE_INTERVAL] = { CATEGORY_TIMESPAN, true },
    [TYPE_UUID] = { CATEGORY_OTHER, false },
    [TYPE_JSON] = { CATEGORY_OTHER, false },
    [TYPE_JSONB] = { CATEGORY_OTHER, false },
    [TYPE_TIMETZ] = { CATEGORY_DATETIME, false },
    [TYPE_MONEY] = { CATEGORY_NUMBER, false },
    [TYPE_INET] = { CATEGORY_NETWORK, true },
    [TYPE_CIDR] = { CATEGORY_NETWORK, false },
    [TYPE_BIT] = { CATEGORY_BITS, false },
    [TYPE_VARBIT] = { CATEGORY_BITS, true },
    [TYPE_CITEXT] = { CATEGORY_STRING, false },
    [TYPE_ENUM] = { CATEGORY_ENUM, false },
    [TYPE_CARRIED] = { CATEGORY_OTHER, false },
};

TypeCategory type_category(TypeId id)
{
    if (type_is_array(id) && !arg_is_polymorphic(id))
        return CATEGORY_ARRAY;
    return id < TYPE_COUNT ? traits[id].category : CATEGORY_NONE;
}

bool type_is_preferred(TypeId id)
{
    return id < TYPE_COUNT && traits[id].preferred;
}

bool can_coerce(TypeId from, TypeId to, CastKind kind)
{
    if (from == to || from == TYPE_UNKNOWN || arg_is_polymorphic(to))
        return true;
    if (type_is_array(from) && type_is_array(to))
        return can_coerce(ELEMENT_OF(from), ELEMENT_OF(to), kind);
    const Function *cast = cast_find(from, to);
    if (!cast)
        return false;
    return kind == CAST_EXPLICIT || (cast->flags & FN_IMPLICIT) ||
           (kind == CAST_ASSIGNMENT && (cast->flags & FN_ASSIGNMENT));
}

/*
 * Parses a literal as `type`. Only an interval is parsed with its modifier, which gives a bare
 * number its unit.
 */
static const Expr *read_literal(ExprContext *cx, const Expr *arg, Type type)
{
    Value literal = arg->value;
    if (ELEMENT_OF(type.id) != TYPE_INTERVAL)
        type.mod = -1;
    Value value = VALUE_NULL;
    if (!literal.null &&
        !value_parse(type, value_bytes(literal), cx->zone, cx->arena, &value, cx->err))
        return NULL;
    return node_const_for(cx, arg, type, value);
}

static const Expr *apply_cast(ExprContext *cx, const Expr *arg, Type type)
{
    TypeId from = ELEMENT_OF(arg->type.id);
    const Function *of_element = cast_find(from, ELEMENT_OF(type.id));
    if (of_element && (of_element->flags & FN_UNSUPPORTED)) {
        fail_two_types(cx->err, SQLSTATE_FEATURE_NOT_SUPPORTED, "unsupported cast from type ",
                       arg->type, " to ", type);
        return NULL;
    }
    /* An integer becomes as many bits as the modifier says. */
    if (ELEMENT_OF(type.id) != TYPE_BIT || type_category(from) != CATEGORY_NUMBER)
        type.mod = -1;
    return node_call(cx, cast_find(arg->type.id, type.id), type_base(type), &arg, 1);
}

static const Expr *change_type(ExprContext *cx, const Expr *arg, Type type, CastKind kind)
{
    TypeId from = arg->type.id;
    if (!check_carried_conversion(arg, type, cx->err))
        return NULL;
    if (type_same(arg->type, type))
        return arg;
    type = expr_use_type(cx, type);
    if (from == TYPE_UNKNOWN && arg->kind == EXPR_CONST)
        return read_literal(cx, arg, type);
    if (from != type.id && can_coerce(from, type.id, kind))
        return apply_cast(cx, arg, type);
    fail_two_types(cx->err, SQLSTATE_CANNOT_COERCE, "cannot cast type ", arg->type, " to ", type);
    return NULL;
}

const Expr *expr_cast(ExprContext *cx, const Expr *arg, Type type, CastKind kind)
{
    if (kind == CAST_EXPLICIT && !check_domain_cast(arg, type, cx->err))
        return NULL;
    arg = change_type(cx, arg, type, kind);
    type = expr_use_type(cx, type);
    if (!arg || (arg->type.mod == type.mod && named_equal(arg->type.named, type.named)))
        return arg;
    const Function *fit = type.mod < 0 || type.mod == arg->type.mod ? &cast_relabel
                          : kind == CAST_EXPLICIT                   ? &cast_typmod_explicit
                                                                    : &cast_typmod_assigned;
    return node_call(cx, fit, type, &arg, 1);
}

const Expr *coerce(ExprContext *cx, const Expr *arg, Type to)
{
    if (to.id == ARG_AS_TEXT || (to.id == ARG_ANY && arg->type.id == TYPE_UNKNOWN))
        return change_type(cx, arg, type_of(TYPE_TEXT), CAST_EXPLICIT);
    return arg_is_polymorphic(to.id) ? arg : change_type(cx, arg, to, CAST_IMPLICIT);
}

const Expr *expr_condition(ExprContext *cx, const Expr *arg, const char *clause)
{
    if (can_coerce(arg->type.id, TYPE_BOOL, CAST_IMPLICIT) || type_is_carried(arg->type.id))
        return coerce(cx, arg, type_of(TYPE_BOOL));
    error_fill(cx->err, SQLSTATE_DATATYPE_MISMATCH,
               "argument of %s must be type boolean, not type %s", clause, type_name(arg->type.id));
    return NULL;
}

bool common_type_widen(TypeId *common, TypeId next)
{
    if (next == TYPE_UNKNOWN || next == *common)
        return true;
    if (*common != TYPE_UNKNOWN && type_category(next) != type_category(*common))
        return false;
    if (*common == TYPE_UNKNOWN ||
        (!type_is_preferred(*common) && can_coerce(*common, next, CAST_IMPLICIT) &&
         !can_coerce(next, *common, CAST_IMPLICIT)))
        *common = next;
    return true;
}

/* A domain is the common type only if all the expressions have it. */
static bool name_common_type(const Expr **args, size_t count, const char *construct, Type *common,
                             Error *err)
{
    *common = type_among(common->id, args, count);
    bool all_alike = true;
    for (size_t i = 0; i < count; i++) {
        Type type = args[i]->type;
        if (type.id == common->id && !type_same(type, *common)) {
            fail_two_types(err, SQLSTATE_CANNOT_COERCE, "could not convert type ", type, " to ",
                           *common);
            error_context(err, "%s", construct);
            return false;
        }
        all_alike &= type.id == common->id && named_equal(type.named, args[0]->type.named);
    }
    if (all_alike)
        common->named = args[0]->type.named;
    return true;
}

static bool check_carried_alike(const Expr **args, size_t count, Error *err)
{
    for (size_t i = 0; i < count; i++) {
        for (size_t n = 0; type_is_carried(args[i]->type.id) && n < count; n++) {
            if (!check_carried_conversion(args[n], args[i]->type, err))
                return false;
        }
    }
    return true;
}

bool common_type(const Expr **args, size_t count, const char *construct, Type *out, Error *err)
{
    if (!check_carried_alike(args, count, err))
        return false;
    TypeId common = TYPE_UNKNOWN;
    for (size_t i = 0; i < count; i++) {
        TypeId next = args[i]->type.id;
        if (!common_type_widen(&common, next))
            return error_set(err, SQLSTATE_DATATYPE_MISMATCH,
                             "%s types %s and %s cannot be matched", construct, type_name(common),
                             type_name(next));
    }
    *out = type_of(common == TYPE_UNKNOWN ? TYPE_TEXT : common);
    for (size_t i = 0; i < count; i++) {
        if (!can_coerce(args[i]->type.id, out->id, CAST_IMPLICIT))
            return error_set(err, SQLSTATE_CANNOT_COERCE, "%s could not convert type %s to %s",
                             strcmp(construct, "CASE") == 0 ? "CASE/WHEN" : construct,
                             type_name(args[i]->type.id), type_name(out->id));
    }
    return name_common_type(args, count, construct, out, err);
}

bool coerce_to_common(ExprContext *cx, const Expr **args, size_t count, const char *construct,
                      Type *out)
{
    Type common;
    if (!common_type(args, count, construct, &common, cx->err))
        return false;
    *out = common;
    for (size_t i = 0; i < count; i++) {
        args[i] = coerce(cx, args[i], common);
        if (!args[i])
            return false;
        out->mod = i == 0 || args[i]->type.mod == out->mod ? args[i]->type.mod : -1;
    }
    return true;
}

static size_t first_mismatch(const Expr **exprs, size_t count)
{
    TypeId common = TYPE_UNKNOWN;
    for (size_t i = 0; i < count; i++) {
        if (!common_type_widen(&common, exprs[i]->type.id))
            return i;
    }
    size_t i = 0;
    while (i + 1 < count && can_coerce(exprs[i]->type.id, common, CAST_IMPLICIT))
        i++;
    return i;
}

bool expr_common_type(const Expr **exprs, size_t count, const char *construct, Type *out,
                      size_t *mismatch_index, Error *err)
{
    Expr combined = { .arg_count = count };
    if (!common_type(exprs, count, construct, &combined.type, err)) {
        *mismatch_index = first_mismatch(exprs, count);
        return false;
    }
    combined.type.mod = exprs[0]->type.mod;
    for (size_t i = 0; i < count; i++) {
        if (exprs[i]->type.id != combined.type.id || exprs[i]->type.mod != combined.type.mod)
            combined.type.mod = -1;
    }
    *mismatch_index = count - 1;
    bool agreed = collation_derive(&combined, exprs, err);
    *out = combined.type;
    return agreed;
}
