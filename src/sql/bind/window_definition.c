/* Binds a window definition, after OVER or in the WINDOW clause: its partition, order and frame. */
#include <math.h>

#include "freshet/types/datetime.h"
#include "freshet/types/numeric.h"
#include "window_internal.h"

/*
 * The bits of the grammar's "frameOptions". A bit for the frame's end is the one for its start,
 * shifted left by one.
 */
enum {
    OPTION_WRITTEN = 0x1,
    OPTION_ROWS = 0x4,
    OPTION_GROUPS = 0x8,
    OPTION_UNBOUNDED = 0x20 | 0x80,
    OPTION_PRECEDING = 0x800,
    OPTION_FOLLOWING = 0x2000,
    OPTION_EXCLUDE_ROW = 0x8000,
    OPTION_EXCLUDE_GROUP = 0x10000,
    OPTION_EXCLUDE_TIES = 0x20000
};

static unsigned frame_options(const json_t *fields)
{
    return (unsigned)json_integer_value(json_object_get(fields, "frameOptions"));
}

static bool bind_key(Scope *scope, const json_t *node, bool ordered, size_t *out)
{
    const char *clause = scope->no_windows_in;
    scope->no_windows_in = "window definitions";
    const Expr *expr = bind_default_to_text(scope, bind_expr(scope, node));
    scope->no_windows_in = clause;
    if (!expr ||
        !(ordered ? bind_check_ordering : bind_check_equality)(scope, expr, node_start(node)))
        return false;
    *out = expr_list_find_or_add(scope->cx->arena, &scope->window_inputs, expr);
    return true;
}

/* Adds the definition's own ORDER BY and PARTITION BY to `ordering`. */
static bool bind_keys(Scope *scope, const json_t *fields, Ordering *ordering)
{
    Arena *arena = scope->cx->arena;
    const json_t *order = json_object_get(fields, "orderClause");
    for (size_t i = 0; i < json_array_size(order); i++) {
        const json_t *item = node_fields(json_array_get(order, i));
        OrderKey *key = ARENA_PUSH(arena, ordering->keys, ordering->key_count);
        key->order = bind_key_order(item);
        if (!bind_only_fields(scope, item, "node sortby_dir sortby_nulls") ||
            !bind_key(scope, json_object_get(item, "node"), true, &key->column))
            return false;
    }
    ordering->peer_count = ordering->key_count;
    const json_t *partition = json_object_get(fields, "partitionClause");
    for (size_t i = 0; i < json_array_size(partition); i++) {
        if (!bind_key(scope, json_array_get(partition, i), false,
                      ARENA_PUSH(arena, ordering->partition, ordering->partition_count)))
            return false;
    }
    return true;
}

/* The type of a RANGE offset for keys of this type, or else TYPE_UNKNOWN. */
static TypeId offset_type(TypeId key)
{
    switch (key) {
    case TYPE_INT2:
    case TYPE_INT4:
    case TYPE_INT8:
        return TYPE_INT8;
    case TYPE_FLOAT4:
    case TYPE_FLOAT8:
        return TYPE_FLOAT8;
    case TYPE_NUMERIC:
        return TYPE_NUMERIC;
    case TYPE_DATE:
    case TYPE_TIME:
    case TYPE_TIMESTAMP:
    case TYPE_TIMESTAMPTZ:
    case TYPE_INTERVAL:
        return TYPE_INTERVAL;
    default:
        return TYPE_UNKNOWN;
    }
}

static const Expr *convert_range_offset(Scope *scope, const Expr *offset, const json_t *node,
                                        TypeId key)
{
    static const char unsupported[] =
        "RANGE with offset PRECEDING/FOLLOWING is not supported for column type";
    TypeId wanted = offset_type(key);
    if (wanted == TYPE_UNKNOWN)
        return bind_fail(scope, node_start(node), SQLSTATE_FEATURE_NOT_SUPPORTED, "%s %s",
                         unsupported, type_name(key == TYPE_VARCHAR ? TYPE_TEXT : key));
    if (offset->type.id != TYPE_UNKNOWN &&
        !expr_cast(scope->cx, offset, type_of(wanted), CAST_IMPLICIT))
        return bind_fail(scope, node_start(node), SQLSTATE_FEATURE_NOT_SUPPORTED,
                         "%s %s and offset type %s", unsupported, type_name(key),
                         type_name(offset->type.id));
    return bind_constant_as(scope, offset, node, wanted, "RANGE");
}

