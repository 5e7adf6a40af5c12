/* Stands in for clients/s3/ in a build without aws-c-s3. */
#include "clients/storage/kind.h"

static weir_status refuse(const char *location, const weir_s3_settings *s3, weir_error *err)
{
    (void)location, (void)s3;
    return weir_fail(err, WEIR_ERR_CONFIG,
                     "this weir was built without aws-c-s3, so it cannot reach S3; put micromamba, "
                     "mamba or conda on the PATH and run `./dev build` again");
}

const weir_storage_kind weir_storage_s3 = {.check = refuse};
