/* Where an s3:// location is: its server, region, bucket and prefix. */
#pragma once

#include "clients/storage.h"

typedef struct {
    const char *location;
    const char *region;
    const char *origin; /* "https://HOST" or "http://HOST:PORT" */
    const char *bucket;
    const char *bucket_path; /* what precedes "/KEY" in a request: "/BUCKET", or "" on AWS */
    const char *prefix;      /* of every key: "", or ending in a slash */
} weir_s3_address;

/* Looks only at what it is given. Its errors quote nothing that could hold a password. */
weir_status weir_s3_address_check(const char *location, const weir_s3_settings *given,
                                  weir_error *err);
/* Fills in from AWS's variables and profile. The AWS libraries have been initialised. */
weir_status weir_s3_address_find(const char *location, const weir_s3_settings *given,
                                 weir_arena *arena, weir_s3_address *address, weir_error *err);
