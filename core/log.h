/* Messages on standard error, and the progress line that stays below them. Any thread may call. */
#pragma once

#include "core/error.h"

#include <stdint.h>

void weir_log_info(const char *format, ...) WEIR_PRINTF(1, 2);
void weir_log_warning(const char *format, ...) WEIR_PRINTF(1, 2);
void weir_log_error(const char *format, ...) WEIR_PRINTF(1, 2);

/* Draws the progress line over the last one; "" removes it. Only for a terminal. */
void weir_log_progress(const char *line);

/* Brackets other output to the terminal, so that it does not run into the progress line. Returns a
 * count of such turns, messages included, by which a caller can tell that none came between. */
uint64_t weir_terminal_acquire(void);
void weir_terminal_release(void);
