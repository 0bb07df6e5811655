/* The operators and functions of numeric. The arithmetic itself is in the types module. */
#include "family.h"
#include "freshet/types/numeric.h"

static bool add(Call *call, const Value *args, Value *out)
{
    return numeric_add(args[0], args[1], call->arena, out, call->err);
}

static bool subtract(Call *call, const Value *args, Value *out)
{
    return numeric_subtract(args[0], args[1], call->arena, out, call->err);
}

static bool multiply(Call *call, const Value *args, Value *out)
{
    return numeric_multiply(args[0], args[1], call->arena, out, call->err);
}

static bool divide(Call *call, const Value *args, Value *out)
{
    return numeric_divide(args[0], args[1], call->arena, out, call->err);
}

static bool modulo(Call *call, const Value *args, Value *out)
{
    return numeric_modulo(args[0], args[1], call->arena, out, call->err);
}

static bool negate(Call *call, const Value *args, Value *out)
{
    *out = numeric_negate(args[0], call->arena);
    return true;
}

static bool absolute(Call *call, const Value *args, Value *out)
{
    *out = numeric_sign(args[0]) < 0 ? numeric_negate(args[0], call->arena) : args[0];
    return true;
}

/* The variant is a Rounding. */
static bool round_to(Call *call, const Value *args, Value *out)
{
    int scale = call->expr->arg_count == 2 ? (int)args[1].i : 0;
    return numeric_round(args[0], scale, (Rounding)call->variant, call->arena, out, call->err);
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
    OF_TWO("^", NULL, .flags = FN_MISSING),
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
};

const Family numeric_family = { rows, COUNT_OF(rows) };
