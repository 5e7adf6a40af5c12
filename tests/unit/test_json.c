/* The JSON decoder's rules, by example, on every kernel. In this file ` stands for a quote. */
#include "codec/kernel.h"
#include "tests/unit/support/decoding.h"

#include <dirent.h>
#include <stdio.h>

/* A record, and its row; or, after a !, a part of the cause for which it is rejected. */
typedef struct {
    const char *record, *outcome;
} example;

static char *requote(const char *text)
{
    char *quoted = weir_strdup(text);
    for (char *tick = quoted; (tick = strchr(tick, '`'));)
        *tick = '"';
    return quoted;
}

static void expect_outcome(json_t *actual, const char *outcome, weir_bytes record)
{
    char *text = requote(outcome);
    json_t *row = json_loads(text, JSON_ALLOW_NUL | JSON_DECODE_ANY, NULL);
    bool right = *text == '!'
                     ? json_is_string(actual) && strstr(json_string_value(actual), text + 1)
                     : json_equal(actual, row);
    if (!right)
        fail_msg("%.*s gave %s, not %s", (int)WEIR_MIN(record.size, 300), record.data,
                 json_dumps(actual, JSON_ENCODE_ANY), text);
    json_decref(row);
    free(text);
}

/* Decodes every column on every kernel, which must agree. */
static decoding decode_all(const char *ddl, record_list *list, bool framed)
{
    weir_arena arena = {0};
    weir_field *schema = schema_from_ddl(&arena, ddl);
    weir_field_use(schema);
    decoding result = {0};
    for (const weir_kernel *const *kernel = weir_kernels(); *kernel; kernel++) {
        json_t *earlier = result.outcomes;
        void *decoder = weir_json_open(*kernel, schema, schema->child_count, framed);
        result = decode_records(&weir_decoder_json, decoder, schema, list);
        weir_decoder_json.close(decoder);
        assert_true(!earlier || json_equal(earlier, result.outcomes));
        json_decref(earlier);
    }
    weir_arena_release(&arena);
    return result;
}

/* Releases the list. `outcomes` has one for each record. */
static decoding expect_list(const char *ddl, record_list *list, bool framed,
                            const char *const *outcomes)
{
    decoding result = decode_all(ddl, list, framed);
    for (size_t i = 0; i < json_array_size(result.outcomes); i++)
        expect_outcome(json_array_get(result.outcomes, i), outcomes[i], record_list_get(list, i));
    json_decref(result.outcomes);
    record_list_release(list);
    return result;
}

static void add(record_list *list, const char *record)
{
    char *text = requote(record);
    record_list_add(list, weir_text_bytes(text), WEIR_RECORD_VALUE);
    free(text);
}

static decoding expect(const char *ddl, const example *examples)
{
    record_list list = {0};
    const char *outcomes[64] = {0};
    for (size_t i = 0; examples[i].record; i++) {
        add(&list, examples[i].record);
        outcomes[i] = examples[i].outcome;
    }
    return expect_list(ddl, &list, false, outcomes);
}

/* The same for the values of one column, `v`. */
static decoding expect_values(const char *type, const example *values)
{
    weir_arena arena = {0};
    example examples[64] = {0};
    for (size_t i = 0; values[i].record; i++) {
        const char *outcome = values[i].outcome;
        examples[i] =
            (example){weir_arena_format(&arena, "{`v`:%s}", values[i].record),
                      *outcome == '!' ? outcome : weir_arena_format(&arena, "{`v`:%s}", outcome)};
    }
    decoding result = expect(weir_arena_format(&arena, "v %s", type), examples);
    weir_arena_release(&arena);
    return result;
}

#define EXAMPLES(...) ((const example[]){__VA_ARGS__, {0}})

static void ids_keep_all_64_bits(void **state)
{
    (void)state;
    expect_values("bigint", EXAMPLES({"9007199254740993", "9007199254740993"},
                                     {"9223372036854775807", "9223372036854775807"},
                                     {"-9223372036854775808", "-9223372036854775808"},
                                     {"9223372036854775808", "!out of range"},
                                     {"-9223372036854775809", "!out of range"},
                                     {"18446744073709551617", "!out of range"},
                                     {"9007199254740993.0", "9007199254740993"},
                                     {"1e999999999999999999999", "!out of range"},
                                     {"0e999999999999999999999", "0"}));
    expect_values("tinyint", EXAMPLES({"127", "127"}, {"-128", "-128"}, {"128", "!out of range"},
                                      {"-129", "!range"}));
    expect_values("smallint", EXAMPLES({"-32768", "-32768"}, {"32768", "!out of range"}));
    expect_values("int", EXAMPLES({"2147483647", "2147483647"}, {"`2147483648`", "!out of range"}));
}

