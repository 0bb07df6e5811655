/*
 * Implements casts. A pair of types with a direct conversion has a row here, and the other pairs
 * convert through text.
 */
#include <math.h>

#include "expr/expr_internal.h"
#include "family.h"
#include "freshet/types/array.h"
#include "freshet/types/jsonb.h"
#include "freshet/types/named.h"
#include "freshet/types/numeric.h"

static TypeId target(const FunctionCall *call)
{
    return call->expr->type.id;
}

static bool int_to_int(FunctionCall *call, const Value *args, Value *out)
{
    int64_t i = args[0].i;
    if (i != (target(call) == TYPE_INT2 ? (int16_t)i : (int32_t)i))
        return fail_integer_range(call->err, target(call));
    return result_int(out, i);
}

static bool int_to_float(FunctionCall *call, const Value *args, Value *out)
{
    return result_float(out, target(call) == TYPE_FLOAT4 ? (float)args[0].i : (double)args[0].i);
}

static bool int_to_numeric(FunctionCall *call, const Value *args, Value *out)
{
    (void)call;
    *out = numeric_small(args[0].i, 0);
    return true;
}

static bool int_to_bool(FunctionCall *call, const Value *args, Value *out)
{
    (void)call;
    return result_int(out, args[0].i != 0);
}

static bool float_to_int(FunctionCall *call, const Value *args, Value *out)
{
    TypeId type = target(call);
    double limit = type == TYPE_INT2 ? 0x1p15 : type == TYPE_INT4 ? 0x1p31 : 0x1p63;
    double rounded = rint(args[0].f);
    if (isnan(rounded) || rounded < -limit || rounded >= limit)
        return fail_integer_range(call->err, type);
    return result_int(out, (int64_t)rounded);
}

static bool double_to_real(FunctionCall *call, const Value *args, Value *out)
{
    float real = (float)args[0].f;
    if (isinf(real) && !isinf(args[0].f))
        return fail_float_range(call->err, "overflow");
    if (real == 0 && args[0].f != 0)
        return fail_float_range(call->err, "underflow");
    return result_float(out, real);
}

static bool float_to_numeric(FunctionCall *call, const Value *args, Value *out)
{
    *out = numeric_from_float(call_arg_type(call, 0), args[0].f, call->arena);
    return true;
}

static bool decimal_to_int(FunctionCall *call, const Value *args, Value *out)
{
    int64_t i;
    return numeric_to_int(target(call), args[0], &i, call->err) && result_int(out, i);
}

static bool decimal_to_float(FunctionCall *call, const Value *args, Value *out)
{
    double f;
    return numeric_to_float(target(call), args[0], &f, call->err) && result_float(out, f);
}

static bool bool_to_text(FunctionCall *call, const Value *args, Value *out)
{
    (void)call;
    return result_bytes(out, bytes_str(args[0].i ? "true" : "false"));
}

static bool unpad(FunctionCall *call, const Value *args, Value *out)
{
    (void)call;
    return result_bytes(out, text_unpadded(value_bytes(args[0])));
}

static bool date_to_timestamp(FunctionCall *call, const Value *args, Value *out)
{
    const Zone *zone = target(call) == TYPE_TIMESTAMPTZ ? call->zone : NULL;
    int64_t us;
    return date_to_midnight(args[0].i, zone, &us, call->err) && result_int(out, us);
}

static int64_t wall_clock(const FunctionCall *call, int64_t us)
{
    return call_arg_type(call, 0) == TYPE_TIMESTAMPTZ ? time_to_local(call->zone, us) : us;
}

static bool timestamp_to_date(FunctionCall *call, const Value *args, Value *out)
{
    if (!timestamp_is_finite(args[0].i))
        return result_int(out, args[0].i < 0 ? DATE_MINUS_INFINITY : DATE_INFINITY);
    return result_int(out, floor_divide(wall_clock(call, args[0].i), US_PER_DAY));
}

static bool timestamp_to_time(FunctionCall *call, const Value *args, Value *out)
{
    if (timestamp_is_finite(args[0].i))
        return result_int(out, floor_modulo(wall_clock(call, args[0].i), US_PER_DAY));
    *out = VALUE_NULL;
    return true;
}

