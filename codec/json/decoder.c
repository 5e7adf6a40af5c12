#include "codec/decoder.h"

#include "codec/json/rescue.h"

enum {
    MAX_IDLE_BUFFER = 1 << 20 /* so that one huge record does not keep its memory */
};

__extension__ const weir_json_splats weir_json_splat = {
    .quote = {[0 ... 31] = '"'},
    .backslash = {[0 ... 31] = '\\'},
    .space = {[0 ... 31] = ' '},
    .zero_to_least = {[0 ... 31] = '0' + 0x80},
    .moved_nine = {[0 ... 31] = 9 + 0x80},
};

void weir_json_forget_keys(weir_json_parser *parser)
{
    weir_json_keys_clear(&parser->keys);
    weir_json_node_forget_keys(&parser->root, parser->keys.none);
    weir_json_node_forget_keys(&parser->unseen, parser->keys.none);
}

void *weir_json_open(const weir_kernel *kernel, const weir_field *schema, size_t column_count,
                     bool framed)
{
    weir_json_parser *parser = weir_alloc(1, sizeof *parser);
    parser->kernel = kernel;
    parser->prefix = framed ? WEIR_JSON_FRAME_SIZE : 0;
    parser->c_locale = weir_allocated(newlocale(LC_ALL_MASK, "C", (locale_t)0));
    weir_json_keys_init(&parser->keys, weir_json_node_init(&parser->root, schema, column_count));
    weir_json_rescue_init(parser);
    weir_json_forget_keys(parser);
    return parser;
}

static void *open_plain(const weir_field *schema, size_t column_count)
{
    return weir_json_open(weir_kernels()[0], schema, column_count, false);
}

static void *open_framed(const weir_field *schema, size_t column_count)
{
    return weir_json_open(weir_kernels()[0], schema, column_count, true);
}

static void release_if_large(weir_buffer *buffer)
{
    if (buffer->capacity > MAX_IDLE_BUFFER)
        weir_buffer_release(buffer);
}

static void json_decode(void *decoder, const uint8_t *bytes, const weir_record *records,
                        size_t count, weir_decoded *out)
{
    weir_json_parser *parser = decoder;
    weir_json_node_bind(&parser->root, out->rows);
    parser->kernel->decode_json(parser, bytes, records, count, out);
    weir_json_node_finish(&parser->root, out->rows->length);
    if (parser->copy.capacity > MAX_IDLE_BUFFER)
        weir_json_release_items(parser);
    release_if_large(&parser->marks);
    release_if_large(&parser->copy);
    release_if_large(&parser->scratch);
}

static void json_close(void *decoder)
{
    weir_json_parser *parser = decoder;
    weir_json_node_release(&parser->root);
    weir_json_keys_release(&parser->keys);
    weir_json_release_items(parser);
    weir_buffer_release(&parser->marks);
    freelocale(parser->c_locale);
    weir_buffer_release(&parser->copy);
    weir_buffer_release(&parser->scratch);
    free(parser);
}

const weir_decoder_type weir_decoder_json = {
    .open = open_plain, .decode = json_decode, .close = json_close};
const weir_decoder_type weir_decoder_confluent_json = {
    .open = open_framed, .decode = json_decode, .close = json_close};
