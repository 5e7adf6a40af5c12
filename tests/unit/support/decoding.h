/* Runs a decoder on records, and gives what came of each as a jansson value. */
#pragma once

#include "codec/decoder.h"
#include "tests/unit/support/check.h"

#include <jansson.h>

typedef struct {
    weir_buffer bytes, records;
    uint64_t seed;
} record_list;

/* Puts bytes before and after the record that would change its meaning if they were read. */
void record_list_add(record_list *list, weir_bytes value, weir_record_kind kind);
weir_bytes record_list_get(const record_list *list, size_t index);
void record_list_release(record_list *list);

typedef struct {
    /* For each record: an object for a row, a string for a reject's cause, null for a tombstone.
     * Times are integers, a decimal is its unscaled digits as text, binary is hexadecimal, a map is
     * a list of {key, value}, and json is a list that holds its text. */
    json_t *outcomes;
    size_t tombstones, repaired, warnings;
    char advice[256];
} decoding;

/* Also checks the lengths of all columns. The caller frees `outcomes`. */
decoding decode_records(const weir_decoder_type *type, void *decoder, const weir_field *schema,
                        const record_list *list);

/* From DDL columns, none of them used yet. */
weir_field *schema_from_ddl(weir_arena *arena, const char *ddl);
