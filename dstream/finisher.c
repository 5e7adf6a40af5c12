#include "dstream/finisher.h"

#include "core/log.h"
#include "dstream/manifest.h"

#include <inttypes.h>

enum {
    REJECT_SAMPLE = 100,
};

/* A source's records since they were last judged. */
typedef struct {
    uint64_t decoded, rejected;
    bool has_advised;
} source_sample;

struct weir_finisher {
    weir_runtime runtime;
    weir_arena arena;
    void **runs;                      /* by part */
    weir_progress *progress;          /* by part */
    source_sample *samples;           /* by source */
    bool has_recorded[WEIR_SINK + 1]; /* by role, in the manifest */

    weir_dead_letters letters;
    weir_checkpointer *checkpointer;
    weir_checkpoint next;
    int64_t checkpoint_period; /* of the last one: its time over the interval */
    uint64_t unsaved_bytes;    /* of partials that have become state */
};

int64_t weir_entry_watermark(const weir_batch_entry *entry, const weir_part *source,
                             int64_t otherwise)
{
    const weir_source_entry *logged = weir_batch_entry_source(entry, source->name);
    return logged ? logged->times.watermark : otherwise;
}

static weir_status open_operator(weir_finisher *self, const weir_part *part,
                                 const weir_batch_entry *checkpoint, weir_error *err)
{
    const weir_runtime *runtime = &self->runtime;
    /* The NUL keeps one name's keys apart from those of a longer name. */
    const char *prefix = weir_arena_format(&self->arena, "O%s", part->name);
    weir_operator_context *context = weir_arena_alloc(&self->arena, 1, sizeof *context);
    *context = (weir_operator_context){
        .name = part->name,
        .part = part,
        .env = runtime->env,
        .pool = runtime->pool,
        .store = runtime->store,
        .key_prefix = {(const uint8_t *)prefix, strlen(prefix) + 1},
        .hash_seed = runtime->hash_seed,
        .watermark = weir_entry_watermark(checkpoint, part->root, WEIR_NO_TIME)};
    return weir_part_blame(
        part, part->operator_type->open(part->plan, context, &self->runs[part->index], err), err);
}

weir_status weir_finisher_open(const weir_runtime *runtime, const weir_batch_entry *checkpoint,
                               weir_letters_end letters_end, weir_checkpoint_listener listener,
                               weir_finisher **finisher, weir_error *err)
{
    const weir_plan *plan = runtime->plan;
    weir_finisher *self = *finisher = weir_alloc(1, sizeof *self);
    self->runtime = *runtime;
    self->runs = weir_arena_alloc(&self->arena, plan->part_count, sizeof(void *));
    self->progress = weir_arena_alloc(&self->arena, plan->part_count, sizeof *self->progress);
    self->samples = weir_arena_alloc(&self->arena, plan->part_count, sizeof *self->samples);
    WEIR_TRY(weir_dead_letters_open(&self->letters, runtime->env, plan->job.state_dir, letters_end,
                                    err));
    self->checkpointer = weir_checkpointer_new(runtime->store, &self->letters, listener);
    for (size_t i = 0; i < plan->part_count; i++)
        if (plan->parts[i]->operator_type && plan->parts[i]->operator_type->open)
            WEIR_TRY(open_operator(self, plan->parts[i], checkpoint, err));
    return WEIR_OK;
}

void weir_finisher_free(weir_finisher *finisher)
{
    if (!finisher)
        return;
    weir_checkpointer_free(finisher->checkpointer);
    const weir_plan *plan = finisher->runtime.plan;
    for (size_t i = 0; i < plan->part_count; i++)
        if (finisher->runs[i])
            plan->parts[i]->operator_type->close(finisher->runs[i]);
    weir_checkpoint_release(&finisher->next);
    weir_dead_letters_close(&finisher->letters);
    weir_arena_release(&finisher->arena);
    free(finisher);
}

void *weir_finisher_operator(const weir_finisher *finisher, const weir_part *part)
{
    return finisher->runs[part->index];
}

