/* Dremel's repetition and definition levels, as runs. A node's come from its parent's, so the work
 * follows the number of changes and not the number of rows. */
#pragma once

#include "codec/parquet/piece.h"

typedef struct {
    uint32_t count;
    uint16_t repetition, definition;
} weir_parquet_run;

/* Replaces `levels` with those of `node`, or of its items if it has items. */
void weir_parquet_levels(const weir_parquet_node *node, const weir_parquet_stream *stream,
                         const weir_buffer *parent_levels, weir_buffer *levels);
