/* Bytes put aside: in memory while they are few, and then in a file that has no name. */
#pragma once

#include "core/env.h"

/* With only `env` and `folder` set, it is empty. The folder is made when it is needed. */
typedef struct {
    const weir_env *env;
    const char *folder;
    char *path; /* that the file had; NULL while there is none */
    int fd;
    int64_t written;  /* the bytes in the file */
    weir_buffer tail; /* those after them */
} weir_spool;

weir_status weir_spool_put(weir_spool *spool, weir_bytes bytes, int64_t *offset, weir_error *err);
/* Appends what one call has put. */
weir_status weir_spool_get(const weir_spool *spool, int64_t offset, size_t size, weir_buffer *out,
                           weir_error *err);
/* Leaves it empty. */
void weir_spool_release(weir_spool *spool);
