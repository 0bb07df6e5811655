/*
 * Binds a call with OVER. A placeholder column represents its result until bind_windows plans it.
 */
#include "freshet/expr/function.h"
#include "window_internal.h"
#include <assert.h>

typedef struct WindowCallBinding {
    Scope *scope;
    const json_t *fields;
    const char *name;
    const Expr **args;
    size_t count;
    const Expr *filter;
    const struct WindowBuiltin *builtin; /* either this or `aggregate` is set */
    const Aggregate *aggregate;
    WindowSpec spec;
} WindowCallBinding;

typedef struct WindowBuiltin {
    const char *name;
    size_t min_args, max_args;
    size_t integer_arg; /* counting from 1; 0 if none must be an integer */
    const Expr *(*bind)(WindowCallBinding *binding);
    WindowFunction function;
} WindowBuiltin;

static const WindowFrame whole_partition = { .mode = FRAME_ROWS,
                                             .start.unbounded = true,
                                             .end.unbounded = true };
static const WindowFrame through_peers = { .mode = FRAME_RANGE, .start.unbounded = true };

static WindowCall call_of(WindowFunction function, WindowFrame frame, Type type)
{
    WindowCall call = { .function = function, .frame = frame, .type = type };
    call.type.mod = -1;
    for (size_t role = 0; role < ROLE_COUNT; role++)
        call.columns[role] = NO_COLUMN;
    return call;
}

static void set_input(WindowCallBinding *binding, WindowCall *call, size_t role, const Expr *expr)
{
    call->columns[role] =
        expr_list_find_or_add(binding->scope->cx->arena, &binding->scope->window_inputs, expr);
}

static const Expr *result_of(WindowCallBinding *binding, WindowCall call)
{
    return bind_window_result(binding->scope, &binding->spec.ordering, call,
                              field_position(binding->fields));
}

static const Expr *ranking(WindowCallBinding *binding, WindowFunction function)
{
    WindowFrame frame = through_peers;
    if (function == WINDOW_ROW_NUMBER)
        frame.mode = FRAME_ROWS;
    return result_of(binding, call_of(function, frame, type_of(TYPE_INT8)));
}

static const Expr *bind_ranking(WindowCallBinding *binding)
{
    return ranking(binding, binding->builtin->function);
}

static const Expr *row_count(WindowCallBinding *binding, WindowFrame frame)
{
    WindowCall call = call_of(WINDOW_AGGREGATE, frame, type_of(TYPE_INT8));
    call.aggregate = aggregate_resolve(binding->scope->cx, "count", binding->args, 0);
    return result_of(binding, call);
}

static bool percent_rank(FunctionCall *call, const Value *args, Value *out)
{
    (void)call;
    *out = value_float(args[1].i > 1 ? (double)(args[0].i - 1) / (double)(args[1].i - 1) : 0);
    return true;
}

static bool cume_dist(FunctionCall *call, const Value *args, Value *out)
{
    (void)call;
    *out = value_float((double)args[0].i / (double)args[1].i);
    return true;
}

/* The rows that do not divide evenly go to the first buckets, one each. */
static bool ntile(FunctionCall *call, const Value *args, Value *out)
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

static const Expr *call_with_partition_size(WindowCallBinding *binding, const Function *function,
                                            const Expr *row_position, const Expr *buckets)
{
    const Expr *args[] = { row_position, row_position ? row_count(binding, whole_partition) : NULL,
                           buckets };
    Expr shape = { .kind = EXPR_CALL,
                   .type = type_of(function->result),
                   .function = function,
                   .arg_count = function_arg_count(function) };
    assert(shape.arg_count > 0);
    return args[1] ? expr_with_args(binding->scope->cx, &shape, args) : NULL;
}

static const Expr *bind_percent_rank(WindowCallBinding *binding)
{
    return call_with_partition_size(binding, &percent_rank_of, ranking(binding, WINDOW_RANK), NULL);
}

static const Expr *bind_cume_dist(WindowCallBinding *binding)
{
    return call_with_partition_size(binding, &cume_dist_of, row_count(binding, through_peers),
                                    NULL);
}

static WindowCall value_call(WindowCallBinding *binding, WindowFunction function, WindowFrame frame)
{
    WindowCall call = call_of(function, frame, binding->args[0]->type);
    call.number = function != WINDOW_LAST_VALUE;
    set_input(binding, &call, ROLE_VALUE, binding->args[0]);
    return call;
}

