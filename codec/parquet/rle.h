/* The hybrid of run lengths and bit packing, for levels and dictionary indexes. It is a series of
 *
 *   count << 1:varint           the value, in whole bytes
 *   groups << 1 | 1:varint      8 values for each group, packed
 *
 * Only the last group may be padded. */
#pragma once

#include "core/buffer.h"

/* `width` is from 1 to 32 bits. */
void weir_rle_encode(const uint32_t *values, size_t count, unsigned width, weir_buffer *out);

/* The same for values that come as runs. It may be used again after it is finished. */
typedef struct {
    weir_buffer *out;
    unsigned width;
    uint32_t value; /* of the run that is still growing */
    size_t count;
    weir_buffer held; /* uint32_t: short runs, spelled out */
    size_t held_runs;
} weir_rle_writer;

void weir_rle_end_run(weir_rle_writer *writer);
void weir_rle_finish(weir_rle_writer *writer);

static inline void weir_rle_add(weir_rle_writer *writer, uint32_t value, size_t count)
{
    if (value != writer->value) {
        weir_rle_end_run(writer);
        writer->value = value;
    }
    writer->count += count;
}
