/* The keys that records have had, in the schema or not, and which came after which. A key that is
 * guessed right is validated and looked up by one comparison. Guesses never change a result. */
#pragma once

#include "core/buffer.h"

/* One spelling of a key in one place: its bytes from after the comma or brace up to the value,
 * white space and colon included. They follow this struct in memory. */
typedef struct weir_json_key {
    struct weir_json_key *next;    /* the key that last came after it; always of the same scope */
    struct weir_json_key *first;   /* the key that last came first in an object in its value */
    struct weir_json_key *scope;   /* the key, or the schema's struct, that it is inside */
    struct weir_json_node *member; /* NULL if its value is skipped */
    size_t size;
    /* A bit for each of its bytes. No comparison can satisfy this for a key that is not short. */
    uint64_t mask;
} weir_json_key;

/* Of a fixed size. When it is full, keys are looked up the slow way until it is cleared. */
typedef struct {
    /* Matches no input, and its `next` and `first` are itself. It stands for "no guess", and for a
     * key that is not kept. */
    weir_json_key *none;
    weir_json_key **slots;
    size_t slot_mask;
    uint8_t *pool;
    size_t pool_used, pool_size;
    bool full;
} weir_json_keys;

enum {
    WEIR_JSON_MAX_SHORT_KEY = 32,
    WEIR_JSON_MAX_KEPT_KEY = 256,
    WEIR_JSON_MAX_PROBES = 16, /* so that keys made to collide cost no more than unknown ones */
};

/* Makes room for a schema of `field_count` fields and a few thousand other keys. */
void weir_json_keys_init(weir_json_keys *keys, size_t field_count);
void weir_json_keys_release(weir_json_keys *keys);
void weir_json_keys_clear(weir_json_keys *keys);
/* Keeps a key in an empty slot. With a NULL slot or no room, returns `none` with `member` set. */
weir_json_key *weir_json_keys_add(weir_json_keys *keys, weir_json_key **slot, weir_json_key *scope,
                                  weir_bytes text, struct weir_json_node *member);

static inline const uint8_t *weir_json_key_text(const weir_json_key *key)
{
    return (const uint8_t *)(key + 1);
}

/* Reads up to 8 bytes past the end. */
static inline size_t weir_json_key_hash(const weir_json_key *scope, weir_bytes text)
{
    const uint64_t odd = UINT64_C(0x9e3779b97f4a7c15);
    uint64_t hash = (uintptr_t)scope * odd, word;
    for (; text.size > sizeof word; text.data += sizeof word, text.size -= sizeof word) {
        memcpy(&word, text.data, sizeof word);
        hash = (hash ^ word) * odd;
        hash ^= hash >> 32;
    }
    memcpy(&word, text.data, sizeof word);
    hash = (hash ^ (word & UINT64_MAX >> (64 - 8 * text.size))) * odd;
    return (hash ^ hash >> 32) * odd >> 32;
}
