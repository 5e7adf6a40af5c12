/* The least and the greatest value of a page, a chunk or a file. */
#pragma once

#include "codec/parquet/layout.h"

enum {
    WEIR_PARQUET_MAX_BOUND = 64 /* bytes that are kept of a longer value */
};

/* In the plain encoding, without a length. */
typedef struct {
    uint8_t size;
    bool is_exact;
    uint8_t bytes[WEIR_PARQUET_MAX_BOUND + 1]; /* rounding up may lengthen the last character */
} weir_parquet_bound;

typedef struct {
    enum {
        WEIR_PARQUET_NO_VALUES,
        WEIR_PARQUET_BOUNDED,
        WEIR_PARQUET_UNBOUNDED, /* a NaN, or a long value that cannot be rounded up */
    } state;
    weir_parquet_bound least, greatest;
} weir_parquet_bounds;

/* `values` are as weir_parquet_cursor_read gives them. */
weir_parquet_bounds weir_parquet_bounds_of(const weir_parquet_node *leaf,
                                           const weir_buffer *values);
void weir_parquet_bounds_merge(const weir_parquet_node *leaf, weir_parquet_bounds *into,
                               const weir_parquet_bounds *other);

int weir_parquet_bound_compare(const weir_parquet_node *leaf, const weir_parquet_bound *a,
                               const weir_parquet_bound *b);
/* Appends it to a column of the leaf's field. */
void weir_parquet_bound_append(const weir_parquet_node *leaf, const weir_parquet_bound *bound,
                               weir_column *column);

static inline weir_bytes weir_parquet_bound_bytes(const weir_parquet_bound *bound)
{
    return (weir_bytes){bound->bytes, bound->size};
}
