#include "core/base64.h"

void weir_base64_encode(weir_bytes bytes, weir_buffer *out)
{
    static const char digits[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    char *text = weir_buffer_extend(out, (bytes.size + 2) / 3 * 4);
    for (size_t at = 0; at < bytes.size; at += 3, text += 4) {
        size_t count = WEIR_MIN(bytes.size - at, 3);
        uint32_t group = 0;
        for (size_t i = 0; i < count; i++)
            group |= (uint32_t)bytes.data[at + i] << (16 - 8 * i);
        memset(text, '=', 4);
        for (size_t i = 0; i <= count; i++)
            text[i] = digits[group >> (18 - 6 * i) & 63];
    }
}

/* The value plus one, or 0 for a byte outside the alphabet. Random input would defeat branches. */
static unsigned digit_value(uint8_t byte)
{
    return ((uint8_t)(byte - 'A') < 26) * (byte - 'A' + 1U) +
           ((uint8_t)(byte - 'a') < 26) * (byte - 'a' + 27U) +
           ((uint8_t)(byte - '0') < 10) * (byte - '0' + 53U) + (byte == '+') * 63U +
           (byte == '/') * 64U;
}

bool weir_base64_decode(weir_bytes text, weir_buffer *out)
{
    if (text.size && text.size % 4 == 0 && text.data[text.size - 1] == '=')
        text.size -= text.data[text.size - 2] == '=' ? 2 : 1;
    if (text.size % 4 == 1)
        return false;
    uint8_t *next = weir_buffer_reserve(out, text.size);
    unsigned bits = 0;
    for (size_t i = 0; i < text.size; i++) {
        unsigned digit = digit_value(text.data[i]);
        if (!digit)
            return false;
        bits = bits << 6 | (digit - 1);
        if (i % 4)
            *next++ = (uint8_t)(bits >> (6 - 2 * (i % 4)));
    }
    out->size = (size_t)(next - out->data);
    return true;
}
