/* Comparing, inferring and writing schemas, and `_rescued`. */
#include "codec/json/infer.h"
#include "codec/kernel.h"
#include "config/syntax.h"
#include "core/schema_change.h"
#include "core/schema_parse.h"
#include "core/schema_yaml.h"
#include "tests/unit/support/decoding.h"

static void expect_changes(const char *before, const char *after, const char *expected)
{
    weir_arena arena = {0};
    weir_buffer changes = {0};
    weir_buffer text = {0};
    weir_schema_compare(schema_from_ddl(&arena, before), schema_from_ddl(&arena, after), &changes);
    WEIR_FOR_EACH (weir_field_change, change, &changes) {
        weir_field_change_format(change, &text);
        weir_buffer_append_text(&text, weir_field_change_breaks(change) ? "! " : ". ");
    }
    assert_string_equal(weir_buffer_text(&text), expected);
    weir_buffer_release(&text);
    weir_buffer_release(&changes);
    weir_arena_release(&arena);
}

static void only_exact_widenings_are_safe(void **state)
{
    (void)state;
    static const char *const types[] = {"tinyint",       "int",           "bigint",
                                        "float",         "double",        "decimal(10,0)",
                                        "decimal(11,2)", "decimal(21,2)", "string"};
    /* From the row's type to the column's. */
    static const char *const widens[] = {
        "=ww-wwww-", "-=w-ww-w-", "--=----w-", "---=w----", "----=----",
        "-----=-w-", "------=w-", "-------=-", "--------=",
    };
    weir_arena arena = {0};
    for (size_t from = 0; from < WEIR_LENGTH(types); from++) {
        for (size_t to = 0; to < WEIR_LENGTH(types); to++) {
            const char *expected = weir_arena_format(
                &arena,
                widens[from][to] == 'w' ? "a: %s is widened to %s. " : "a: %s is changed to %s! ",
                types[from], types[to]);
            expect_changes(weir_arena_format(&arena, "a %s", types[from]),
                           weir_arena_format(&arena, "a %s", types[to]),
                           from == to ? "" : expected);
        }
    }
    weir_arena_release(&arena);
}

static void changes_are_found_by_name_at_any_depth(void **state)
{
    (void)state;
    expect_changes("a json, t timestamp_ms", "t timestamp, a string", "");
    expect_changes("l array<struct<a:int,b:int>>", "l array<struct<B:int,a:bigint>>",
                   "l.element.a: int is widened to bigint. l.element.b: int is removed! "
                   "l.element.B: int is added. ");
    expect_changes("m map<string,int>", "m array<int>",
                   "m: map<string,int> is changed to array<int>! ");
}

static void ddl_and_yaml_read_back_whatever_the_names(void **state)
{
    (void)state;
    const char *ddl = "struct int, `a b` array<array<struct<`<<`:decimal(5,2),null:date>>>, "
                      "`x:` map<int,struct<`${HOME}``\"\\\n`:timestamp_ms>>, `#\xe2\x80\xa8\x7f` "
                      "array<decimal(3,1)>, 1 array<json>";
    weir_arena arena = {0};
    weir_buffer text = {0};
    weir_schema_format_yaml(schema_from_ddl(&arena, ddl), &text);
    weir_node *root;
    weir_field *schema;
    weir_error err;
    expect_ok(weir_syntax_parse("s.yaml", weir_buffer_bytes(&text), &arena, &root, &err), &err);
    expect_ok(weir_schema_parse(root, &arena, &schema, &err), &err);
    text.size = 0;
    weir_schema_format(schema, &text);
    assert_string_equal(weir_buffer_text(&text), ddl);
    weir_buffer_release(&text);
    weir_arena_release(&arena);
}

/* Records are lines, with ' for ". */
static weir_field *infer(weir_arena *arena, const char *records, bool *is_cut)
{
    weir_inference *inference = weir_inference_new();
    char *text = weir_arena_format(arena, "%s", records);
    for (char *quote; (quote = strchr(text, '\''));)
        *quote = '"';
    for (const char *line; (line = strsep(&text, "\n"));)
        weir_inference_add(inference, weir_text_bytes(line));
    weir_field *schema = weir_inference_schema(inference, arena, is_cut);
    weir_inference_free(inference);
    return schema;
}

static void expect_inferred(const char *records, const char *expected)
{
    weir_arena arena = {0};
    weir_buffer text = {0};
    weir_field *schema = infer(&arena, records, &(bool){false});
    if (schema) {
        assert_string_equal(schema->children[--schema->child_count]->name, "_rescued");
        weir_schema_format(schema, &text);
    }
    assert_string_equal(weir_buffer_text(&text), expected);
    weir_buffer_release(&text);
    weir_arena_release(&arena);
}

static void numbers_get_a_type_that_holds_them_all(void **state)
{
    (void)state;
    expect_inferred("{'a':9223372036854775807,'b':-9223372036854775809,'c':1,'ts':1772323200000}\n"
                    "{'a':-9223372036854775808,'b':1,'c':1e0}",
                    "a bigint, b decimal(38,0), c double, ts bigint");
    expect_inferred("{'a':9007199254740993,'b':100000000000000000000000000000000000000}\n{'a':0.5}",
                    "a json, b json");
}

static void text_is_a_time_only_if_all_of_it_is(void **state)
{
    (void)state;
    expect_inferred("{'a':'2026-03-01T00:00:00Z','b':'2026-03-01T00:00:00Z','c':'2026-03-01'}\n"
                    "{'a':'2026-03-01 01:02:03','b':'soon','d':'2026'}",
                    "a timestamp, b string, c date, d string");
}

