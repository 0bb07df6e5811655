/*
 * Binds a call with OVER. A placeholder column represents its result until bind_windows plans it.
 */
#include "freshet/expr/function.h"
#include "window_internal.h"
#include <assert.h>

typedef struct Written {
    Scope *scope;
    const json_t *fields;
    const char *name;
    const Expr **args;
    size_t count;
    const Expr *filter;
    const struct Builtin *builtin; /* either this or `aggregate` is set */
    const Aggregate *aggregate;
    WindowSpec spec;
} Written;

typedef struct Builtin {
    const char *name;
    size_t least_args, most_args;
    size_t integer_arg; /* counting from 1; 0 if none must be an integer */
    const Expr *(*bind)(Written *in);
    WindowFunction function;
} Builtin;

static const Frame whole_partition = { .mode = FRAME_ROWS,
                                       .start.unbounded = true,
                                       .end.unbounded = true };
static const Frame through_peers = { .mode = FRAME_RANGE, .start.unbounded = true };

static WindowCall call_of(WindowFunction function, Frame frame, Type type)
{
    WindowCall call = { .function = function, .frame = frame, .type = type };
    call.type.mod = -1;
    for (size_t role = 0; role < ROLE_COUNT; role++)
        call.columns[role] = NO_COLUMN;
    return call;
}

static void give(Written *in, WindowCall *call, size_t role, const Expr *expr)
{
    call->columns[role] = expr_list_place(in->scope->cx->arena, &in->scope->window_inputs, expr);
}

static const Expr *result_of(Written *in, WindowCall call)
{
    return bind_window_result(in->scope, &in->spec.ordering, call, field_position(in->fields));
}

static const Expr *ranking(Written *in, WindowFunction function)
{
    Frame frame = through_peers;
    if (function == WINDOW_ROW_NUMBER)
        frame.mode = FRAME_ROWS;
    return result_of(in, call_of(function, frame, type_of(TYPE_INT8)));
}

static const Expr *bind_ranking(Written *in)
{
    return ranking(in, in->builtin->function);
}

static const Expr *row_count(Written *in, Frame frame)
{
    WindowCall call = call_of(WINDOW_AGGREGATE, frame, type_of(TYPE_INT8));
    call.aggregate = aggregate_resolve(in->scope->cx, "count", in->args, 0);
    return result_of(in, call);
}

static bool percent_rank(Call *call, const Value *args, Value *out)
{
    (void)call;
    *out = value_float(args[1].i > 1 ? (double)(args[0].i - 1) / (double)(args[1].i - 1) : 0);
    return true;
}

static bool cume_dist(Call *call, const Value *args, Value *out)
{
    (void)call;
    *out = value_float((double)args[0].i / (double)args[1].i);
    return true;
}

/* The rows that do not divide evenly go to the first buckets, one each. */
static bool ntile(Call *call, const Value *args, Value *out)
{
    int64_t before = args[0].i - 1, rows = args[1].i, buckets = args[2].i;
    if (buckets <= 0)
        return error_set(call->err, SQLSTATE_DATA_EXCEPTION,
                         "argument of ntile must be greater than zero");
    int64_t size = rows / buckets, larger = rows % buckets;
    bool in_larger = before < larger * (size + 1) || size == 0;
    *out = value_int(1 + (in_larger ? before / (size + 1) : (before - larger) / size));
    return true;
}

/* Each takes a row's position in its partition and the partition's size. No query can name them. */
static const Function percent_rank_of = { .name = "percent_rank",
                                          .args = { TYPE_INT8, TYPE_INT8 },
                                          .result = TYPE_FLOAT8,
                                          .eval = percent_rank };
static const Function cume_dist_of = {
    .name = "cume_dist", .args = { TYPE_INT8, TYPE_INT8 }, .result = TYPE_FLOAT8, .eval = cume_dist
};
static const Function ntile_of = {
    .name = "ntile", .args = { TYPE_INT8, TYPE_INT8, TYPE_INT4 }, .result = TYPE_INT4, .eval = ntile
};

static const Expr *share_of_partition(Written *in, const Function *function, const Expr *place,
                                      const Expr *buckets)
{
    const Expr *args[] = { place, place ? row_count(in, whole_partition) : NULL, buckets };
    Expr shape = { .kind = EXPR_CALL,
                   .type = type_of(function->result),
                   .function = function,
                   .arg_count = function_arg_count(function) };
    assert(shape.arg_count > 0);
    return args[1] ? expr_with_args(in->scope->cx, &shape, args) : NULL;
}

static const Expr *bind_percent_rank(Written *in)
{
    return share_of_partition(in, &percent_rank_of, ranking(in, WINDOW_RANK), NULL);
}

static const Expr *bind_cume_dist(Written *in)
{
    return share_of_partition(in, &cume_dist_of, row_count(in, through_peers), NULL);
}

static WindowCall pick(Written *in, WindowFunction function, Frame frame)
{
    WindowCall call = call_of(function, frame, in->args[0]->type);
    call.number = function != WINDOW_LAST_VALUE;
    give(in, &call, ROLE_VALUE, in->args[0]);
    return call;
}

