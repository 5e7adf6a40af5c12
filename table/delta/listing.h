/* The files in `_delta_log`, told apart by their names. */
#pragma once

#include "clients/storage.h"

#define WEIR_DELTA_LOG_FOLDER "_delta_log/"
#define WEIR_DELTA_LAST_CHECKPOINT WEIR_DELTA_LOG_FOLDER "_last_checkpoint"

/* A file whose name starts with a version. */
typedef struct {
    weir_stored_file file;
    int64_t version;
    bool is_commit;
    int64_t part_count; /* of the checkpoint that it is part of; else 0 */
} weir_delta_entry;

/* A zeroed listing is empty. */
typedef struct {
    weir_buffer entries; /* weir_delta_entry, by version */
    int64_t newest;      /* the last version with a commit or a whole checkpoint, or -1 */
    weir_arena arena;
} weir_delta_listing;

/* Lists the versions from `first` on. */
weir_status weir_delta_list(weir_storage *storage, int64_t first, weir_delta_listing *listing,
                            weir_error *err);
void weir_delta_listing_release(weir_delta_listing *listing);

/* A part of the newest checkpoint, up to version `last`, that has all its parts; or NULL. */
const weir_delta_entry *weir_delta_find_checkpoint(const weir_delta_listing *listing, int64_t last);
bool weir_delta_same_checkpoint(const weir_delta_entry *a, const weir_delta_entry *b);

/* The caller frees these. */
char *weir_delta_commit_key(int64_t version);
char *weir_delta_checkpoint_key(int64_t version);
