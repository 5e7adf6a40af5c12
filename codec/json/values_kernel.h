/* The descent through a record's values. A value with a node is stored at `row` of the node's
 * column, and one without is only validated. `depth` counts the objects and arrays around it. */
#pragma once

#include "codec/json/convert.h"
#include "codec/json/keys_kernel.h"
#include "codec/json/map.h"
#include "codec/json/rescue.h"

static const uint8_t *skip_object(weir_json_parser *parser, const uint8_t *p, weir_json_key *scope,
                                  size_t depth);
static const uint8_t *skip_array(weir_json_parser *parser, const uint8_t *p, weir_json_key *scope,
                                 size_t *count, size_t depth);
static const uint8_t *fill_struct(weir_json_parser *parser, const uint8_t *p, weir_json_node *node,
                                  size_t row, size_t depth);
static const uint8_t *fill_list(weir_json_parser *parser, const uint8_t *p, weir_json_node *node,
                                size_t depth);
static const uint8_t *fill_map(weir_json_parser *parser, const uint8_t *p, weir_json_node *node,
                               size_t depth);

/* Keys inside the value are guessed from `scope`, which is not a struct's. */
WEIR_INLINE const uint8_t *skip_value(weir_json_parser *parser, const uint8_t *p,
                                      weir_json_key *scope, size_t depth)
{
    for (;; p++) {
        uint8_t first = *p;
        if (first == '"')
            return skip_string(parser, p);
        if (is_digit(first))
            return skip_number(parser, p);
        if (first == '{')
            return skip_object(parser, p, scope, depth);
        if (first == '[')
            return skip_array(parser, p, scope, &(size_t){0}, depth);
        size_t word_size = boolean_size(p) + (size_t)4 * is_word(p, "null");
        if (word_size)
            return p + word_size;
        if (first == '-')
            return is_digit(p[1]) ? skip_number(parser, p + 1) : fail(parser, p + 1, "a digit");
        if (!is_space(first))
            return fail(parser, p, "a value");
    }
}

static const uint8_t *fill_converted(weir_json_parser *parser, const uint8_t *p,
                                     weir_json_node *node, size_t depth)
{
    /* A struct's scope is for its own keys, not for those inside a misfit. */
    weir_json_key *scope = node->type == WEIR_STRUCT ? parser->keys.none : &node->scope;
    const uint8_t *end = *p == '"' && node->type != WEIR_JSON ? read_string(parser, p)
                                                              : skip_value(parser, p, scope, depth);
    if (end)
        weir_json_convert(parser, node, (weir_bytes){p, (size_t)(end - p)});
    return end;
}

/* NULL, with nothing done, unless it is an integer in the node's plain range. */
WEIR_INLINE const uint8_t *fill_plain_integer(const uint8_t *p, weir_json_node *node)
{
    bool negative = false;
    if (*p == '-') {
        negative = true;
        p++;
    }
    const uint8_t *end = skip_whole(p);
    size_t count = (size_t)(end - p);
    if (count - 1 >= 19 || starts_fraction_or_exponent(*end))
        return NULL;
    uint64_t magnitude = whole_value(p, count);
    if (magnitude > INT64_MAX)
        return NULL;
    int64_t value = negative ? -(int64_t)magnitude : (int64_t)magnitude;
    if (value < node->least || value > node->most)
        return NULL;
    value *= node->multiplier;
    /* A narrower integer is the first bytes of a wider one. */
    weir_column *column = node->column;
    uint8_t *to = weir_buffer_extend(&column->values, column->width);
    column->length++;
    memcpy(to, &value, sizeof value);
    return end;
}

