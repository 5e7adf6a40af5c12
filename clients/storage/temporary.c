#include "clients/storage/temporary.h"

#include "core/alloc.h"

#include <dirent.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <inttypes.h>
#include <sys/file.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <unistd.h>

weir_status weir_temporary_open(const char *folder, weir_temporary *file, weir_error *err)
{
    for (;;) {
        uint64_t random;
        if (getrandom(&random, sizeof random, 0) != sizeof random)
            return weir_fail_errno(err, "cannot get random bytes");
        char *path = weir_format("%s/.weir-%016" PRIx64 ".tmp", folder, random);
        int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
        if (fd < 0) {
            weir_status status = weir_fail_errno(err, "cannot create a file in %s", folder);
            free(path);
            return status;
        }
        *file = (weir_temporary){path, fd};
        /* Where there are no locks, no sweep gets one either. A sweep may have come first. */
        struct stat info;
        if (flock(fd, LOCK_EX) != 0 || fstat(fd, &info) != 0 || info.st_nlink > 0)
            return WEIR_OK;
        weir_temporary_release(file);
    }
}

void weir_temporary_release(weir_temporary *file)
{
    if (!file->path)
        return;
    unlink(file->path);
    close(file->fd);
    free(file->path);
    file->path = NULL;
}

bool weir_is_temporary_name(const char *name)
{
    return fnmatch(".weir-????????????????.tmp", name, 0) == 0;
}

void weir_temporary_sweep(const char *folder)
{
    DIR *entries = opendir(folder);
    if (!entries)
        return;
    for (const struct dirent *entry; (entry = readdir(entries));) {
        if (!weir_is_temporary_name(entry->d_name))
            continue;
        char *path = weir_format("%s/%s", folder, entry->d_name);
        int fd = open(path, O_WRONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
        if (fd >= 0 && flock(fd, LOCK_EX | LOCK_NB) == 0)
            unlink(path);
        if (fd >= 0)
            close(fd);
        free(path);
    }
    closedir(entries);
}
