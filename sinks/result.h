/* A result is the rows of one window or, on a stream with no windows, of one batch. Sinks that
 * show results encode rows in `apply`, in pieces, and put those together in their ordered half.
 *
 * A piece in a partial, little-endian:
 *
 *   0            8           16     24
 *   +------------+-----------+------+---------------+
 *   | window end | row count | size | size bytes... |
 *   +------------+-----------+------+---------------+ */
#pragma once

#include "dstream/operator.h"

/* Rows of one result that arrived together. */
typedef struct {
    int64_t window_end; /* WEIR_NO_TIME on a stream with no windows */
    size_t count;       /* of rows, encoded or not */
    weir_bytes bytes;
} weir_piece;

/* The same before it is encoded. */
typedef struct {
    int64_t window_end;
    size_t from, to;
} weir_row_range;

/* The rows that are of the same result as `row`. */
weir_row_range weir_result_rows(const weir_rows *rows, size_t row, bool windowed);

/* The caller appends the encoded rows between these two, and hands on what the first returns. */
size_t weir_piece_begin(weir_buffer *partial);
void weir_piece_end(weir_buffer *partial, size_t begun, weir_row_range range);
weir_piece weir_piece_take(weir_bytes *partial);

/* The same for a sink that wants only the latest result, whose partial is then a single piece. The
 * first returns the rows to encode, maybe none; the caller stops early when there is no room. */
weir_row_range weir_latest_begin(const weir_call *call, const weir_rows *rows, bool windowed);
bool weir_latest_has_room(const weir_buffer *partial, size_t max_size);
void weir_latest_end(weir_buffer *partial, weir_row_range range);

/* Puts the newest result of each batch together. */
typedef struct {
    bool windowed;
    size_t max_size; /* once `bytes` is past it, further rows are only counted */
    int64_t window_end;
    size_t count;
    weir_buffer bytes;
} weir_latest;

void weir_latest_absorb(weir_latest *latest, weir_bytes partial);
/* Ends a batch. Returns whether it brought a result, maybe an empty one: a window that closed with
 * no rows. The caller reads or takes that and then calls weir_latest_clear. */
bool weir_latest_advance(weir_latest *latest, const weir_progress *progress);
void weir_latest_clear(weir_latest *latest);
