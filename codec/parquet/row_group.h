#pragma once

#include "codec/parquet/layout.h"

/* Appends a chunk for each leaf to `out`, and its note to `notes`. The pieces hold at least one
 * row, and fewer than 2^32. `pool` may be NULL. */
void weir_parquet_write_row_group(const weir_parquet_layout *layout, const weir_bytes *pieces,
                                  size_t count, weir_pool *pool, weir_buffer *out,
                                  weir_buffer *notes);
