#include "core/timestamp.h"
#include "tests/unit/support/check.h"

#include <stdio.h>
#include <time.h>

#define MARCH_2026 (INT64_C(1772323200) * WEIR_SECOND)

static void expect_formatted(int64_t microseconds, const char *expected)
{
    weir_buffer out = {0};
    weir_timestamp_format(microseconds, &out);
    assert_string_equal(weir_buffer_text(&out), expected);
    weir_buffer_release(&out);
}

static void common_spellings_are_read(void **state)
{
    (void)state;
    static const struct {
        const char *text;
        int64_t after;
        bool has_zone;
    } cases[] = {
        {"2026-03-01T00:00:00Z", 0, true},
        {"2026-03-01t00:00:00z", 0, true},
        {"2026-03-01T02:00:00.000+02:00", 0, true},
        {"2026-02-28T19:00:00-0500", 0, true},
        {"2026-03-01 02:00:00+02", 0, true},
        {"2026-03-01 05:30:00 +0530", 0, true},
        {"2026-03-01 00:00:00 UTC", 0, true},
        {"2026-02-28T23:59:60Z", 0, true},
        {"2026-03-01T00:01Z", 60 * WEIR_SECOND, true},
        {"2026-03-01 00:00:00", 0, false},
        {"2026-03-01T00:00:00,5", 500000, false},
        {"2026-03-01T00:00:00.123456999999999999999999", 123456, false},
        {"2026-03-01", 0, false},
    };
    for (size_t i = 0; i < WEIR_LENGTH(cases); i++) {
        int64_t parsed = 0;
        bool has_zone = false;
        if (!weir_timestamp_parse(weir_text_bytes(cases[i].text), &parsed, &has_zone))
            fail_msg("%s", cases[i].text);
        assert_int_equal(parsed, MARCH_2026 + cases[i].after);
        assert_int_equal(has_zone, cases[i].has_zone);
    }
}

static void impossible_times_are_refused(void **state)
{
    (void)state;
    static const char *const cases[] = {
        "",
        "2026",
        "2026-02-30T00:00:00Z",
        "1900-02-29",
        "2026-13-01",
        "0000-01-01",
        "2026-3-1",
        "2026-03-01T",
        "2026-03-01T24:00:00",
        "2026-03-01T00:60",
        "2026-03-01T00:00:60",
        "2026-03-01T00:00:00.",
        "2026-03-01T00:00:00+2",
        "2026-03-01T00:00:00+02:",
        "2026-03-01T00:00:00Zx",
        "2026-03-01T00:00:00 ",
        "2026-03-01T00:00:00 EST",
        "0001-01-01T00:00:00+01:00",
        "9999-12-31T23:59:59-01:00",
    };
    int64_t parsed;
    for (size_t i = 0; i < WEIR_LENGTH(cases); i++)
        if (weir_timestamp_parse(weir_text_bytes(cases[i]), &parsed, NULL))
            fail_msg("%s", cases[i]);
    int32_t days;
    assert_false(weir_date_parse(weir_text_bytes("2026-03-01T00:00:00Z"), &days));
}

static void the_calendar_agrees_with_the_c_library(void **state)
{
    (void)state;
    uint64_t seed = 1;
    uint64_t span = (uint64_t)(WEIR_MAX_TIMESTAMP - WEIR_MIN_TIMESTAMP) / WEIR_SECOND;
    for (int i = 0; i < 100000; i++) {
        time_t seconds = WEIR_MIN_TIMESTAMP / WEIR_SECOND + (time_t)random_below(&seed, span);
        struct tm parts;
        gmtime_r(&seconds, &parts);
        char text[80];
        snprintf(text, sizeof text, "%04d-%02d-%02dT%02d:%02d:%02dZ", parts.tm_year + 1900,
                 parts.tm_mon + 1, parts.tm_mday, parts.tm_hour, parts.tm_min, parts.tm_sec);
        expect_formatted(seconds * WEIR_SECOND, text);
        int64_t parsed = 0;
        assert_true(weir_timestamp_parse(weir_text_bytes(text), &parsed, NULL));
        assert_int_equal(parsed, seconds * WEIR_SECOND);
        int32_t days = 0;
        assert_true(weir_date_parse((weir_bytes){(const uint8_t *)text, 10}, &days));
        assert_int_equal(days, weir_floor_div(seconds, 86400));
    }
}

static void fractions_and_far_years_are_written(void **state)
{
    (void)state;
    expect_formatted(MARCH_2026 + 20000, "2026-03-01T00:00:00.020Z");
    expect_formatted(-1, "1969-12-31T23:59:59.999999Z");
    expect_formatted(WEIR_MAX_TIMESTAMP + 1, "+10000-01-01T00:00:00Z");
    expect_formatted(WEIR_MIN_TIMESTAMP - WEIR_DAY, "0000-12-31T00:00:00Z");
    expect_formatted(WEIR_MIN_TIMESTAMP - 367 * WEIR_DAY, "-0001-12-31T00:00:00Z");
    expect_formatted(INT64_MIN, "-290308-12-21T19:59:05.224192Z");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(common_spellings_are_read),
        cmocka_unit_test(impossible_times_are_refused),
        cmocka_unit_test(the_calendar_agrees_with_the_c_library),
        cmocka_unit_test(fractions_and_far_years_are_written),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
