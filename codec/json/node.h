/* The used fields of a schema, each with the column that it is filling.
 *
 * Nulls are not written as they come. A column lags behind until its next value, or the end of the
 * block, so a field that is absent costs a record nothing. */
#pragma once

#include "codec/json/keys.h"
#include "core/column.h"

typedef struct weir_json_node {
    /* The scope of the keys of its objects. For a struct, `member` is the node itself. */
    weir_json_key scope;
    weir_column *column;
    weir_type type;
    /* Plain integers in this range are stored after multiplying; other numbers are converted. */
    int64_t least, most, multiplier;

    const weir_field *field;
    size_t index;                    /* among the children of the field's parent */
    struct weir_json_node *children; /* the used ones; a struct's are sorted by name */
    size_t child_count;

    /* The record's first value here that is not of the type. It rejects the record unless a later
     * duplicate of a key takes its place. `why` is NULL or adds to the message. */
    weir_bytes misfit;
    const char *why;

    weir_buffer entries; /* a map's: weir_json_entry, for the object being read */
} weir_json_node;

/* Builds the tree for the first `child_count` children of `field`. Returns how many nodes it has.
 */
size_t weir_json_node_init(weir_json_node *node, const weir_field *field, size_t child_count);
void weir_json_node_release(weir_json_node *node);
void weir_json_node_bind(weir_json_node *node, weir_column *column);
void weir_json_node_forget_keys(weir_json_node *node, weir_json_key *none);

/* A struct's used field of that name, or NULL. */
weir_json_node *weir_json_node_member(const weir_json_node *node, weir_bytes name);

/* Takes back the value at `row`, and the misfits in it: those from `since` on in the record. */
void weir_json_node_undo(weir_json_node *node, size_t row, const uint8_t *since);
/* The node with the record's earliest misfit, or NULL. */
const weir_json_node *weir_json_node_first_misfit(const weir_json_node *node);
/* Writes the nulls that the tree owes for `length` rows. */
void weir_json_node_finish(weir_json_node *node, size_t length);
