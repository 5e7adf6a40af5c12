/* The UTF-8 validator against jansson's, and the text decoder. */
#include "codec/kernel.h"
#include "codec/utf8.h"
#include "tests/unit/support/decoding.h"

static void expect_same_verdict(const uint8_t *bytes, size_t size)
{
    json_t *string = json_stringn((const char *)bytes, size);
    weir_bytes text = {bytes, size};
    for (const weir_kernel *const *kernel = weir_kernels(); *kernel; kernel++)
        assert_int_equal((*kernel)->is_utf8(text), string != NULL);
    assert_int_equal(weir_utf8_valid_size(text) == size, string != NULL);
    json_decref(string);
}

static void every_sequence_of_boundary_bytes_is_judged_right(void **state)
{
    (void)state;
    static const uint8_t edges[] = {0x00, 0x7f, 0x80, 0x8f, 0x90, 0x9f, 0xa0, 0xbf,
                                    0xc0, 0xc1, 0xc2, 0xdf, 0xe0, 0xe1, 0xec, 0xed,
                                    0xee, 0xef, 0xf0, 0xf1, 0xf3, 0xf4, 0xf5, 0xff};
    const size_t n = sizeof edges;
    for (size_t i = 0; i < n * n * n * n; i++) {
        uint8_t bytes[] = {edges[i % n], edges[i / n % n], edges[i / n / n % n],
                           edges[i / n / n / n]};
        expect_same_verdict(bytes, sizeof bytes);
    }
}

static void every_place_in_every_length_is_checked(void **state)
{
    (void)state;
    static const char *const pieces[] = {"é",    "日",       "😀",          "\x80", "\xed\xa0\x80",
                                         "\xc3", "\xe6\x97", "\xf0\x9f\x98"};
    for (size_t size = 1; size < 110; size++) {
        uint8_t *bytes = weir_alloc(size, 1);
        for (size_t at = 0; at < size; at++) {
            for (size_t i = 0; i < WEIR_LENGTH(pieces); i++) {
                memset(bytes, 'a', size);
                memcpy(bytes + at, pieces[i], WEIR_MIN(strlen(pieces[i]), size - at));
                expect_same_verdict(bytes, size);
            }
        }
        free(bytes);
    }
    assert_true(weir_utf8_is_valid((weir_bytes){0}));
}

static void a_text_record_is_a_row_if_it_is_utf8(void **state)
{
    (void)state;
    record_list list = {0};
    const char *lines[] = {"\xff", "tea", "", "caf\xc3", "\xa9", "café"};
    for (size_t i = 0; i < WEIR_LENGTH(lines); i++)
        record_list_add(&list, weir_text_bytes(lines[i]), WEIR_RECORD_VALUE);
    record_list_add(&list, (weir_bytes){0}, WEIR_RECORD_TOMBSTONE);
    record_list_add(&list, weir_text_bytes("\xc3"), WEIR_RECORD_TOO_LARGE);
    record_list_add(&list, weir_text_bytes("end"), WEIR_RECORD_VALUE);
    weir_arena arena = {0};
    weir_field *schema = schema_from_ddl(&arena, "v string");
    weir_field_use(schema);
    void *decoder = weir_decoder_text.open(schema, 1);
    decoding result = decode_records(&weir_decoder_text, decoder, schema, &list);
    json_t *expected =
        json_pack("[s{ss}{ss}ss{ss}ns{ss}]", "invalid UTF-8 at byte 1: 0xFF", "v", "tea", "v", "",
                  "invalid UTF-8 at byte 4: 0xC3", "invalid UTF-8 at byte 1: 0xA9", "v", "café",
                  "the record is larger than the limit of 64 MiB", "v", "end");
    assert_true(json_equal(result.outcomes, expected));
    assert_int_equal(result.tombstones, 1);
    json_decref(expected);
    json_decref(result.outcomes);
    weir_decoder_text.close(decoder);
    weir_arena_release(&arena);
    record_list_release(&list);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_sequence_of_boundary_bytes_is_judged_right),
        cmocka_unit_test(every_place_in_every_length_is_checked),
        cmocka_unit_test(a_text_record_is_a_row_if_it_is_utf8),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
