#include "codec/json/map.h"

#include "core/key_table.h"

static weir_bytes key_bytes(const weir_column *keys, size_t row)
{
    return keys->width ? (weir_bytes){keys->values.data + row * keys->width, keys->width}
                       : weir_column_bytes(keys, row);
}

size_t weir_json_merge_entries(const weir_column *keys, weir_json_entry *entries, size_t count,
                               weir_buffer *scratch)
{
    size_t slot_count = 4;
    while (slot_count < 2 * count)
        slot_count *= 2;
    scratch->size = 0;
    /* Each holds an entry's index plus one. Clearing a weir_key_table would cost every map as much
     * as the largest so far. */
    uint32_t *slots = weir_buffer_extend(scratch, slot_count * sizeof *slots);
    memset(slots, 0, scratch->size);

    size_t first_row = keys->length - count, distinct = 0;
    for (size_t i = 0; i < count; i++) {
        weir_bytes key = key_bytes(keys, first_row + i);
        /* An address for a seed keeps input from choosing collisions. */
        size_t slot = weir_hash(key, (uintptr_t)slots) & (slot_count - 1);
        while (slots[slot] && !weir_bytes_equal(key, key_bytes(keys, first_row + slots[slot] - 1)))
            slot = (slot + 1) & (slot_count - 1);
        if (slots[slot]) {
            entries[slots[slot] - 1].value = entries[i].value;
            entries[slots[slot] - 1].end = entries[i].end;
            entries[i].key = NULL;
        } else {
            slots[slot] = (uint32_t)i + 1;
        }
    }
    for (size_t i = 0; i < count; i++)
        if (entries[i].key)
            entries[distinct++] = entries[i];
    return distinct;
}
