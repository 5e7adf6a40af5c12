/* Why a try failed, and whether waiting can mend it. */
#pragma once

#include "clients/s3/request.h"

typedef struct {
    int error; /* the libraries' code; 0 if the try succeeded */
    weir_s3_refusal refusal;
    /* Only the code and the message are taken from an error's body: its other fields repeat the
     * request, session token and all. */
    char message[512];
    char bucket_region[64];
} weir_s3_failure;

void weir_s3_failure_read(const struct aws_s3_meta_request_result *result,
                          weir_s3_failure *failure);
bool weir_s3_failure_passes(const weir_s3_failure *failure, bool has_succeeded);
/* The cause and, if there is one, the remedy. */
void weir_s3_failure_describe(const weir_s3_failure *failure, const weir_s3_address *address,
                              weir_buffer *out);
