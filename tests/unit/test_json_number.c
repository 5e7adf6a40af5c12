/* Decimal text to binary, against the C library. */
#include "codec/json/number.h"
#include "tests/unit/support/check.h"

#include <math.h>
#include <stdio.h>

enum {
    TEXT_SIZE = 128
};

static void expect_nearest(const char *text, locale_t c_locale)
{
    weir_number number;
    assert_true(weir_number_parse(weir_text_bytes(text), &number));
    double as_double = weir_number_real(&number, false, c_locale);
    double as_float = weir_number_real(&number, true, c_locale);
    if (as_double != strtod(text, NULL) || as_float != strtof(text, NULL) ||
        !signbit(as_double) != (*text != '-'))
        fail_msg("%s gave %a and %a", text, as_double, as_float);
}

static void reals_are_correctly_rounded(void **state)
{
    (void)state;
    locale_t c_locale = newlocale(LC_ALL_MASK, "C", (locale_t)0);
    uint64_t seed = 7;
    char text[TEXT_SIZE] = {0};
    for (int i = 0; i < 100000; i++) {
        long long digits = (int64_t)random_next(&seed) >> random_below(&seed, 64);
        snprintf(text, sizeof text, "%llde%d", digits, (int)random_below(&seed, 70) - 35);
        expect_nearest(text, c_locale);
        /* At or close to halfway between two doubles, or two floats: the hard cases. */
        uint64_t odd = random_next(&seed) >> (i % 2 ? 10 : 39) | 1;
        long double halfway = ldexpl((long double)odd, (int)random_below(&seed, 80) - 70);
        snprintf(text, sizeof text, "%.*Lg", 15 + (int)random_below(&seed, 8), halfway);
        expect_nearest(text, c_locale);
    }
    const char *edges[] = {"-0.0",
                           "0.000",
                           "4.9e-324",
                           "1.7976931348623157e308",
                           "1e309",
                           "1e-46",
                           "9999999999999999999e27",
                           "1e-27",
                           "9007199254740993"};
    for (size_t i = 0; i < WEIR_LENGTH(edges); i++) {
        snprintf(text, sizeof text, "%s", edges[i]);
        expect_nearest(text, c_locale);
    }
    freelocale(c_locale);
}

static void other_text_is_no_number(void **state)
{
    (void)state;
    static const char cases[][16] = {"",    "-",  ".5", "1.",  "1e",  "1e+",
                                     "--1", "1 ", " 1", "0x1", "1,5", "1é"};
    weir_number number;
    for (size_t i = 0; i < WEIR_LENGTH(cases); i++)
        assert_false(weir_number_parse(weir_text_bytes(cases[i]), &number));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(reals_are_correctly_rounded),
        cmocka_unit_test(other_text_is_no_number),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
