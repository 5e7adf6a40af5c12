/* Taking a state folder: its lock, and the version of its format. */
#pragma once

#include "core/env.h"

/* Makes the folder if need be and locks it for as long as `*lock_fd` is open. A folder is new
 * until it is stamped. One that is in use, or of another format, is refused and left as it was. */
weir_status weir_state_folder_take(const weir_env *env, const char *folder, int *lock_fd,
                                   bool *is_new, weir_error *err);
weir_status weir_state_folder_stamp(const weir_env *env, const char *folder, weir_error *err);
