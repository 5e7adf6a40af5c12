#include "codec/json/keys.h"

#include "core/alloc.h"

enum {
    SPARE_KEYS = 2048,
    SPELLINGS_PER_FIELD = 2, /* as an object's first key, and after a comma and a space */
    TYPICAL_KEY_SIZE = sizeof(weir_json_key) + 24,
};

void weir_json_keys_init(weir_json_keys *keys, size_t field_count)
{
    size_t capacity = SPARE_KEYS + SPELLINGS_PER_FIELD * field_count;
    size_t slot_count = 1;
    while (slot_count < 3 * capacity)
        slot_count *= 2;
    *keys = (weir_json_keys){.none = weir_alloc(1, sizeof(weir_json_key) + WEIR_PADDING),
                             .slots = weir_alloc(slot_count, sizeof(weir_json_key *)),
                             .slot_mask = slot_count - 1,
                             .pool = weir_alloc(capacity * TYPICAL_KEY_SIZE + WEIR_PADDING, 1),
                             .pool_size = capacity * TYPICAL_KEY_SIZE};
    *keys->none = (weir_json_key){.next = keys->none, .first = keys->none, .mask = UINT64_MAX};
}

void weir_json_keys_release(weir_json_keys *keys)
{
    free(keys->none);
    free(keys->slots);
    free(keys->pool);
}

void weir_json_keys_clear(weir_json_keys *keys)
{
    memset(keys->slots, 0, (keys->slot_mask + 1) * sizeof(weir_json_key *));
    keys->pool_used = 0;
    keys->full = false;
}

weir_json_key *weir_json_keys_add(weir_json_keys *keys, weir_json_key **slot, weir_json_key *scope,
                                  weir_bytes text, struct weir_json_node *member)
{
    size_t size = sizeof(weir_json_key) + (text.size + 7) / 8 * 8;
    if (slot && size > keys->pool_size - keys->pool_used)
        keys->full = true;
    if (!slot || keys->full) {
        keys->none->member = member;
        return keys->none;
    }
    weir_json_key *key = (weir_json_key *)(void *)(keys->pool + keys->pool_used);
    keys->pool_used += size;
    *key = (weir_json_key){
        .next = keys->none,
        .first = keys->none,
        .scope = scope,
        .member = member,
        .size = text.size,
        .mask = text.size > WEIR_JSON_MAX_SHORT_KEY ? UINT64_MAX : (UINT64_C(1) << text.size) - 1};
    memcpy(key + 1, text.data, text.size);
    return *slot = key;
}
