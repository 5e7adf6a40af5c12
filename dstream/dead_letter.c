#include "dstream/dead_letter.h"

#include "core/base64.h"

json_t *weir_dead_letter_text(const char *raw)
{
    json_t *text = json_string(raw);
    if (text)
        return text;
    char *plain = weir_strdup(raw);
    for (char *c = plain; *c; c++)
        if ((unsigned char)*c >= 0x80)
            *c = '?';
    text = json_string(plain);
    free(plain);
    return text;
}

static void set_bytes(json_t *letter, weir_bytes value)
{
    json_t *text = json_stringn(value.size ? (const char *)value.data : "", value.size);
    if (text) {
        json_object_set_new(letter, "record", text);
        return;
    }
    weir_buffer encoded = {0};
    weir_base64_encode(value, &encoded);
    json_object_set_new(letter, "record_base64", json_string(weir_buffer_text(&encoded)));
    weir_buffer_release(&encoded);
}

static int append_json(const char *text, size_t size, void *out)
{
    weir_buffer_append(out, text, size);
    return 0;
}

void weir_dead_letter_write(const weir_part *part, const weir_block *block, size_t record,
                            uint64_t batch_id, const char *cause, weir_buffer *out)
{
    const weir_part *source = part->root;
    const weir_record *kept = &WEIR_ITEMS(&block->records, const weir_record)[record];
    const weir_segment *segment = &WEIR_ITEMS(&block->segments, const weir_segment)[kept->segment];

    json_t *letter = weir_allocated(json_pack("{ss}", "source", source->name));
    source->source_type->locate(weir_partition_name(segment->partition), kept, letter);
    json_object_set_new(letter, "batch", json_integer((json_int_t)batch_id));
    if (part != source)
        json_object_set_new(letter, "step", json_string(part->name));
    json_object_set_new(letter, "cause", weir_dead_letter_text(cause));
    if (kept->kind == WEIR_RECORD_TOO_LARGE)
        json_object_set_new(letter, "truncated", json_true());
    set_bytes(letter,
              (weir_bytes){kept->size ? block->bytes.data + kept->start : NULL, kept->size});
    json_dump_callback(letter, append_json, out, JSON_COMPACT);
    weir_buffer_append_byte(out, '\n');
    json_decref(letter);
}
