/* A data file being written. It is open only while bytes go into it, so there can be thousands. */
#pragma once

#include "table/table.h"

/* How drafts are made. It outlives them. */
typedef struct {
    const weir_env *env;
    const weir_encoder_type *encoder;
    const void *layout;
    const char *extension;
    const weir_table_type *table_type;
    const char *folder; /* exists */
} weir_draft_recipe;

/* A zeroed draft has no file yet. */
typedef struct {
    void *file; /* the encoder's */
    char *path;
    int64_t size, rows;
} weir_draft;

/* Writes pieces, `rows` rows in all, as one row group. `name` is used the first time: it is unique
 * among all files that the table will ever have. `pool` may be NULL. */
weir_status weir_draft_write(weir_draft *draft, const weir_draft_recipe *recipe, const char *name,
                             const weir_bytes *pieces, size_t count, int64_t rows, weir_pool *pool,
                             weir_error *err);
size_t weir_draft_memory(const weir_draft *draft, const weir_draft_recipe *recipe);

/* Moves the draft to `file`, to lie in `folder` of the table: "" or ending in a slash. The caller
 * sets its partition. The file is not yet synced. */
weir_status weir_draft_finish(weir_draft *draft, const weir_draft_recipe *recipe,
                              const char *folder, weir_data_file *file, weir_error *err);
/* Removes an unfinished file. */
void weir_draft_release(weir_draft *draft, const weir_draft_recipe *recipe);