static bool change_zone(FunctionCall *call, const Value *args, Value *out)
{
    int64_t us = args[0].i;
    if (!timestamp_is_finite(us))
        return result_int(out, us);
    us = target(call) == TYPE_TIMESTAMP ? time_to_local(call->zone, us)
                                        : time_to_utc(call->zone, us);
    return result_timestamp(call, out, us);
}

static bool time_to_interval(FunctionCall *call, const Value *args, Value *out)
{
    *out = value_of_interval(call->arena, (Interval){ .us = args[0].i });
    return true;
}

static bool interval_to_time(FunctionCall *call, const Value *args, Value *out)
{
    (void)call;
    return result_int(out, floor_modulo(value_interval(args[0]).us, US_PER_DAY));
}

static bool jsonb_to_scalar(FunctionCall *call, const Value *args, Value *out)
{
    TypeId type = target(call);
    JsonbKind kind = jsonb_kind(value_bytes(args[0]));
    if (kind != (type == TYPE_BOOL ? JSONB_BOOLEAN : JSONB_NUMBER))
        return error_set(call->err, SQLSTATE_INVALID_PARAMETER, "cannot cast jsonb %s to type %s",
                         kind == JSONB_NUMBER ? "numeric" : jsonb_kind_name(kind), type_name(type));
    Value scalar = *out = jsonb_scalar(value_bytes(args[0]));
    if (type == TYPE_FLOAT4 || type == TYPE_FLOAT8)
        return decimal_to_float(call, &scalar, out);
    return type == TYPE_BOOL || type == TYPE_NUMERIC || decimal_to_int(call, &scalar, out);
}

static bool to_text(FunctionCall *call, const Value *args, Value *out)
{
    if (!call_check_printable(call, args, 0))
        return false;
    call->scratch.len = 0;
    value_format(call->expr->args[0]->type, args[0], call->zone, &call->scratch);
    return result_bytes(out, arena_copy(call->arena, buf_bytes(&call->scratch)));
}

static bool from_text(FunctionCall *call, const Value *args, Value *out)
{
    Type type = call->expr->type;
    Bytes text = value_bytes(args[0]);
    /* Literals and events may have a label that was renamed, but a row's text may not. */
    return (type.id != TYPE_ENUM || enum_check_label(type_definition(type), text, call->err)) &&
           value_parse(type, text, call->zone, call->arena, out, call->err);
}

/*
 * Applies the type's modifier. The variant says whether the cast is explicit, which lets it
 * truncate text.
 */
static bool apply_typmod(FunctionCall *call, const Value *args, Value *out)
{
    *out = args[0];
    return value_apply_typmod(call->expr->type, call->variant, call->arena, out, call->err);
}

/*
 * Builds a node that describes the cast of one element. It is passed to that cast's `eval`, and
 * never to the evaluator.
 */
static const void *prepare_element_cast(const Expr *call, Arena *arena)
{
    Expr *nodes = ARENA_NEW(arena, Expr, 2);
    const Expr *element = &nodes[1];
    nodes[1] = (Expr){ .kind = EXPR_COLUMN, .type = type_element(call->args[0]->type) };
    nodes[0] = (Expr){ .kind = EXPR_CALL,
                       .type = type_element(call->type),
                       .args = args_copy(arena, &element, 1),
                       .arg_count = 1,
                       .function = cast_find(element->type.id, ELEMENT_OF(call->type.id)) };
    return nodes;
}

static bool each_element(FunctionCall *call, const Value *args, Value *out)
{
    enum { ELEMENT_BYTES = 1 << 20 }; /* of converted elements, which the builder has copied */

    const Expr *cast = call->expr->prepared;
    FunctionCall inner = { .expr = cast,
                           .variant = cast->function->variant,
                           .zone = call->zone,
                           .arena = &call->cache,
                           .err = call->err };
    ArrayBuilder builder = array_builder(call->expr->type, &call->scratch);
    ArrayReader in = array_read(call->expr->args[0]->type, args[0]);
    bool ok = true;
    for (Value element; ok && array_next(&in, &element);) {
        Value converted = element;
        if (!element.null && cast->function->eval)
            ok = cast->function->eval(&inner, &element, &converted);
        array_add(&builder, ok ? converted : VALUE_NULL);
        ok = ok && array_check_bytes(call->scratch.len, call->err) &&
             function_count_work(call, (size_t)converted.len + 1);
        if (call->cache.size > ELEMENT_BYTES && !inner.memo)
            arena_reset(&call->cache);
    }
    buf_free(&inner.scratch);
    return ok && array_finish_shaped(&builder, &in.shape, call->arena, out, call->err);
}

