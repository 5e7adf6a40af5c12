/* One row for each hashtag, by twitter-text's rules.
 *
 * A tag is a hash sign and a run of letters, marks, digits and joining punctuation that holds a
 * letter or a mark. Before the sign comes no such character and no `&`; after the run comes no
 * other sign and no `://`; and the sign is not inside a URL. */
#include "dstream/steps/repeat.h"
#include "dstream/steps/steps.h"
#include "dstream/steps/tag_text.h"
#include "dstream/steps/url.h"
#include "dstream/steps/utf8.h"

enum {
    WIDE_SIGN = 0xff03,
    WIDE_SIGN_FIRST_BYTE = 0xef,
    TEXT_STYLE = 0xfe0e, /* these two are marks, but end an emoji rather than a word */
    EMOJI_STYLE = 0xfe0f,
    KEYCAP = 0x20e3,
};

typedef struct {
    weir_cut_plan cut;

    const weir_tag_char *table;
} hashtags_plan;

typedef struct {
    weir_repeater *repeater;
    weir_column *tags;
    weir_tag_folder folder;

    /* Places in the column being read. Those left by an earlier text are before this one's. */
    weir_span text;
    const uint8_t *run_end; /* of the last sign's run, if that held a letter */
    const uint8_t *tag_end; /* of the last tag */
    weir_url_finder urls;   /* of the last text that needed one */
} hashtags_scratch;

static const weir_option options[] = {
    {.name = "column",
     .type = WEIR_OPT_TEXT,
     .offset = offsetof(hashtags_plan, cut.column),
     .required = true,
     .help = "The string to look in."},
    {.name = "as",
     .type = WEIR_OPT_TEXT,
     .offset = offsetof(hashtags_plan, cut.as),
     .preset = "tag",
     .help = "The column for the tags. It replaces an input column of that name."},
    {0},
};

static weir_status hashtags_bind(void *plan_, weir_binding *binding, weir_error *err)
{
    hashtags_plan *plan = plan_;
    plan->table = weir_tag_table_new(binding->arena);
    return weir_cut_bind(&plan->cut, binding, err);
}

static void *hashtags_scratch_new(const void *plan_)
{
    const hashtags_plan *plan = plan_;
    hashtags_scratch *scratch = weir_alloc(1, sizeof *scratch);
    scratch->repeater = weir_repeater_new(plan->cut.to->parent);
    scratch->tags = weir_repeater_column(scratch->repeater, plan->cut.to);
    scratch->folder.table = plan->table;
    return scratch;
}

static void hashtags_scratch_free(void *scratch_)
{
    hashtags_scratch *scratch = scratch_;
    weir_repeater_free(scratch->repeater);
    weir_tag_folder_release(&scratch->folder);
    free(scratch);
}

/* These two return `end` if there is none. */
static const uint8_t *find_byte(const uint8_t *at, const uint8_t *end, uint8_t byte)
{
    const uint8_t *found = memchr(at, byte, (size_t)(end - at));
    return found ? found : end;
}

static const uint8_t *find_wide_sign(const uint8_t *at, const uint8_t *end)
{
    while ((at = find_byte(at, end, WIDE_SIGN_FIRST_BYTE)) < end && weir_utf8_at(at) != WIDE_SIGN)
        at++;
    return at;
}

static bool can_start_tag(const hashtags_scratch *scratch, const uint8_t *sign)
{
    uint32_t before = weir_utf8_before(sign);
    if (before == TEXT_STYLE || before == EMOJI_STYLE)
        return sign != scratch->run_end;
    return before != '&' &&
           !(weir_tag_char_of(scratch->folder.table, before).flags & WEIR_TAG_PART);
}

/* Of a tag and a URL that overlap, the one that starts first wins. */
static bool is_in_url(hashtags_scratch *scratch, const uint8_t *sign)
{
    if (scratch->urls.text.start != scratch->text.start)
        scratch->urls = weir_url_finder_make(scratch->text);
    const uint8_t *url = weir_url_around(&scratch->urls, sign);
    return url && url >= scratch->tag_end;
}

static bool can_end_tag(const uint8_t *at, const uint8_t *end)
{
    if (at == end)
        return true;
    if (*at == ':')
        return end - at < 3 || at[1] != '/' || at[2] != '/';
    return *at != '#' && (*at != WIDE_SIGN_FIRST_BYTE || weir_utf8_at(at) != WIDE_SIGN);
}

/* The compiler turns these into whatever vectors the target always has. */
typedef uint8_t byte_vector __attribute__((vector_size(16)));
typedef uint64_t word_vector __attribute__((vector_size(16)));

/* The index of the first lane that is set, or the number of lanes. */
static size_t first_set(byte_vector lanes)
{
    word_vector words = (word_vector)lanes;
    /* With no branch: which half a tag ends in cannot be predicted. */
    size_t low = (size_t)__builtin_ctzll(words[0] | UINT64_C(1) << 63) / 8 + !words[0];
    size_t high = (size_t)__builtin_ctzll(words[1] | UINT64_C(1) << 63) / 8 + !words[1];
    return low + (high & -(size_t)!words[0]);
}

