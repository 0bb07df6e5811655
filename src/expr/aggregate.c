/* The registry of aggregate functions. */
#include "build.h"
#include "fold.h"
#include "freshet/types/row.h"

#define OF_ONE(name_, arg, result_, ...)                                                           \
    {                                                                                              \
        .name = (name_), .arg_count = 1, .args = { arg }, .result = (result_),                     \
        .skips = SKIPS_NULL_FIRST, __VA_ARGS__                                                     \
    }
#define FOLD(name, arg, result, fold_) OF_ONE(name, arg, result, .fold = &(fold_))
#define EXTREMES(type)                                                                             \
    OF_ONE("min", type, type, .kind = AGGREGATE_LEAST),                                            \
        OF_ONE("max", type, type, .kind = AGGREGATE_GREATEST)

static const Aggregate rows[] = {
    { .name = "count", .result = TYPE_INT8, .never_null = true, .fold = &fold_count },
    OF_ONE("count", ARG_ANY, TYPE_INT8, .never_null = true, .fold = &fold_count),
    FOLD("sum", TYPE_INT2, TYPE_INT8, fold_sum_narrow),
    FOLD("sum", TYPE_INT4, TYPE_INT8, fold_sum_narrow),
    FOLD("sum", TYPE_INT8, TYPE_NUMERIC, fold_sum_bigint),
    FOLD("sum", TYPE_FLOAT4, TYPE_FLOAT4, fold_sum_real),
    FOLD("sum", TYPE_FLOAT8, TYPE_FLOAT8, fold_sum_double),
    FOLD("sum", TYPE_NUMERIC, TYPE_NUMERIC, fold_sum_numeric),
    FOLD("sum", TYPE_INTERVAL, TYPE_INTERVAL, fold_sum_interval),
    FOLD("avg", TYPE_INT2, TYPE_NUMERIC, fold_avg_narrow),
    FOLD("avg", TYPE_INT4, TYPE_NUMERIC, fold_avg_narrow),
    FOLD("avg", TYPE_INT8, TYPE_NUMERIC, fold_avg_bigint),
    FOLD("avg", TYPE_FLOAT4, TYPE_FLOAT8, fold_avg_float),
    FOLD("avg", TYPE_FLOAT8, TYPE_FLOAT8, fold_avg_float),
    FOLD("avg", TYPE_NUMERIC, TYPE_NUMERIC, fold_avg_numeric),
    FOLD("avg", TYPE_INTERVAL, TYPE_INTERVAL, fold_avg_interval),
    EXTREMES(TYPE_INT2),
    EXTREMES(TYPE_INT4),
    EXTREMES(TYPE_INT8),
    EXTREMES(TYPE_FLOAT4),
    EXTREMES(TYPE_FLOAT8),
    EXTREMES(TYPE_NUMERIC),
    EXTREMES(TYPE_TEXT),
    EXTREMES(TYPE_BPCHAR),
    EXTREMES(TYPE_DATE),
    EXTREMES(TYPE_TIME),
    EXTREMES(TYPE_TIMESTAMP),
    EXTREMES(TYPE_TIMESTAMPTZ),
    EXTREMES(TYPE_INTERVAL),
    EXTREMES(ARG_ARRAY),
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
    Candidate candidates[COUNT_OF(rows)];
    size_t found = 0;
    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        if (rows[i].arg_count == count && strcmp(rows[i].name, name) == 0)
            candidates[found++] = (Candidate){ &rows[i], rows[i].args, count };
    }
    found = candidates_narrow(candidates, found, args, count);
    if (found != 1) {
        fail_function_choice(cx->err, name, args, count, found);
        return NULL;
    }
    const Aggregate *aggregate = candidates[0].row;
    bool is_extreme = strcmp(name, "min") == 0 || strcmp(name, "max") == 0;
    bool ok = signature_convert(cx, candidates, args, count) &&
              (!is_extreme || check_comparison(args[0]->type, true, cx->err));
    return ok ? aggregate : NULL;
}

Type aggregate_result(const Aggregate *aggregate, const Type *args)
{
    Candidate signature = { aggregate, aggregate->args, aggregate->arg_count };
    return signature_result(&signature, aggregate->result, args, aggregate->arg_count);
}

Type aggregate_result_type(const Aggregate *aggregate, const Type *types)
{
    Type type = aggregate->result == ARG_ANY ? types[0] : type_of(aggregate->result);
    type.mod = -1;
    return type;
}

void aggregate_sort_key(const Aggregate *aggregate, const Type *types, const Value *args, Buf *out)
{
    if (aggregate->skips == SKIPS_NULL_SECOND) {
        /* min_by and max_by. Of the rows that tie, one with a NULL result is the last resort. */
        KeyOrder order = { .nulls_first = aggregate->kind == AGGREGATE_GREATEST };
        key_encode(types[1], args[1], out);
        key_encode_ordered(types[0], args[0], order, out);
        return;
    }
    for (size_t i = 0; i < aggregate->arg_count; i++)
        key_encode(types[i], args[i], out);
}