/* The partition's first row says how many buckets there are. */
static const Expr *bind_ntile(Written *in)
{
    const Expr *buckets = in->args[0];
    if (!buckets->constant)
        buckets = result_of(in, pick(in, WINDOW_NTH_VALUE, through_peers));
    return buckets ? share_of_partition(in, &ntile_of, ranking(in, WINDOW_ROW_NUMBER), buckets)
                   : NULL;
}

/*
 * Uses the second argument as the call's `number` if it is a constant of at least `least`.
 * Otherwise it becomes an input column, and this returns false.
 */
static bool give_number(Written *in, WindowCall *call, int64_t least)
{
    const Expr *number = in->count > 1 ? in->args[1] : NULL;
    bool varies =
        number && (number->kind != EXPR_CONST || number->value.null || number->value.i < least);
    if (number)
        call->number = varies ? 0 : number->value.i;
    if (varies)
        give(in, call, ROLE_NUMBER, number);
    return !varies;
}

static const Expr *bind_pick(Written *in)
{
    WindowCall call = pick(in, in->builtin->function, in->spec.frame);
    give_number(in, &call, 1);
    return result_of(in, call);
}

static const Expr *bind_shift(Written *in)
{
    WindowCall call = pick(in, in->builtin->function, whole_partition);
    if (give_number(in, &call, INT32_MIN)) {
        FrameBound bound = { .steps = call.function == WINDOW_LAG ? -call.number : call.number };
        call.frame.start = call.frame.end = bound;
    }
    if (in->count == 3)
        give(in, &call, ROLE_DEFAULT, in->args[2]);
    return result_of(in, call);
}

static const Expr *bind_windowed_aggregate(Written *in)
{
    ExprContext *cx = in->scope->cx;
    Type types[AGGREGATE_MAX_ARGS] = { 0 };
    for (size_t i = 0; i < in->count; i++) {
        in->args[i] = bind_known_type(in->scope, in->args[i]);
        types[i] = in->args[i]->type;
    }
    if (aggregate_is_by_second(in->aggregate) &&
        !bind_check_ordering(in->scope, in->args[1], field_position(in->fields)))
        return NULL;
    WindowCall call =
        call_of(WINDOW_AGGREGATE, in->spec.frame, aggregate_result_type(in->aggregate, types));
    call.aggregate = in->aggregate;
    for (size_t i = 0; i < in->count; i++)
        give(in, &call, ROLE_VALUE + i, bind_guard_argument(cx, in->args[i], in->filter));
    if (in->filter)
        give(in, &call, ROLE_FILTER, in->filter);
    return result_of(in, call);
}

static const Builtin builtins[] = {
    { "row_number", 0, 0, 0, bind_ranking, WINDOW_ROW_NUMBER },
    { "rank", 0, 0, 0, bind_ranking, WINDOW_RANK },
    { "dense_rank", 0, 0, 0, bind_ranking, WINDOW_DENSE_RANK },
    { "percent_rank", 0, 0, 0, bind_percent_rank, WINDOW_RANK },
    { "cume_dist", 0, 0, 0, bind_cume_dist, WINDOW_AGGREGATE },
    { "ntile", 1, 1, 1, bind_ntile, WINDOW_ROW_NUMBER },
    { "lag", 1, 3, 2, bind_shift, WINDOW_LAG },
    { "lead", 1, 3, 2, bind_shift, WINDOW_LEAD },
    { "first_value", 1, 1, 0, bind_pick, WINDOW_NTH_VALUE },
    { "last_value", 1, 1, 0, bind_pick, WINDOW_LAST_VALUE },
    { "nth_value", 2, 2, 2, bind_pick, WINDOW_NTH_VALUE },
};

static const Builtin *find_builtin(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(builtins); i++) {
        if (strcmp(builtins[i].name, name) == 0)
            return &builtins[i];
    }
    return NULL;
}

bool bind_is_window_call(const json_t *fields, const char *name)
{
    return json_object_get(fields, "over") ||
           (find_builtin(name) && !field_flag(fields, "agg_within_group"));
}

/*
 * An expression with the common type of the value and the default of lag or lead; NULL if there is
 * no such type.
 */
static const Expr *meet(ExprContext *cx, const Expr *value, const Expr *fallback)
{
    const Expr *pair[] = { value, fallback };
    for (size_t i = 0; i < COUNT_OF(pair); i++) {
        if (pair[i]->type.id == TYPE_UNKNOWN)
            pair[i] = expr_const(cx, pair[i]->type, VALUE_NULL);
    }
    return expr_coalesce(cx, pair, COUNT_OF(pair));
}

static bool convert(Written *in, size_t arg, Type type)
{
    const json_t *nodes = json_object_get(in->fields, "args");
    type.mod = -1;
    if (in->args[arg]->type.id != type.id)
        in->args[arg] =
            bind_located(in->scope, expr_cast(in->scope->cx, in->args[arg], type, CAST_IMPLICIT),
                         field_position(in->fields), nodes, NULL);
    return in->args[arg] != NULL;
}

