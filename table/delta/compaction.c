/* One round of compaction:
 *
 *   1. merges are written as drafts
 *   2. an intent, _weir/compaction/ID.intent, lists them, and they are moved into place
 *   3. the merges whose inputs are still live are committed
 *   4. the intent is settled, which deletes the files of the other merges
 *
 * Whoever finds an intent settles it. But its owner may be alive and about to commit, so the finder
 * first raises the fence, a `txn` of the table. A round commits only under the fence that it began
 * with. */
#include "table/delta/compaction.h"

#include "core/timestamp.h"
#include "table/delta/action.h"
#include "table/delta/intent.h"
#include "table/delta/protocol.h"
#include "table/delta/rewrite.h"

#include <inttypes.h>
#include <sys/random.h>
#include <unistd.h>

static const char fence_application[] = "weir-compaction";
static const char intent_suffix[] = ".intent";

typedef struct {
    const weir_compaction *compaction;
    weir_arena arena;
    const char *id;
    int64_t fence;
    weir_buffer merged;  /* weir_merge */
    weir_buffer outputs; /* weir_data_file, one for each of those */
    weir_compaction_result *result;
} compaction_round;

static weir_status settle(const weir_compaction *compaction, const char *intent, weir_error *err)
{
    return weir_delta_settle_intent(compaction->storage, weir_delta_log_snapshot(compaction->log),
                                    intent, err);
}

static weir_status propose_fence(void *untyped, const weir_delta_snapshot *snapshot,
                                 weir_buffer *actions, weir_error *err)
{
    (void)err;
    if (snapshot->version < 0)
        return WEIR_OK;
    const weir_env *env = *(const weir_env **)untyped;
    int64_t now = env->now(env);
    int64_t fence = weir_delta_transaction(snapshot, fence_application) + 1;
    weir_delta_put_action(
        "commitInfo", weir_delta_info_new("CLEAN UP", json_object(), json_object(), now), actions);
    weir_delta_put_transaction(fence_application, fence, now, actions);
    return WEIR_OK;
}

static weir_status settle_found(const weir_compaction *compaction, const char *intent,
                                weir_error *err)
{
    bool committed;
    const weir_env *env = compaction->env;
    WEIR_TRY(weir_delta_log_commit(compaction->log, propose_fence, (void *)&env, &committed, err));
    return committed ? settle(compaction, intent, err) : WEIR_OK;
}

weir_status weir_compaction_tidy(const weir_compaction *compaction, weir_error *err)
{
    weir_arena arena = {0};
    weir_buffer files = {0};
    int64_t stale = compaction->env->now(compaction->env) - WEIR_DAY;
    weir_status status = weir_storage_list(compaction->storage, WEIR_COMPACTION_FOLDER "/", NULL,
                                           &arena, &files, err);
    WEIR_FOR_EACH (weir_stored_file, file, &files) {
        const char *suffix = strrchr(file->key, '.');
        if (status != WEIR_OK)
            break;
        if (suffix && strcmp(suffix, intent_suffix) == 0)
            status = settle_found(compaction, file->key, err);
        else if (file->modified < stale) /* a draft of `weir table compact` */
            status = weir_storage_delete(compaction->storage, &file->key, 1, err);
    }
    weir_buffer_release(&files);
    weir_arena_release(&arena);
    return status;
}

static weir_status write_merges(compaction_round *self, const weir_buffer *merges, weir_error *err)
{
    weir_rewriter *rewriter;
    weir_field *schema = weir_delta_log_snapshot(self->compaction->log)->schema;
    weir_status status = weir_rewriter_open(self->compaction, schema, &rewriter, err);
    for (size_t i = 0; status == WEIR_OK && i < WEIR_COUNT(merges, weir_merge); i++) {
        weir_merge merge = WEIR_ITEMS(merges, weir_merge)[i];
        weir_data_file output;
        const char *id = weir_arena_format(&self->arena, "%s-%zu", self->id, i);
        status =
            weir_rewrite(rewriter, &merge, weir_merge_name(&merge, id, &self->arena), &output, err);
        if (output.draft) {
            *WEIR_PUSH(&self->merged, weir_merge) = merge;
            *WEIR_PUSH(&self->outputs, weir_data_file) = output;
        }
    }
    weir_rewriter_close(rewriter);
    return status;
}

static bool has_live_inputs(const weir_delta_snapshot *snapshot, const weir_merge *merge)
{
    for (size_t i = 0; i < merge->count; i++) {
        const weir_delta_file *file = weir_delta_find_file(snapshot, merge->files[i].key);
        if (!file || !file->is_live)
            return false;
    }
    return true;
}

