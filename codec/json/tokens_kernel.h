/* Strings, numbers and words. Each scan takes the place where its token starts, and returns the
 * place after it, or NULL once it has noted a fault. */
#pragma once

#include "codec/json/number.h"
#include "codec/json/parser.h"
#include "codec/utf8_kernel.h"

#include <utf8proc.h>

WEIR_INLINE const uint8_t *fail(weir_json_parser *parser, const uint8_t *at, const char *expected)
{
    parser->fault = WEIR_JSON_BAD_SYNTAX;
    parser->fault_at = at;
    parser->expected = expected;
    return NULL;
}

WEIR_INLINE bool is_space(uint8_t byte)
{
    return byte <= ' ' && (byte == ' ' || byte == '\n' || byte == '\r' || byte == '\t');
}

WEIR_INLINE const uint8_t *skip_space(const uint8_t *p)
{
    while (WEIR_UNLIKELY(is_space(*p)))
        p++;
    return p;
}

WEIR_INLINE bool is_digit(uint8_t byte)
{
    return byte >= '0' && byte <= '9';
}

/* The four hexadecimal digits at `p`, or -1. */
WEIR_INLINE int32_t hex_value(const uint8_t *p)
{
    uint32_t word;
    memcpy(&word, p, sizeof word);
    /* Adding 0x80 - n to an ASCII byte sets its top bit if it is at least n. */
    uint32_t lower = word | 0x20202020;
    uint32_t digits = (word + 0x50505050) & ~(word + 0x46464646);
    uint32_t letters = (lower + 0x1f1f1f1f) & ~(lower + 0x19191919);
    if (WEIR_UNLIKELY(((digits | letters) & ~word & 0x80808080) != 0x80808080))
        return -1;
    uint32_t nibbles = __builtin_bswap32((word & 0x0f0f0f0f) + 9 * (word >> 6 & 0x01010101));
    uint32_t pairs = (nibbles | nibbles >> 4) & 0x00ff00ff;
    return (int32_t)((pairs | pairs >> 8) & 0xffff);
}

/* What a backslash and this letter stand for, or 0. */
WEIR_INLINE uint8_t escaped_byte(uint8_t letter)
{
    static const uint8_t bytes[256] = {['"'] = '"',  ['\\'] = '\\', ['/'] = '/',  ['b'] = '\b',
                                       ['f'] = '\f', ['n'] = '\n',  ['r'] = '\r', ['t'] = '\t'};
    return bytes[letter];
}

WEIR_INLINE const uint8_t *skip_escape(weir_json_parser *parser, const uint8_t *p)
{
    if (p[1] == 'u')
        return hex_value(p + 2) >= 0 ? p + 6 : fail(parser, p + 2, "four hexadecimal digits");
    return escaped_byte(p[1]) ? p + 2 : fail(parser, p + 1, "one of \"\\/bfnrtu after a backslash");
}

/* A bit for each quote, backslash, control character and byte that is not ASCII. */
WEIR_INLINE uint32_t string_stops(weir_vec bytes)
{
    const weir_json_splats *splat = &weir_json_splat;
    return weir_vec_bits((bytes == weir_vec_load(splat->quote)) |
                         (bytes == weir_vec_load(splat->backslash)) |
                         ((weir_flags)weir_vec_load(splat->space) > (weir_flags)bytes));
}

/* Validates text up to the next quote, backslash or control character. Only strings may hold
 * bytes that are not ASCII, so this is all the checking of UTF-8 that a record needs. */
static const uint8_t *skip_utf8(weir_json_parser *parser, const uint8_t *p)
{
    for (;; p += WEIR_VEC_BYTES) {
        weir_vec bytes = weir_vec_load(p);
        uint32_t stops = string_stops(bytes) & ~weir_vec_bits((weir_flags)bytes);
        uint32_t up_to_stop = stops ^ (stops - 1);
        if (weir_vec_bits(utf8_faults(p)) & up_to_stop)
            return fail(parser, p, "UTF-8");
        if (stops)
            return p + __builtin_ctz(stops);
    }
}

