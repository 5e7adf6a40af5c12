#include "window/aggregate.h"

#include "core/wire.h"
#include "window/functions.h"

#include <ctype.h>

static char *trimmed(weir_arena *arena, const char *start, const char *end)
{
    while (start < end && *start == ' ')
        start++;
    while (start < end && end[-1] == ' ')
        end--;
    return weir_arena_text(arena, start, (size_t)(end - start));
}

static weir_status parse_call(weir_aggregate *aggregate, const char *text, weir_binding *binding,
                              weir_error *err)
{
    const char *open = strchr(text, '(');
    const char *close = strrchr(text, ')');
    if (!open || !close || close < open || close[1 + strspn(close + 1, " ")])
        return weir_fail(err, WEIR_ERR_CONFIG,
                         "expected a function of a column, such as count(*) or sum(likes); found "
                         "'%s'",
                         text);
    char *function = trimmed(binding->arena, text, open);
    for (char *c = function; *c; c++)
        *c = (char)tolower((unsigned char)*c);
    aggregate->function = function;

    const char *column = trimmed(binding->arena, open + 1, close);
    if (strcmp(column, "*") != 0 && *column) {
        weir_field *input;
        WEIR_TRY(weir_schema_find(binding->input.schema, column, &input, err));
        weir_field_use(input);
        aggregate->input = input;
    }
    return weir_function_resolve(aggregate, err);
}

/* Gives states their places in the partial, after those that have one. */
static weir_aggregate_group place_states(weir_aggregates *aggregates, bool invertible)
{
    weir_aggregate_group *all = &aggregates->all;
    weir_aggregate_group group = {.items = all->items + all->count,
                                  .offset = all->offset + all->size};
    for (size_t i = 0; i < aggregates->count; i++) {
        weir_aggregate *aggregate = &aggregates->items[i];
        if (!aggregate->input || (aggregate->kind->invert != NULL) != invertible)
            continue;
        aggregate->offset = group.offset + group.size;
        group.items[group.count++] = aggregate;
        group.size += aggregate->kind->size;
    }
    all->count += group.count;
    all->size += group.size;
    return group;
}

weir_status weir_aggregates_bind(weir_aggregates *aggregates, const weir_node *map,
                                 weir_binding *binding, weir_error *err)
{
    aggregates->count = map->count;
    aggregates->items = weir_arena_alloc(binding->arena, map->count, sizeof *aggregates->items);
    for (size_t i = 0; i < map->count; i++) {
        const weir_node *item = map->items[i];
        weir_aggregate *aggregate = &aggregates->items[i];
        aggregate->output = weir_field_new(binding->arena, item->key, WEIR_BIGINT);
        weir_error cause;
        if (parse_call(aggregate, item->text, binding, &cause) != WEIR_OK)
            return weir_node_fail(item, err, "%s: aggregate: %s", binding->name, cause.message);
        WEIR_TRY(weir_binding_add_column(binding, "aggregate", aggregate->output, err));
    }
    aggregates->all = (weir_aggregate_group){
        .items = weir_arena_alloc(binding->arena, map->count, sizeof(weir_aggregate *)),
        .offset = sizeof(int64_t)};
    aggregates->invertible = place_states(aggregates, true);
    aggregates->recombined = place_states(aggregates, false);
    aggregates->partial_size = aggregates->all.offset + aggregates->all.size;
    return WEIR_OK;
}

void weir_aggregates_describe(const weir_aggregates *aggregates, weir_buffer *out)
{
    weir_buffer_append_text(out, "count(*)");
    for (size_t i = 0; i < aggregates->all.count; i++) {
        const weir_aggregate *aggregate = aggregates->all.items[i];
        weir_buffer_printf(out, ", %s(", aggregate->function);
        weir_field_describe(aggregate->input, out);
        weir_buffer_append_byte(out, ')');
    }
}

static size_t place_in(const weir_aggregate_group *group, size_t index)
{
    return group->items[index]->offset - group->offset;
}

void weir_states_merge(const weir_aggregate_group *group, uint8_t *states, const uint8_t *more)
{
    for (size_t i = 0; i < group->count; i++)
        group->items[i]->kind->merge(states + place_in(group, i), more + place_in(group, i));
}

void weir_states_invert(const weir_aggregate_group *group, uint8_t *states, const uint8_t *less)
{
    for (size_t i = 0; i < group->count; i++)
        group->items[i]->kind->invert(states + place_in(group, i), less + place_in(group, i));
}

void weir_states_clear(const weir_aggregate_group *group, uint8_t *states)
{
    for (size_t i = 0; i < group->count; i++)
        if (group->items[i]->kind->release)
            group->items[i]->kind->release(states + place_in(group, i));
    memset(states, 0, group->size);
}

void weir_states_write(const weir_aggregate_group *group, const uint8_t *states, weir_buffer *out)
{
    for (size_t i = 0; i < group->count; i++) {
        const weir_aggregate_kind *kind = group->items[i]->kind;
        if (kind->write)
            kind->write(states + place_in(group, i), out);
        else
            weir_buffer_append(out, states + place_in(group, i), kind->size);
    }
}

void weir_states_read(const weir_aggregate_group *group, uint8_t *states, weir_bytes *in)
{
    for (size_t i = 0; i < group->count; i++) {
        const weir_aggregate_kind *kind = group->items[i]->kind;
        if (kind->read)
            kind->read(states + place_in(group, i), in);
        else
            weir_take_into(in, states + place_in(group, i), kind->size);
    }
}
