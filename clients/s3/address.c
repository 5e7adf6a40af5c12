#include "clients/s3/address.h"

#include <aws/common/string.h>
#include <aws/sdkutils/aws_profile.h>

#define LOWER_AND_DIGITS "abcdefghijklmnopqrstuvwxyz0123456789"
#define NAME_BYTES LOWER_AND_DIGITS "ABCDEFGHIJKLMNOPQRSTUVWXYZ-_."

static bool has_only(const char *text, const char *allowed)
{
    return text[0] && strspn(text, allowed) == strlen(text);
}

static const char *after_scheme(const char *url)
{
    return url + weir_url_scheme_size(url) + strlen("://");
}

static bool is_endpoint(const char *url)
{
    if (strncmp(url, "http://", strlen("http://")) != 0 &&
        strncmp(url, "https://", strlen("https://")) != 0)
        return false;
    const char *host = after_scheme(url);
    return has_only(host, NAME_BYTES ":[]/") && host[0] != '/' && host[0] != ':';
}

static weir_status check_settings(const weir_s3_settings *settings, weir_error *err)
{
    if (settings->endpoint && !is_endpoint(settings->endpoint))
        return weir_fail(err, WEIR_ERR_CONFIG,
                         "the S3 endpoint must be https://HOST[:PORT] or http://HOST[:PORT], "
                         "with no user or password");
    if (settings->region && !has_only(settings->region, NAME_BYTES))
        return weir_fail(err, WEIR_ERR_CONFIG, "the S3 region must be a name such as eu-west-1");
    return WEIR_OK;
}

weir_status weir_s3_address_check(const char *location, const weir_s3_settings *given,
                                  weir_error *err)
{
    const char *bucket = after_scheme(location);
    const char *rest = bucket + strspn(bucket, NAME_BYTES);
    if (rest == bucket || (*rest && *rest != '/'))
        return weir_fail(err, WEIR_ERR_CONFIG,
                         "expected s3://BUCKET/PREFIX, with a bucket of letters, digits, '.', '-' "
                         "and '_'; keys go in AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, and a "
                         "server in `s3_endpoint`");
    /* Servers and readers disagree on what these mean. */
    char *folder = weir_format("%s%s", rest, *rest && rest[strlen(rest) - 1] == '/' ? "" : "/");
    bool is_odd = strstr(folder, "//") || strstr(folder, "/./") || strstr(folder, "/../");
    free(folder);
    if (is_odd)
        return weir_fail(err, WEIR_ERR_CONFIG, "an S3 prefix cannot hold '//', '.' or '..'");
    return check_settings(given, err);
}

static void fill(const char **setting, const char *value)
{
    if (!*setting && value && value[0])
        *setting = value;
}

static const struct aws_profile_property *property_of(const struct aws_profile *section,
                                                      const char *name)
{
    struct aws_string *key = aws_string_new_from_c_str(aws_default_allocator(), name);
    const struct aws_profile_property *found =
        section ? aws_profile_get_property(section, key) : NULL;
    aws_string_destroy(key);
    return found;
}

static const struct aws_string *value_of(const struct aws_profile *section, const char *name)
{
    const struct aws_profile_property *property = property_of(section, name);
    return property ? aws_profile_property_get_value(property) : NULL;
}

static const char *keep(weir_arena *arena, const struct aws_string *text)
{
    return text ? weir_arena_text(arena, aws_string_c_str(text), text->len) : NULL;
}

/* The profile names a section of services, whose `s3` has properties of its own. */
static const struct aws_string *service_endpoint(const struct aws_profile_collection *file,
                                                 const struct aws_profile *profile)
{
    AWS_STATIC_STRING_FROM_LITERAL(endpoint_url, "endpoint_url");
    const struct aws_string *name = value_of(profile, "services");
    if (!name)
        return NULL;
    const struct aws_profile_property *s3 = property_of(
        aws_profile_collection_get_section(file, AWS_PROFILE_SECTION_TYPE_SERVICES, name), "s3");
    return s3 ? aws_profile_property_get_sub_property(s3, endpoint_url) : NULL;
}

static void fill_from_profile(weir_s3_settings *settings, weir_arena *arena)
{
    struct aws_allocator *allocator = aws_default_allocator();
    struct aws_string *path = aws_get_config_file_path(allocator, NULL);
    struct aws_string *name = aws_get_profile_name(allocator, NULL);
    struct aws_profile_collection *file =
        path ? aws_profile_collection_new_from_file(allocator, path, AWS_PST_CONFIG) : NULL;
    if (file) {
        const struct aws_profile *profile = aws_profile_collection_get_profile(file, name);
        fill(&settings->region, keep(arena, value_of(profile, "region")));
        fill(&settings->endpoint, keep(arena, service_endpoint(file, profile)));
        fill(&settings->endpoint, keep(arena, value_of(profile, "endpoint_url")));
        aws_profile_collection_release(file);
    }
    aws_string_destroy(name);
    aws_string_destroy(path);
}

static void place_on_aws(weir_s3_address *address, weir_arena *arena)
{
    const char *host = weir_arena_format(arena, "s3.%s.amazonaws.com%s", address->region,
                                         strncmp(address->region, "cn-", 3) == 0 ? ".cn" : "");
    /* AWS's certificate covers one label in front of the host. */
    bool is_label = has_only(address->bucket, LOWER_AND_DIGITS "-");
    address->origin = is_label ? weir_arena_format(arena, "https://%s.%s", address->bucket, host)
                               : weir_arena_format(arena, "https://%s", host);
    address->bucket_path = is_label ? "" : weir_arena_format(arena, "/%s", address->bucket);
}

static void place_on_endpoint(weir_s3_address *address, const char *endpoint, weir_arena *arena)
{
    const char *path = strchrnul(after_scheme(endpoint), '/');
    bool has_slash = *path && path[strlen(path) - 1] == '/';
    address->origin = weir_arena_text(arena, endpoint, (size_t)(path - endpoint));
    address->bucket_path =
        weir_arena_format(arena, "%s%s%s", path, has_slash ? "" : "/", address->bucket);
}

weir_status weir_s3_address_find(const char *location, const weir_s3_settings *given,
                                 weir_arena *arena, weir_s3_address *address, weir_error *err)
{
    weir_s3_settings settings = *given;
    fill(&settings.endpoint, getenv("AWS_ENDPOINT_URL_S3"));
    fill(&settings.endpoint, getenv("AWS_ENDPOINT_URL"));
    fill(&settings.region, getenv("AWS_REGION"));
    fill(&settings.region, getenv("AWS_DEFAULT_REGION"));
    fill_from_profile(&settings, arena);
    fill(&settings.region, "us-east-1");
    WEIR_TRY(weir_error_at(err, check_settings(&settings, err), "AWS's variables or profile"));

    const char *bucket = after_scheme(location);
    const char *rest = strchrnul(bucket, '/');
    *address = (weir_s3_address){.location = location,
                                 .region = weir_arena_format(arena, "%s", settings.region),
                                 .bucket = weir_arena_text(arena, bucket, (size_t)(rest - bucket)),
                                 .prefix = *rest ? weir_arena_format(arena, "%s/", rest + 1) : ""};
    if (settings.endpoint)
        place_on_endpoint(address, settings.endpoint, arena);
    else
        place_on_aws(address, arena);
    return WEIR_OK;
}
