/* What the values in one place of a sample have looked like. */
#pragma once

#include "core/key_table.h"
#include "core/schema.h"

typedef enum {
    WEIR_SAW_BOOLEAN = 1 << 0,
    WEIR_SAW_INTEGER = 1 << 1, /* that a double holds exactly */
    WEIR_SAW_BIGINT = 1 << 2,
    WEIR_SAW_DECIMAL = 1 << 3, /* an integer beyond 64 bits */
    WEIR_SAW_REAL = 1 << 4,
    WEIR_SAW_DATE = 1 << 5,
    WEIR_SAW_TIMESTAMP = 1 << 6,
    WEIR_SAW_STRING = 1 << 7,
    WEIR_SAW_ARRAY = 1 << 8,
    WEIR_SAW_OBJECT = 1 << 9,
    WEIR_SAW_OTHER = 1 << 10, /* too deep, or too many digits */
} weir_saw;

typedef struct weir_shape {
    unsigned saw;                /* weir_saw */
    struct weir_shape *elements; /* of its arrays */
    weir_key_table *members;     /* of its objects: weir_shape *, in the order first seen */
    struct weir_shape *values;   /* of all members together, once they are too many */
} weir_shape;

static inline weir_shape *weir_shape_member(const weir_shape *shape, uint32_t slot)
{
    return *(weir_shape **)weir_key_table_value(shape->members, slot);
}

/* As weir_inference_schema. */
weir_field *weir_shape_schema(const weir_shape *root, weir_arena *arena, bool *is_cut);
