#pragma once

#include "core/buffer.h"

/* Something of a pane: a row, a run or a chunk. */
typedef struct {
    int64_t pane;
    union {
        size_t index;
        void *item;
    };
} weir_in_pane;

/* Sorts a buffer of weir_in_pane, stably and in linear time. `spare` is scratch. */
void weir_sort_by_pane(weir_buffer *items, weir_buffer *spare);

/* How many items, from the first, are of one pane. `end` is past the last. */
static inline size_t weir_pane_span(const weir_in_pane *items, const weir_in_pane *end)
{
    size_t count = 1;
    while (items + count < end && items[count].pane == items->pane)
        count++;
    return count;
}

/* A buffer of weir_in_pane as a binary heap, earliest pane first. */
void weir_pane_heap_push(weir_buffer *heap, weir_in_pane item);
weir_in_pane weir_pane_heap_pop(weir_buffer *heap);

/* INT64_MAX for an empty heap. */
static inline int64_t weir_pane_heap_first(const weir_buffer *heap)
{
    return heap->size ? WEIR_ITEMS(heap, const weir_in_pane)->pane : INT64_MAX;
}
