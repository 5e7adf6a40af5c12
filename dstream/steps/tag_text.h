/* What hashtags need of Unicode: which characters a tag is made of, and its one spelling. */
#pragma once

#include "core/alloc.h"
#include "core/buffer.h"

enum {
    WEIR_TAG_PART = 1,     /* may be in a tag */
    WEIR_TAG_LETTER = 2,   /* a letter or a mark: a tag needs one */
    WEIR_TAG_UNSTABLE = 4, /* NFC may change it, or join it to what is before it */
    WEIR_TAG_FOLDS = 8,    /* case folding changes it */

    WEIR_TAG_TABLE_SIZE = 0x20000, /* the two planes that hold every living script */
};

typedef struct {
    uint8_t flags;
    uint8_t combining_class;
    uint16_t folded; /* what it folds to, if that is one character that fits; else 0 */
} weir_tag_char;

/* utf8proc's answers for the first WEIR_TAG_TABLE_SIZE characters, so that each is one load. */
const weir_tag_char *weir_tag_table_new(weir_arena *arena);
weir_tag_char weir_tag_char_describe(const weir_tag_char *table, uint32_t code);

static inline weir_tag_char weir_tag_char_of(const weir_tag_char *table, uint32_t code)
{
    return code < WEIR_TAG_TABLE_SIZE ? table[code] : weir_tag_char_describe(table, code);
}

/* One thread's. A zeroed one with a table is ready. */
typedef struct {
    const weir_tag_char *table;
    weir_buffer codes, sorted; /* int32 */
} weir_tag_folder;

/* Appends the tag, which is followed by WEIR_PADDING readable bytes, in NFC and then fully
 * case-folded. Takes linear time. */
void weir_tag_fold(weir_tag_folder *folder, weir_bytes tag, weir_buffer *out);
void weir_tag_folder_release(weir_tag_folder *folder);
