#include "table/delta/spool.h"

#include "core/alloc.h"
#include "core/file.h"

#include <fcntl.h>
#include <unistd.h>

enum {
    MAX_TAIL = 1 << 20
};

static weir_status open_file(weir_spool *spool, weir_error *err)
{
    WEIR_TRY(weir_folder_make_shared(spool->env, spool->folder, err));
    char *path = weir_format("%s/spool-XXXXXX", spool->folder);
    spool->fd = mkostemp(path, O_CLOEXEC);
    if (spool->fd < 0) {
        weir_status status = weir_fail_errno(err, "cannot make a file in %s", spool->folder);
        free(path);
        return status;
    }
    unlink(path);
    spool->path = path;
    return WEIR_OK;
}

weir_status weir_spool_put(weir_spool *spool, weir_bytes bytes, int64_t *offset, weir_error *err)
{
    *offset = spool->written + (int64_t)spool->tail.size;
    weir_buffer_append(&spool->tail, bytes.data, bytes.size);
    if (spool->tail.size < MAX_TAIL)
        return WEIR_OK;
    if (!spool->path)
        WEIR_TRY(open_file(spool, err));
    WEIR_TRY(
        weir_file_write(spool->env, spool->fd, spool->path, weir_buffer_bytes(&spool->tail), err));
    spool->written += (int64_t)spool->tail.size;
    spool->tail.size = 0;
    return WEIR_OK;
}

weir_status weir_spool_get(const weir_spool *spool, int64_t offset, size_t size, weir_buffer *out,
                           weir_error *err)
{
    if (offset >= spool->written)
        weir_buffer_append(out, spool->tail.data + (offset - spool->written), size);
    else if (pread(spool->fd, weir_buffer_extend(out, size), size, offset) != (ssize_t)size)
        return weir_fail_errno(err, "cannot read %s", spool->path);
    return WEIR_OK;
}

void weir_spool_release(weir_spool *spool)
{
    if (spool->path)
        close(spool->fd);
    free(spool->path);
    weir_buffer_release(&spool->tail);
    *spool = (weir_spool){.env = spool->env, .folder = spool->folder};
}
