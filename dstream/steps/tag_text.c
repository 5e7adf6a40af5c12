#include "dstream/steps/tag_text.h"

#include "dstream/steps/utf8.h"

#include <assert.h>
#include <utf8proc.h>

enum {
    MAX_EXPANSION = 4, /* characters, from decomposing or folding one */
    MAX_UTF8_SIZE = 4,
    CLASS_COUNT = 256,
};

/* Beside digits, what twitter-text lets join a tag: the underscore, the joiners, and punctuation
 * that stands inside words in Catalan, Hebrew, Tibetan, Japanese and Church Slavonic. */
static const uint16_t joining_punctuation[] = {'_',    0x00b7, 0x05be, 0x05f3, 0x05f4, 0x0f0b,
                                               0x0f0c, 0x200c, 0x200d, 0x3003, 0x301c, 0x309b,
                                               0x309c, 0x30a0, 0x30fb, 0xa67e, 0xff5e};

typedef struct {
    uint16_t first, last;
} code_range;

/* Private-use characters that twitter-text takes for letters. */
static const code_range private_letters[] = {
    {0xf870, 0xf87f}, {0xf882, 0xf882}, {0xf884, 0xf89f}, {0xf8b8, 0xf8b8}, {0xf8c1, 0xf8d6}};

/* The vowels and final consonants of Hangul, which compose by rule and so are in no table. */
static const code_range joining_jamo[] = {{0x1161, 0x1175}, {0x11a8, 0x11c2}};

static size_t expand(uint32_t code, utf8proc_option_t how, int32_t out[MAX_EXPANSION])
{
    utf8proc_ssize_t count = utf8proc_decompose_char((int32_t)code, out, MAX_EXPANSION, how, NULL);
    assert(count >= 1 && count <= MAX_EXPANSION);
    return (size_t)count;
}

static size_t compose(int32_t *codes, size_t count)
{
    return (size_t)utf8proc_normalize_utf32(codes, (utf8proc_ssize_t)count,
                                            UTF8PROC_COMPOSE | UTF8PROC_STABLE);
}

static bool decomposes(const utf8proc_property_t *property)
{
    return property->decomp_seqindex != UINT16_MAX && !property->decomp_type;
}

/* Whether a character that decomposes comes back from that, whatever is before it. */
static bool recomposes(const weir_tag_char *table, uint32_t code)
{
    int32_t parts[MAX_EXPANSION];
    size_t count = expand(code, UTF8PROC_DECOMPOSE, parts);
    if (parts[0] < WEIR_TAG_TABLE_SIZE && table[parts[0]].flags & WEIR_TAG_UNSTABLE)
        return false;
    return compose(parts, count) == 1 && parts[0] == (int32_t)code;
}

weir_tag_char weir_tag_char_describe(const weir_tag_char *table, uint32_t code)
{
    const utf8proc_property_t *property = utf8proc_get_property((int32_t)code);
    weir_tag_char described = {.combining_class = (uint8_t)property->combining_class};
    if (property->category >= UTF8PROC_CATEGORY_LU && property->category <= UTF8PROC_CATEGORY_ME)
        described.flags = WEIR_TAG_PART | WEIR_TAG_LETTER;
    else if (property->category == UTF8PROC_CATEGORY_ND)
        described.flags = WEIR_TAG_PART;
    if (decomposes(property) && !recomposes(table, code))
        described.flags |= WEIR_TAG_UNSTABLE;
    if (property->casefold_seqindex != UINT16_MAX) {
        int32_t folded[MAX_EXPANSION];
        described.flags |= WEIR_TAG_FOLDS;
        if (expand(code, UTF8PROC_CASEFOLD, folded) == 1 && folded[0] <= UINT16_MAX)
            described.folded = (uint16_t)folded[0];
    }
    return described;
}

static void flag_ranges(weir_tag_char *table, const code_range *ranges, size_t count, uint8_t flags)
{
    for (size_t i = 0; i < count; i++)
        for (uint32_t code = ranges[i].first; code <= ranges[i].last; code++)
            table[code].flags |= flags;
}

/* utf8proc does not say which characters may join the one before, but decompositions show it. */
static void flag_joining(weir_tag_char *table)
{
    for (uint32_t code = 0; code < WEIR_TAG_TABLE_SIZE; code++) {
        if (!decomposes(utf8proc_get_property((int32_t)code)))
            continue;
        int32_t parts[MAX_EXPANSION];
        size_t count = expand(code, UTF8PROC_DECOMPOSE, parts);
        for (size_t i = 1; i < count; i++)
            table[parts[i]].flags |= WEIR_TAG_UNSTABLE;
    }
    flag_ranges(table, joining_jamo, WEIR_LENGTH(joining_jamo), WEIR_TAG_UNSTABLE);
}

