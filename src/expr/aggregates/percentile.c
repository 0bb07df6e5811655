/* Computes percentile_disc and percentile_cont from inputs that the caller keeps sorted. */
#include <math.h>

#include "aggregate_internal.h"
#include "expr/functions/family.h"
#include "freshet/types/array.h"

static bool between_intervals(Interval low, Interval high, double part, Interval *out, Error *err)
{
    Interval gap;
    return interval_from_parts((int64_t)high.months - low.months, (int64_t)high.days - low.days,
                               (__int128)high.us - low.us, &gap, err) &&
           interval_multiply(gap, part, &gap, err) &&
           interval_from_parts((int64_t)low.months + gap.months, (int64_t)low.days + gap.days,
                               (__int128)low.us + gap.us, out, err);
}

static bool interpolate(const PercentileInput *in, size_t index, double fraction, Value *out,
                        Error *err)
{
    double position = fraction * (double)(in->rows - 1);
    int64_t below = MIN((int64_t)position, in->rows - 1);
    double part = position - floor(position);
    Value low = *out = in->input_at(in->context, index, below);
    if (part == 0)
        return true;
    Value high = in->input_at(in->context, index, below + 1);
    if (low.null || high.null) /* the table was cancelled, and its inputs seem to be gone */
        return result_null(out);
    if (in->types[1].id == TYPE_FLOAT8)
        return result_float(out, low.f + part * (high.f - low.f));
    Interval span;
    if (!between_intervals(value_interval(low), value_interval(high), part, &span, err))
        return false;
    *out = value_of_interval(in->arena, span);
    return true;
}

static bool percentile(const Aggregate *aggregate, const PercentileInput *in, size_t index,
                       Value fraction, Value *out, Error *err)
{
    if (fraction.null)
        return result_null(out);
    if (!(fraction.f >= 0 && fraction.f <= 1))
        return error_set(err, SQLSTATE_NUMERIC_OUT_OF_RANGE,
                         "percentile value %g is not between 0 and 1", fraction.f);
    if (aggregate->kind == AGGREGATE_PERCENTILE_CONT)
        return interpolate(in, index, fraction.f, out, err);
    int64_t rank = (int64_t)ceil(fraction.f * (double)in->rows);
    *out = in->input_at(in->context, index, MAX(MIN(rank, in->rows), 1) - 1);
    return true;
}

bool aggregate_percentiles(const Aggregate *aggregate, const PercentileInput *in, Value *out,
                           Error *err)
{
    if (!type_is_array(in->types[0].id) || in->fractions.null)
        return percentile(aggregate, in, 0, in->fractions, out, err);
    Buf scratch = { 0 };
    ArrayReader fractions = array_read(in->types[0], in->fractions);
    ArrayBuilder builder = array_builder(type_array(in->types[1]), &scratch);
    bool ok = true;
    for (Value fraction, result; ok && array_next(&fractions, &fraction);) {
        ok = percentile(aggregate, in, builder.count, fraction, &result, err);
        if (ok)
            array_add(&builder, result);
    }
    ok = ok && array_finish_shaped(&builder, &fractions.shape, in->arena, out, err);
    buf_free(&scratch);
    return ok;
}
