#include "dstream/block_task.h"

static void reject(void *context, size_t record, const char *cause)
{
    weir_block_task *work = context;
    if (!work->first_cause)
        work->first_cause = weir_strdup(cause);
    weir_task_reject(&work->task, work->source, record, cause);
}

static void advise(void *context, const char *advice)
{
    weir_block_task *work = context;
    if (!work->advice)
        work->advice = weir_strdup(advice);
}

static void reject_time(weir_block_task *work, size_t record, const weir_column *times, size_t row)
{
    const weir_source_settings *settings = &work->source->source;
    weir_buffer cause = {0};
    weir_buffer_printf(&cause, "%s: the event time ", settings->event_time);
    if (weir_column_is_null(times, row)) {
        weir_buffer_append_text(&cause, "is null or absent");
    } else {
        weir_timestamp_format(weir_column_integer(times, row), &cause);
        weir_buffer_append_text(&cause, " is ahead of the clock by more than max_future, ");
        weir_format_duration(settings->max_future, &cause);
    }
    reject(work, record, weir_buffer_text(&cause));
    weir_buffer_release(&cause);
}

static const weir_column *time_column(const weir_block_task *work, const weir_decoded *decoded)
{
    weir_rows rows = weir_column_rows(decoded->rows);
    return weir_rows_column(&rows, work->source->source.time_field);
}

/* Rare, so the rows that stay are simply copied. */
static void drop_untimed_rows(weir_block_task *work, weir_decoded *decoded, int64_t latest)
{
    const weir_column *times = time_column(work, decoded);
    weir_column *kept = weir_column_new(decoded->rows->field);
    uint32_t *origins = WEIR_ITEMS(&decoded->origins, uint32_t);
    for (size_t row = 0; row < decoded->rows->length; row++) {
        if (weir_column_is_null(times, row) || weir_column_integer(times, row) > latest) {
            reject_time(work, origins[row], times, row);
        } else {
            origins[kept->length] = origins[row];
            weir_column_append_from(kept, decoded->rows, row);
        }
    }
    weir_column_free(decoded->rows);
    decoded->rows = kept;
}

/* Returns the newest time of all. */
static int64_t find_newest(weir_block_task *work, const weir_decoded *decoded)
{
    const int64_t *times = WEIR_ITEMS(&time_column(work, decoded)->values, const int64_t);
    const uint32_t *origins = WEIR_ITEMS(&decoded->origins, const uint32_t);
    int64_t newest_of_all = WEIR_NO_TIME;
    size_t row = 0;
    work->newest.size = 0;
    WEIR_FOR_EACH (weir_segment, segment, &work->block.segments) {
        int64_t newest = WEIR_NO_TIME;
        for (; row < decoded->rows->length && origins[row] < segment->record_end; row++)
            newest = WEIR_MAX(newest, times[row]);
        *WEIR_PUSH(&work->newest, int64_t) = newest;
        newest_of_all = WEIR_MAX(newest_of_all, newest);
    }
    return newest_of_all;
}

static const int64_t *event_times(weir_block_task *work, weir_decoded *decoded, int64_t now)
{
    int64_t latest = now + work->source->source.max_future;
    if (find_newest(work, decoded) > latest || time_column(work, decoded)->validity.size) {
        drop_untimed_rows(work, decoded, latest);
        find_newest(work, decoded);
    }
    return WEIR_ITEMS(&time_column(work, decoded)->values, const int64_t);
}

static const int64_t *same_times(weir_buffer *buffer, size_t count, int64_t time)
{
    buffer->size = 0;
    int64_t *times = weir_buffer_extend(buffer, count * sizeof *times);
    for (size_t row = 0; row < count; row++)
        times[row] = time;
    return times;
}

static void count_records(const weir_block_task *work, const weir_decoded *decoded)
{
    weir_counters *counters = &work->task.counters[work->source->index];
    counters->read = WEIR_COUNT(&work->block.records, weir_record);
    counters->decoded = decoded->rows->length;
    counters->tombstones = decoded->tombstones;
    counters->repaired = decoded->repaired;
    WEIR_FOR_EACH (weir_record, record, &work->block.records)
        counters->bytes += record->size;
}

weir_status weir_block_task_run(weir_block_task *work, int64_t batch_time, int64_t now,
                                weir_error *err)
{
    const weir_part *source = work->source;
    weir_workspace *workspace = work->task.workspace;
    weir_column **columns = &workspace->decoded[source->index];
    weir_decoded decoded = {.rows = *columns ? *columns : weir_column_new(source->output.schema),
                            .origins = workspace->origins,
                            .reject = reject,
                            .warn = advise,
                            .context = work};
    weir_column_truncate(decoded.rows, 0);
    decoded.origins.size = 0;
    /* A block of nothing but tombstones has no bytes, yet decoders count on their padding. */
    weir_buffer_reserve(&work->block.bytes, 0);
    work->task.block = &work->block;
    source->source_type->decode(source->plan, weir_workspace_scratch(workspace, source),
                                &work->block, &decoded);

    weir_call call = weir_task_call(&work->task, source);
    /* A drain leaves the watermark ahead of the clock, and batch time is never late. */
    const int64_t *times = source->source.time_field
                               ? event_times(work, &decoded, now)
                               : same_times(&workspace->times, decoded.rows->length,
                                            WEIR_MAX(batch_time, call.watermark));
    *columns = decoded.rows;
    workspace->origins = decoded.origins;
    count_records(work, &decoded);

    weir_rows rows = weir_column_rows(decoded.rows);
    rows.times = times;
    rows.origins = WEIR_ITEMS(&decoded.origins, const uint32_t);
    return weir_emit(&call, &rows, err);
}

void weir_block_task_release(weir_block_task *work)
{
    weir_task_release(&work->task);
    weir_block_release(&work->block);
    weir_buffer_release(&work->newest);
    free(work->first_cause);
    free(work->advice);
}
