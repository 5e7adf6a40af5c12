#include "bench/tweets/commits.h"

#include "core/alloc.h"

#include <inttypes.h>
#include <jansson.h>
#include <stdbool.h>
#include <stdio.h>

typedef struct {
    int64_t added, removed, rows, bytes;
} commit_sum;

static void add_action(commit_sum *sum, const json_t *action)
{
    sum->removed += json_object_get(action, "remove") != NULL;
    const json_t *add = json_object_get(action, "add");
    if (!add)
        return;
    json_t *stats = json_loads(json_string_value(json_object_get(add, "stats")), 0, NULL);
    sum->added++;
    sum->rows += json_integer_value(json_object_get(stats, "numRecords"));
    sum->bytes += json_integer_value(json_object_get(add, "size"));
    json_decref(stats);
}

/* False if the commit is not there yet. It appears whole. */
static bool read_next(const commit_watch *watch, commit_sum *sum)
{
    char *path =
        weir_format("%s/_delta_log/%020" PRId64 ".json", watch->table, watch->next_version);
    FILE *file = fopen(path, "re");
    free(path);
    if (!file)
        return false;
    *sum = (commit_sum){0};
    for (json_t *action; (action = json_loadf(file, JSON_DISABLE_EOF_CHECK, NULL));) {
        add_action(sum, action);
        json_decref(action);
    }
    fclose(file);
    return true;
}

static const char *action_name(const commit_sum *sum)
{
    if (sum->removed)
        return "compact";
    return sum->added ? "append" : "create";
}

void commit_watch_print(commit_watch *watch)
{
    for (commit_sum sum; read_next(watch, &sum); watch->next_version++) {
        if (watch->next_version == 0)
            puts("version  action   files     rows      KiB  table rows");
        watch->rows += sum.removed ? 0 : sum.rows;
        printf("%7" PRId64 "  %-7s  %5" PRId64 " %8" PRId64 " %8" PRId64 "  %10" PRId64,
               watch->next_version, action_name(&sum), sum.added, sum.rows, sum.bytes / 1024,
               watch->rows);
        if (sum.removed)
            printf("  in place of %" PRId64 " files", sum.removed);
        putchar('\n');
        fflush(stdout);
    }
}
