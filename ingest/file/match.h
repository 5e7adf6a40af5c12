/* Which file on disk is which partition. Names and inodes are reused, and change when a folder is
 * copied, so they only say where to look first: the fingerprint decides. */
#pragma once

#include "ingest/file/file_set.h"

typedef struct {
    weir_file_set *set;
    bool shares;           /* a file may be found more than once */
    weir_listing listing;  /* what the source's path matches */
    weir_found **by_path;  /* the same in order of path, once that is needed */
    weir_buffer unclaimed; /* weir_found *: those that no inode or path led to */
    char *folder;          /* the last that was searched for a file which left the listing */
    weir_listing beside;   /* its files */
} weir_matcher;

/* Lists the source's path. Release the matcher even if this fails. */
weir_status weir_matcher_open(weir_matcher *matcher, weir_file_set *set, weir_watch *watch,
                              weir_error *err);
void weir_matcher_release(weir_matcher *matcher);

/* Each takes the weir_tracked pointers in `missing`, points those that it finds at their files, and
 * leaves the others. The first searches the listing. The second searches each file's last folder,
 * since rotation renames or copies files to names that the source's path may not match. */
weir_status weir_match_listed(weir_matcher *matcher, weir_buffer *missing, weir_error *err);
weir_status weir_match_beside(weir_matcher *matcher, weir_buffer *missing, weir_error *err);

/* The listed file at a path, or NULL. */
weir_found *weir_matcher_at(weir_matcher *matcher, const char *path);

/* Fills in the first bytes of a file's content; `has_head` stays false if the file has left. */
weir_status weir_found_read_head(const weir_file_set *set, weir_found *found, weir_error *err);
/* Whether those are the first bytes of the tracked file, which has some. */
bool weir_found_starts_like(const weir_found *found, const weir_tracked *file);
/* Whether rotation could have named `path` after `original`, as in app.log.1.gz. */
bool weir_path_extends(const char *path, const char *original);
