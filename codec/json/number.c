#include "codec/json/number.h"

enum {
    MAX_SMALL_DIGITS = 19,
    MAX_POWER_OF_FIVE = 27,   /* the last that fits in 64 bits */
    MAX_EXPONENT = 1000000000 /* more than any record has digits, so larger ones act the same */
};

static const uint64_t powers_of_five[MAX_POWER_OF_FIVE + 1] = {
    1,
    5,
    25,
    125,
    625,
    3125,
    15625,
    78125,
    390625,
    1953125,
    9765625,
    48828125,
    244140625,
    1220703125,
    6103515625,
    30517578125,
    152587890625,
    762939453125,
    3814697265625,
    19073486328125,
    95367431640625,
    476837158203125,
    2384185791015625,
    11920928955078125,
    59604644775390625,
    298023223876953125,
    1490116119384765625,
    7450580596923828125,
};

static bool is_digit(uint8_t byte)
{
    return byte >= '0' && byte <= '9';
}

/* Adds a run of digits to `value`, which may wrap around, up to 8 at a time. */
static inline const uint8_t *take_digits(const uint8_t *p, uint64_t *value)
{
    for (;; p += 8) {
        uint64_t others = weir_non_digits(p);
        size_t count = others ? (size_t)__builtin_ctzll(others) / 8 : 8;
        if (count)
            *value = *value * (powers_of_five[count] << count) + weir_digits_value(p, count);
        if (others)
            return p + count;
    }
}

static const uint8_t *take_exponent(const uint8_t *p, int64_t *exponent)
{
    bool negative = *p == '-';
    p += negative || *p == '+';
    if (!is_digit(*p))
        return NULL;
    int64_t value = 0;
    for (; is_digit(*p); p++)
        value = WEIR_MIN(value * 10 + (*p - '0'), MAX_EXPONENT);
    *exponent += negative ? -value : value;
    return p;
}

bool weir_number_parse(weir_bytes text, weir_number *number)
{
    const uint8_t *p = text.data;
    *number = (weir_number){.text = (const char *)p, .negative = *p == '-'};
    p += *p == '-' || *p == '+';
    if (!is_digit(*p))
        return false;
    while (*p == '0')
        p++;
    number->digits = p;
    p = take_digits(p, &number->small);
    number->digit_count = p - number->digits;
    if (*p == '.') {
        const uint8_t *fraction = ++p;
        if (number->digit_count == 0) {
            while (*p == '0')
                p++;
            number->digits = p;
        }
        const uint8_t *significant = p;
        p = take_digits(p, &number->small);
        if (p == fraction)
            return false;
        number->digit_count += p - significant;
        number->exponent = fraction - p;
    }
    if (*p == 'e' || *p == 'E')
        p = take_exponent(p + 1, &number->exponent);
    return p == text.data + text.size;
}

weir_number_fit weir_number_scale(const weir_number *number, int scale, int precision,
                                  weir_int128 *value)
{
    int64_t whole_digits = number->digit_count ? number->digit_count + number->exponent + scale : 0;
    if (whole_digits > precision)
        return WEIR_NUMBER_TOO_LARGE;
    weir_int128 magnitude = 0;
    bool lost = false;
    const uint8_t *p = number->digits;
    for (int64_t i = 0; i < number->digit_count; i++, p++) {
        p += *p == '.';
        if (i < whole_digits)
            magnitude = magnitude * 10 + (*p - '0');
        else
            lost |= *p != '0';
    }
    for (int64_t i = number->digit_count; i < whole_digits; i++)
        magnitude *= 10;
    *value = number->negative ? -magnitude - lost : magnitude;
    return lost ? WEIR_NUMBER_ROUNDED : WEIR_NUMBER_EXACT;
}

static double power_of_two(int exponent)
{
    uint64_t bits = (uint64_t)(1023 + exponent) << 52;
    double power;
    memcpy(&power, &bits, sizeof power);
    return power;
}

/* Ten to the n is five to the n times two to the n. The fives are applied in integers, so that the
 * conversion from the integer is the only rounding. */
static double small_real(uint64_t digits, int exponent, bool single)
{
    if (exponent >= 0) {
        weir_uint128 product = (weir_uint128)digits * powers_of_five[exponent];
        return (single ? (float)product : (double)product) * power_of_two(exponent);
    }
    int digits_shift = __builtin_clzll(digits);
    int divisor_shift = __builtin_clzll(powers_of_five[-exponent]);
    uint64_t divisor = powers_of_five[-exponent] << divisor_shift;
    weir_uint128 dividend = (weir_uint128)(digits << digits_shift) << 62;
    /* The quotient has 62 or 63 bits. A remainder sets the lowest, which breaks a false tie. */
    uint64_t quotient = (uint64_t)(dividend / divisor);
    int64_t bits = (int64_t)(quotient | ((weir_uint128)quotient * divisor != dividend));
    return (single ? (float)bits : (double)bits) *
           power_of_two(exponent + divisor_shift - digits_shift - 62);
}

double weir_number_real(const weir_number *number, bool single, locale_t c_locale)
{
    if (number->digit_count == 0)
        return number->negative ? -0.0 : 0.0;
    if (number->digit_count > MAX_SMALL_DIGITS || llabs(number->exponent) > MAX_POWER_OF_FIVE)
        return single ? strtof_l(number->text, NULL, c_locale)
                      : strtod_l(number->text, NULL, c_locale);
    double magnitude = small_real(number->small, (int)number->exponent, single);
    magnitude = single ? (float)magnitude : magnitude;
    return number->negative ? -magnitude : magnitude;
}
