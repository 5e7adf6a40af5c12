/* What an open file remembers of each chunk, packed. Chunks lie side by side in the order of their
 * notes, so a note has sizes and no offsets, and is the same wherever its chunk ends up. */
#pragma once

#include "codec/parquet/bounds.h"
#include "codec/parquet/values.h"

/* Numbered as in parquet.thrift. */
typedef enum {
    WEIR_PARQUET_DATA_PAGE = 0,
    WEIR_PARQUET_DICTIONARY_PAGE = 2,
} weir_parquet_page_type;

/* An entry is a value, or a null or an empty list at any depth. Sizes include page headers. */
typedef struct {
    size_t size, row_count, entry_count, value_count;
    weir_parquet_bounds bounds;
} weir_parquet_page;

typedef struct {
    weir_parquet_encoding encoding;
    size_t size, uncompressed_size, dictionary_size;
} weir_parquet_chunk;

typedef struct {
    weir_parquet_chunk chunk;
    weir_parquet_page total; /* of the data pages */
    size_t page_count;
    weir_bytes pages; /* for weir_parquet_take_page */
} weir_parquet_note;

/* `pages` holds weir_parquet_page. */
void weir_parquet_note_chunk(const weir_parquet_node *leaf, const weir_parquet_chunk *chunk,
                             const weir_buffer *pages, weir_buffer *notes);
weir_parquet_note weir_parquet_take_note(weir_bytes *notes);
weir_parquet_page weir_parquet_take_page(weir_bytes *pages);