/* Input that is nearly all bad is a wrong schema or format, not bad luck. */
static weir_status judge_source(weir_finisher *self, const weir_batch *batch,
                                const weir_part *source, weir_error *err)
{
    source_sample *sample = &self->samples[source->index];
    const char *cause = NULL;
    WEIR_FOR_EACH (weir_block_task *, listed, &batch->tasks) {
        const weir_block_task *work = *listed;
        if (work->source != source)
            continue;
        sample->decoded += work->task.counters[source->index].decoded;
        sample->rejected += work->task.counters[source->index].rejected;
        cause = cause ? cause : work->first_cause;
        if (work->advice && !sample->has_advised)
            weir_log_warning("%s: %s", source->name, work->advice);
        sample->has_advised |= work->advice != NULL;
    }
    uint64_t rejected = sample->rejected;
    uint64_t judged = sample->decoded + rejected;
    if (judged < REJECT_SAMPLE)
        return WEIR_OK;
    sample->decoded = sample->rejected = 0;
    if (!cause || rejected * 100 <= judged * 99 || !source->source.stop_on_rejects)
        return WEIR_OK;
    return weir_fail(err, WEIR_ERR_DATA,
                     "%s: %" PRIu64 " of %" PRIu64 " records were rejected, so the job stops "
                     "without moving past them. The first cause: %s. Correct the source, or set "
                     "`stop_on_rejects: false` on it to keep such records as dead letters",
                     source->name, rejected, judged, cause);
}

static void record_parts(weir_finisher *self, weir_role role, weir_changes *changes)
{
    if (!self->has_recorded[role])
        weir_manifest_put(self->runtime.plan, role, changes);
    self->has_recorded[role] = true;
}

/* Before any result leaves, so that a repeat of it has the same id and the same rows. */
static weir_status log_batch(weir_finisher *self, const weir_batch *batch, weir_error *err)
{
    weir_changes changes = {0};
    record_parts(self, WEIR_SOURCE, &changes);
    /* Until it has seen a record, a step can still be changed freely. */
    WEIR_FOR_EACH (weir_source_entry, source, &batch->entry.sources)
        if (source->ranges.size)
            record_parts(self, WEIR_STEP, &changes);
    weir_batch_log_put(&changes, &batch->entry);
    weir_status status = weir_store_write(self->runtime.store, &changes, false, err);
    weir_changes_release(&changes);
    return status;
}

static weir_status finish_operator(weir_finisher *self, const weir_batch *batch,
                                   const weir_part *part, weir_task *task, weir_error *err)
{
    void *run = self->runs[part->index];
    weir_call call = weir_task_call(task, part);
    WEIR_FOR_EACH (weir_block_task *, work, &batch->tasks) {
        weir_buffer *partial = &(*work)->task.partials[part->index];
        if (partial->size)
            WEIR_TRY(part->operator_type->absorb(run, weir_buffer_bytes(partial), &call, err));
        weir_buffer_release(partial);
    }
    return part->operator_type->advance(run, &self->progress[part->index], &call, err);
}

/* Parts come after those that feed them, so each has had all its rows when its turn comes. */
static weir_status run_operators(weir_finisher *self, const weir_batch *batch, weir_task *task,
                                 weir_error *err)
{
    const weir_plan *plan = self->runtime.plan;
    for (size_t i = 0; i < plan->part_count; i++) {
        const weir_part *part = plan->parts[i];
        if (part->role == WEIR_SOURCE) {
            int64_t watermark = weir_entry_watermark(&batch->entry, part, batch->watermarks[i]);
            self->progress[i] = (weir_progress){watermark, WEIR_NO_TIME};
            weir_tally_watermark(self->runtime.tally, part, watermark);
            continue;
        }
        self->progress[i] = self->progress[part->producer->index];
        if (part->operator_type->open)
            WEIR_TRY(
                weir_task_blame(task, part, finish_operator(self, batch, part, task, err), err));
    }
    return WEIR_OK;
}