const weir_tag_char *weir_tag_table_new(weir_arena *arena)
{
    weir_tag_char *table = weir_arena_alloc(arena, WEIR_TAG_TABLE_SIZE, sizeof *table);
    flag_joining(table);
    for (uint32_t code = 0; code < WEIR_TAG_TABLE_SIZE; code++) {
        weir_tag_char described = weir_tag_char_describe(table, code);
        described.flags |= table[code].flags;
        table[code] = described;
    }
    flag_ranges(table, private_letters, WEIR_LENGTH(private_letters),
                WEIR_TAG_PART | WEIR_TAG_LETTER);
    for (size_t i = 0; i < WEIR_LENGTH(joining_punctuation); i++)
        table[joining_punctuation[i]].flags |= WEIR_TAG_PART;
    return table;
}

static void append_code(uint32_t code, weir_buffer *out)
{
    uint8_t *room = weir_buffer_reserve(out, MAX_UTF8_SIZE);
    out->size += (size_t)utf8proc_encode_char((int32_t)code, room);
}

static void append_folded(uint32_t code, weir_tag_char about, weir_buffer *out)
{
    if (!(about.flags & WEIR_TAG_FOLDS) || about.folded) {
        append_code(about.folded ? about.folded : code, out);
        return;
    }
    int32_t folded[MAX_EXPANSION];
    size_t count = expand(code, UTF8PROC_CASEFOLD, folded);
    for (size_t i = 0; i < count; i++)
        append_code((uint32_t)folded[i], out);
}

static uint8_t class_of(const weir_tag_folder *folder, int32_t code)
{
    return weir_tag_char_of(folder->table, (uint32_t)code).combining_class;
}

/* A counting sort. utf8proc's own ordering takes quadratic time on a long run of marks. */
static void sort_marks(weir_tag_folder *folder, int32_t *marks, size_t count)
{
    uint32_t starts[CLASS_COUNT + 1] = {0};
    for (size_t i = 0; i < count; i++)
        starts[class_of(folder, marks[i]) + 1]++;
    for (size_t i = 1; i < CLASS_COUNT; i++)
        starts[i] += starts[i - 1];
    folder->sorted.size = 0;
    int32_t *sorted = weir_buffer_extend(&folder->sorted, count * sizeof *sorted);
    for (size_t i = 0; i < count; i++)
        sorted[starts[class_of(folder, marks[i])]++] = marks[i];
    memcpy(marks, sorted, count * sizeof *sorted);
}

static void order_marks(weir_tag_folder *folder, int32_t *codes, size_t count)
{
    for (size_t start = 0, end; start < count; start = end + 1) {
        bool ordered = true;
        for (end = start; end < count && class_of(folder, codes[end]); end++)
            ordered &=
                end == start || class_of(folder, codes[end - 1]) <= class_of(folder, codes[end]);
        if (!ordered)
            sort_marks(folder, codes + start, end - start);
    }
}

/* NFC never looks back across such a character. */
static bool is_boundary(weir_tag_char about)
{
    return !(about.flags & WEIR_TAG_UNSTABLE) && !about.combining_class;
}

/* Normalises and folds from `at` up to the next boundary, which it returns. */
static const uint8_t *fold_cluster(weir_tag_folder *folder, const uint8_t *at, const uint8_t *end,
                                   weir_buffer *out)
{
    weir_buffer *buffer = &folder->codes;
    buffer->size = 0;
    do {
        int32_t parts[MAX_EXPANSION];
        size_t count = expand(weir_utf8_take(&at), UTF8PROC_DECOMPOSE, parts);
        weir_buffer_append(buffer, parts, count * sizeof *parts);
    } while (at < end && !is_boundary(weir_tag_char_of(folder->table, weir_utf8_at(at))));

    int32_t *codes = WEIR_ITEMS(buffer, int32_t);
    order_marks(folder, codes, WEIR_COUNT(buffer, int32_t));
    size_t count = compose(codes, WEIR_COUNT(buffer, int32_t));
    for (size_t i = 0; i < count; i++)
        append_folded((uint32_t)codes[i], weir_tag_char_of(folder->table, (uint32_t)codes[i]), out);
    return at;
}

void weir_tag_fold(weir_tag_folder *folder, weir_bytes tag, weir_buffer *out)
{
    const uint8_t *end = tag.data + tag.size;
    const uint8_t *cluster = tag.data; /* the last boundary, and the size of `out` there */
    size_t cluster_size = out->size;
    uint8_t last_class = 0;
    for (const uint8_t *next = tag.data; next < end;) {
        const uint8_t *at = next;
        uint32_t code = weir_utf8_take(&next);
        weir_tag_char about = weir_tag_char_of(folder->table, code);
        if (is_boundary(about)) {
            cluster = at;
            cluster_size = out->size;
        } else if (about.flags & WEIR_TAG_UNSTABLE || about.combining_class < last_class) {
            out->size = cluster_size;
            next = fold_cluster(folder, cluster, end, out);
            continue;
        }
        last_class = about.combining_class;
        if (about.flags & WEIR_TAG_FOLDS) {
            append_folded(code, about, out);
        } else {
            memcpy(weir_buffer_reserve(out, MAX_UTF8_SIZE), at, MAX_UTF8_SIZE);
            out->size += (size_t)(next - at);
        }
    }
}

void weir_tag_folder_release(weir_tag_folder *folder)
{
    weir_buffer_release(&folder->codes);
    weir_buffer_release(&folder->sorted);
}