/* The partition's first row says how many buckets there are. */
static const Expr *bind_ntile(WindowCallBinding *binding)
{
    const Expr *buckets = binding->args[0];
    if (!buckets->constant)
        buckets = result_of(binding, value_call(binding, WINDOW_NTH_VALUE, through_peers));
    return buckets ? call_with_partition_size(binding, &ntile_of,
                                              ranking(binding, WINDOW_ROW_NUMBER), buckets)
                   : NULL;
}

/*
 * Uses the second argument as the call's `number` if it is a constant of at least `least`.
 * Otherwise it becomes an input column, and this returns false.
 */
static bool set_number(WindowCallBinding *binding, WindowCall *call, int64_t least)
{
    const Expr *number = binding->count > 1 ? binding->args[1] : NULL;
    bool varies =
        number && (number->kind != EXPR_CONST || number->value.null || number->value.i < least);
    if (number)
        call->number = varies ? 0 : number->value.i;
    if (varies)
        set_input(binding, call, ROLE_NUMBER, number);
    return !varies;
}

static const Expr *bind_value_function(WindowCallBinding *binding)
{
    WindowCall call = value_call(binding, binding->builtin->function, binding->spec.frame);
    set_number(binding, &call, 1);
    return result_of(binding, call);
}

static const Expr *bind_lag_or_lead(WindowCallBinding *binding)
{
    WindowCall call = value_call(binding, binding->builtin->function, whole_partition);
    if (set_number(binding, &call, INT32_MIN)) {
        FrameBound bound = { .steps = call.function == WINDOW_LAG ? -call.number : call.number };
        call.frame.start = call.frame.end = bound;
    }
    if (binding->count == 3)
        set_input(binding, &call, ROLE_DEFAULT, binding->args[2]);
    return result_of(binding, call);
}

static const Expr *bind_windowed_aggregate(WindowCallBinding *binding)
{
    ExprContext *cx = binding->scope->cx;
    Type types[AGGREGATE_MAX_ARGS] = { 0 };
    for (size_t i = 0; i < binding->count; i++) {
        binding->args[i] = bind_default_to_text(binding->scope, binding->args[i]);
        types[i] = binding->args[i]->type;
    }
    if (aggregate_is_min_max_by(binding->aggregate) &&
        !bind_check_ordering(binding->scope, binding->args[1], field_position(binding->fields)))
        return NULL;
    WindowCall call = call_of(WINDOW_AGGREGATE, binding->spec.frame,
                              aggregate_result_type(binding->aggregate, types));
    call.aggregate = binding->aggregate;
    for (size_t i = 0; i < binding->count; i++)
        set_input(binding, &call, ROLE_VALUE + i,
                  bind_guard_argument(cx, binding->args[i], binding->filter));
    if (binding->filter)
        set_input(binding, &call, ROLE_FILTER, binding->filter);
    return result_of(binding, call);
}

static const WindowBuiltin builtins[] = {
    { "row_number", 0, 0, 0, bind_ranking, WINDOW_ROW_NUMBER },
    { "rank", 0, 0, 0, bind_ranking, WINDOW_RANK },
    { "dense_rank", 0, 0, 0, bind_ranking, WINDOW_DENSE_RANK },
    { "percent_rank", 0, 0, 0, bind_percent_rank, WINDOW_RANK },
    { "cume_dist", 0, 0, 0, bind_cume_dist, WINDOW_AGGREGATE },
    { "ntile", 1, 1, 1, bind_ntile, WINDOW_ROW_NUMBER },
    { "lag", 1, 3, 2, bind_lag_or_lead, WINDOW_LAG },
    { "lead", 1, 3, 2, bind_lag_or_lead, WINDOW_LEAD },
    { "first_value", 1, 1, 0, bind_value_function, WINDOW_NTH_VALUE },
    { "last_value", 1, 1, 0, bind_value_function, WINDOW_LAST_VALUE },
    { "nth_value", 2, 2, 2, bind_value_function, WINDOW_NTH_VALUE },
};

static const WindowBuiltin *find_builtin(const char *name)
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
static const Expr *common_type_expr(ExprContext *cx, const Expr *value, const Expr *fallback)
{
    const Expr *pair[] = { value, fallback };
    for (size_t i = 0; i < COUNT_OF(pair); i++) {
        if (pair[i]->type.id == TYPE_UNKNOWN)
            pair[i] = expr_const(cx, pair[i]->type, VALUE_NULL);
    }
    return expr_coalesce(cx, pair, COUNT_OF(pair));
}

