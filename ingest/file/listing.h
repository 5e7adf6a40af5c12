/* The files that a path stands for, at one moment. */
#pragma once

#include "ingest/file/place.h"
#include "ingest/file/plan.h"
#include "ingest/file/watch.h"

#include <sys/stat.h>

typedef struct {
    char *path;
    weir_file_stamp stamp;
    uint64_t device;
    uint64_t folder; /* its inode */
    int64_t changed; /* when it was last written or renamed, in microseconds */

    /* For whoever matches the files with partitions. */
    bool claimed;
    bool has_head, compressed;
    weir_buffer head;
    uint64_t head_hash, head_size; /* which outlast `head` */
} weir_found;

/* Regular files in order of inode, each once however many links it has. Zeroed, it is empty. */
typedef struct {
    weir_buffer files; /* weir_found */
} weir_listing;

/* Lists what the plan's path matches, and has `watch`, if not NULL, watch the folders on the way.
 */
weir_status weir_listing_make(weir_listing *listing, const weir_file_plan *plan, weir_watch *watch,
                              weir_error *err);
/* Lists every file that lies directly in a folder, as far as it can be read. */
void weir_listing_make_flat(weir_listing *listing, const char *folder);
void weir_listing_release(weir_listing *listing);

static inline weir_found *weir_listing_begin(const weir_listing *listing)
{
    return WEIR_ITEMS(&listing->files, weir_found);
}

static inline size_t weir_listing_count(const weir_listing *listing)
{
    return WEIR_COUNT(&listing->files, weir_found);
}

/* The index of the first file whose inode is not less. */
size_t weir_listing_seek(const weir_listing *listing, uint64_t inode);

bool weir_path_is_pattern(const weir_file_plan *plan);
/* The part of a path before its last name, which the caller frees: "" or ending with a slash. */
char *weir_folder_of(const char *path);
/* stat(2), for which "" is the working folder. */
bool weir_path_stat(const char *path, struct stat *info);
weir_file_stamp weir_stamp_of(const struct stat *info);