/* Goes past a stop in a string other than its closing quote. */
static const uint8_t *skip_special(weir_json_parser *parser, const uint8_t *p)
{
    if (*p >= 0x80)
        return skip_utf8(parser, p);
    if (*p != '\\')
        return fail(parser, p, "text or a closing quote");
    do
        p = skip_escape(parser, p);
    while (p && *p == '\\');
    return p;
}

WEIR_INLINE const uint8_t *skip_string(weir_json_parser *parser, const uint8_t *p)
{
    for (p++;;) {
        uint32_t stops;
        while (!(stops = string_stops(weir_vec_load(p))))
            p += WEIR_VEC_BYTES;
        p += (unsigned)__builtin_ctz(stops);
        if (WEIR_LIKELY(*p == '"'))
            return p + 1;
        if (!(p = skip_special(parser, p)))
            return NULL;
    }
}

/* Returns where the next byte goes. Not for surrogates. */
WEIR_INLINE uint8_t *put_code_unit(uint8_t *to, uint32_t unit)
{
    if (unit < 0x80) {
        *to = (uint8_t)unit;
        return to + 1;
    }
    if (unit < 0x800) {
        *to++ = (uint8_t)(0xc0 | unit >> 6);
    } else {
        *to++ = (uint8_t)(0xe0 | unit >> 12);
        *to++ = (uint8_t)(0x80 | (unit >> 6 & 0x3f));
    }
    *to = (uint8_t)(0x80 | (unit & 0x3f));
    return to + 1;
}

/* Writes up to four bytes at `*to`, and moves it on. */
WEIR_INLINE const uint8_t *copy_escape(weir_json_parser *parser, const uint8_t *p, uint8_t **to)
{
    int32_t unit = p[1] == 'u' ? hex_value(p + 2) : -1;
    if (unit < 0) {
        *(*to)++ = escaped_byte(p[1]);
        return skip_escape(parser, p);
    }
    p += 6;
    if (WEIR_UNLIKELY(unit >= 0xd800 && unit <= 0xdfff)) {
        int32_t low = p[0] == '\\' && p[1] == 'u' ? hex_value(p + 2) : -1;
        if (unit < 0xdc00 && low >= 0xdc00 && low <= 0xdfff) {
            *to += utf8proc_encode_char(0x10000 + ((unit - 0xd800) << 10) + low - 0xdc00, *to);
            return p + 6;
        }
        unit = 0xfffd;
        parser->repaired = true;
    }
    *to = put_code_unit(*to, (uint32_t)unit);
    return p;
}

/* Does as `skip_special`, and appends the text that it goes past. */
static const uint8_t *copy_special(weir_json_parser *parser, const uint8_t *p, weir_buffer *out)
{
    if (*p != '\\') {
        const uint8_t *end = skip_special(parser, p);
        if (end)
            weir_buffer_append(out, p, (size_t)(end - p));
        return end;
    }
    uint8_t *to = weir_buffer_reserve(out, 4);
    const uint8_t *limit = out->data + out->capacity - 4;
    do
        p = copy_escape(parser, p, &to);
    while (p && *p == '\\' && to < limit);
    out->size = (size_t)(to - out->data);
    return p;
}

/* Appends the string's contents. */
WEIR_INLINE const uint8_t *copy_string(weir_json_parser *parser, const uint8_t *p, weir_buffer *out)
{
    for (p++;;) {
        weir_vec bytes = weir_vec_load(p);
        uint32_t stops = string_stops(bytes);
        uint8_t *to = weir_buffer_reserve(out, WEIR_VEC_BYTES);
        if (!stops) {
            out->size += WEIR_VEC_BYTES;
            weir_vec_store(to, bytes);
            p += WEIR_VEC_BYTES;
            continue;
        }
        size_t plain = (unsigned)__builtin_ctz(stops);
        out->size += plain;
        weir_vec_store(to, bytes);
        p += plain;
        if (WEIR_LIKELY(*p == '"'))
            return p + 1;
        if (!(p = copy_special(parser, p, out)))
            return NULL;
    }
}