static void put_merge(const weir_delta_snapshot *snapshot, const weir_merge *merge,
                      const weir_data_file *output, int64_t now, weir_compaction_result *result,
                      weir_buffer *actions)
{
    for (size_t i = 0; i < merge->count; i++) {
        const weir_small_file *input = &merge->files[i];
        weir_delta_put_remove(input->key, weir_delta_find_file(snapshot, input->key), now, false,
                              actions);
        result->files_removed++;
        result->bytes_removed += input->size;
    }
    weir_delta_put_add(output, now, false, actions);
    result->files_added++;
    result->bytes_added += output->size;
    result->rows += output->rows;
}

static json_t *number_text(int64_t number)
{
    return json_sprintf("%" PRId64, number);
}

static json_t *describe(const compaction_round *self, int64_t now)
{
    const weir_compaction_result *result = self->result;
    json_t *parameters =
        json_pack("{so ss}", "targetSize", number_text(self->compaction->target_file_size), "auto",
                  self->compaction->is_thorough ? "false" : "true");
    json_t *metrics =
        json_pack("{so so so so so}", "numRemovedFiles", number_text(result->files_removed),
                  "numRemovedBytes", number_text(result->bytes_removed), "numAddedFiles",
                  number_text(result->files_added), "numAddedBytes",
                  number_text(result->bytes_added), "numOutputRows", number_text(result->rows));
    return weir_delta_info_new("OPTIMIZE", weir_allocated(parameters), weir_allocated(metrics),
                               now);
}

static weir_status propose_merges(void *untyped, const weir_delta_snapshot *snapshot,
                                  weir_buffer *actions, weir_error *err)
{
    (void)err;
    compaction_round *self = untyped;
    *self->result = (weir_compaction_result){.version = snapshot->version + 1};
    if (weir_delta_transaction(snapshot, fence_application) != self->fence)
        return WEIR_OK;
    int64_t now = self->compaction->env->now(self->compaction->env);
    weir_buffer changes = {0};
    const weir_merge *merges = WEIR_ITEMS(&self->merged, weir_merge);
    for (size_t i = 0; i < WEIR_COUNT(&self->merged, weir_merge); i++)
        if (has_live_inputs(snapshot, &merges[i]))
            put_merge(snapshot, &merges[i], &WEIR_ITEMS(&self->outputs, weir_data_file)[i], now,
                      self->result, &changes);
    if (changes.size)
        weir_delta_put_action("commitInfo", describe(self, now), actions);
    weir_buffer_append(actions, changes.data, changes.size);
    weir_buffer_release(&changes);
    return WEIR_OK;
}

static weir_status publish(compaction_round *self, weir_error *err)
{
    const weir_compaction *compaction = self->compaction;
    const char *intent =
        weir_arena_format(&self->arena, WEIR_COMPACTION_FOLDER "/%s%s", self->id, intent_suffix);
    bool committed;
    WEIR_TRY(weir_delta_place_under_intent(compaction->storage, intent,
                                           WEIR_ITEMS(&self->outputs, weir_data_file),
                                           WEIR_COUNT(&self->outputs, weir_data_file), err));
    WEIR_TRY(weir_delta_log_commit(compaction->log, propose_merges, self, &committed, err));
    return settle(compaction, intent, err);
}

static weir_status run_round(compaction_round *self, const weir_buffer *merges, weir_error *err)
{
    uint64_t random[2];
    if (getentropy(random, sizeof random) != 0)
        return weir_fail_errno(err, "cannot get random bytes");
    self->id = weir_arena_format(&self->arena, "%016" PRIx64 "%016" PRIx64, random[0], random[1]);
    weir_status status = write_merges(self, merges, err);
    if (status == WEIR_OK && self->merged.size)
        status = publish(self, err);
    WEIR_FOR_EACH (weir_data_file, output, &self->outputs) {
        unlink(output->draft);
        weir_data_file_release(output);
    }
    weir_buffer_release(&self->outputs);
    weir_buffer_release(&self->merged);
    return status;
}

weir_status weir_compact(const weir_compaction *compaction, weir_compaction_result *result,
                         bool *is_done, weir_error *err)
{
    *result = (weir_compaction_result){0};
    const weir_delta_snapshot *snapshot = weir_delta_log_snapshot(compaction->log);
    WEIR_TRY(weir_delta_log_refresh(compaction->log, err));
    WEIR_TRY(weir_delta_check_protocol(snapshot, err));
    compaction_round self = {.compaction = compaction,
                             .fence = weir_delta_transaction(snapshot, fence_application),
                             .result = result};
    weir_selection_rules rules = {.target_size = compaction->target_file_size,
                                  .now = compaction->env->now(compaction->env),
                                  .is_thorough = compaction->is_thorough,
                                  .refused = compaction->refused};
    weir_buffer merges = {0};
    weir_select_merges(snapshot, &rules, &self.arena, &merges);
    *is_done = merges.size == 0;
    weir_status status = *is_done ? WEIR_OK : run_round(&self, &merges, err);
    weir_buffer_release(&merges);
    weir_arena_release(&self.arena);
    return status;
}
