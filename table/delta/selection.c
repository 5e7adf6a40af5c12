#include "table/delta/selection.h"

#include "core/timestamp.h"

enum {
    FILES_PER_TIER = 10,
    MAX_TIER = 9,
    MAX_FILES_PER_MERGE = 1000,
    MAX_FILES_PER_COMMIT = 10000,
};

static const int64_t max_bytes_per_commit = INT64_C(1) << 30;
/* A partition with no newer file has its tiers merged with each other. */
static const int64_t quiet_time = 3600 * WEIR_SECOND;
static const char name_start[] = "part-tier";

typedef struct {
    const weir_selection_rules *rules;
    weir_arena *arena;
    weir_buffer *merges;
    size_t file_count;
    int64_t size;
} selection;

static int tier_of(const char *key)
{
    const char *slash = strrchr(key, '/');
    const char *name = slash ? slash + 1 : key;
    if (strncmp(name, name_start, strlen(name_start)) != 0)
        return 0;
    char digit = name[strlen(name_start)];
    return digit >= '0' && digit <= '9' ? digit - '0' : 0;
}

char *weir_merge_name(const weir_merge *merge, const char *id, weir_arena *arena)
{
    int highest = 0;
    for (size_t i = 0; i < merge->count; i++)
        highest = WEIR_MAX(highest, merge->files[i].tier);
    return weir_arena_format(arena, "%s%d-%s", name_start, WEIR_MIN(highest + 1, MAX_TIER), id);
}

static int compare_partitions_and_times(const void *left, const void *right)
{
    const weir_small_file *a = left, *b = right;
    if (a->partition != b->partition)
        return (uintptr_t)a->partition < (uintptr_t)b->partition ? -1 : 1;
    return a->time != b->time ? (a->time < b->time ? -1 : 1) : strcmp(a->key, b->key);
}

static int compare_sizes(const void *left, const void *right)
{
    const weir_small_file *a = left, *b = right;
    return (a->size > b->size) - (a->size < b->size);
}

static bool is_inside_table(const char *key, const weir_delta_file *file)
{
    return !file->is_absolute && strncmp(key, "../", 3) != 0 && !strstr(key, "/../");
}

static weir_buffer find_small_files(const weir_delta_snapshot *snapshot,
                                    const weir_selection_rules *rules)
{
    weir_buffer files = {0};
    uint32_t cursor = 0;
    const char *key;
    for (const weir_delta_file *file; (file = weir_delta_next_file(snapshot, &cursor, &key));)
        if (file->is_live && file->size >= 0 && file->size < rules->target_size / 2 &&
            is_inside_table(key, file) && !json_object_get(rules->refused, key))
            *WEIR_PUSH(&files, weir_small_file) =
                (weir_small_file){key, file->size, file->time, tier_of(key), file->partition};
    if (files.size)
        qsort(files.data, WEIR_COUNT(&files, weir_small_file), sizeof(weir_small_file),
              compare_partitions_and_times);
    return files;
}

/* Leaves out the files that are more than twice as large as all smaller ones together, so that a
 * trickle of late rows does not have a large file rewritten again and again. */
static size_t drop_outsized(weir_small_file *files, size_t count)
{
    qsort(files, count, sizeof *files, compare_sizes);
    int64_t total = 0;
    for (size_t i = 0; i < count; i++)
        total += files[i].size;
    while (count && files[count - 1].size > 2 * (total - files[count - 1].size))
        total -= files[--count].size;
    qsort(files, count, sizeof *files, compare_partitions_and_times);
    return count;
}

static void add_merge(selection *self, const weir_small_file *files, size_t count, int64_t size)
{
    if (self->file_count >= MAX_FILES_PER_COMMIT || self->size >= max_bytes_per_commit)
        return;
    self->file_count += count;
    self->size += size;
    weir_small_file *copies = weir_arena_alloc(self->arena, count, sizeof *copies);
    for (size_t i = 0; i < count; i++) {
        copies[i] = files[i];
        copies[i].key = weir_arena_text(self->arena, files[i].key, strlen(files[i].key));
    }
    *WEIR_PUSH(self->merges, weir_merge) = (weir_merge){copies, count};
}

/* Neighbours in time stay together, which keeps the statistics of time columns narrow. */
static void pack(selection *self, weir_small_file *files, size_t count, size_t least_count)
{
    if (!self->rules->is_thorough)
        count = drop_outsized(files, count);
    size_t start = 0;
    int64_t size = 0;
    for (size_t i = 0; i < count; size += files[i++].size)
        if (size + files[i].size > self->rules->target_size || i - start == MAX_FILES_PER_MERGE) {
            add_merge(self, files + start, i - start, size);
            start = i;
            size = 0;
        }
    if (count - start >= least_count)
        add_merge(self, files + start, count - start, size);
}

static void select_in_partition(selection *self, weir_small_file *files, size_t count)
{
    if (self->rules->is_thorough || files[count - 1].time < self->rules->now - quiet_time) {
        pack(self, files, count, 2);
        return;
    }
    weir_buffer peers = {0};
    for (int tier = 0; tier <= MAX_TIER; tier++) {
        peers.size = 0;
        for (size_t i = 0; i < count; i++)
            if (files[i].tier == tier)
                *WEIR_PUSH(&peers, weir_small_file) = files[i];
        if (peers.size)
            pack(self, WEIR_ITEMS(&peers, weir_small_file), WEIR_COUNT(&peers, weir_small_file),
                 FILES_PER_TIER);
    }
    weir_buffer_release(&peers);
}

static int compare_first_keys(const void *left, const void *right)
{
    return strcmp(((const weir_merge *)left)->files->key, ((const weir_merge *)right)->files->key);
}

void weir_select_merges(const weir_delta_snapshot *snapshot, const weir_selection_rules *rules,
                        weir_arena *arena, weir_buffer *merges)
{
    selection self = {.rules = rules, .arena = arena, .merges = merges};
    weir_buffer found = find_small_files(snapshot, rules);
    weir_small_file *files = WEIR_ITEMS(&found, weir_small_file);
    size_t count = WEIR_COUNT(&found, weir_small_file);
    for (size_t start = 0, end = 0; start < count; start = end) {
        while (end < count && files[end].partition == files[start].partition)
            end++;
        select_in_partition(&self, files + start, end - start);
    }
    weir_buffer_release(&found);
    if (merges->size)
        qsort(merges->data, WEIR_COUNT(merges, weir_merge), sizeof(weir_merge), compare_first_keys);
}
