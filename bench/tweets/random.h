/* SplitMix64: a seed gives the same numbers on every machine. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

typedef struct {
    uint64_t state;
} tweet_random;

static inline uint64_t random_next(tweet_random *random)
{
    uint64_t z = random->state += 0x9e3779b97f4a7c15U;
    z = (z ^ (z >> 30)) * 0xbf58476d1ce4e5b9U;
    z = (z ^ (z >> 27)) * 0x94d049bb133111ebU;
    return z ^ (z >> 31);
}

static inline uint32_t random_below(tweet_random *random, uint32_t limit)
{
    return (uint32_t)(((random_next(random) >> 32) * limit) >> 32);
}

static inline bool random_percent(tweet_random *random, uint32_t percent)
{
    return random_below(random, 100) < percent;
}

/* In [0, 1). */
static inline double random_fraction(tweet_random *random)
{
    return (double)(random_next(random) >> 11) * 0x1p-53;
}
