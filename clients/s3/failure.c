#include "clients/s3/failure.h"

#include "clients/s3/xml.h"

#include <aws/http/request_response.h>
#include <aws/http/status_code.h>
#include <stdio.h>

void weir_s3_failure_read(const struct aws_s3_meta_request_result *result, weir_s3_failure *failure)
{
    *failure = (weir_s3_failure){.error = result->error_code};
    if (!failure->error)
        return;
    failure->refusal.status = result->response_status;
    if (result->error_response_body) {
        weir_bytes body = {result->error_response_body->buffer, result->error_response_body->len};
        weir_s3_xml_field(body, "Code", failure->refusal.code, sizeof failure->refusal.code);
        weir_s3_xml_field(body, "Message", failure->message, sizeof failure->message);
    }
    struct aws_byte_cursor region;
    if (result->error_response_headers &&
        aws_http_headers_get(result->error_response_headers,
                             aws_byte_cursor_from_c_str("x-amz-bucket-region"),
                             &region) == AWS_OP_SUCCESS)
        snprintf(failure->bucket_region, sizeof failure->bucket_region, PRInSTR,
                 AWS_BYTE_CURSOR_PRI(region));
}

static bool is_from(int error, int package)
{
    return error >> AWS_ERROR_ENUM_STRIDE_BITS == package;
}

static bool has_code(const weir_s3_refusal *refusal, const char *code)
{
    return strcmp(refusal->code, code) == 0;
}

static bool refusal_passes(const weir_s3_refusal *refusal)
{
    /* Two writes to a key met; an upload in parts was lost, or finished by an earlier try; or an
     * outage was reported after a 200. */
    if (has_code(refusal, "ConditionalRequestConflict") || has_code(refusal, "OperationAborted") ||
        has_code(refusal, "NoSuchUpload") || has_code(refusal, "ServiceUnavailable"))
        return true;
    return refusal->status == AWS_HTTP_STATUS_CODE_408_REQUEST_TIMEOUT ||
           refusal->status == AWS_HTTP_STATUS_CODE_429_TOO_MANY_REQUESTS ||
           (refusal->status > AWS_HTTP_STATUS_CODE_501_NOT_IMPLEMENTED &&
            refusal->status != AWS_HTTP_STATUS_CODE_507_INSUFFICIENT_STORAGE);
}

/* On Linux the library does not say why a handshake failed. */
static bool is_handshake(int error)
{
    return error == AWS_IO_TLS_ERROR_NEGOTIATION_FAILURE;
}

bool weir_s3_failure_passes(const weir_s3_failure *failure, bool has_succeeded)
{
    int error = failure->error;
    if (error == AWS_ERROR_S3_INTERNAL_ERROR || error == AWS_ERROR_S3_SLOW_DOWN ||
        error == AWS_ERROR_S3_REQUEST_TIMEOUT || error == AWS_ERROR_S3_OBJECT_MODIFIED)
        return true;
    /* At first these are wrong settings; once they have worked, they are outages. */
    if (is_from(error, AWS_C_AUTH_PACKAGE_ID) || is_handshake(error) ||
        has_code(&failure->refusal, "ExpiredToken"))
        return has_succeeded;
    if (failure->refusal.status)
        return refusal_passes(&failure->refusal);
    return (is_from(error, AWS_C_IO_PACKAGE_ID) && error != AWS_IO_STREAM_READ_FAILED) ||
           is_from(error, AWS_C_HTTP_PACKAGE_ID);
}

static void describe_refusal(const weir_s3_failure *failure, const weir_s3_address *address,
                             weir_buffer *out)
{
    const weir_s3_refusal *refusal = &failure->refusal;
    weir_buffer_printf(out, "%s (HTTP %d)",
                       refusal->code[0] ? refusal->code : aws_http_status_text(refusal->status),
                       refusal->status);
    size_t size = strlen(failure->message);
    if (size)
        weir_buffer_printf(out, ": %.*s", (int)size - (failure->message[size - 1] == '.'),
                           failure->message);
    if (failure->bucket_region[0] && strcmp(failure->bucket_region, address->region) != 0)
        weir_buffer_printf(out, "; set `s3_region: %s`", failure->bucket_region);
    else if (has_code(refusal, "NoSuchBucket"))
        weir_buffer_printf(out, "; create the bucket '%s' first", address->bucket);
    else if (refusal->status == AWS_HTTP_STATUS_CODE_403_FORBIDDEN)
        weir_buffer_append_text(out, "; check the AWS credentials and what they may do");
}

void weir_s3_failure_describe(const weir_s3_failure *failure, const weir_s3_address *address,
                              weir_buffer *out)
{
    if (failure->refusal.status)
        describe_refusal(failure, address, out);
    else if (is_from(failure->error, AWS_C_AUTH_PACKAGE_ID))
        weir_buffer_append_text(out, "found no AWS credentials; set AWS_ACCESS_KEY_ID and "
                                     "AWS_SECRET_ACCESS_KEY, or AWS_PROFILE, or give weir a role");
    else if (is_handshake(failure->error))
        weir_buffer_append_text(out,
                                "the TLS handshake failed; check that the server speaks HTTPS, "
                                "and name the authority of a private certificate in AWS_CA_BUNDLE");
    else
        weir_buffer_append_text(out, aws_error_str(failure->error));
}