static void a_value_of_another_type_is_converted_exactly_or_rejected(void **state)
{
    (void)state;
    expect_values(
        "bigint",
        EXAMPLES({"42", "42"}, {"`42`", "42"}, {"42.0", "42"}, {"4.2e1", "42"}, {"4200E-2", "42"},
                 {"`\\u00342`", "42"}, {"`+042`", "42"}, {"-0", "0"}, {"null", "null"},
                 {"42.5", "!column 'v': expected bigint, found 42.5 (not a whole number)"},
                 {"`many`", "!column 'v': expected bigint, found `many`"},
                 {"true", "!expected bigint, found true"}, {"``", "!found ``"}, {"`42 `", "!found"},
                 {"`42\\u0000`", "!found"}, {"1e-400", "!whole"}, {"[1]", "!found an array"}));
    expect_values("boolean",
                  EXAMPLES({"true", "true"}, {"`false`", "false"}, {"1", "!expected boolean"}));
    expect("u struct<l:array<struct<n:int>>>",
           EXAMPLES({"{}", "{`u`:null}"},
                    {"{`u`:{`l`:[{`n`:1},{`n`:{}}]}}",
                     "!column 'u.l.element.n': expected int, found an object"},
                    {"{`u`:{`l`:{}}}", "!column 'u.l': expected array"},
                    {"{`u`:[]}", "!expected struct"}));
}

static void a_quoted_value_is_short_and_harmless(void **state)
{
    (void)state;
    expect_values("int",
                  EXAMPLES({"`éééééééééééééééééééééééééééééé`", "!found `ééééééééééééééééééé..."},
                           {"`\xc2\x9b\x7f`", "!found `\\u009b\\u007f`"}));
}

static void the_last_duplicate_key_wins_whole(void **state)
{
    (void)state;
    expect("n bigint, u struct<a:int,b:int>, l array<int>",
           EXAMPLES({"{`n`:1,`u`:{`a`:1,`b`:2},`l`:[1,2],`n`:2,`u`:{`a`:3},`l`:[9]}",
                     "{`n`:2,`u`:{`a`:3,`b`:null},`l`:[9]}"},
                    {"{`n`:`x`,`u`:{`a`:[]},`l`:[`x`],`\\u006e`:2,`u`:null,`l`:[]}",
                     "{`n`:2,`u`:null,`l`:[]}"},
                    {"{`n`:2,`n`:`x`}", "!found `x`"}, {"{`n`:`x`,`l`:3,`n`:2}", "!column 'l'"}));
    expect_values("array<struct<a:int>>", EXAMPLES({"[{`a`:`x`},{`a`:`y`,`a`:1}]", "!found `x`"},
                                                   {"[{`a`:`x`,`a`:1},{`a`:`y`}]", "!found `y`"}));
    expect_values("map<int,int>",
                  EXAMPLES({"{`1`:`x`,`2`:2,`1.0`:3}", "[{`key`:1,`value`:3},{`key`:2,`value`:2}]"},
                           {"{`a`:1,`0`:2}", "!column 'v.entries.key'"}, {"{}", "[]"}));
}

static void keys_match_exactly(void **state)
{
    (void)state;
    expect("id bigint", EXAMPLES({"{`id`:1,`ID`:2}", "{`id`:1}"}, {"{`ID`:3}", "{`id`:null}"},
                                 {"{`i\\u0064` : 4}", "{`id`:4}"},
                                 {"{`id\\u0000`:5,`i`:6,`x`:{`id`:7}}", "{`id`:null}"}));
}