/* Leaves `builtin` NULL if the arguments do not suit it. */
static bool resolve_builtin(Written *in, const Builtin *builtin)
{
    if (in->count < builtin->least_args || in->count > builtin->most_args)
        return true;
    size_t integer = builtin->integer_arg <= in->count ? builtin->integer_arg : 0;
    TypeId given = integer ? in->args[integer - 1]->type.id : TYPE_INT4;
    const Expr *common = in->count == 3 ? meet(in->scope->cx, in->args[0], in->args[2]) : NULL;
    if ((given != TYPE_UNKNOWN && given != TYPE_INT2 && given != TYPE_INT4) ||
        (in->count == 3 && !common))
        return true;
    in->builtin = builtin;
    if ((integer && !convert(in, integer - 1, type_of(TYPE_INT4))) ||
        (common && (!convert(in, 0, common->type) || !convert(in, 2, common->type))))
        return false;
    return in->count == 0 || in->args[0]->type.id != TYPE_UNKNOWN ||
           bind_fail(in->scope, 0, SQLSTATE_DATATYPE_MISMATCH,
                     "could not determine polymorphic type because input has type unknown");
}

static bool resolve(Written *in)
{
    Scope *scope = in->scope;
    size_t position = field_position(in->fields);
    const Builtin *builtin = find_builtin(in->name);
    if (builtin && !resolve_builtin(in, builtin))
        return false;
    if (in->builtin)
        return true;
    if (aggregate_exists(in->name))
        in->aggregate = aggregate_resolve(scope->cx, in->name, in->args, in->count);
    else if (expr_function(scope->cx, in->name, in->args, in->count))
        return bind_fail(
            scope, position, SQLSTATE_WRONG_OBJECT_TYPE,
            "OVER specified, but %s is not a window function nor an aggregate function", in->name);
    return in->aggregate ||
           bind_located(scope, NULL, position, json_object_get(in->fields, "args"), NULL);
}

static bool check_form(const Written *in)
{
    const Scope *scope = in->scope;
    const json_t *fields = in->fields;
    size_t position = field_position(fields);
    if (!json_object_get(fields, "over"))
        return bind_fail(scope, position, SQLSTATE_WRONG_OBJECT_TYPE,
                         "window function %s requires an OVER clause", in->name);
    if (in->aggregate && aggregate_is_within_group(in->aggregate))
        return bind_fail(scope, position, SQLSTATE_WRONG_OBJECT_TYPE,
                         "WITHIN GROUP is required for ordered-set aggregate %s", in->name);
    if (in->aggregate && in->count == 0 && !field_flag(fields, "agg_star"))
        return bind_fail(scope, position, SQLSTATE_WRONG_OBJECT_TYPE,
                         "%s(*) must be used to call a parameterless aggregate function", in->name);
    const char *missing = field_flag(fields, "agg_distinct")     ? "DISTINCT"
                          : json_object_get(fields, "agg_order") ? "aggregate ORDER BY"
                          : in->builtin && in->filter            ? "FILTER"
                                                                 : NULL;
    if (missing)
        return bind_fail(scope, position, SQLSTATE_FEATURE_NOT_SUPPORTED,
                         "%s is not implemented for %swindow functions", missing,
                         strcmp(missing, "FILTER") == 0 ? "non-aggregate " : "");
    if (scope->window_position)
        return bind_fail(scope, scope->window_position, SQLSTATE_WINDOWING_ERROR,
                         "window function calls cannot be nested");
    const char *clause = scope->no_windows_in ? scope->no_windows_in : scope->no_aggregates_in;
    return !clause || bind_fail(scope, position, SQLSTATE_WINDOWING_ERROR,
                                "window functions are not allowed in %s", clause);
}

static bool bind_inputs(Written *in)
{
    Scope *scope = in->scope;
    const json_t *nodes = json_object_get(in->fields, "args");
    in->count = json_array_size(nodes);
    in->args = bind_list(scope, nodes);
    return in->args && bind_filter(scope, json_object_get(in->fields, "agg_filter"), &in->filter);
}

const Expr *bind_window_call(Scope *scope, const json_t *fields, const char *name)
{
    size_t position = field_position(fields);
    if (field_flag(fields, "agg_within_group"))
        return bind_fail(scope, position, SQLSTATE_FEATURE_NOT_SUPPORTED,
                         "OVER is not supported for ordered-set aggregate %s", name);
    size_t earlier_call = scope->window_position;
    size_t size_before = scope->binder->expr_size;
    scope->window_position = 0;
    Written in = { .scope = scope, .fields = fields, .name = name };
    if (!bind_only_fields(
            scope, fields,
            "funcname args agg_filter agg_star agg_distinct agg_order over funcformat") ||
        !bind_inputs(&in) || !resolve(&in) || !check_form(&in) ||
        !bind_over(scope, json_object_get(fields, "over"), &in.spec))
        return NULL;
    scope->binder->argument_size += scope->binder->expr_size - size_before;
    scope->window_position = earlier_call ? earlier_call : position;
    return in.builtin ? in.builtin->bind(&in) : bind_windowed_aggregate(&in);
}
