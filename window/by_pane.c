#include "window/by_pane.h"

static void sort_by_digit(const weir_buffer *items, int64_t least, unsigned shift, weir_buffer *out)
{
    size_t starts[256] = {0};
    WEIR_FOR_EACH (weir_in_pane, item, items)
        starts[(uint64_t)(item->pane - least) >> shift & 0xff]++;
    for (size_t digit = 0, start = 0; digit < WEIR_LENGTH(starts); digit++) {
        size_t count = starts[digit];
        starts[digit] = start;
        start += count;
    }
    out->size = 0;
    weir_in_pane *sorted = weir_buffer_extend(out, items->size);
    WEIR_FOR_EACH (weir_in_pane, item, items)
        sorted[starts[(uint64_t)(item->pane - least) >> shift & 0xff]++] = *item;
}

void weir_sort_by_pane(weir_buffer *items, weir_buffer *spare)
{
    int64_t least = INT64_MAX;
    int64_t greatest = INT64_MIN;
    bool is_sorted = true;
    WEIR_FOR_EACH (weir_in_pane, item, items) {
        is_sorted &= item->pane >= greatest;
        least = WEIR_MIN(least, item->pane);
        greatest = WEIR_MAX(greatest, item->pane);
    }
    if (is_sorted)
        return;
    uint64_t range = (uint64_t)(greatest - least);
    for (unsigned shift = 0; shift < 64 && range >> shift; shift += 8) {
        sort_by_digit(items, least, shift, spare);
        weir_buffer sorted = *spare;
        *spare = *items;
        *items = sorted;
    }
}

void weir_pane_heap_push(weir_buffer *heap, weir_in_pane item)
{
    size_t at = WEIR_COUNT(heap, weir_in_pane);
    weir_buffer_extend(heap, sizeof item);
    weir_in_pane *items = WEIR_ITEMS(heap, weir_in_pane);
    for (; at > 0 && item.pane < items[(at - 1) / 2].pane; at = (at - 1) / 2)
        items[at] = items[(at - 1) / 2];
    items[at] = item;
}

weir_in_pane weir_pane_heap_pop(weir_buffer *heap)
{
    weir_in_pane *items = WEIR_ITEMS(heap, weir_in_pane);
    weir_in_pane first = items[0];
    heap->size -= sizeof first;
    size_t count = WEIR_COUNT(heap, weir_in_pane);
    size_t at = 0;
    for (size_t child = 1; child < count; at = child, child = 2 * at + 1) {
        child += child + 1 < count && items[child + 1].pane < items[child].pane;
        if (items[count].pane <= items[child].pane)
            break;
        items[at] = items[child];
    }
    items[at] = items[count];
    return first;
}
