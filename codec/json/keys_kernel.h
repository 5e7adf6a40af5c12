/* Reading a key: by the guess, else by the hash table, else by the schema's names. */
#pragma once

#include "codec/json/tokens_kernel.h"

WEIR_INLINE bool is_short_key_at(const weir_json_key *key, const uint8_t *p)
{
    uint64_t same = 0;
    for (size_t i = 0; i < WEIR_JSON_MAX_SHORT_KEY; i += WEIR_VEC_BYTES)
        same |= weir_vec_bits(weir_vec_load(p + i) == weir_vec_load(weir_json_key_text(key) + i))
                << i;
    return !(key->mask & ~same);
}

static bool is_long_key_at(const weir_json_parser *parser, const weir_json_key *key,
                           const uint8_t *p)
{
    return key->size <= (size_t)(parser->text.data + parser->text.size - p) &&
           memcmp(p, weir_json_key_text(key), key->size) == 0;
}

WEIR_INLINE bool is_key_at(const weir_json_parser *parser, const weir_json_key *key,
                           const uint8_t *p)
{
    return WEIR_LIKELY(is_short_key_at(key, p)) ||
           (key->size > WEIR_JSON_MAX_SHORT_KEY && is_long_key_at(parser, key, p));
}

/* From after a comma or brace to the start of the value. */
WEIR_INLINE const uint8_t *skip_key(weir_json_parser *parser, const uint8_t *p)
{
    p = skip_space(p);
    if (*p != '"')
        return fail(parser, p, "a key in double quotes");
    if (!(p = skip_string(parser, p)))
        return NULL;
    p = skip_space(p);
    return *p == ':' ? skip_space(p + 1) : fail(parser, p, "':'");
}

/* The key's slot, or an empty one for it, or NULL if it cannot be kept. */
WEIR_INLINE weir_json_key **find_slot(weir_json_parser *parser, const weir_json_key *scope,
                                      weir_bytes text)
{
    weir_json_keys *keys = &parser->keys;
    if (text.size > WEIR_JSON_MAX_KEPT_KEY || scope == keys->none)
        return NULL;
    size_t hash = weir_json_key_hash(scope, text);
    for (size_t i = 0; i < WEIR_JSON_MAX_PROBES; i++) {
        weir_json_key **slot = &keys->slots[(hash + i) & keys->slot_mask];
        const weir_json_key *key = *slot;
        if (!key ||
            (key->scope == scope && key->size == text.size && is_key_at(parser, key, text.data)))
            return slot;
    }
    return NULL;
}

static weir_json_node *find_member(weir_json_parser *parser, const weir_json_key *scope,
                                   const uint8_t *p)
{
    if (!scope->member || scope != &scope->member->scope)
        return NULL;
    bool repaired = parser->repaired;
    read_string(parser, skip_space(p));
    parser->repaired = repaired;
    weir_json_node *member =
        weir_json_node_member(scope->member, weir_buffer_bytes(&parser->scratch));
    return parser->rescued && (!member || member == parser->rescued) ? &parser->unseen : member;
}

typedef struct {
    weir_json_key *key;
    const uint8_t *value; /* NULL after a fault */
} found_key;

/* Reads a key that `*guess` is not, and makes it the guess. */
__attribute__((noinline)) static found_key learn_key(weir_json_parser *parser, const uint8_t *p,
                                                     weir_json_key *scope, weir_json_key **guess)
{
    const uint8_t *value = skip_key(parser, p);
    if (!value)
        return (found_key){0};
    weir_json_keys *keys = &parser->keys;
    weir_bytes text = {p, (size_t)(value - p)};
    weir_json_key **slot = find_slot(parser, scope, text);
    weir_json_key *key =
        slot && *slot ? *slot
                      : weir_json_keys_add(keys, slot, scope, text, find_member(parser, scope, p));
    if (guess != &keys->none->next)
        *guess = key;
    return (found_key){key, value};
}

WEIR_INLINE found_key read_key(weir_json_parser *parser, const uint8_t *p, weir_json_key *scope,
                               weir_json_key **guess)
{
    weir_json_key *key = *guess;
    return is_key_at(parser, key, p) ? (found_key){key, p + key->size}
                                     : learn_key(parser, p, scope, guess);
}