/* `p` is past any white space, and the column has no value at `row` yet. */
WEIR_INLINE const uint8_t *fill_value(weir_json_parser *parser, const uint8_t *p,
                                      weir_json_node *node, size_t row, size_t depth)
{
    if (is_word(p, "null"))
        return p + 4;
    weir_column *column = node->column;
    if (column->length < row)
        weir_column_append_own_nulls(column, row - column->length);
    weir_type type = node->type;
    if (type == WEIR_STRING && *p == '"') {
        p = copy_string(parser, p, &column->values);
        weir_column_end_bytes(column);
        return p;
    }
    if (node->most) {
        const uint8_t *end = fill_plain_integer(p, node);
        if (WEIR_LIKELY(end))
            return end;
    } else if (type == WEIR_STRUCT && *p == '{') {
        column->length++;
        return fill_struct(parser, p, node, row, depth);
    } else if (type == WEIR_LIST && *p == '[') {
        return fill_list(parser, p, node, depth);
    } else if (type == WEIR_BOOLEAN && boolean_size(p)) {
        weir_column_append_boolean(column, *p == 't');
        return p + boolean_size(p);
    } else if (type == WEIR_MAP && *p == '{') {
        return fill_map(parser, p, node, depth);
    }
    return fill_converted(parser, p, node, depth);
}

/* Goes into the object or array that starts at `*p`. False if it has no item: then `*p` is after
 * it, or NULL. */
WEIR_INLINE bool enter(weir_json_parser *parser, const uint8_t **p, uint8_t closer, size_t depth)
{
    if (WEIR_UNLIKELY(depth >= WEIR_MAX_DEPTH)) {
        *p = fail(parser, *p, NULL);
        parser->fault = WEIR_JSON_TOO_DEEP;
        return false;
    }
    *p = skip_space(*p + 1);
    if (**p != closer)
        return true;
    ++*p;
    return false;
}

/* Goes from after an item, or NULL, to after its comma. False as for `enter`. */
WEIR_INLINE bool advance(weir_json_parser *parser, const uint8_t **p, uint8_t closer)
{
    if (WEIR_UNLIKELY(!*p))
        return false;
    for (;;) {
        uint8_t byte = *(*p)++;
        if (WEIR_LIKELY(byte == ','))
            return true;
        if (WEIR_LIKELY(byte == closer))
            return false;
        if (!is_space(byte)) {
            *p = fail(parser, *p - 1, closer == '}' ? "',' or '}'" : "',' or ']'");
            return false;
        }
    }
}

static const uint8_t *skip_object(weir_json_parser *parser, const uint8_t *p, weir_json_key *scope,
                                  size_t depth)
{
    if (!enter(parser, &p, '}', depth))
        return p;
    weir_json_key **guess = &scope->first;
    do {
        found_key found = read_key(parser, p, scope, guess);
        if (!found.value)
            return NULL;
        guess = &found.key->next;
        p = skip_value(parser, found.value, found.key, depth + 1);
    } while (advance(parser, &p, '}'));
    return p;
}

/* For a member whose column has the row already: a duplicate key, or one that the struct lacks. */
__attribute__((noinline)) static const uint8_t *meet_filled(weir_json_parser *parser,
                                                            const uint8_t *p, weir_json_key *key,
                                                            size_t row, const uint8_t *start,
                                                            size_t depth)
{
    const uint8_t *value = skip_space(p);
    weir_json_node *member = key->member;
    if (member != &parser->unseen) {
        weir_json_node_undo(member, row, start);
        return fill_value(parser, value, member, row, depth);
    }
    /* A null is as good as absent, as it is for a column. */
    if (!is_word(value, "null"))
        weir_json_rescue(parser, value);
    return skip_value(parser, value, key, depth);
}

static const uint8_t *fill_struct(weir_json_parser *parser, const uint8_t *p, weir_json_node *node,
                                  size_t row, size_t depth)
{
    const uint8_t *start = p;
    if (!enter(parser, &p, '}', depth))
        return p;
    weir_json_key **guess = &node->scope.first;
    do {
        found_key found = read_key(parser, p, &node->scope, guess);
        if (!found.value)
            return NULL;
        guess = &found.key->next;
        weir_json_node *member = found.key->member;
        if (!member) {
            p = skip_value(parser, found.value, found.key, depth + 1);
            continue;
        }
        if (WEIR_UNLIKELY(member->column->length > row)) {
            p = meet_filled(parser, found.value, found.key, row, start, depth + 1);
            continue;
        }
        p = fill_value(parser, skip_space(found.value), member, row, depth + 1);
    } while (advance(parser, &p, '}'));
    return p;
}

