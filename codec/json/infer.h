/* A schema that fits a sample of JSON records. docs/schemas.md has the rules. */
#pragma once

#include "core/schema.h"

enum {
    WEIR_MAX_INFERRED_FIELDS = 4096, /* at all depths together */
    WEIR_MAX_STRUCT_KEYS = 500,      /* an inner object with more is a map */
};

typedef struct weir_inference weir_inference;

weir_inference *weir_inference_new(void);
void weir_inference_free(weir_inference *inference);

/* Takes an object that the decoder has accepted, with nothing around it. */
void weir_inference_add(weir_inference *inference, weir_bytes object);

/* The columns, and then `_rescued`; NULL if no value has shown a type yet. `*is_cut` says whether
 * a limit left fields out. */
weir_field *weir_inference_schema(const weir_inference *inference, weir_arena *arena, bool *is_cut);
