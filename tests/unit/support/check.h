/* cmocka, and what most tests need beside it. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "core/error.h"

/* Fails the test with the error's message unless the status is WEIR_OK. */
void expect_ok(weir_status status, const weir_error *err);
void expect_contains(const char *text, const char *part);

/* A seeded sequence, the same on every machine. */
uint64_t random_next(uint64_t *seed);
uint64_t random_below(uint64_t *seed, uint64_t bound);