#define CAST(from, to, eval, more_flags)                                                           \
    UNARY("cast", from, to, eval, .flags = FN_CAST | (more_flags))
#define IMPLICIT(from, to, eval) CAST(from, to, eval, FN_IMPLICIT)
#define ASSIGNED(from, to, eval) CAST(from, to, eval, FN_ASSIGNMENT)
#define UNCHANGED(from, to) CAST(from, to, NULL, FN_IMPLICIT | FN_IDENTITY)

const Function cast_relabel = UNCHANGED(ARG_ANY, ARG_ANY);
const Function cast_to_text = ASSIGNED(ARG_ANY, ARG_ANY, to_text);
const Function cast_from_text = CAST(ARG_ANY, ARG_ANY, from_text, 0);
const Function cast_elements = UNARY("cast", ARG_ANY, ARG_ANY, each_element, .flags = FN_CAST,
                                     .prepare = prepare_element_cast);
const Function cast_typmod_assigned = ASSIGNED(ARG_ANY, ARG_ANY, apply_typmod);
const Function cast_typmod_explicit =
    UNARY("cast", ARG_ANY, ARG_ANY, apply_typmod, .variant = true, .flags = FN_CAST);

#define INTEGER(type)                                                                              \
    IMPLICIT(type, TYPE_FLOAT4, int_to_float), IMPLICIT(type, TYPE_FLOAT8, int_to_float),          \
        IMPLICIT(type, TYPE_NUMERIC, int_to_numeric), ASSIGNED(TYPE_FLOAT4, type, float_to_int),   \
        ASSIGNED(TYPE_FLOAT8, type, float_to_int), ASSIGNED(TYPE_NUMERIC, type, decimal_to_int)

#define WIDENING(narrow, wide) UNCHANGED(narrow, wide), ASSIGNED(wide, narrow, int_to_int)

#define TIMESTAMP(type)                                                                            \
    IMPLICIT(TYPE_DATE, type, date_to_timestamp), ASSIGNED(type, TYPE_DATE, timestamp_to_date),    \
        UNARY("cast", type, TYPE_TIME, timestamp_to_time, .flags = FN_CAST | FN_ASSIGNMENT,        \
              .nulls = NULLS_STRICT_OR_MORE)

