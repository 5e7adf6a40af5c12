/* A command's result: a table on a terminal, and JSON Lines anywhere else. */
#pragma once

#include "core/column.h"
#include "core/json.h"

/* A list of them ends with a zeroed one. */
typedef struct {
    const char *name;
    weir_type type;
} weir_listing_column;

typedef struct {
    weir_arena arena;
    weir_field *schema;
    weir_column *rows;
    size_t next; /* the column that gets the next value */
} weir_listing;

void weir_listing_init(weir_listing *listing, const weir_listing_column *columns);

/* Values go row by row, from left to right. NULL is null. */
void weir_listing_add_number(weir_listing *listing, int64_t value); /* a bigint or a timestamp */
/* Bytes that are not UTF-8 become `?`. */
void weir_listing_add_text(weir_listing *listing, const char *text);
void weir_listing_add_json(weir_listing *listing, const json_t *value);

/* Appends the rows, if there are any, and releases the listing. */
void weir_listing_finish(weir_listing *listing, weir_buffer *out);
