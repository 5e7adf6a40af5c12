/* Which files compaction merges, on a table that exists only as a snapshot. */
#include "core/timestamp.h"
#include "table/delta/selection.h"
#include "tests/unit/support/check.h"

enum {
    FOOTER = 2000,
    TARGET = 256 << 20,
};

static const int64_t minute = 60 * WEIR_SECOND;

typedef struct {
    weir_delta_snapshot snapshot;
    weir_arena arena;
    int64_t now;
    int names;
    int64_t written, rewritten; /* bytes of rows */
    int64_t largest;
} table;

static int set_up(void **state)
{
    table *self = *state = weir_alloc(1, sizeof *self);
    weir_delta_snapshot_init(&self->snapshot);
    return 0;
}

static int tear_down(void **state)
{
    table *self = *state;
    weir_delta_snapshot_release(&self->snapshot);
    weir_arena_release(&self->arena);
    free(self);
    return 0;
}

static void apply(table *self, const char *kind, const char *name, int64_t size)
{
    json_t *action = json_pack("{s{ss sI sI s{}}}", kind, "path", name, "size", (json_int_t)size,
                               "modificationTime", (json_int_t)(self->now / WEIR_MILLISECOND),
                               "partitionValues");
    weir_delta_file *added;
    weir_error err;
    assert_int_equal(weir_delta_snapshot_apply(&self->snapshot, action, &added, &err), WEIR_OK);
    json_decref(action);
}

static const char *new_name(table *self)
{
    return weir_arena_format(&self->arena, "%d", self->names++);
}

static void merge_files(table *self, const weir_merge *merge)
{
    int64_t size = 0;
    for (size_t i = 0; i < merge->count; i++) {
        size += merge->files[i].size - FOOTER;
        apply(self, "remove", merge->files[i].key, 0);
    }
    apply(self, "add", weir_merge_name(merge, new_name(self), &self->arena), size + FOOTER);
    self->rewritten += size;
    self->largest = WEIR_MAX(self->largest, size + FOOTER);
}

static void wait_and_compact(table *self, int64_t time)
{
    self->now += time;
    weir_selection_rules rules = {.target_size = TARGET, .now = self->now};
    weir_buffer merges = {0};
    do {
        merges.size = 0;
        weir_select_merges(&self->snapshot, &rules, &self->arena, &merges);
        WEIR_FOR_EACH (weir_merge, merge, &merges)
            merge_files(self, merge);
    } while (merges.size);
    weir_buffer_release(&merges);
}

static void commit(table *self, int count, int64_t size, int64_t interval)
{
    for (int i = 0; i < count; i++) {
        apply(self, "add", new_name(self), size + FOOTER);
        self->written += size;
        wait_and_compact(self, interval);
    }
}

static void a_day_of_tiny_commits_is_merged_in_three_tiers(void **state)
{
    table *self = *state;
    commit(self, 1440, 10, minute);
    assert_int_equal(self->snapshot.live_count, 1 + 4 + 4);
    assert_int_equal(self->rewritten, (1440 + 1400 + 1000) * 10);

    wait_and_compact(self, 61 * minute);
    assert_int_equal(self->snapshot.live_count, 1);
    assert_true(self->rewritten < 4 * self->written);
}

static void large_commits_are_rewritten_once_and_stay_under_the_target(void **state)
{
    table *self = *state;
    commit(self, 101, 50 << 20, minute);
    assert_int_equal(self->snapshot.live_count, 20 + 1);
    assert_int_equal(self->rewritten, INT64_C(100) * (50 << 20));
    assert_true(self->largest <= TARGET);
}

static void a_trickle_of_late_rows_does_not_rewrite_a_large_file(void **state)
{
    table *self = *state;
    commit(self, 1, 100 << 20, minute);
    commit(self, 200, 1000, 120 * minute);
    assert_true(self->snapshot.live_count < 10);
    assert_true(self->largest < 1 << 20);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(a_day_of_tiny_commits_is_merged_in_three_tiers, set_up,
                                        tear_down),
        cmocka_unit_test_setup_teardown(large_commits_are_rewritten_once_and_stay_under_the_target,
                                        set_up, tear_down),
        cmocka_unit_test_setup_teardown(a_trickle_of_late_rows_does_not_rewrite_a_large_file,
                                        set_up, tear_down),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
