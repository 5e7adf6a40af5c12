/* What tweets are made of. Every word is in NFC and lower case, and lower-casing its capitals gives
 * what case folding gives, so that a peer with only `lower` can reach weir's answer. */
#pragma once

#include <stdint.h>

typedef struct {
    const char *const *items;
    uint32_t count;
} word_list;

typedef struct {
    word_list topics; /* what tags are made of */
    word_list prose;
    word_list languages;
} vocabulary;

extern const vocabulary english_vocabulary;
extern const vocabulary world_vocabulary;
extern const word_list emoji_list;
extern const word_list name_list;