static void lone_surrogates_are_repaired_and_counted(void **state)
{
    (void)state;
    decoding result = expect_values(
        "string", EXAMPLES({"`cut \\ud83d #tea`", "`cut \\ufffd #tea`"},
                           {"`\\ud83d\\ude00`", "`😀`"}, {"`\\ude00x`", "`\\ufffdx`"},
                           {"`\\ud83d\\ud83d\\uDE00\\ud83d`", "`\\ufffd😀\\ufffd`"},
                           {"`a`,`\\ud83d`:`\\ud83d`", "`a`"}, {"`\\ud83d\\u12`", "!hexadecimal"}));
    assert_int_equal(result.repaired, 3);
}

static void invalid_utf8_anywhere_rejects(void **state)
{
    (void)state;
    expect_values("string",
                  EXAMPLES({"`a`", "`a`"}, {"`caf\xe9`", "!invalid UTF-8 at byte 10: 0xE9"},
                           {"`b`,`other`:`\xc0\xaf`", "!invalid UTF-8"}, {"`c`", "`c`"}));
}

static void strings_keep_nul_and_the_text_of_other_values(void **state)
{
    (void)state;
    expect_values("string", EXAMPLES({"`a\\u0000b`", "`a\\u0000b`"}, {"1.50e+3", "`1.50e+3`"},
                                     {"true", "`true`"}, {" [1, {}] ", "`[1, {}]`"}));
    expect_values("json", EXAMPLES({"[1,\r\n 2]", "[`[1, 2]`]"}, {"`\\n`", "[`\\`\\\\n\\``]"},
                                   {"null", "null"}));
}

static void times_take_many_spellings_and_one_unit(void **state)
{
    (void)state;
    const char *march = "1772323200000000";
    expect_values("timestamp", EXAMPLES({"`2026-03-01T02:00:00.000+02:00`", march},
                                        {"`2026-03-01 00:00:00`", march},
                                        {"`2026-02-30T00:00:00Z`", "!expected timestamp"},
                                        {"1772323200", "!need timestamp_s"}));
    expect_values("timestamp_s",
                  EXAMPLES({"1772323200", march}, {"`1772323200`", march}, {"`2026-03-01`", march},
                           {"1772323200.0000019", "1772323200000001"}, {"-0.0000001", "-1"},
                           {"1772323200000", "!years 1 to 9999"}));
    expect_values("timestamp_ntz",
                  EXAMPLES({"`2026-03-01T00:00`", march}, {"`2026-03-01T00:00Z`", "!time zone"}));
    expect_values("date", EXAMPLES({"`1970-01-03`", "2"}, {"`1970-01-03T01:00`", "!not a date"},
                                   {"2", "!date"}));

    decoding result =
        expect_values("timestamp_ms", EXAMPLES({"1772323200000", march}, {"5", "5000"}));
    assert_int_equal(result.warnings, 0);
    result = expect_values(
        "timestamp_ms", EXAMPLES({"1772323200", "1772323200000"}, {"1772323201", "1772323201000"}));
    assert_int_equal(result.warnings, 1);
    expect_contains(result.advice, "declare it as timestamp_s");
    result =
        expect_values("timestamp_us", EXAMPLES({march, march}, {"1772323200000", "1772323200000"}));
    expect_contains(result.advice, "declare it as timestamp_ms");
}

static void decimals_are_exact(void **state)
{
    (void)state;
    expect_values("decimal(5,2)",
                  EXAMPLES({"999.99", "`99999`"}, {"`-0.10000`", "`-10`"}, {"1e2", "`10000`"},
                           {"1000", "!out of range"}, {"0.001", "!too many decimal places"}));
    expect_values("decimal(38,0)", EXAMPLES({"-99999999999999999999999999999999999999",
                                             "`-99999999999999999999999999999999999999`"},
                                            {"1e38", "!out of range"}));
}

static void floats_take_names_and_refuse_overflow(void **state)
{
    (void)state;
    expect_values("double",
                  EXAMPLES({"0.1", "0.1"}, {"`1e3`", "1000.0"}, {"`NaN`", "`nan`"},
                           {"`-Infinity`", "`-inf`"}, {"1e-999", "0.0"}, {"1e999", "!out of range"},
                           {"`0x10`", "!expected double"}, {"NaN", "!invalid JSON"}));
    expect_values("float", EXAMPLES({"16777217", "16777216.0"}, {"3.5e38", "!out of range"},
                                    {"3500000000000e26", "!out of range"}));
}

