#include "codec/decoder.h"
#include "codec/kernel.h"
#include "codec/screen.h"
#include "codec/utf8.h"

typedef struct {
    const weir_kernel *kernel;
    weir_buffer cause;
} text_decoder;

static void *text_open(const weir_field *schema, size_t column_count)
{
    (void)schema;
    (void)column_count;
    text_decoder *decoder = weir_alloc(1, sizeof *decoder);
    decoder->kernel = weir_kernels()[0];
    return decoder;
}

static void text_decode(void *state, const uint8_t *bytes, const weir_record *records, size_t count,
                        weir_decoded *out)
{
    text_decoder *decoder = state;
    weir_column *column = out->rows->children[0];
    size_t invalid = decoder->kernel->count_utf8(bytes, records, count);
    for (size_t i = 0; i < count; i++) {
        if (i > invalid)
            invalid = i + decoder->kernel->count_utf8(bytes, records + i, count - i);
        if (!weir_record_screen(records, i, out))
            continue;
        weir_bytes text = {bytes + records[i].start, records[i].size};
        if (i == invalid) {
            decoder->cause.size = 0;
            weir_utf8_explain(text, 0, &decoder->cause);
            out->reject(out->context, i, weir_buffer_text(&decoder->cause));
            continue;
        }
        if (column)
            weir_column_append_bytes(column, text);
        weir_record_accept(i, out);
    }
}

static void text_close(void *state)
{
    text_decoder *decoder = state;
    weir_buffer_release(&decoder->cause);
    free(decoder);
}

const weir_decoder_type weir_decoder_text = {
    .open = text_open, .decode = text_decode, .close = text_close};
