#include "ingest/file/watch.h"

#include <sys/inotify.h>
#include <unistd.h>
#include <xxhash.h>

weir_watch weir_watch_open(void)
{
    return (weir_watch){.fd = inotify_init1(IN_NONBLOCK | IN_CLOEXEC)};
}

void weir_watch_add(weir_watch *watch, const char *folder)
{
    inotify_add_watch(watch->fd, folder,
                      IN_MODIFY | IN_CREATE | IN_DELETE | IN_MOVE | IN_MOVE_SELF);
}

size_t weir_watch_slot(const char *path)
{
    const char *name = basename(path);
    return XXH3_64bits(name, strlen(name)) % WEIR_WATCH_SLOTS;
}

void weir_watch_take(weir_watch *watch, weir_hints *hints)
{
    _Alignas(struct inotify_event) char events[64 << 10];
    *hints = (weir_hints){0};
    ssize_t size = read(watch->fd, events, sizeof events);
    for (ssize_t at = 0; at < size;) {
        const struct inotify_event *event = (const void *)(events + at);
        if ((event->mask & IN_MODIFY) && event->len)
            hints->any_written = hints->written[weir_watch_slot(event->name)] = true;
        else
            hints->names_changed = true;
        at += (ssize_t)(sizeof *event + event->len);
    }
}

void weir_watch_close(weir_watch *watch)
{
    if (watch->fd >= 0)
        close(watch->fd);
}