static void binary_is_base64(void **state)
{
    (void)state;
    expect_values("binary",
                  EXAMPLES({"``", "``"}, {"`AP8=`", "`00ff`"}, {"`AP8`", "`00ff`"},
                           {"`+\\/9zZg==`", "`fbff7366`"}, {"`A`", "!base64"},
                           {"`AA=A`", "!base64"}, {"`====`", "!base64"}, {"1234", "!base64"}));
}

static void bad_syntax_is_located(void **state)
{
    (void)state;
    expect("n int",
           EXAMPLES(
               {"\xef\xbb\xbf {`n`:1}\r\n", "{`n`:1}"},
               {"{`n`:", "!invalid JSON at byte 6: expected a value, found the end of the record"},
               {"{`n`:01}", "!byte 7: expected ',' or '}', found '1'"},
               {"{`n`:`x`,}", "!expected a key"}, {"{`n`:1}{}", "!expected the end of the record"},
               {"{`a`:`\n`}", "!found byte 0x0A"}, {"[{`n`:1}]", "!not a JSON object"},
               {"null", "!not a JSON object"}, {"{`n`:3}", "{`n`:3}"}));
}

static void tombstones_are_counted_and_huge_records_rejected(void **state)
{
    (void)state;
    record_list list = {0};
    add(&list, "{`n`:1}");
    record_list_add(&list, (weir_bytes){0}, WEIR_RECORD_TOMBSTONE);
    add(&list, "");
    record_list_add(&list, weir_text_bytes("{}"), WEIR_RECORD_TOO_LARGE);
    add(&list, "{`n`:2}");
    const char *outcomes[] = {"{`n`:1}", "null", "!not a JSON object", "!limit of 64 MiB",
                              "{`n`:2}"};
    assert_int_equal(expect_list("n int", &list, false, outcomes).tombstones, 1);
}

static void nesting_stops_at_the_limit(void **state)
{
    (void)state;
    record_list list = {0};
    for (int levels = WEIR_MAX_DEPTH; levels <= WEIR_MAX_DEPTH + 1; levels++) {
        weir_buffer text = {0};
        for (int i = 0; i < levels; i++)
            weir_buffer_append_text(&text, i % 2 ? "[" : "{`a`:");
        weir_buffer_append_text(&text, "1");
        for (int i = levels - 1; i >= 0; i--)
            weir_buffer_append_text(&text, i % 2 ? "]" : "}");
        add(&list, weir_buffer_text(&text));
        weir_buffer_release(&text);
    }
    expect_list("n int", &list, false, (const char *[]){"{`n`:null}", "!limit of 256 levels"});
}

static void a_registry_prefix_is_named_or_skipped(void **state)
{
    (void)state;
    const char *outcomes[2][3] = {
        {"!looks framed by a Schema Registry", "!framing: confluent", "{`n`:2}"},
        {"{`n`:1}", "!at byte 6", "!does not start with the zero byte"}};
    for (int framed = 0; framed < 2; framed++) {
        record_list list = {0};
        const uint8_t *value = (const uint8_t *)"\0\0\0\0\xff{\"n\":1}";
        record_list_add(&list, (weir_bytes){value, 12}, WEIR_RECORD_VALUE);
        record_list_add(&list, (weir_bytes){value, 5}, WEIR_RECORD_VALUE);
        add(&list, "{`n`:2}");
        expect_list("n int", &list, framed, outcomes[framed]);
    }
}

static void tokens_of_every_length_are_read_at_every_alignment(void **state)
{
    (void)state;
    weir_arena arena = {0};
    record_list list = {0};
    char ones[320];
    memset(ones, '1', sizeof ones);
    weir_buffer outcomes = {0};
    for (int size = 1; size < (int)sizeof ones; size += size < 70 ? 1 : 31) {
        for (int indent = 0; indent < 33; indent++) {
            add(&list, weir_arena_format(&arena, "%*s{`%.*s`:%.*s,`s`:`%.*s\\té`,`%.*s`:`%.*s\\``}",
                                         indent, "", size, ones, size, ones, size, ones, size, ones,
                                         size, ones));
            *WEIR_PUSH(&outcomes, char *) =
                weir_arena_format(&arena, "{`s`:`%.*s\\té`}", size, ones);
            add(&list, weir_arena_format(&arena, "%*s{`s`:`%.*s", indent, "", size, ones));
            *WEIR_PUSH(&outcomes, const char *) = "!the end of the record";
        }
    }
    expect_list("s string", &list, false, WEIR_ITEMS(&outcomes, const char *));
    weir_buffer_release(&outcomes);
    weir_arena_release(&arena);
}

