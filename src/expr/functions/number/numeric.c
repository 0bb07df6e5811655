/* Defines the operators and functions of numeric. The arithmetic itself is in src/types/numeric. */
#include "freshet/types/numeric.h"
#include "expr/functions/family.h"

static bool add(FunctionCall *call, const Value *args, Value *out)
{
    return numeric_add(args[0], args[1], call->arena, out, call->err);
}

static bool subtract(FunctionCall *call, const Value *args, Value *out)
{
    return numeric_subtract(args[0], args[1], call->arena, out, call->err);
}

static bool multiply(FunctionCall *call, const Value *args, Value *out)
{
    return numeric_multiply(args[0], args[1], call->arena, out, call->err);
}

static bool divide(FunctionCall *call, const Value *args, Value *out)
{
    return numeric_divide(args[0], args[1], call->arena, out, call->err);
}

static bool modulo(FunctionCall *call, const Value *args, Value *out)
{
    return numeric_modulo(args[0], args[1], call->arena, out, call->err);
}

static bool negate(FunctionCall *call, const Value *args, Value *out)
{
    *out = numeric_negate(args[0], call->arena);
    return true;
}

static bool absolute(FunctionCall *call, const Value *args, Value *out)
{
    *out = numeric_sign(args[0]) < 0 ? numeric_negate(args[0], call->arena) : args[0];
    return true;
}

/* The variant is a Rounding. */
static bool round_to(FunctionCall *call, const Value *args, Value *out)
{
    int scale = call->expr->arg_count == 2 ? (int)args[1].i : 0;
    return numeric_round(args[0], scale, (Rounding)call->variant, call->arena, out, call->err);
}

static bool divide_whole(FunctionCall *call, const Value *args, Value *out)
{
    return numeric_divide_whole(args[0], args[1], call->arena, out, call->err);
}

static bool gcd(FunctionCall *call, const Value *args, Value *out)
{
    return numeric_gcd(args[0], args[1], call->arena, out, call->err);
}

static bool lcm(FunctionCall *call, const Value *args, Value *out)
{
    return numeric_lcm(args[0], args[1], call->arena, out, call->err);
}

static bool factorial(FunctionCall *call, const Value *args, Value *out)
{
    return numeric_factorial(args[0].i, call->arena, out, call->err);
}

static bool square_root(FunctionCall *call, const Value *args, Value *out)
{
    return numeric_sqrt(args[0], numeric_sqrt_scale(args[0]), call->arena, out, call->err);
}

static bool power(FunctionCall *call, const Value *args, Value *out)
{
    return numeric_power(args[0], args[1], call->arena, out, call->err);
}

static bool exponential(FunctionCall *call, const Value *args, Value *out)
{
    return numeric_exp(args[0], call->arena, out, call->err);
}

static bool natural_log(FunctionCall *call, const Value *args, Value *out)
{
    return numeric_ln(args[0], call->arena, out, call->err);
}

static bool common_log(FunctionCall *call, const Value *args, Value *out)
{
    return numeric_log(numeric_small(10, 0), args[0], call->arena, out, call->err);
}

static bool log_to_base(FunctionCall *call, const Value *args, Value *out)
{
    return numeric_log(args[0], args[1], call->arena, out, call->err);
}

static bool sign(FunctionCall *call, const Value *args, Value *out)
{
    (void)call;
    *out = args[0].form == NUMERIC_NAN ? args[0] : numeric_small(numeric_sign(args[0]), 0);
    return true;
}

static bool scale_of(FunctionCall *call, const Value *args, Value *out)
{
    (void)call;
    *out = numeric_is_finite(args[0]) ? value_int(args[0].scale) : VALUE_NULL;
    return true;
}

static bool min_scale(FunctionCall *call, const Value *args, Value *out)
{
    (void)call;
    *out = numeric_is_finite(args[0]) ? value_int(numeric_min_scale(args[0])) : VALUE_NULL;
    return true;
}

static bool trim_scale(FunctionCall *call, const Value *args, Value *out)
{
    int scale = numeric_is_finite(args[0]) ? numeric_min_scale(args[0]) : 0;
    return numeric_round(args[0], scale, ROUND_TOWARD_ZERO, call->arena, out, call->err);
}

