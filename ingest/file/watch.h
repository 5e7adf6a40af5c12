/* Hints from inotify that a folder has changed. They only make weir look sooner: on a network file
 * system, or past the kernel's limits, there are none. */
#pragma once

#include "core/buffer.h"

enum {
    WEIR_WATCH_SLOTS = 4096
};

typedef struct {
    int fd; /* for poll(2); negative if there is none */
} weir_watch;

typedef struct {
    bool names_changed; /* something was made, renamed or deleted */
    bool any_written;
    bool written[WEIR_WATCH_SLOTS]; /* by weir_watch_slot() */
} weir_hints;

weir_watch weir_watch_open(void);
void weir_watch_add(weir_watch *watch, const char *folder);
/* Takes the hints that have come since the last call. Does not wait. */
void weir_watch_take(weir_watch *watch, weir_hints *hints);
void weir_watch_close(weir_watch *watch);

/* Files of the same last name, and a few others, share a slot. */
size_t weir_watch_slot(const char *path);
