#include "core/option.h"
#include "core/timestamp.h"
#include "tests/unit/support/check.h"
#include "tests/unit/support/settings.h"

typedef struct {
    int64_t limit;
} shared_values;

typedef struct {
    const char *label, *path;
    bool loud;
    int64_t count, length, pin;
    int mode;
    weir_texts topics;
    const weir_node *extras;
    shared_values shared;
} values;

static const weir_option shared_options[] = {
    {.name = "limit", .type = WEIR_OPT_SIZE, .preset = "1KiB"},
    {0},
};

static const weir_option options[] = {
    {.name = "label", .offset = offsetof(values, label), .required = true, .help = "A label."},
    {.name = "path", .type = WEIR_OPT_PATH, .offset = offsetof(values, path)},
    {.name = "loud", .type = WEIR_OPT_BOOL, .offset = offsetof(values, loud), .preset = "true"},
    {.name = "count", .type = WEIR_OPT_INTEGER, .offset = offsetof(values, count), .max = 9},
    {.name = "length", .type = WEIR_OPT_DURATION, .offset = offsetof(values, length), .min = 1000},
    {.name = "pin", .type = WEIR_OPT_INTEGER, .offset = offsetof(values, pin), .secret = true},
    {.name = "mode",
     .type = WEIR_OPT_CHOICE,
     .offset = offsetof(values, mode),
     .choices = (const char *const[]){"a", "b", "c", NULL}},
    {.name = "topics", .type = WEIR_OPT_TEXT_LIST, .offset = offsetof(values, topics)},
    {.name = "extras",
     .type = WEIR_OPT_TEXT_MAP,
     .offset = offsetof(values, extras),
     .secret = true},
    {.type = WEIR_OPT_INCLUDE, .offset = offsetof(values, shared), .table = shared_options},
    {0},
};

static values parse(const weir_node *map, weir_arena *arena)
{
    weir_error err;
    values got = {0};
    expect_ok(weir_options_parse(&(weir_option_set){options, &got}, 1, map, arena, &err), &err);
    return got;
}

static void options_fill_their_struct(void **state)
{
    (void)state;
    weir_arena arena = {0};
    values got = parse(settings_from("{label: no, loud: Off, count: 7, length: 2s, mode: C, "
                                     "topics: [x, y], extras: {k.1: v}, limit: 2MB}",
                                     &arena),
                       &arena);
    assert_string_equal(got.label, "no");
    assert_false(got.loud);
    assert_int_equal(got.count, 7);
    assert_int_equal(got.length, 2000000);
    assert_int_equal(got.mode, 2);
    assert_int_equal(got.topics.count, 2);
    assert_string_equal(got.topics.items[1], "y");
    assert_string_equal(weir_node_get(got.extras, "k.1")->text, "v");
    assert_int_equal(got.shared.limit, 2000000);

    got = parse(settings_from("{label: x, loud: ~, length: null, topics: t}", &arena), &arena);
    assert_true(got.loud);
    assert_int_equal(got.length, 0);
    assert_int_equal(got.topics.count, 1);
    assert_int_equal(got.shared.limit, 1024);
    weir_arena_release(&arena);
}

static void only_relative_paths_from_a_file_are_resolved(void **state)
{
    (void)state;
    weir_arena arena = {0};
    const weir_node *map = settings_from("{label: x, path: in/a}", &arena);
    assert_string_equal(parse(map, &arena).path, "dir/in/a");
    map->items[1]->line = 0;
    assert_string_equal(parse(map, &arena).path, "in/a");
    assert_string_equal(parse(settings_from("{label: x, path: /a}", &arena), &arena).path, "/a");
    assert_string_equal(parse(settings_from("{label: x, path: '-'}", &arena), &arena).path, "-");
    weir_arena_release(&arena);
}