static bool check_range_offset(Scope *scope, const Expr *offset, TypeId key, size_t position)
{
    Value value = offset->value;
    Value zero = offset->type.id == TYPE_INTERVAL
                     ? value_of_interval(scope->cx->arena, (Interval){ 0 })
                     : (Value){ 0 };
    bool is_float = offset->type.id == TYPE_FLOAT8;
    bool is_numeric = offset->type.id == TYPE_NUMERIC;
    bool negative = key == TYPE_TIME ? value_interval(value).us < 0
                                     : value_compare(offset->type, value, zero) < 0;
    if (negative || (is_float && isnan(value.f)) || (is_numeric && value.form == NUMERIC_NAN))
        return bind_fail(scope, position, SQLSTATE_INVALID_FRAME_OFFSET,
                         "invalid preceding or following size in window function");
    if ((is_float && isinf(value.f)) || (is_numeric && !numeric_is_finite(value)))
        return bind_refuse(scope, position, "an infinite RANGE offset");
    return true;
}

/* A date is compared with the bound as a timestamp, so the window is ordered by that instead. */
static bool prepare_range(Scope *scope, WindowSpec *spec, FrameBound *bound)
{
    ExprContext *cx = scope->cx;
    OrderKey key = spec->ordering.keys[0];
    const Expr *expr = scope->window_inputs.items[key.column];
    if (expr->type.id == TYPE_DATE) {
        expr = expr_cast(cx, expr, type_of(TYPE_TIMESTAMP), CAST_IMPLICIT);
        if (!expr)
            return false;
        key.column = expr_list_find_or_add(cx->arena, &scope->window_inputs, expr);
        spec->ordering.keys = ARENA_NEW(cx->arena, OrderKey, 1);
        spec->ordering.keys[0] = key;
    }
    TypeId offset = bound->offset->type.id;
    if (offset == TYPE_INT8 || offset == TYPE_FLOAT8 || expr->type.id == TYPE_TIME)
        return true;
    bound->moved = expr_operator(cx, (bound->steps > 0) != key.order.descending ? "+" : "-",
                                 expr_column(cx, 0, expr->type, false), bound->offset);
    return bound->moved != NULL;
}

static bool bind_bound(Scope *scope, const json_t *fields, bool is_end, WindowSpec *spec)
{
    static const char *const clauses[] = { "window ROWS", "window RANGE", "window GROUPS" };
    FrameBound *bound = is_end ? &spec->frame.end : &spec->frame.start;
    unsigned options = frame_options(fields) >> is_end;
    bound->unbounded = options & OPTION_UNBOUNDED;
    if (!(options & (OPTION_PRECEDING | OPTION_FOLLOWING)))
        return true;

    const json_t *node = json_object_get(fields, is_end ? "endOffset" : "startOffset");
    const char *clause = clauses[spec->frame.mode];
    const Expr *offset = bind_without_columns(scope, node, clause);
    if (!offset)
        return false;
    bool is_range = spec->frame.mode == FRAME_RANGE;
    TypeId key =
        is_range ? scope->window_inputs.items[spec->ordering.keys[0].column]->type.id : TYPE_INT8;
    offset = is_range ? convert_range_offset(scope, offset, node, key)
                      : bind_constant_as(scope, offset, node, key, clause + strlen("window "));
    if (!offset)
        return false;
    if (offset->value.null || (!is_range && offset->value.i < 0))
        return bind_fail(scope, node_start(node),
                         offset->value.null ? SQLSTATE_NULL_NOT_ALLOWED
                                            : SQLSTATE_INVALID_FRAME_OFFSET,
                         "frame %s offset must not be %s", is_end ? "ending" : "starting",
                         offset->value.null ? "null" : "negative");
    bound->steps = (options & OPTION_PRECEDING ? -1 : 1) * (is_range ? 1 : offset->value.i);
    if (!is_range)
        return true;
    bound->offset = offset;
    return check_range_offset(scope, offset, key, node_start(node)) &&
           prepare_range(scope, spec, bound);
}

static bool bind_frame(Scope *scope, const json_t *fields, WindowSpec *spec)
{
    unsigned options = frame_options(fields);
    WindowFrame *frame = &spec->frame;
    *frame = (WindowFrame){ .mode = options & OPTION_ROWS     ? FRAME_ROWS
                                    : options & OPTION_GROUPS ? FRAME_GROUPS
                                                              : FRAME_RANGE,
                            .exclusion = options & OPTION_EXCLUDE_ROW     ? EXCLUDE_ROW
                                         : options & OPTION_EXCLUDE_GROUP ? EXCLUDE_GROUP
                                         : options & OPTION_EXCLUDE_TIES  ? EXCLUDE_TIES
                                                                          : EXCLUDE_NONE };
    bool has_offset =
        json_object_get(fields, "startOffset") || json_object_get(fields, "endOffset");
    if (frame->mode == FRAME_RANGE && has_offset && spec->ordering.key_count != 1)
        return bind_fail(
            scope, field_position(fields), SQLSTATE_WINDOWING_ERROR,
            "RANGE with offset PRECEDING/FOLLOWING requires exactly one ORDER BY column");
    if (frame->mode == FRAME_GROUPS && spec->ordering.key_count == 0)
        return bind_fail(scope, field_position(fields), SQLSTATE_WINDOWING_ERROR,
                         "GROUPS mode requires an ORDER BY clause");
    return bind_bound(scope, fields, false, spec) && bind_bound(scope, fields, true, spec);
}

