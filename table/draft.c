#include "table/draft.h"

#include "core/file.h"

#include <unistd.h>

/* No reader's pattern for data files matches it. */
static const char draft_suffix[] = ".draft";

static weir_status append(weir_draft *draft, const weir_draft_recipe *recipe, weir_buffer *bytes,
                          weir_error *err)
{
    int64_t expected_size = draft->size + (int64_t)bytes->size;
    weir_status status =
        weir_file_append(recipe->env, draft->path, weir_buffer_bytes(bytes), &draft->size, err);
    weir_buffer_release(bytes);
    /* Another process may have taken it for a crash's leftover. */
    if (status == WEIR_OK && draft->size != expected_size)
        return weir_fail(err, WEIR_ERR_IO, "%s was deleted or changed while it was being written",
                         draft->path);
    return status;
}

weir_status weir_draft_write(weir_draft *draft, const weir_draft_recipe *recipe, const char *name,
                             const weir_bytes *pieces, size_t count, int64_t rows, weir_pool *pool,
                             weir_error *err)
{
    if (!draft->file) {
        draft->file = recipe->encoder->file_new(recipe->layout);
        draft->path = weir_format("%s/%s%s", recipe->folder, name, draft_suffix);
    }
    weir_buffer bytes = {0};
    recipe->encoder->file_write(draft->file, pieces, count, pool, &bytes);
    draft->rows += rows;
    return append(draft, recipe, &bytes, err);
}

size_t weir_draft_memory(const weir_draft *draft, const weir_draft_recipe *recipe)
{
    return draft->file && recipe->encoder->file_memory ? recipe->encoder->file_memory(draft->file)
                                                       : 0;
}

weir_status weir_draft_finish(weir_draft *draft, const weir_draft_recipe *recipe,
                              const char *folder, weir_data_file *file, weir_error *err)
{
    const weir_encoder_type *encoder = recipe->encoder;
    if (encoder->file_finish) {
        weir_buffer bytes = {0};
        encoder->file_finish(draft->file, &bytes);
        WEIR_TRY(append(draft, recipe, &bytes, err));
    }
    const char *name = strrchr(draft->path, '/') + 1;
    int name_size = (int)(strlen(name) - strlen(draft_suffix));
    *file =
        (weir_data_file){.draft = draft->path,
                         .key = weir_format("%s%.*s%s", folder, name_size, name, recipe->extension),
                         .size = draft->size,
                         .rows = draft->rows};
    if (recipe->table_type->summarize)
        file->statistics = recipe->table_type->summarize(encoder, draft->file, draft->rows);
    encoder->file_free(draft->file);
    *draft = (weir_draft){0};
    return WEIR_OK;
}

void weir_draft_release(weir_draft *draft, const weir_draft_recipe *recipe)
{
    if (draft->file) {
        recipe->encoder->file_free(draft->file);
        unlink(draft->path);
    }
    free(draft->path);
    *draft = (weir_draft){0};
}
