/* Holds the registry of aggregate functions, and resolves a call to one of its rows. */
#include "aggregate_internal.h"
#include "expr/expr_internal.h"
#include "freshet/types/row.h"

#define OF_ONE(name_, arg, result_, ...)                                                           \
    {                                                                                              \
        .name = (name_), .arg_count = 1, .args = { arg }, .result = (result_),                     \
        .skips = SKIPS_NULL_FIRST, __VA_ARGS__                                                     \
    }
#define FOLD(name, arg, result, fold_) OF_ONE(name, arg, result, .fold = &(fold_))
#define MIN_MAX(type)                                                                              \
    OF_ONE("min", type, type, .kind = AGGREGATE_LEAST),                                            \
        OF_ONE("max", type, type, .kind = AGGREGATE_GREATEST)

#define OF_TWO(name_, first, second, result_, ...)                                                 \
    {                                                                                              \
        .name = (name_), .arg_count = 2, .args = { first, second }, .result = (result_),           \
        __VA_ARGS__                                                                                \
    }
#define BITWISE(type)                                                                              \
    FOLD("bit_and", type, type, fold_bit_and), FOLD("bit_or", type, type, fold_bit_or),            \
        FOLD("bit_xor", type, type, fold_bit_xor)
#define SAMPLE(name, arg, result, fold_)                                                           \
    OF_ONE(name, arg, result, .may_be_null = true, .fold = &(fold_))
