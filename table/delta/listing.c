/*   VERSION.json                            a commit; a version has 20 digits
 *   VERSION.checkpoint.parquet              a checkpoint
 *   VERSION.checkpoint.PART.COUNT.parquet   a part of one; these numbers have 10 digits */
#include "table/delta/listing.h"

#include <inttypes.h>

enum {
    VERSION_DIGITS = 20,
    PART_DIGITS = 10,
};

static char *key_of(int64_t version, const char *suffix)
{
    return weir_format(WEIR_DELTA_LOG_FOLDER "%0*" PRId64 "%s", VERSION_DIGITS, version, suffix);
}

char *weir_delta_commit_key(int64_t version)
{
    return key_of(version, ".json");
}

char *weir_delta_checkpoint_key(int64_t version)
{
    return key_of(version, ".checkpoint.parquet");
}

/* Takes so many digits and a dot. */
static bool take_number(const char **name, size_t digits, int64_t *number)
{
    if (strspn(*name, "0123456789") != digits || (*name)[digits] != '.')
        return false;
    *number = strtoll(*name, NULL, 10);
    *name += digits + 1;
    return *number < INT64_MAX;
}

static int64_t part_count_of(const char *name)
{
    static const char kind[] = "checkpoint.";
    if (strncmp(name, kind, strlen(kind)) != 0)
        return 0;
    name += strlen(kind);
    int64_t part, count = 1;
    if (take_number(&name, PART_DIGITS, &part) && !take_number(&name, PART_DIGITS, &count))
        return 0;
    return strcmp(name, "parquet") == 0 ? count : 0;
}

weir_status weir_delta_list(weir_storage *storage, int64_t first, weir_delta_listing *listing,
                            weir_error *err)
{
    weir_delta_listing_release(listing);
    weir_buffer files = {0};
    char *after = key_of(first, "");
    weir_status status =
        weir_storage_list(storage, WEIR_DELTA_LOG_FOLDER, after, &listing->arena, &files, err);
    free(after);
    listing->newest = -1;
    WEIR_FOR_EACH (weir_stored_file, file, &files) {
        const char *name = file->key + strlen(WEIR_DELTA_LOG_FOLDER);
        weir_delta_entry entry = {.file = *file};
        if (!take_number(&name, VERSION_DIGITS, &entry.version))
            continue;
        entry.is_commit = strcmp(name, "json") == 0;
        entry.part_count = part_count_of(name);
        *WEIR_PUSH(&listing->entries, weir_delta_entry) = entry;
        if (entry.is_commit)
            listing->newest = entry.version;
    }
    weir_buffer_release(&files);
    const weir_delta_entry *checkpoint = weir_delta_find_checkpoint(listing, INT64_MAX);
    if (checkpoint)
        listing->newest = WEIR_MAX(listing->newest, checkpoint->version);
    return status;
}

void weir_delta_listing_release(weir_delta_listing *listing)
{
    weir_buffer_release(&listing->entries);
    weir_arena_release(&listing->arena);
}

bool weir_delta_same_checkpoint(const weir_delta_entry *a, const weir_delta_entry *b)
{
    return a->version == b->version && a->part_count == b->part_count;
}

const weir_delta_entry *weir_delta_find_checkpoint(const weir_delta_listing *listing, int64_t last)
{
    const weir_delta_entry *entries = WEIR_ITEMS(&listing->entries, weir_delta_entry);
    for (size_t end = WEIR_COUNT(&listing->entries, weir_delta_entry); end > 0; end--) {
        const weir_delta_entry *part = &entries[end - 1];
        if (!part->part_count || part->version > last)
            continue;
        int64_t found = 0;
        for (size_t i = end; i > 0 && entries[i - 1].version == part->version; i--)
            found += weir_delta_same_checkpoint(&entries[i - 1], part);
        if (found == part->part_count)
            return part;
    }
    return NULL;
}
