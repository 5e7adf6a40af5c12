/* A schema as Parquet sees it: a tree of nodes, whose leaves are the file's columns. */
#pragma once

#include "codec/encoder.h"

/* Numbered as in parquet.thrift. */
typedef enum {
    WEIR_PARQUET_BOOLEAN = 0,
    WEIR_PARQUET_INT32 = 1,
    WEIR_PARQUET_INT64 = 2,
    WEIR_PARQUET_FLOAT = 4,
    WEIR_PARQUET_DOUBLE = 5,
    WEIR_PARQUET_BYTE_ARRAY = 6,
    WEIR_PARQUET_FIXED_BYTES = 7,
} weir_parquet_type;

/* Nodes are in one array, in preorder. A node's children are `node + 1`, that one's `end`, and so
 * on up to its own `end`. */
typedef struct weir_parquet_node {
    const weir_field *field; /* NULL for the root */
    const struct weir_parquet_node *parent, *end;
    size_t number;   /* in the array */
    size_t position; /* of its column among the parent's */
    size_t depth;
    bool is_leaf;
    bool has_items; /* a list or a map */
    bool is_optional;
    /* The definition level of a value, and the repetition level of a list's later items or of the
     * list that is nearest above. An item's slot has a definition level that is one more. */
    uint16_t definition, repetition;
    size_t width; /* of a value in a piece; for strings and lists, of a length */

    /* Leaves */
    weir_parquet_type type;
    size_t plain_width; /* of a value in the file; 0 for byte arrays */
    weir_bytes path;    /* the names as Thrift strings */
    size_t path_length;
} weir_parquet_node;

typedef struct {
    const weir_parquet_node *nodes; /* the root first */
    size_t node_count;
    const weir_parquet_node **leaves;
    size_t leaf_count;
    size_t max_depth;
    weir_compression compression;
} weir_parquet_layout;

weir_status weir_parquet_lay_out(const weir_file_shape *shape, weir_arena *arena,
                                 const void **layout, const char **extension, weir_error *err);

/* The repeated group between a list and its element, which has no node. */
#define WEIR_PARQUET_LIST_GROUP "list"

const char *weir_parquet_node_name(const weir_parquet_node *node);

static inline bool weir_parquet_is_number(const weir_parquet_node *leaf)
{
    return leaf->type < WEIR_PARQUET_BYTE_ARRAY;
}

static inline bool weir_parquet_is_float(const weir_parquet_node *leaf)
{
    return leaf->type == WEIR_PARQUET_FLOAT || leaf->type == WEIR_PARQUET_DOUBLE;
}

/* Whether it has a length for each value. */
static inline bool weir_parquet_has_lengths(const weir_parquet_node *node)
{
    return node->has_items || node->type == WEIR_PARQUET_BYTE_ARRAY;
}