/* Appends the ASCII that a run starts with, in lower case, and returns where that ends. */
static const uint8_t *take_ascii(const uint8_t *at, const uint8_t *end, bool *has_letter,
                                 weir_buffer *out)
{
    for (size_t size = sizeof(byte_vector); size == sizeof(byte_vector); at += size) {
        byte_vector bytes;
        memcpy(&bytes, at, sizeof bytes);
        byte_vector letters = (byte_vector)((bytes | 0x20) - 'a' < 26);
        byte_vector others = (byte_vector)((bytes - '0' < 10) | (bytes == '_'));
        size = WEIR_MIN(first_set(~(letters | others)), (size_t)(end - at));
        *has_letter |= first_set(letters) < size;
        bytes |= letters & 0x20;
        memcpy(weir_buffer_reserve(out, sizeof bytes), &bytes, sizeof bytes);
        out->size += size;
    }
    return at;
}

/* Appends the run that follows a sign, folded. Returns its end, or NULL if it is no tag's. */
static const uint8_t *take_run(hashtags_scratch *scratch, const uint8_t *start, weir_buffer *out)
{
    const uint8_t *end = scratch->text.end;
    size_t size_before = out->size;
    bool has_letter = false;
    const uint8_t *ascii_end = take_ascii(start, end, &has_letter, out);
    if (ascii_end == end || *ascii_end < 0x80)
        return has_letter ? ascii_end : NULL;
    if (weir_utf8_at(start) == EMOJI_STYLE || weir_utf8_at(start) == KEYCAP)
        return NULL;

    const uint8_t *at = ascii_end;
    unsigned seen = has_letter ? WEIR_TAG_LETTER : 0;
    for (const uint8_t *next = at; at < end; at = next) {
        unsigned flags = weir_tag_char_of(scratch->folder.table, weir_utf8_take(&next)).flags;
        if (!(flags & WEIR_TAG_PART))
            break;
        seen |= flags;
    }
    if (at > ascii_end) {
        out->size = size_before;
        weir_tag_fold(&scratch->folder, (weir_bytes){start, (size_t)(at - start)}, out);
    }
    return seen & WEIR_TAG_LETTER ? at : NULL;
}

/* Returns whether the sign starts a tag. Either way it may have appended to `out`. */
static bool take_tag(hashtags_scratch *scratch, const uint8_t *sign, weir_buffer *out)
{
    bool starts_word = sign == scratch->text.start || sign[-1] == ' ';
    if (!starts_word && !can_start_tag(scratch, sign))
        return false;
    const uint8_t *end = take_run(scratch, sign + (*sign == '#' ? 1 : strlen("＃")), out);
    if (!end)
        return false;
    scratch->run_end = end;
    if (!can_end_tag(end, scratch->text.end) || (!starts_word && is_in_url(scratch, sign)))
        return false;
    scratch->tag_end = end;
    return true;
}

/* Signs are sought in the bytes of all rows at once, so a row with none costs next to nothing. */
static weir_status hashtags_apply(const void *plan_, void *scratch_, const weir_rows *rows,
                                  const weir_call *call, weir_error *err)
{
    const hashtags_plan *plan = plan_;
    hashtags_scratch *scratch = scratch_;
    const weir_column *texts = weir_rows_column(rows, plan->cut.from);
    const uint8_t *bytes = texts->values.data;
    const uint8_t *end = bytes + weir_column_offset(texts, rows->count);
    weir_buffer *out = &scratch->tags->values;
    scratch->run_end = scratch->tag_end = bytes;
    scratch->urls.text.start = NULL;
    weir_repeater_start(scratch->repeater, rows, call);

    const uint8_t *plain = find_byte(bytes, end, '#');
    const uint8_t *wide = find_wide_sign(bytes, end);
    size_t row = 0;
    for (const uint8_t *sign; (sign = WEIR_MIN(plain, wide)) < end;) {
        if (sign == plain)
            plain = find_byte(sign + 1, end, '#');
        else
            wide = find_wide_sign(sign + 1, end);
        while (bytes + weir_column_offset(texts, row + 1) <= sign)
            row++;
        scratch->text = (weir_span){bytes + weir_column_offset(texts, row),
                                    bytes + weir_column_offset(texts, row + 1)};
        size_t size_before = out->size;
        if (take_tag(scratch, sign, out)) {
            weir_column_end_bytes(scratch->tags);
            WEIR_TRY(weir_repeater_add(scratch->repeater, row, out->size - size_before, err));
        } else {
            out->size = size_before;
        }
    }
    return weir_repeater_flush(scratch->repeater, err);
}

const weir_operator_type weir_step_hashtags = {
    .part = {.name = "hashtags",
             .help = "Gives a row for each hashtag in a string, with the input's columns. Tags "
                     "follow twitter-text's rules, and come in NFC, case-folded, without the `#`.",
             .options = options,
             .plan_size = sizeof(hashtags_plan),
             .bind = hashtags_bind},
    .scratch_new = hashtags_scratch_new,
    .scratch_free = hashtags_scratch_free,
    .apply = hashtags_apply,
};
