/* What the steps that make several rows out of one share. Such a step appends to its own columns
 * and names each new row's parent; the parent's columns, time and origin are repeated for it. Rows
 * leave in pieces of bounded size, in their parents' order. */
#pragma once

#include "dstream/operator.h"

enum {
    WEIR_PIECE_ROWS = 2048,
    WEIR_PIECE_SIZE = 1 << 20, /* a piece's last row may overshoot it */
};

/* Sets the output schema: the input's columns, and each of `added` in place of the column of its
 * name or else at the end. Errors are at the option `as`. */
weir_status weir_repeat_bind(weir_binding *binding, weir_field *const *added, size_t count,
                             weir_error *err);

/* The plan of a step that cuts a string column into another. */
typedef struct {
    const char *column;
    const char *as;

    weir_field *from, *to;
} weir_cut_plan;

weir_status weir_cut_bind(weir_cut_plan *plan, weir_binding *binding, weir_error *err);

/* One thread's. */
typedef struct {
    weir_column *out; /* a struct of the output schema */
    const weir_rows *input;
    const weir_call *call;
    bool copies_columns;
    size_t measured_row, measured_size;

    size_t count, size;
    uint32_t parents[WEIR_PIECE_ROWS];
    uint32_t origins[WEIR_PIECE_ROWS];
    int64_t times[WEIR_PIECE_ROWS];
} weir_repeater;

weir_repeater *weir_repeater_new(const weir_field *schema);
/* Takes a weir_repeater. */
void weir_repeater_free(void *repeater);

/* The column to fill for one of the added fields; NULL if that is not used. */
weir_column *weir_repeater_column(const weir_repeater *repeater, const weir_field *added);

void weir_repeater_start(weir_repeater *repeater, const weir_rows *input, const weir_call *call);
/* Emits the rows so far. A step calls it when its input ends. */
weir_status weir_repeater_flush(weir_repeater *repeater, weir_error *err);
/* The bytes that one more copy of a parent takes. */
size_t weir_repeater_parent_size(weir_repeater *repeater, size_t parent);

/* Ends a row, whose own values of `size` bytes the step has appended. */
static inline weir_status weir_repeater_add(weir_repeater *repeater, size_t parent, size_t size,
                                            weir_error *err)
{
    repeater->parents[repeater->count++] = (uint32_t)parent;
    repeater->size += size;
    if (repeater->copies_columns)
        repeater->size += weir_repeater_parent_size(repeater, parent);
    bool full = repeater->count == WEIR_PIECE_ROWS || repeater->size >= WEIR_PIECE_SIZE;
    return full ? weir_repeater_flush(repeater, err) : WEIR_OK;
}
