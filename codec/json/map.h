/* Finds the keys that repeat in an object that is read as a map. */
#pragma once

#include "core/column.h"

/* Where a member's key and value start in the record, and where the value ends. */
typedef struct {
    const uint8_t *key, *value, *end;
    size_t name_row;
} weir_json_entry;

/* Leaves one entry for each distinct key, in the place of its first and with the value of its last,
 * and returns how many there are. The entries' keys are the last `count` rows of `keys`. */
size_t weir_json_merge_entries(const weir_column *keys, weir_json_entry *entries, size_t count,
                               weir_buffer *scratch);