static weir_status account_for(weir_finisher *self, const weir_task *task, weir_error *err)
{
    WEIR_TRY(weir_dead_letters_append(&self->letters, weir_buffer_bytes(&task->dead_letters), err));
    weir_tally_task(self->runtime.tally, task);
    self->unsaved_bytes += task->state_bytes;
    return WEIR_OK;
}

static weir_status process(weir_finisher *self, weir_batch *batch, weir_task *task, weir_error *err)
{
    const weir_runtime *runtime = &self->runtime;
    for (size_t i = 0; i < runtime->plan->part_count; i++)
        if (runtime->plan->parts[i]->role == WEIR_SOURCE)
            WEIR_TRY(judge_source(self, batch, runtime->plan->parts[i], err));
    if (!batch->replayed)
        WEIR_TRY(log_batch(self, batch, err));
    WEIR_TRY(run_operators(self, batch, task, err));
    int64_t latency = runtime->env->now(runtime->env) - batch->closed_at;

    WEIR_FOR_EACH (weir_block_task *, work, &batch->tasks)
        WEIR_TRY(account_for(self, &(*work)->task, err));
    WEIR_TRY(account_for(self, task, err));
    weir_tally_batch(runtime->tally, batch->replayed, latency);
    *WEIR_PUSH(&self->next.batches, weir_batch_entry) = batch->entry;
    batch->entry = (weir_batch_entry){0};
    return WEIR_OK;
}

static weir_status checkpoint(weir_finisher *self, weir_error *err)
{
    const weir_plan *plan = self->runtime.plan;
    WEIR_TRY(weir_checkpointer_wait(self->checkpointer, err));
    for (size_t i = 0; i < plan->part_count; i++) {
        const weir_part *part = plan->parts[i];
        if (self->runs[i] && part->operator_type->save)
            WEIR_TRY(weir_part_blame(
                part, part->operator_type->save(self->runs[i], &self->next.changes, err), err));
    }
    self->next.letters_end = weir_dead_letters_mark(&self->letters, &self->next.unsynced_letters);
    weir_checkpointer_submit(self->checkpointer, &self->next);
    self->unsaved_bytes = 0;
    return WEIR_OK;
}

bool weir_finisher_owes_checkpoint(const weir_finisher *finisher)
{
    return finisher->next.batches.size > 0;
}

/* While a sync is under way checkpoints coalesce, until so much is unsaved that the job waits. */
static weir_status checkpoint_if_due(weir_finisher *self, const weir_batch *batch, weir_error *err)
{
    const weir_job_settings *job = &self->runtime.plan->job;
    int64_t period = weir_floor_div(batch->closed_at, job->checkpoint_interval);
    uint64_t bound = (uint64_t)job->batch_size / 4 + 1;
    bool due = period != self->checkpoint_period || self->unsaved_bytes >= bound;
    bool overdue = batch->is_last || self->unsaved_bytes >= 2 * bound;
    if (!weir_finisher_owes_checkpoint(self) ||
        !(overdue || (due && !weir_checkpointer_is_busy(self->checkpointer))))
        return WEIR_OK;
    self->checkpoint_period = period;
    return checkpoint(self, err);
}

weir_status weir_finisher_run(weir_finisher *finisher, weir_batch *batch, weir_workspace *workspace,
                              weir_error *err)
{
    if (!batch->is_quiet) {
        weir_task task;
        weir_task_init(&task, finisher->runtime.plan);
        task.batch_id = batch->id;
        task.hash_seed = finisher->runtime.hash_seed;
        task.watermarks = batch->watermarks;
        task.workspace = workspace;
        task.runs = finisher->runs;
        weir_status status = process(finisher, batch, &task, err);
        weir_task_release(&task);
        WEIR_TRY(status);
    }
    WEIR_TRY(checkpoint_if_due(finisher, batch, err));
    return batch->is_last ? weir_checkpointer_wait(finisher->checkpointer, err) : WEIR_OK;
}

void weir_finisher_settle(weir_finisher *finisher)
{
    weir_error reported_already;
    weir_checkpointer_wait(finisher->checkpointer, &reported_already);
}
