/* The encodings, against decoders that follow the format a bit at a time; pieces and summaries. */
#include "codec/parquet/dictionary.h"
#include "codec/parquet/rle.h"
#include "codec/parquet/values.h"
#include "core/wire.h"
#include "tests/unit/support/decoding.h"

#include <inttypes.h>

static uint64_t bits_at(const uint8_t *bytes, size_t index, unsigned width)
{
    uint64_t value = 0;
    for (size_t i = 0, bit = index * width; i < width; i++, bit++)
        value |= (uint64_t)(bytes[bit / 8] >> bit % 8 & 1) << i;
    return value;
}

static void expect_hybrid(const weir_buffer *encoded, unsigned width, const weir_buffer *values)
{
    const uint32_t *expected = WEIR_ITEMS(values, const uint32_t);
    size_t total = WEIR_COUNT(values, uint32_t);
    weir_bytes in = weir_buffer_bytes(encoded);
    for (size_t at = 0; at < total;) {
        uint64_t header = weir_take_varint(&in);
        bool is_packed = header & 1;
        size_t count = is_packed ? header / 2 * 8 : header / 2;
        const uint8_t *bytes = weir_take(&in, is_packed ? count / 8 * width : (width + 7) / 8);
        assert_true(count > 0 && at + count < total + (is_packed ? 8 : 1));
        for (size_t i = 0; i < count && at < total; i++)
            assert_int_equal(bits_at(bytes, is_packed ? i : 0, width), expected[at++]);
    }
    assert_int_equal(in.size, 0);
}

static void runs_and_packed_values_decode_at_every_width(void **state)
{
    (void)state;
    uint64_t seed = 1;
    weir_buffer out = {0};
    weir_buffer values = {0};
    weir_rle_writer writer = {.out = &out};
    for (unsigned round = 0; round < 3200; round++) {
        writer.width = 1 + round % 32;
        out.size = values.size = 0;
        uint64_t longest = 1 + random_below(&seed, 60);
        for (uint64_t runs = random_below(&seed, 30); runs; runs--) {
            uint32_t value = (uint32_t)(random_next(&seed) >> (64 - writer.width));
            size_t count = random_below(&seed, 2) ? 1 : random_below(&seed, longest);
            weir_rle_add(&writer, value, count);
            while (count--)
                *WEIR_PUSH(&values, uint32_t) = value;
        }
        weir_rle_finish(&writer);
        expect_hybrid(&out, writer.width, &values);
        out.size = 0;
        weir_rle_encode(WEIR_ITEMS(&values, uint32_t), WEIR_COUNT(&values, uint32_t), writer.width,
                        &out);
        expect_hybrid(&out, writer.width, &values);
    }
    weir_buffer_release(&writer.held);
    weir_buffer_release(&values);
    weir_buffer_release(&out);
}

static void a_lone_value_among_nulls_is_a_run_of_its_own(void **state)
{
    (void)state;
    weir_buffer out = {0};
    weir_rle_writer writer = {.out = &out, .width = 2};
    weir_rle_add(&writer, 1, 50);
    weir_rle_add(&writer, 3, 1);
    weir_rle_add(&writer, 1, 1000000);
    weir_rle_finish(&writer);
    const uint8_t expected[] = {100, 1, 2, 3, 0x80, 0x89, 0x7a, 1};
    assert_int_equal(out.size, sizeof expected);
    assert_memory_equal(out.data, expected, sizeof expected);
    weir_buffer_release(&writer.held);
    weir_buffer_release(&out);
}

static uint64_t take_zigzag(weir_bytes *in)
{
    uint64_t value = weir_take_varint(in);
    return value >> 1 ^ -(value & 1);
}

