#include "tests/unit/support/storing.h"

#include "core/file.h"
#include "tests/unit/support/check.h"

#include <dirent.h>
#include <ftw.h>
#include <stdio.h>

/* Left to their defaults, the AWS libraries would look for a metadata service and for AWS. */
static weir_s3_settings loopback_settings(void)
{
    const char *endpoint = getenv("AWS_ENDPOINT_URL");
    const char *disabled = getenv("AWS_EC2_METADATA_DISABLED");
    if (!endpoint || strstr(endpoint, "http://127.0.0.1:") != endpoint || !disabled ||
        strcmp(disabled, "true") != 0)
        fail_msg("S3 needs AWS_ENDPOINT_URL on loopback, and AWS_EC2_METADATA_DISABLED=true");
    return (weir_s3_settings){.endpoint = endpoint};
}

storing *storing_new(const weir_env *env, const char *remote)
{
    weir_s3_settings s3 = remote ? loopback_settings() : (weir_s3_settings){0};
    storing *t = weir_alloc(1, sizeof *t);
    t->folder = weir_arena_format(&t->arena, "%s/weir-storage-XXXXXX", P_tmpdir);
    assert_non_null(mkdtemp(t->folder));
    const char *location = remote ? weir_arena_format(&t->arena, "%s%s", remote, t->folder)
                                  : weir_arena_format(&t->arena, "%s/table", t->folder);
    expect_ok(weir_storage_open(env, location, &s3, &t->storage, &t->err), &t->err);
    return t;
}

static int remove_entry(const char *path, const struct stat *info, int kind, struct FTW *place)
{
    (void)info, (void)kind, (void)place;
    return remove(path);
}

int storing_tear_down(void **state)
{
    storing *t = *state;
    weir_storage_close(t->storage);
    int failed = nftw(t->folder, remove_entry, 16, FTW_DEPTH | FTW_PHYS);
    weir_arena_release(&t->arena);
    free(t);
    return failed;
}

void store_text(storing *t, const char *key, const char *text)
{
    expect_ok(weir_storage_write(t->storage, key, weir_text_bytes(text), &t->err), &t->err);
}

static const char *keep(storing *t, weir_buffer *text)
{
    const char *kept = weir_arena_text(&t->arena, weir_buffer_text(text), text->size);
    weir_buffer_release(text);
    return kept;
}

const char *stored_text(storing *t, const char *key)
{
    weir_buffer text = {0};
    weir_buffer_append_text(&text, "stale");
    bool found;
    expect_ok(weir_storage_read(t->storage, key, &text, &found, &t->err), &t->err);
    const char *kept = keep(t, &text);
    return found ? kept : NULL;
}

const char *stored_keys(storing *t, const char *folder, const char *after)
{
    weir_buffer files = {0}, text = {0};
    expect_ok(weir_storage_list(t->storage, folder, after, &t->arena, &files, &t->err), &t->err);
    WEIR_FOR_EACH (weir_stored_file, file, &files)
        weir_buffer_printf(&text, "%s|", file->key);
    weir_buffer_release(&files);
    return keep(t, &text);
}

const char *make_draft(storing *t, weir_bytes bytes)
{
    const char *path = weir_arena_format(&t->arena, "%s/%zu.draft", t->folder, t->draft_count++);
    int64_t size;
    expect_ok(weir_file_append(&weir_system_env, path, bytes, &size, &t->err), &t->err);
    return path;
}

size_t count_entries(const char *folder)
{
    DIR *entries = opendir(folder);
    size_t count = 0;
    while (entries && readdir(entries))
        count++;
    if (entries)
        closedir(entries);
    return count ? count - 2 : 0; /* "." and ".." */
}
