#include "ingest/file/spool.h"

#include "core/file.h"

#include <dirent.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/stat.h>
#include <unistd.h>

#define FIRST_SUFFIX ".first"

enum {
    PIECE_SIZE = 16 << 20
};

typedef struct {
    char *path;
    int64_t start, size;
    bool first;
} piece;

static piece *piece_at(const weir_spool *spool, size_t index)
{
    return WEIR_ITEMS(&spool->pieces, piece) + index;
}

static size_t piece_count(const weir_spool *spool)
{
    return WEIR_COUNT(&spool->pieces, piece);
}

static piece *add_piece(weir_spool *spool, int64_t start, bool first)
{
    piece *added = WEIR_PUSH(&spool->pieces, piece);
    *added = (piece){.path = weir_format("%s/%020" PRId64 "%s", spool->context->folder, start,
                                         first ? FIRST_SUFFIX : ""),
                     .start = start,
                     .first = first};
    return added;
}

static weir_status find_piece(weir_spool *spool, const char *name, weir_error *err)
{
    char *suffix;
    int64_t start = strtoll(name, &suffix, 10);
    if (suffix == name || (*suffix && strcmp(suffix, FIRST_SUFFIX) != 0))
        return WEIR_OK;
    piece *found = add_piece(spool, start, *suffix);
    struct stat info;
    if (stat(found->path, &info))
        return weir_fail_errno(err, "cannot read %s", found->path);
    found->size = info.st_size;
    if (!found->size) {
        unlink(found->path);
        free(found->path);
        spool->pieces.size -= sizeof *found;
        return WEIR_OK;
    }
    spool->end = start + found->size;
    /* The run that wrote it may have died before its sync. */
    return weir_file_sync(spool->context->env, found->path, err);
}

weir_status weir_spool_open(weir_spool *spool, const weir_source_context *context, weir_error *err)
{
    *spool = (weir_spool){.context = context, .write_fd = -1};
    WEIR_TRY(weir_folder_make(context->env, context->folder, err));
    struct dirent **entries;
    int count = scandir(context->folder, &entries, NULL, alphasort);
    if (count < 0)
        return weir_fail_errno(err, "cannot read %s", context->folder);
    weir_status status = weir_file_sync(context->env, context->folder, err);
    for (int i = 0; i < count; i++) {
        if (status == WEIR_OK)
            status = find_piece(spool, entries[i]->d_name, err);
        free(entries[i]);
    }
    free(entries);
    return status;
}

static void stop_writing(weir_spool *spool)
{
    if (spool->write_fd >= 0)
        close(spool->write_fd);
    spool->write_fd = -1;
}

void weir_spool_close(weir_spool *spool)
{
    stop_writing(spool);
    for (size_t i = 0; i < piece_count(spool); i++)
        free(piece_at(spool, i)->path);
    weir_buffer_release(&spool->pieces);
}

weir_status weir_spool_append(weir_spool *spool, weir_bytes bytes, weir_error *err)
{
    const weir_env *env = spool->context->env;
    if (spool->write_fd < 0) {
        const char *path = add_piece(spool, spool->end, !spool->in_stream)->path;
        spool->in_stream = true;
        spool->write_fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
        if (spool->write_fd < 0)
            return weir_fail_errno(err, "cannot create %s", path);
        WEIR_TRY(weir_file_sync(env, spool->context->folder, err));
    }
    piece *last = piece_at(spool, piece_count(spool) - 1);
    WEIR_TRY(weir_file_write(env, spool->write_fd, last->path, bytes, err));
    if (env->sync(env, spool->write_fd))
        return weir_fail_errno(err, "cannot sync %s", last->path);
    last->size += (int64_t)bytes.size;
    spool->end += (int64_t)bytes.size;
    if (last->size >= PIECE_SIZE)
        stop_writing(spool);
    return WEIR_OK;
}

void weir_spool_trim(weir_spool *spool, int64_t offset)
{
    size_t count = piece_count(spool), done = 0;
    for (; done < count && piece_at(spool, done)->start + piece_at(spool, done)->size <= offset;
         done++) {
        unlink(piece_at(spool, done)->path);
        free(piece_at(spool, done)->path);
    }
    if (!done)
        return;
    if (done == count)
        stop_writing(spool);
    spool->pieces.size = (count - done) * sizeof(piece);
    memmove(spool->pieces.data, piece_at(spool, done), spool->pieces.size);
}

static weir_status read_piece(const piece *from, int64_t offset, uint8_t *into, size_t room,
                              size_t *got, weir_error *err)
{
    int fd = open(from->path, O_RDONLY | O_CLOEXEC);
    ssize_t size = fd < 0 ? -1 : pread(fd, into, room, offset - from->start);
    weir_status status = size < 0 ? weir_fail_errno(err, "cannot read %s", from->path) : WEIR_OK;
    if (fd >= 0)
        close(fd);
    *got = size < 0 ? 0 : (size_t)size;
    return status;
}

static weir_status read_spool(void *self, int64_t offset, uint8_t *into, size_t room, size_t *got,
                              weir_error *err)
{
    const weir_spool *spool = self;
    *got = 0;
    for (size_t i = piece_count(spool); i--;)
        if (piece_at(spool, i)->start <= offset)
            return read_piece(piece_at(spool, i), offset, into, room, got, err);
    return WEIR_OK;
}

weir_input weir_spool_input(weir_spool *spool)
{
    return (weir_input){.read = read_spool, .self = spool};
}

int64_t weir_spool_stream_end(const weir_spool *spool, int64_t offset)
{
    for (size_t i = 0; i < piece_count(spool); i++)
        if (piece_at(spool, i)->first && piece_at(spool, i)->start > offset)
            return piece_at(spool, i)->start;
    return spool->end;
}

bool weir_spool_is_boundary(const weir_spool *spool, int64_t offset)
{
    return weir_spool_stream_end(spool, offset - 1) == offset;
}