static bool convert(WindowCallBinding *binding, size_t arg, Type type)
{
    const json_t *nodes = json_object_get(binding->fields, "args");
    type.mod = -1;
    if (binding->args[arg]->type.id != type.id)
        binding->args[arg] = bind_locate_error(
            binding->scope, expr_cast(binding->scope->cx, binding->args[arg], type, CAST_IMPLICIT),
            field_position(binding->fields), nodes, NULL);
    return binding->args[arg] != NULL;
}

/* Leaves `builtin` NULL if the arguments do not suit it. */
static bool resolve_builtin(WindowCallBinding *binding, const WindowBuiltin *builtin)
{
    if (binding->count < builtin->min_args || binding->count > builtin->max_args)
        return true;
    size_t integer = builtin->integer_arg <= binding->count ? builtin->integer_arg : 0;
    TypeId given = integer ? binding->args[integer - 1]->type.id : TYPE_INT4;
    const Expr *common = binding->count == 3 ? common_type_expr(binding->scope->cx,
                                                                binding->args[0], binding->args[2])
                                             : NULL;
    if ((given != TYPE_UNKNOWN && given != TYPE_INT2 && given != TYPE_INT4) ||
        (binding->count == 3 && !common))
        return true;
    binding->builtin = builtin;
    if ((integer && !convert(binding, integer - 1, type_of(TYPE_INT4))) ||
        (common && (!convert(binding, 0, common->type) || !convert(binding, 2, common->type))))
        return false;
    return binding->count == 0 || binding->args[0]->type.id != TYPE_UNKNOWN ||
           bind_fail(binding->scope, 0, SQLSTATE_DATATYPE_MISMATCH,
                     "could not determine polymorphic type because input has type unknown");
}

static bool resolve(WindowCallBinding *binding)
{
    Scope *scope = binding->scope;
    size_t position = field_position(binding->fields);
    const WindowBuiltin *builtin = find_builtin(binding->name);
    if (builtin && !resolve_builtin(binding, builtin))
        return false;
    if (binding->builtin)
        return true;
    if (aggregate_exists(binding->name))
        binding->aggregate =
            aggregate_resolve(scope->cx, binding->name, binding->args, binding->count);
    else if (expr_function(scope->cx, binding->name, binding->args, binding->count))
        return bind_fail(
            scope, position, SQLSTATE_WRONG_OBJECT_TYPE,
            "OVER specified, but %s is not a window function nor an aggregate function",
            binding->name);
    return binding->aggregate ||
           bind_locate_error(scope, NULL, position, json_object_get(binding->fields, "args"), NULL);
}

static bool check_form(const WindowCallBinding *binding)
{
    const Scope *scope = binding->scope;
    const json_t *fields = binding->fields;
    size_t position = field_position(fields);
    if (!json_object_get(fields, "over"))
        return bind_fail(scope, position, SQLSTATE_WRONG_OBJECT_TYPE,
                         "window function %s requires an OVER clause", binding->name);
    if (binding->aggregate && aggregate_is_within_group(binding->aggregate))
        return bind_fail(scope, position, SQLSTATE_WRONG_OBJECT_TYPE,
                         "WITHIN GROUP is required for ordered-set aggregate %s", binding->name);
    if (binding->aggregate && binding->count == 0 && !field_flag(fields, "agg_star"))
        return bind_fail(scope, position, SQLSTATE_WRONG_OBJECT_TYPE,
                         "%s(*) must be used to call a parameterless aggregate function",
                         binding->name);
    const char *missing = field_flag(fields, "agg_distinct")     ? "DISTINCT"
                          : json_object_get(fields, "agg_order") ? "aggregate ORDER BY"
                          : binding->builtin && binding->filter  ? "FILTER"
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

static bool bind_inputs(WindowCallBinding *binding)
{
    Scope *scope = binding->scope;
    const json_t *nodes = json_object_get(binding->fields, "args");
    binding->count = json_array_size(nodes);
    binding->args = bind_list(scope, nodes);
    return binding->args &&
           bind_filter(scope, json_object_get(binding->fields, "agg_filter"), &binding->filter);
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
    WindowCallBinding binding = { .scope = scope, .fields = fields, .name = name };
    if (!bind_only_fields(
            scope, fields,
            "funcname args agg_filter agg_star agg_distinct agg_order over funcformat") ||
        !bind_inputs(&binding) || !resolve(&binding) || !check_form(&binding) ||
        !bind_over(scope, json_object_get(fields, "over"), &binding.spec))
        return NULL;
    scope->binder->argument_size += scope->binder->expr_size - size_before;
    scope->window_position = earlier_call ? earlier_call : position;
    return binding.builtin ? binding.builtin->bind(&binding) : bind_windowed_aggregate(&binding);
}