static const json_t *named_fields(const Scope *scope, size_t index)
{
    return node_fields(json_array_get(scope->window_clause, index));
}

/* Finds a name among the first `count` entries of the WINDOW clause, or returns NO_COLUMN. */
static size_t find_named(const Scope *scope, const char *name, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        if (field_is(named_fields(scope, i), "name", name))
            return i;
    }
    return NO_COLUMN;
}

static bool bind_definition(Scope *scope, const json_t *fields, size_t visible, WindowSpec *out);

/* The window that `fields` names in `field`, among the first `visible`. It is bound only once. */
static const WindowSpec *bind_named(Scope *scope, const json_t *fields, const char *field,
                                    size_t visible, size_t *index)
{
    const char *name = field_text(fields, field);
    *index = find_named(scope, name, visible);
    if (*index == NO_COLUMN)
        return bind_fail(scope, field_position(fields), SQLSTATE_UNDEFINED_OBJECT,
                         "window \"%s\" does not exist", name);
    if (!scope->named_windows[*index]) {
        WindowSpec *spec = ARENA_NEW(scope->cx->arena, WindowSpec, 1);
        if (!bind_definition(scope, named_fields(scope, *index), *index, spec))
            return NULL;
        scope->named_windows[*index] = spec;
    }
    return scope->named_windows[*index];
}

/* OVER (w ORDER BY ...) takes the partition of w, and its order if it has one. */
static bool inherit(Scope *scope, const json_t *fields, size_t visible, Ordering *ordering)
{
    const char *name = field_text(fields, "refname");
    size_t position = field_position(fields);
    size_t index;
    const WindowSpec *base = bind_named(scope, fields, "refname", visible, &index);
    if (!base)
        return false;
    bool has_order = json_object_get(fields, "orderClause");
    const char *overridden = json_object_get(fields, "partitionClause") ? "PARTITION BY"
                             : has_order && base->ordering.key_count    ? "ORDER BY"
                                                                        : NULL;
    if (overridden)
        return bind_fail(scope, position, SQLSTATE_WINDOWING_ERROR,
                         "cannot override %s clause of window \"%s\"", overridden, name);
    if (frame_options(named_fields(scope, index)) & OPTION_WRITTEN)
        return bind_fail(scope, position, SQLSTATE_WINDOWING_ERROR,
                         "cannot copy window \"%s\" because it has a frame clause", name);
    *ordering = base->ordering;
    return true;
}

static bool bind_definition(Scope *scope, const json_t *fields, size_t visible, WindowSpec *out)
{
    *out = (WindowSpec){ 0 };
    return bind_only_fields(scope, fields,
                            "name refname partitionClause orderClause frameOptions startOffset "
                            "endOffset") &&
           (!field_text(fields, "refname") || inherit(scope, fields, visible, &out->ordering)) &&
           bind_keys(scope, fields, &out->ordering) && bind_frame(scope, fields, out);
}

bool bind_over(Scope *scope, const json_t *fields, WindowSpec *out)
{
    size_t count = json_array_size(scope->window_clause);
    if (!field_text(fields, "name"))
        return bind_definition(scope, fields, count, out);
    size_t index;
    const WindowSpec *named = bind_named(scope, fields, "name", count, &index);
    if (named)
        *out = *named;
    return named != NULL;
}

bool bind_window_clause_start(Scope *scope, const json_t *clause)
{
    if (json_array_size(clause) > MAX_WINDOW_CALLS)
        return bind_fail(scope, node_start(clause), SQLSTATE_TOO_COMPLEX,
                         "WINDOW can have at most %d entries", MAX_WINDOW_CALLS);
    scope->window_clause = clause;
    scope->named_windows = ARENA_NEW(scope->cx->arena, const WindowSpec *, json_array_size(clause));
    return true;
}

bool bind_window_clause_finish(Scope *scope)
{
    for (size_t i = 0, index; i < json_array_size(scope->window_clause); i++) {
        const json_t *fields = named_fields(scope, i);
        if (find_named(scope, field_text(fields, "name"), i) != NO_COLUMN)
            return bind_fail(scope, field_position(fields), SQLSTATE_WINDOWING_ERROR,
                             "window \"%s\" is already defined", field_text(fields, "name"));
        if (!bind_named(scope, fields, "name", i + 1, &index))
            return false;
    }
    return true;
}