/* The caller frees them. */
static int64_t *take_deltas(weir_bytes *in, unsigned type_bits, size_t count)
{
    size_t block = weir_take_varint(in);
    size_t miniblocks = weir_take_varint(in);
    size_t each = block / miniblocks;
    assert_true(block % 128 == 0 && each % 32 == 0);
    assert_int_equal(weir_take_varint(in), count);
    int64_t *values = weir_alloc(count, sizeof *values);
    uint64_t last = take_zigzag(in);
    values[0] = (int64_t)last;
    for (size_t at = 1; at < count;) {
        uint64_t least = take_zigzag(in);
        assert_true(type_bits == 64 || (int64_t)least == (int32_t)least);
        const uint8_t *widths = weir_take(in, miniblocks);
        for (size_t m = 0; m < miniblocks && at < count; m++) {
            assert_true(widths[m] <= type_bits);
            const uint8_t *bytes = weir_take(in, each / 8 * widths[m]);
            for (size_t i = 0; i < each && at < count; i++) {
                last += least + bits_at(bytes, i, widths[m]);
                values[at++] = type_bits == 32 ? (int32_t)last : (int64_t)last;
            }
        }
    }
    return values;
}

static void deltas_decode_at_every_width_and_wrap_around(void **state)
{
    (void)state;
    uint64_t seed = 2;
    weir_buffer out = {0};
    weir_buffer values = {0};
    for (unsigned round = 0; round < 2560; round++) {
        unsigned type_bits = round % 2 ? 32 : 64;
        weir_parquet_node leaf = {.type = round % 2 ? WEIR_PARQUET_INT32 : WEIR_PARQUET_INT64};
        size_t count = round / 2 % 300;
        out.size = values.size = 0;
        uint64_t last = (UINT64_C(1) << (type_bits - 1)) - random_below(&seed, 100);
        uint64_t shift = random_below(&seed, 64);
        for (size_t i = 0; i < count; i++) {
            last += random_next(&seed) >> shift;
            *WEIR_PUSH(&values, int64_t) = type_bits == 32 ? (int32_t)last : (int64_t)last;
        }
        weir_parquet_encode(&leaf, WEIR_PARQUET_DELTA_BINARY_PACKED, &values, &out);
        weir_bytes in = weir_buffer_bytes(&out);
        int64_t *decoded = take_deltas(&in, type_bits, count);
        assert_int_equal(in.size, 0);
        for (size_t i = 0; i < count; i++)
            assert_int_equal(decoded[i], WEIR_ITEMS(&values, int64_t)[i]);
        free(decoded);
    }
    weir_buffer_release(&values);
    weir_buffer_release(&out);
}

static void expect_strings(weir_bytes in, bool has_prefixes, const weir_buffer *values)
{
    size_t count = WEIR_COUNT(values, weir_bytes);
    int64_t *prefixes = has_prefixes ? take_deltas(&in, 32, count) : NULL;
    int64_t *lengths = take_deltas(&in, 32, count);
    weir_buffer value = {0};
    for (size_t i = 0; i < count; i++) {
        size_t kept = prefixes ? (size_t)prefixes[i] : 0;
        assert_true(kept <= value.size);
        value.size = kept;
        weir_buffer_append(&value, weir_take(&in, (size_t)lengths[i]), (size_t)lengths[i]);
        assert_true(weir_bytes_equal(weir_buffer_bytes(&value), WEIR_ITEMS(values, weir_bytes)[i]));
    }
    assert_int_equal(in.size, 0);
    weir_buffer_release(&value);
    free(lengths);
    free(prefixes);
}

static void byte_array_deltas_decode(void **state)
{
    (void)state;
    uint64_t seed = 3;
    uint8_t text[1000 + WEIR_PADDING];
    for (size_t i = 0; i < sizeof text; i++)
        text[i] = random_below(&seed, 12) == 0;
    weir_parquet_node leaf = {.type = WEIR_PARQUET_BYTE_ARRAY};
    weir_buffer out = {0};
    weir_buffer values = {0};
    size_t start = 0;
    for (size_t count = 0; count < 300; count++) {
        for (int has_prefixes = 0; has_prefixes < 2; has_prefixes++) {
            out.size = 0;
            weir_parquet_encode(&leaf,
                                has_prefixes ? WEIR_PARQUET_DELTA_BYTE_ARRAY
                                             : WEIR_PARQUET_DELTA_LENGTH_BYTE_ARRAY,
                                &values, &out);
            expect_strings(weir_buffer_bytes(&out), has_prefixes, &values);
        }
        size_t size = random_below(&seed, 30);
        *WEIR_PUSH(&values, weir_bytes) = (weir_bytes){text + start, size};
        start = (start + (random_below(&seed, 3) ? size : 1)) % 900;
    }
    weir_buffer_release(&values);
    weir_buffer_release(&out);
}