/* Puts the string's contents in `scratch`. */
static const uint8_t *read_string(weir_json_parser *parser, const uint8_t *p)
{
    parser->scratch.size = 0;
    return copy_string(parser, p, &parser->scratch);
}

WEIR_INLINE const uint8_t *skip_digits(const uint8_t *p)
{
    const weir_json_splats *splat = &weir_json_splat;
    for (;; p += WEIR_VEC_BYTES) {
        weir_flags moved = (weir_flags)(weir_vec_load(p) - weir_vec_load(splat->zero_to_least));
        uint32_t others = weir_vec_bits(moved > (weir_flags)weir_vec_load(splat->moved_nine));
        if (WEIR_LIKELY(others))
            return p + (unsigned)__builtin_ctz(others);
    }
}

/* The digits before any point. After a leading 0, a digit is the next token's fault. */
WEIR_INLINE const uint8_t *skip_whole(const uint8_t *p)
{
    /* One test for both bytes, since a lone 0 is common and cannot be predicted. */
    if (WEIR_UNLIKELY((unsigned)(p[0] << 8 | p[1]) - ('0' << 8 | '0') < 10))
        return p + 1;
    /* Each value waits for the end of the one before, and a word answers sooner than a vector. */
    uint64_t others = weir_non_digits(p);
    return others ? p + (unsigned)__builtin_ctzll(others) / 8 : skip_digits(p + 8);
}

WEIR_INLINE bool starts_fraction_or_exponent(uint8_t byte)
{
    return byte != ',' && (byte == '.' || (byte | 0x20) == 'e');
}

static const uint8_t *skip_fraction_and_exponent(weir_json_parser *parser, const uint8_t *p)
{
    if (*p == '.') {
        if (!is_digit(*++p))
            return fail(parser, p, "a digit");
        p = skip_digits(p);
    }
    if ((*p | 0x20) != 'e')
        return p;
    p += p[1] == '+' || p[1] == '-' ? 2 : 1;
    return is_digit(*p) ? skip_digits(p) : fail(parser, p, "a digit");
}

/* From the first digit. */
WEIR_INLINE const uint8_t *skip_number(weir_json_parser *parser, const uint8_t *p)
{
    p = skip_whole(p);
    return starts_fraction_or_exponent(*p) ? skip_fraction_and_exponent(parser, p) : p;
}

/* Of 1 to 19 digits. */
WEIR_INLINE uint64_t whole_value(const uint8_t *digits, size_t count)
{
    const uint64_t eight_digits = 100000000;
    if (count <= 8)
        return weir_digits_value(digits, count);
    uint64_t low = weir_digits_value(digits + count - 8, 8);
    if (count <= 16)
        return weir_digits_value(digits, count - 8) * eight_digits + low;
    uint64_t high = weir_digits_value(digits, count - 16) * eight_digits +
                    weir_digits_value(digits + count - 16, 8);
    return high * eight_digits + low;
}

/* Whether the four bytes at `p` are these. */
WEIR_INLINE bool is_word(const uint8_t *p, const char *letters)
{
    return memcmp(p, letters, 4) == 0;
}

/* The size of the `true` or `false` at `p`, or 0. It does not branch on which it is. */
WEIR_INLINE size_t boolean_size(const uint8_t *p)
{
    uint64_t word;
    memcpy(&word, p, sizeof word);
    bool is_true = (uint32_t)word == 0x65757274;
    bool is_false = (word & UINT64_C(0xffffffffff)) == UINT64_C(0x65736c6166);
    return 4U * is_true + 5U * is_false;
}
