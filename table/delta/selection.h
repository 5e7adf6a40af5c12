/* Which small files to merge.
 *
 * A merged file is one tier above the highest of its inputs, and its name says which. While a
 * partition is being written, only files of one tier are merged, at least ten or enough for a whole
 * file. So each rewrite makes a row's file ten times as large, and 1,440 commits take three. Sizes
 * alone would not do: those of tiny files are mostly their footers'. */
#pragma once

#include "table/delta/snapshot.h"

typedef struct {
    const char *key;
    int64_t size;
    int64_t time; /* when it was written */
    int tier;
    json_t *partition; /* the snapshot's */
} weir_small_file;

/* Files of one partition, oldest first, that are to become one. */
typedef struct {
    weir_small_file *files;
    size_t count;
} weir_merge;

typedef struct {
    int64_t target_size;
    int64_t now;
    bool is_thorough;      /* merge all that can be, whatever it costs */
    const json_t *refused; /* an object whose keys are the files to leave alone */
} weir_selection_rules;

/* Appends weir_merge items, as many as one commit should take, in the order of their keys. Their
 * files live in the arena. */
void weir_select_merges(const weir_delta_snapshot *snapshot, const weir_selection_rules *rules,
                        weir_arena *arena, weir_buffer *merges);

/* The name, without extension, of the file that a merge makes. `id` is unique. */
char *weir_merge_name(const weir_merge *merge, const char *id, weir_arena *arena);
