/* Stepping through UTF-8 that is known to be valid, as a string column's is. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Returns the character at `*at` and moves past it. */
static inline uint32_t weir_utf8_take(const uint8_t **at)
{
    const uint8_t *p = *at;
    if (p[0] < 0x80) {
        *at += 1;
        return p[0];
    }
    if (p[0] < 0xe0) {
        *at += 2;
        return (p[0] & 0x1fU) << 6 | (p[1] & 0x3fU);
    }
    if (p[0] < 0xf0) {
        *at += 3;
        return (p[0] & 0x0fU) << 12 | (p[1] & 0x3fU) << 6 | (p[2] & 0x3fU);
    }
    *at += 4;
    return (p[0] & 0x07U) << 18 | (p[1] & 0x3fU) << 12 | (p[2] & 0x3fU) << 6 | (p[3] & 0x3fU);
}

static inline uint32_t weir_utf8_at(const uint8_t *at)
{
    return weir_utf8_take(&at);
}

static inline bool weir_utf8_is_continuation(uint8_t byte)
{
    return (byte & 0xc0) == 0x80;
}

/* The character that ends at `end`. */
static inline uint32_t weir_utf8_before(const uint8_t *end)
{
    do
        end--;
    while (weir_utf8_is_continuation(*end));
    return weir_utf8_at(end);
}

static inline bool weir_is_ascii_space(uint32_t code)
{
    return code == ' ' || (code >= '\t' && code <= '\r');
}

/* Unicode's White_Space. */
static inline bool weir_is_space(uint32_t code)
{
    if (code < 0x80)
        return weir_is_ascii_space(code);
    return code == 0x85 || code == 0xa0 || code == 0x1680 || (code >= 0x2000 && code <= 0x200a) ||
           code == 0x2028 || code == 0x2029 || code == 0x202f || code == 0x205f || code == 0x3000;
}
