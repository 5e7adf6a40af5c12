/* Decimal text to numbers, exactly or correctly rounded. */
#pragma once

#include "core/schema.h"

#include <locale.h>

/* Its magnitude is the integer that its significant digits spell, times ten to `exponent`. */
typedef struct {
    const char *text;
    bool negative;
    const uint8_t *digits; /* from the first that is not 0; a point may lie among them */
    int64_t digit_count;
    uint64_t small; /* that integer, if it has at most 19 digits */
    int64_t exponent;
} weir_number;

typedef enum {
    WEIR_NUMBER_EXACT,
    WEIR_NUMBER_ROUNDED, /* down, towards minus infinity */
    WEIR_NUMBER_TOO_LARGE,
} weir_number_fit;

/* A double holds every integer of a smaller magnitude. */
#define WEIR_EXACT_IN_DOUBLE (INT64_C(1) << 53)

/* Whether a number is written with no point and no exponent. */
static inline bool weir_number_is_whole_text(weir_bytes text)
{
    for (size_t i = 0; i < text.size; i++)
        if (text.data[i] == '.' || (text.data[i] | 0x20) == 'e')
            return false;
    return true;
}

/* JSON's grammar, but a plus sign and leading zeros may come first. `text` is borrowed, and is
 * followed by 8 readable bytes, the first of which cannot continue a number. */
bool weir_number_parse(weir_bytes text, weir_number *number);
/* The number times ten to `scale`, as an integer of at most `precision` digits, up to 38. */
weir_number_fit weir_number_scale(const weir_number *number, int scale, int precision,
                                  weir_int128 *value);
/* The nearest double, or if `single` the nearest float. Infinite if it is out of range. */
double weir_number_real(const weir_number *number, bool single, locale_t c_locale);

/* Of the 8 bytes at `p`, the first that is no digit gives the lowest set bit. 0 if all are. */
static inline uint64_t weir_non_digits(const uint8_t *p)
{
    uint64_t word;
    memcpy(&word, p, sizeof word);
    return ((word + UINT64_C(0x4646464646464646)) | (word - UINT64_C(0x3030303030303030))) &
           UINT64_C(0x8080808080808080);
}

/* The value of the first `count` bytes, 1 to 8, which are digits. Reads 8. */
static inline uint64_t weir_digits_value(const uint8_t *digits, size_t count)
{
    uint64_t word;
    memcpy(&word, digits, sizeof word);
    word = (word << (64 - 8 * count)) & UINT64_C(0x0f0f0f0f0f0f0f0f);
    /* Each multiplication joins neighbours: into pairs, fours, and then all eight. */
    word = (word * (10 << 8 | 1) >> 8) & UINT64_C(0x00ff00ff00ff00ff);
    word = (word * (100 << 16 | 1) >> 16) & UINT64_C(0x0000ffff0000ffff);
    return word * (UINT64_C(10000) << 32 | 1) >> 32;
}
