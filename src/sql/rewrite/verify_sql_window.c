/*
 * Rewrites a window for verification. An extra sort key breaks ties, but it also stops tied rows
 * from being peers. So it is added only for a call that counts rows, and never for one whose result
 * is defined by peers.
 */
#include "verify_sql_internal.h"

typedef struct WindowParts {
    TokenSlice partition, order, frame; /* each with its keywords */
} WindowParts;

static WindowParts read_window(const VerifyRewriter *r, TokenSlice spec);

/* A window can build only on those that are defined before it. */
static WindowParts find_named(const VerifyRewriter *r, size_t name)
{
    TokenSlice definitions = r->select->clauses[CLAUSE_WINDOW];
    while (!slice_is_empty(definitions)) {
        TokenSlice item = rewriter_take_item(r, &definitions);
        if (item.from <= name && name < item.to)
            break;
        if (rewriter_same_name(r, item.from, name))
            return read_window(r, rewriter_inside(r, item.from + 2));
    }
    return (WindowParts){ 0 };
}

/* ROWS, RANGE and GROUPS can be names of columns too. */
static size_t find_frame(const VerifyRewriter *r, TokenSlice spec)
{
    for (;; spec.from++) {
        spec.from = rewriter_find(r, spec, "rows range groups ");
        if (slice_is_empty(spec) ||
            (!rewriter_is_any(r, spec.from - 1, "by , ") &&
             rewriter_find(r, spec, "preceding following current ") < spec.to))
            return spec.from;
    }
}

static WindowParts read_window(const VerifyRewriter *r, TokenSlice spec)
{
    size_t frame = find_frame(r, spec);
    size_t order = rewriter_find(r, (TokenSlice){ spec.from, frame }, "order ");
    size_t partition = rewriter_find(r, (TokenSlice){ spec.from, order }, "partition ");
    WindowParts window = partition > spec.from ? find_named(r, spec.from) : (WindowParts){ 0 };
    if (partition < order)
        window.partition = (TokenSlice){ partition, order };
    if (order < frame)
        window.order = (TokenSlice){ order, frame };
    window.frame = (TokenSlice){ frame, spec.to };
    return window;
}

static bool is_whole_partition(const VerifyRewriter *r, const WindowParts *window)
{
    TokenSlice frame = window->frame;
    if (slice_is_empty(frame))
        return slice_is_empty(window->order);
    return rewriter_is(r, frame.from + 2, "unbounded") &&
           rewriter_is(r, frame.from + 5, "unbounded");
}

static bool excludes_peers(const VerifyRewriter *r, TokenSlice frame)
{
    size_t exclude = rewriter_find(r, frame, "exclude ");
    return exclude < frame.to && rewriter_is_any(r, exclude + 1, "group ties ");
}

/* Whether the call's result depends on the order of peers. */
static bool depends_on_peer_order(const VerifyRewriter *r, size_t name, const WindowParts *window)
{
    if (rewriter_is_any(r, name, "rank dense_rank percent_rank cume_dist "))
        return false;
    return rewriter_is_any(r, name,
                           "row_number ntile lag lead first_value last_value nth_value ") ||
           rewriter_is_list_aggregate(r, name) ||
           (!slice_is_empty(window->frame) && rewriter_is(r, window->frame.from, "rows") &&
            !is_whole_partition(r, window));
}

/*
 * Whether the call can keep the same frame once no two rows are peers. Adjusts the frame if needed.
 */
static bool can_separate_peers(const VerifyRewriter *r, size_t name, WindowParts *window,
                               const char **new_frame)
{
    if (rewriter_is_any(r, name, "row_number ntile lag lead ")) {
        window->frame = (TokenSlice){ 0 };
        return true;
    }
    if (!slice_is_empty(window->frame))
        return !excludes_peers(r, window->frame) &&
               (rewriter_is(r, window->frame.from, "rows") || is_whole_partition(r, window));
    if (is_whole_partition(r, window))
        *new_frame = "ROWS BETWEEN UNBOUNDED PRECEDING AND UNBOUNDED FOLLOWING";
    return is_whole_partition(r, window) || rewriter_is(r, name, "first_value");
}

size_t rewriter_emit_over(VerifyRewriter *r, size_t name, size_t over)
{
    size_t end = r->ends[over + 1];
    WindowParts window = rewriter_is(r, over + 1, "(")
                             ? read_window(r, rewriter_inside(r, over + 1))
                             : find_named(r, over + 1);
    const char *new_frame = "";
    bool breaks_ties =
        depends_on_peer_order(r, name, &window) && rewriter_should_break_ties(r, "a window");
    if (breaks_ties && !can_separate_peers(r, name, &window, &new_frame)) {
        rewriter_note_unbroken_ties(r, "a window whose frame goes by peers");
        breaks_ties = false;
    }
    rewriter_put(r, "OVER");
    if (!breaks_ties) {
        rewriter_emit(r, (TokenSlice){ over + 1, end });
        return end;
    }
    rewriter_put(r, "(");
    rewriter_emit(r, window.partition);
    rewriter_emit(r, window.order);
    rewriter_put(r, slice_is_empty(window.order) ? "ORDER BY" : ",");
    rewriter_emit_tie_breaks(r, !slice_is_empty(window.order));
    rewriter_emit(r, window.frame);
    rewriter_put(r, new_frame);
    rewriter_put(r, ")");
    return end;
}
