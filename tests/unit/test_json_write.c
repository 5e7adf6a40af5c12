#include "tests/unit/support/check.h"

#include "codec/json_write.h"
#include "codec/number_write.h"

#include <fenv.h>
#include <float.h>
#include <inttypes.h>
#include <jansson.h>
#include <math.h>
#include <stdio.h>
#include <utf8proc.h>

static void expect_text(weir_buffer *out, const char *expected)
{
    assert_string_equal(weir_buffer_text(out), expected);
    weir_buffer_release(out);
}

static void integers_keep_every_digit(void **state)
{
    (void)state;
    uint64_t seed = 1;
    const int64_t edges[] = {0, -1, 9, 10, 99, 100, 9007199254740993, INT64_MAX, INT64_MIN};
    for (size_t i = 0; i < 20000; i++) {
        int64_t value = i < WEIR_LENGTH(edges) ? edges[i] : (int64_t)random_next(&seed) >> i % 64;
        char expected[32];
        snprintf(expected, sizeof expected, "%" PRId64, value);
        weir_buffer out = {0};
        weir_write_integer(value, &out);
        expect_text(&out, expected);
    }
}

static void decimals_keep_their_scale(void **state)
{
    (void)state;
    const weir_int128 e19 = UINT64_C(10000000000000000000);
    const struct {
        weir_int128 digits;
        int scale;
        const char *text;
    } cases[] = {
        {0, 0, "0"},
        {0, 2, "0.00"},
        {-5, 3, "-0.005"},
        {99, 2, "0.99"},
        {1250, 2, "12.50"},
        {e19 + 7, 0, "10000000000000000007"},
        {e19 * e19 - 1, 38, "0.99999999999999999999999999999999999999"},
        {1 - e19 * e19, 19, "-9999999999999999999.9999999999999999999"},
    };
    for (size_t i = 0; i < WEIR_LENGTH(cases); i++) {
        weir_buffer out = {0};
        weir_write_decimal(cases[i].digits, cases[i].scale, &out);
        expect_text(&out, cases[i].text);
    }
}

static void doubles_always_have_a_point(void **state)
{
    (void)state;
    const char *texts[] = {"0.0",     "-0.0",   "2.0",    "0.1",      "-1.5",
                           "100.0",   "0.0001", "1.0e-5", "1.0e16",   "1000000000000000.0",
                           "1.25e17", "1.0e23", "0.3",    "5.0e-324", "1.7976931348623157e308"};
    for (size_t i = 0; i < WEIR_LENGTH(texts); i++) {
        weir_buffer out = {0};
        weir_write_double(strtod(texts[i], NULL), &out);
        expect_text(&out, texts[i]);
    }
}

static bool reads_back(const char *text, double value, bool single)
{
    return (single ? strtof(text, NULL) : strtod(text, NULL)) == value;
}

static int significant_digits(const char *text)
{
    int seen = 0;
    int count = 0;
    for (text += strspn(text, "-0."); *text && *text != 'e'; text++) {
        seen += *text != '.';
        count = *text > '0' ? seen : count;
    }
    return count;
}

static void print_rounded(double value, int digits, int direction, char text[64])
{
    fesetround(direction);
    snprintf(text, 64, "%.*e", digits - 1, value);
    fesetround(FE_TONEAREST);
}

static void expect_shortest(double value, bool single)
{
    if (!isfinite(value) || value == 0)
        return;
    weir_buffer out = {0};
    if (single)
        weir_write_float((float)value, &out);
    else
        weir_write_double(value, &out);
    const char *text = weir_buffer_text(&out);
    int digits = significant_digits(text);
    char below[64] = "0";
    char above[64] = "0";
    char nearest[64];
    if (digits > 1) {
        print_rounded(value, digits - 1, FE_DOWNWARD, below);
        print_rounded(value, digits - 1, FE_UPWARD, above);
    }
    print_rounded(value, digits, FE_TONEAREST, nearest);
    if (!reads_back(text, value, single) || reads_back(below, value, single) ||
        reads_back(above, value, single) ||
        (reads_back(nearest, value, single) && strtold(nearest, NULL) != strtold(text, NULL)))
        fail_msg("%a was written as %s", value, text);
    weir_buffer_release(&out);
}

static void reals_are_the_shortest_text_that_reads_back(void **state)
{
    (void)state;
    for (int power = -1074; power < 1024; power++) {
        double value = ldexp(1, power);
        expect_shortest(value, false);
        expect_shortest(nextafter(value, 0), false);
        expect_shortest(nextafter(value, INFINITY), false);
        expect_shortest(ldexpf(1, power), true);
        expect_shortest(nextafterf(ldexpf(1, power), 0), true);
    }
    uint64_t seed = 2;
    for (int i = 1; i < 20000; i++) {
        union {
            uint64_t bits;
            double wide;
            float narrow;
        } any = {random_next(&seed)};
        expect_shortest(any.wide, false);
        expect_shortest(any.narrow, true);
        expect_shortest((double)(any.bits >> i % 64) / pow(10, i % 7), false);
        expect_shortest(i * DBL_TRUE_MIN, false);
    }
}

