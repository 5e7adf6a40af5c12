/* A storage for one test. Texts that these return last as long as it does. */
#pragma once

#include "clients/storage.h"

typedef struct {
    char *folder; /* temporary; a local storage is its "table", which does not exist yet */
    weir_storage *storage;
    weir_arena arena;
    weir_error err;
    size_t draft_count;
} storing;

/* Under `remote`, an s3:// location, or else on disk. */
storing *storing_new(const weir_env *env, const char *remote);
int storing_tear_down(void **state);

void store_text(storing *t, const char *key, const char *text);
/* NULL if there is no such key. */
const char *stored_text(storing *t, const char *key);
/* The listing, as "KEY|KEY|". */
const char *stored_keys(storing *t, const char *folder, const char *after);
/* Returns the path of a new local file. */
const char *make_draft(storing *t, weir_bytes bytes);
size_t count_entries(const char *folder);
