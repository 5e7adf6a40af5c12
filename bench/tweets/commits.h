/* Shows the commits of a Delta table in a local folder, as a reader sees them. */
#pragma once

#include <stdint.h>

typedef struct {
    const char *table;
    int64_t next_version;
    int64_t rows; /* appended so far */
} commit_watch;

/* Prints a line for each commit since the last call. */
void commit_watch_print(commit_watch *watch);