static const Function rows[] = {
    INTEGER(TYPE_INT2),
    INTEGER(TYPE_INT4),
    INTEGER(TYPE_INT8),
    WIDENING(TYPE_INT2, TYPE_INT4),
    WIDENING(TYPE_INT2, TYPE_INT8),
    WIDENING(TYPE_INT4, TYPE_INT8),
    UNCHANGED(TYPE_FLOAT4, TYPE_FLOAT8),
    ASSIGNED(TYPE_FLOAT8, TYPE_FLOAT4, double_to_real),
    ASSIGNED(TYPE_FLOAT4, TYPE_NUMERIC, float_to_numeric),
    ASSIGNED(TYPE_FLOAT8, TYPE_NUMERIC, float_to_numeric),
    IMPLICIT(TYPE_NUMERIC, TYPE_FLOAT4, decimal_to_float),
    IMPLICIT(TYPE_NUMERIC, TYPE_FLOAT8, decimal_to_float),

    CAST(TYPE_INT4, TYPE_BOOL, int_to_bool, 0),
    CAST(TYPE_BOOL, TYPE_INT4, NULL, FN_IDENTITY),
    ASSIGNED(TYPE_BOOL, TYPE_TEXT, bool_to_text),
    ASSIGNED(TYPE_BOOL, TYPE_VARCHAR, bool_to_text),
    ASSIGNED(TYPE_BOOL, TYPE_BPCHAR, bool_to_text),

    UNCHANGED(TYPE_TEXT, TYPE_VARCHAR),
    UNCHANGED(TYPE_TEXT, TYPE_BPCHAR),
    UNCHANGED(TYPE_VARCHAR, TYPE_TEXT),
    UNCHANGED(TYPE_VARCHAR, TYPE_BPCHAR),
    IMPLICIT(TYPE_BPCHAR, TYPE_TEXT, unpad),
    IMPLICIT(TYPE_BPCHAR, TYPE_VARCHAR, unpad),

    TIMESTAMP(TYPE_TIMESTAMP),
    TIMESTAMP(TYPE_TIMESTAMPTZ),
    IMPLICIT(TYPE_TIMESTAMP, TYPE_TIMESTAMPTZ, change_zone),
    ASSIGNED(TYPE_TIMESTAMPTZ, TYPE_TIMESTAMP, change_zone),
    IMPLICIT(TYPE_TIME, TYPE_INTERVAL, time_to_interval),
    ASSIGNED(TYPE_INTERVAL, TYPE_TIME, interval_to_time),

    ASSIGNED(TYPE_TIMETZ, TYPE_TIME, cast_timetz_to_time),
    UNARY("cast", TYPE_TIMESTAMPTZ, TYPE_TIMETZ, cast_timestamp_to_timetz,
          .flags = FN_CAST | FN_ASSIGNMENT, .nulls = NULLS_STRICT_OR_MORE),
    /* This uses the offset that the time zone has today. */
    CAST(TYPE_TIME, TYPE_TIMETZ, NULL, FN_IMPLICIT | FN_UNSUPPORTED),

    ASSIGNED(TYPE_INT4, TYPE_MONEY, cast_to_money),
    ASSIGNED(TYPE_INT8, TYPE_MONEY, cast_to_money),
    ASSIGNED(TYPE_NUMERIC, TYPE_MONEY, cast_to_money),
    ASSIGNED(TYPE_MONEY, TYPE_NUMERIC, cast_from_money),

    UNCHANGED(TYPE_CIDR, TYPE_INET),
    ASSIGNED(TYPE_INET, TYPE_CIDR, cast_to_cidr),
    ASSIGNED(TYPE_INET, TYPE_TEXT, cast_network_to_text),
    ASSIGNED(TYPE_INET, TYPE_VARCHAR, cast_network_to_text),
    ASSIGNED(TYPE_INET, TYPE_BPCHAR, cast_network_to_text),
    ASSIGNED(TYPE_INET, TYPE_CITEXT, cast_network_to_text),

    UNCHANGED(TYPE_BIT, TYPE_VARBIT),
    UNCHANGED(TYPE_VARBIT, TYPE_BIT),
    CAST(TYPE_INT4, TYPE_BIT, cast_integer_to_bits, 0),
    CAST(TYPE_INT8, TYPE_BIT, cast_integer_to_bits, 0),
    CAST(TYPE_BIT, TYPE_INT4, cast_bits_to_integer, 0),
    CAST(TYPE_BIT, TYPE_INT8, cast_bits_to_integer, 0),

    UNCHANGED(TYPE_CITEXT, TYPE_TEXT),
    UNCHANGED(TYPE_CITEXT, TYPE_VARCHAR),
    ASSIGNED(TYPE_BPCHAR, TYPE_CITEXT, unpad),
    ASSIGNED(TYPE_BOOL, TYPE_CITEXT, bool_to_text),

    ASSIGNED(TYPE_JSON, TYPE_JSONB, from_text),
    ASSIGNED(TYPE_JSONB, TYPE_JSON, to_text),
    CAST(TYPE_JSONB, TYPE_BOOL, jsonb_to_scalar, 0),
    CAST(TYPE_JSONB, TYPE_INT2, jsonb_to_scalar, 0),
    CAST(TYPE_JSONB, TYPE_INT4, jsonb_to_scalar, 0),
    CAST(TYPE_JSONB, TYPE_INT8, jsonb_to_scalar, 0),
    CAST(TYPE_JSONB, TYPE_FLOAT4, jsonb_to_scalar, 0),
    CAST(TYPE_JSONB, TYPE_FLOAT8, jsonb_to_scalar, 0),
    CAST(TYPE_JSONB, TYPE_NUMERIC, jsonb_to_scalar, 0),
};

const FunctionFamily cast_family = { rows, COUNT_OF(rows) };
