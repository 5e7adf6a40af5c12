#include "window/output.h"

#include "core/row_key.h"

void weir_window_output_init(weir_window_output *output, const weir_window_plan *plan, size_t port)
{
    *output = (weir_window_output){
        .plan = plan, .shards = weir_alloc((size_t)plan->shards, sizeof(weir_ranking *))};
    weir_outbox_init(&output->outbox, plan->schema, port);
}

void weir_window_output_release(weir_window_output *output)
{
    free(output->shards);
    weir_rank_reader_release(&output->reader);
    weir_outbox_release(&output->outbox);
}

static weir_status fail_overflow(const weir_window_output *output, const weir_aggregate *aggregate,
                                 weir_error *err)
{
    weir_buffer text = {0};
    weir_field_describe(aggregate->output, &text);
    weir_buffer_append_text(&text, " overflows in the window that ends at ");
    weir_timestamp_format(output->window_end, &text);
    weir_fail(err, WEIR_ERR_DATA,
              "%s; declare '%s' as double, and start afresh with another --state-dir",
              weir_buffer_text(&text), aggregate->input->name);
    weir_buffer_release(&text);
    return WEIR_ERR_DATA;
}

static weir_status write_row(void *context, weir_bytes key, const uint8_t *partial, weir_error *err)
{
    weir_window_output *output = context;
    const weir_window_plan *plan = output->plan;
    weir_column *const *columns = output->outbox.rows->children;
    int64_t bounds[WEIR_WINDOW_BOUNDS] = {output->window_end - plan->length, output->window_end};
    for (size_t i = 0; i < WEIR_WINDOW_BOUNDS; i++, columns++)
        if (*columns)
            weir_column_append_int64(*columns, bounds[i]);
    for (size_t i = 0; i < plan->by.count; i++, columns++)
        weir_key_take(&key, plan->keys[i], *columns);
    for (size_t i = 0; i < plan->aggregates.count; i++, columns++) {
        const weir_aggregate *aggregate = &plan->aggregates.items[i];
        if (*columns && !aggregate->kind->finish(aggregate, partial + aggregate->offset, *columns))
            return fail_overflow(output, aggregate, err);
    }
    return weir_outbox_end_row(&output->outbox, output->window_end - 1, output->call, err);
}

weir_status weir_window_output_write(weir_window_output *output, int64_t window_end,
                                     const weir_call *call, weir_error *err)
{
    output->window_end = window_end;
    output->call = call;
    return weir_rankings_read(&output->reader, output->shards, (size_t)output->plan->shards,
                              write_row, output, err);
}
