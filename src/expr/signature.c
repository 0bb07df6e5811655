/*
 * Handles polymorphic signatures (see function.h): whether arguments suit one, and which argument
 * and result types it then has.
 */
#include "expr_internal.h"
#include "freshet/types/named.h"

/* What ARG_ELEMENT and ARG_COMMON stand for in one call; TYPE_UNKNOWN if no argument says. */
typedef struct MarkerTypes {
    TypeId element;
    TypeId common;
} MarkerTypes;

/*
 * Finds the type that an argument implies for the marker in `want`. Returns false if it cannot be
 * passed.
 */
static bool implied_type(TypeId have, TypeId want, TypeId *out)
{
    *out = type_is_array(want) ? ELEMENT_OF(have) : have;
    if (type_is_array(want))
        return have == TYPE_UNKNOWN || type_is_array(have);
    return !type_is_array(have) || (want != ARG_NONARRAY && want != ARG_AS_TEXT);
}

static bool is_element_marker(TypeId want)
{
    return want == ARG_ELEMENT || want == ARG_NONARRAY || want == ARG_ARRAY;
}

static bool bind_markers(const Overload *signature, const TypeId *types, size_t count,
                         MarkerTypes *out)
{
    *out = (MarkerTypes){ TYPE_UNKNOWN, TYPE_UNKNOWN };
    for (size_t i = 0; i < count; i++) {
        TypeId want = candidate_arg_type(signature, i);
        TypeId implied;
        if (!arg_is_polymorphic(want) || types[i] == TYPE_UNKNOWN)
            continue;
        if (!implied_type(types[i], want, &implied))
            return false;
        if (ELEMENT_OF(want) == ARG_COMMON && !common_type_widen(&out->common, implied))
            return false;
        if (is_element_marker(want)) {
            if (out->element != TYPE_UNKNOWN && out->element != implied)
                return false;
            out->element = implied;
        }
    }
    if (out->common == TYPE_UNKNOWN)
        out->common = TYPE_TEXT;
    return true;
}

/* Returns `want`, with its marker replaced by the type that it stands for. */
static TypeId substitute(const MarkerTypes *binding, TypeId want)
{
    if (!is_element_marker(want) && ELEMENT_OF(want) != ARG_COMMON)
        return want;
    TypeId bound = is_element_marker(want) ? binding->element : binding->common;
    return type_is_array(want) && bound != TYPE_UNKNOWN ? ARRAY_OF(bound) : bound;
}

bool signature_accepts(const Overload *signature, const TypeId *types, size_t count)
{
    MarkerTypes binding;
    if (!bind_markers(signature, types, count, &binding))
        return false;
    for (size_t i = 0; i < count; i++) {
        if (!can_coerce(types[i], substitute(&binding, candidate_arg_type(signature, i)),
                        CAST_IMPLICIT))
            return false;
    }
    return true;
}

TypeId *args_types(Arena *arena, const Expr *const *args, size_t count)
{
    TypeId *types = ARENA_NEW(arena, TypeId, count);
    for (size_t i = 0; i < count; i++)
        types[i] = args[i]->type.id;
    return types;
}

bool signature_convert(ExprContext *cx, const Overload *signature, const Expr **args, size_t count)
{
    MarkerTypes binding;
    bind_markers(signature, args_types(cx->arena, args, count), count, &binding);
    for (size_t i = 0; i < count; i++) {
        TypeId want = substitute(&binding, candidate_arg_type(signature, i));
        if (want == TYPE_UNKNOWN)
            return error_set(cx->err, SQLSTATE_DATATYPE_MISMATCH,
                             "could not determine polymorphic type because input has type unknown");
        args[i] = coerce(cx, args[i], type_among(want, args, count));
        if (!args[i])
            return false;
    }
    return true;
}

Type signature_result(const Overload *signature, TypeId result, const Type *args, size_t count)
{
    Type type = type_of(result);
    for (size_t i = 0; i < count; i++) {
        TypeId want = candidate_arg_type(signature, i);
        TypeId have = args[i].id;
        bool same_marker = is_element_marker(result)
                               ? is_element_marker(want)
                               : arg_is_polymorphic(want) && ELEMENT_OF(want) == ELEMENT_OF(result);
        if (same_marker) {
            TypeId bound = type_is_array(want) ? ELEMENT_OF(have) : have;
            type.id = type_is_array(result) ? ARRAY_OF(bound) : bound;
            type.collation = args[i].collation;
            type.named = is_element_marker(result) ? named_of_elements(args[i].named)
                                                   : type_base(args[i]).named;
            return type;
        }
        if (have == result)
            type.named = type_base(args[i]).named;
        if (!type.collation && type_is_collatable(result))
            type.collation = args[i].collation;
    }
    return type;
}
