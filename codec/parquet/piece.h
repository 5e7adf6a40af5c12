/* Rows on their way to a row group. A piece is
 *
 *   rows:varint  (node:varint  fragment)...
 *
 * with a fragment, in preorder, for each node that has a value in those rows:
 *
 *   count:varint  [extent:varint]  spans size:varint  spans  values  [bytes]
 *
 * A node has a slot for each value of its parent, or each item if that is a list. `spans` are pairs
 * of varints, so many null slots and then so many filled; the slots after them are null. `values`
 * are `count` times the node's width. For strings and lists they are lengths, and `extent` is
 * their sum. */
#pragma once

#include "codec/parquet/layout.h"

void *weir_parquet_shredder_new(const void *layout);
void weir_parquet_shredder_free(void *shredder);
void weir_parquet_shred(const void *layout, void *shredder, const weir_rows *rows,
                        const uint32_t *selection, size_t count, weir_buffer *piece);

size_t weir_parquet_piece_rows(weir_bytes piece);

typedef struct {
    const uint8_t *start;
    size_t first_slot; /* in the row group */
} weir_parquet_place;

/* What a row group's pieces have of one node. */
typedef struct {
    weir_buffer places; /* weir_parquet_place, of its fragments */
    size_t count, extent;
    size_t size;             /* of its fragments */
    size_t first_child_slot; /* of the piece being read */
} weir_parquet_stream;

/* Returns a stream for each node. The root's count is the number of rows. */
weir_parquet_stream *weir_parquet_streams_new(const weir_parquet_layout *layout,
                                              const weir_bytes *pieces, size_t count);
void weir_parquet_streams_free(const weir_parquet_layout *layout, weir_parquet_stream *streams);

typedef struct {
    size_t count, extent;
    weir_bytes spans;
    const uint8_t *values, *bytes;
} weir_parquet_fragment;

/* Reads a stream from its start. */
typedef struct {
    const weir_parquet_node *node;
    const weir_parquet_place *next, *end;
    weir_parquet_fragment fragment; /* what is left of the one before `next` */
} weir_parquet_cursor;

weir_parquet_cursor weir_parquet_cursor_new(const weir_parquet_node *node,
                                            const weir_parquet_stream *stream);
/* Moves to the next fragment, which must exist. */
void weir_parquet_cursor_advance(weir_parquet_cursor *cursor);

/* Appends the next values. Numbers, and the lengths of lists, are int64_t: integers with their sign
 * extended, and floats as their bits. Byte arrays are weir_bytes, which point into the pieces. */
void weir_parquet_cursor_read(weir_parquet_cursor *cursor, size_t count, weir_buffer *values);
