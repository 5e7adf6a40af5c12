#include "dstream/dead_letter.h"

#include "core/base64.h"
#include "core/json.h"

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

static void set_cause(json_t *letter, const weir_part *part, uint64_t batch_id, const char *cause)
{
    json_object_set_new(letter, "batch", json_integer((json_int_t)batch_id));
    if (part->role != WEIR_SOURCE)
        json_object_set_new(letter, weir_role_name(part->role), json_string(part->name));
    json_object_set_new(letter, "cause", weir_dead_letter_text(cause));
}

static void write_letter(json_t *letter, weir_buffer *out)
{
    weir_json_dump(letter, out);
    weir_buffer_append_byte(out, '\n');
    json_decref(letter);
}

void weir_dead_letter_write(const weir_part *part, const weir_block *block, size_t record,
                            uint64_t batch_id, const char *cause, weir_buffer *out)
{
    const weir_part *source = part->root;
    const weir_record *kept = &WEIR_ITEMS(&block->records, const weir_record)[record];
    const weir_segment *segment = &WEIR_ITEMS(&block->segments, const weir_segment)[kept->segment];

    json_t *letter = weir_allocated(json_pack("{ss}", "source", source->name));
    source->source_type->locate(weir_partition_name(segment->partition), kept, letter);
    set_cause(letter, part, batch_id, cause);
    if (kept->kind == WEIR_RECORD_TOO_LARGE)
        json_object_set_new(letter, "truncated", json_true());
    set_bytes(letter,
              (weir_bytes){kept->size ? block->bytes.data + kept->start : NULL, kept->size});
    write_letter(letter, out);
}

void weir_dead_letter_write_row(const weir_part *part, weir_bytes row, uint64_t batch_id,
                                const char *cause, weir_buffer *out)
{
    json_t *letter = weir_allocated(json_object());
    set_cause(letter, part, batch_id, cause);
    json_object_set_new(letter, "row", json_stringn((const char *)row.data, row.size));
    write_letter(letter, out);
}
