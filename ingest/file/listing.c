#include "ingest/file/listing.h"

#include "core/timestamp.h"

#include <dirent.h>
#include <errno.h>
#include <fnmatch.h>

#define WILDCARDS "*?["

typedef struct {
    weir_listing *listing;
    weir_watch *watch;
    weir_buffer path;
    bool literal;
    struct stat own[2]; /* the job's own files, which are never input */
    weir_error *err;
} walk;

/* The folders that lead to a path. */
typedef struct ancestor {
    const struct ancestor *parent;
    const struct stat *info;
} ancestor;

static const char *or_here(const char *path)
{
    return *path ? path : ".";
}

bool weir_path_stat(const char *path, struct stat *info)
{
    return stat(or_here(path), info) == 0;
}

char *weir_folder_of(const char *path)
{
    const char *slash = strrchr(path, '/');
    return weir_format("%.*s", slash ? (int)(slash + 1 - path) : 0, path);
}

weir_file_stamp weir_stamp_of(const struct stat *info)
{
    uint64_t modified =
        (uint64_t)info->st_mtim.tv_sec * 1000000000 + (uint64_t)info->st_mtim.tv_nsec;
    return (weir_file_stamp){
        .inode = info->st_ino, .size = info->st_size, .modified = (int64_t)modified};
}

bool weir_path_is_pattern(const weir_file_plan *plan)
{
    struct stat info;
    return strpbrk(plan->path + plan->base_size, WILDCARDS) && !weir_path_stat(plan->path, &info);
}

static bool is_same_file(const struct stat *a, const struct stat *b)
{
    return a->st_ino == b->st_ino && a->st_dev == b->st_dev;
}

static void add_file(weir_listing *listing, const char *path, const struct stat *info,
                     uint64_t folder)
{
    *WEIR_PUSH(&listing->files, weir_found) =
        (weir_found){.path = weir_strdup(path),
                     .stamp = weir_stamp_of(info),
                     .device = info->st_dev,
                     .folder = folder,
                     .changed = info->st_ctim.tv_sec * WEIR_SECOND + info->st_ctim.tv_nsec / 1000};
}

/* What is not there, or no longer, is no error. */
static weir_status fail_unless_absent(walk *self)
{
    if (errno == ENOENT || errno == ENOTDIR || errno == ELOOP)
        return WEIR_OK;
    return weir_fail_errno(self->err, "cannot read %s", or_here(weir_buffer_text(&self->path)));
}

static weir_status visit(walk *self, const char *pattern, const ancestor *parent);

static weir_status visit_child(walk *self, const char *name, const char *pattern,
                               const ancestor *folder)
{
    size_t size = self->path.size;
    if (size && self->path.data[size - 1] != '/')
        weir_buffer_append_byte(&self->path, '/');
    weir_buffer_append_text(&self->path, name);
    weir_status status = visit(self, pattern, folder);
    self->path.size = size;
    return status;
}

static bool is_wanted(const char *name, const char *wanted)
{
    if (!strcmp(name, ".") || !strcmp(name, "..") || !strcmp(name, "lost+found"))
        return false;
    bool hidden = *name == '.' || *name == '_';
    return (!hidden || *wanted == *name) && fnmatch(wanted, name, 0) == 0;
}

static weir_status visit_matches(walk *self, const char *wanted, const char *pattern,
                                 const ancestor *folder)
{
    DIR *entries = opendir(or_here(weir_buffer_text(&self->path)));
    if (!entries)
        return fail_unless_absent(self);
    weir_status status = WEIR_OK;
    while (status == WEIR_OK) {
        errno = 0;
        const struct dirent *entry = readdir(entries);
        if (!entry) {
            status = errno ? fail_unless_absent(self) : WEIR_OK;
            break;
        }
        if (is_wanted(entry->d_name, wanted))
            status = visit_child(self, entry->d_name, pattern, folder);
    }
    closedir(entries);
    return status;
}

static weir_status visit_folder(walk *self, const char *pattern, const ancestor *folder)
{
    if (self->watch)
        weir_watch_add(self->watch, or_here(weir_buffer_text(&self->path)));
    if (!*pattern)
        return visit_matches(self, "*", "", folder);
    size_t size = strcspn(pattern, "/");
    const char *rest = pattern + size + strspn(pattern + size, "/");
    char *name = weir_format("%.*s", (int)size, pattern);
    weir_status status;
    if (self->literal || !strpbrk(name, WILDCARDS)) {
        status = visit_child(self, name, rest, folder);
    } else if (strcmp(name, "**") == 0 && *rest) {
        status = visit_folder(self, rest, folder);
        if (status == WEIR_OK)
            status = visit_matches(self, "*", pattern, folder);
    } else {
        status = visit_matches(self, name, rest, folder);
    }
    free(name);
    return status;
}

