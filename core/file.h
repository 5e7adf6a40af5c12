/* Whole writes and durable files. Errors name the path and the cause. */
#pragma once

#include "core/env.h"

weir_status weir_file_write(const weir_env *env, int fd, const char *path, weir_bytes bytes,
                            weir_error *err);
/* Syncs a file or a folder. */
weir_status weir_file_sync(const weir_env *env, const char *path, weir_error *err);
/* Appends the file to `out`; one of more than `max_size` bytes is an error. */
weir_status weir_file_read(const char *path, size_t max_size, weir_buffer *out, weir_error *err);
/* After a crash, the file is absent or as it was, or else whole. */
weir_status weir_file_replace(const weir_env *env, const char *path, weir_bytes bytes,
                              weir_error *err);
/* Makes the folder and its parents, durably and for the owner alone: they will hold records. */
weir_status weir_folder_make(const weir_env *env, const char *path, weir_error *err);
