/* The encodings of values that need no dictionary. */
#pragma once

#include "codec/parquet/layout.h"

/* Numbered as in parquet.thrift. */
typedef enum {
    WEIR_PARQUET_PLAIN = 0,
    WEIR_PARQUET_RLE = 3,
    WEIR_PARQUET_DELTA_BINARY_PACKED = 5,
    WEIR_PARQUET_DELTA_LENGTH_BYTE_ARRAY = 6,
    WEIR_PARQUET_DELTA_BYTE_ARRAY = 7,
    WEIR_PARQUET_RLE_DICTIONARY = 8,
} weir_parquet_encoding;

/* `values` are as weir_parquet_cursor_read gives them. */
void weir_parquet_encode(const weir_parquet_node *leaf, weir_parquet_encoding encoding,
                         const weir_buffer *values, weir_buffer *out);

/* The encoding that suits a sample best, and its size in it. */
weir_parquet_encoding weir_parquet_try_encodings(const weir_parquet_node *leaf,
                                                 const weir_buffer *sample, weir_buffer *scratch,
                                                 size_t *size);
