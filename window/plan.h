/* The plan of a `window` step, and the arithmetic of its windows and panes.
 *
 * Window k is [k * slide, k * slide + length). Pane p is [p * width, (p + 1) * width), where the
 * width is gcd(length, slide), so that every window is a whole number of panes. */
#pragma once

#include "dstream/operator.h"
#include "window/aggregate.h"

enum {
    WEIR_WINDOW_BOUNDS = 2, /* columns, before the keys */
    WEIR_MAX_SHARDS = 256,
};

/* One output of a window: the best `limit` keys of each group, in order. */
typedef struct {
    const weir_aggregate *by; /* NULL orders by the key alone */
    bool ascending;
    size_t limit;
    const size_t *group_keys; /* indexes of keys */
    size_t group_key_count;
} weir_view;

typedef struct {
    int64_t length, slide;
    weir_texts by;
    const weir_node *aggregate;
    int64_t shards;

    int64_t pane_width;
    const weir_field **keys; /* of the input */
    weir_aggregates aggregates;
    const weir_field *schema;
    weir_view *views; /* by port; the first has every key */
    size_t view_count;
} weir_window_plan;

extern const weir_option weir_window_options[];

weir_status weir_window_bind(void *plan, weir_binding *binding, weir_error *err);
void weir_window_explain(const void *plan, weir_buffer *out);
void weir_window_signature(const void *plan, weir_buffer *out);

/* Returns the view's port. */
size_t weir_window_add_view(weir_window_plan *plan, weir_view view, weir_arena *arena);

/* Whether a key can be in a window and in the next. */
static inline bool weir_windows_overlap(const weir_window_plan *plan)
{
    return plan->length > plan->slide;
}

/* The first window that ends after a time. */
static inline int64_t weir_first_window_after(const weir_window_plan *plan, int64_t time)
{
    /* Earlier than any record, yet safe to calculate with. */
    int64_t bounded = WEIR_MAX(time, 2 * WEIR_MIN_TIMESTAMP);
    return weir_floor_div(bounded - plan->length, plan->slide) + 1;
}

static inline int64_t weir_window_end(const weir_window_plan *plan, int64_t window)
{
    return window * plan->slide + plan->length;
}

static inline int64_t weir_window_first_pane(const weir_window_plan *plan, int64_t window)
{
    return window * (plan->slide / plan->pane_width);
}

static inline int64_t weir_window_end_pane(const weir_window_plan *plan, int64_t window)
{
    return weir_window_end(plan, window) / plan->pane_width;
}