/* Rows on their way into the encoder. */
typedef struct {
    weir_arena arena;
    const void *layout;
    weir_column *rows;
    weir_buffer piece;
} table;

static table table_new(const char *ddl)
{
    table made = {0};
    weir_field *schema = schema_from_ddl(&made.arena, ddl);
    weir_file_shape shape = {.columns = schema->children,
                             .column_count = schema->child_count,
                             .compression = WEIR_SNAPPY};
    const char *extension;
    weir_error err;
    expect_ok(weir_encoder_parquet.lay_out(&shape, &made.arena, &made.layout, &extension, &err),
              &err);
    made.rows = weir_column_new(schema);
    return made;
}

static weir_bytes cut_piece(table *from)
{
    from->rows->length = from->rows->children[0]->length;
    weir_rows rows = weir_column_rows(from->rows);
    void *scratch = weir_encoder_parquet.scratch_new(from->layout);
    from->piece.size = 0;
    weir_encoder_parquet.shred(from->layout, scratch, &rows, NULL, rows.count, &from->piece);
    weir_encoder_parquet.scratch_free(scratch);
    weir_column_truncate(from->rows, 0);
    return weir_buffer_bytes(&from->piece);
}

static void table_release(table *ended)
{
    weir_column_free(ended->rows);
    weir_buffer_release(&ended->piece);
    weir_arena_release(&ended->arena);
}

static void a_dictionary_is_kept_only_where_it_pays(void **state)
{
    (void)state;
    static const struct {
        uint64_t distinct;
        bool pays;
    } cases[] = {{1, true}, {3000, true}, {30000, true}, {1000000, false}};
    enum {
        COUNT = 100000
    };
    table numbers = table_new("n bigint");
    const weir_parquet_layout *layout = numbers.layout;
    weir_parquet_dictionary dictionary = {0};
    for (size_t i = 0; i < WEIR_LENGTH(cases); i++) {
        uint64_t seed = i;
        for (size_t row = 0; row < COUNT; row++)
            weir_column_append_int64(numbers.rows->children[0],
                                     (int64_t)random_below(&seed, cases[i].distinct));
        weir_bytes piece = cut_piece(&numbers);
        weir_parquet_stream *streams = weir_parquet_streams_new(layout, &piece, 1);
        assert_int_equal(weir_parquet_dictionary_build(&dictionary, layout->leaves[0], &streams[1],
                                                       COUNT * sizeof(int64_t)),
                         cases[i].pays);
        assert_true(dictionary.entry_count <= (cases[i].pays ? cases[i].distinct : COUNT / 10));
        seed = i;
        WEIR_FOR_EACH (uint32_t, index, &dictionary.indexes)
            assert_int_equal(WEIR_ITEMS(&dictionary.entries, int64_t)[*index],
                             random_below(&seed, cases[i].distinct));
        weir_parquet_streams_free(layout, streams);
    }
    weir_parquet_dictionary_release(&dictionary);
    table_release(&numbers);
}

static void nulls_take_no_room_in_a_piece(void **state)
{
    (void)state;
    table wide = table_new("a int, b struct<c:string,d:array<double>>, e map<int,date>");
    weir_column_append_nulls(wide.rows, 100000);
    assert_int_equal(cut_piece(&wide).size, 3);
    table_release(&wide);
}

static void describe_leaf(void *context, const weir_leaf_summary *leaf)
{
    const weir_column *bounds = leaf->bounds;
    weir_buffer_printf(context, "%s %" PRId64, leaf->field->name, leaf->null_count);
    for (size_t i = 0; bounds && i < bounds->length; i++) {
        if (leaf->field->type == WEIR_STRING) {
            weir_bytes text = weir_column_bytes(bounds, i);
            weir_buffer_printf(context, " %.*s", (int)text.size, (const char *)text.data);
        } else if (weir_type_is_float(leaf->field->type)) {
            weir_buffer_printf(context, " %g", weir_column_real(bounds, i));
        } else {
            weir_buffer_printf(context, " %g", (double)weir_column_wide(bounds, i));
        }
    }
    weir_buffer_append_text(context, "; ");
}

