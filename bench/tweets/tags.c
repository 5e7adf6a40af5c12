#include "bench/tweets/tags.h"

#include "core/alloc.h"

#include <math.h>
#include <utf8proc.h>

void tag_table_init(tag_table *table, const word_list *topics, uint32_t count)
{
    *table = (tag_table){topics, count, weir_alloc(count, sizeof(double))};
    double total = 0;
    for (uint32_t rank = 0; rank < count; rank++) {
        total += 1.0 / (rank + 1);
        table->cumulative[rank] = total;
    }
}

void tag_table_release(tag_table *table)
{
    free(table->cumulative);
    *table = (tag_table){0};
}

void tag_table_drift(tag_table *table, int64_t second)
{
    double total = 0;
    for (uint32_t rank = 0; rank < table->count; rank++) {
        tweet_random own = {rank};
        double period = 30 + 270 * random_fraction(&own);
        double turns = (double)second / period + random_fraction(&own);
        /* A flatter head than 1/k, so that many tags can reach the top. */
        total += exp(2 * sin(2 * M_PI * turns)) / (rank + 10);
        table->cumulative[rank] = total;
    }
}

static uint32_t draw_rank(const tag_table *table, tweet_random *random)
{
    double point = random_fraction(random) * table->cumulative[table->count - 1];
    uint32_t low = 0;
    uint32_t high = table->count - 1;
    while (low < high) {
        uint32_t middle = (low + high) / 2;
        if (table->cumulative[middle] <= point)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static void append_capitalised(weir_buffer *out, const char *word, size_t capitals)
{
    for (; *word && capitals; capitals--) {
        int32_t code;
        word += utf8proc_iterate((const uint8_t *)word, -1, &code);
        uint8_t *room = weir_buffer_reserve(out, 4);
        out->size += (size_t)utf8proc_encode_char(utf8proc_toupper(code), room);
    }
    weir_buffer_append_text(out, word);
}

void tag_table_draw(const tag_table *table, tweet_random *random, weir_buffer *out)
{
    uint32_t style = random_below(random, 10);
    size_t capitals = style == 0 ? SIZE_MAX : style % 2;
    uint32_t base = table->topics->count;
    uint32_t rank = draw_rank(table, random);

    append_capitalised(out, table->topics->items[rank % base], capitals);
    if (rank < base)
        return;
    uint32_t rest = rank / base - 1;
    append_capitalised(out, table->topics->items[(rest + rank % base + 1) % base], capitals);
    if (rest >= base)
        weir_buffer_printf(out, "%u", rest / base);
}