static void conflicts_are_json_and_empty_fields_are_left_out(void **state)
{
    (void)state;
    expect_inferred("{'a':1,'b':[1,'x'],'c':{'d':true}}\n{'a':'1','c':[]}",
                    "a json, b array<json>, c json");
    expect_inferred("{'a':null,'b':[],'c':{'d':[null,{}]},'':1,'e\\u0000':1}", "");
    expect_inferred("{'a':'x','a':1,'l':[]}\n{'l':[{'x':1},{'y':null}]}",
                    "a bigint, l array<struct<x:bigint>>");
}

static void no_two_names_differ_only_in_case(void **state)
{
    (void)state;
    expect_inferred("{'ID':null,'id':1,'Id':2,'_Rescued':1,'u':{'\\u00e9':1,'\\u00c9':2}}",
                    "id bigint, u struct<`\xc3\xa9`:bigint>");
}

static const char *with_keys(weir_arena *arena, const char *start, int count, const char *end)
{
    weir_buffer text = {0};
    for (int i = 0; i < count; i++)
        weir_buffer_printf(&text, "%s'k%d':{'%c':1}", i ? "," : "", i, i ? 'b' : 'a');
    const char *record = weir_arena_format(arena, "%s%s%s", start, weir_buffer_text(&text), end);
    weir_buffer_release(&text);
    return record;
}

static void many_keys_make_a_map_and_columns_are_limited(void **state)
{
    (void)state;
    weir_arena arena = {0};
    expect_inferred(with_keys(&arena, "{'m':{", WEIR_MAX_STRUCT_KEYS + 1, "}}"),
                    "m map<string,struct<a:bigint,b:bigint>>");
    bool is_cut;
    weir_field *schema =
        infer(&arena, with_keys(&arena, "{'m':{", WEIR_MAX_STRUCT_KEYS, "}}"), &is_cut);
    assert_int_equal(schema->children[0]->child_count, WEIR_MAX_STRUCT_KEYS);
    assert_false(is_cut);
    schema = infer(&arena, with_keys(&arena, "{", 5000, "}"), &is_cut);
    assert_int_equal(schema->child_count, WEIR_MAX_INFERRED_FIELDS + 1);
    assert_true(is_cut);
    weir_arena_release(&arena);
}

static void every_kernel_rescues_what_no_column_takes(void **state)
{
    (void)state;
    /* The text of `_rescued`: "" for null, and NULL if the record is rejected. */
    static const char *const cases[][2] = {
        {"{\"n\":1,\"x\":null}", ""},
        {"{\"x\" : [1,\n2] ,\"n\":\"many\"}", "{\"x\":[1,2],\"n\":\"many\"}"},
        {"{\"x\":1,\"n\":}", NULL},
        {"{\"n\":\"many\",\"n\":2,\"u\":{\"x\":1},\"u\":{\"a\":1},\"y\":1,\"y\":null}", ""},
        {"{\"x\":1,\"\\u0078\":2,\"_rescued\":3}", "{\"x\":2,\"_rescued\":3}"},
        {"{\"l\":[{\"a\":1},{\"a\":1,\"b\":2},7,null]}", "{\"l\":[null,{\"b\":2},7,null]}"},
        {"{\"m\":{\"1\":0,\"2\":\"b\",\"3\":3,\"1\":\"a\"}}", "{\"m\":{\"1\":\"a\",\"2\":\"b\"}}"},
        {"{\"x\":1,\"m\":{\"one\":1}}", NULL},
        {"{\"u\":[],\"l\":{}}", "{\"u\":[],\"l\":{}}"},
    };
    weir_arena arena = {0};
    weir_field *schema = schema_from_ddl(
        &arena, "n int, u struct<a:int>, l array<struct<a:int>>, m map<int,int>, _rescued json");
    weir_field_child(schema, "_rescued")->is_rescue = true;
    weir_field_use(schema);
    record_list list = {0};
    for (size_t i = 0; i < WEIR_LENGTH(cases); i++)
        record_list_add(&list, weir_text_bytes(cases[i][0]), WEIR_RECORD_VALUE);
    for (const weir_kernel *const *kernel = weir_kernels(); *kernel; kernel++) {
        void *decoder = weir_json_open(*kernel, schema, schema->child_count, false);
        json_t *outcomes = decode_records(&weir_decoder_json, decoder, schema, &list).outcomes;
        for (size_t i = 0; i < WEIR_LENGTH(cases); i++) {
            const json_t *row = json_array_get(outcomes, i);
            const char *text =
                json_string_value(json_array_get(json_object_get(row, "_rescued"), 0));
            assert_int_equal(json_is_object(row), cases[i][1] != NULL);
            assert_string_equal(text ? text : "", cases[i][1] ? cases[i][1] : "");
        }
        json_decref(outcomes);
        weir_decoder_json.close(decoder);
    }
    record_list_release(&list);
    weir_arena_release(&arena);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(only_exact_widenings_are_safe),
        cmocka_unit_test(changes_are_found_by_name_at_any_depth),
        cmocka_unit_test(ddl_and_yaml_read_back_whatever_the_names),
        cmocka_unit_test(numbers_get_a_type_that_holds_them_all),
        cmocka_unit_test(text_is_a_time_only_if_all_of_it_is),
        cmocka_unit_test(conflicts_are_json_and_empty_fields_are_left_out),
        cmocka_unit_test(no_two_names_differ_only_in_case),
        cmocka_unit_test(many_keys_make_a_map_and_columns_are_limited),
        cmocka_unit_test(every_kernel_rescues_what_no_column_takes),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
