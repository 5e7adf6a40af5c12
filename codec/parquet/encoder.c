/*   magic  row groups  footer */
#include "codec/parquet/footer.h"
#include "codec/parquet/piece.h"
#include "codec/parquet/row_group.h"

enum {
    /* Tiny rows take more memory to encode than their pieces do, and readers share out row groups
     * among their threads. A group may exceed this by one piece. */
    MAX_GROUP_ROWS = 1 << 20
};

static void *file_new(const void *layout)
{
    weir_parquet_file *file = weir_alloc(1, sizeof *file);
    file->layout = layout;
    return file;
}

static void begin(weir_parquet_file *file, weir_buffer *out)
{
    if (file->size)
        return;
    weir_buffer_append_text(out, WEIR_PARQUET_MAGIC);
    file->size = strlen(WEIR_PARQUET_MAGIC);
}

static void file_write(void *untyped, const weir_bytes *pieces, size_t count, weir_pool *pool,
                       weir_buffer *out)
{
    weir_parquet_file *file = untyped;
    begin(file, out);
    size_t start = out->size;
    size_t rows_left = 0;
    for (size_t i = 0; i < count; i++)
        rows_left += weir_parquet_piece_rows(pieces[i]);
    while (rows_left) {
        size_t groups_left = (rows_left + MAX_GROUP_ROWS - 1) / MAX_GROUP_ROWS;
        size_t rows = 0;
        size_t taken = 0;
        while (rows < rows_left / groups_left)
            rows += weir_parquet_piece_rows(pieces[taken++]);
        weir_parquet_write_row_group(file->layout, pieces, taken, pool, out, &file->notes);
        file->group_count++;
        file->row_count += rows;
        rows_left -= rows;
        pieces += taken;
    }
    file->size += out->size - start;
}

static size_t file_memory(const void *untyped)
{
    const weir_parquet_file *file = untyped;
    return sizeof *file + file->notes.capacity + WEIR_PADDING;
}

static void file_finish(void *file, weir_buffer *out)
{
    begin(file, out);
    weir_parquet_write_footer(file, out);
}

typedef struct {
    size_t null_count;
    weir_parquet_bounds bounds;
} leaf_total;

static void visit_leaf(const weir_parquet_node *leaf, const leaf_total *total,
                       void (*visit)(void *context, const weir_leaf_summary *leaf), void *context)
{
    weir_column *bounds = NULL;
    if (total->bounds.state == WEIR_PARQUET_BOUNDED) {
        bounds = weir_column_new(leaf->field);
        weir_parquet_bound_append(leaf, &total->bounds.least, bounds);
        weir_parquet_bound_append(leaf, &total->bounds.greatest, bounds);
    }
    visit(context, &(weir_leaf_summary){leaf->field, (int64_t)total->null_count, bounds});
    weir_column_free(bounds);
}

static void file_summarize(const void *untyped, size_t max_leaves,
                           void (*visit)(void *context, const weir_leaf_summary *leaf),
                           void *context)
{
    const weir_parquet_file *file = untyped;
    const weir_parquet_layout *layout = file->layout;
    leaf_total *totals = weir_alloc(layout->leaf_count, sizeof *totals);
    weir_bytes notes = weir_buffer_bytes(&file->notes);
    for (size_t i = 0; notes.size; i = (i + 1) % layout->leaf_count) {
        weir_parquet_page chunk = weir_parquet_take_note(&notes).total;
        totals[i].null_count += chunk.entry_count - chunk.value_count;
        weir_parquet_bounds_merge(layout->leaves[i], &totals[i].bounds, &chunk.bounds);
    }
    for (size_t i = 0; i < layout->leaf_count && max_leaves; i++) {
        if (layout->leaves[i]->repetition)
            continue;
        visit_leaf(layout->leaves[i], &totals[i], visit, context);
        max_leaves--;
    }
    free(totals);
}

static void file_free(void *untyped)
{
    weir_parquet_file *file = untyped;
    weir_buffer_release(&file->notes);
    free(file);
}

const weir_encoder_type weir_encoder_parquet = {
    .lay_out = weir_parquet_lay_out,
    .scratch_new = weir_parquet_shredder_new,
    .scratch_free = weir_parquet_shredder_free,
    .shred = weir_parquet_shred,
    .file_new = file_new,
    .file_write = file_write,
    .file_memory = file_memory,
    .file_finish = file_finish,
    .file_summarize = file_summarize,
    .file_free = file_free,
};