static void more_keys_than_are_remembered_change_nothing(void **state)
{
    (void)state;
    record_list list = {0};
    weir_buffer text = {0};
    for (int record = 0; record < 3; record++) {
        text.size = 0;
        weir_buffer_append_text(&text, "{");
        for (int i = 0; i < 5000; i++)
            weir_buffer_printf(&text, "`k%d`:{`n`:0,`u`:{`n`:0}},", record * 2500 + i);
        weir_buffer_append_text(&text, "`u`:{`x`:{`n`:3},`n`:2},`n`:1}");
        add(&list, weir_buffer_text(&text));
    }
    const char *row = "{`n`:1,`u`:{`n`:2}}";
    expect_list("n int, u struct<n:int>", &list, false, (const char *[]){row, row, row});
    weir_buffer_release(&text);
}

static void add_suite_file(record_list *list, const char *name)
{
    char *path = weir_format(WEIR_SHARED_DATA "/json-test-suite/%s", name);
    FILE *file = weir_allocated(fopen(path, "rb"));
    /* Few of the files are objects, so each is made the value of one. */
    char text[16384] = "{\"v\":";
    size_t size = 5 + fread(text + 5, 1, sizeof text - 6, file);
    text[size] = '}';
    record_list_add(list, (weir_bytes){(uint8_t *)text, size + 1}, WEIR_RECORD_VALUE);
    record_list_add(list, (weir_bytes){(uint8_t *)text + 5, size - 5}, WEIR_RECORD_VALUE);
    fclose(file);
    free(path);
}

static void the_json_test_suite_passes(void **state)
{
    (void)state;
    struct dirent **files;
    int count = scandir(WEIR_SHARED_DATA "/json-test-suite", &files, NULL, alphasort);
    if (count < 0) {
        print_message("no " WEIR_SHARED_DATA "/json-test-suite\n");
        skip();
    }
    int checked = 0;
    for (int i = 0; i < count; free(files[i++])) {
        const char *name = files[i]->d_name;
        if (name[0] != 'y' && name[0] != 'n')
            continue;
        record_list list = {0};
        add_suite_file(&list, name);
        const char *schemas[] = {"other int", "v string", "v json"};
        for (size_t s = 0; s < WEIR_LENGTH(schemas); s++) {
            json_t *outcomes = decode_all(schemas[s], &list, false).outcomes;
            bool valid = name[0] == 'y', object = strncmp(name, "y_object", 8) == 0;
            if (json_is_object(json_array_get(outcomes, 0)) != valid ||
                json_is_object(json_array_get(outcomes, 1)) != object)
                fail_msg("%s: %s", name, json_dumps(outcomes, 0));
            json_decref(outcomes);
        }
        record_list_release(&list);
        checked++;
    }
    free(files);
    assert_true(checked > 250);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(ids_keep_all_64_bits),
        cmocka_unit_test(a_value_of_another_type_is_converted_exactly_or_rejected),
        cmocka_unit_test(a_quoted_value_is_short_and_harmless),
        cmocka_unit_test(the_last_duplicate_key_wins_whole),
        cmocka_unit_test(keys_match_exactly),
        cmocka_unit_test(lone_surrogates_are_repaired_and_counted),
        cmocka_unit_test(invalid_utf8_anywhere_rejects),
        cmocka_unit_test(strings_keep_nul_and_the_text_of_other_values),
        cmocka_unit_test(times_take_many_spellings_and_one_unit),
        cmocka_unit_test(decimals_are_exact),
        cmocka_unit_test(floats_take_names_and_refuse_overflow),
        cmocka_unit_test(binary_is_base64),
        cmocka_unit_test(bad_syntax_is_located),
        cmocka_unit_test(tombstones_are_counted_and_huge_records_rejected),
        cmocka_unit_test(nesting_stops_at_the_limit),
        cmocka_unit_test(a_registry_prefix_is_named_or_skipped),
        cmocka_unit_test(tokens_of_every_length_are_read_at_every_alignment),
        cmocka_unit_test(more_keys_than_are_remembered_change_nothing),
        cmocka_unit_test(the_json_test_suite_passes),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
