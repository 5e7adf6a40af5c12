/* Merges a table's small files, and changes no row. Safe beside any other writer. */
#pragma once

#include "table/delta/log.h"

#include <stdatomic.h>

/* The folder of a table in which compactions keep their intents. */
#define WEIR_COMPACTION_FOLDER "_weir/compaction"

/* All of it outlives the compaction. */
typedef struct {
    const weir_env *env;
    weir_storage *storage;
    weir_delta_log *log;
    const char *scratch_folder; /* local; for a local table, on its file system */
    int64_t target_file_size;
    weir_compression compression;
    int64_t memory;           /* the most to use; a narrow table takes about 100 MB */
    bool is_thorough;         /* merge all that can be, not only what is worth it yet */
    const atomic_bool *stops; /* optional; once it is set, the work fails early */
    json_t *refused;          /* an object that gains a key for each file that cannot be read */
} weir_compaction;

/* What one commit did. */
typedef struct {
    int64_t version;
    int64_t files_removed, bytes_removed;
    int64_t files_added, bytes_added;
    int64_t rows;
} weir_compaction_result;

/* Makes at most one commit. `*is_done` is set if there was nothing to merge. `files_added` is 0 if
 * there was no commit. After a failure, call weir_compaction_tidy. */
weir_status weir_compact(const weir_compaction *compaction, weir_compaction_result *result,
                         bool *is_done, weir_error *err);

/* Deletes what compactions that failed or crashed have left in the table. */
weir_status weir_compaction_tidy(const weir_compaction *compaction, weir_error *err);
