/* The loop over a block's records. */
#pragma once

#include "codec/json/values_kernel.h"
#include "codec/screen.h"
#include "codec/utf8_kernel.h"

enum {
    PREFETCH_DISTANCE = 2048
};

/* Makes `text` a copy of the record between zeros, and says whether it is UTF-8. */
WEIR_INLINE bool load_record(weir_json_parser *parser, weir_bytes record)
{
    uint8_t *room = weir_buffer_reserve(&parser->copy, 2 * (size_t)WEIR_VEC_BYTES + record.size);
    uint8_t *copy = room + (size_t)2 * WEIR_VEC_BYTES - (uintptr_t)room % WEIR_VEC_BYTES;
    weir_vec seen = {0};
    weir_vec_store(copy - WEIR_VEC_BYTES, seen);
    size_t i = 0;
    for (; record.size - i > WEIR_VEC_BYTES; i += WEIR_VEC_BYTES) {
        __builtin_prefetch(record.data + i + PREFETCH_DISTANCE);
        weir_vec bytes = weir_vec_load(record.data + i);
        weir_vec_store(copy + i, bytes);
        seen |= bytes;
    }
    weir_vec last = weir_vec_keep(weir_vec_load(record.data + i), record.size - i);
    weir_vec_store(copy + i, last);
    weir_vec_store(copy + i + WEIR_VEC_BYTES, (weir_vec){0});
    parser->text = (weir_bytes){copy, record.size};
    return !weir_vec_bits((weir_flags)(seen | last)) || is_utf8_between_zeros(copy, record.size);
}

WEIR_INLINE bool refuse(weir_json_parser *parser, weir_json_fault fault)
{
    parser->fault = fault;
    return false;
}

WEIR_INLINE bool read_text(weir_json_parser *parser, size_t row)
{
    const uint8_t *p = parser->text.data;
    if (WEIR_UNLIKELY(*p != '{')) {
        p = skip_space(memcmp(p, "\xef\xbb\xbf", 3) == 0 ? p + 3 : p);
        if (*p != '{') {
            fail(parser, p, "'{'");
            return refuse(parser, WEIR_JSON_NOT_OBJECT);
        }
    }
    if (!(p = read_object(parser, p, &parser->root.scope, row, 0)))
        return false;
    const uint8_t *end = parser->text.data + parser->text.size;
    if (WEIR_UNLIKELY(p != end) && (p = skip_space(p)) != end) {
        fail(parser, p, "the end of the record");
        return false;
    }
    if (WEIR_UNLIKELY(parser->has_misfit) && weir_json_node_first_misfit(&parser->root))
        return refuse(parser, WEIR_JSON_MISFIT);
    return true;
}

WEIR_INLINE bool read_record(weir_json_parser *parser, weir_bytes record, size_t row)
{
    parser->has_misfit = parser->repaired = false;
    parser->suspect = NULL;
    if (parser->prefix) {
        if (record.size < parser->prefix || record.data[0] != 0)
            return refuse(parser, WEIR_JSON_NOT_FRAMED);
        record = (weir_bytes){record.data + parser->prefix, record.size - parser->prefix};
    }
    return load_record(parser, record) ? read_text(parser, row)
                                       : refuse(parser, WEIR_JSON_NOT_UTF8);
}

static inline void decode_json(weir_json_parser *parser, const uint8_t *bytes,
                               const weir_record *records, size_t count, weir_decoded *out)
{
    for (size_t i = 0; i < count; i++) {
        if (WEIR_UNLIKELY(!weir_record_screen(records, i, out)))
            continue;
        if (WEIR_UNLIKELY(parser->keys.full))
            weir_json_forget_keys(parser);
        weir_bytes record = {bytes + records[i].start, records[i].size};
        if (WEIR_UNLIKELY(!read_record(parser, record, out->rows->length))) {
            weir_json_reject(parser, record, i, out);
            continue;
        }
        weir_record_accept(i, out);
        out->repaired += parser->repaired;
        if (WEIR_UNLIKELY(parser->suspect) && !parser->advised)
            weir_json_advise(parser, out);
    }
}