/* Counts the whole buckets between the first bound and the operand, which is within the bounds. */
static bool count_buckets(FunctionCall *call, const Value *args, int64_t *passed)
{
    Arena *arena = call->arena;
    Error *err = call->err;
    Value part;
    Value whole;
    return numeric_subtract(args[0], args[1], arena, &part, err) &&
           numeric_subtract(args[2], args[1], arena, &whole, err) &&
           numeric_multiply(part, numeric_small(args[3].i, 0), arena, &part, err) &&
           numeric_divide_whole(part, whole, arena, &part, err) &&
           numeric_to_int(TYPE_INT4, part, passed, err);
}

static bool width_bucket(FunctionCall *call, const Value *args, Value *out)
{
    bool any_nan =
        args[0].form == NUMERIC_NAN || args[1].form == NUMERIC_NAN || args[2].form == NUMERIC_NAN;
    bool bounds_finite = numeric_is_finite(args[1]) && numeric_is_finite(args[2]);
    int direction = numeric_compare(args[2], args[1]);
    if (!bucket_check(args[3].i, any_nan, bounds_finite, direction == 0, call->err))
        return false;
    if (numeric_compare(args[0], args[1]) * direction < 0)
        return result_int(out, 0);
    int64_t passed = args[3].i;
    if (numeric_compare(args[0], args[2]) * direction < 0 && !count_buckets(call, args, &passed))
        return false;
    return passed < INT32_MAX ? result_int(out, passed + 1)
                              : fail_integer_range(call->err, TYPE_INT4);
}

#define OF_ONE(name, ...) UNARY(name, TYPE_NUMERIC, TYPE_NUMERIC, __VA_ARGS__)
#define OF_TWO(name, ...) BINARY(name, TYPE_NUMERIC, TYPE_NUMERIC, TYPE_NUMERIC, __VA_ARGS__)

static const Function rows[] = {
    OF_TWO("+", add),
    OF_TWO("-", subtract),
    OF_TWO("*", multiply),
    OF_TWO("/", divide),
    OF_TWO("%", modulo),
    OF_TWO("mod", modulo),
    OF_TWO("div", divide_whole),
    OF_TWO("gcd", gcd),
    OF_TWO("lcm", lcm),
    OF_TWO("^", power),
    OF_TWO("pow", power),
    OF_TWO("power", power),
    OF_TWO("log", log_to_base),
    OF_ONE("sqrt", square_root),
    OF_ONE("exp", exponential),
    OF_ONE("ln", natural_log),
    OF_ONE("log", common_log),
    OF_ONE("log10", common_log),
    OF_ONE("sign", sign),
    OF_ONE("trim_scale", trim_scale),
    OF_ONE("@", absolute),
    OF_ONE("-", negate),
    OF_ONE("+", NULL, .flags = FN_IDENTITY),
    OF_ONE("abs", absolute),
    OF_ONE("round", round_to, .variant = ROUND_HALF_AWAY),
    OF_ONE("trunc", round_to, .variant = ROUND_TOWARD_ZERO),
    OF_ONE("floor", round_to, .variant = ROUND_DOWN),
    OF_ONE("ceil", round_to, .variant = ROUND_UP),
    OF_ONE("ceiling", round_to, .variant = ROUND_UP),
    BINARY("round", TYPE_NUMERIC, TYPE_INT4, TYPE_NUMERIC, round_to, .variant = ROUND_HALF_AWAY),
    BINARY("trunc", TYPE_NUMERIC, TYPE_INT4, TYPE_NUMERIC, round_to, .variant = ROUND_TOWARD_ZERO),
    UNARY("factorial", TYPE_INT8, TYPE_NUMERIC, factorial),
    UNARY("scale", TYPE_NUMERIC, TYPE_INT4, scale_of, .nulls = NULLS_STRICT_OR_MORE),
    UNARY("min_scale", TYPE_NUMERIC, TYPE_INT4, min_scale, .nulls = NULLS_STRICT_OR_MORE),
    { .name = "width_bucket",
      .args = { TYPE_NUMERIC, TYPE_NUMERIC, TYPE_NUMERIC, TYPE_INT4 },
      .result = TYPE_INT4,
      .eval = width_bucket },
};

const FunctionFamily numeric_family = { rows, COUNT_OF(rows) };