/* Whether a wildcard has led, by a link, to a folder that is being walked. */
static bool is_loop(const struct stat *info, const ancestor *parent)
{
    for (; parent; parent = parent->parent)
        if (parent->parent && is_same_file(info, parent->info))
            return true;
    return false;
}

/* Adds what `pattern` matches under the walk's path; an empty one matches all of it. */
static weir_status visit(walk *self, const char *pattern, const ancestor *parent)
{
    struct stat info;
    const char *path = weir_buffer_text(&self->path);
    if (!weir_path_stat(path, &info))
        return fail_unless_absent(self);
    if (parent && (is_same_file(&info, &self->own[0]) || is_same_file(&info, &self->own[1])))
        return WEIR_OK;
    if (S_ISREG(info.st_mode) && !*pattern && parent)
        add_file(self->listing, path, &info, parent->info->st_ino);
    if (!S_ISDIR(info.st_mode) || is_loop(&info, parent))
        return WEIR_OK;
    return visit_folder(self, pattern, &(ancestor){.parent = parent, .info = &info});
}

static int compare_files(const void *left, const void *right)
{
    const weir_found *a = left, *b = right;
    if (a->stamp.inode != b->stamp.inode)
        return a->stamp.inode < b->stamp.inode ? -1 : 1;
    if (a->device != b->device)
        return a->device < b->device ? -1 : 1;
    size_t a_size = strlen(a->path), b_size = strlen(b->path);
    return a_size != b_size ? (a_size < b_size ? -1 : 1) : strcmp(a->path, b->path);
}

static void sort_and_drop_links(weir_listing *listing)
{
    weir_found *files = weir_listing_begin(listing);
    size_t count = weir_listing_count(listing), kept = 1;
    if (!count)
        return;
    qsort(files, count, sizeof *files, compare_files);
    for (size_t i = 1; i < count; i++) {
        const weir_found *last = &files[kept - 1];
        if (files[i].stamp.inode == last->stamp.inode && files[i].device == last->device)
            free(files[i].path);
        else
            files[kept++] = files[i];
    }
    listing->files.size = kept * sizeof *files;
}

weir_status weir_listing_make(weir_listing *listing, const weir_file_plan *plan, weir_watch *watch,
                              weir_error *err)
{
    walk self = {
        .listing = listing, .watch = watch, .literal = !weir_path_is_pattern(plan), .err = err};
    stat(plan->state_dir, &self.own[0]);
    stat(plan->pipeline_file, &self.own[1]);

    /* The walk starts in the last folder that is named outright. */
    const char *written = plan->path + plan->base_size;
    const char *pattern = written + (self.literal ? strlen(written) : strcspn(written, WILDCARDS));
    while (pattern > written && pattern[-1] != '/')
        pattern--;
    weir_buffer_append(&self.path, plan->path, (size_t)(pattern - plan->path));
    weir_status status = visit(&self, pattern, NULL);
    weir_buffer_release(&self.path);
    sort_and_drop_links(listing);
    return status;
}

void weir_listing_make_flat(weir_listing *listing, const char *folder)
{
    struct stat folder_info, info;
    DIR *entries = weir_path_stat(folder, &folder_info) ? opendir(or_here(folder)) : NULL;
    if (!entries)
        return;
    for (const struct dirent *entry; (entry = readdir(entries));) {
        char *path = weir_format("%s%s", folder, entry->d_name);
        if (weir_path_stat(path, &info) && S_ISREG(info.st_mode))
            add_file(listing, path, &info, folder_info.st_ino);
        free(path);
    }
    closedir(entries);
    sort_and_drop_links(listing);
}

size_t weir_listing_seek(const weir_listing *listing, uint64_t inode)
{
    size_t low = 0, high = weir_listing_count(listing);
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (weir_listing_begin(listing)[middle].stamp.inode < inode)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

void weir_listing_release(weir_listing *listing)
{
    for (size_t i = 0; i < weir_listing_count(listing); i++) {
        free(weir_listing_begin(listing)[i].path);
        weir_buffer_release(&weir_listing_begin(listing)[i].head);
    }
    weir_buffer_release(&listing->files);
}
