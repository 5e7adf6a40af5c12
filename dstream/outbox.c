#include "dstream/outbox.h"

enum {
    FULL_SIZE = 128 << 10,
    FULL_ROWS = 4096,
    /* So few rows of the largest record still fit a column's offsets. */
    ROWS_PER_WEIGHING = 16,
};

void weir_outbox_init(weir_outbox *outbox, const weir_field *schema, size_t port)
{
    *outbox = (weir_outbox){.rows = weir_column_new(schema), .port = port};
}

void weir_outbox_release(weir_outbox *outbox)
{
    weir_column_free(outbox->rows);
    weir_buffer_release(&outbox->times);
}

weir_status weir_outbox_end_row(weir_outbox *outbox, int64_t time, const weir_call *call,
                                weir_error *err)
{
    *WEIR_PUSH(&outbox->times, int64_t) = time;
    size_t count = ++outbox->rows->length;
    bool is_full = count % ROWS_PER_WEIGHING == 0 &&
                   (count >= FULL_ROWS || weir_column_size(outbox->rows) >= FULL_SIZE);
    return is_full ? weir_outbox_flush(outbox, call, err) : WEIR_OK;
}

weir_status weir_outbox_flush(weir_outbox *outbox, const weir_call *call, weir_error *err)
{
    weir_rows rows = weir_column_rows(outbox->rows);
    rows.times = WEIR_ITEMS(&outbox->times, int64_t);
    weir_status status = weir_emit_to(call, outbox->port, &rows, err);
    weir_column_truncate(outbox->rows, 0);
    outbox->times.size = 0;
    return status;
}
