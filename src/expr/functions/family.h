/*
 * Declares what the function families share with the registry and with each other. A family is one
 * file's table of related functions.
 */
#pragma once

#include "freshet/expr/function.h"
#include "freshet/types/datetime.h"

typedef struct FunctionFamily {
    const Function *rows;
    size_t count;
} FunctionFamily;

extern const FunctionFamily array_family;

extern const FunctionFamily concat_family, encode_family, math_family, regex_family, string_family;
extern const FunctionFamily ids_family;
extern const FunctionFamily json_family, json_build_family, jsonb_family, jsonb_edit_family;
extern const FunctionFamily cast_family, compare_family, date_trunc_family, datetime_family,
    float_family, integer_family, interval_family, like_family, numeric_family, text_family;

extern const FunctionFamily extract_family, make_time_family, number_format_family,
    number_parse_family, time_format_family, time_parse_family, time_span_family, time_zone_family;
extern const FunctionFamily bitmap_family;
extern const FunctionFamily bit_string_family, citext_family, money_family, network_family,
    timetz_family;

/*
 * These macros write the usual rows. After the result type comes the `eval` function, and then any
 * other members.
 */
#define UNARY(name_, arg, result_, ...)                                                            \
    {                                                                                              \
        .name = (name_), .args = { arg }, .result = (result_), .eval = __VA_ARGS__                 \
    }
#define BINARY(name_, left, right, result_, ...)                                                   \
    {                                                                                              \
        .name = (name_), .args = { left, right }, .result = (result_), .eval = __VA_ARGS__         \
    }
#define TERNARY(name_, first, second, third, result_, ...)                                         \
    {                                                                                              \
        .name = (name_), .args = { first, second, third }, .result = (result_),                    \
        .eval = __VA_ARGS__                                                                        \
    }

/*
 * These set the result and return true, so that an `eval` can end with `return result_int(out,
 * ...)`.
 */
static inline bool result_int(Value *out, int64_t i)
{
    *out = value_int(i);
    return true;
}

static inline bool result_null(Value *out)
{
    *out = VALUE_NULL;
    return true;
}

static inline bool result_float(Value *out, double f)
{
    *out = value_float(f);
    return true;
}

static inline bool result_bytes(Value *out, Bytes bytes)
{
    *out = value_of_bytes(bytes);
    return true;
}

static inline TypeId call_arg_type(const FunctionCall *call, size_t index)
{
    return call->expr->args[index]->type.id;
}

/*
 * For `prepare` functions: returns an argument's value, or NULL unless it is a constant other than
 * NULL.
 */
static inline const Value *constant_arg(const Expr *call, size_t index)
{
    const Expr *arg = call->args[index];
    return arg->kind == EXPR_CONST && !arg->value.null ? &arg->value : NULL;
}

static inline bool fail_division_by_zero(Error *err)
{
    return error_set(err, SQLSTATE_DIVISION_BY_ZERO, "division by zero");
}

/* `what` is "date", "timestamp" or "interval". */
static inline bool fail_time_range(Error *err, const char *what)
{
    return error_set(err, SQLSTATE_DATETIME_OVERFLOW, "%s out of range", what);
}

static inline bool date_is_finite(int64_t days)
{
    return days != DATE_INFINITY && days != DATE_MINUS_INFINITY;
}

static inline bool timestamp_is_finite(int64_t us)
{
    return us != TIMESTAMP_INFINITY && us != TIMESTAMP_MINUS_INFINITY;
}

static inline int64_t floor_modulo(int64_t dividend, int64_t positive_divisor)
{
    int64_t remainder = dividend % positive_divisor;
    return remainder < 0 ? remainder + positive_divisor : remainder;
}

/*
 * array_syntax.c: slices an array. `bounds` has a lower and an upper bound for each of the first
 * `dims` dimensions.
 */
bool slice_array(FunctionCall *call, Value array, const Value *bounds, int dims, Value *out);

/*
 * array.c: fails if an argument is an array whose text would be above the limit. A number such as
 * 1e-9999 is short to store, and long to print.
 */
bool call_check_printable(FunctionCall *call, const Value *args, size_t index);

/* number/integer.c: reports that a result does not fit the integer type `type`. */
bool fail_integer_range(Error *err, TypeId type);

/* number/float.c: reports a result out of range. `what` is "overflow" or "underflow". */
bool fail_float_range(Error *err, const char *what);

/* number/float.c: returns "NaN", "Infinity" or "-Infinity". */
const char *float_special_name(double f);

/* number/math.c: checks the arguments of width_bucket, in the same order as PostgreSQL does. */
bool bucket_check(int64_t count, bool any_nan, bool bounds_finite, bool bounds_equal, Error *err);

/*
 * compare.c: compares values of the types of the call's first two arguments, which must have an
 * operator "<".
 */
int compare_args(const FunctionCall *call, Value a, Value b);

/* text/length_case.c: returns a char(n) without its padding. */
Bytes text_unpadded(Bytes text);

/*
 * time/add_subtract.c. The first two take finite times, and do not check the range of the result.
 */
int64_t time_to_local(const Zone *zone, int64_t utc_us);
int64_t time_to_utc(const Zone *zone, int64_t local_us);
bool result_timestamp(FunctionCall *call, Value *out, int64_t us);
bool timestamp_add(const Zone *zone, Interval span, int64_t *us); /* false if out of range */
bool date_to_midnight(int64_t days, const Zone *zone, int64_t *us, Error *err);

/* time/interval.c */
bool interval_from_parts(int64_t months, int64_t days, __int128 us, Interval *out, Error *err);
bool result_interval_parts(FunctionCall *call, Value *out, int64_t months, int64_t days,
                           __int128 us);
bool interval_negate(Interval span, Interval *out, Error *err);
bool interval_multiply(Interval span, double factor, Interval *out, Error *err);
bool interval_divide(Interval span, double divisor, Interval *out, Error *err);

/* other/money.c */
bool fail_money_range(Error *err);

/* The `eval` functions of casts that are defined with the other functions of their types. */
typedef bool CastFunction(FunctionCall *call, const Value *args, Value *out);
CastFunction cast_to_money, cast_from_money, cast_to_cidr, cast_network_to_text,
    cast_integer_to_bits, cast_bits_to_integer, cast_timetz_to_time, cast_timestamp_to_timetz;