static const uint8_t *skip_array(weir_json_parser *parser, const uint8_t *p, weir_json_key *scope,
                                 size_t *count, size_t depth)
{
    if (!enter(parser, &p, ']', depth))
        return p;
    do {
        p = skip_value(parser, p, scope, depth + 1);
        ++*count;
    } while (advance(parser, &p, ']'));
    return p;
}

static const uint8_t *fill_list(weir_json_parser *parser, const uint8_t *p, weir_json_node *node,
                                size_t depth)
{
    size_t first = weir_column_offset(node->column, node->column->length), count = 0;
    if (!node->child_count) {
        p = skip_array(parser, p, &node->scope, &count, depth);
    } else if (enter(parser, &p, ']', depth)) {
        do
            p = fill_value(parser, skip_space(p), node->children, first + count++, depth + 1);
        while (advance(parser, &p, ']'));
    }
    weir_column_end_list(node->column, count);
    return p;
}

static const uint8_t *find_entries(weir_json_parser *parser, const uint8_t *p, weir_json_key *scope,
                                   weir_buffer *entries, size_t depth)
{
    entries->size = 0;
    if (!enter(parser, &p, '}', depth))
        return p;
    do {
        weir_json_entry entry = {.key = skip_space(p), .value = skip_key(parser, p)};
        if (!entry.value)
            return NULL;
        p = entry.end = skip_value(parser, entry.value, scope, depth + 1);
        *WEIR_PUSH(entries, weir_json_entry) = entry;
    } while (advance(parser, &p, '}'));
    return p;
}

/* For entries that are known to be valid JSON. `part` is the map's key or its value. */
static void fill_entries(weir_json_parser *parser, const weir_json_entry *entries, size_t count,
                         weir_json_node *part, size_t first, size_t depth)
{
    for (size_t i = 0; i < count; i++)
        fill_value(parser, part->index == 0 ? entries[i].key : entries[i].value, part, first + i,
                   depth + 1);
}

/* Keys come first, so that a value that a duplicate replaces is never stored or found to misfit. */
static const uint8_t *fill_map(weir_json_parser *parser, const uint8_t *p, weir_json_node *node,
                               size_t depth)
{
    if (!(p = find_entries(parser, p, &node->scope, &node->entries, depth)))
        return NULL;
    weir_json_entry *entries = WEIR_ITEMS(&node->entries, weir_json_entry);
    size_t count = WEIR_COUNT(&node->entries, weir_json_entry), distinct = count;
    weir_json_node *pair = node->children, *key = &pair->children[0];
    size_t first = pair->column->length;
    fill_entries(parser, entries, count, key, first, depth);
    if (count > 1)
        distinct = weir_json_merge_entries(key->column, entries, count, &parser->scratch);
    if (distinct < count) {
        weir_column_truncate(key->column, first);
        fill_entries(parser, entries, distinct, key, first, depth);
    }
    if (pair->child_count > 1)
        fill_entries(parser, entries, distinct, &pair->children[1], first, depth);
    pair->column->length += distinct;
    weir_column_end_list(node->column, distinct);
    return p;
}

static inline void find_json_items(weir_json_parser *parser, const uint8_t *p, weir_buffer *entries,
                                   size_t depth)
{
    weir_json_key *scope = &parser->unseen.scope;
    if (*p == '{') {
        find_entries(parser, p, scope, entries, depth);
        return;
    }
    entries->size = 0;
    if (!enter(parser, &p, ']', depth))
        return;
    do {
        weir_json_entry entry = {.value = skip_space(p)};
        p = entry.end = skip_value(parser, entry.value, scope, depth + 1);
        *WEIR_PUSH(entries, weir_json_entry) = entry;
    } while (advance(parser, &p, ']'));
}

static inline void copy_json_string(weir_json_parser *parser, const uint8_t *p, weir_buffer *out)
{
    copy_string(parser, p, out);
}
