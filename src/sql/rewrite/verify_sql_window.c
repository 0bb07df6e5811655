/*
 * Rewrites a window for verification. An extra sort key breaks ties, but it also stops tied rows
 * from being peers. So it is added only for a call that counts rows, and never for one whose result
 * is defined by peers.
 */
#include "verify_sql_internal.h"

typedef struct Window {
    Range partition, order, frame; /* each with its keywords */
} Window;

static Window read_window(const Restater *r, Range spec);

/* A window can build only on those that are defined before it. */
static Window find_named(const Restater *r, size_t name)
{
    Range definitions = r->select->clauses[CLAUSE_WINDOW];
    while (!range_is_empty(definitions)) {
        Range item = restater_take_item(r, &definitions);
        if (item.from <= name && name < item.to)
            break;
        if (restater_same_name(r, item.from, name))
            return read_window(r, restater_inside(r, item.from + 2));
    }
    return (Window){ 0 };
}

/* ROWS, RANGE and GROUPS can be names of columns too. */
static size_t find_frame(const Restater *r, Range spec)
{
    for (;; spec.from++) {
        spec.from = restater_find(r, spec, "rows range groups ");
        if (range_is_empty(spec) ||
            (!restater_is_any(r, spec.from - 1, "by , ") &&
             restater_find(r, spec, "preceding following current ") < spec.to))
            return spec.from;
    }
}

static Window read_window(const Restater *r, Range spec)
{
    size_t frame = find_frame(r, spec);
    size_t order = restater_find(r, (Range){ spec.from, frame }, "order ");
    size_t partition = restater_find(r, (Range){ spec.from, order }, "partition ");
    Window window = partition > spec.from ? find_named(r, spec.from) : (Window){ 0 };
    if (partition < order)
        window.partition = (Range){ partition, order };
    if (order < frame)
        window.order = (Range){ order, frame };
    window.frame = (Range){ frame, spec.to };
    return window;
}

static bool is_whole_partition(const Restater *r, const Window *window)
{
    Range frame = window->frame;
    if (range_is_empty(frame))
        return range_is_empty(window->order);
    return restater_is(r, frame.from + 2, "unbounded") &&
           restater_is(r, frame.from + 5, "unbounded");
}

static bool excludes_peers(const Restater *r, Range frame)
{
    size_t exclude = restater_find(r, frame, "exclude ");
    return exclude < frame.to && restater_is_any(r, exclude + 1, "group ties ");
}

/* Whether the call's result depends on the order of peers. */
static bool sees_ties(const Restater *r, size_t name, const Window *window)
{
    if (restater_is_any(r, name, "rank dense_rank percent_rank cume_dist "))
        return false;
    return restater_is_any(r, name,
                           "row_number ntile lag lead first_value last_value nth_value ") ||
           restater_is_list(r, name) ||
           (!range_is_empty(window->frame) && restater_is(r, window->frame.from, "rows") &&
            !is_whole_partition(r, window));
}

/*
 * Whether the call can keep the same frame once no two rows are peers. Adjusts the frame if needed.
 */
static bool can_part_peers(const Restater *r, size_t name, Window *window, const char **new_frame)
{
    if (restater_is_any(r, name, "row_number ntile lag lead ")) {
        window->frame = (Range){ 0 };
        return true;
    }
    if (!range_is_empty(window->frame))
        return !excludes_peers(r, window->frame) &&
               (restater_is(r, window->frame.from, "rows") || is_whole_partition(r, window));
    if (is_whole_partition(r, window))
        *new_frame = "ROWS BETWEEN UNBOUNDED PRECEDING AND UNBOUNDED FOLLOWING";
    return is_whole_partition(r, window) || restater_is(r, name, "first_value");
}

size_t restate_over(Restater *r, size_t name, size_t over)
{
    size_t end = r->ends[over + 1];
    Window window = restater_is(r, over + 1, "(") ? read_window(r, restater_inside(r, over + 1))
                                                  : find_named(r, over + 1);
    const char *new_frame = "";
    bool breaks_ties = sees_ties(r, name, &window) && restater_meets_ties(r, "a window");
    if (breaks_ties && !can_part_peers(r, name, &window, &new_frame)) {
        restater_leaves_ties(r, "a window whose frame goes by peers");
        breaks_ties = false;
    }
    restater_put(r, "OVER");
    if (!breaks_ties) {
        restater_emit(r, (Range){ over + 1, end });
        return end;
    }
    restater_put(r, "(");
    restater_emit(r, window.partition);
    restater_emit(r, window.order);
    restater_put(r, range_is_empty(window.order) ? "ORDER BY" : ",");
    restate_ties(r, !range_is_empty(window.order));
    restater_emit(r, window.frame);
    restater_put(r, new_frame);
    restater_put(r, ")");
    return end;
}
