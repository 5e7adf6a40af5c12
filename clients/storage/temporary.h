/* A file that is written whole before it gets its real name. Its own name, ".weir-RANDOM.tmp", is
 * one that every table reader skips. Its writer holds a lock on it, by which one that a crash has
 * left is known. */
#pragma once

#include "core/env.h"

typedef struct {
    char *path; /* NULL if there is none */
    int fd;
} weir_temporary;

/* Makes an empty one in `folder`, open for writing. */
weir_status weir_temporary_open(const char *folder, weir_temporary *file, weir_error *err);
/* Closes it and removes its own name. */
void weir_temporary_release(weir_temporary *file);

bool weir_is_temporary_name(const char *name);
/* Removes those that nobody is writing, as far as it is allowed to. */
void weir_temporary_sweep(const char *folder);