static void a_summary_spans_row_groups_and_leaves_out_lists(void **state)
{
    (void)state;
    table rows = table_new("t tinyint, l array<int>, s struct<text:string>, f float, nan double, "
                           "d decimal(30,0), none int, past_the_limit int");
    void *file = weir_encoder_parquet.file_new(rows.layout);
    weir_buffer out = {0};
    for (int i = 0; i < 3; i++) {
        weir_column **columns = rows.rows->children;
        weir_column_append_fixed(columns[0], &(int8_t){(int8_t)(5 - 50 * i)}, 1);
        weir_column_append_bytes(columns[2]->children[0], weir_text_bytes(&"bca"[i]));
        columns[2]->length++;
        weir_column_append_fixed(columns[3], &(float){-1.5F * (float)i}, 4);
        weir_column_append_fixed(columns[4], &(double){i == 1 ? __builtin_nan("") : 1}, 8);
        weir_column_append_fixed(columns[5], &(weir_int128){(weir_int128)1e25 * (i - 1)}, 16);
        weir_column_append_nulls(rows.rows, 2); /* which fills each column up to two rows */
        weir_bytes piece = cut_piece(&rows);
        weir_encoder_parquet.file_write(file, &piece, 1, NULL, &out);
    }
    weir_encoder_parquet.file_finish(file, &out);
    out.size = 0;
    weir_encoder_parquet.file_summarize(file, 6, describe_leaf, &out);
    assert_string_equal(weir_buffer_text(&out),
                        "t 3 -95 5; text 3 a ca; f 3 -3 0; nan 3; d 3 -1e+25 1e+25; none 6; ");
    weir_encoder_parquet.file_free(file);
    weir_buffer_release(&out);
    table_release(&rows);
}

static void a_pool_changes_no_byte(void **state)
{
    (void)state;
    table rows = table_new("a bigint, b bigint, c bigint, none struct<x:int,y:string>, z bigint");
    uint64_t seed = 4;
    for (size_t i = 0; i < 5000; i++) {
        weir_column **columns = rows.rows->children;
        weir_column_append_int64(columns[0], (int64_t)i);
        weir_column_append_nulls(columns[1], 1);
        weir_column_append_int64(columns[2], (int64_t)random_below(&seed, 9));
        weir_column_append_nulls(columns[3], 1);
        weir_column_append_int64(columns[4], (int64_t)random_next(&seed));
    }
    weir_bytes piece = cut_piece(&rows);
    weir_pool *pools[] = {NULL, weir_pool_new(3)};
    weir_buffer outs[2] = {0};
    for (size_t i = 0; i < 2; i++) {
        void *file = weir_encoder_parquet.file_new(rows.layout);
        weir_encoder_parquet.file_write(file, (weir_bytes[]){piece, piece}, 2, pools[i], &outs[i]);
        weir_encoder_parquet.file_write(file, &piece, 1, pools[i], &outs[i]);
        weir_encoder_parquet.file_finish(file, &outs[i]);
        weir_encoder_parquet.file_free(file);
    }
    assert_int_equal(outs[0].size, outs[1].size);
    assert_memory_equal(outs[0].data, outs[1].data, outs[0].size);
    weir_pool_free(pools[1]);
    weir_buffer_release(&outs[0]);
    weir_buffer_release(&outs[1]);
    table_release(&rows);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(runs_and_packed_values_decode_at_every_width),
        cmocka_unit_test(a_lone_value_among_nulls_is_a_run_of_its_own),
        cmocka_unit_test(deltas_decode_at_every_width_and_wrap_around),
        cmocka_unit_test(byte_array_deltas_decode),
        cmocka_unit_test(a_dictionary_is_kept_only_where_it_pays),
        cmocka_unit_test(nulls_take_no_room_in_a_piece),
        cmocka_unit_test(a_summary_spans_row_groups_and_leaves_out_lists),
        cmocka_unit_test(a_pool_changes_no_byte),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
