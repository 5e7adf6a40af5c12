#include "codec/parquet/levels.h"

#include "core/wire.h"

enum {
    LENGTHS_AT_ONCE = 1024
};

/* Walks over a node's slots. Next come `nulls` null ones and then `filled` others. */
typedef struct {
    weir_parquet_cursor cursor;
    size_t nulls, filled;
    size_t end; /* the slot after those */
} slot_reader;

static inline void next_span(slot_reader *reader)
{
    weir_parquet_cursor *cursor = &reader->cursor;
    if (cursor->fragment.spans.size == 0) {
        if (cursor->next == cursor->end) {
            reader->nulls = SIZE_MAX;
            return;
        }
        reader->nulls = cursor->next->first_slot - reader->end;
        weir_parquet_cursor_advance(cursor);
    }
    reader->nulls += weir_take_varint(&cursor->fragment.spans);
    reader->filled = weir_take_varint(&cursor->fragment.spans);
    reader->end += reader->nulls + reader->filled;
}

static inline void add_run(weir_buffer *levels, weir_parquet_run run)
{
    if (levels->size) {
        weir_parquet_run *last = WEIR_LAST(levels, weir_parquet_run);
        if (last->definition == run.definition && last->repetition == run.repetition &&
            run.count <= UINT32_MAX - last->count) {
            last->count += run.count;
            return;
        }
    }
    *WEIR_PUSH(levels, weir_parquet_run) = run;
}

typedef struct {
    weir_parquet_cursor cursor;
    size_t unread;
    weir_buffer lengths; /* int64_t */
    size_t taken;
} length_reader;

static inline uint32_t next_length(length_reader *reader)
{
    if (reader->taken == WEIR_COUNT(&reader->lengths, int64_t)) {
        size_t count = WEIR_MIN(reader->unread, LENGTHS_AT_ONCE);
        reader->lengths.size = reader->taken = 0;
        weir_parquet_cursor_read(&reader->cursor, count, &reader->lengths);
        reader->unread -= count;
    }
    return (uint32_t)WEIR_ITEMS(&reader->lengths, int64_t)[reader->taken++];
}

/* A list's first item takes its place, and the others repeat at the list's own level. */
static void add_items(const weir_parquet_node *node, weir_parquet_run lists, length_reader *reader,
                      weir_buffer *levels)
{
    for (size_t i = 0; i < lists.count; i++) {
        uint32_t length = next_length(reader);
        uint16_t definition = (uint16_t)(node->definition + (length > 0));
        add_run(levels, (weir_parquet_run){1, lists.repetition, definition});
        if (length > 1)
            *WEIR_PUSH(levels, weir_parquet_run) =
                (weir_parquet_run){length - 1, node->repetition, definition};
    }
}

void weir_parquet_levels(const weir_parquet_node *node, const weir_parquet_stream *stream,
                         const weir_buffer *parent_levels, weir_buffer *levels)
{
    uint16_t of_slot = (uint16_t)(node->definition - node->is_optional);
    slot_reader slots = {.cursor = weir_parquet_cursor_new(node, stream)};
    length_reader lengths = {.cursor = slots.cursor, .unread = stream->count};
    levels->size = 0;
    weir_buffer_reserve(levels, parent_levels->size);
    WEIR_FOR_EACH (const weir_parquet_run, above, parent_levels) {
        if (above->definition != of_slot) {
            *WEIR_PUSH(levels, weir_parquet_run) = *above;
            continue;
        }
        for (size_t left = above->count; left;) {
            if (!slots.nulls && !slots.filled)
                next_span(&slots);
            bool is_filled = !slots.nulls;
            size_t *available = is_filled ? &slots.filled : &slots.nulls;
            weir_parquet_run run = {(uint32_t)WEIR_MIN(left, *available), above->repetition,
                                    is_filled ? node->definition : of_slot};
            *available -= run.count;
            left -= run.count;
            if (is_filled && node->has_items)
                add_items(node, run, &lengths, levels);
            else
                add_run(levels, run);
        }
    }
    weir_buffer_release(&lengths.lengths);
}
