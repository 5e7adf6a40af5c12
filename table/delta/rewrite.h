/* Copies the rows of several data files into one, under a schema for the table. */
#pragma once

#include "table/delta/compaction.h"
#include "table/delta/selection.h"

typedef struct weir_rewriter weir_rewriter;

/* `schema` is the snapshot's, or a wider one. The log's snapshot must not change while it is open.
 * One that is set is closed even if this fails. */
weir_status weir_rewriter_open(const weir_compaction *compaction, weir_field *schema,
                               weir_rewriter **rewriter, weir_error *err);
void weir_rewriter_close(weir_rewriter *rewriter);

/* A file that cannot be read exactly is refused, with a warning, and taken out of the merge.
 * `*output` stays zeroed if fewer than two are left. */
weir_status weir_rewrite(weir_rewriter *rewriter, weir_merge *merge, const char *name,
                         weir_data_file *output, weir_error *err);
/* Copies one file, and fails if it cannot be read exactly. */
weir_status weir_rewrite_one(weir_rewriter *rewriter, const weir_small_file *file, const char *name,
                             weir_data_file *output, weir_error *err);
