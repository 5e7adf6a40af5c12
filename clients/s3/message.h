/* A request as HTTP, not yet signed. */
#pragma once

#include "clients/s3/request.h"

/* It borrows the request's body. */
struct aws_http_message *weir_s3_message_new(const weir_s3_address *address,
                                             const weir_s3_request *request, const char *method);
