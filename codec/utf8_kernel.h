/* UTF-8 validation. Whether a byte may stand where it does depends only on the three before it, so
 * vectors are checked independently, and may overlap. */
#pragma once

#include "codec/vector.h"
#include "core/record.h"

enum {
    UTF8_LOOKBEHIND = 3
};

/* Sets the top bit of each byte that is wrong. */
WEIR_INLINE weir_flags utf8_faults(const uint8_t *p)
{
    weir_vec byte = weir_vec_load(p), lead = weir_vec_load(p - 1);
    weir_vec second = weir_vec_load(p - 2), third = weir_vec_load(p - 3);
    /* Adding a vector to itself moves each byte's next bit to the top. */
    weir_flags must_continue = (weir_flags)(lead & (lead + lead)) |
                               weir_vec_within(second, 0xe0, 0xff) |
                               weir_vec_within(third, 0xf0, 0xff);
    weir_flags below_a0 = (weir_flags)byte < (signed char)0xa0;
    weir_flags below_90 = (weir_flags)byte < (signed char)0x90;
    weir_flags overlong =
        ((byte & 0xfe) == 0xc0) | ((lead == 0xe0) & below_a0) | ((lead == 0xf0) & below_90);
    weir_flags surrogate = (lead == 0xed) & ~below_a0;
    weir_flags too_large = weir_vec_within(byte, 0xf5, 0xff) | ((lead == 0xf4) & ~below_90);
    return (must_continue ^ ((weir_flags)byte < (signed char)0xc0)) | overlong | surrogate |
           too_large;
}

static inline bool is_utf8(weir_bytes text)
{
    uint8_t edge[UTF8_LOOKBEHIND + 2 * WEIR_VEC_BYTES] = {0};
    uint8_t *head = edge + UTF8_LOOKBEHIND;
    if (text.size < UTF8_LOOKBEHIND + WEIR_VEC_BYTES) {
        if (text.size)
            memcpy(head, text.data, text.size);
        /* The zeros after it show up a sequence that is cut short. */
        return !weir_vec_bits(utf8_faults(head) | utf8_faults(head + WEIR_VEC_BYTES));
    }
    memcpy(head, text.data, WEIR_VEC_BYTES);
    const uint8_t *end = text.data + text.size;
    weir_flags faults = utf8_faults(head) | utf8_faults(end - WEIR_VEC_BYTES);
    for (const uint8_t *p = text.data + WEIR_VEC_BYTES; end - p > WEIR_VEC_BYTES;
         p += WEIR_VEC_BYTES)
        faults |= utf8_faults(p);
    return !weir_vec_bits(faults) && end[-1] < 0xc0 && end[-2] < 0xe0 && end[-3] < 0xf0;
}

/* Reads up to a vector past the end. */
WEIR_INLINE bool is_ascii(weir_bytes text)
{
    weir_vec seen = {0};
    size_t i = 0;
    for (; text.size - i > WEIR_VEC_BYTES; i += WEIR_VEC_BYTES)
        seen |= weir_vec_load(text.data + i);
    seen |= weir_vec_keep(weir_vec_load(text.data + i), text.size - i);
    return !weir_vec_bits((weir_flags)seen);
}

static inline size_t count_utf8(const uint8_t *bytes, const weir_record *records, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        weir_bytes text = {bytes + records[i].start, records[i].size};
        if (text.size && !is_ascii(text) && !is_utf8(text))
            return i;
    }
    return count;
}