static void jansson_reads_strings_back(void **state)
{
    (void)state;
    uint64_t seed = 3;
    const uint32_t bounds[] = {0x80, 0x80, 0x30, 0x800, 0xd800};
    for (int round = 0; round < 5000; round++) {
        weir_buffer text = {0};
        weir_buffer out = {0};
        for (uint64_t left = random_below(&seed, 40); left; left--) {
            uint64_t code = round % 2 && random_below(&seed, 8)
                                ? 'a'
                                : random_below(&seed, bounds[left % WEIR_LENGTH(bounds)]);
            uint8_t bytes[4];
            weir_buffer_append(&text, bytes, (size_t)utf8proc_encode_char((int32_t)code, bytes));
        }
        weir_json_write_string(weir_buffer_bytes(&text), &out);
        json_t *read = json_loads(weir_buffer_text(&out), JSON_DECODE_ANY | JSON_ALLOW_NUL, NULL);
        assert_non_null(read);
        weir_bytes got = {(const uint8_t *)json_string_value(read), json_string_length(read)};
        assert_true(weir_bytes_equal(got, weir_buffer_bytes(&text)));
        json_decref(read);
        weir_buffer_release(&text);
        weir_buffer_release(&out);
    }
}

/* Writes all of a column's values, with spaces between, and frees it. */
static void expect_values(const weir_json_writer *writer, weir_column *column, const char *expected)
{
    weir_buffer out = {0};
    for (size_t row = 0; row < column->length; row++) {
        weir_buffer_append_text(&out, row ? " " : "");
        weir_json_write_value(writer, column, row, &out);
    }
    expect_text(&out, expected);
    weir_column_free(column);
}

static void values_that_json_lacks_become_strings(void **state)
{
    (void)state;
    weir_arena arena = {0};
    weir_field *real = weir_field_new(&arena, "x", WEIR_DOUBLE);
    weir_column *column = weir_column_new(real);
    const double reals[] = {NAN, INFINITY, -INFINITY};
    for (size_t i = 0; i < WEIR_LENGTH(reals); i++)
        weir_column_append_fixed(column, &reals[i], sizeof(double));
    weir_column_append_nulls(column, 1);
    expect_values(weir_json_writer_new(&arena, real), column,
                  "\"NaN\" \"Infinity\" \"-Infinity\" null");

    weir_field *binary = weir_field_new(&arena, "b", WEIR_BINARY);
    column = weir_column_new(binary);
    for (size_t size = 0; size <= 4; size++)
        weir_column_append_bytes(column, (weir_bytes){(const uint8_t *)"\xfb\xff\0a", size});
    expect_values(weir_json_writer_new(&arena, binary), column,
                  "\"\" \"+w==\" \"+/8=\" \"+/8A\" \"+/8AYQ==\"");
    weir_arena_release(&arena);
}

static void map_keys_are_strings_whatever_their_type(void **state)
{
    (void)state;
    weir_arena arena = {0};
    weir_field *map = weir_field_new_map(&arena, "m", weir_field_new(&arena, "", WEIR_BIGINT),
                                         weir_field_new(&arena, "", WEIR_STRING));
    const weir_json_writer *writer = weir_json_writer_new(&arena, map);
    weir_column *column = weir_column_new(map);
    weir_column *entries = column->children[0];
    weir_column_append_int64(entries->children[0], -7);
    weir_column_append_bytes(entries->children[1], (weir_bytes){(const uint8_t *)"a\0b", 3});
    weir_column_append_int64(entries->children[0], 8);
    weir_column_append_nulls(entries->children[1], 1);
    entries->length = 2;
    weir_column_end_list(column, 2);
    weir_column_end_list(column, 0);
    expect_values(writer, column, "{\"-7\":\"a\\u0000b\",\"8\":null} {}");
    weir_arena_release(&arena);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(integers_keep_every_digit),
        cmocka_unit_test(decimals_keep_their_scale),
        cmocka_unit_test(doubles_always_have_a_point),
        cmocka_unit_test(reals_are_the_shortest_text_that_reads_back),
        cmocka_unit_test(jansson_reads_strings_back),
        cmocka_unit_test(values_that_json_lacks_become_strings),
        cmocka_unit_test(map_keys_are_strings_whatever_their_type),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
