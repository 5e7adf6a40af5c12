/* Rows that the ordered half of a step builds one by one, emitted in pieces of a bounded size. */
#pragma once

#include "dstream/operator.h"

typedef struct {
    weir_column *rows; /* the step appends to its children */
    weir_buffer times;
    size_t port;
} weir_outbox;

void weir_outbox_init(weir_outbox *outbox, const weir_field *schema, size_t port);
void weir_outbox_release(weir_outbox *outbox);

/* After a value has been appended to each used column. */
weir_status weir_outbox_end_row(weir_outbox *outbox, int64_t time, const weir_call *call,
                                weir_error *err);
weir_status weir_outbox_flush(weir_outbox *outbox, const weir_call *call, weir_error *err);
