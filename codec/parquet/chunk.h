/* One leaf of one row group, as pages. */
#pragma once

#include "codec/parquet/dictionary.h"
#include "codec/parquet/notes.h"
#include "codec/parquet/rle.h"

#include <zstd.h>

/* Memory that serves one chunk after another. Zero all but `compression`. */
typedef struct {
    weir_compression compression;
    ZSTD_CCtx *zstd;
    weir_parquet_dictionary dictionary;
    weir_rle_writer repetitions, definitions;
    weir_buffer repetition_bytes, definition_bytes;
    weir_buffer values, body, header;
    weir_buffer pages; /* weir_parquet_page */
} weir_parquet_chunk_writer;

/* Appends the pages to `out`, and what the footer must know of them to `notes`. */
void weir_parquet_write_chunk(weir_parquet_chunk_writer *writer, const weir_parquet_node *leaf,
                              const weir_parquet_stream *stream, const weir_buffer *levels,
                              weir_buffer *out, weir_buffer *notes);
void weir_parquet_chunk_writer_release(weir_parquet_chunk_writer *writer);