static void mistakes_name_their_place_and_no_secret(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"count: 1", "job.yaml:1: 'label' is required. A label."},
        {"label: x\nlenght: 1s", "job.yaml:2: unknown key 'lenght'; did you mean 'length'?"},
        {"zzz: 1", "expected one of: label, path, loud"},
        {"label: [x]", "label: expected a single value; found a list"},
        {"label: x\ncount: 10", "job.yaml:2: count: must be at most 9; found '10'"},
        {"label: x\ncount: 1.5", "expected a whole number"},
        {"label: x\ncount: 9223372036854775808", "does not fit"},
        {"label: x\nlength: 0", "must be at least 1ms"},
        {"label: x\nloud: maybe", "expected true or false"},
        {"label: x\nmode: d", "expected a, b or c; found 'd'"},
        {"label: x\npath: ''", "expected a path"},
        {"label: x\ntopics:\n- a\n- [b]", "job.yaml:4: topics: expected text"},
        {"label: x\npin: canary", "pin: expected a whole number"},
        {"label: x\nextras: k=canary", "extras: expected a map"},
        {"label: x\nextras: {k: a,canary}", "has no value"},
        {"label: x\nextras: {k canary: b}", "not one word"},
        {"{label: x, pin canary}", "did you mean `pin: VALUE`?"},
        {"{label: x, canary}", "has no value"},
        {"pin=canary: 1", "unknown key 'pin...'"},
    };
    for (size_t i = 0; i < WEIR_LENGTH(cases); i++) {
        weir_arena arena = {0};
        weir_error err;
        values got = {0};
        const weir_node *map = settings_from(cases[i][0], &arena);
        assert_int_equal(
            weir_options_parse(&(weir_option_set){options, &got}, 1, map, &arena, &err),
            WEIR_ERR_CONFIG);
        expect_contains(err.message, cases[i][1]);
        assert_null(strstr(err.message, "canary"));
        weir_arena_release(&arena);
    }
}

typedef struct {
    const char *text;
    int64_t value; /* -1 if it is refused */
} spelling;

static void expect_spellings(const char *(*read)(const char *, int64_t *), const spelling *cases,
                             size_t count)
{
    for (size_t i = 0; i < count; i++) {
        int64_t value = 0;
        if ((read(cases[i].text, &value) ? -1 : value) != cases[i].value)
            fail_msg("'%s' was misread", cases[i].text);
    }
}

static void durations_read_as_people_write_them(void **state)
{
    (void)state;
    static const spelling cases[] = {
        {"0", 0},
        {"200ms", 200000},
        {"1.5s", 1500000},
        {".5S", 500000},
        {"5 min", 300000000},
        {"24h", 86400000000},
        {"1h30m", 5400000000},
        {"1 day 2 hours", 93600000000},
        {"3µs", 3},
        {"", -1},
        {"5", -1},
        {"1h30", -1},
        {"-1s", -1},
        {"1M", -1},
        {"1s1h", -1},
        {"1,5s", -1},
        {"0.5us", -1},
        {"1.s", -1},
        {"1e3s", -1},
        {"9223372036854775807s", -1},
        {"999999999999999999999999w", -1},
        {"99999999999999999999999999999999999999999d", -1},
    };
    expect_spellings(weir_parse_duration, cases, WEIR_LENGTH(cases));
}

static void sizes_read_as_people_write_them(void **state)
{
    (void)state;
    static const spelling cases[] = {
        {"100", 100},
        {"512MiB", 536870912},
        {"512m", 536870912},
        {"1GB", 1000000000},
        {"1.5 gib", 1610612736},
        {"1.1KiB", 1126},
        {"9223372036854775807", INT64_MAX},
        {"", -1},
        {"1.5", -1},
        {"-1", -1},
        {"1XB", -1},
        {"1GB2MB", -1},
        {"8388608TiB", -1},
    };
    expect_spellings(weir_parse_size, cases, WEIR_LENGTH(cases));
}

static void formatted_amounts_read_back(void **state)
{
    (void)state;
    static const int64_t scales[] = {1, 1000, 1024, WEIR_SECOND, 1 << 30, WEIR_DAY / 24};
    uint64_t seed = 1;
    weir_buffer text = {0};
    for (int i = 0; i < 5000; i++) {
        int64_t value = (int64_t)random_below(&seed, 3000) * scales[i % WEIR_LENGTH(scales)];
        int64_t duration = -1;
        int64_t size = -1;
        text.size = 0;
        weir_format_duration(value, &text);
        assert_null(weir_parse_duration(weir_buffer_text(&text), &duration));
        text.size = 0;
        weir_format_size(value, &text);
        assert_null(weir_parse_size(weir_buffer_text(&text), &size));
        assert_true(duration == value && size == value);
    }
    text.size = 0;
    weir_format_duration(300 * WEIR_SECOND, &text);
    assert_string_equal(weir_buffer_text(&text), "300s");
    weir_buffer_release(&text);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(options_fill_their_struct),
        cmocka_unit_test(only_relative_paths_from_a_file_are_resolved),
        cmocka_unit_test(mistakes_name_their_place_and_no_secret),
        cmocka_unit_test(durations_read_as_people_write_them),
        cmocka_unit_test(sizes_read_as_people_write_them),
        cmocka_unit_test(formatted_amounts_read_back),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
