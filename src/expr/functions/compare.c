/*
 * Implements the six comparison operators. A row's variant is the set of outcomes for which it is
 * true.
 */
#include "family.h"
#include "freshet/types/collation.h"

enum { LESS = 1, EQUAL = 2, GREATER = 4 };

#define ORDER(a, b) (((a) > (b)) - ((a) < (b)))

static inline bool result_of_order(const FunctionCall *call, int order, Value *out)
{
    return result_int(out, (call->variant >> (order + 1)) & 1);
}

/*
 * Converts a date or a timestamp to microseconds, in UTC if it is compared with a timestamptz. The
 * result has 128 bits, so a comparison cannot overflow as a cast to timestamp would.
 */
static __int128 to_wide_microseconds(TypeId type, int64_t time, bool in_utc, const Zone *zone)
{
    if (type == TYPE_DATE ? !date_is_finite(time) : !timestamp_is_finite(time))
        return time < 0 ? -((__int128)1 << 100) : (__int128)1 << 100;
    __int128 us = type == TYPE_DATE ? (__int128)time * US_PER_DAY : time;
    if (in_utc && type != TYPE_TIMESTAMPTZ && us < INT64_MAX && timestamp_in_range((int64_t)us))
        return time_to_utc(zone, (int64_t)us);
    return us;
}

static bool is_date_or_timestamp(TypeId type)
{
    return type == TYPE_DATE || type == TYPE_TIMESTAMP || type == TYPE_TIMESTAMPTZ;
}

int compare_args(const FunctionCall *call, Value a, Value b)
{
    TypeId left = call_arg_type(call, 0);
    TypeId right = call_arg_type(call, 1);
    if (left != right && is_date_or_timestamp(left)) {
        bool in_utc = left == TYPE_TIMESTAMPTZ || right == TYPE_TIMESTAMPTZ;
        __int128 a_us = to_wide_microseconds(left, a.i, in_utc, call->zone);
        __int128 b_us = to_wide_microseconds(right, b.i, in_utc, call->zone);
        return ORDER(a_us, b_us);
    }
    /*
     * A Value holds all integer types alike, and both float types alike, so the left type serves
     * for both.
     */
    Type type = { .id = left, .mod = -1, .named = call->expr->args[0]->type.named };
    /* Equality is the same under every collation, so only ordering pays for one. */
    if (call->expr->function->flags & FN_ORDERS)
        type.collation = call->expr->collation;
    int order = value_compare(type, a, b);
    return ORDER(order, 0);
}

static bool by_type(FunctionCall *call, const Value *args, Value *out)
{
    return result_of_order(call, compare_args(call, args[0], args[1]), out);
}

static bool by_integer(FunctionCall *call, const Value *args, Value *out)
{
    return result_of_order(call, ORDER(args[0].i, args[1].i), out);
}

static bool by_bytes(FunctionCall *call, const Value *args, Value *out)
{
    Bytes a = value_bytes(args[0]);
    Bytes b = value_bytes(args[1]);
    if (call->variant == EQUAL || call->variant == (LESS | GREATER))
        return result_of_order(call, !bytes_equal(a, b), out);
    if (!collation_is_bytewise(call->expr->collation))
        return by_type(call, args, out);
    int order = bytes_compare(a, b);
    return result_of_order(call, ORDER(order, 0), out);
}

#define EQUALITY(name, left, right, eval, outcomes)                                                \
    BINARY(name, left, right, TYPE_BOOL, eval, .variant = (outcomes), .flags = FN_COMPARES)
#define ORDERING(name, left, right, eval, outcomes)                                                \
    BINARY(name, left, right, TYPE_BOOL, eval, .variant = (outcomes),                              \
           .flags = FN_COMPARES | FN_ORDERS)
#define PAIR(left, right, eval)                                                                    \
    EQUALITY("=", left, right, eval, EQUAL), EQUALITY("<>", left, right, eval, LESS | GREATER),    \
        ORDERING("<", left, right, eval, LESS), ORDERING("<=", left, right, eval, LESS | EQUAL),   \
        ORDERING(">", left, right, eval, GREATER),                                                 \
        ORDERING(">=", left, right, eval, GREATER | EQUAL)

#define SAME(type, eval) PAIR(type, type, eval)
#define MIXED(a, b, eval) PAIR(a, b, eval), PAIR(b, a, eval)

static const Function rows[] = {
    SAME(TYPE_BOOL, by_integer),
    SAME(TYPE_INT2, by_integer),
    SAME(TYPE_INT4, by_integer),
    SAME(TYPE_INT8, by_integer),
    SAME(TYPE_FLOAT4, by_type),
    SAME(TYPE_FLOAT8, by_type),
    SAME(TYPE_NUMERIC, by_type),
    SAME(TYPE_TEXT, by_bytes),
    SAME(TYPE_BPCHAR, by_type),
    SAME(TYPE_BYTEA, by_bytes),
    SAME(TYPE_DATE, by_integer),
    SAME(TYPE_TIME, by_integer),
    SAME(TYPE_TIMESTAMP, by_integer),
    SAME(TYPE_TIMESTAMPTZ, by_integer),
    SAME(TYPE_INTERVAL, by_type),
    SAME(TYPE_UUID, by_bytes),
    SAME(TYPE_JSONB, by_type),
    SAME(TYPE_TIMETZ, by_integer),
    SAME(TYPE_MONEY, by_integer),
    SAME(TYPE_INET, by_type),
    SAME(TYPE_BIT, by_bytes),
    SAME(TYPE_VARBIT, by_bytes),
    SAME(TYPE_CITEXT, by_type),
    SAME(TYPE_ENUM, by_type),
    SAME(ARG_ARRAY, by_type),
    MIXED(TYPE_INT2, TYPE_INT4, by_integer),
    MIXED(TYPE_INT2, TYPE_INT8, by_integer),
    MIXED(TYPE_INT4, TYPE_INT8, by_integer),
    MIXED(TYPE_FLOAT4, TYPE_FLOAT8, by_type),
    MIXED(TYPE_DATE, TYPE_TIMESTAMP, by_type),
    MIXED(TYPE_DATE, TYPE_TIMESTAMPTZ, by_type),
    MIXED(TYPE_TIMESTAMP, TYPE_TIMESTAMPTZ, by_type),
};

const FunctionFamily compare_family = { rows, COUNT_OF(rows) };