#define VARIANCES(arg, result, kind)                                                               \
    FOLD("var_pop", arg, result, fold_var_pop_##kind),                                             \
        SAMPLE("var_samp", arg, result, fold_var_samp_##kind),                                     \
        SAMPLE("variance", arg, result, fold_var_samp_##kind),                                     \
        FOLD("stddev_pop", arg, result, fold_stddev_pop_##kind),                                   \
        SAMPLE("stddev_samp", arg, result, fold_stddev_samp_##kind),                               \
        SAMPLE("stddev", arg, result, fold_stddev_samp_##kind)
#define PAIRWISE(name, ...)                                                                        \
    OF_TWO(name, TYPE_FLOAT8, TYPE_FLOAT8, TYPE_FLOAT8, .skips = SKIPS_NULL_EITHER, __VA_ARGS__)
#define MIN_MAX_BY(name, kind_)                                                                    \
    OF_TWO(name, ARG_ELEMENT, ARG_ANY, ARG_ELEMENT, .kind = (kind_), .skips = SKIPS_NULL_SECOND)
#define STRING_AGG(type)                                                                           \
    OF_TWO("string_agg", type, type, type, .kind = AGGREGATE_LIST, .skips = SKIPS_NULL_FIRST,      \
           .collect = collect_string)
#define LIST(name_, arg, result_, collect_)                                                        \
    {                                                                                              \
        .name = (name_), .arg_count = 1, .args = { arg }, .result = (result_),                     \
        .kind = AGGREGATE_LIST, .collect = (collect_)                                              \
    }
#define BITMAP(type)                                                                               \
    OF_ONE("rb_build_agg", type, TYPE_BYTEA, .kind = AGGREGATE_SET, .collect = collect_bitmap)
#define PERCENTILES(name, type, kind_)                                                             \
    OF_TWO(name, TYPE_FLOAT8, type, type, .kind = (kind_), .skips = SKIPS_NULL_SECOND),            \
        OF_TWO(name, ARRAY_OF(TYPE_FLOAT8), type, ARRAY_OF(type), .kind = (kind_),                 \
               .skips = SKIPS_NULL_SECOND)

static const Aggregate rows[] = {
    { .name = "count", .result = TYPE_INT8, .never_null = true, .fold = &fold_count },
    OF_ONE("count", ARG_ANY, TYPE_INT8, .never_null = true, .fold = &fold_count),
    FOLD("sum", TYPE_INT2, TYPE_INT8, fold_sum_narrow),
    FOLD("sum", TYPE_INT4, TYPE_INT8, fold_sum_narrow),
    FOLD("sum", TYPE_INT8, TYPE_NUMERIC, fold_sum_bigint),
    FOLD("sum", TYPE_FLOAT4, TYPE_FLOAT4, fold_sum_real),
    FOLD("sum", TYPE_FLOAT8, TYPE_FLOAT8, fold_sum_double),
    FOLD("sum", TYPE_NUMERIC, TYPE_NUMERIC, fold_sum_numeric),
    FOLD("sum", TYPE_MONEY, TYPE_MONEY, fold_sum_money),
    FOLD("sum", TYPE_INTERVAL, TYPE_INTERVAL, fold_sum_interval),
    FOLD("avg", TYPE_INT2, TYPE_NUMERIC, fold_avg_narrow),
    FOLD("avg", TYPE_INT4, TYPE_NUMERIC, fold_avg_narrow),
    FOLD("avg", TYPE_INT8, TYPE_NUMERIC, fold_avg_bigint),
    FOLD("avg", TYPE_FLOAT4, TYPE_FLOAT8, fold_avg_float),
    FOLD("avg", TYPE_FLOAT8, TYPE_FLOAT8, fold_avg_float),
    FOLD("avg", TYPE_NUMERIC, TYPE_NUMERIC, fold_avg_numeric),
    FOLD("avg", TYPE_INTERVAL, TYPE_INTERVAL, fold_avg_interval),
    MIN_MAX(TYPE_INT2),
    MIN_MAX(TYPE_INT4),
    MIN_MAX(TYPE_INT8),
    MIN_MAX(TYPE_FLOAT4),
    MIN_MAX(TYPE_FLOAT8),
    MIN_MAX(TYPE_NUMERIC),
    MIN_MAX(TYPE_TEXT),
    MIN_MAX(TYPE_BPCHAR),
    MIN_MAX(TYPE_DATE),
    MIN_MAX(TYPE_TIME),
    MIN_MAX(TYPE_TIMESTAMP),
    MIN_MAX(TYPE_TIMESTAMPTZ),
    MIN_MAX(TYPE_INTERVAL),
    MIN_MAX(TYPE_TIMETZ),
    MIN_MAX(TYPE_MONEY),
    MIN_MAX(TYPE_INET),
    MIN_MAX(TYPE_CITEXT),
    MIN_MAX(TYPE_ENUM),
    MIN_MAX(ARG_ARRAY),
    OF_ONE("any_value", ARG_ELEMENT, ARG_ELEMENT, .kind = AGGREGATE_LEAST),
    MIN_MAX_BY("min_by", AGGREGATE_LEAST),
    MIN_MAX_BY("max_by", AGGREGATE_GREATEST),
    FOLD("bool_and", TYPE_BOOL, TYPE_BOOL, fold_bool_and),
    FOLD("every", TYPE_BOOL, TYPE_BOOL, fold_bool_and),
    FOLD("bool_or", TYPE_BOOL, TYPE_BOOL, fold_bool_or),
    BITWISE(TYPE_INT2),
    BITWISE(TYPE_INT4),
    BITWISE(TYPE_INT8),
    VARIANCES(TYPE_INT2, TYPE_NUMERIC, integer),
    VARIANCES(TYPE_INT4, TYPE_NUMERIC, integer),
    VARIANCES(TYPE_INT8, TYPE_NUMERIC, integer),
    VARIANCES(TYPE_FLOAT4, TYPE_FLOAT8, float),
    VARIANCES(TYPE_FLOAT8, TYPE_FLOAT8, float),
    VARIANCES(TYPE_NUMERIC, TYPE_NUMERIC, numeric),
    PAIRWISE("covar_pop", .fold = &fold_covar_pop),
    PAIRWISE("covar_samp", .may_be_null = true, .fold = &fold_covar_samp),
    PAIRWISE("corr", .may_be_null = true, .fold = &fold_corr),
    STRING_AGG(TYPE_TEXT),
    STRING_AGG(TYPE_BYTEA),
    LIST("array_agg", ARG_NONARRAY, ARG_ARRAY, collect_array),
    LIST("array_agg", ARG_ARRAY, ARG_ARRAY, collect_array),
    LIST("json_agg", ARG_ELEMENT, TYPE_JSON, collect_json_array),
    LIST("jsonb_agg", ARG_ELEMENT, TYPE_JSONB, collect_jsonb_array),
    OF_TWO("json_object_agg", ARG_ANY, ARG_ANY, TYPE_JSON, .kind = AGGREGATE_LIST,
           .collect = collect_json_object),
    OF_TWO("jsonb_object_agg", ARG_ANY, ARG_ANY, TYPE_JSONB, .kind = AGGREGATE_LIST,
           .collect = collect_jsonb_object),
    BITMAP(TYPE_INT2),
    BITMAP(TYPE_INT4),
    BITMAP(TYPE_INT8),
    OF_ONE("mode", ARG_ELEMENT, ARG_ELEMENT, .kind = AGGREGATE_MODE),
    PERCENTILES("percentile_disc", ARG_ELEMENT, AGGREGATE_PERCENTILE_DISC),
    PERCENTILES("percentile_cont", TYPE_FLOAT8, AGGREGATE_PERCENTILE_CONT),
    PERCENTILES("percentile_cont", TYPE_INTERVAL, AGGREGATE_PERCENTILE_CONT),
};

const Aggregate *aggregate_at(size_t index)
{
    return index < COUNT_OF(rows) ? &rows[index] : NULL;
}

bool aggregate_exists(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        if (strcmp(rows[i].name, name) == 0)
            return true;
    }
    return false;
}

const Aggregate *aggregate_resolve(ExprContext *cx, const char *name, const Expr **args,
                                   size_t count)
{
    if (strcmp(name, "count") != 0 && !check_not_carried(args, count, cx->err))
        return NULL;
    Overload candidates[COUNT_OF(rows)];
    size_t found = 0;
    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        if (rows[i].arg_count == count && strcmp(rows[i].name, name) == 0)
            candidates[found++] = (Overload){ &rows[i], rows[i].args, count };
    }
    found = candidates_narrow(candidates, found, args, count);
    if (found != 1) {
        fail_function_choice(cx->err, name, args, count, found);
        return NULL;
    }
    const Aggregate *aggregate = candidates[0].row;
    if (aggregate_is_within_group(aggregate) && type_is_array(aggregate->args[0]) &&
        type_is_array(args[1]->type.id)) {
        error_fill(cx->err, SQLSTATE_UNDEFINED_OBJECT, "could not find array type for data type %s",
                   type_name(args[1]->type.id));
        return NULL;
    }
    bool is_min_or_max = strcmp(name, "min") == 0 || strcmp(name, "max") == 0;
    if (!signature_convert(cx, candidates, args, count) ||
        (is_min_or_max && !check_comparison(args[0]->type, true, cx->err)))
        return NULL;
    /* A bitmap holds 32-bit values, so a bigint outside that range makes its row fail. */
    if (aggregate->collect == collect_bitmap)
        args[0] = expr_cast(cx, args[0], type_of(TYPE_INT4), CAST_ASSIGNMENT);
    return count == 0 || args[0] ? aggregate : NULL;
}

Type aggregate_result_type(const Aggregate *aggregate, const Type *types)
{
    Overload signature = { aggregate, aggregate->args, aggregate->arg_count };
    return signature_result(&signature, aggregate->result, types, aggregate->arg_count);
}

void aggregate_sort_key(const Aggregate *aggregate, const Type *types, const Value *args, Buf *out)
{
    const KeyOrder ascending = { 0 };
    if (aggregate_is_min_max_by(aggregate)) {
        /* Among rows that tie, a row whose result is NULL is chosen last. */
        KeyOrder order = { .nulls_first = aggregate->kind == AGGREGATE_GREATEST };
        key_encode_ordered(types[1], args[1], ascending, out);
        key_encode_ordered(types[0], args[0], order, out);
        return;
    }
    for (size_t i = 0; i < aggregate->arg_count; i++)
        key_encode_ordered(types[i], args[i], ascending, out);
}
