/* Numbers packed into bytes, from the least significant bit up. */
#pragma once

#include "core/buffer.h"

typedef struct {
    uint8_t *next; /* in a buffer: every call stores a whole word */
    uint64_t pending;
    unsigned pending_bits;
} weir_bit_writer;

/* `value` fits in `width`, which is at most 56. */
static inline void weir_put_bits(weir_bit_writer *writer, uint64_t value, unsigned width)
{
    writer->pending |= value << writer->pending_bits;
    writer->pending_bits += width;
    memcpy(writer->next, &writer->pending, sizeof writer->pending);
    writer->next += writer->pending_bits / 8;
    writer->pending >>= writer->pending_bits & ~7U;
    writer->pending_bits %= 8;
}

static inline unsigned weir_bit_width(uint64_t value)
{
    return value ? 64 - (unsigned)__builtin_clzll(value) : 0;
}
