#include "state/dead_letters.h"

#include "core/alloc.h"
#include "core/file.h"

#include <errno.h>
#include <inttypes.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    FULL_SIZE = 64 << 20
};

static char *file_path(const weir_dead_letters *letters, int64_t file)
{
    return weir_format("%s/%08" PRId64 ".jsonl", letters->folder, file + 1);
}

static weir_status cut_back(weir_dead_letters *letters, const char *path, const char *next_path,
                            weir_error *err)
{
    /* Files change only at a checkpoint, so at most one more was begun. */
    if (unlink(next_path) != 0 && errno != ENOENT)
        return weir_fail_errno(err, "cannot remove %s", next_path);
    struct stat file;
    int64_t size = stat(path, &file) == 0 ? file.st_size : 0;
    if (size > letters->end.size &&
        (letters->end.size ? truncate(path, letters->end.size) : unlink(path)) != 0)
        return weir_fail_errno(err, "cannot cut back %s", path);
    /* Someone has cleared letters away, so the stored size says nothing about this file. */
    if (size < letters->end.size)
        letters->end = (weir_letters_end){.file = letters->end.file + 1};
    return WEIR_OK;
}

weir_status weir_dead_letters_open(weir_dead_letters *letters, const weir_env *env,
                                   const char *state_folder, weir_letters_end stored,
                                   weir_error *err)
{
    *letters = (weir_dead_letters){
        .env = env, .folder = weir_format("%s/dead-letters", state_folder), .end = stored};
    char *path = file_path(letters, stored.file);
    char *next_path = file_path(letters, stored.file + 1);
    weir_status status = cut_back(letters, path, next_path, err);
    free(next_path);
    free(path);
    return status;
}

void weir_dead_letters_close(weir_dead_letters *letters)
{
    free(letters->folder);
    *letters = (weir_dead_letters){0};
}

weir_status weir_dead_letters_append(weir_dead_letters *letters, weir_bytes lines, weir_error *err)
{
    if (lines.size == 0)
        return WEIR_OK;
    /* By name each time, since people move these files away while the job runs. */
    WEIR_TRY(weir_folder_make(letters->env, letters->folder, err));
    char *path = file_path(letters, letters->end.file);
    weir_status status = weir_file_append(letters->env, path, lines, &letters->end.size, err);
    letters->unsynced = true;
    free(path);
    return status;
}

weir_letters_end weir_dead_letters_mark(weir_dead_letters *letters, int64_t *unsynced_file)
{
    *unsynced_file = letters->unsynced ? letters->end.file : -1;
    letters->unsynced = false;
    if (letters->end.size >= FULL_SIZE)
        letters->end = (weir_letters_end){.file = letters->end.file + 1};
    return letters->end;
}

weir_status weir_dead_letters_sync(const weir_dead_letters *letters, int64_t file, weir_error *err)
{
    char *path = file_path(letters, file);
    weir_status status = WEIR_OK;
    if (access(path, F_OK) == 0) {
        status = weir_file_sync(letters->env, path, err);
        if (status == WEIR_OK)
            status = weir_file_sync(letters->env, letters->folder, err);
    }
    free(path);
    return status;
}
