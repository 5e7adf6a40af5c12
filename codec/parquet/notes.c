/*   note:  encoding  size  uncompressed size  dictionary size  page count  page...  [their total]
 *   page:  size  rows  entries  values  state  [least  greatest]
 *   bound: size << 1 | is exact  bytes
 *
 * Numbers are varints. One page is its own total. */
#include "codec/parquet/notes.h"

#include "core/wire.h"

static void put_bound(const weir_parquet_bound *bound, weir_buffer *out)
{
    weir_put_varint(out, (uint64_t)bound->size << 1 | bound->is_exact);
    weir_buffer_append(out, bound->bytes, bound->size);
}

static void take_bound(weir_bytes *in, weir_parquet_bound *bound)
{
    uint64_t head = weir_take_varint(in);
    bound->size = (uint8_t)(head >> 1);
    bound->is_exact = head & 1;
    weir_take_into(in, bound->bytes, bound->size);
}

static void put_page(const weir_parquet_page *page, weir_buffer *out)
{
    weir_put_varint(out, page->size);
    weir_put_varint(out, page->row_count);
    weir_put_varint(out, page->entry_count);
    weir_put_varint(out, page->value_count);
    weir_put_varint(out, page->bounds.state);
    if (page->bounds.state == WEIR_PARQUET_BOUNDED) {
        put_bound(&page->bounds.least, out);
        put_bound(&page->bounds.greatest, out);
    }
}

weir_parquet_page weir_parquet_take_page(weir_bytes *pages)
{
    weir_parquet_page page = {.size = weir_take_varint(pages)};
    page.row_count = weir_take_varint(pages);
    page.entry_count = weir_take_varint(pages);
    page.value_count = weir_take_varint(pages);
    page.bounds.state = weir_take_varint(pages);
    if (page.bounds.state == WEIR_PARQUET_BOUNDED) {
        take_bound(pages, &page.bounds.least);
        take_bound(pages, &page.bounds.greatest);
    }
    return page;
}

void weir_parquet_note_chunk(const weir_parquet_node *leaf, const weir_parquet_chunk *chunk,
                             const weir_buffer *pages, weir_buffer *notes)
{
    size_t page_count = WEIR_COUNT(pages, weir_parquet_page);
    weir_put_varint(notes, chunk->encoding);
    weir_put_varint(notes, chunk->size);
    weir_put_varint(notes, chunk->uncompressed_size);
    weir_put_varint(notes, chunk->dictionary_size);
    weir_put_varint(notes, page_count);
    weir_parquet_page total = {0};
    WEIR_FOR_EACH (const weir_parquet_page, page, pages) {
        put_page(page, notes);
        total.size += page->size;
        total.row_count += page->row_count;
        total.entry_count += page->entry_count;
        total.value_count += page->value_count;
        weir_parquet_bounds_merge(leaf, &total.bounds, &page->bounds);
    }
    if (page_count > 1)
        put_page(&total, notes);
}

weir_parquet_note weir_parquet_take_note(weir_bytes *notes)
{
    weir_parquet_note note = {.chunk.encoding = (weir_parquet_encoding)weir_take_varint(notes)};
    note.chunk.size = weir_take_varint(notes);
    note.chunk.uncompressed_size = weir_take_varint(notes);
    note.chunk.dictionary_size = weir_take_varint(notes);
    note.page_count = weir_take_varint(notes);
    note.pages = *notes;
    for (size_t i = 0; i < note.page_count + (note.page_count > 1); i++)
        note.total = weir_parquet_take_page(notes);
    return note;
}
