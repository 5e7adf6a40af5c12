/* The least `limit` byte strings of each scope, out of any number that are offered. */
#pragma once

#include "core/key_table.h"

/* `bytes` starts with its scope, so sorting brings a scope's entries together. */
typedef struct {
    weir_bytes bytes;
    size_t scope_size;
    size_t row_start; /* for the owner, like `time` */
    int64_t time;
    size_t rank; /* in its scope, from 1, after a trim */
} weir_nominee;

typedef struct {
    size_t limit;
    uint64_t hash_seed;
    weir_buffer kept;       /* what the last trim left, for weir_take_nominee */
    weir_buffer nominees;   /* the same, as weir_nominee */
    weir_key_table cutoffs; /* for each scope that it left full, the weir_bytes of the last */
    weir_buffer added;      /* since then */
    size_t added_count;
    weir_buffer spare;
} weir_shortlist;

void weir_shortlist_init(weir_shortlist *list, size_t limit);
void weir_shortlist_release(weir_shortlist *list);
void weir_shortlist_clear(weir_shortlist *list);

/* Whether everything that starts with these bytes is known to miss the list. */
bool weir_shortlist_excludes(const weir_shortlist *list, weir_bytes start, size_t scope_size);
/* Copies the nominee. Returns whether the list has grown enough to be worth a trim. */
bool weir_shortlist_add(weir_shortlist *list, const weir_nominee *nominee);
/* Leaves only the best, in order, in both `kept` and `nominees`. */
void weir_shortlist_trim(weir_shortlist *list);

weir_nominee weir_take_nominee(weir_bytes *entries);
