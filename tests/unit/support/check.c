#include "tests/unit/support/check.h"

#include <string.h>

void expect_ok(weir_status status, const weir_error *err)
{
    if (status != WEIR_OK)
        fail_msg("%s", err->message);
}

void expect_contains(const char *text, const char *part)
{
    if (!strstr(text, part))
        fail_msg("'%s' is not in '%s'", part, text);
}

uint64_t random_next(uint64_t *seed)
{
    /* SplitMix64. */
    uint64_t bits = *seed += UINT64_C(0x9e3779b97f4a7c15);
    bits = (bits ^ bits >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
    bits = (bits ^ bits >> 27) * UINT64_C(0x94d049bb133111eb);
    return bits ^ bits >> 31;
}

uint64_t random_below(uint64_t *seed, uint64_t bound)
{
    return random_next(seed) % bound;
}
